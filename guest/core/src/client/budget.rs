//! The memory that a connection's flows may spend, between them, on working ahead.
//!
//! Nobody waits for it. A flow that holds nothing takes what it needs for one step all the
//! same, so an idle download that has read ahead can slow the others, and never stop them.

use std::{cell::Cell, rc::Rc};

/// With the host's buffers and the copies made on the way, this keeps a process under 64 MiB.
const BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Budget {
    spent: Rc<Cell<usize>>,
}

/// Gives its bytes back when it is dropped.
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.spent.get() + bytes <= BYTES
    }

    /// Succeeds with or without room.
    pub fn reserve(&self, bytes: usize) -> Reservation {
        self.spent.set(self.spent.get() + bytes);
        Reservation { budget: self.clone(), bytes }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.spent.set(self.budget.spent.get() - self.bytes);
    }
}
