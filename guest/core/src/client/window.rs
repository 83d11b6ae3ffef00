//! How many requests of one lane to keep in flight.
//!
//! The window grows while replies come about as fast as they ever have, because
//! then nothing is queueing yet. It shrinks when they slow down, and by one for
//! each request that Azure refuses, which leaves the number that Azure accepts.
//!
//! Some refusals have nothing to do with our pace, and shrinking would never end them. They
//! show by going on, as a small share, after the window has been halved, and are then ignored.

use std::time::Duration;

/// After a refusal, growth is slow for this long.
const CAUTION: Duration = Duration::from_secs(2);
/// Slow growth adds a request per this many successes, so about that share is refused.
const SUCCESSES_PER_PROBE: f64 = 200.0;
/// Delays this short are scheduling, not queueing.
const NOISE_SECONDS: f64 = 0.002;
/// Replies this many times slower than the best stop the growth, and shrink the window.
const SLOWDOWN_TO_HOLD: f64 = 1.5;
const SLOWDOWN_TO_SHRINK: f64 = 2.0;
/// A share of refusals above this is throttling. Below it, throttling would end before the window had halved.
const HEAVY_SHARE: f64 = 0.35;
/// The share is an average over about this many requests.
const SHARE_MEMORY: f64 = 32.0;
/// Refusals are ignored for this long, and then put to the test again.
const IGNORING: Duration = Duration::from_secs(10);
/// Halving a window smaller than this proves nothing.
const SMALLEST_TO_TEST: f64 = 4.0;
/// A slow reply is forgotten over about this many others.
const SLOWEST_MEMORY: f64 = 256.0;
/// A reply is not overdue before it has taken this many times as long as the slowest of late.
const OVERDUE_FACTOR: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Shape {
    pub initial: u32,
    pub ceiling: u32,
    /// Added for each fast reply.
    pub growth: f64,
}

pub struct Window {
    shape: Shape,
    timeout: Duration,
    limit: f64,
    /// The fewest seconds that a unit of weight has taken.
    best: f64,
    /// The most seconds that a reply has lately taken.
    slowest: f64,
    accepted: Rate,
    refused_share: f64,
    refusals: Refusals,
}

#[derive(Clone, Copy)]
enum Refusals {
    None,
    /// Each one shrinks the window, which was `from` at the time `since`.
    Heeded {
        from: f64,
        since: Duration,
        last: Duration,
    },
    Ignored {
        until: Duration,
    },
}

impl Window {
    pub fn new(shape: Shape, timeout: Duration) -> Self {
        let shape = Shape { initial: shape.initial.min(shape.ceiling), ..shape };
        Self {
            shape,
            timeout,
            limit: shape.initial.into(),
            best: f64::MAX,
            slowest: 0.0,
            accepted: Rate::default(),
            refused_share: 0.0,
            refusals: Refusals::None,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit as usize
    }

    pub fn ignores_refusals(&self) -> bool {
        matches!(self.refusals, Refusals::Ignored { .. })
    }

    /// How long a request deserves, before it is given up and repeated. Where every reply is slow,
    /// repeating adds to the load, and a renewal that lands after all leaves us with a stale receipt.
    pub fn least_patience(&self) -> Duration {
        Duration::from_secs_f64(self.slowest * OVERDUE_FACTOR).min(self.timeout)
    }

    pub fn succeeded(&mut self, now: Duration, took: Duration, weight: u64) {
        self.count(now, 0.0);
        let (seconds, weight) = (took.as_secs_f64(), weight.max(1) as f64);
        self.accepted.add(now, weight);
        self.best = self.best.min(seconds / weight);
        self.slowest = seconds.max(self.slowest - self.slowest / SLOWEST_MEMORY);
        let slowdown = seconds / (self.best * weight + NOISE_SECONDS);
        let change = if took > self.timeout / 4 {
            -1.0
        } else if slowdown > SLOWDOWN_TO_SHRINK && self.limit > self.shape.initial.into() {
            -0.5
        } else if slowdown > SLOWDOWN_TO_HOLD && self.limit >= self.shape.initial.into() {
            0.0
        } else if let Refusals::Heeded { .. } = self.refusals {
            1.0 / SUCCESSES_PER_PROBE
        } else {
            self.shape.growth
        };
        self.limit = (self.limit + change).clamp(1.0, self.shape.ceiling.into());
    }

    /// Azure was busy, or the request stalled.
    pub fn refused(&mut self, now: Duration) {
        self.count(now, 1.0);
        if self.refused_share > HEAVY_SHARE {
            // A burst of refusals must not push the window far below what has lately been getting through.
            let sustained = 0.9 * self.accepted.per_second(now) * self.best;
            self.limit = (self.limit - 1.0).max(sustained.min(self.limit)).max(1.0);
            self.refusals = Refusals::Heeded { from: self.limit, since: now, last: now };
            return;
        }
        let (from, since) = match self.refusals {
            Refusals::Ignored { .. } => return,
            Refusals::Heeded { from, since, .. } => (from, since),
            Refusals::None => (self.limit, now),
        };
        self.limit = (self.limit - 1.0).max(1.0);
        let shrinking_failed =
            if from < SMALLEST_TO_TEST { now - since >= IGNORING } else { self.limit <= from / 2.0 };
        if shrinking_failed {
            self.limit = from;
            self.refusals = Refusals::Ignored { until: now + IGNORING };
        } else {
            self.refusals = Refusals::Heeded { from, since, last: now };
        }
    }

    fn count(&mut self, now: Duration, refused: f64) {
        self.refused_share += (refused - self.refused_share) / SHARE_MEMORY;
        let is_over = match self.refusals {
            Refusals::Heeded { last, .. } => now >= last + CAUTION,
            Refusals::Ignored { until } => now >= until,
            Refusals::None => false,
        };
        if is_over {
            self.refusals = Refusals::None;
        }
    }
}

/// How much has happened in about the last second.
#[derive(Default)]
pub struct Rate {
    amount: f64,
    at: Duration,
}

impl Rate {
    pub fn add(&mut self, now: Duration, amount: f64) {
        *self = Self { amount: self.per_second(now) + amount, at: now };
    }

    pub fn per_second(&self, now: Duration) -> f64 {
        self.amount / (1.0 + now.saturating_sub(self.at).as_secs_f64())
    }
}
