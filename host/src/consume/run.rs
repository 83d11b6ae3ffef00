//! One run of `consume`: take messages for the free slots, start their handlers, pass on the verdicts.
//!
//! The three overlap. A slot is free as soon as its handler returns, whatever becomes of the delete.

use super::{ConsumeOptions, Handling, StopToken, Verdict, report::Report};
use crate::{aio, runtime};
use azconn_wit::{Batch, Cause, Error, Kind, Message, QueueSummary, ReadOptions, Result};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use std::{future::poll_fn, mem, task::Poll, time::Duration};
use tokio::time::{Interval, MissedTickBehavior};

/// How long one `next` waits for a message, and so how soon an idle run notices its stop token.
const WAIT_MS: u32 = 100;
/// How often the reader is asked for its problems while no message is wanted.
const REPORT_EVERY: Duration = Duration::from_millis(250);
/// No more is taken while this many verdicts wait for Azure, which bounds memory and repeated work.
const MAX_UNSETTLED: usize = 4096;
/// The most that a reader gives at once.
const MAX_NEXT: usize = 65_536;

/// A group is large enough to make its handler's call cheap, and small enough to be held twice over.
const MAX_GROUP: usize = 256;
const GROUP_BYTES: usize = 1 << 20;
/// Until the size of the messages is known, they may be of the largest that Azure takes.
const FIRST_GROUP: usize = GROUP_BYTES / (64 << 10);

/// How many messages one call of the handler gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Singly,
    InGroups,
}

/// A handler that is under way, or waiting for a thread.
pub struct Started<F> {
    pub handling: F,
    pub shortage: Option<Shortage>,
}

/// No more than `slots` handlers can run at once, because of `error`.
pub struct Shortage {
    pub slots: usize,
    pub error: Error,
}

/// What is kept of a message while its handler has it.
struct Delivery {
    id: String,
    attempt: u32,
}

/// Something that the run was waiting for.
enum Step {
    Taken(Result<Batch>),
    Handled(Vec<Delivery>, Handling),
    Settled(usize, Result<()>),
    ReportDue,
}

/// The ids that have a verdict which the reader has not been told.
#[derive(Default)]
struct Verdicts {
    handled: Vec<String>,
    failed: Vec<String>,
    untried: Vec<String>,
}

struct Run<'a> {
    reader: &'a aio::Reader,
    stop: &'a StopToken,
    report: Report<'a>,
    follows: bool,
    grouping: Grouping,
    group_size: usize,
    slots: usize,
    /// The calls on the reader that are under way.
    calls: FuturesUnordered<BoxFuture<'a, Step>>,
    /// Whether one of those is a `next`.
    taking: bool,
    /// Whether the reader has said that no more will come.
    exhausted: bool,
    verdicts: Verdicts,
    unsettled: usize,
}

/// Runs the handlers that `start` starts, until the queue is empty or the run is stopped.
pub async fn consume<F: Future<Output = Handling>>(
    connection: &aio::Connection,
    queue: &str,
    read: &ReadOptions,
    options: &ConsumeOptions,
    grouping: Grouping,
    start: impl FnMut(Vec<Message>) -> Started<F>,
) -> Result<QueueSummary> {
    let (slots, timer) = (options.slots()?, report_timer()?);
    let reader = connection.open_queue(queue, read).await?;
    let mut run = Run {
        reader: &reader,
        stop: &options.stop,
        report: Report::new(queue, options.on_progress.as_ref()),
        follows: read.follow == Some(true),
        grouping,
        group_size: if grouping == Grouping::Singly { 1 } else { FIRST_GROUP },
        slots,
        calls: FuturesUnordered::new(),
        taking: false,
        exhausted: false,
        verdicts: Verdicts::default(),
        unsettled: 0,
    };
    run.work(start, timer).await;
    match reader.close().await {
        Ok(last) => run.report.update(last.summary, last.problems),
        Err(error) => run.report.fail(error),
    }
    run.report.finish()
}

/// It belongs to the library's runtime, so that the caller needs none.
fn report_timer() -> Result<Interval> {
    let _entered = runtime::shared()?.enter();
    let mut timer = tokio::time::interval(REPORT_EVERY);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer.reset();
    Ok(timer)
}

