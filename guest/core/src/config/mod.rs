//! From the caller's `config` to endpoints, a credential and limits.

mod addresses;
mod cloud;
pub mod connection_string;
mod credential;
mod flatten;
pub mod paste;
pub mod url;

use crate::{
    auth::Credential,
    error::{Error, Result, within},
    rest::{Api, Endpoint, ONELAKE_ACCOUNT},
};
use addresses::Addresses;
use azconn_wit::{Config, Service};
use flatten::flatten;
use std::time::Duration;
use url::Url;

const DEFAULT_API_VERSION: &str = "2023-11-03";
const DEFAULT_TIMEOUT_SECONDS: u32 = 90;
const MAX_TIMEOUT_SECONDS: u32 = 86_400;
const DEFAULT_RETRIES: u32 = 10;
const MAX_RETRIES: u32 = 1000;
const MAX_CONCURRENCY: u32 = 1024;

/// A checked configuration. It holds secrets, so it has no `Debug`.
pub struct Settings {
    /// In lower case. A SAS for a custom domain names none.
    pub account: Option<String>,
    /// In the order of [`Api::ALL`].
    endpoints: [Option<Endpoint>; 3],
    /// What every request is proved with.
    pub credential: Credential,
    /// How long a request may go without progress.
    pub timeout: Duration,
    /// The cap on requests in flight, if the caller set one.
    pub concurrency: Option<u32>,
    /// Repeats of one request.
    pub max_retries: u32,
    /// `x-ms-version`.
    pub api_version: String,
    /// For object calls that name none.
    pub container: Option<String>,
    /// For object calls that name none.
    pub service: Service,
    /// Whether disconnecting deletes what was uploaded.
    pub delete_objects_when_finished: bool,
}

impl Settings {
    /// Checks a configuration and fills in its defaults. It sends nothing.
    pub fn resolve(config: &Config) -> Result<Self> {
        let config = flatten(config)?;
        let url = config.url.as_deref().map(Url::parse).transpose()?;
        if url.as_ref().is_some_and(Url::has_sas) {
            credential::refuse_others(&config)?;
        }
        let addresses = addresses::resolve(&config, url.as_ref())?;
        let credential = credential::resolve(&config, &addresses)?;
        check_endpoints(&addresses, &credential)?;

        let timeout =
            within("timeout", config.timeout, 1, MAX_TIMEOUT_SECONDS)?.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let mut settings = Self {
            account: addresses.account,
            endpoints: addresses.endpoints,
            credential,
            timeout: Duration::from_secs(timeout.into()),
            concurrency: within("concurrency", config.concurrency, 1, MAX_CONCURRENCY)?,
            max_retries: within("max-retries", config.max_retries, 0, MAX_RETRIES)?
                .unwrap_or(DEFAULT_RETRIES),
            api_version: api_version(config.api_version)?,
            container: None,
            service: Service::default(),
            delete_objects_when_finished: config.delete_objects_when_finished.unwrap_or(false),
        };
        let in_url = config.url.map(|url| settings.locate(&url)).transpose()?.unwrap_or_default();
        let in_endpoint = settings.endpoint(Api::Blob).ok().and_then(|blob| blob.named.clone());
        settings.container = config.container.or(in_url.container).or(in_endpoint);
        settings.service = config.service.or(in_url.service).unwrap_or_default();
        Ok(settings)
    }

    /// Where a service's requests go.
    pub fn endpoint(&self, api: Api) -> Result<&Endpoint> {
        self.endpoints[api as usize].as_ref().ok_or_else(|| {
            let name = api.name();
            if self.is_onelake() && api == Api::Queue {
                return Error::invalid("OneLake has no queues; connect to a storage account");
            }
            Error::invalid(format!("no {name} endpoint is configured; give `{name}-endpoint`"))
        })
    }

    /// Whether two connections reach one account's service, perhaps by different routes.
    pub(crate) fn is_same_service(&self, other: &Self, api: Api) -> bool {
        let (Ok(ours), Ok(theirs)) = (self.endpoint(api), other.endpoint(api)) else { return false };
        match (ours.azure_host(), theirs.azure_host()) {
            (Some(ours), Some(theirs)) => (ours.account, ours.domain) == (theirs.account, theirs.domain),
            _ => (&ours.authority, &ours.path) == (&theirs.authority, &theirs.path),
        }
    }

    /// Every origin that this connection needs.
    pub fn origins(&self) -> Vec<String> {
        self.endpoints
            .iter()
            .flatten()
            .chain(self.credential.login_endpoint())
            .map(Endpoint::origin)
            .collect()
    }

    /// Whether containers are OneLake's workspaces, whose names follow other rules.
    pub fn is_onelake(&self) -> bool {
        self.account.as_deref() == Some(ONELAKE_ACCOUNT)
            || self.endpoints.iter().flatten().any(Endpoint::is_onelake)
    }
}

/// The account that a configuration is about, if it says. The configuration may be incomplete.
pub fn account_of(config: &Config) -> Option<String> {
    let config = flatten(config).ok()?;
    let url = config.url.as_deref().and_then(|url| Url::parse(url).ok());
    match addresses::resolve(&config, url.as_ref()) {
        Ok(addresses) => addresses.account.map(|account| account.to_ascii_lowercase()),
        Err(_) => config.account,
    }
}

fn check_endpoints(addresses: &Addresses, credential: &Credential) -> Result<()> {
    if addresses.first().is_none() {
        return Err(Error::invalid("no storage account is named; give `account`, or an endpoint"));
    }
    if credential.token_source().is_some()
        && let Some(plain) = addresses.endpoints.iter().flatten().find(|endpoint| !endpoint.https)
    {
        return Err(Error::invalid(format!(
            "a bearer token is never sent over plain HTTP, as {plain} is; use HTTPS"
        )));
    }
    Ok(())
}

fn api_version(given: Option<String>) -> Result<String> {
    let Some(version) = given else { return Ok(DEFAULT_API_VERSION.to_owned()) };
    let is_date = version.len() == DEFAULT_API_VERSION.len()
        && version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    if !is_date {
        return Err(Error::invalid(format!("`api-version` must be a date, such as {DEFAULT_API_VERSION}")));
    }
    Ok(version)
}
