//! The one stream on which a connection tells its host what is happening.

use crate::{error::Error, tasks::Signal};
use azconn_wit::Event;
use std::cell::{Cell, RefCell};

/// A host need not read events, so they must not pile up.
const MAX_UNREAD: usize = 1024;
/// Retries come in floods, and must leave room for the rest.
const MAX_UNREAD_FOR_RETRIES: usize = MAX_UNREAD / 2;

#[derive(Default)]
pub struct Events {
    unread: RefCell<Vec<Event>>,
    skipped: Cell<u64>,
    pub arrived: Signal,
}

impl Events {
    /// Reports a warning that no result will carry.
    pub fn notice(&self, warning: Error) {
        self.emit(Event::Notice(azconn_wit::Error::from(warning).warning()));
    }

    pub fn emit(&self, event: Event) {
        let room = if let Event::Retry(_) = event { MAX_UNREAD_FOR_RETRIES } else { MAX_UNREAD };
        let mut unread = self.unread.borrow_mut();
        if unread.len() < room {
            unread.push(event);
        } else {
            self.skipped.set(self.skipped.get() + 1);
        }
        self.arrived.notify();
    }

    pub fn take(&self) -> Vec<Event> {
        let mut events = self.unread.take();
        if let skipped @ 1.. = self.skipped.take() {
            events.push(Event::Skipped(skipped));
        }
        events
    }
}
