//! The right to settle one delivery.

use crate::error::Error;
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

/// How a delivery left the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Deleted,
    Released,
    /// Left hidden in the queue, and not to be delivered again in this run.
    Kept,
    /// Another consumer has had the message.
    Lost,
    /// Its time to live ended.
    Expired,
    /// Its delete or release failed, so it will show again by itself.
    GivenUp,
}

/// Two tickets are equal only if they are for the same delivery.
#[derive(Clone, Debug)]
pub struct Ticket(Rc<Shared>);

#[derive(Debug)]
struct Shared {
    id: Rc<str>,
    dequeue_count: u32,
    ending: Cell<Option<Ending>>,
    /// Present while a call waits for the ending, and so wants this delivery's errors for itself.
    errors: RefCell<Option<Vec<Error>>>,
}

impl Ticket {
    pub(super) fn new(id: Rc<str>, dequeue_count: u32) -> Self {
        Self(Rc::new(Shared { id, dequeue_count, ending: Cell::new(None), errors: RefCell::new(None) }))
    }

    pub fn id(&self) -> &Rc<str> {
        &self.0.id
    }

    /// As it was when the delivery began.
    pub fn dequeue_count(&self) -> u32 {
        self.0.dequeue_count
    }

    /// `None` while the table holds it.
    pub fn ending(&self) -> Option<Ending> {
        self.0.ending.get()
    }

    pub(super) fn end(&self, ending: Ending) {
        self.0.ending.set(Some(ending));
    }

    pub fn collect_errors(&self) {
        self.0.errors.replace(Some(Vec::new()));
    }

    pub fn is_collecting_errors(&self) -> bool {
        self.0.errors.borrow().is_some()
    }

    pub fn add_error(&self, error: Error) {
        self.0.errors.borrow_mut().get_or_insert_default().push(error);
    }

    pub fn take_errors(&self) -> Vec<Error> {
        self.0.errors.take().unwrap_or_default()
    }
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
