//! The URLs of accounts, containers, objects and queues, as people and events give them.
//!
//! A URL only says what is meant. Its host gets a request in two cases alone: when the URL brings its
//! own SAS, and when the connection has no credential at all. Errors quote no query.

use super::{Settings, connection_string::EMULATOR_ACCOUNT, paste};
use crate::{
    auth::Sas,
    error::{Error, Result},
    rest::{Api, Endpoint, encode_segment},
};
use azconn_wit::{Location, Service};
use percent_encoding::percent_decode_str;

/// Labels in the host names of an account's other services, with what to do about each.
const OTHER_SERVICES: [(&str, &str); 3] = [
    ("file", "is for Azure Files, which is not supported; give a blob's or a queue's URL"),
    ("table", "is for Table Storage, which is not supported; give a blob's or a queue's URL"),
    ("web", "is for a static website; give the URL of its blob, in the container $web"),
];

/// Whether the text is meant as a URL, and not as a name. It may still be one that [`Url::parse`] refuses.
pub fn is_url(text: &str) -> bool {
    let text = paste::tidy_url(text);
    let start = text.split(['/', '?']).next().unwrap_or_default();
    match start.strip_suffix(':') {
        Some(scheme) => is_scheme(scheme) && text[start.len()..].starts_with("//"),
        // A connection string, which may hold a host's name.
        None if start.contains('=') => false,
        // No container or queue has a dot in its name.
        None => Endpoint::at(true, start).is_some_and(|server| {
            server.azure_host().is_some_and(|host| host.domain.starts_with("core.") || server.is_onelake())
        }),
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

/// A parsed URL. It may hold a SAS, so it has no `Debug`.
pub struct Url {
    /// With no path.
    server: Endpoint,
    /// Decoded, and without the first slash.
    path: String,
    /// From `CONTAINER@HOST`, as Hadoop writes it.
    container: Option<String>,
    service: Option<Service>,
    sas: Option<Sas>,
}

/// Which kinds of resource a URL can name. An emulator's can name both.
#[derive(Clone, Copy)]
struct Kinds {
    objects: bool,
    queues: bool,
}

impl Url {
    /// Reads `https://`, `http://`, `abfs[s]://` or `wasb[s]://`, escaped or not, with or without a SAS.
    pub fn parse(text: &str) -> Result<Self> {
        if !is_url(text) {
            return Err(invalid("must start with https://, http://, abfss:// or wasbs://"));
        }
        let text = paste::tidy_url(text);
        // A `#` is taken as part of the name: to drop what follows it would name another object.
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        // After a query it does start a fragment, such as a PDF's page.
        let (query, _) = query.split_once('#').unwrap_or((query, ""));
        // zsh escapes the question mark of a pasted URL, and inside quotes the backslash stays.
        let address = if query.is_empty() { address } else { address.trim_end_matches('\\') };
        let (scheme, rest) = address.split_once("://").unwrap_or(("https", address));
        let (https, service) = read_scheme(scheme)?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if path.contains("&sig=") || path.to_ascii_lowercase().contains("%26sig%3d") {
            return Err(invalid("has a SAS with no plain ? before it; copy it again"));
        }
        let (container, authority) = match authority.rsplit_once('@') {
            Some((container, host)) if service.is_some() => (Some(decode(container)?), host),
            _ => (None, authority),
        };
        let mut server = Endpoint::at(https, authority)
            .ok_or_else(|| invalid("has no usable host; write it as https://HOST[:PORT]/CONTAINER/NAME"))?;
        check_host(&server, service.is_some() && container.is_none())?;
        // Hadoop's plain schemes are common in settings, and no reason to send a SAS in the clear.
        server.https |= service.is_some() && server.azure_host().is_some() && !authority.contains(':');
        let sas = Sas::in_query(&paste::unescape(query))?;
        let url = Self { server, path: decode(path)?, container, service, sas };
        url.read(url.below_account(), url.kinds())?;
        Ok(url)
    }

    /// The account that the host name, or an emulator's path, gives.
    pub fn account(&self) -> Option<&str> {
        self.account_in_path().or_else(|| self.server.account())
    }

    /// Whether it brings its own credential.
    pub fn has_sas(&self) -> bool {
        self.sas.is_some()
    }

    /// What it names, as far as the URL alone tells. [`Settings::locate`] knows a connection's endpoints too.
    pub fn location(&self) -> Location {
        // `parse` has made sure that this reading succeeds.
        self.read(self.below_account(), self.kinds()).unwrap_or_default()
    }

    pub(super) fn sas(&self) -> Option<&Sas> {
        self.sas.as_ref()
    }

    /// The account's endpoint that the URL lies under.
    pub(super) fn endpoint(&self) -> Endpoint {
        let location = self.location();
        let path = self.account_in_path().map(|account| format!("/{}", encode_segment(account)));
        Endpoint {
            path: path.unwrap_or_default(),
            named: location.container.or(location.queue),
            named_object: location.name,
            ..self.server.clone()
        }
    }

    /// The first segment, if the host is an emulator's. Otherwise it is Azure's, or a custom domain.
    fn account_in_path(&self) -> Option<&str> {
        let (server, first) = (&self.server, self.path.split('/').next()?);
        if first.is_empty() || server.azure_host().is_some() || server.is_onelake() {
            return None;
        }
        let has_port = server.authority != server.host();
        let is_local = server.is_emulator() || has_port || !server.host().contains('.');
        // A SAS for a container or an object shows how many segments are needed for those.
        let needed = match self.sas.as_ref().filter(|_| self.container.is_none()) {
            Some(sas) if sas.is_for_container() => 1,
            Some(sas) if sas.is_for_blobs_alone() => 2,
            _ => 0,
        };
        let has_room = self.path.trim_end_matches('/').split('/').count() > needed;
        (first == EMULATOR_ACCOUNT || (is_local && has_room)).then_some(first)
    }

    fn below_account(&self) -> &str {
        below(&self.path, self.account_in_path().unwrap_or_default()).unwrap_or_default()
    }

    fn kinds(&self) -> Kinds {
        let is_for_blobs = self.service.is_some() || self.sas.as_ref().is_some_and(Sas::is_for_blobs_alone);
        match self.server.azure_host() {
            Some(host) => Kinds { objects: host.api != Api::Queue, queues: host.api == Api::Queue },
            None => Kinds { objects: true, queues: !is_for_blobs && self.account_in_path().is_some() },
        }
    }

    /// Reads the part of the path that follows the account's endpoint.
    fn read(&self, path: &str, kinds: Kinds) -> Result<Location> {
        let (resource, name) = match &self.container {
            Some(container) => (container.as_str(), path),
            None => path.split_once('/').unwrap_or((path, "")),
        };
        if resource.is_empty() && !name.is_empty() {
            return Err(invalid("has an empty name for its container; remove the extra slash"));
        }
        let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let mut location = Location { service: self.service, ..Location::default() };
        if kinds.objects {
            (location.container, location.name) = (present(resource), present(name));
        }
        // Programs that call the REST API themselves are given a queue's URL with this ending.
        if kinds.queues && matches!(name, "" | "messages" | "messages/") {
            location.queue = present(resource);
        } else if !kinds.objects {
            return Err(invalid("goes on after the queue's name; give the queue's own URL"));
        }
        Ok(location)
    }
}

impl Settings {
    /// What a URL names, provided that it is in this connection's account and holds no other SAS.
    pub fn locate(&self, url: &str) -> Result<Location> {
        let url = Url::parse(url)?;
        if url.sas().is_some_and(|sas| !self.credential.sas().is_some_and(|own| own.has_signature_of(sas))) {
            return Err(invalid(
                "holds a SAS that is not this connection's; leave out the part from ? on, or make a connection of its own with it",
            ));
        }
        let path_under = |api| {
            let endpoint = self.endpoint(api).ok().filter(|own| own.origin() == url.server.origin())?;
            below(&url.path, &decode(endpoint.path.trim_start_matches('/')).ok()?)
        };
        let (in_objects, in_queues) =
            (path_under(Api::Blob).or(path_under(Api::Dfs)), path_under(Api::Queue));
        if let Some(path) = in_objects.or(in_queues) {
            let is_for_blobs = url.service.is_some() || url.sas().is_some_and(Sas::is_for_blobs_alone);
            let queues = in_queues == Some(path) && !is_for_blobs;
            return url.read(path, Kinds { objects: in_objects.is_some(), queues });
        }
        self.check_account(&url)?;
        Ok(url.location())
    }

    fn check_account(&self, url: &Url) -> Result<()> {
        const REMEDY: &str = "choose settings for that account, or give a URL with a SAS";
        let Some(theirs) = url.account() else {
            return Err(invalid(format!(
                "is at {}, which is not an endpoint of this connection and names no account; {REMEDY}",
                url.server.origin()
            )));
        };
        if !self.account.as_deref().is_some_and(|own| own.eq_ignore_ascii_case(theirs)) {
            let own = self.account.as_ref().map_or("another".to_owned(), |own| format!("{own:?}"));
            return Err(invalid(format!(
                "names the account {theirs:?}, and this connection's is {own}; {REMEDY}"
            )));
        }
        // Two clouds may each have an account of this name.
        let own_host = self.endpoints.iter().flatten().find_map(Endpoint::azure_host);
        match (own_host, url.server.azure_host()) {
            (Some(own), Some(theirs)) if own.domain != theirs.domain => Err(invalid(format!(
                "names an account under {}, and this connection's is under {}; {REMEDY}",
                theirs.domain, own.domain
            ))),
            _ => Ok(()),
        }
    }
}

/// Whether a scheme uses TLS, and the API that it asks for.
fn read_scheme(scheme: &str) -> Result<(bool, Option<Service>)> {
    match scheme.to_ascii_lowercase().as_str() {
        "https" => Ok((true, None)),
        "http" => Ok((false, None)),
        "abfss" => Ok((true, Some(Service::Adls))),
        "abfs" => Ok((false, Some(Service::Adls))),
        "wasbs" => Ok((true, Some(Service::Blob))),
        "wasb" => Ok((false, Some(Service::Blob))),
        _ => Err(invalid(format!(
            "starts with {scheme}://, which is not supported; give an https://, abfss:// or wasbs:// URL, or CONTAINER/NAME"
        ))),
    }
}

/// Refuses the hosts that are easily mistaken for a storage endpoint.
fn check_host(server: &Endpoint, lacks_hadoop_container: bool) -> Result<()> {
    if server.azure_host().is_some() {
        return Ok(());
    }
    if lacks_hadoop_container {
        return Err(invalid(
            "names no account; write it as abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/NAME",
        ));
    }
    if server.host() == "portal.azure.com" {
        return Err(invalid(
            "is a page of the portal; copy the URL from the properties of the blob or queue",
        ));
    }
    match OTHER_SERVICES.iter().find(|(label, _)| server.host().contains(&format!(".{label}.core."))) {
        Some((_, problem)) => Err(invalid(problem)),
        None => Ok(()),
    }
}

/// What follows the whole segments of `root` in `path`.
fn below<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(root)?;
    if root.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// A `%` that starts no escape stays, and so does a `+`.
fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(invalid("has an escape that is not UTF-8; write a % that belongs to the name as %25")),
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the URL {problem}"))
}
