//! A token that the caller supplies, and replaces before it expires.

use super::{Login, Secret, TokenSource};
use crate::{effects::Effects, error::Result, rest::Endpoint};
use azconn_wit::Auth;
use std::rc::Rc;

pub struct SuppliedToken(pub Secret);

impl TokenSource for SuppliedToken {
    fn auth(&self) -> Auth {
        Auth::Token
    }

    fn login(&self, _: &dyn Effects) -> Result<Login> {
        Ok(Login::Given(Rc::new(self.0.clone())))
    }

    fn remedy(&self) -> &'static str {
        "supply a fresh token for Azure Storage"
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        None
    }
}
