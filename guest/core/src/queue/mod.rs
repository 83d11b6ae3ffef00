//! Queues. [`api`] speaks REST, and every read of a queue runs through one pipeline:
//!
//! ```text
//! source: receive ──> stages: choose, decode ──> sink: write, commit ──> source: delete or release
//! ```
//!
//! The lease table owns each message's state on the way, and `pipeline` alone turns what a sink
//! says into a delete. `drain`, `export` and `reader` put a pipeline together for each kind of caller.

pub mod api;
mod blob_prefix;
mod choice;
mod codec;
mod delivery;
mod drain;
mod export;
pub mod format;
mod get;
mod lease;
mod pipeline;
mod plan;
mod reader;
mod restore;
mod send;
mod sink;
mod source;
mod stage;
mod stat;

pub(crate) use api::{Queue, list};
pub use choice::Choice;
pub use codec::Codec;
pub(crate) use drain::Drain;
pub use get::NewestReceipts;
pub(crate) use reader::Reader;
pub use restore::ArchiveCheck;
pub(crate) use restore::Restore;
pub(crate) use source::Report;
