//! Taking in the messages of a receive.

use super::{
    Phase, Source, State,
    intake::{Brought, MEMORY_PER_BYTE, Receive},
};
use crate::{
    error::{Cause, Error, Kind, Result},
    queue::{
        api::{Hold, Messages, Stored},
        delivery::Delivery,
        lease::{Admission, Arrival, Ticket},
    },
    time::Timestamp,
};
use std::{hash::BuildHasher, rc::Rc, time::Duration};

/// Each message that is kept costs about 200 bytes.
const MAX_KEPT: usize = 3_000_000;

impl Source {
    pub(super) fn apply_receive(&self, receive: Receive, reply: Result<Messages>) {
        let now = self.now();
        let Messages { stored, at: service_time } = match reply {
            Ok(messages) => messages,
            Err(error) => return self.receive_failed(receive, error),
        };
        let mut lost = Vec::new();
        let (lengthened_to, kept) = self.change(|state| {
            let mut brought = Brought::default();
            for message in stored {
                lost.extend(self.admit(state, message, &receive, service_time, &mut brought));
            }
            state.seen.replies += 1;
            state.seen.start.get_or_insert(start_time(service_time));
            let before = state.intake.visibility;
            match (state.intake.finish(now, receive, &brought), state.phase) {
                (Some(reason), Phase::Receiving) => state.phase = Phase::Finishing(reason),
                (_, Phase::CutShort { .. }) => state.release_waiting(),
                _ => {}
            }
            (Some(state.intake.visibility).filter(|after| *after != before), state.table.kept())
        });
        for ticket in lost {
            self.report_lost(&ticket, self.problem("another consumer changed its body"));
        }
        if let Some(seconds) = lengthened_to {
            self.report_warning(self.problem(format!(
                "leases lapse faster than the queue can be read, so messages are now hidden for {seconds} s; \
                 to avoid that, use a longer `visibility`"
            )));
        }
        if kept > MAX_KEPT {
            let message = "more than 3,000,000 messages are being left in the queue; drain it instead";
            self.fail(Error::new(Kind::Read, Cause::TooLarge, message));
        }
    }

    fn receive_failed(&self, receive: Receive, error: Error) {
        let now = self.now();
        self.change(|state| {
            state.seen.replies += 1;
            state.intake.finish_empty(now, receive);
        });
        // A worker outlasts an outage, once it has seen the queue.
        if self.plan.follow && self.seen().start.is_some() && error.may_pass() {
            self.report_warning(error);
        } else {
            self.fail(error);
        }
    }

    /// Gives the ticket of an earlier delivery that is lost, because the message now has another body.
    fn admit(
        &self,
        state: &mut State,
        stored: Stored,
        receive: &Receive,
        service_time: Timestamp,
        brought: &mut Brought,
    ) -> Option<Ticket> {
        let lease = Duration::from_secs(receive.visibility.into());
        let (id, hold): (Rc<str>, Hold) = (stored.id.as_str().into(), stored.hold.clone()?);
        let expires_at = receive.started + stored.expires.since(service_time);
        let is_newcomer = stored.inserted > state.seen.start.unwrap_or(start_time(service_time));
        let arrival = Arrival {
            id: id.clone(),
            body: state.body_hasher.hash_one(&stored.text),
            hold,
            dequeue_count: stored.dequeue_count,
            // Renewing would spoil the receipts that a caller who keeps messages has been given.
            renew_at: (!self.plan.keeps()).then_some(receive.started + lease / 2),
            hidden_until: receive.started + lease,
            expires: stored.expires,
            expires_at,
        };
        let newer_receipt = self.plan.keeps().then(|| arrival.hold.clone());
        brought.bytes += stored.text.len();

        let lost = match state.table.admit(arrival, |ticket| self.delivery(ticket, stored, service_time)) {
            Admission::New => {
                state.seen.distinct += 1;
                state.seen.from_start += u64::from(!is_newcomer);
                None
            }
            Admission::Changed(lost) => lost,
            repeat @ (Admission::Again | Admission::Stale) => {
                if let (Admission::Again, Some(hold)) = (repeat, newer_receipt) {
                    state.ledger.receipts.push(hold.into_receipt(&id));
                }
                brought.repeats += 1;
                return None;
            }
        };
        state.ledger.summary.received += 1;
        state.seen.first_expiry = Some(expires_at.min(state.seen.first_expiry.unwrap_or(expires_at)));
        *if is_newcomer { &mut brought.newcomers } else { &mut brought.from_start } += 1;
        lost
    }

    fn delivery(&self, ticket: Ticket, stored: Stored, service_time: Timestamp) -> Delivery {
        let is_at_limit =
            self.plan.poison.as_ref().is_some_and(|rules| rules.is_at_limit(stored.dequeue_count));
        Delivery {
            ticket,
            life: stored.expires.since(stored.inserted),
            age: service_time.since(stored.inserted),
            text_for_poison: is_at_limit.then(|| stored.text.clone()),
            memory: Some(self.client().budget.reserve(stored.text.len() * MEMORY_PER_BYTE)),
            message: stored.into(),
        }
    }
}

/// Times are whole seconds, and a server may stamp its replies from a slightly stale clock.
fn start_time(first_reply: Timestamp) -> Timestamp {
    first_reply.plus(Duration::from_secs(1))
}
