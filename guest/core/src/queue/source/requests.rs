//! Keeping a source's receives, renewals, deletes and releases in flight.
//!
//! Each kind has a pool of its own, and the limiter serves them in the order of asking.

use super::{Phase, Source, intake::Receive};
use crate::{
    client::{Failure, Pool},
    error::Result,
    queue::{
        api::{Hold, MAX_BATCH, Messages},
        lease::{Job, Step},
        sink::Room,
    },
    rest::Lane,
};
use futures_util::{FutureExt, future::LocalBoxFuture};
use std::{
    convert::Infallible,
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

/// A renewal starts halfway through a lease. Waiting for a quarter of it leaves time for another try.
const LEASES_PER_PATIENCE: u32 = 4;
const MIN_PATIENCE: Duration = Duration::from_secs(1);
/// A delete or release that is given up too soon costs nothing, since it can be repeated.
const MAX_SETTLING_PATIENCE: Duration = Duration::from_secs(5);

struct Requests<'a> {
    source: &'a Source,
    receives: Pool<'a, (Receive, Result<Messages>)>,
    renewals: Pool<'a, (Job, Result<Option<Hold>, Failure>)>,
    settlements: Pool<'a, (Job, Result<Option<Hold>, Failure>)>,
    alarm: Option<(Duration, LocalBoxFuture<'static, ()>)>,
}

impl Source {
    /// Makes the source's requests for as long as it is polled. `room` is what its sink could take now.
    pub async fn run(&self, room: impl Fn() -> Room) -> Infallible {
        let client = self.client();
        let mut requests = Requests {
            source: self,
            receives: client.pool(Lane::Small),
            renewals: client.pool(Lane::Small),
            settlements: client.pool(Lane::Small),
            alarm: None,
        };
        poll_fn(|cx| {
            loop {
                requests.apply_replies(cx);
                // A new request has to be polled once, to be sent.
                let has_started = requests.start(room());
                if !has_started && requests.poll_alarm(cx).is_pending() {
                    self.changed.watch(cx);
                    return Poll::Pending;
                }
            }
        })
        .await
    }
}

impl<'a> Requests<'a> {
    fn apply_replies(&mut self, cx: &mut Context) {
        for pool in [&mut self.settlements, &mut self.renewals] {
            while let Some((job, outcome)) = pool.poll_ended(cx) {
                self.source.apply_answer(&job, outcome);
            }
        }
        while let Some((receive, reply)) = self.receives.poll_ended(cx) {
            self.source.apply_receive(receive, reply);
        }
        if self.patience_ends().is_some_and(|end| self.source.now() >= end) {
            self.receives = self.source.client().pool(Lane::Small);
            self.source.change(|state| state.intake.forget_receives());
        }
    }

    /// Starts what is wanted, and says whether there was any.
    fn start(&mut self, room: Room) -> bool {
        let (source, now) = (self.source, self.source.now());
        let mut has_started = false;
        while self.renewals.has_room()
            && let Some(job) = source.next_renewal(now)
        {
            has_started = true;
            if source.is_worth_sending(&job) {
                self.renewals.push(source.send(job));
            }
        }
        while let Some(receive) = source.next_receive(now, room) {
            has_started = true;
            self.receives.push(async move {
                let reply = source.queue.receive(receive.asked, receive.visibility).await;
                (receive, reply)
            });
        }
        while self.settlements.has_room()
            && let Some(job) = source.next_settlement(now)
        {
            has_started = true;
            if source.is_worth_sending(&job) {
                self.settlements.push(source.send(job));
            }
        }
        has_started
    }

    /// Ready when something falls due that no reply would announce.
    fn poll_alarm(&mut self, cx: &mut Context) -> Poll<()> {
        let (source, state) = (self.source, self.source.state.borrow());
        let resume = state.intake.resumes_after(source.now());
        // With no room for it, a renewal that is due waits for a reply instead.
        let renewal = state.table.next_renewal().filter(|_| self.renewals.has_room());
        let due = [renewal, resume, self.patience_ends()].into_iter().flatten().min();
        self.alarm.take_if(|(set_for, _)| Some(*set_for) != due);
        let Some(due) = due else { return Poll::Pending };
        let (_, timer) = self
            .alarm
            .get_or_insert_with(|| (due, source.client().effects.sleep_until(source.started + due)));
        std::task::ready!(timer.poll_unpin(cx));
        self.alarm = None;
        Poll::Ready(())
    }

    fn patience_ends(&self) -> Option<Duration> {
        match self.source.state.borrow().phase {
            Phase::CutShort { patience_ends, .. } if !self.receives.is_empty() => Some(patience_ends),
            _ => None,
        }
    }
}

impl Source {
    fn next_renewal(&self, now: Duration) -> Option<Job> {
        let mut state = self.state.borrow_mut();
        let (visibility, over) = (state.intake.visibility, state.table.counts().renewals_over);
        state.table.find_due_renewals(now);
        let job = state.table.start_renewal(now, visibility);
        if state.table.counts().renewals_over != over {
            self.changed.notify();
        }
        job
    }

    fn next_settlement(&self, now: Duration) -> Option<Job> {
        self.state.borrow_mut().table.start_settlement(now)
    }

    fn next_receive(&self, now: Duration, room: Room) -> Option<Receive> {
        let mut state = self.state.borrow_mut();
        if state.phase != Phase::Receiving {
            return None;
        }
        let counts = state.table.counts();
        let window = self.client().limiter.window(Lane::Small);
        // Each receive would replace the receipts of the deletes that wait, and none would ever succeed.
        if state.intake.is_repeating && counts.settling >= self.client().limiter.fan_out(Lane::Small) {
            return None;
        }
        // A sink that would take anything is offered what one round of deletes can deal with.
        let demand = if room.messages == usize::MAX { window.max(MAX_BATCH as usize) } else { room.messages };
        let backlog = counts.settling.saturating_sub(self.enough_settling());
        state.intake.start(now, demand, counts.waiting, backlog, &self.client().budget)
    }

    async fn send(&self, job: Job) -> (Job, Result<Option<Hold>, Failure>) {
        let lease = Duration::from_secs(self.state.borrow().intake.visibility.into());
        let patience = MIN_PATIENCE.max(lease / LEASES_PER_PATIENCE);
        let patience =
            Some(if job.step == Step::Renew { patience } else { patience.min(MAX_SETTLING_PATIENCE) });
        let (id, receipt) = (job.ticket.id(), &job.receipt);
        let outcome = match job.step {
            Step::Delete => self.queue.remove(id, receipt, patience).await.map(|()| None),
            // Boxed, so that the far more common delete does not carry its size.
            Step::Renew | Step::Release(_) => {
                Box::pin(self.queue.update(id, receipt, job.visibility, None, patience)).await.map(Some)
            }
        };
        (job, outcome)
    }
}
