//! Where a service lives, and what its address tells.

use crate::error::{Error, Result};
use percent_encoding::percent_decode_str;
use std::{fmt, net::IpAddr};

/// The one account that all of Microsoft Fabric's OneLake has. Its containers are workspaces.
pub const ONELAKE_ACCOUNT: &str = "onelake";
/// The domain of OneLake's endpoints.
pub const ONELAKE_DOMAIN: &str = "fabric.microsoft.com";

/// Chooses the public internet's route. The queue service has no such endpoint.
const INTERNET_ROUTING: &str = "-internetrouting";
/// What Azure adds to an account's name in a host name, to choose a replica or a route.
const ROUTES: [&str; 5] = ["-secondary", INTERNET_ROUTING, "-microsoftrouting", "-ipv6", "-dualstack"];

/// One of an account's REST services.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Blob Storage.
    Blob,
    /// Queue Storage.
    Queue,
    /// Data Lake Storage Gen2.
    Dfs,
}

impl Api {
    /// Every service, in the order of declaration.
    pub const ALL: [Self; 3] = [Self::Blob, Self::Queue, Self::Dfs];

    /// Its label in a host name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blob => "blob",
            Self::Queue => "queue",
            Self::Dfs => "dfs",
        }
    }
}

/// The parts of a host name such as `account.blob.core.windows.net`.
pub struct AzureHost<'a> {
    /// Without any suffix for a route.
    pub account: &'a str,
    /// The service that it is for.
    pub api: Api,
    /// What follows the service's label, which tells the cloud.
    pub domain: &'a str,
}

/// A URL with no query, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Whether it uses TLS.
    pub https: bool,
    /// In lower case, and without the scheme's usual port.
    pub authority: String,
    /// Percent-encoded, with no final slash.
    pub path: String,
    /// The container or queue that the URL named, now decoded and taken out of `path`.
    pub named: Option<String>,
    /// The object or directory that it named in that container.
    pub named_object: Option<String>,
}

