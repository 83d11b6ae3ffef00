//! Which requests may be in flight, for a whole connection.
//!
//! Each lane has a window that adapts, and the caller's `concurrency` caps their sum. Requests go in
//! the order in which they asked, so renewals, deletes and other flows cannot starve one another.

use super::window::{Shape, Window};
use crate::rest::Lane;
use std::{
    cell::RefCell,
    collections::BTreeMap,
    future::poll_fn,
    task::{Poll, Waker},
    time::Duration,
};

/// Enough for Azure's 2,000 messages a second at a round trip of 100 ms.
const SMALL: Shape = Shape { initial: 32, ceiling: 256, growth: 1.0 };
/// A transfer lasts few round trips, so its window starts small and grows eightfold in each.
/// The ceiling is what the host's buffers allow within 64 MiB.
const UPLOAD: Shape = Shape { initial: 4, ceiling: 112, growth: 7.0 };
/// A host buffers twice as much for a range as for a block, and a kill loses the ranges in flight.
const DOWNLOAD: Shape = Shape { initial: 4, ceiling: 64, growth: 3.0 };
/// While refusals have nothing to do with our pace, this many requests may back off and be replaced.
const MAX_BACKING_OFF: usize = 2048;

pub struct Limiter {
    cap: usize,
    state: RefCell<State>,
}

struct State {
    /// By [`Lane`].
    lanes: [LaneState; 3],
    last_number: u64,
}

struct LaneState {
    window: Window,
    in_flight: usize,
    backing_off: usize,
    /// By the order of asking.
    waiting: BTreeMap<u64, Option<Waker>>,
}

/// A request's place: in the line, and then in flight. Dropping it lets the next one go.
pub struct Permit<'a> {
    limiter: &'a Limiter,
    lane: Lane,
    /// Its number in the line, if it had to wait.
    number: Option<u64>,
}

/// Counts a request as backing off until it is dropped.
pub struct BackingOff<'a>(&'a Limiter, Lane);

impl Limiter {
    pub fn new(concurrency: Option<u32>, timeout: Duration) -> Self {
        let lanes = [SMALL, UPLOAD, DOWNLOAD].map(|shape| LaneState {
            window: Window::new(Shape { ceiling: concurrency.unwrap_or(shape.ceiling), ..shape }, timeout),
            in_flight: 0,
            backing_off: 0,
            waiting: BTreeMap::new(),
        });
        let cap = concurrency.map_or(usize::MAX, |cap| cap as usize);
        Self { cap, state: RefCell::new(State { lanes, last_number: 0 }) }
    }

    pub async fn acquire(&self, lane: Lane) -> Permit<'_> {
        let permit = Permit { limiter: self, lane, number: self.enter(lane) };
        if let Some(number) = permit.number {
            poll_fn(|cx| match self.state.borrow_mut().lane(lane).waiting.get_mut(&number) {
                Some(waker) => {
                    *waker = Some(cx.waker().clone());
                    Poll::Pending
                }
                None => Poll::Ready(()),
            })
            .await;
        }
        permit
    }

    pub fn back_off(&self, lane: Lane) -> BackingOff<'_> {
        self.state.borrow_mut().lane(lane).backing_off += 1;
        BackingOff(self, lane)
    }

    /// How many of a lane's requests may be in flight now.
    pub fn window(&self, lane: Lane) -> usize {
        self.state.borrow_mut().lane(lane).window.limit()
    }

    pub fn least_patience(&self, lane: Lane) -> Duration {
        self.state.borrow_mut().lane(lane).window.least_patience()
    }

    /// How many requests a flow should have under way to fill the window, though some are backing off.
    pub fn fan_out(&self, lane: Lane) -> usize {
        // One at a time is how a caller asks for order, so nothing may overtake.
        if self.cap == 1 {
            return 1;
        }
        let mut state = self.state.borrow_mut();
        let LaneState { window, backing_off, .. } = state.lane(lane);
        // When Azure is throttling us, replacing every refused request would only be refused again.
        let replaced = if window.ignores_refusals() { MAX_BACKING_OFF } else { window.limit() };
        window.limit() + replaced.min(*backing_off)
    }

    pub fn succeeded(&self, lane: Lane, now: Duration, took: Duration, weight: u64) {
        self.state.borrow_mut().lane(lane).window.succeeded(now, took, weight);
    }

    pub fn refused(&self, lane: Lane, now: Duration) {
        self.state.borrow_mut().lane(lane).window.refused(now);
    }

    /// Takes a place in flight, or else gives a number in the line.
    fn enter(&self, lane: Lane) -> Option<u64> {
        let mut state = self.state.borrow_mut();
        let is_under_cap = state.in_flight() < self.cap;
        state.last_number += 1;
        let number = state.last_number;
        let lane = state.lane(lane);
        if is_under_cap && lane.has_room() && lane.waiting.is_empty() {
            lane.in_flight += 1;
            return None;
        }
        lane.waiting.insert(number, None);
        Some(number)
    }
}

impl State {
    fn lane(&mut self, lane: Lane) -> &mut LaneState {
        &mut self.lanes[lane as usize]
    }

    fn in_flight(&self) -> usize {
        self.lanes.iter().map(|lane| lane.in_flight).sum()
    }

    /// Lets go those who have waited longest, while there is room.
    fn admit_waiting(&mut self, cap: usize) {
        while self.in_flight() < cap {
            let ready = self.lanes.iter_mut().filter(|lane| lane.has_room() && !lane.waiting.is_empty());
            let Some(lane) = ready.min_by_key(|lane| lane.waiting.keys().next().copied()) else { return };
            lane.in_flight += 1;
            if let Some((_, Some(waker))) = lane.waiting.pop_first() {
                waker.wake();
            }
        }
    }
}

impl LaneState {
    fn has_room(&self) -> bool {
        self.in_flight < self.window.limit()
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.limiter.state.borrow_mut();
        let lane = state.lane(self.lane);
        let was_waiting = self.number.and_then(|number| lane.waiting.remove(&number)).is_some();
        if !was_waiting {
            lane.in_flight -= 1;
        }
        state.admit_waiting(self.limiter.cap);
    }
}

impl Drop for BackingOff<'_> {
    fn drop(&mut self) {
        self.0.state.borrow_mut().lane(self.1).backing_off -= 1;
    }
}
