//! One queue, as a supply of leased messages.
//!
//! This file is what a pipeline does with a source. `requests` keeps receives, renewals and
//! deletes in flight, and `arrivals` and `answers` apply their replies to the lease table.

mod answers;
mod arrivals;
mod intake;
mod report;
mod requests;

pub use report::Report;

use super::{
    Queue,
    delivery::{Delivery, weight},
    lease::{Counts, LeaseTable, Settlement, Ticket},
    plan::Plan,
    sink::Room,
};
use crate::{
    client::Client,
    error::{Cause, Error, Kind},
    rest::Lane,
    tasks::Signal,
    time::Timestamp,
};
use azconn_wit::{Event, Fate, Message, Outcome, QueueSummary, StopReason, redact};
use intake::Intake;
use report::Ledger;
use std::{cell::RefCell, time::Duration};

/// A source that is cut short waits this long for receives in flight, to release what they bring.
const PATIENCE: Duration = Duration::from_secs(5);
/// Kept messages are released this many at a time, since there may be millions.
const RELEASES_QUEUED: usize = 1024;

pub struct Source {
    pub queue: Queue,
    pub plan: Plan,
    /// Raised by any change here, or in the pipeline around it.
    pub changed: Signal,
    started: Duration,
    state: RefCell<State>,
}

struct State {
    phase: Phase,
    table: LeaseTable<Delivery>,
    intake: Intake,
    ledger: Ledger,
    seen: Seen,
    /// Bodies are hashed under a seed that no sender can know.
    body_hasher: foldhash::quality::FixedState,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Receiving,
    /// It asks for no more messages, and those that it has are still delivered.
    Finishing(StopReason),
    /// It delivers no more messages, and releases those that were not yet taken.
    CutShort {
        reason: StopReason,
        patience_ends: Duration,
    },
    Closed(StopReason),
}

/// What the receives have shown of the queue.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub replies: u64,
    /// Messages inserted after this are newcomers. It is known from the first reply on.
    pub start: Option<Timestamp>,
    /// As in Azure's count, a message that has had several bodies is one.
    pub distinct: u64,
    /// Those of them that are not newcomers.
    pub from_start: u64,
    /// When the first of the messages expires.
    pub first_expiry: Option<Duration>,
}

impl Source {
    pub fn new(queue: Queue, plan: Plan) -> Self {
        let state = State {
            phase: Phase::Receiving,
            table: LeaseTable::default(),
            intake: Intake::new(&plan),
            ledger: Ledger::new(&queue.name),
            seen: Seen::default(),
            body_hasher: foldhash::quality::FixedState::with_seed(queue.client.effects.random()),
        };
        Self { started: queue.client.now(), queue, plan, changed: Signal::default(), state: state.into() }
    }

    pub fn client(&self) -> &Client {
        &self.queue.client
    }

    /// The time since it began, which is what the lease table goes by.
    pub fn now(&self) -> Duration {
        self.client().now() - self.started
    }

    // ---- Delivering ----

    /// Hands out as many messages as fit, or none.
    ///
    /// It holds back while there are deletes enough to keep the window full. That bounds the
    /// work in hand, and makes the groups large, so that one sync serves many messages.
    pub fn take(&self, room: Room) -> Option<Vec<Delivery>> {
        let counts = self.counts();
        if counts.waiting == 0 || counts.settling >= self.enough_settling() || room.is_none() {
            return None;
        }
        self.change(|state| {
            let (mut taken, mut bytes) = (Vec::new(), 0);
            while taken.len() < room.messages
                && bytes < room.bytes
                && let Some(mut delivery) = state.table.take()
            {
                refresh_receipt(&state.table, &delivery.ticket, &mut delivery.message);
                bytes += weight(&delivery.message);
                taken.push(delivery);
            }
            Some(taken)
        })
    }

    /// Decides a delivery's fate, unless it has ended meanwhile.
    pub fn settle(&self, ticket: &Ticket, settlement: Settlement) -> bool {
        let now = self.now();
        self.change(|state| {
            if let Settlement::Keep { .. } = settlement {
                state.intake.finish_message(now);
            }
            state.table.settle(ticket, settlement)
        })
    }

    /// Waits for the renewals that are due now. More may fall due faster than they are made.
    pub async fn renew_due(&self) {
        let now = self.now();
        let due = self.change(|state| {
            state.table.find_due_renewals(now);
            state.table.counts().renewals_due
        });
        self.changed.until(|| self.counts().renewals_over >= due || self.is_closed()).await;
    }

    // ---- Stopping ----

    /// Delivers no more messages.
    pub fn cut_short(&self, reason: StopReason) {
        let patience_ends = self.now() + PATIENCE;
        let is_exhausted = self.is_exhausted();
        self.change(|state| {
            state.phase = match state.phase {
                Phase::Closed(_) => return,
                _ if reason == StopReason::Failed => Phase::CutShort { reason, patience_ends },
                Phase::CutShort { .. } => return,
                // There was nothing left to cut.
                Phase::Finishing(finished) if is_exhausted => {
                    Phase::CutShort { reason: finished, patience_ends }
                }
                Phase::Receiving | Phase::Finishing(_) => Phase::CutShort { reason, patience_ends },
            };
            state.release_waiting();
        });
    }

    /// Reports an error, unless one has ended the run already, and delivers no more messages.
    pub fn fail(&self, error: Error) {
        if self.stop_reason() != Some(StopReason::Failed) {
            self.report_error(error);
        }
        self.cut_short(StopReason::Failed);
    }

