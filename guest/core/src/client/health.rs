//! Explaining silence: one notice for a stall, one for an outage and one for its end.

use super::{exchange::LONG_SILENCE, retry::Setback};
use crate::{
    error::{Cause, Error, Kind},
    events::Events,
    rest::Request,
};
use std::{cell::Cell, time::Duration};

/// Failures with no success between them are an outage once they have gone on for this long.
const OUTAGE_AFTER: Duration = Duration::from_secs(3);
/// Requests tend to stall together, and one notice stands for them all.
const STALL_NOTICE_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Health {
    has_answered: Cell<bool>,
    state: Cell<State>,
    next_stall_notice: Cell<Duration>,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Working,
    FailingSince(Duration),
    OutSince(Duration),
}

impl Health {
    /// Whether the storage service has ever replied.
    pub fn has_answered(&self) -> bool {
        self.has_answered.get()
    }

    /// Takes in how an attempt ended.
    pub fn record(&self, now: Duration, setback: Option<&Setback>, events: &Events) {
        if let None | Some(Setback::Status(_)) = setback {
            self.has_answered.set(true);
        }
        let notice = |message| events.notice(Error::new(Kind::Open, Cause::Unavailable, message));
        let state = match (self.state.get(), setback.filter(|setback| setback.is_outage())) {
            (State::OutSince(since), None) => {
                notice(format!("the service is answering again, after {} s", (now - since).as_secs()));
                State::Working
            }
            (_, None) => State::Working,
            (State::Working, Some(_)) => State::FailingSince(now),
            (State::FailingSince(since), Some(setback)) if now - since >= OUTAGE_AFTER => {
                notice(format!("the service is unavailable ({}); trying again", setback.reason()));
                State::OutSince(since)
            }
            (unchanged, Some(_)) => unchanged,
        };
        self.state.set(state);
    }

    pub fn long_silence(&self, now: Duration, request: &Request, events: &Events) {
        if matches!(self.state.get(), State::OutSince(_)) || now < self.next_stall_notice.get() {
            return;
        }
        self.next_stall_notice.set(now + STALL_NOTICE_PAUSE);
        let message = format!("a request has stalled for {} s; still waiting", LONG_SILENCE.as_secs());
        events.notice(Error::new(request.kind, Cause::TimedOut, message).context(&request.subject));
    }
}
