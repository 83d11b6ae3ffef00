//! Shared access signatures.

use super::Secret;
use crate::{
    error::{Error, Result},
    rest::{Api, push_query},
    time::Timestamp,
};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;

/// What people add to a container's URL to see it in a browser. They change nothing about what it names.
const FOR_A_BROWSER: [&str; 3] = ["restype=container", "restype=directory", "comp=list"];
/// These choose something other than an object's current content.
const OTHER_VERSIONS: [&str; 2] = ["snapshot", "versionid"];
/// Parameters of one REST call, which would change the meaning of every request that carried them.
const FOR_ONE_CALL: [&str; 10] = [
    "comp",
    "restype",
    "prefix",
    "delimiter",
    "marker",
    "maxresults",
    "include",
    "resource",
    "action",
    "peekonly",
];
/// A signature is base64 and a time is digits and colons, so a `%` in these is an escape that was made twice.
const NEVER_HOLD_PERCENT: [&str; 5] = ["sig", "st", "se", "skt", "ske"];

/// A checked SAS token.
pub struct Sas {
    /// All but the signature, decoded.
    parameters: Vec<(String, String)>,
    signature: Secret,
    query: Secret,
}

impl Sas {
    /// Decodes and encodes again, so that escaped and unescaped tokens come out alike.
    pub fn parse(token: &str) -> Result<Self> {
        let (mut parameters, mut query, mut signature) = (Vec::new(), String::new(), String::new());
        for pair in pairs(token) {
            let (name, value) = read_pair(pair)?;
            push_query(&mut query, name, &value);
            if name == "sig" {
                signature = value;
            } else {
                parameters.push((name.to_owned(), value));
            }
        }
        if signature.is_empty() {
            return Err(Self::incomplete());
        }
        Ok(Self { parameters, signature: signature.into(), query: query.into() })
    }

    /// The SAS in a URL's query, which must hold either one or nothing.
    pub(crate) fn in_query(query: &str) -> Result<Option<Self>> {
        let pairs: Vec<&str> = pairs(query).collect();
        if pairs.is_empty() {
            return Ok(None);
        }
        let names: Vec<&str> = pairs.iter().map(|pair| pair.split('=').next().unwrap_or_default()).collect();
        for name in &names {
            check_parameter(name)?;
        }
        if !names.iter().any(|name| ["sig", "sv", "sp", "se", "st", "si", "sr"].contains(name)) {
            return Err(Error::invalid(
                "the URL has a query that is not a SAS; remove it, or write a ? that belongs to the name as %3F",
            ));
        }
        Self::parse(query).map(Some)
    }

    pub(crate) fn incomplete() -> Error {
        Error::invalid(
            "the SAS token is incomplete or malformed; copy all of it, sig= included, and quote it in a shell",
        )
    }

    /// Any parameter but the signature.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The whole token, signature included: percent-encoded, with no question mark.
    pub fn query(&self) -> &str {
        self.query.expose_secret()
    }

    pub(super) fn signature(&self) -> &str {
        self.signature.expose_secret()
    }

    pub(crate) fn has_signature_of(&self, other: &Self) -> bool {
        self.signature() == other.signature()
    }

    /// Whether it is an account SAS. Any other is for one container, directory, blob or queue.
    pub(crate) fn is_for_account(&self) -> bool {
        self.get("ss").is_some()
    }

    /// Whether it is for one container, directory or blob.
    pub(crate) fn is_for_blobs_alone(&self) -> bool {
        self.get("sr").is_some()
    }

    pub(crate) fn is_for_container(&self) -> bool {
        self.get("sr") == Some("c")
    }

    pub(crate) fn is_for_directory(&self) -> bool {
        self.get("sr") == Some("d")
    }

    /// Whether it can be used with a service at all.
    pub(crate) fn covers(&self, api: Api) -> bool {
        match (self.get("ss"), api) {
            (Some(services), Api::Queue) => services.contains('q'),
            (Some(services), Api::Blob | Api::Dfs) => services.contains('b'),
            (None, api) => self.is_for_blobs_alone() == (api != Api::Queue),
        }
    }

    /// When it, or the user delegation key that signed it, expires.
    pub(crate) fn expiry(&self) -> Option<Timestamp> {
        self.time("se").into_iter().chain(self.time("ske")).min()
    }

    /// When it becomes valid.
    pub(crate) fn start(&self) -> Option<Timestamp> {
        self.time("st").max(self.time("skt"))
    }

    /// Azure takes a date alone, or a time with or without seconds.
    fn time(&self, name: &str) -> Option<Timestamp> {
        const MIDNIGHT: &str = "0000-00-00T00:00:00";
        let given = self.get(name)?.trim_end_matches('Z');
        let rest = MIDNIGHT.get(given.len()..).unwrap_or_default();
        humantime::parse_rfc3339(&format!("{given}{rest}Z")).ok().map(Timestamp::from)
    }
}

fn pairs(query: &str) -> impl Iterator<Item = &str> {
    query
        .trim_start_matches(['/', '?'])
        .split('&')
        .filter(|pair| !pair.is_empty() && !FOR_A_BROWSER.contains(pair))
}

fn read_pair(pair: &str) -> Result<(&str, String)> {
    let (name, value) = pair.split_once('=').ok_or_else(Sas::incomplete)?;
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(Sas::incomplete());
    }
    check_parameter(name)?;
    let mut value = decode(value)?;
    while NEVER_HOLD_PERCENT.contains(&name) && decode(&value)? != value {
        value = decode(&value)?;
    }
    if name == "sig" {
        // Whatever read it as a form has turned each plus into a space.
        value = value.replace(' ', "+");
    }
    Ok((name, value))
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| Sas::incomplete())?.into_owned())
}

fn check_parameter(name: &str) -> Result<()> {
    let name = name.to_ascii_lowercase();
    if OTHER_VERSIONS.contains(&name.as_str()) {
        return Err(Error::invalid(format!(
            "the URL has {name}=, but snapshots and versions are not supported; remove that to mean the current object"
        )));
    }
    if FOR_ONE_CALL.contains(&name.as_str()) {
        return Err(Error::invalid(format!(
            "the URL has {name}=, which belongs to one REST call; remove that"
        )));
    }
    Ok(())
}
