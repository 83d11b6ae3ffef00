//! A message on its way through a pipeline, and what can be said of it at the end.

use super::lease::Ticket;
use crate::{client::Reservation, error::Error};
use azconn_wit::Message;
use std::time::Duration;

pub struct Delivery {
    pub ticket: Ticket,
    /// Its text is what Azure stored, until the decoding stage.
    pub message: Message,
    /// From its insertion to its expiry.
    pub life: Duration,
    /// From its insertion to its receive.
    pub age: Duration,
    /// What Azure stored, if one more failure would send it to the poison queue.
    pub text_for_poison: Option<String>,
    pub memory: Option<Reservation>,
}

impl Delivery {
    /// Frees the body, for a sink that holds a delivery long after it has no more use for that.
    pub fn forget_message(&mut self) {
        (self.message, self.memory) = Default::default();
    }
}

/// What a stage or a sink says of a delivery.
pub enum Verdict {
    /// It has a durable copy, or its handler succeeded. Nothing else leads to a delete.
    Saved,
    /// It is durable in the poison queue, under this id.
    SavedAsPoison(String),
    /// Its handler failed.
    Failed,
    /// It cannot be delivered as it is.
    Undeliverable(Error),
    /// It is to be poisoned untried, for this reason.
    Condemned(String),
    /// The sink failed for a reason that may pass, and is no fault of the message.
    Postponed(Error),
    /// The caller did not choose it, so it stays as it was.
    NotChosen,
    /// Nothing was done with it.
    Returned,
}

/// The memory that a message takes.
pub fn weight(message: &Message) -> usize {
    /// Its id, times and receipt.
    const OVERHEAD: usize = 256;
    OVERHEAD + message.body().len() + message.wire_text.as_ref().map_or(0, String::len)
}