impl<'a> Run<'a> {
    async fn work<F: Future<Output = Handling>>(
        &mut self,
        mut start: impl FnMut(Vec<Message>) -> Started<F>,
        mut timer: Interval,
    ) {
        let mut running = FuturesUnordered::new();
        loop {
            self.settle();
            let wanted = self.wanted(running.len());
            if wanted > 0 {
                self.take(wanted, WAIT_MS);
            }
            if running.is_empty() && self.calls.is_empty() {
                return;
            }
            // All that is ready is gathered first, so that verdicts go to the reader together.
            let steps = poll_fn(|cx| {
                let mut steps = Vec::new();
                while let Poll::Ready(Some(step)) = running.poll_next_unpin(cx) {
                    steps.push(step);
                }
                while let Poll::Ready(Some(step)) = self.calls.poll_next_unpin(cx) {
                    steps.push(step);
                }
                if timer.poll_tick(cx).is_ready() {
                    steps.push(Step::ReportDue);
                }
                if steps.is_empty() { Poll::Pending } else { Poll::Ready(steps) }
            });
            for step in steps.await {
                match step {
                    Step::Taken(batch) => {
                        for group in self.taken(batch) {
                            let deliveries = group.iter().map(Delivery::of).collect();
                            let Started { handling, shortage } = start(group);
                            running.push(handling.map(|handling| Step::Handled(deliveries, handling)));
                            if let Some(shortage) = shortage {
                                self.make_do(shortage);
                            }
                        }
                    }
                    Step::Handled(deliveries, handling) => self.handled(deliveries, handling),
                    Step::Settled(count, outcome) => self.settled(count, outcome),
                    Step::ReportDue => self.ask_for_report(running.len()),
                }
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.stop.is_stopped() || self.report.has_failed()
    }

    /// How many messages to ask for now.
    fn wanted(&self, running: usize) -> usize {
        if self.taking || self.exhausted || self.is_stopping() || self.unsettled >= MAX_UNSETTLED {
            return 0;
        }
        (self.slots.saturating_sub(running) * self.group_size).min(MAX_NEXT)
    }

    fn take(&mut self, max: usize, wait_ms: u32) {
        self.taking = true;
        self.calls.push(self.reader.next(max as u32, wait_ms).map(Step::Taken).boxed());
    }

    /// A refused renewal should be heard of while its handler still runs.
    fn ask_for_report(&mut self, running: usize) {
        if !self.taking && self.wanted(running) == 0 {
            self.take(0, 1);
        }
    }

    /// Gives the groups that handlers are to get.
    fn taken(&mut self, batch: Result<Batch>) -> Vec<Vec<Message>> {
        self.taking = false;
        let mut messages = Vec::new();
        match batch {
            Ok(batch) => {
                self.exhausted |= batch.done;
                self.report.update(batch.summary, batch.problems);
                messages = batch.messages;
            }
            Err(error) => self.report.fail(error),
        }
        self.report.tell();
        // Closing the reader releases these.
        if self.is_stopping() {
            return Vec::new();
        }
        let largest = messages.iter().map(|message| message.body().len()).max();
        let mut groups = Vec::new();
        let mut messages = messages.into_iter();
        while messages.len() > 0 {
            groups.push(messages.by_ref().take(self.group_size).collect());
        }
        if let (Grouping::InGroups, Some(largest)) = (self.grouping, largest) {
            self.group_size = (GROUP_BYTES / largest.max(1)).clamp(1, MAX_GROUP);
        }
        groups
    }

    fn make_do(&mut self, Shortage { slots, error }: Shortage) {
        if slots == 0 {
            self.report.fail(error);
        } else if slots < self.slots {
            let context = format!("only {slots} of {} handlers will run at once", self.slots);
            self.report.add_problem(error.context(context).warning());
            self.slots = slots;
        }
    }

    fn handled(&mut self, deliveries: Vec<Delivery>, Handling { verdict, stop }: Handling) {
        for Delivery { id, attempt } in deliveries {
            match &verdict {
                Verdict::Handled => self.verdicts.handled.push(id),
                Verdict::Untried => self.verdicts.untried.push(id),
                Verdict::Failed(reason) => {
                    let message = format!("message {id:?} failed on attempt {attempt}: {reason}");
                    self.report
                        .add_problem(Error::new(Kind::Read, Cause::Refused, message).about(&id).warning());
                    self.verdicts.failed.push(id);
                }
            }
        }
        if let Some(error) = stop {
            self.report.fail(error);
        }
    }

    /// Tells the reader the new verdicts, and does not wait for it.
    fn settle(&mut self) {
        let Verdicts { handled, failed, untried } = mem::take(&mut self.verdicts);
        let reader = self.reader;
        self.pass_on(handled.len(), async move { reader.ack(&handled).await });
        self.pass_on(failed.len(), async move { reader.fail(&failed).await });
        self.pass_on(untried.len(), async move { reader.release(&untried).await });
    }

    fn pass_on(&mut self, count: usize, call: impl Future<Output = Result<()>> + Send + 'a) {
        if count > 0 {
            self.unsettled += count;
            self.calls.push(call.map(move |outcome| Step::Settled(count, outcome)).boxed());
        }
    }

    fn settled(&mut self, count: usize, outcome: Result<()>) {
        self.unsettled -= count;
        let Err(problem) = outcome else { return };
        // A follower is still there when the outage ends and the message comes again.
        let may_pass = matches!(problem.cause, Cause::Throttled | Cause::TimedOut | Cause::Unavailable);
        let comes_again = may_pass && self.follows && !self.is_stopping();
        self.report.add_problem(if comes_again { problem.warning() } else { problem });
    }
}

impl Delivery {
    fn of(message: &Message) -> Self {
        Self { id: message.id.clone(), attempt: message.dequeue_count }
    }
}
