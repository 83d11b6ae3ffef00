//! Running a queue into its caller, who gives a verdict on each message.

use super::{
    Queue,
    delivery::Verdict,
    export,
    lease::Ending,
    pipeline::Pipeline,
    plan::Plan,
    sink::CallerSink,
    source::{Report, Source},
};
use crate::{
    error::{Cause, Error, Kind, Result, within},
    tasks::Task,
};
use azconn_wit::{ReadOptions, StopReason};
use std::{cell::Cell, rc::Rc, time::Duration};

const MAX_NEXT: u32 = 65_536;

pub struct Reader {
    source: Rc<Source>,
    caller: Rc<CallerSink>,
    is_closing: Rc<Cell<bool>>,
    /// The last `next` said that no more messages would come.
    said_done: Cell<bool>,
    _work: Task<()>,
}

impl Reader {
    pub fn open(queue: Queue, options: &ReadOptions) -> Result<Self> {
        let source = Rc::new(Source::new(queue, Plan::for_reader(options)?));
        let (caller, is_closing) = (Rc::new(CallerSink::default()), Rc::new(Cell::new(false)));
        let pipeline = Pipeline::new(source.clone(), caller.clone())?;
        let supervisor = {
            let (source, is_closing) = (source.clone(), is_closing.clone());
            async move {
                source.changed.until(|| is_closing.get() && source.is_idle()).await;
                if source.plan.keeps() {
                    export::conclude(&source).await;
                }
            }
        };
        let _work = source.client().tasks.spawn(pipeline.run(supervisor));
        Ok(Self { source, caller, is_closing, said_done: Cell::new(false), _work })
    }

    /// With no wait, it waits for one reply. With a `max` of 0 it only reports.
    pub async fn next(&self, max: u32, wait: Duration) -> Result<Report> {
        self.check_open()?;
        within("max", Some(max), 0, MAX_NEXT)?;
        if max == 0 {
            self.source.client().within(wait, self.source.changed.until(|| self.is_closing.get())).await;
            return Ok(self.source.report(self.is_exhausted()));
        }
        // Asking again after the end means looking again.
        if self.said_done.take() {
            self.source.look_again();
        }
        self.wait_for_messages(max as usize, wait).await;
        let messages = self.caller.give(max as usize);
        self.source.changed.notify();
        self.said_done.set(self.is_exhausted());
        Ok(Report { messages, ..self.source.report(self.is_exhausted()) })
    }

    pub async fn ack(&self, ids: &[String]) -> Result<()> {
        self.answer(ids, Kind::Delete, || Verdict::Saved).await
    }

    pub async fn release(&self, ids: &[String]) -> Result<()> {
        self.answer(ids, Kind::Write, || Verdict::Returned).await
    }

    pub async fn fail(&self, ids: &[String]) -> Result<()> {
        self.answer(ids, Kind::Write, || Verdict::Failed).await
    }

    /// Fails with the errors that no batch has yet given, such as lost leases.
    pub async fn renew(&self) -> Result<()> {
        self.check_open()?;
        self.renew_due().await;
        Error::combine(self.source.take_errors()).map_or(Ok(()), Err)
    }

    pub async fn renew_due(&self) {
        self.source.renew_due().await;
    }

    pub async fn close(&self) -> Report {
        self.end().await;
        self.source.report(true)
    }

    /// Releases whatever is still held, and keeps the last report for `close`.
    pub async fn end(&self) {
        self.is_closing.set(true);
        self.source.cut_short(StopReason::Interrupted);
        self.caller.return_all();
        self.source.changed.until(|| self.source.is_closed()).await;
    }

    async fn wait_for_messages(&self, max: usize, wait: Duration) {
        let source = &self.source;
        let _demand = self.caller.want(max);
        source.changed.notify();
        let is_over = || self.caller.has_offer() || self.is_exhausted() || self.is_closing.get();
        if wait.is_zero() {
            let replies = source.seen().replies;
            let has_looked = || source.seen().replies > replies || source.is_pausing();
            source.changed.until(|| is_over() || (has_looked() && source.counts().waiting == 0)).await;
        } else {
            source.client().within(wait, source.changed.until(is_over)).await;
        }
    }

    /// Gives each message the verdict, and waits for what comes of that.
    async fn answer(&self, ids: &[String], kind: Kind, verdict: impl Fn() -> Verdict) -> Result<()> {
        self.check_open()?;
        self.source.try_afresh();
        let (mut tickets, mut errors) = (Vec::new(), Vec::new());
        for id in ids {
            match self.caller.answer(id, verdict()) {
                Some(ticket) if ticket.ending().is_none() => {
                    ticket.collect_errors();
                    tickets.push(ticket);
                }
                // It will not come again, which is all that any verdict could add.
                Some(ticket) if ticket.ending() == Some(Ending::Expired) => {}
                _ => {
                    let message = format!(
                        "message {id:?} is not held: its lease was lost, or it was dealt with already"
                    );
                    errors.push(Error::new(kind, Cause::Changed, message).about(id));
                }
            }
        }
        self.source.changed.notify();
        for ticket in tickets {
            self.source.changed.until(|| ticket.ending().is_some()).await;
            errors.extend(ticket.take_errors());
        }
        Error::combine(errors).map_or(Ok(()), Err)
    }

    fn is_exhausted(&self) -> bool {
        self.source.is_exhausted() && !self.caller.has_offer()
    }

    fn check_open(&self) -> Result<()> {
        if self.is_closing.get() {
            return Err(Error::new(
                Kind::Read,
                Cause::Closed,
                "the reader or its connection is closed; open another",
            ));
        }
        Ok(())
    }
}
