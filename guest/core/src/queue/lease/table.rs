//! Each delivery's state, from its receive to its end.

use super::{ById, Ending, Ticket};
use crate::{queue::api::Hold, time::Timestamp};
use std::{collections::VecDeque, rc::Rc, time::Duration};

/// The service's times are whole seconds, so an expiry is known only this well.
const EXPIRY_MARGIN: Duration = Duration::from_secs(2);

/// `T` is the message, which the table keeps until someone takes it.
pub struct LeaseTable<T> {
    held: ById<Lease<T>>,
    /// Apart from the held ones, and smaller, because an export keeps millions.
    kept: ById<Kept>,
    /// These three give the order of work. An entry whose delivery has moved on is skipped.
    arrivals: VecDeque<Ticket>,
    renewals: VecDeque<Ticket>,
    settlements: VecDeque<Ticket>,
    /// No renewal is due before this.
    next_renewal: Option<Duration>,
    counts: Counts,
}

enum State<T> {
    /// Received, and not yet taken.
    Waiting(T),
    /// With a stage, a sink or the caller.
    Delivering,
    /// Its fate is decided, and needs a request.
    Settling(Step),
}

struct Lease<T> {
    ticket: Ticket,
    state: State<T>,
    body: u64,
    hold: Hold,
    dequeue_count: u32,
    /// A request for it is in flight, or a renewal is queued.
    is_busy: bool,
    renew_at: Option<Duration>,
    /// Nobody else can have received it before then.
    hidden_until: Duration,
    expires: Timestamp,
    expires_at: Duration,
    replaced_a_body: bool,
}

struct Kept {
    body: u64,
    receipt: Box<str>,
    hidden_until_second: u32,
    dequeue_count: u32,
    release_at_end: bool,
    replaced_a_body: bool,
}

/// How many deliveries are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub waiting: usize,
    pub delivering: usize,
    pub settling: usize,
    /// Renewals that have fallen due, and those of them that are over, since the start.
    pub renewals_due: u64,
    pub renewals_over: u64,
}

/// One message of a receive's reply.
pub struct Arrival {
    pub id: Rc<str>,
    /// A hash of its stored text.
    pub body: u64,
    pub hold: Hold,
    pub dequeue_count: u32,
    pub renew_at: Option<Duration>,
    pub hidden_until: Duration,
    /// When it expires, by the service's clock and by ours.
    pub expires: Timestamp,
    pub expires_at: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    New,
    /// It is known under this id with another body. That delivery is lost, if it was still held.
    Changed(Option<Ticket>),
    /// Its lease lapsed and it came round again, with the newest receipt for what was delivered under its id.
    Again,
    /// The same, but the receipt is of no use to a caller: it is outdated, or the id has had two bodies.
    Stale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    Delete,
    /// Gives the message up, to show again after this many seconds.
    Release(u32),
    Keep {
        release_at_end: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Renew,
    Delete,
    Release(u32),
}

/// One request for one message.
pub struct Job {
    pub ticket: Ticket,
    pub step: Step,
    pub receipt: String,
    /// For a renewal or release.
    pub visibility: u32,
    /// A refusal then says nothing about the credentials or the service.
    pub is_near_expiry: bool,
    /// Whether a new receipt may be passed on under the message's id.
    pub is_only_body: bool,
    started: Duration,
}

/// What came of a [`Job`].
pub enum Answer {
    /// An update gives a new hold.
    Done(Option<Hold>),
    /// The message is gone or has another receipt, as of this time on the service's clock.
    NotOurs {
        at: Option<Timestamp>,
        may_have_applied: bool,
    },
    Failed {
        may_have_applied: bool,
    },
}

impl<T> Default for LeaseTable<T> {
    fn default() -> Self {
        let (held, kept, arrivals, renewals, settlements, next_renewal, counts) = Default::default();
        Self { held, kept, arrivals, renewals, settlements, next_renewal, counts }
    }
}

impl<T> LeaseTable<T> {
    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn kept(&self) -> usize {
        self.kept.len()
    }

    /// How many kept messages have shown again, although they were to stay hidden or not.
    pub fn lapsed(&self, now: Duration, release_at_end: bool) -> usize {
        let has_lapsed = |kept: &&Kept| u64::from(kept.hidden_until_second) <= now.as_secs();
        self.kept.values().filter(|kept| kept.release_at_end == release_at_end).filter(has_lapsed).count()
    }

