//! What is stored with an object, checked so that it is safe in headers.

use crate::error::{Error, Result};
use azconn_wit::PutOptions;

/// The metadata entry by which a retry knows its own finished write.
pub const WRITE_ID: &str = "azconn_write_id";
/// Azure's limit is 8 KiB, and the write id takes some.
const MAX_METADATA: usize = 8 * 1024 - 64;

pub struct Properties {
    /// Random, and so unique to one upload.
    pub write_id: String,
    pub content_type: String,
    pub metadata: Vec<(String, String)>,
    /// Of the whole content, in base64.
    pub md5: Option<String>,
}

impl Properties {
    pub fn new(options: &PutOptions, name: &str, write_id: String) -> Result<Self> {
        let content_type = match &options.content_type {
            Some(given) => header_value("`content-type`", given)?,
            None => mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream").to_owned(),
        };
        if content_type.is_empty() {
            return Err(Error::invalid("`content-type` is empty; give a type, or leave it out"));
        }
        let metadata = checked_metadata(options.metadata.as_deref().unwrap_or_default())?;
        Ok(Self { write_id, content_type, md5: None, metadata })
    }

    /// The metadata to store, our own entry included.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.metadata.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        own.chain([(WRITE_ID, self.write_id.as_str())])
    }
}

fn checked_metadata(given: &[(String, String)]) -> Result<Vec<(String, String)>> {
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
