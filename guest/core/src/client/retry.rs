//! Whether a failed attempt is repeated, and after how long.

use crate::{
    effects::Fault,
    error::{Cause, Code, Error},
    rest::{Reply, Request},
};
use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(10);
const MAX_HINT: Duration = Duration::from_secs(120);
/// An endpoint that has never answered was probably mistyped.
const MAX_RETRIES_UNANSWERED: u32 = 4;
/// Each of these costs a whole timeout.
const MAX_STALLS: u32 = 2;
const MAX_CORRUPTIONS: u32 = 4;
/// A machine's identity service answers 410 for up to 70 s while it is updated.
const IDENTITY_UPDATE_PAUSE: Duration = Duration::from_secs(7);

/// How an attempt failed.
pub enum Setback {
    Network(Fault),
    Stalled,
    Status(Reply),
    /// The status was right, but the reply or the local disk was not.
    Local(Error),
}

impl Setback {
    pub fn may_have_applied(&self) -> bool {
        match self {
            Self::Network(fault) => matches!(fault, Fault::Interrupted(_)),
            // A gateway's 503 says less than Azure's own.
            Self::Status(reply) => reply.status >= 500 && reply.code() != Code::ServerBusy,
            Self::Stalled | Self::Local(_) => true,
        }
    }

    pub fn is_congestion(&self) -> bool {
        match self {
            Self::Status(reply) => {
                matches!(reply.status, 429 | 503) || reply.code() == Code::OperationTimedOut
            }
            other => matches!(other, Self::Stalled),
        }
    }

    /// Whether the service is out of reach or out of order, as against having answered.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Network(_) | Self::Stalled => true,
            Self::Status(reply) => reply.status >= 500,
            Self::Local(_) => false,
        }
    }

    /// A few words that hold nothing which the server wrote.
    pub fn reason(&self) -> String {
        match self {
            Self::Network(Fault::Unreachable(why) | Fault::Interrupted(why)) => why.clone(),
            Self::Network(Fault::Denied) => "the host denied it".to_owned(),
            Self::Network(Fault::Untrusted) => "the certificate is not trusted".to_owned(),
            Self::Stalled => "no answer".to_owned(),
            Self::Status(reply) => format!("HTTP {}", reply.status),
            Self::Local(_) => "a damaged reply".to_owned(),
        }
    }
}

/// One request's failures so far.
pub struct Retries<'a> {
    request: &'a Request,
    limit: u32,
    timeout: Duration,
    patience: Duration,
    total: u32,
    stalls: u32,
    corruptions: u32,
}

impl<'a> Retries<'a> {
    /// `limit` and `timeout` are the connection's.
    pub fn new(request: &'a Request, limit: u32, timeout: Duration) -> Self {
        let patience = request.patience.unwrap_or(timeout);
        let limit = limit.min(request.max_retries);
        Self { request, limit, timeout, patience, total: 0, stalls: 0, corruptions: 0 }
    }

    pub fn failures(&self) -> u32 {
        self.total
    }

    /// How long the next attempt may go without progress. Giving up early helps only if another follows.
    pub fn patience(&self) -> Duration {
        let can_repeat = self.request.repeatable && self.total < self.limit;
        if can_repeat { self.patience.min(self.timeout) } else { self.timeout }
    }

    /// The pause before the next attempt, or `None` to give up. `answered` tells
    /// an endpoint that has gone away from one that was probably mistyped.
    pub fn pause(&mut self, setback: &Setback, answered: bool, random: u64) -> Option<Duration> {
        let worthwhile = self.count(setback, answered);
        let is_safe = self.request.repeatable || !setback.may_have_applied();
        if !worthwhile || !is_safe || self.total > self.limit {
            return None;
        }
        let ceiling = MAX_DELAY.min(FIRST_DELAY * (1 << (self.total - 1).min(16)));
        let backoff = ceiling / 2 + ceiling / 2 * (random % 1024) as u32 / 1024;
        let hint = if let Setback::Status(reply) = setback { hint(reply) } else { None };
        Some(backoff.max(hint.unwrap_or_default().min(MAX_HINT)))
    }

    /// Counts a failure, and says whether one of its sort is worth another attempt.
    fn count(&mut self, setback: &Setback, answered: bool) -> bool {
        let was_impatient = self.patience() < self.timeout;
        self.total += 1;
        match setback {
            Setback::Network(Fault::Denied | Fault::Untrusted) => false,
            Setback::Network(_) => answered || self.total <= MAX_RETRIES_UNANSWERED,
            // The link may simply be this slow.
            Setback::Stalled if was_impatient => {
                self.patience *= 2;
                true
            }
            Setback::Stalled => {
                self.stalls += 1;
                self.stalls <= MAX_STALLS
            }
            Setback::Local(error) if error.cause == Cause::Corrupt => self.count_corruption(),
            Setback::Local(_) => false,
            Setback::Status(reply) if self.request.never_retry.contains(&reply.status) => false,
            Setback::Status(reply) if matches!(reply.code(), Code::Crc64Mismatch | Code::Md5Mismatch) => {
                self.count_corruption()
            }
            Setback::Status(reply) => {
                matches!(reply.status, 408 | 429 | 500 | 502 | 503 | 504)
                    || self.request.also_retry.contains(&reply.status)
            }
        }
    }

    fn count_corruption(&mut self) -> bool {
        self.corruptions += 1;
        self.corruptions <= MAX_CORRUPTIONS
    }
}

fn hint(reply: &Reply) -> Option<Duration> {
    if reply.status == 410 {
        return Some(IDENTITY_UPDATE_PAUSE);
    }
    if let Ok(milliseconds) = reply.number("retry-after-ms").or_else(|_| reply.number("x-ms-retry-after-ms"))
    {
        return Some(Duration::from_millis(milliseconds));
    }
    let after = reply.header("retry-after")?;
    let until_date = || httpdate::parse_http_date(after).ok()?.duration_since(reply.date()?).ok();
    after.parse().ok().map(Duration::from_secs).or_else(until_date)
}