impl Endpoint {
    /// Splits a URL from its query. Errors name the setting and leave out the URL, which may hold a SAS.
    pub fn parse<'a>(setting: &str, url: &'a str) -> Result<(Self, Option<&'a str>)> {
        let invalid =
            || Error::invalid(format!("{setting} is not a URL; write it as https://HOST[:PORT][/PATH]"));
        let (url, query) = match url.split_once('?') {
            Some((url, query)) => (url, Some(query).filter(|query| !query.is_empty())),
            None => (url, None),
        };
        // A token pasted without its question mark would otherwise be shown as part of the address.
        if url.contains(['&', '=']) {
            return Err(invalid());
        }
        let (https, rest) = match url.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some(_) => return Err(invalid()),
            None => (true, url),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let mut endpoint = Self::at(https, authority).ok_or_else(invalid)?;
        // Only Azure's own names are known to mean HTTPS.
        if !url.contains("://") && endpoint.azure_host().is_none() {
            return Err(invalid());
        }
        // A OneLake workspace's name may hold spaces, and people paste them as they are.
        let path = path.trim_end_matches('/').replace(' ', "%20");
        if !path.is_empty() {
            let path: http::uri::PathAndQuery = path.parse().map_err(|_| invalid())?;
            endpoint.path = path.path().to_owned();
        }
        Ok((endpoint, query))
    }

    /// The root of a server, if `authority` is `HOST[:PORT]` and no more.
    pub fn at(https: bool, authority: &str) -> Option<Self> {
        let parsed: http::uri::Authority = authority.parse().ok()?;
        let (host, port) = (parsed.host(), parsed.port_u16());
        let has_bad_port = port.is_none() && authority.len() > host.len();
        if host.is_empty() || has_bad_port || authority.contains('@') {
            return None;
        }
        let usual_port = if https { 443 } else { 80 };
        let authority = match port {
            Some(port) if port != usual_port => format!("{host}:{port}"),
            _ => host.to_owned(),
        };
        let authority = authority.to_ascii_lowercase();
        Some(Self { https, authority, path: String::new(), named: None, named_object: None })
    }

    /// `https` or `http`.
    pub fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }

    /// The authority without its port.
    pub fn host(&self) -> &str {
        match self.authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => &self.authority,
        }
    }

    /// The scheme and the authority.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority)
    }

    /// The host name's parts, if it has Azure's shape.
    pub fn azure_host(&self) -> Option<AzureHost<'_>> {
        let (mut account, mut rest) = self.host().split_once('.')?;
        while let Some(shorter) = ROUTES.iter().find_map(|route| account.strip_suffix(route)) {
            account = shorter;
        }
        if self.is_onelake() {
            account = ONELAKE_ACCOUNT;
        }
        // One label, such as `privatelink` or a DNS zone, may come before the service's.
        for _ in 0..2 {
            let (label, domain) = rest.split_once('.')?;
            if let Some(api) = Api::ALL.into_iter().find(|api| api.name() == label) {
                return Some(AzureHost { account, api, domain });
            }
            rest = domain;
        }
        None
    }

    /// Whether it belongs to OneLake, which has regional and private endpoints too.
    pub fn is_onelake(&self) -> bool {
        self.host().strip_suffix(ONELAKE_DOMAIN).is_some_and(|start| start.ends_with('.'))
    }

    /// Whether the host is an address or `localhost`, so that the account can only be in the path.
    pub fn is_emulator(&self) -> bool {
        self.host() == "localhost" || self.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    }

    /// The account that the host name, or an emulator's path, gives.
    pub fn account(&self) -> Option<&str> {
        match self.azure_host() {
            Some(host) => Some(host.account),
            None if self.is_onelake() => Some(ONELAKE_ACCOUNT),
            None if self.is_emulator() => self.path.split('/').nth(1),
            None => None,
        }
    }

    /// The same account's endpoint for another service. An emulator's URL stays as it is.
    pub fn sibling(&self, api: Api) -> Self {
        let mut sibling = self.clone();
        let Some(own) = self.azure_host().map(|host| host.api) else { return sibling };
        sibling.authority =
            self.authority.replacen(&format!(".{}.", own.name()), &format!(".{}.", api.name()), 1);
        if (own == Api::Queue) != (api == Api::Queue) {
            (sibling.named, sibling.named_object) = (None, None);
            sibling.authority = sibling.authority.replacen(INTERNET_ROUTING, "", 1);
        }
        sibling
    }

    /// Moves a container or queue out of the path, where the URL's shape shows that it is one.
    pub fn without_resource(mut self, account: Option<&str>, names_container: bool) -> Self {
        let segments: Vec<&str> = self.path.split('/').skip(1).collect();
        let starts_with_account = match account {
            Some(account) => segments.first() == Some(&account),
            None => self.is_emulator() && segments.len() > 1,
        };
        let root_length = if self.azure_host().is_some() || self.is_onelake() {
            0
        } else if starts_with_account {
            1
        } else if names_container {
            segments.len().saturating_sub(1)
        } else {
            return self;
        };
        let (root, below) = segments.split_at(root_length);
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if let Some((resource, object)) = below.split_first() {
            self.named = Some(decode(resource));
            self.named_object = Some(decode(&object.join("/"))).filter(|name| !name.is_empty());
        }
        self.path = root.iter().flat_map(|segment| ["/", segment]).collect();
        self
    }

    /// The path that goes before `/container/...` or `/queue/...`. A gateway's path
    /// cannot be told from a container's name until the two turn out to be equal.
    pub fn base_for(&self, resource: &str, account: Option<&str>) -> &str {
        let Some((parent, last)) = self.path.rsplit_once('/') else { return &self.path };
        let is_account = parent.is_empty() && Some(last) == account;
        let repeated = self.named.is_none() && !is_account && resource.split('/').nth(1) == Some(last);
        if repeated { parent } else { &self.path }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path)
    }
}
