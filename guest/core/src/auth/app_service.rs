//! The managed identity of App Service, Functions or Container Apps.

use super::{Identity, Login, Secret, TokenSource};
use crate::{
    effects::Effects,
    error::Result,
    rest::{Endpoint, Request},
};
use azconn_wit::Auth;
use secrecy::ExposeSecret;

pub struct AppService {
    pub identity: Identity,
    /// Proves that the request comes from the app itself.
    pub header: Secret,
}

impl TokenSource for AppService {
    fn auth(&self) -> Auth {
        Auth::ManagedIdentity
    }

    fn login(&self, _: &dyn Effects) -> Result<Login> {
        let request = self.identity.managed_request("2019-08-01");
        Ok(Login::Ask(Box::new(request.header("x-identity-header", self.header.expose_secret()))))
    }

    fn remedy(&self) -> &'static str {
        Identity::MANAGED_REMEDY
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.identity.endpoint)
    }

    fn secret_in(&self, _: &Request) -> Option<Secret> {
        Some(self.header.clone())
    }
}
