//! Choosing one credential from a configuration.

use super::{addresses::Addresses, cloud};
use crate::{
    auth::{
        AppService, Application, ClientSecret, Credential, Identity, Sas, SharedKey, SuppliedToken,
        VM_IDENTITY_ENDPOINT, VmIdentity, WorkloadIdentity, checked_token,
    },
    error::{Cause, Error, Kind, Result, refuse_given},
    rest::Endpoint,
};
use azconn_wit::{Auth, Config};

const DEFAULT_AUDIENCE: &str = "https://storage.azure.com/";

/// `config` is flattened.
pub fn resolve(config: &Config, addresses: &Addresses) -> Result<Credential> {
    let auth = choose(config, addresses)?;
    let audience = config.audience.as_deref().unwrap_or(DEFAULT_AUDIENCE);
    let application = || {
        let authority = config.authority.as_deref().unwrap_or(cloud::hosts(config, addresses.first()).login);
        let tenant = need(auth, &config.tenant_id, "tenant-id")?;
        Application::new(authority, tenant, need(auth, &config.client_id, "client-id")?, audience)
    };
    Ok(match auth {
        Auth::Key => {
            let key = need(auth, &config.key, "key")?;
            Credential::from_key(SharedKey::new(need(auth, &addresses.account, "account")?, key)?)
        }
        Auth::Sas => Credential::from_sas(Sas::parse(need(auth, &addresses.sas, "sas")?)?),
        Auth::Token => {
            Credential::from_tokens(SuppliedToken(checked_token(need(auth, &config.token, "token")?)?))
        }
        Auth::ClientSecret => {
            let secret = need(auth, &config.client_secret, "client-secret")?.into();
            Credential::from_tokens(ClientSecret { application: application()?, secret })
        }
        Auth::WorkloadIdentity => {
            let token_file = need(auth, &config.federated_token_file, "federated-token-file")?.to_owned();
            Credential::from_tokens(WorkloadIdentity { application: application()?, token_file })
        }
        Auth::ManagedIdentity => managed_identity(config, audience)?,
        Auth::Anonymous => Credential::ANONYMOUS,
    })
}

/// A URL with a SAS chooses its own host, so no other credential may go with it.
pub fn refuse_others(config: &Config) -> Result<()> {
    let others = [
        ("connection-string", config.connection_string.is_some()),
        ("key", config.key.is_some()),
        ("sas", config.sas.is_some()),
        ("token", config.token.is_some()),
        ("client-secret", config.client_secret.is_some()),
        ("federated-token-file", config.federated_token_file.is_some()),
        ("auth", config.auth.is_some_and(|auth| auth != Auth::Sas)),
    ];
    refuse_given(&others, "the URL holds a SAS, which is the credential")
}

fn choose(config: &Config, addresses: &Addresses) -> Result<Auth> {
    let in_order = [
        (Auth::Key, &config.key),
        (Auth::Sas, &addresses.sas),
        (Auth::Token, &config.token),
        (Auth::ClientSecret, &config.client_secret),
        (Auth::WorkloadIdentity, &config.federated_token_file),
    ];
    let first = in_order.iter().find(|(_, value)| value.is_some()).map(|(auth, _)| *auth);
    config.auth.or(first).ok_or_else(|| {
        Error::new(
            Kind::Open,
            Cause::NotAuthorised,
            "no credentials were found for this account; give `connection-string`, or `account` with `key` or `sas`, \
             or choose `auth: managed-identity` or `auth: anonymous`",
        )
    })
}

fn managed_identity(config: &Config, audience: &str) -> Result<Credential> {
    let url = config.identity_endpoint.as_deref().unwrap_or(VM_IDENTITY_ENDPOINT);
    let (endpoint, _) = Endpoint::parse("the identity endpoint", url)?;
    let identity = Identity { endpoint, client_id: config.client_id.clone(), audience: audience.to_owned() };
    Ok(match config.identity_header.as_deref() {
        Some(header) => Credential::from_tokens(AppService { identity, header: header.into() }),
        None => Credential::from_tokens(VmIdentity(identity)),
    })
}

fn need<'a>(auth: Auth, value: &'a Option<String>, setting: &str) -> Result<&'a str> {
    value.as_deref().ok_or_else(|| {
        let auth = auth.name();
        Error::invalid(format!(
            "{auth} authentication needs `{setting}`; give it in the same place as the rest of the credential"
        ))
    })
}
