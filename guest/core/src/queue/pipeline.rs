//! Receive, deliver and settle, joined. This is the only path from a message to its delete.

use super::{
    Queue,
    delivery::{Delivery, Verdict},
    lease::{Settlement, Ticket},
    plan::Afterwards,
    sink::{Commit, QueueSink, Sink},
    source::Source,
    stage::{Stage, stages},
};
use crate::error::{Error, Result};
use azconn_wit::{Fate, StopReason};
use futures_util::future::{join4, select};
use std::{cell::Cell, convert::Infallible, pin::pin, rc::Rc};

/// A failed message shows again after 2, 4, 8 and so on seconds, up to this.
const MAX_RETRY_DELAY: u32 = 600;

pub struct Pipeline {
    source: Rc<Source>,
    stages: Vec<Box<dyn Stage>>,
    main: Outlet,
    /// For a plan with poison rules. A queue with a very long name has no room for the usual suffix.
    poison: Option<Result<Outlet>>,
}

/// A sink, and how many deliveries it still has to answer for.
struct Outlet {
    sink: Rc<dyn Sink>,
    unanswered: Cell<usize>,
}

impl Pipeline {
    pub fn new(source: Rc<Source>, sink: Rc<dyn Sink>) -> Result<Self> {
        let Source { queue, plan, .. } = &*source;
        let poison_queue = match plan.poison.as_ref().map(|rules| &rules.queue) {
            Some(Some(name)) if *name == *queue.name => {
                return Err(Error::invalid("a queue cannot be its own poison queue; name another"));
            }
            Some(Some(name)) => Some(Ok(Queue::new(queue.client.clone(), name)?)),
            Some(None) => Some(queue.poison_queue()),
            None => None,
        };
        let poison = poison_queue.map(|queue| Ok(Outlet::new(Rc::new(QueueSink::for_poison(queue?)))));
        Ok(Self { stages: stages(plan), main: Outlet::new(sink), poison, source })
    }

    /// Moves messages until `supervisor` ends, then winds down and closes the source.
    pub async fn run(self, supervisor: impl Future<Output = ()>) {
        let poison = async {
            if let Some(Ok(poison)) = &self.poison {
                self.settle(poison).await;
            }
        };
        let receive = self.source.run(|| self.main.sink.room());
        let flow = join4(receive, self.deliver(), self.settle(&self.main), poison);
        let course = async {
            supervisor.await;
            self.wind_down().await;
        };
        select(pin!(flow), pin!(course)).await;
        self.source.close();
    }

    /// Takes messages from the source, through the stages, to the sink.
    async fn deliver(&self) -> Infallible {
        loop {
            let mut deliveries = self.source.changed.find(|| self.take()).await;
            for stage in &self.stages {
                let verdicts = stage.apply(&mut deliveries).await;
                if stage.is_satisfied() {
                    self.source.cut_short(StopReason::MaxReached);
                }
                for (delivery, verdict) in std::mem::take(&mut deliveries).into_iter().zip(verdicts) {
                    match verdict {
                        Some(verdict) => self.apply(delivery, verdict),
                        None => deliveries.push(delivery),
                    }
                }
            }
            self.write(&self.main, deliveries);
        }
    }

    fn take(&self) -> Option<Vec<Delivery>> {
        if self.source.is_exhausted() {
            self.main.sink.flush();
        }
        self.source.take(self.main.sink.room())
    }

    /// Has a sink commit what it was given, and acts on what it says.
    async fn settle(&self, outlet: &Outlet) -> Infallible {
        loop {
            self.source.changed.until(|| outlet.unanswered.get() > 0).await;
            let commit = outlet.sink.commit().await;
            outlet.unanswered.set(outlet.unanswered.get() - commit.verdicts.len());
            self.apply_commit(commit);
        }
    }

    async fn wind_down(&self) {
        let source = &self.source;
        source.cut_short(StopReason::Interrupted);
        let outlets = || [&self.main].into_iter().chain(self.poison.iter().flatten());
        source
            .changed
            .until(|| source.is_idle() && outlets().all(|outlet| outlet.unanswered.get() == 0))
            .await;
        let has_failed = source.stop_reason() == Some(StopReason::Failed);
        self.apply_commit(self.main.sink.close(has_failed).await);
        source.wind_down().await;
        if source.reached_the_end() && !source.plan.keeps() {
            self.count_remaining().await;
        }
    }

    /// After finding the queue empty, says whether it truly is.
    async fn count_remaining(&self) {
        let remaining = self.source.queue.estimate().await.ok();
        self.source.count(|summary| summary.remaining = remaining);
        let skipped = self.source.count(|summary| summary.skipped.unwrap_or(0));
        if let Some(remaining @ 1..) = remaining.map(|remaining| remaining.saturating_sub(skipped)) {
            self.source.report_warning(self.source.problem(format!(
                "about {remaining} messages remain. They are hidden (by another consumer, a delay, or a run that \
                 was killed), new, undeliverable, or expired and still counted; \
                 run again once their visibility timeout has passed"
            )));
        }
    }

