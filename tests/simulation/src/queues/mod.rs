//! The queue scenarios, and the records that they are checked against.

mod archive;
pub(crate) mod choose;
mod counts;
pub(crate) mod drain;
pub(crate) mod get;
mod ledger;
pub(crate) mod put;
pub(crate) mod reader;
mod sink;

pub use archive::Archive;
pub use drain::Job;
pub use ledger::{Ledger, texts};
pub use sink::Sink;

/// The queue of a scenario that has only one.
pub const QUEUE: &str = "orders";
/// Where a reader of [`QUEUE`] puts what it gives up on.
pub const POISON: &str = "orders-poison";
