//! Gathering messages for a caller that gives no verdicts, after any other sink has saved them.

use super::{Commit, Room, Sink};
use crate::queue::delivery::{Delivery, Verdict, weight};
use azconn_wit::Message;
use futures_util::future::LocalBoxFuture;
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

/// The messages that the caller has not yet fetched.
pub struct Collected {
    messages: RefCell<Vec<Message>>,
    bytes: Cell<usize>,
    limit: usize,
}

impl Collected {
    /// No more are delivered while `limit` bytes are waiting.
    pub fn new(limit: usize) -> Rc<Self> {
        Rc::new(Self { messages: RefCell::default(), bytes: Cell::default(), limit })
    }

    pub fn is_full(&self) -> bool {
        self.bytes.get() >= self.limit
    }

    pub fn take(&self) -> Vec<Message> {
        self.bytes.set(0);
        self.messages.take()
    }
}

pub struct CollectorSink {
    collected: Rc<Collected>,
    saver: Option<Rc<dyn Sink>>,
    /// With no saver, what was written.
    written: RefCell<Vec<Delivery>>,
}

impl CollectorSink {
    pub fn new(collected: Rc<Collected>, saver: Option<Rc<dyn Sink>>) -> Self {
        Self { collected, saver, written: RefCell::default() }
    }
}

impl Sink for CollectorSink {
    fn room(&self) -> Room {
        if self.collected.is_full() || !self.written.borrow().is_empty() {
            return Room::NONE;
        }
        let room = self.saver.as_ref().map_or(Room::ANY, |saver| saver.room());
        Room { bytes: room.bytes.min(self.collected.limit - self.collected.bytes.get()), ..room }
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        match &self.saver {
            Some(saver) => saver.write(deliveries),
            None => self.written.borrow_mut().extend(deliveries),
        }
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async {
            let mut commit = match &self.saver {
                Some(saver) => saver.commit().await,
                None => Commit::of(self.written.take(), || Verdict::Saved),
            };
            let Collected { messages, bytes, .. } = &*self.collected;
            for (delivery, verdict) in &mut commit.verdicts {
                if let Verdict::Saved = verdict {
                    bytes.set(bytes.get() + weight(&delivery.message));
                    messages.borrow_mut().push(std::mem::take(&mut delivery.message));
                }
            }
            commit
        })
    }

    fn close(&self, has_failed: bool) -> LocalBoxFuture<'_, Commit> {
        match &self.saver {
            Some(saver) => saver.close(has_failed),
            None => Box::pin(async { Commit::default() }),
        }
    }
}
