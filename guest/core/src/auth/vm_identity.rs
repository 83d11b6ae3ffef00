//! The managed identity of a virtual machine, from its instance metadata service.

use super::{Identity, Login, TokenSource};
use crate::{effects::Effects, error::Result, rest::Endpoint};
use azconn_wit::Auth;

pub const VM_IDENTITY_ENDPOINT: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// These mean that the service is still starting, or is being updated.
const NOT_READY: &[u16] = &[404, 410];

pub struct VmIdentity(pub Identity);

impl TokenSource for VmIdentity {
    fn auth(&self) -> Auth {
        Auth::ManagedIdentity
    }

    fn login(&self, _: &dyn Effects) -> Result<Login> {
        let request = self.0.managed_request("2018-02-01").header("metadata", "true").also_retry(NOT_READY);
        Ok(Login::Ask(Box::new(request)))
    }

    fn remedy(&self) -> &'static str {
        Identity::MANAGED_REMEDY
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.0.endpoint)
    }
}
