//! Entra ID's client credentials flow, which every kind of application login shares.

use super::{Identity, Login, Secret};
use crate::{
    error::{Error, Result},
    rest::{Body, Endpoint, Request, Target, push_query},
};
use percent_encoding::percent_decode_str;

/// An application that is registered in a tenant.
pub struct Application(Identity);

impl Application {
    /// `authority` is a host name, or a URL.
    pub fn new(authority: &str, tenant: &str, client_id: &str, audience: &str) -> Result<Self> {
        let is_plain = tenant.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        if !is_plain || tenant.starts_with('.') {
            return Err(Error::invalid("the tenant id must be a GUID or a domain name; correct `tenant-id`"));
        }
        let scheme = if authority.contains("://") { "" } else { "https://" };
        let (mut endpoint, _) = Endpoint::parse("the authority", &format!("{scheme}{authority}"))?;
        if !endpoint.https {
            return Err(Error::invalid(
                "a client secret or assertion is never sent over plain HTTP; give an HTTPS `authority`",
            ));
        }
        // The portal's list of endpoints, and MSAL, give an authority with the tenant in it.
        if !endpoint.path.ends_with(&format!("/{tenant}")) {
            endpoint.path += &format!("/{tenant}");
        }
        endpoint.path += "/oauth2/v2.0/token";
        Ok(Self(Identity { endpoint, client_id: Some(client_id.to_owned()), audience: audience.to_owned() }))
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
    }

    /// The secret field of `proof` must be its last, for [`secret_in`] to find it.
    pub(super) fn login(&self, proof: &[(&str, &str)]) -> Login {
        let resource = self.0.audience.trim_end_matches("/.default").trim_end_matches('/');
        let mut form = String::new();
        push_query(&mut form, "grant_type", "client_credentials");
        push_query(&mut form, "client_id", self.0.client_id.as_deref().unwrap_or_default());
        push_query(&mut form, "scope", &format!("{resource}/.default"));
        for (name, value) in proof {
            push_query(&mut form, name, value);
        }
        let request = self.0.request("POST").header("content-type", "application/x-www-form-urlencoded");
        Login::Ask(Box::new(request.body(form.into_bytes().into())))
    }
}

/// The client secret or the assertion that a login's form ends with.
pub fn secret_in(request: &Request) -> Option<Secret> {
    let (Target::Login(_), Body::Memory(form, _)) = (&request.target, &request.body) else { return None };
    let (_, proof) = str::from_utf8(form).ok()?.rsplit_once('=')?;
    Some(percent_decode_str(proof).decode_utf8_lossy().as_ref().into())
}
