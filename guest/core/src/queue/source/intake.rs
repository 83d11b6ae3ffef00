//! When to receive, how many to ask for, and when the queue has been read to its end.

use crate::{
    client::{Budget, Rate, Reservation},
    queue::{
        api::{MAX_BATCH, MAX_VISIBILITY},
        plan::Plan,
    },
};
use azconn_wit::StopReason;
use std::time::Duration;

/// Each brings 32 messages, so this many keep the widest window of deletes busy.
const MAX_RECEIVES: u32 = 12;
/// A body is also in a reply or a sink's buffer for part of its way.
pub const MEMORY_PER_BYTE: usize = 3;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const FIRST_IDLE_PAUSE: Duration = Duration::from_millis(100);
const MAX_IDLE_PAUSE: Duration = Duration::from_secs(10);
/// Azure's order is only roughly first in, first out, so one reply of newcomers proves little.
const NEWCOMER_REPLIES_TO_STOP: u32 = 4;
/// One reply of mostly repeats may be due to one stall.
const REPEAT_REPLIES_TO_LENGTHEN: u32 = 2;

pub struct Intake {
    /// The lease that receives ask for, in seconds.
    pub visibility: u32,
    /// The last reply held messages whose lease had lapsed.
    pub is_repeating: bool,
    follow: bool,
    /// Messages that may still be taken, under `max`.
    left: u64,
    batch: Option<u32>,
    read_ahead: u32,
    /// Receives in flight, and the messages that they ask for.
    receives: u32,
    asked: u32,
    /// Grows while replies are full, so that a short queue costs few requests.
    parallel: u32,
    /// The size that messages have lately had.
    message_bytes: usize,
    finished: Rate,
    idle_pause: Duration,
    resume_at: Duration,
    newcomer_replies: u32,
    repeat_replies: u32,
    /// A longer lease cannot be judged before it has had time to lapse.
    lease_untested_until: Duration,
}

/// A receive in flight.
pub struct Receive {
    pub asked: u32,
    pub visibility: u32,
    pub started: Duration,
    _memory: Reservation,
}

/// What one reply held.
#[derive(Default)]
pub struct Brought {
    /// New messages that were in the queue at the start.
    pub from_start: u32,
    /// New messages that were added since.
    pub newcomers: u32,
    /// Messages whose lease lapsed, so that they came round again.
    pub repeats: u32,
    pub bytes: usize,
}

impl Intake {
    pub fn new(plan: &Plan) -> Self {
        Self {
            visibility: plan.visibility,
            is_repeating: false,
            follow: plan.follow,
            // Finding the chosen messages may take any number of others.
            left: plan.max.filter(|_| plan.choice.is_none()).unwrap_or(u64::MAX),
            batch: plan.batch.or(plan.choice.as_ref().map(|_| MAX_BATCH)),
            read_ahead: plan.read_ahead,
            receives: 0,
            asked: 0,
            parallel: 1,
            message_bytes: MAX_MESSAGE_BYTES,
            finished: Rate::default(),
            idle_pause: FIRST_IDLE_PAUSE,
            resume_at: Duration::ZERO,
            newcomer_replies: 0,
            repeat_replies: 0,
            lease_untested_until: Duration::ZERO,
        }
    }

    pub fn receives(&self) -> u32 {
        self.receives
    }

    /// The end of the pause after an empty reply, if that lies ahead.
    pub fn resumes_after(&self, now: Duration) -> Option<Duration> {
        Some(self.resume_at).filter(|at| *at > now)
    }