    /// After finding the queue empty, looks again.
    pub fn look_again(&self) {
        self.change(|state| {
            if state.phase != Phase::Finishing(StopReason::Empty) {
                return;
            }
            state.phase = Phase::Receiving;
            // What could not be delivered gets another attempt, or it would never reach the poison queue.
            if !self.plan.keeps() && self.plan.choice.is_none() {
                for message in state.table.take_kept() {
                    state.table.release_kept(message);
                }
            }
        });
    }

    /// Once every delivery has its verdict: releases what was kept only until now, and waits for the last requests.
    pub async fn wind_down(&self) {
        let kept = self.change(|state| state.table.take_kept());
        for message in kept {
            self.changed.until(|| self.counts().settling < RELEASES_QUEUED).await;
            self.change(|state| state.table.release_kept(message));
        }
        self.changed.until(|| self.counts().settling == 0).await;
    }

    /// The next report is the last.
    pub fn close(&self) {
        let reason = self.stop_reason().unwrap_or(StopReason::Interrupted);
        let seconds = self.seconds();
        self.change(|state| {
            state.phase = Phase::Closed(reason);
            state.ledger.summary.seconds = seconds;
        });
    }

    // ---- How things stand ----

    pub fn counts(&self) -> Counts {
        self.state.borrow().table.counts()
    }

    pub fn seen(&self) -> Seen {
        self.state.borrow().seen
    }

    /// How many kept messages have shown again, of those that are released at the end or of the others.
    pub fn lapsed(&self, release_at_end: bool) -> usize {
        self.state.borrow().table.lapsed(self.now(), release_at_end)
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        match self.state.borrow().phase {
            Phase::Receiving => None,
            Phase::Finishing(reason) | Phase::CutShort { reason, .. } | Phase::Closed(reason) => Some(reason),
        }
    }

    /// Whether it has read the queue to its end, as against being stopped or limited.
    pub fn reached_the_end(&self) -> bool {
        matches!(self.stop_reason(), Some(StopReason::Empty | StopReason::CaughtUp))
    }

    /// Whether it will hand out no more messages.
    pub fn is_exhausted(&self) -> bool {
        let state = self.state.borrow();
        state.phase != Phase::Receiving && state.intake.receives() == 0 && state.table.counts().waiting == 0
    }

    /// Whether it is exhausted, and every delivery has its verdict.
    pub fn is_idle(&self) -> bool {
        self.is_exhausted() && self.counts().delivering == 0
    }

    /// Whether it is waiting before it polls an empty queue again.
    pub fn is_pausing(&self) -> bool {
        let state = self.state.borrow();
        state.intake.receives() == 0 && state.intake.resumes_after(self.now()).is_some()
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.state.borrow().phase, Phase::Closed(_))
    }

    // ---- Reporting ----

    /// What has happened since the last report. With `is_done` its summary has the reason for stopping.
    pub fn report(&self, is_done: bool) -> Report {
        let (reason, seconds, is_closed) = (self.stop_reason(), self.seconds(), self.is_closed());
        let mut report = self.state.borrow_mut().ledger.take_report();
        report.summary.stop_reason = reason.filter(|_| is_done);
        if !is_closed {
            report.summary.seconds = seconds;
        }
        report
    }

    /// The errors since the last report, which then no longer has them.
    pub fn take_errors(&self) -> Vec<Error> {
        self.state.borrow_mut().ledger.take_errors()
    }

    /// Lets deletes and releases be tried again, although earlier ones failed for good.
    pub fn try_afresh(&self) {
        self.state.borrow_mut().ledger.try_afresh();
    }

    pub fn count<T>(&self, update: impl FnOnce(&mut QueueSummary) -> T) -> T {
        update(&mut self.state.borrow_mut().ledger.summary)
    }

    pub fn report_error(&self, error: Error) {
        self.state.borrow_mut().ledger.errors.push(error);
    }

    pub fn report_warning(&self, warning: Error) {
        self.state.borrow_mut().ledger.warnings.push(warning);
    }

    /// Gives an error about one delivery to the call that waits for it, or else reports it.
    pub fn report_error_of(&self, ticket: &Ticket, error: Error) {
        let error = error.about(&**ticket.id());
        if ticket.is_collecting_errors() { ticket.add_error(error) } else { self.report_error(error) }
    }

    /// A problem with the queue as a whole, that others have caused.
    pub fn problem(&self, message: impl std::fmt::Display) -> Error {
        Error::new(Kind::Read, Cause::Changed, format!("queue {:?}: {message}", self.queue.name))
    }

    pub fn emit_outcome(&self, ticket: &Ticket, fate: Fate, reason: Option<&str>, poison_id: Option<String>) {
        self.client().events.emit(Event::Outcome(Outcome {
            queue: self.queue.name.to_string(),
            id: ticket.id().to_string(),
            dequeue_count: ticket.dequeue_count(),
            fate,
            reason: reason.map(redact),
            poison_id,
        }));
    }

    /// A window of deletes in flight, and one more to follow it.
    fn enough_settling(&self) -> usize {
        2 * self.client().limiter.window(Lane::Small)
    }

    fn seconds(&self) -> f64 {
        self.now().as_millis() as f64 / 1000.0
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.borrow_mut());
        self.changed.notify();
        result
    }
}

impl State {
    fn release_waiting(&mut self) {
        while let Some(delivery) = self.table.take() {
            self.table.settle(&delivery.ticket, Settlement::Release(0));
        }
    }
}

/// A renewal may have replaced the receipt that a message came with.
fn refresh_receipt(table: &LeaseTable<Delivery>, ticket: &Ticket, message: &mut Message) {
    if let Some(hold) = table.hold(ticket)
        && message.pop_receipt.as_ref() != Some(&hold.receipt)
    {
        message.pop_receipt = Some(hold.receipt.clone());
        message.next_visible_time = hold.next_visible.map(|time| time.to_string());
    }
}
