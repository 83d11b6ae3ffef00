//! What is stored with an object, checked so that it is safe in headers.

use crate::error::{Error, Result};
use azconn_wit::{PutOptions, Tier};

/// The metadata entry by which a retry knows its own finished write.
pub const WRITE_ID: &str = "azconn_write_id";
/// Azure's limit is 8 KiB, and the write id takes some.
const MAX_METADATA: usize = 8 * 1024 - 64;

/// The properties that azconn only passes on: the header that each is read from, and the one that stores it.
pub const CONTENT_HEADERS: [(&str, &str); 4] = [
    ("cache-control", "x-ms-blob-cache-control"),
    ("content-disposition", "x-ms-blob-content-disposition"),
    ("content-encoding", "x-ms-blob-content-encoding"),
    ("content-language", "x-ms-blob-content-language"),
];

pub struct Properties {
    /// Random, and so unique to one upload.
    pub write_id: String,
    pub content_type: String,
    pub metadata: Vec<(String, String)>,
    /// Of the whole content, in base64.
    pub md5: Option<String>,
    /// What only the blob endpoint stores: the tier, and a copy's other properties.
    pub headers: Vec<(&'static str, String)>,
}

impl Properties {
    pub fn new(options: &PutOptions, name: &str, write_id: String) -> Result<Self> {
        let content_type = match &options.content_type {
            Some(given) => checked_content_type(given)?,
            None => mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream").to_owned(),
        };
        let metadata = checked_metadata(options.metadata.as_deref().unwrap_or_default())?;
        let headers =
            Vec::from_iter(options.tier.map(|tier| ("x-ms-access-tier", tier_name(tier).to_owned())));
        Ok(Self { write_id, content_type, md5: None, metadata, headers })
    }

    /// The metadata to store, our own entry included.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.metadata.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        own.chain([(WRITE_ID, self.write_id.as_str())])
    }
}

pub fn tier_name(tier: Tier) -> &'static str {
    match tier {
        Tier::Hot => "Hot",
        Tier::Cool => "Cool",
        Tier::Cold => "Cold",
        Tier::Archive => "Archive",
    }
}

pub fn checked_content_type(given: &str) -> Result<String> {
    let content_type = header_value("`content-type`", given)?;
    if content_type.is_empty() {
        return Err(Error::invalid("`content-type` is empty; give a type, or leave it out"));
    }
    Ok(content_type)
}

pub fn checked_metadata(given: &[(String, String)]) -> Result<Vec<(String, String)>> {
    let (mut metadata, mut size) = (Vec::<(String, String)>::new(), 0);
    for (name, value) in given {
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        // Azure ignores the case of names, and HTTP libraries lower it.
        let lower = name.to_ascii_lowercase();
        if !is_identifier || lower == WRITE_ID || metadata.iter().any(|(other, _)| *other == lower) {
            return Err(Error::invalid(format!(
                "the metadata name {name:?} is repeated or not allowed; use letters, digits and _, and start with no digit"
            )));
        }
        let value = header_value(&format!("metadata {name:?}"), value)?;
        size += name.len() + value.len();
        if size > MAX_METADATA {
            return Err(Error::invalid("the metadata is over Azure's 8 KiB; store it in the object instead"));
        }
        metadata.push((lower, value));
    }
    Ok(metadata)
}

/// HTTP drops outer spaces, so they go before the value is signed.
fn header_value(what: &str, value: &str) -> Result<String> {
    if !value.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return Err(Error::invalid(format!(
            "{what} must be printable ASCII; encode it first, as base64 or with percent signs"
        )));
    }
    Ok(value.trim().to_owned())
}
