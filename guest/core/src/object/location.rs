//! Names of containers and objects, and the options that give them.
//!
//! Other tools store names that azconn would not, so the rules about names bind new ones alone.

use crate::{
    config::Settings,
    error::{Error, Kind, Result, refuse_given},
    rest::{Api, Endpoint, ONELAKE_ACCOUNT, Request, Target, check_name, encode_path, encode_segment},
};
use azconn_wit::Service;

const MAX_NAME: usize = 1024;
const MAX_SEGMENTS: usize = 254;
const SYSTEM_CONTAINERS: [&str; 4] = ["$root", "$web", "$logs", "$blobchangefeed"];

/// The options that say where a call acts. An empty name counts as none.
pub struct Address<'a> {
    pub url: Option<&'a str>,
    pub container: Option<&'a str>,
    /// The option's own name, and its value.
    pub name: (&'static str, &'a str),
    pub service: Option<Service>,
}

impl Address<'_> {
    /// Takes in the URL and the connection's defaults. The name is not yet checked.
    pub fn resolve(self, settings: &Settings) -> Result<Location> {
        let (name_option, name) = self.name;
        let from_url = self.url.map(|url| settings.locate(url)).transpose()?.unwrap_or_default();
        if self.url.is_some() && from_url.container.is_none() && from_url.queue.is_some() {
            return Err(Error::invalid("`url` names a queue; give the URL of a container or an object"));
        }
        let conflicts = [
            ("container", differ(self.container, from_url.container.as_deref())),
            (name_option, differ(Some(name).filter(|name| !name.is_empty()), from_url.name.as_deref())),
            ("service", differ(self.service, from_url.service)),
        ];
        refuse_given(&conflicts, "`url` says otherwise")?;
        let container = from_url.container.as_deref().or(self.container).or(settings.container.as_deref());
        let container = container
            .ok_or_else(|| Error::invalid("no container is named; give `container` here or on connect"))?;
        Ok(Location {
            service: from_url.service.or(self.service).unwrap_or(settings.service),
            container: Container::new(container, settings)?,
            name: from_url.name.unwrap_or_else(|| name.to_owned()),
        })
    }
}

fn differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Container(pub String);

impl Container {
    pub fn new(name: &str, settings: &Settings) -> Result<Self> {
        let is_onelake = settings.account.as_deref() == Some(ONELAKE_ACCOUNT)
            || settings.endpoint(Api::Blob).is_ok_and(Endpoint::is_onelake);
        // On OneLake a workspace takes the container's place, under the name that its owner typed.
        let is_workspace = is_onelake
            && !name.trim_matches(['.', ' ']).is_empty()
            && !name.contains(|c: char| "/\\?".contains(c) || c.is_control());
        if !is_workspace && !SYSTEM_CONTAINERS.contains(&name) {
            check_name("container", name)?;
        }
        Ok(Self(name.to_owned()))
    }

    pub fn request(&self, api: Api, method: &'static str, kind: Kind) -> Request {
        Request::new(
            Target::Storage(api),
            method,
            self.path(),
            format!("container {:?}", self.0).into(),
            kind,
        )
    }

    fn path(&self) -> String {
        if SYSTEM_CONTAINERS.contains(&self.0.as_str()) {
            return format!("/{}", self.0);
        }
        format!("/{}", encode_segment(&self.0))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub service: Service,
    pub container: Container,
    pub name: String,
}

impl Location {
    /// Refuses a name that no object can have.
    pub fn checked(self) -> Result<Self> {
        if self.name.is_empty() {
            return Err(Error::invalid("the object has no name; give `name`, or a `url` that ends in one"));
        }
        if self.name.chars().count() > MAX_NAME {
            return Err(Error::invalid("the object's name is over Azure's 1,024 characters; shorten it"));
        }
        Ok(self)
    }

    /// Also refuses a name that a new object should not get.
    pub fn checked_as_new(self) -> Result<Self> {
        // Anyone who may list the container would see it.
        if holds_credential(&self.name) {
            return Err(Error::invalid(
                "the object's name holds a SAS or an account key; choose another, and give a URL as `url`",
            ));
        }
        if self.name.split('/').count() > MAX_SEGMENTS {
            return Err(Error::invalid("the object's name is over Azure's 254 segments; shorten it"));
        }
        let location = self.checked()?;
        match location.oddity() {
            Some(oddity) => {
                Err(Error::invalid(format!("the object name {:?} {oddity}; choose another", location.name)))
            }
            None => Ok(location),
        }
    }

    /// Takes the name for a folder's, so that `logs` does not take in `logs-old/`.
    pub fn into_folder(self) -> Self {
        Self { name: super::tree::as_folder(&self.name), ..self }
    }

    /// What has this name below a folder.
    pub fn child(&self, name: &str) -> Self {
        Self { service: self.service, container: self.container.clone(), name: [&self.name, name].concat() }
    }

    /// Why a URL library or Azure might take the name for another.
    pub fn oddity(&self) -> Option<&'static str> {
        if self.may_lead_elsewhere() {
            Some("has a . or .. segment or a backslash, which a URL would resolve elsewhere")
        } else if self.name.ends_with(['.', '/']) {
            Some("ends in a dot or a slash, which Azure may drop")
        } else if self.name.contains(|c: char| c.is_ascii_control()) {
            Some("has a control character")
        } else if self.service == Service::Adls && self.name.split('/').any(str::is_empty) {
            Some("has an empty segment")
        } else {
            None
        }
    }

    /// Whether the name, if something on the way tidied it, could lead to another directory or container.
    pub fn may_lead_elsewhere(&self) -> bool {
        self.name.contains('\\') || self.name.split('/').any(|segment| segment == "." || segment == "..")
    }

    pub fn path(&self) -> String {
        // With its slashes escaped, a name has no segments for a URL library to resolve.
        let encode = if self.may_lead_elsewhere() { encode_segment } else { encode_path };
        format!("{}/{}", self.container.path(), encode(&self.name))
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.container.0, self.name)
    }

    /// What an error calls it.
    pub fn subject(&self) -> String {
        format!("object {:?}", self.label())
    }

    pub fn request(&self, api: Api, method: &'static str, kind: Kind) -> Request {
        Request::new(Target::Storage(api), method, self.path(), self.subject().into(), kind)
    }

    pub fn delete_request(&self) -> Request {
        match self.service {
            Service::Blob => self.request(Api::Blob, "DELETE", Kind::Delete).expect(&[202]),
            Service::Adls => self.request(Api::Dfs, "DELETE", Kind::Delete),
        }
    }
}

fn holds_credential(name: &str) -> bool {
    let has_field = |field: &str| {
        let mut fields = name.split(['?', '&', ';', '/']).filter_map(|pair| pair.split_once('='));
        fields.any(|(name, _)| name.trim().eq_ignore_ascii_case(field))
    };
    has_field("accountkey") || has_field("sharedaccesssignature") || has_field("sig") && has_field("sv")
}