    /// Books a receive, if one is wanted. The sink could take `demand` messages, `waiting` are
    /// here already, and `backlog` more than the window needs are still to be deleted.
    pub fn start(
        &mut self,
        now: Duration,
        demand: usize,
        waiting: usize,
        backlog: usize,
        budget: &Budget,
    ) -> Option<Receive> {
        if self.receives >= self.parallel || now < self.resume_at {
            return None;
        }
        // Read ahead only what recent speed says will be done well within its lease.
        let done_soon = self.finished.per_second(now) * (f64::from(self.visibility) / 4.0).min(1.0);
        let read_ahead = self.read_ahead.min(done_soon as u32) as usize;
        let wanted = (demand + read_ahead).saturating_sub(waiting + backlog + self.asked as usize);
        let full_batch = self.batch.unwrap_or(MAX_BATCH);
        let count = self.batch.unwrap_or(wanted.min(MAX_BATCH as usize) as u32);
        let count = u64::from(count).min(self.left - u64::from(self.asked)) as u32;
        let bytes = count as usize * self.message_bytes * MEMORY_PER_BYTE;

        let is_starving = self.receives == 0 && waiting == 0;
        let is_worthwhile = if is_starving {
            wanted > 0
        } else {
            wanted >= full_batch as usize && budget.has_room_for(bytes)
        };
        if !is_worthwhile || count == 0 {
            return None;
        }
        self.receives += 1;
        self.asked += count;
        Some(Receive {
            asked: count,
            visibility: self.visibility,
            started: now,
            _memory: budget.reserve(bytes),
        })
    }

    /// Books a message that needs no more work.
    pub fn finish_message(&mut self, now: Duration) {
        self.finished.add(now, 1.0);
    }

    /// Books the reply to a receive, and says if it should be the last.
    pub fn finish(&mut self, now: Duration, receive: Receive, brought: &Brought) -> Option<StopReason> {
        let new = brought.from_start + brought.newcomers;
        let total = new + brought.repeats;
        self.is_repeating = brought.repeats > 0;
        if total == 0 {
            self.finish_empty(now, receive);
            return (!self.follow).then_some(StopReason::Empty);
        }
        self.forget(&receive);
        self.left -= u64::from(new);
        self.parallel = if total == receive.asked { MAX_RECEIVES.min(self.parallel + 2) } else { 1 };
        self.message_bytes = brought.bytes / total as usize;
        (self.idle_pause, self.resume_at) = (FIRST_IDLE_PAUSE, Duration::ZERO);
        if self.left == 0 {
            return Some(StopReason::MaxReached);
        }
        if self.follow {
            return None;
        }
        if brought.from_start > 0 {
            self.newcomer_replies = 0;
        } else if brought.newcomers > 0 {
            self.newcomer_replies += 1;
        }
        let is_stuck = self.lengthen_lease_if_needed(now, &receive, brought.repeats > new);
        (is_stuck || self.newcomer_replies >= NEWCOMER_REPLIES_TO_STOP).then_some(StopReason::CaughtUp)
    }

    /// Books a receive that brought nothing, and waits longer before the next.
    pub fn finish_empty(&mut self, now: Duration, receive: Receive) {
        self.forget(&receive);
        self.parallel = 1;
        if self.follow && now >= self.resume_at {
            self.resume_at = now + self.idle_pause;
            self.idle_pause = MAX_IDLE_PAUSE.min(self.idle_pause * 2);
        }
    }

    /// Books that the receives in flight were abandoned.
    pub fn forget_receives(&mut self) {
        (self.receives, self.asked) = (0, 0);
    }

    /// Messages come round again when their leases lapse, and Azure gives them before those that we
    /// have not seen. If that fills reply after reply, only a longer lease gets us to the queue's end.
    /// Says whether the lease is needed longer and cannot be.
    fn lengthen_lease_if_needed(
        &mut self,
        now: Duration,
        receive: &Receive,
        is_mostly_repeats: bool,
    ) -> bool {
        if receive.visibility != self.visibility || now < self.lease_untested_until {
            return false;
        }
        self.repeat_replies = if is_mostly_repeats { self.repeat_replies + 1 } else { 0 };
        if self.repeat_replies < REPEAT_REPLIES_TO_LENGTHEN {
            return false;
        }
        let was_longest = self.visibility == MAX_VISIBILITY;
        self.repeat_replies = 0;
        self.visibility = MAX_VISIBILITY.min(self.visibility * 2);
        self.lease_untested_until = now + Duration::from_secs(self.visibility.into());
        was_longest
    }

    fn forget(&mut self, receive: &Receive) {
        self.receives -= 1;
        self.asked -= receive.asked;
    }
}
