//! Connection strings, in every form that Azure's tools write.

use super::{paste, url::is_url};
use crate::{
    error::{Error, Result},
    rest::Endpoint,
};
use azconn_wit::Config;
use base64::prelude::*;

pub(super) const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
/// Published by Microsoft; it opens only the emulator.
const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
const EMULATOR_BLOB_PORT: u16 = 10_000;
const EMULATOR_QUEUE_PORT: u16 = 10_001;

const COPY_AGAIN: &str = "copy it again from the storage account's Access keys page";

/// The settings that a connection string holds. Errors quote none of it, since any part could be a key.
pub fn parse(text: &str) -> Result<Config> {
    let text = paste::unescape(&paste::out_of_json(paste::tidy(text), "connectionString"));
    // The portal and Storage Explorer show a SAS URL beside the connection string.
    if is_url(&text) && text.contains('?') {
        return Ok(Config { sas: Some(text), ..Config::default() });
    }
    check_kind(&text)?;

    let mut config = Config::default();
    let (mut emulator, mut emulator_proxy, mut protocol) = (None, None, None);
    let parts = text.split([';', '\n']).map(str::trim).filter(|part| !part.is_empty());
    for (index, part) in parts.enumerate() {
        let problem = |what| {
            Error::invalid(format!("part {} of the connection string {what}; {COPY_AGAIN}", index + 1))
        };
        let (name, value) = part.split_once('=').ok_or_else(|| problem("is not Name=Value"))?;
        let slot = match name.trim().to_ascii_lowercase().as_str() {
            "accountname" => &mut config.account,
            "accountkey" => &mut config.key,
            "sharedaccesssignature" => &mut config.sas,
            "endpointsuffix" => &mut config.endpoint_suffix,
            "blobendpoint" => &mut config.blob_endpoint,
            "queueendpoint" => &mut config.queue_endpoint,
            "dfsendpoint" => &mut config.dfs_endpoint,
            "defaultendpointsprotocol" => &mut protocol,
            "usedevelopmentstorage" => &mut emulator,
            "developmentstorageproxyuri" => &mut emulator_proxy,
            "tableendpoint" | "fileendpoint" => continue,
            name if name.ends_with("secondaryendpoint") => continue,
            _ => return Err(problem("has a name that Azure Storage does not use")),
        };
        let value = paste::tidy(value);
        if slot.as_deref().is_some_and(|earlier| earlier != value) {
            return Err(problem("repeats a name with another value"));
        }
        *slot = Some(value.to_owned());
    }

    if let Some(name) = protocol {
        let protocol =
            name.parse().map_err(|why| Error::invalid(format!("DefaultEndpointsProtocol: {why}")))?;
        config.protocol = Some(protocol);
    }
    if emulator.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        add_emulator(&mut config, emulator_proxy.as_deref().unwrap_or("http://127.0.0.1"))?;
    }
    Ok(config)
}

/// Whether the text of another setting is in fact a connection string.
pub(super) fn is_one(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["accountkey=", "sharedaccesssignature=", "usedevelopmentstorage="].iter().any(|name| text.contains(name))
}

/// Whether a text has the length and the letters of an account key.
pub(super) fn is_bare_key(text: &str) -> bool {
    text.len() == EMULATOR_KEY.len() && BASE64_STANDARD.decode(text).is_ok()
}

/// Names the things that are most often found where a storage connection string belongs.
fn check_kind(text: &str) -> Result<()> {
    let lower = text.to_ascii_lowercase();
    let what = if is_bare_key(text) {
        "is only a key"
    } else if is_url(text) {
        "is only an endpoint's URL"
    } else if lower.starts_with("endpoint=sb://") {
        "is for Service Bus or Event Hubs, not for a storage account"
    } else if lower.starts_with("@microsoft.keyvault(") {
        "is a Key Vault reference that its host did not resolve"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the connection string {what}; {COPY_AGAIN}")))
}

/// As in .NET, the address gives only a scheme and a host.
fn add_emulator(config: &mut Config, address: &str) -> Result<()> {
    let (server, _) = Endpoint::parse("DevelopmentStorageProxyUri", address)?;
    let url = |port| format!("{}://{}:{port}/{EMULATOR_ACCOUNT}", server.scheme(), server.host());
    config.account.get_or_insert(EMULATOR_ACCOUNT.to_owned());
    config.key.get_or_insert(EMULATOR_KEY.to_owned());
    config.blob_endpoint.get_or_insert(url(EMULATOR_BLOB_PORT));
    config.queue_endpoint.get_or_insert(url(EMULATOR_QUEUE_PORT));
    Ok(())
}
