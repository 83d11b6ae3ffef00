//! The destinations of messages. A sink only says what is durable; it never deletes.

mod archive;
mod archive_framing;
mod blobs;
mod caller;
mod collector;
mod folder;
mod queue;

pub use archive::ArchiveSink;
pub use blobs::BlobSink;
pub use caller::CallerSink;
pub use collector::{Collected, CollectorSink};
pub use folder::FolderSink;
pub use queue::QueueSink;

use super::delivery::{Delivery, Verdict};
use crate::error::Error;
use futures_util::future::LocalBoxFuture;

pub trait Sink {
    /// How much `write` may be given now. The source reads no further ahead than this warrants.
    fn room(&self) -> Room;

    /// Takes deliveries, and promises nothing yet. It may be called while a commit is under way.
    fn write(&self, deliveries: Vec<Delivery>);

    /// Says that nothing more is coming, so the sink should not wait for more before it commits.
    fn flush(&self) {}

    /// Makes some of what was written durable. It is called again and again, until every delivery has come back.
    fn commit(&self) -> LocalBoxFuture<'_, Commit>;

    /// Tidies up after the last commit.
    fn close(&self, _has_failed: bool) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async { Commit::default() })
    }
}

/// The message that passes `bytes` still fits.
#[derive(Clone, Copy)]
pub struct Room {
    pub messages: usize,
    pub bytes: usize,
}

impl Room {
    pub const NONE: Self = Self::for_messages(0);
    pub const ANY: Self = Self::for_messages(usize::MAX);

    pub const fn for_messages(messages: usize) -> Self {
        Self { messages, bytes: usize::MAX }
    }

    pub fn is_none(self) -> bool {
        self.messages == 0 || self.bytes == 0
    }
}

#[derive(Default)]
pub struct Commit {
    pub verdicts: Vec<(Delivery, Verdict)>,
    pub warnings: Vec<Error>,
    /// The sink can take no more, so the run ends.
    pub failure: Option<Error>,
}

impl Commit {
    /// The same verdict for all.
    fn of(deliveries: Vec<Delivery>, verdict: impl Fn() -> Verdict) -> Self {
        Self {
            verdicts: deliveries.into_iter().map(|delivery| (delivery, verdict())).collect(),
            ..Self::default()
        }
    }
}