    /// When [`Self::find_due_renewals`] will next find any.
    pub fn next_renewal(&self) -> Option<Duration> {
        self.next_renewal
    }

    /// The newest proof of holding a delivery.
    pub fn hold(&self, ticket: &Ticket) -> Option<&Hold> {
        self.held.get(ticket.id()).filter(|lease| lease.ticket == *ticket).map(|lease| &lease.hold)
    }

    /// Takes in a received message. `message` is called only if this is a new delivery.
    pub fn admit(&mut self, arrival: Arrival, message: impl FnOnce(Ticket) -> T) -> Admission {
        let known = match (self.held.get(&arrival.id), self.kept.get(&arrival.id)) {
            (Some(lease), _) => Some((lease.body, lease.dequeue_count, lease.replaced_a_body)),
            (None, Some(kept)) => Some((kept.body, kept.dequeue_count, kept.replaced_a_body)),
            (None, None) => None,
        };
        let admission = match known {
            None => Admission::New,
            // Replies can overtake one another. The count tells which receive was the later.
            Some((_, count, _)) if arrival.dequeue_count < count => return Admission::Stale,
            Some((body, _, replaced_a_body)) if body == arrival.body => {
                self.take_new_hold(arrival);
                return if replaced_a_body { Admission::Stale } else { Admission::Again };
            }
            Some(_) => Admission::Changed(self.forget_old_body(&arrival.id)),
        };
        let ticket = Ticket::new(arrival.id, arrival.dequeue_count);
        self.arrivals.push_back(ticket.clone());
        self.expect_renewal(arrival.renew_at);
        self.insert(Lease {
            state: State::Waiting(message(ticket.clone())),
            ticket,
            body: arrival.body,
            hold: arrival.hold,
            dequeue_count: arrival.dequeue_count,
            is_busy: false,
            renew_at: arrival.renew_at,
            hidden_until: arrival.hidden_until,
            expires: arrival.expires,
            expires_at: arrival.expires_at,
            replaced_a_body: admission != Admission::New,
        });
        admission
    }

    /// Hands out the message that has waited longest. It stays leased until its ticket is settled.
    pub fn take(&mut self) -> Option<T> {
        while let Some(ticket) = self.arrivals.pop_front() {
            let Some(lease) = find(&mut self.held, &ticket) else { continue };
            match std::mem::replace(&mut lease.state, State::Delivering) {
                State::Waiting(message) => {
                    self.counts.waiting -= 1;
                    self.counts.delivering += 1;
                    return Some(message);
                }
                other => lease.state = other,
            }
        }
        None
    }

    /// Decides the fate of a delivery that was taken. Fails if it has ended, or is decided already.
    pub fn settle(&mut self, ticket: &Ticket, settlement: Settlement) -> bool {
        let Some(lease) = find(&mut self.held, ticket) else { return false };
        if !matches!(lease.state, State::Delivering) {
            return false;
        }
        lease.state = State::Settling(match settlement {
            Settlement::Delete => Step::Delete,
            Settlement::Release(delay) => Step::Release(delay),
            Settlement::Keep { release_at_end } => {
                self.keep(ticket, release_at_end);
                return true;
            }
        });
        self.counts.delivering -= 1;
        self.counts.settling += 1;
        if !lease.is_busy {
            self.settlements.push_back(ticket.clone());
        }
        true
    }

    /// Gives up the kept messages, and the tickets of those that are to show again. They are settling.
    pub fn take_kept(&mut self) -> impl Iterator<Item = KeptMessage> + use<T> {
        let kept = std::mem::take(&mut self.kept).into_iter();
        kept.filter(|(_, kept)| kept.release_at_end).map(|(id, kept)| KeptMessage(id, kept))
    }

    /// Holds a kept message again, only to release it.
    pub fn release_kept(&mut self, KeptMessage(id, kept): KeptMessage) {
        let ticket = Ticket::new(id, kept.dequeue_count);
        self.settlements.push_back(ticket.clone());
        self.insert(Lease {
            ticket,
            state: State::Settling(Step::Release(0)),
            body: kept.body,
            hold: Hold { receipt: kept.receipt.into(), next_visible: None },
            dequeue_count: kept.dequeue_count,
            is_busy: false,
            renew_at: None,
            hidden_until: Duration::ZERO,
            expires: Timestamp::LAST,
            expires_at: Duration::MAX,
            replaced_a_body: kept.replaced_a_body,
        });
    }

