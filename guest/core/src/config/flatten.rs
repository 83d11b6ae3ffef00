//! The first step from a `config`: every text tidied, and the gaps filled from the connection string.

use super::{connection_string, paste};
use crate::error::{Error, Result};
use azconn_wit::Config;

/// The same settings, with no text that is empty or has padding, and with the connection string's parts.
pub fn flatten(config: &Config) -> Result<Config> {
    let mut config = config.clone();
    tidy_all(&mut config);
    let mut string = connection_string::parse(config.connection_string.as_deref().unwrap_or_default())?;
    tidy_all(&mut string);
    check_places(&config)?;
    if let (Some(own), Some(theirs)) = (&config.account, &string.account)
        && own != theirs
    {
        return Err(Error::invalid(
            "the connection string is for another account than the one named; remove one of the two",
        ));
    }
    if config.cloud.is_some() {
        string.endpoint_suffix = None;
    }
    Ok(Config {
        account: config.account.or(string.account),
        key: config.key.or(string.key),
        sas: config.sas.or(string.sas),
        endpoint_suffix: config.endpoint_suffix.or(string.endpoint_suffix),
        protocol: config.protocol.or(string.protocol),
        blob_endpoint: config.blob_endpoint.or(string.blob_endpoint),
        queue_endpoint: config.queue_endpoint.or(string.queue_endpoint),
        dfs_endpoint: config.dfs_endpoint.or(string.dfs_endpoint),
        ..config
    })
}

/// Names a secret that was put in the setting of another kind.
fn check_places(config: &Config) -> Result<()> {
    for (name, text) in [("account", &config.account), ("key", &config.key), ("sas", &config.sas)] {
        if text.as_deref().is_some_and(connection_string::is_one) {
            return Err(Error::invalid(format!(
                "`{name}` holds a connection string; give that as `connection-string`"
            )));
        }
    }
    if config.key.as_deref().is_some_and(|key| key.contains("&sig=") || key.contains("?sig=")) {
        return Err(Error::invalid("`key` holds a SAS; give that as `sas`"));
    }
    if config.sas.as_deref().is_some_and(connection_string::is_bare_key) {
        return Err(Error::invalid("`sas` holds an account key; give that as `key`"));
    }
    Ok(())
}

/// Tidies every text in place. One with nothing left counts as not given.
fn tidy_all(config: &mut Config) {
    // No `..`, so that a new setting cannot be forgotten here.
    let Config {
        url,
        connection_string,
        account,
        key,
        sas,
        token,
        tenant_id,
        client_id,
        client_secret,
        federated_token_file,
        identity_endpoint,
        identity_header,
        endpoint_suffix,
        authority,
        audience,
        blob_endpoint,
        queue_endpoint,
        dfs_endpoint,
        table_endpoint,
        api_version,
        container,
        auth: _,
        cloud: _,
        protocol: _,
        timeout: _,
        concurrency: _,
        max_retries: _,
        service: _,
        delete_objects_when_finished: _,
        verify: _,
    } = config;

    url.take_if(|url| paste::tidy(url).is_empty());
    let as_it_is = [
        connection_string,
        tenant_id,
        client_id,
        client_secret,
        federated_token_file,
        identity_endpoint,
        identity_header,
        authority,
        audience,
        api_version,
        container,
    ];
    for text in as_it_is {
        rewrite(text, str::to_owned);
    }
    for text in [account, endpoint_suffix] {
        rewrite(text, str::to_ascii_lowercase);
    }
    for text in [sas, blob_endpoint, queue_endpoint, dfs_endpoint, table_endpoint] {
        rewrite(text, |text| paste::unescape(&paste::unwrap_lines(text)));
    }
    rewrite(key, paste::unwrap_lines);
    rewrite(token, |text| paste::unwrap_lines(&paste::out_of_json(text, "accessToken")));
}

fn rewrite(text: &mut Option<String>, change: impl Fn(&str) -> String) {
    *text = paste::given(text.as_deref()).map(change);
}
