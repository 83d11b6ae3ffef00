//! Where archives lie in Blob Storage.

use crate::{
    disk::check_not_url,
    error::{Error, Result},
};

/// `CONTAINER/PREFIX`, split.
pub struct BlobPrefix {
    pub container: String,
    /// With no final slash. It is empty for the whole container.
    pub path: String,
}

impl BlobPrefix {
    pub fn parse(option: &str, text: &str) -> Result<Self> {
        let (container, path) = text.split_once('/').unwrap_or((text, ""));
        if container.is_empty() || check_not_url(text).is_err() {
            return Err(Error::invalid(format!("write `{option}` as CONTAINER/PREFIX")));
        }
        Ok(Self { container: container.to_owned(), path: path.trim_end_matches('/').to_owned() })
    }

    /// The name of an object in this folder.
    pub fn join(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}/{name}", self.path) }
    }
}
