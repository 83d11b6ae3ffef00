//! An application that logs in with a federated token, which Kubernetes keeps in a file.

use super::{Application, Login, Secret, TokenSource, entra};
use crate::{
    disk,
    effects::Effects,
    error::{Kind, Result},
    rest::{Endpoint, Request},
};
use azconn_wit::Auth;

/// Far more than a token takes, so a wrong path is never read to its end.
const MAX_ASSERTION: u64 = 64 * 1024;

pub struct WorkloadIdentity {
    pub application: Application,
    pub token_file: String,
}

impl TokenSource for WorkloadIdentity {
    fn auth(&self) -> Auth {
        Auth::WorkloadIdentity
    }

    /// The file is replaced every hour or so, and is therefore read for each login.
    fn login(&self, effects: &dyn Effects) -> Result<Login> {
        let bytes = effects
            .open_credential(&self.token_file)
            .and_then(|file| disk::read(&*file, 0, MAX_ASSERTION))
            .map_err(|error| error.at(Kind::Open, &self.token_file).context("the federated token"))?;
        let (assertion, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(self.application.login(&[
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", assertion.trim()),
        ]))
    }

    fn remedy(&self) -> &'static str {
        "check the tenant id, client id and federated credential, and the application's roles"
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(self.application.endpoint())
    }

    fn file(&self) -> Option<&str> {
        Some(&self.token_file)
    }

    fn secret_in(&self, request: &Request) -> Option<Secret> {
        entra::secret_in(request)
    }
}
