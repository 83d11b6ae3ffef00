//! Turning a failed request into an error that names the cause and the remedy, and no secret.

mod advice;
mod refusal;
mod said;

use super::{Client, retry::Setback};
use crate::{
    auth::Secret,
    effects::Fault,
    error::{Cause, Details, Error, Kind},
    rest::{Reply, Request, Target},
};
use refusal::Refusal;
use said::Said;

/// The error for a request that is given up.
pub(super) fn setback(client: &Client, request: &Request, setback: Setback, token: Option<&Secret>) -> Error {
    let origin = client.endpoint(request).map(|endpoint| endpoint.origin()).unwrap_or_default();
    let outcome_unknown = !request.repeatable && setback.may_have_applied();
    let mut error = match setback {
        Setback::Network(fault) => network_error(request.kind, &origin, fault),
        Setback::Stalled => {
            let seconds = client.settings.timeout.as_secs();
            let message = format!(
                "timed out: nothing moved to or from {origin} for {seconds} s; check the network, or raise `timeout`"
            );
            Error::new(request.kind, Cause::TimedOut, message)
        }
        Setback::Local(error) => error.during(request.kind),
        Setback::Status(reply) => status_error(client, request, &origin, &reply, token),
    };
    if outcome_unknown {
        error = error
            .because(Cause::OutcomeUnknown)
            .context("the outcome is unknown, so it may have been stored");
    }
    error.context(&request.subject)
}

/// The error that a reply with a failing status stands for. Any of `secrets` that the server echoes is hidden.
pub fn service_error(kind: Kind, reply: &Reply, secrets: &[Secret]) -> Error {
    from_said(kind, reply, &Said::read(reply, secrets))
}

/// Whether Azure accepted the credentials, and they only do not cover this request.
pub fn lacks_permission(error: &Error) -> bool {
    matches!(
        error.code.as_deref(),
        Some(
            "AuthorizationPermissionMismatch"
                | "AuthorizationResourceTypeMismatch"
                | "AuthorizationServiceMismatch"
        )
    )
}

fn network_error(kind: Kind, origin: &str, fault: Fault) -> Error {
    let cause = if fault == Fault::Denied { Cause::DeniedByHost } else { Cause::Unavailable };
    let message = match fault {
        Fault::Denied => {
            format!("the host does not allow requests to {origin}; add it to the allowed origins")
        }
        Fault::Untrusted => format!(
            "the TLS certificate of {origin} is not trusted; check the endpoint, or add its CA to `root-certificates`"
        ),
        Fault::Unreachable(why) => format!(
            "cannot connect to {origin} ({why}); check the endpoint, the network and the proxy, and that the server is running"
        ),
        Fault::Interrupted(why) => {
            format!(
                "the connection to {origin} broke ({why}); check the network and the proxy, then try again"
            )
        }
    };
    Error::new(kind, cause, message)
}

fn status_error(
    client: &Client,
    request: &Request,
    origin: &str,
    reply: &Reply,
    token: Option<&Secret>,
) -> Error {
    let credential = &client.settings.credential;
    let secrets: Vec<Secret> = token.cloned().into_iter().chain(credential.secret_in(request)).collect();
    let said = Said::read(reply, &secrets);
    let mut error = from_said(request.kind, reply, &said);
    match (&request.target, reply.status) {
        _ if advice::is_from_proxy(reply) && matches!(request.target, Target::Storage(_)) => {}
        (Target::Login(_), 400 | 401 | 403 | 404) => {
            error.cause = Cause::NotAuthorised;
            error.message = format!("{origin} gave no token ({}); {}", said.message, credential.remedy());
        }
        (Target::Storage(api), 401 | 403) if error.cause == Cause::NotAuthorised => {
            let own_clock = client.effects.wall_clock().into();
            error.message =
                Refusal { credential, api: *api, request, reply, said: &said, own_clock }.explain();
        }
        _ => {}
    }
    error
}

fn from_said(kind: Kind, reply: &Reply, said: &Said) -> Error {
    let (cause, message) = match advice::for_reply(reply, said.code.as_deref().unwrap_or_default()) {
        Some((cause, advice)) => (cause, advice.to_owned()),
        None => (Cause::Refused, format!("the server refused the request: {}", said.message)),
    };
    let (status, code, request_id) = (Some(reply.status), said.code.clone(), said.request_id.clone());
    let service_time = reply.date().map(Into::into);
    Details { kind, cause, message, status, code, request_id, service_time, subjects: Vec::new() }.into()
}
