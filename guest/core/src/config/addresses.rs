//! Working out the account and its three endpoints, from whichever settings tell them.

use super::{
    cloud,
    url::{Url, is_url},
};
use crate::{
    auth::Sas,
    error::{Error, Result},
    rest::{Api, Endpoint, ONELAKE_ACCOUNT, ONELAKE_DOMAIN},
};
use azconn_wit::{Auth, Config, Protocol};

/// What a flattened `config` says about where to go.
pub struct Addresses {
    pub account: Option<String>,
    /// In the order of [`Api::ALL`].
    pub endpoints: [Option<Endpoint>; 3],
    /// The bare token, wherever it was given. It has not been checked.
    pub sas: Option<String>,
}

impl Addresses {
    pub fn first(&self) -> Option<&Endpoint> {
        self.endpoints.iter().flatten().next()
    }
}

pub fn resolve(config: &Config, url: Option<&Url>) -> Result<Addresses> {
    let (mut account, from_account) = read_account(config.account.as_deref())?;
    let (mut sas, mut from_sas) = (config.sas.clone(), None);
    if let Some(url) = url.filter(|url| is_own_endpoint(url, config)) {
        sas = url.sas().map(|sas| sas.query().to_owned());
        from_sas = Some(url.endpoint());
        let in_url = url.account().map(str::to_ascii_lowercase);
        if account.is_some() && in_url.is_some() && account != in_url {
            return Err(Error::invalid("the URL is for another account than `account`; leave that out"));
        }
        account = account.or(in_url);
    } else if let Some(text) = config.sas.as_deref().filter(|text| is_url(text)) {
        let (endpoint, token) = read_sas_url(text, account.as_deref())?;
        (sas, from_sas) = (Some(token), Some(endpoint));
    }

    let mut given = [None, None, None];
    let urls = [&config.blob_endpoint, &config.queue_endpoint, &config.dfs_endpoint];
    for (api, url) in Api::ALL.into_iter().zip(urls) {
        let Some(url) = url else { continue };
        let (endpoint, query) = Endpoint::parse(&format!("the {} endpoint", api.name()), url)?;
        sas = sas.or(query.map(str::to_owned));
        given[api as usize] = Some(endpoint);
    }
    let names_container = sas.as_deref().is_some_and(is_for_container);
    let given = given.map(|endpoint| Some(endpoint?.without_resource(account.as_deref(), names_container)));
    if account.is_none() {
        account = given.iter().chain([&from_sas]).flatten().find_map(Endpoint::account).map(str::to_owned);
    }

    let on_azure = given.iter().flatten().find(|endpoint| endpoint.azure_host().is_some()).cloned();
    let mut model = from_sas.or(on_azure).or(from_account);
    if let Some(account) = &account {
        check_account_name(account, config)?;
        // Someone who names only an emulator or gateway does not mean the other services to go to Azure.
        if model.is_none() && given.iter().all(Option::is_none) {
            model = Some(derive(config, account)?);
        }
    }
    Ok(Addresses { account, endpoints: Api::ALL.map(|api| choose(api, &given, model.as_ref())), sas })
}

/// A URL's host is used only where no credential but its own can reach it.
fn is_own_endpoint(url: &Url, config: &Config) -> bool {
    let others =
        [&config.account, &config.sas, &config.blob_endpoint, &config.queue_endpoint, &config.dfs_endpoint];
    url.has_sas() || (config.auth == Some(Auth::Anonymous) && others.into_iter().all(Option::is_none))
}

/// The endpoint that was given, or else the sibling of the nearest one that was.
fn choose(api: Api, given: &[Option<Endpoint>; 3], model: Option<&Endpoint>) -> Option<Endpoint> {
    let [blob, queue, dfs] = given.each_ref().map(Option::as_ref);
    let (own, twin) = match api {
        Api::Blob => (blob, dfs),
        Api::Dfs => (dfs, blob),
        Api::Queue => (queue, None),
    };
    if own.is_some() {
        return own.cloned();
    }
    let related = twin.or(model)?;
    let has_service = api != Api::Queue || !related.is_onelake();
    has_service.then(|| related.sibling(api))
}

/// The account's name, and its endpoint if that was given in the name's place, as the portal shows it.
fn read_account(text: Option<&str>) -> Result<(Option<String>, Option<Endpoint>)> {
    let Some(text) = text.filter(|text| is_url(text)) else { return Ok((text.map(str::to_owned), None)) };
    match Endpoint::parse("`account`", text)? {
        (endpoint, None) if endpoint.azure_host().is_some() => {
            Ok((endpoint.account().map(str::to_owned), Some(endpoint.without_resource(None, false))))
        }
        (_, None) => Err(Error::invalid(
            "`account` holds an endpoint; give that as `blob-endpoint` or `queue-endpoint`",
        )),
        (_, Some(_)) => Err(Error::invalid("`account` holds a SAS URL; give that as `sas`")),
    }
}

/// Splits a SAS URL into its endpoint and its token.
fn read_sas_url(text: &str, account: Option<&str>) -> Result<(Endpoint, String)> {
    let url = Url::parse(text)?;
    let sas = url.sas().ok_or_else(Sas::incomplete)?;
    let endpoint = url.endpoint();
    let is_one_object = sas.is_for_blobs_alone() && !sas.is_for_container();
    if endpoint.azure_host().is_some() || is_one_object || url.location().service.is_some() {
        return Ok((endpoint, sas.query().to_owned()));
    }
    // Elsewhere the path may be a gateway's, as in any endpoint.
    let (endpoint, _) = Endpoint::parse("the SAS URL", text)?;
    Ok((endpoint.without_resource(account, sas.is_for_container()), sas.query().to_owned()))
}

fn is_for_container(token: &str) -> bool {
    Sas::parse(token).is_ok_and(|sas| sas.is_for_container())
}

/// A name that an endpoint gave is the endpoint's affair, unless it would go into a signature.
fn check_account_name(account: &str, config: &Config) -> Result<()> {
    let is_valid =
        (3..=24).contains(&account.len()) && account.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_valid || (config.account.is_none() && config.key.is_none()) {
        return Ok(());
    }
    Err(Error::invalid("the account name must be 3 to 24 letters and digits; correct `account`"))
}

fn derive(config: &Config, account: &str) -> Result<Endpoint> {
    let scheme = config.protocol.unwrap_or(Protocol::Https).name();
    let suffix = match &config.endpoint_suffix {
        Some(suffix) => suffix.trim_matches(['.', '/']),
        // OneLake has no keys.
        None if account == ONELAKE_ACCOUNT && config.key.is_none() => ONELAKE_DOMAIN,
        None => cloud::hosts(config, None).storage_suffix,
    };
    // Other tools take the suffix with a service's label.
    let labels = ["blob.", "queue.", "dfs."];
    let suffix = labels.iter().find_map(|label| suffix.strip_prefix(label)).unwrap_or(suffix);
    let (endpoint, _) =
        Endpoint::parse("the endpoint suffix", &format!("{scheme}://{account}.blob.{suffix}"))?;
    Ok(endpoint)
}