    /// Queues a renewal for each lease that needs one.
    pub fn find_due_renewals(&mut self, now: Duration) {
        if self.next_renewal.take_if(|next| *next <= now).is_none() {
            return;
        }
        let mut next = None;
        for lease in self.held.values_mut() {
            let Some(renew_at) = lease.renew_at else { continue };
            if lease.is_busy || matches!(lease.state, State::Settling(_)) {
                continue;
            }
            if renew_at <= now {
                lease.is_busy = true;
                self.counts.renewals_due += 1;
                self.renewals.push_back(lease.ticket.clone());
            } else {
                next = Some(renew_at.min(next.unwrap_or(renew_at)));
            }
        }
        self.next_renewal = next;
    }

    /// The next renewal to send, for a lease of `visibility` seconds.
    pub fn start_renewal(&mut self, now: Duration, visibility: u32) -> Option<Job> {
        while let Some(ticket) = self.renewals.pop_front() {
            match find(&mut self.held, &ticket) {
                // Its fate was decided while it queued.
                Some(lease) if matches!(lease.state, State::Settling(_)) => {
                    lease.is_busy = false;
                    self.settlements.push_back(ticket);
                }
                Some(lease) => return Some(lease.start(Step::Renew, now, visibility)),
                None => {}
            }
            self.counts.renewals_over += 1;
        }
        None
    }

    /// The next delete or release to send.
    pub fn start_settlement(&mut self, now: Duration) -> Option<Job> {
        while let Some(ticket) = self.settlements.pop_front() {
            if let Some(lease) = find(&mut self.held, &ticket)
                && let State::Settling(step) = lease.state
            {
                let delay = if let Step::Release(delay) = step { delay } else { 0 };
                return Some(lease.start(step, now, delay));
            }
        }
        None
    }

    /// Applies what came of a job, and says if that has ended the delivery.
    pub fn finish(&mut self, job: &Job, answer: Answer, now: Duration) -> Option<Ending> {
        if job.step == Step::Renew {
            self.counts.renewals_over += 1;
        }
        let Some(lease) = find(&mut self.held, &job.ticket) else {
            // It was set aside during its renewal.
            if let (Answer::Done(Some(hold)), Some(kept)) = (answer, self.kept.get_mut(job.ticket.id()))
                && *kept.receipt == job.receipt
            {
                kept.receipt = hold.receipt.into();
            }
            return None;
        };
        lease.is_busy = false;
        if let Some(ending) = lease.apply(job, answer, now) {
            self.remove(job.ticket.id(), ending);
            return Some(ending);
        }
        let renew_at = lease.renew_at;
        match lease.state {
            State::Settling(_) => self.settlements.push_back(job.ticket.clone()),
            _ => self.expect_renewal(renew_at),
        }
        None
    }

    fn take_new_hold(&mut self, arrival: Arrival) {
        if let Some(lease) = self.held.get_mut(&arrival.id) {
            lease.hold = arrival.hold;
            lease.hidden_until = arrival.hidden_until;
            lease.dequeue_count = arrival.dequeue_count;
        } else if let Some(kept) = self.kept.get_mut(&arrival.id) {
            kept.receipt = arrival.hold.receipt.into();
            kept.hidden_until_second = nearest_second(arrival.hidden_until);
            kept.dequeue_count = arrival.dequeue_count;
        }
    }

    /// Gives the old body's ticket if its delivery is lost by that.
    fn forget_old_body(&mut self, id: &str) -> Option<Ticket> {
        self.kept.remove(id);
        if let State::Settling(Step::Release(_)) = self.held.get(id)?.state {
            self.remove(id, Ending::Released);
            return None;
        }
        self.remove(id, Ending::Lost).map(|lease| lease.ticket)
    }

