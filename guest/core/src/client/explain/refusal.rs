//! Why Azure answered 401 or 403. The status has a dozen causes, and each has another remedy.

use super::said::Said;
use crate::{
    auth::{Credential, Sas},
    rest::{Api, Reply, Request},
    time::Timestamp,
};
use azconn_wit::Auth;
use std::time::Duration;

/// Azure refuses a signature whose date is this far off.
const MAX_SKEW: Duration = Duration::from_secs(15 * 60);

pub struct Refusal<'a> {
    pub credential: &'a Credential,
    pub api: Api,
    pub request: &'a Request,
    pub reply: &'a Reply,
    pub said: &'a Said,
    pub own_clock: Timestamp,
}

impl Refusal<'_> {
    pub fn explain(&self) -> String {
        self.out_of_date()
            .or_else(|| self.by_code())
            .or_else(|| self.wrong_clock())
            .unwrap_or_else(|| self.in_general())
    }

    /// A SAS carries its own dates, which count by Azure's clock.
    fn out_of_date(&self) -> Option<String> {
        let sas = self.credential.sas()?;
        let now = self.reply.date().map_or(self.own_clock, Timestamp::from);
        if let Some(expiry) = sas.expiry().filter(|expiry| *expiry <= now) {
            return Some(format!("the SAS expired at {expiry}; get one that is in date"));
        }
        let start = sas.start().filter(|start| *start > now)?;
        Some(format!(
            "the SAS is not valid until {start}, and it is now {now}; wait, or get one with an earlier start"
        ))
    }

    fn by_code(&self) -> Option<String> {
        let advice = match self.said.code.as_deref()? {
            "AuthorizationPermissionMismatch" => return Some(self.missing_permission()),
            // The emulator has no firewall, and gives this code for any wrong signature.
            "AuthorizationFailure" if self.is_from_emulator() => return None,
            "AuthorizationFailure" if self.is_beyond_service_sas() => {
                "a SAS for one container or queue cannot create, delete or list those; use an account SAS or a key"
            }
            "AuthorizationFailure" => {
                "the account's firewall does not admit this machine; allow its address or network under the \
                 account's Networking, or use the account's private endpoint"
            }
            "KeyBasedAuthenticationNotPermitted" => {
                "account keys are switched off for this account, and so is any SAS made from one; log in with \
                 Entra ID (`auth`), or use a user delegation SAS"
            }
            "AuthorizationServiceMismatch" => {
                "the SAS lacks permission for this service; use one whose allowed services include it"
            }
            "AuthorizationResourceTypeMismatch" => {
                "the SAS lacks permission for this type of resource; use one that allows service, container and object"
            }
            "AuthorizationSourceIPMismatch" => {
                "the SAS does not allow this machine's address; use one that does"
            }
            "AuthorizationProtocolMismatch" => "the SAS does not allow plain HTTP; use HTTPS",
            "InsufficientAccountPermissions" => {
                "the account takes no such request at this endpoint, as a secondary takes no writes; use the primary"
            }
            _ => return None,
        };
        Some(advice.to_owned())
    }

    fn missing_permission(&self) -> String {
        let remedy = match self.credential.sas() {
            Some(sas) => match (self.needed_permission(), permissions(sas)) {
                (Some(needed), Some(has)) if !has.contains(needed) => {
                    format!("it needs a SAS with the permission {needed}, and this one has {has}")
                }
                _ => "use a SAS that allows it".to_owned(),
            },
            None => {
                let service = if self.api == Api::Queue { "Queue" } else { "Blob" };
                format!(
                    "grant a Storage Data role such as Storage {service} Data Contributor (Owner is not enough), \
                     and give that ten minutes to apply"
                )
            }
        };
        format!("the credentials lack permission for this; {remedy}")
    }

    /// The letter that a SAS needs for the request.
    fn needed_permission(&self) -> Option<char> {
        let (path, query) = (&self.request.path, &self.request.query);
        let has = |wanted: &str| query.iter().any(|(name, value)| *name == wanted || value == wanted);
        let depth = path.trim_end_matches('/').matches('/').count();
        Some(match (self.api, self.request.method, depth) {
            (_, "GET", _) if has("list") || has("filesystem") => 'l',
            (Api::Queue, "GET", 2) if !has("peekonly") => 'p',
            (Api::Queue, "DELETE", 3) => 'p',
            (Api::Queue, "POST", 2) => 'a',
            (Api::Queue, "PUT", 3) => 'u',
            (Api::Dfs, "PUT", _)
                if self.request.headers.iter().any(|(name, _)| name == "x-ms-rename-source") =>
            {
                'm'
            }
            (_, "GET" | "HEAD", _) => 'r',
            (_, "PUT" | "PATCH", _) => 'w',
            (_, "DELETE", _) => 'd',
            _ => return None,
        })
    }

    fn is_from_emulator(&self) -> bool {
        self.reply.header("server").is_some_and(|server| server.starts_with("Azurite"))
    }

    fn is_beyond_service_sas(&self) -> bool {
        let depth = self.request.path.trim_end_matches('/').matches('/').count();
        let is_management = depth == 0 || (depth == 1 && matches!(self.request.method, "PUT" | "DELETE"));
        is_management && self.credential.sas().is_some_and(|sas| !sas.is_for_account())
    }

    /// Only a key's signature covers the date.
    fn wrong_clock(&self) -> Option<String> {
        let theirs = Timestamp::from(self.reply.date()?);
        let skew = theirs.since(self.own_clock).max(self.own_clock.since(theirs));
        if skew < MAX_SKEW || self.credential.auth() != Auth::Key {
            return None;
        }
        let minutes = skew.as_secs() / 60;
        Some(format!(
            "this machine's clock is {minutes} minutes off Azure's, so the signature was refused; correct the clock"
        ))
    }

    fn in_general(&self) -> String {
        const ABOUT_CREDENTIALS: [&str; 4] = [
            "AuthenticationFailed",
            "AuthorizationFailure",
            "InvalidAuthenticationInfo",
            "NoAuthenticationInformation",
        ];
        let remedy = self.credential.remedy();
        match (self.said.code.as_deref(), &self.said.detail) {
            (_, Some(detail)) => format!("Azure refused the credentials ({detail}); {remedy}"),
            // Such as a missing encryption key, for which new credentials would be no help.
            (Some(code), None) if !ABOUT_CREDENTIALS.contains(&code) => {
                format!("Azure refused the request: {}", self.said.message)
            }
            (None, None) => {
                format!("the request was refused; {remedy}, and check for a proxy that blocks it")
            }
            (Some(_), None) => format!("Azure refused the credentials; {remedy}"),
        }
    }
}

/// Absent if a stored access policy holds them. Anything but a few letters is not shown.
fn permissions(sas: &Sas) -> Option<&str> {
    const MOST: usize = 16;
    sas.get("sp")
        .filter(|letters| letters.len() <= MOST && letters.bytes().all(|byte| byte.is_ascii_lowercase()))
}
