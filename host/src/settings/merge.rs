//! Laying one source of settings over another, so that no credential is mixed or sent to another account.

use azconn_core::config::{self, url::Url};
use azconn_wit::Config;

/// `own`, with its gaps filled by whatever in `lower` does not clash with it.
pub fn over(own: Config, mut lower: Config) -> Config {
    let url = own.url.as_deref().and_then(|url| Url::parse(url).ok());
    let url_has_sas = url.as_ref().is_some_and(Url::has_sas);
    let own_endpoints = || [&own.blob_endpoint, &own.queue_endpoint, &own.dfs_endpoint].into_iter().flatten();
    let has_credentials =
        has_credentials(&own) || url_has_sas || own_endpoints().any(|url| url.contains('?'));

    // A lower URL gives way to ours, but its SAS is still the credential for ours.
    if own.url.is_some()
        && let Some(with_sas) = lower.url.take().filter(|url| has_sas(url))
    {
        lower.sas.get_or_insert(with_sas);
    }
    // Credentials come whole from the first source that has any part of one.
    if has_credentials {
        forget_credentials(&mut lower);
    }
    let is_complete =
        url_has_sas || own.connection_string.is_some() || (has_credentials && own_endpoints().count() > 0);
    if is_complete {
        forget_addresses(&mut lower);
    }
    if let (Some(own), Some(theirs)) = (config::account_of(&own), config::account_of(&lower))
        && own != theirs
    {
        forget_addresses(&mut lower);
        (lower.connection_string, lower.key, lower.sas) = (None, None, None);
    }
    if let Some(location) = url.as_ref().map(Url::location) {
        lower.container.take_if(|_| location.container.is_some());
        lower.service.take_if(|_| location.service.is_some());
    }
    if own.cloud.is_some() {
        (lower.authority, lower.endpoint_suffix) = (None, None);
    }
    if own.identity_endpoint.is_some() {
        lower.identity_header = None;
    }
    fill(own, lower)
}

fn has_sas(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.has_sas())
}

fn credentials(config: &mut Config) -> [&mut Option<String>; 8] {
    [
        &mut config.connection_string,
        &mut config.key,
        &mut config.sas,
        &mut config.token,
        &mut config.tenant_id,
        &mut config.client_id,
        &mut config.client_secret,
        &mut config.federated_token_file,
    ]
}

fn has_credentials(config: &Config) -> bool {
    credentials(&mut config.clone()).iter().any(|part| part.is_some())
}

fn forget_credentials(config: &mut Config) {
    for part in credentials(config) {
        *part = None;
    }
    config.url.take_if(|url| has_sas(url));
    config.auth = None;
}

fn forget_addresses(config: &mut Config) {
    (config.url, config.account) = (None, None);
    (config.blob_endpoint, config.queue_endpoint, config.dfs_endpoint) = (None, None, None);
}

fn fill(own: Config, lower: Config) -> Config {
    Config {
        url: own.url.or(lower.url),
        connection_string: own.connection_string.or(lower.connection_string),
        account: own.account.or(lower.account),
        key: own.key.or(lower.key),
        sas: own.sas.or(lower.sas),
        token: own.token.or(lower.token),
        tenant_id: own.tenant_id.or(lower.tenant_id),
        client_id: own.client_id.or(lower.client_id),
        client_secret: own.client_secret.or(lower.client_secret),
        federated_token_file: own.federated_token_file.or(lower.federated_token_file),
        identity_endpoint: own.identity_endpoint.or(lower.identity_endpoint),
        identity_header: own.identity_header.or(lower.identity_header),
        auth: own.auth.or(lower.auth),
        cloud: own.cloud.or(lower.cloud),
        endpoint_suffix: own.endpoint_suffix.or(lower.endpoint_suffix),
        authority: own.authority.or(lower.authority),
        audience: own.audience.or(lower.audience),
        protocol: own.protocol.or(lower.protocol),
        blob_endpoint: own.blob_endpoint.or(lower.blob_endpoint),
        queue_endpoint: own.queue_endpoint.or(lower.queue_endpoint),
        dfs_endpoint: own.dfs_endpoint.or(lower.dfs_endpoint),
        table_endpoint: own.table_endpoint.or(lower.table_endpoint),
        timeout: own.timeout.or(lower.timeout),
        concurrency: own.concurrency.or(lower.concurrency),
        max_retries: own.max_retries.or(lower.max_retries),
        api_version: own.api_version.or(lower.api_version),
        container: own.container.or(lower.container),
        service: own.service.or(lower.service),
        delete_objects_when_finished: own.delete_objects_when_finished.or(lower.delete_objects_when_finished),
        verify: own.verify.or(lower.verify),
    }
}
