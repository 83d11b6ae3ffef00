//! Shared Key signing: <https://learn.microsoft.com/rest/api/storageservices/authorize-with-shared-key>

use crate::{
    effects::Headers,
    error::{Error, Result},
};
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::cmp::Ordering;

const STANDARD_HEADERS: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

/// An account key, ready to sign.
pub struct SharedKey {
    account: String,
    /// Keyed once, then cloned for each signature.
    mac: Hmac<Sha256>,
}

impl SharedKey {
    /// `key` is in base64, as the portal shows it.
    pub fn new(account: &str, key: &str) -> Result<Self> {
        // Splitting NAME=VALUE at every `=`, as scripts do, takes a key's padding off.
        let mac = BASE64_STANDARD_NO_PAD.decode(key.trim_end_matches('=')).ok().and_then(|key| Hmac::new_from_slice(&key).ok()).ok_or_else(|| {
            Error::invalid("the account key is not valid base64; copy all of it from the storage account's Access keys page")
        })?;
        Ok(Self { account: account.to_owned(), mac })
    }

    pub(super) fn account(&self) -> &str {
        &self.account
    }

    /// In base64, as a SAS has it.
    pub(super) fn signature(&self, text: &str) -> String {
        BASE64_STANDARD.encode(self.mac.clone().chain_update(text).finalize().into_bytes())
    }

    /// The value of the `Authorization` header.
    pub fn authorization(
        &self,
        method: &str,
        path: &str,
        query: &[(&str, String)],
        headers: &Headers,
    ) -> String {
        let text = string_to_sign(&self.account, method, path, query, headers);
        let signature = self.mac.clone().chain_update(text).finalize().into_bytes();
        let mut value = String::with_capacity(96);
        value.extend(["SharedKey ", &self.account, ":"]);
        BASE64_STANDARD.encode_string(signature, &mut value);
        value
    }
}

/// The text that a signature covers.
///
/// Names are in lower case and occur once. `path` is encoded as it is sent; query values are not.
pub fn string_to_sign(
    account: &str,
    method: &str,
    path: &str,
    query: &[(&str, String)],
    headers: &Headers,
) -> Vec<u8> {
    let mut text = Vec::with_capacity(384);
    let mut put = |parts: &[&[u8]]| {
        for part in parts {
            text.extend_from_slice(part);
        }
    };
    put(&[method.as_bytes(), b"\n"]);
    for standard in STANDARD_HEADERS {
        match headers.iter().find(|(name, _)| name == standard) {
            Some((name, value)) if name != "content-length" || value != b"0" => put(&[value, b"\n"]),
            _ => put(&[b"\n"]),
        }
    }
    let mut own: Vec<_> = headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
    own.sort_unstable_by(|a, b| header_order(&a.0, &b.0));
    for (name, value) in own {
        put(&[name.as_bytes(), b":", value, b"\n"]);
    }
    put(&[b"/", account.as_bytes(), path.as_bytes()]);
    let mut query: Vec<_> = query.iter().collect();
    query.sort_unstable_by_key(|(name, _)| *name);
    for (name, value) in query {
        put(&[b"\n", name.as_bytes(), b":", value.as_bytes()]);
    }
    text
}

/// Azure ignores hyphens and ranks `_` before digits. On a tie, the name whose hyphen comes later leads.
fn header_order(a: &str, b: &str) -> Ordering {
    fn ranks(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| *byte != b'-').map(|byte| if byte == b'_' { 0 } else { byte })
    }
    ranks(a).cmp(ranks(b)).then_with(|| b.cmp(a))
}
