//! Handing a connection's events to the application.

use crate::lock;
use azconn_wit::Event;
use std::{
    collections::VecDeque,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
};

/// As many as the WIT promises.
const MAX_KEPT: usize = 1024;

type Listener = Box<dyn Fn(&Event) + Send>;

#[derive(Default)]
pub struct Events {
    /// Held while events are told, so that a new listener hears each one once and in order.
    listener: Mutex<Option<Listener>>,
    kept: Mutex<Kept>,
}

#[derive(Clone, Default)]
struct Kept {
    newest: VecDeque<Event>,
    skipped: u64,
}

impl Events {
    pub fn publish(&self, event: Event) {
        let listener = lock(&self.listener);
        if let Some(listener) = &*listener {
            // The listener's own fault must not end the connection.
            let _ = catch_unwind(AssertUnwindSafe(|| listener(&event)));
        }
        let mut kept = lock(&self.kept);
        if kept.newest.len() == MAX_KEPT {
            kept.newest.pop_front();
            kept.skipped += 1;
        }
        kept.newest.push_back(event);
    }

    pub fn listen(&self, listener: Listener) {
        let mut slot = lock(&self.listener);
        let earlier = lock(&self.kept).clone();
        for event in earlier.into_events() {
            listener(&event);
        }
        *slot = Some(listener);
    }

    pub fn take(&self) -> Vec<Event> {
        mem::take(&mut *lock(&self.kept)).into_events()
    }

    /// Lets go of the listener, and so of whatever it holds.
    pub fn close(&self) {
        let listener = lock(&self.listener).take();
        drop(listener);
    }
}

impl Kept {
    fn into_events(self) -> Vec<Event> {
        let skipped = (self.skipped > 0).then_some(Event::Skipped(self.skipped));
        skipped.into_iter().chain(self.newest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use azconn_wit::Retry;

    #[test]
    fn the_oldest_events_give_way_and_are_counted() {
        let retry = |attempt| Event::Retry(Retry { attempt, ..Retry::default() });
        let events = Events::default();
        for attempt in 0..MAX_KEPT as u32 + 3 {
            events.publish(retry(attempt));
        }
        let taken = events.take();
        assert_eq!(taken.len(), 1 + MAX_KEPT);
        assert_eq!(taken[..2], [Event::Skipped(3), retry(3)]);
        assert_eq!(events.take(), []);
    }
}
