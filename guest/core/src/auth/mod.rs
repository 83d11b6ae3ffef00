//! Credentials, and how each one proves a request.
//!
//! To add a login, implement `TokenSource` in a file of its own, and choose it in `config/credential.rs`.

mod app_service;
mod client_secret;
mod entra;
mod sas;
mod service_sas;
mod shared_key;
mod supplied;
mod token;
mod vm_identity;
mod workload_identity;

pub(crate) use app_service::AppService;
pub(crate) use client_secret::ClientSecret;
pub(crate) use entra::Application;
pub use sas::Sas;
pub(crate) use service_sas::{DelegationKey, Grant};
pub use shared_key::{SharedKey, string_to_sign};
pub(crate) use supplied::SuppliedToken;
pub(crate) use token::{Identity, Login, TokenSource, checked_token};
pub use token::{Token, parse_token};
pub(crate) use vm_identity::{VM_IDENTITY_ENDPOINT, VmIdentity};
pub(crate) use workload_identity::WorkloadIdentity;

use crate::{
    effects::Headers,
    rest::{Endpoint, Request},
};
use azconn_wit::Auth;
use secrecy::ExposeSecret;

/// Text that cannot be shown by accident, and is wiped when it is dropped.
pub type Secret = secrecy::SecretString;

/// What a connection proves itself with.
pub struct Credential(Method);

enum Method {
    Key(Box<SharedKey>),
    Sas(Sas),
    Bearer(Box<dyn TokenSource>),
    Anonymous,
}

impl Credential {
    pub(crate) const ANONYMOUS: Self = Self(Method::Anonymous);

    pub(crate) fn from_key(key: SharedKey) -> Self {
        Self(Method::Key(Box::new(key)))
    }

    pub(crate) fn from_sas(sas: Sas) -> Self {
        Self(Method::Sas(sas))
    }

    pub(crate) fn from_tokens(source: impl TokenSource + 'static) -> Self {
        Self(Method::Bearer(Box::new(source)))
    }

    /// Its kind.
    pub fn auth(&self) -> Auth {
        match &self.0 {
            Method::Key(_) => Auth::Key,
            Method::Sas(_) => Auth::Sas,
            Method::Bearer(source) => source.auth(),
            Method::Anonymous => Auth::Anonymous,
        }
    }

    /// The shared access signature, if it is one.
    pub fn sas(&self) -> Option<&Sas> {
        if let Method::Sas(sas) = &self.0 { Some(sas) } else { None }
    }

    pub(crate) fn key(&self) -> Option<&SharedKey> {
        if let Method::Key(key) = &self.0 { Some(key) } else { None }
    }

    /// Where it asks for tokens, if it does.
    pub fn login_endpoint(&self) -> Option<&Endpoint> {
        self.token_source()?.endpoint()
    }

    /// The `HOST[:PORT]` of a managed identity, which answers only this machine and so no proxy.
    pub fn direct_authority(&self) -> Option<&str> {
        let endpoint = self.login_endpoint().filter(|_| self.auth() == Auth::ManagedIdentity)?;
        Some(&endpoint.authority)
    }

    /// The file that a login reads, which the host must grant.
    pub fn token_file(&self) -> Option<&str> {
        self.token_source()?.file()
    }

    pub(crate) fn token_source(&self) -> Option<&dyn TokenSource> {
        if let Method::Bearer(source) = &self.0 { Some(&**source) } else { None }
    }

    /// Adds the proof to a request whose headers are complete. `target` is its whole path, with no query yet.
    pub(crate) fn sign(
        &self,
        request: &Request,
        target: &mut String,
        headers: &mut Headers,
        token: Option<&Secret>,
    ) {
        let authorization = match (&self.0, token) {
            (Method::Key(key), _) => key.authorization(request.method, target, &request.query, headers),
            (Method::Bearer(_), Some(token)) => format!("Bearer {}", token.expose_secret()),
            (Method::Sas(sas), _) => return target.extend(["?", sas.query()]),
            (Method::Bearer(_), None) | (Method::Anonymous, _) => return,
        };
        headers.push(("authorization".to_owned(), authorization.into_bytes()));
    }

    /// What to check when it is refused, and nothing says why.
    pub(crate) fn remedy(&self) -> &'static str {
        match &self.0 {
            Method::Key(_) => "check the account name and key",
            Method::Sas(_) => "check that the SAS is whole, in date, and for this resource",
            Method::Bearer(source) => source.remedy(),
            Method::Anonymous => "this resource is not public, so give credentials",
        }
    }

    /// The secret that went with a request, apart from a token. A server may echo it.
    pub(crate) fn secret_in(&self, request: &Request) -> Option<Secret> {
        match &self.0 {
            Method::Sas(sas) => Some(sas.signature().into()),
            Method::Bearer(source) => source.secret_in(request),
            Method::Key(_) | Method::Anonymous => None,
        }
    }
}
