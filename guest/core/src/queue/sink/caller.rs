//! The caller of a reader: it takes messages with `next`, and gives its verdicts by id.

use super::{Commit, Room, Sink};
use crate::{
    queue::{
        delivery::{Delivery, Verdict},
        lease::{ById, Ticket},
    },
    tasks::Signal,
};
use azconn_wit::Message;
use futures_util::future::LocalBoxFuture;
use std::cell::RefCell;

/// One `next` gives about this much at most.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct CallerSink {
    state: RefCell<State>,
    answered: Signal,
}

#[derive(Default)]
struct State {
    /// How many messages the calls now waiting would take.
    wanted: usize,
    offered: Vec<Delivery>,
    /// Given to the caller, and not yet answered.
    given: ById<Delivery>,
    /// The caller answers by id. While it owes an answer for one delivery, a newer
    /// one under that id waits here, or the old one's verdict would be taken for its.
    held_back: Vec<Delivery>,
    verdicts: Vec<(Delivery, Verdict)>,
    is_closed: bool,
}

/// Asks for messages until it is dropped.
pub struct Demand<'a>(&'a CallerSink, usize);

impl CallerSink {
    pub fn want(&self, messages: usize) -> Demand<'_> {
        self.state.borrow_mut().wanted += messages;
        Demand(self, messages)
    }

    pub fn has_offer(&self) -> bool {
        !self.state.borrow().offered.is_empty()
    }

    /// Hands up to `max` messages over to the caller.
    pub fn give(&self, max: usize) -> Vec<Message> {
        let state = &mut *self.state.borrow_mut();
        let mut messages = Vec::new();
        for mut delivery in state.offered.drain(..max.min(state.offered.len())) {
            if delivery.ticket.ending().is_some() {
                state.verdicts.push((delivery, Verdict::Returned));
            } else if state.given.contains_key(delivery.ticket.id()) {
                state.held_back.push(delivery);
            } else {
                messages.push(std::mem::take(&mut delivery.message));
                state.given.insert(delivery.ticket.id().clone(), delivery);
            }
        }
        self.answered.notify();
        messages
    }

    /// Records the caller's verdict, and gives the ticket that it is for.
    pub fn answer(&self, id: &str, verdict: Verdict) -> Option<Ticket> {
        let state = &mut *self.state.borrow_mut();
        let delivery = state.given.remove(id)?;
        let ticket = delivery.ticket.clone();
        state.verdicts.push((delivery, verdict));
        state.offered.extend(state.held_back.extract_if(.., |newer| &**newer.ticket.id() == id));
        self.answered.notify();
        Some(ticket)
    }

    /// Returns every delivery that the caller has not answered, and any that follow.
    pub fn return_all(&self) {
        let state = &mut *self.state.borrow_mut();
        state.is_closed = true;
        let given = state.given.drain().map(|(_, delivery)| delivery);
        let all = given.chain(state.offered.drain(..)).chain(state.held_back.drain(..));
        state.verdicts.extend(all.map(|delivery| (delivery, Verdict::Returned)));
        self.answered.notify();
    }
}

impl Drop for Demand<'_> {
    fn drop(&mut self) {
        self.0.state.borrow_mut().wanted -= self.1;
    }
}

impl Sink for CallerSink {
    fn room(&self) -> Room {
        let state = self.state.borrow();
        if state.offered.is_empty() {
            Room { messages: state.wanted, bytes: BATCH_BYTES }
        } else {
            Room::NONE
        }
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        self.state.borrow_mut().offered.extend(deliveries);
        if self.state.borrow().is_closed {
            self.return_all();
        }
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async {
            self.answered.until(|| !self.state.borrow().verdicts.is_empty()).await;
            Commit { verdicts: std::mem::take(&mut self.state.borrow_mut().verdicts), ..Commit::default() }
        })
    }
}