    fn keep(&mut self, ticket: &Ticket, release_at_end: bool) {
        let Some(lease) = self.remove(ticket.id(), Ending::Kept) else { return };
        let kept = Kept {
            body: lease.body,
            receipt: lease.hold.receipt.into(),
            hidden_until_second: nearest_second(lease.hidden_until),
            dequeue_count: lease.dequeue_count,
            release_at_end,
            replaced_a_body: lease.replaced_a_body,
        };
        self.kept.insert(ticket.id().clone(), kept);
    }

    fn insert(&mut self, lease: Lease<T>) {
        *self.counts.of(&lease.state) += 1;
        self.held.insert(lease.ticket.id().clone(), lease);
    }

    fn remove(&mut self, id: &str, ending: Ending) -> Option<Lease<T>> {
        let lease = self.held.remove(id)?;
        *self.counts.of(&lease.state) -= 1;
        lease.ticket.end(ending);
        Some(lease)
    }

    fn expect_renewal(&mut self, at: Option<Duration>) {
        self.next_renewal = [self.next_renewal, at].into_iter().flatten().min();
    }
}

/// A kept message on its way to being released.
pub struct KeptMessage(Rc<str>, Kept);

impl<T> Lease<T> {
    fn start(&mut self, step: Step, now: Duration, visibility: u32) -> Job {
        self.is_busy = true;
        // Azure refuses to hide a message past its expiry.
        let life_left = self.expires_at.saturating_sub(now + EXPIRY_MARGIN).as_secs();
        Job {
            ticket: self.ticket.clone(),
            step,
            receipt: self.hold.receipt.clone(),
            visibility: u64::from(visibility).min(life_left.max(1)) as u32,
            is_near_expiry: life_left == 0,
            is_only_body: !self.replaced_a_body,
            started: now,
        }
    }

    fn apply(&mut self, job: &Job, answer: Answer, now: Duration) -> Option<Ending> {
        // Then its receipt is newer than any that this job used or was given.
        let was_received_again = self.hold.receipt != job.receipt;
        let length = Duration::from_secs(job.visibility.into());
        if job.step == Step::Renew {
            self.renew_at = Some(now + length / 4);
        }
        match (job.step, answer) {
            (Step::Delete, Answer::Done(_)) => Some(Ending::Deleted),
            (_, Answer::Done(_) | Answer::NotOurs { .. }) if was_received_again => None,
            (Step::Renew, Answer::Done(hold)) => {
                self.hold = hold?;
                self.hidden_until = job.started + length;
                self.renew_at = self.renew_at.max(Some(job.started + length / 2));
                None
            }
            // Either way it is out of our hands, as intended.
            (Step::Release(_), Answer::Done(_) | Answer::NotOurs { .. }) => Some(Ending::Released),
            (_, Answer::NotOurs { at, .. }) if self.has_expired(at, now) => Some(Ending::Expired),
            // Nobody else can have had it, so our own unanswered attempt deleted it.
            (Step::Delete, Answer::NotOurs { may_have_applied: true, .. }) if now < self.hidden_until => {
                Some(Ending::Deleted)
            }
            (_, Answer::NotOurs { .. }) => Some(Ending::Lost),
            (Step::Renew, Answer::Failed { may_have_applied }) => {
                // An unanswered renewal may have replaced the receipt, so a later "not found" would prove nothing.
                if may_have_applied {
                    self.hidden_until = Duration::ZERO;
                }
                None
            }
            (_, Answer::Failed { .. }) => Some(Ending::GivenUp),
        }
    }

    fn has_expired(&self, service_time: Option<Timestamp>, now: Duration) -> bool {
        match service_time {
            // A server may stamp its replies from a slightly stale clock.
            Some(time) => time.plus(Duration::from_secs(1)) >= self.expires,
            None => now + EXPIRY_MARGIN >= self.expires_at,
        }
    }
}

impl Counts {
    fn of<T>(&mut self, state: &State<T>) -> &mut usize {
        match state {
            State::Waiting(_) => &mut self.waiting,
            State::Delivering => &mut self.delivering,
            State::Settling(_) => &mut self.settling,
        }
    }
}

fn find<'a, T>(held: &'a mut ById<Lease<T>>, ticket: &Ticket) -> Option<&'a mut Lease<T>> {
    held.get_mut(ticket.id()).filter(|lease| lease.ticket == *ticket)
}

fn nearest_second(time: Duration) -> u32 {
    time.as_secs_f64().round() as u32
}
