//! The variables that Azure's own tools read.

use super::Settings;
use azconn_core::config::paste;
use azconn_wit::Config;
use std::{env, path::PathBuf};

/// A variable's value, tidied as every setting is. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    paste::given(env::var(name).ok().as_deref()).map(str::to_owned)
}

/// The same for a path, which need not be UTF-8.
pub fn path(name: &str) -> Option<PathBuf> {
    match env::var(name) {
        Err(env::VarError::NotUnicode(path)) => Some(path.into()),
        _ => variable(name).map(PathBuf::from),
    }
}

pub(super) fn settings() -> Settings {
    let mut config = Config {
        connection_string: variable("AZURE_STORAGE_CONNECTION_STRING"),
        token: variable("AZCONN_TOKEN"),
        tenant_id: variable("AZURE_TENANT_ID"),
        client_id: variable("AZURE_CLIENT_ID"),
        client_secret: variable("AZURE_CLIENT_SECRET"),
        federated_token_file: variable("AZURE_FEDERATED_TOKEN_FILE"),
        authority: variable("AZURE_AUTHORITY_HOST"),
        ..Config::default()
    };
    // As in the Azure CLI, a connection string stands in for these three.
    if config.connection_string.is_none() {
        config.account = variable("AZURE_STORAGE_ACCOUNT");
        config.key = variable("AZURE_STORAGE_KEY");
        config.sas = variable("AZURE_STORAGE_SAS_TOKEN");
    }
    if let Some(app_service) = variable("IDENTITY_ENDPOINT") {
        config.identity_endpoint = Some(app_service);
        config.identity_header = variable("IDENTITY_HEADER");
    } else if let Some(host) = variable("AZURE_POD_IDENTITY_AUTHORITY_HOST") {
        config.identity_endpoint =
            Some(format!("{}/metadata/identity/oauth2/token", host.trim_end_matches('/')));
    }
    Settings { config, proxy: None }
}
