//! The messages that are held, what is to become of each, and the request that each needs next.
//!
//! Nothing here does I/O or reads a clock. Two rules keep it safe:
//!
//! - A verdict belongs to a [`Ticket`], which stands for one delivery of one body. A message that
//!   comes again with another body gets a new ticket, and the old one can no longer settle anything.
//! - A message has at most one request in flight, because every update replaces its receipt.

mod table;
#[cfg(test)]
mod tests;
mod ticket;

pub use table::{Admission, Answer, Arrival, Counts, Job, LeaseTable, Settlement, Step};
pub use ticket::{Ending, Ticket};

use foldhash::fast::FixedState;
use std::{collections::HashMap, rc::Rc};

/// The fixed seed makes runs repeatable. The ids come from the service.
pub type ById<T> = HashMap<Rc<str>, T, FixedState>;
