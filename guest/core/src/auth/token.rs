//! Bearer tokens: where they come from, and the replies that hold them.

use super::Secret;
use crate::{
    effects::Effects,
    error::{Error, Kind, Result},
    rest::{Endpoint, Reply, Request, Target, garbled},
};
use azconn_wit::Auth;
use serde_json::Value;
use std::{
    rc::Rc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Longer than any that Entra gives, and short enough to add to a clock.
const MAX_LIFE_SECONDS: u64 = 7 * 86_400;

/// An access token that is safe to put in a header. Requests share it.
pub type Token = Rc<Secret>;

/// One way to come by a token. It only describes the login: the client sends it, and keeps the result.
pub(crate) trait TokenSource: Send + Sync {
    fn auth(&self) -> Auth;

    /// What to do for a new token.
    fn login(&self, effects: &dyn Effects) -> Result<Login>;

    /// What to check when the login or its token is refused.
    fn remedy(&self) -> &'static str;

    /// Where the login goes, which the host must allow.
    fn endpoint(&self) -> Option<&Endpoint>;

    /// The file that the login reads, which the host must grant.
    fn file(&self) -> Option<&str> {
        None
    }

    /// The secret that a request of this source's carries.
    fn secret_in(&self, _: &Request) -> Option<Secret> {
        None
    }
}

/// How a source gives its token.
pub(crate) enum Login {
    /// It has one, and will never have another.
    Given(Token),
    /// The reply to this holds one; see [`parse_token`].
    Ask(Box<Request>),
}

/// Who asks for a token, where, and for what.
pub(crate) struct Identity {
    pub endpoint: Endpoint,
    /// A machine's own identity needs none.
    pub client_id: Option<String>,
    pub audience: String,
}

impl Identity {
    pub(super) fn request(&self, method: &'static str) -> Request {
        Request::new(Target::Login(self.endpoint.clone()), method, String::new(), "login".into(), Kind::Open)
    }

    /// The part of a login that all kinds of managed identity share.
    pub(super) fn managed_request(&self, api_version: &str) -> Request {
        self.request("GET")
            .query("api-version", api_version)
            .query("resource", self.audience.trim_end_matches(".default"))
            .optional_query("client_id", self.client_id.as_ref())
    }

    pub(super) const MANAGED_REMEDY: &str =
        "check that the identity is assigned to this machine, its client id and its roles";
}

/// Refuses a token that could not go in a header.
pub(crate) fn checked_token(token: &str) -> Result<Secret> {
    let token = token.trim().trim_start_matches("Bearer ");
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid(
            "the token is empty or has spaces or odd characters; give the access token alone",
        ));
    }
    Ok(token.into())
}

/// The token in the reply to a login, and how long it lasts.
pub fn parse_token(reply: &Reply, wall_clock: SystemTime) -> Result<(Token, Duration)> {
    let json: Value = serde_json::from_slice(&reply.body).map_err(|_| garbled("it is not JSON"))?;
    let token = json["access_token"].as_str().and_then(|token| checked_token(token).ok());
    let seconds = |field: &str| json[field].as_u64().or_else(|| json[field].as_str()?.parse().ok());
    let now = reply.date().unwrap_or(wall_clock).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    // A managed identity serves cached tokens, so the absolute time is the one to trust.
    let life = seconds("expires_on").map(|end| end.saturating_sub(now)).or_else(|| seconds("expires_in"));
    match (token, life) {
        (Some(token), Some(life)) => {
            Ok((Rc::new(token), Duration::from_secs(life.clamp(1, MAX_LIFE_SECONDS))))
        }
        _ => Err(garbled("it has no token or no expiry")),
    }
}
