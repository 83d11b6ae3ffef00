//! Signing a SAS for one blob, with the account key or a user delegation key.

use super::SharedKey;
use crate::{
    error::Result,
    rest::{garbled, push_query, xml},
    time::Timestamp,
};

/// It fixes the lines that are signed, so it does not follow `api-version`.
const VERSION: &str = "2020-12-06";
/// The snapshot, the encryption scope and five headers of the reply, all unused.
const LAST_LINES: usize = 7;
/// Each element of a user delegation key and its parameter in a SAS, in the order of signing.
const KEY_FIELDS: [(&str, &str); 6] = [
    ("SignedOid", "skoid"),
    ("SignedTid", "sktid"),
    ("SignedStart", "skt"),
    ("SignedExpiry", "ske"),
    ("SignedService", "sks"),
    ("SignedVersion", "skv"),
];

/// What a SAS allows.
pub struct Grant<'a> {
    pub container: &'a str,
    pub name: &'a str,
    /// Azure's letters, in Azure's order.
    pub permissions: &'a str,
    pub expiry: Timestamp,
    pub https_only: bool,
}

/// A key that Azure lends to a login.
pub struct DelegationKey {
    key: SharedKey,
    /// In the order of [`KEY_FIELDS`].
    fields: [String; KEY_FIELDS.len()],
}

impl DelegationKey {
    /// Reads a reply to Get User Delegation Key.
    pub fn parse(account: &str, document: &[u8]) -> Result<Self> {
        let (mut fields, mut key) = (<[String; KEY_FIELDS.len()]>::default(), None);
        xml::walk(document, "UserDelegationKey", &mut |element| {
            if let Some(index) = KEY_FIELDS.iter().position(|(name, _)| *name == element.name) {
                fields[index] = element.text.to_owned();
            } else if element.name == "Value" && !element.text.is_empty() {
                key = SharedKey::new(account, element.text).ok();
            }
            Ok(())
        })?;
        match key {
            Some(key) if !fields.iter().any(String::is_empty) => Ok(Self { key, fields }),
            _ => Err(garbled("its user delegation key is incomplete")),
        }
    }
}

impl Grant<'_> {
    /// The query of a service SAS.
    pub fn signed_by_key(&self, key: &SharedKey) -> String {
        self.sign(key, &[("si", "")])
    }

    /// The query of a user delegation SAS.
    pub fn signed_by_delegation(&self, lent: &DelegationKey) -> String {
        let of_key = KEY_FIELDS.iter().zip(&lent.fields).map(|((_, name), value)| (*name, value.as_str()));
        self.sign(&lent.key, &Vec::from_iter(of_key.chain([("saoid", ""), ("suoid", ""), ("scid", "")])))
    }

    fn sign(&self, key: &SharedKey, signer: &[(&str, &str)]) -> String {
        let expiry = self.expiry.to_string();
        let resource = format!("/blob/{}/{}/{}", key.account(), self.container, self.name);
        let protocol = if self.https_only { "https" } else { "" };
        // With no start it is valid at once, whatever the clocks say. The resource is signed and not sent.
        let first = [("sp", self.permissions), ("st", ""), ("se", &expiry), ("", &resource)];
        let last = [("sip", ""), ("spr", protocol), ("sv", VERSION), ("sr", "b")];
        let (mut lines, mut query) = (Vec::new(), String::new());
        for (name, value) in first.iter().chain(signer).chain(&last) {
            lines.push(*value);
            if !name.is_empty() && !value.is_empty() {
                push_query(&mut query, name, value);
            }
        }
        lines.extend([""; LAST_LINES]);
        push_query(&mut query, "sig", &key.signature(&lines.join("\n")));
        query
    }
}