    fn write(&self, outlet: &Outlet, deliveries: Vec<Delivery>) {
        outlet.unanswered.set(outlet.unanswered.get() + deliveries.len());
        outlet.sink.write(deliveries);
        self.source.changed.notify();
    }

    pub fn apply_commit(&self, commit: Commit) {
        for warning in commit.warnings {
            self.source.report_warning(warning);
        }
        if let Some(failure) = commit.failure {
            self.source.fail(failure);
        }
        for (delivery, verdict) in commit.verdicts {
            self.apply(delivery, verdict);
        }
        self.source.changed.notify();
    }

    fn apply(&self, delivery: Delivery, verdict: Verdict) {
        let (source, ticket) = (&self.source, &delivery.ticket);
        match verdict {
            Verdict::Saved => {
                let settlement = match source.plan.afterwards {
                    Afterwards::Delete => Settlement::Delete,
                    Afterwards::Keep { release_at_end } => Settlement::Keep { release_at_end },
                };
                if source.settle(ticket, settlement) {
                    source.count(|summary| summary.delivered += 1);
                }
            }
            Verdict::SavedAsPoison(copy_id) => {
                source.count(|summary| summary.poisoned += 1);
                source.emit_outcome(ticket, Fate::Poisoned, None, Some(copy_id));
                source.settle(ticket, Settlement::Delete);
            }
            Verdict::NotChosen => {
                source.count(|summary| *summary.skipped.get_or_insert(0) += 1);
                source.settle(ticket, Settlement::Keep { release_at_end: true });
            }
            Verdict::Returned => {
                source.settle(ticket, Settlement::Release(0));
            }
            Verdict::Postponed(error) => self.postpone(ticket, error),
            // The message is no longer ours to count against.
            Verdict::Failed | Verdict::Undeliverable(_) | Verdict::Condemned(_)
                if ticket.ending().is_some() => {}
            Verdict::Failed => self.retry_or_poison(delivery, None),
            Verdict::Condemned(reason) => self.retry_or_poison(delivery, Some(&reason)),
            Verdict::Undeliverable(error) => self.set_aside(delivery, error),
        }
    }

    fn postpone(&self, ticket: &Ticket, error: Error) {
        if self.source.plan.follow && error.may_pass() {
            self.source.report_warning(error.about(&**ticket.id()));
        } else {
            self.source.report_error_of(ticket, error);
        }
        self.source.settle(ticket, Settlement::Release(self.source.plan.visibility));
    }

    fn retry_or_poison(&self, delivery: Delivery, reason: Option<&str>) {
        let (source, ticket) = (&self.source, &delivery.ticket);
        source.count(|summary| summary.failed += 1);
        source.emit_outcome(ticket, Fate::Failed, reason, None);
        match &self.poison {
            Some(Ok(poison)) if delivery.text_for_poison.is_some() => self.write(poison, vec![delivery]),
            Some(Err(unnamed)) if delivery.text_for_poison.is_some() => {
                let error = unnamed.clone().context("a failed message stays, for want of a `poison-queue`");
                source.report_error_of(ticket, error);
                source.settle(ticket, Settlement::Release(MAX_RETRY_DELAY));
            }
            _ => {
                let delay = MAX_RETRY_DELAY.min(2u32.saturating_pow(ticket.dequeue_count()));
                source.settle(ticket, Settlement::Release(delay));
            }
        }
    }

    /// A message that cannot be delivered counts as one that failed, so that it reaches the poison queue in time.
    fn set_aside(&self, delivery: Delivery, error: Error) {
        let source = &self.source;
        let (reason, mut error) = (error.message.clone(), error.about(&**delivery.ticket.id()));
        let is_at_limit = delivery.text_for_poison.is_some();
        error.message +=
            if is_at_limit { ". It goes to the poison queue" } else { ". It stays in the queue" };
        // Failures are a worker's daily business.
        let is_worker = source.plan.follow && self.poison.is_some();
        if is_worker {
            source.report_warning(error)
        } else {
            source.report_error(error)
        }
        if is_worker || is_at_limit {
            return self.retry_or_poison(delivery, Some(&reason));
        }
        // It stays hidden until the end, or it would come round for ever.
        source.count(|summary| summary.failed += 1);
        source.emit_outcome(&delivery.ticket, Fate::Failed, Some(&reason), None);
        source.settle(&delivery.ticket, Settlement::Keep { release_at_end: true });
    }
}

impl Outlet {
    fn new(sink: Rc<dyn Sink>) -> Self {
        Self { sink, unanswered: Cell::new(0) }
    }
}
