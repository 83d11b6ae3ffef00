//! An application that logs in with a client secret.

use super::{Application, Login, Secret, TokenSource, entra};
use crate::{
    effects::Effects,
    error::Result,
    rest::{Endpoint, Request},
};
use azconn_wit::Auth;
use secrecy::ExposeSecret;

pub struct ClientSecret {
    pub application: Application,
    pub secret: Secret,
}

impl TokenSource for ClientSecret {
    fn auth(&self) -> Auth {
        Auth::ClientSecret
    }

    fn login(&self, _: &dyn Effects) -> Result<Login> {
        Ok(self.application.login(&[("client_secret", self.secret.expose_secret())]))
    }

    fn remedy(&self) -> &'static str {
        "check the tenant id, client id and client secret, and the application's roles"
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(self.application.endpoint())
    }

    fn secret_in(&self, request: &Request) -> Option<Secret> {
        entra::secret_in(request)
    }
}
