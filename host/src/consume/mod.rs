//! Running the application's handler for each message of a queue.
//!
//! The guest's reader owns the leases and all that protects a message. This only feeds it verdicts.

mod options;
mod report;
mod run;
mod threads;

pub use options::{ConsumeOptions, Handling, OnProgress, StopToken, Verdict};

use crate::{Connection, aio, runtime};
use azconn_wit::{Message, QueueSummary, ReadOptions, Result};
use futures_util::FutureExt;
use run::{Grouping, Started};
use std::{panic::AssertUnwindSafe, thread};
use threads::Threads;

impl Connection {
    /// Calls `handler` with each message, and gives the summary once the queue is empty.
    ///
    /// A message is deleted when its handler succeeds. If the handler fails or panics, the message comes
    /// back later, and in the end moves to the poison queue. Its lease is renewed meanwhile. Handlers run on
    /// threads of their own, and only as many messages are received as there are handlers free, unless
    /// `read_ahead` says more.
    ///
    /// ```no_run
    /// # use azconn::*;
    /// # fn work(connection: &Connection) -> Result<()> {
    /// let options = ConsumeOptions { handlers: Some(8), ..Default::default() };
    /// let summary = connection.consume("orders", &ReadOptions::default(), &options, |message| {
    ///     std::fs::write(&message.id, message.body())
    /// })?;
    /// println!("{} handled, {} failed", summary.deleted, summary.failed);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// The run's first error, with the counts in its `done`: for example a delete that was refused, or the
    /// error of [`Verdict::and_stop`]. A handler that fails is not an error, but one of the summary's `warnings`.
    pub fn consume<H: Into<Handling>>(
        &self,
        queue: &str,
        read: &ReadOptions,
        options: &ConsumeOptions,
        handler: impl Fn(&Message) -> H + Sync,
    ) -> Result<QueueSummary> {
        self.consume_on_threads(queue, read, options, Grouping::Singly, &|group| handler(&group[0]).into())
    }

    /// [`consume`](Self::consume) with one verdict for a group, of up to 256 messages or about 1 MiB.
    ///
    /// It suits a handler that writes many messages as cheaply as one. For speed, set `read_ahead` too.
    pub fn consume_groups<H: Into<Handling>>(
        &self,
        queue: &str,
        read: &ReadOptions,
        options: &ConsumeOptions,
        handler: impl Fn(&[Message]) -> H + Sync,
    ) -> Result<QueueSummary> {
        self.consume_on_threads(queue, read, options, Grouping::InGroups, &|group| handler(group).into())
    }

    fn consume_on_threads(
        &self,
        queue: &str,
        read: &ReadOptions,
        options: &ConsumeOptions,
        grouping: Grouping,
        handler: threads::Handler,
    ) -> Result<QueueSummary> {
        self.0.link().check_may_block()?;
        thread::scope(|scope| {
            let mut threads = Threads::new(scope, handler, &options.stop);
            let start = |group| threads.start(group);
            runtime::block_on(run::consume(&self.0, queue, read, options, grouping, start))
        })
    }
}

impl aio::Connection {
    /// The async form of [`Connection::consume`]. The handlers run concurrently within the calling task.
    ///
    /// Dropping the future drops them, and releases their messages.
    pub async fn consume<F: Future<Output: Into<Handling>>>(
        &self,
        queue: &str,
        read: &ReadOptions,
        options: &ConsumeOptions,
        handler: impl Fn(Message) -> F,
    ) -> Result<QueueSummary> {
        let handler = &handler;
        let start = |mut group: Vec<Message>| in_task(async move { handler(group.swap_remove(0)).await });
        run::consume(self, queue, read, options, Grouping::Singly, start).await
    }

    /// The async form of [`Connection::consume_groups`].
    pub async fn consume_groups<F: Future<Output: Into<Handling>>>(
        &self,
        queue: &str,
        read: &ReadOptions,
        options: &ConsumeOptions,
        handler: impl Fn(Vec<Message>) -> F,
    ) -> Result<QueueSummary> {
        let handler = &handler;
        let start = |group| in_task(async move { handler(group).await });
        run::consume(self, queue, read, options, Grouping::InGroups, start).await
    }
}

/// Runs a handler as part of the task that awaits `consume`, and catches its panic.
fn in_task(handler: impl Future<Output: Into<Handling>>) -> Started<impl Future<Output = Handling>> {
    let caught = AssertUnwindSafe(handler).catch_unwind();
    let handling = caught.map(|outcome| outcome.map_or_else(Handling::of_panic, Into::into));
    Started { handling, shortage: None }
}
