//! Runs a future inside a synchronous export, sleeping in `wasi:io/poll`.
//!
//! Registrations outlive a call, so that a resource's requests stay in flight until the next.

use slab::Slab;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};
use wasip2::{
    clocks::{monotonic_clock, wall_clock},
    io::poll::{Pollable, poll},
};

thread_local! {
    static REACTOR: RefCell<Reactor> = RefCell::default();
    static CLOCKS: Cell<Option<(Duration, Duration)>> = const { Cell::new(None) };
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Reactor {
    sources: Slab<Source>,
    timers: BTreeMap<(Duration, u64), Waker>,
    timers_made: u64,
}

struct Source {
    pollable: Pollable,
    waker: Option<Waker>,
    ready: bool,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, mut output) = (pin!(future), None);
    run(&mut |cx| future.as_mut().poll(cx).map(|value| output = Some(value)));
    output.expect("run returns once the future is ready")
}

fn run(poll: &mut dyn FnMut(&mut Context) -> Poll<()>) {
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    IN_CALL.set(true);
    while poll(&mut Context::from_waker(&waker)).is_pending() {
        while !woken.0.swap(false, Ordering::Relaxed) {
            REACTOR.with_borrow_mut(Reactor::sleep);
        }
    }
    IN_CALL.set(false);
    time_passed();
}

/// The monotonic and wall clocks. Asking the host costs, so they are read once after each wait.
pub fn clocks() -> (Duration, Duration) {
    CLOCKS.get().unwrap_or_else(|| {
        let wall = wall_clock::now();
        let clocks =
            (Duration::from_nanos(monotonic_clock::now()), Duration::new(wall.seconds, wall.nanoseconds));
        CLOCKS.set(IN_CALL.get().then_some(clocks));
        clocks
    })
}

/// To be called after anything that blocks.
pub fn time_passed() {
    CLOCKS.set(None);
}

impl Reactor {
    fn sleep(&mut self) {
        let first = self
            .timers
            .first_key_value()
            .map(|((deadline, _), _)| deadline.as_nanos().try_into().unwrap_or(u64::MAX));
        let alarm = first.map(monotonic_clock::subscribe_instant);
        let awaited = self.sources.iter().filter(|(_, source)| source.waker.is_some());
        let (keys, mut pollables): (Vec<usize>, Vec<&Pollable>) =
            awaited.map(|(key, source)| (key, &source.pollable)).unzip();
        pollables.extend(&alarm);
        assert!(!pollables.is_empty(), "a pending future waits for something");
        let ready = poll(&pollables);
        time_passed();

        for key in ready.into_iter().filter_map(|index| keys.get(index as usize)) {
            let source = &mut self.sources[*key];
            source.ready = true;
            if let Some(waker) = source.waker.take() {
                waker.wake();
            }
        }
        let (now, _) = clocks();
        while let Some(due) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            due.remove().wake();
        }
    }
}

/// A pollable. Drop it before the resource that it came from, or the host traps.
pub struct Readiness(usize);

impl Readiness {
    pub fn new(pollable: Pollable) -> Self {
        Self(REACTOR.with_borrow_mut(|reactor| {
            reactor.sources.insert(Source { pollable, waker: None, ready: false })
        }))
    }

    /// Ready once for each time that the host has said so.
    pub fn poll(&self, cx: &Context) -> Poll<()> {
        REACTOR.with_borrow_mut(|reactor| {
            let source = &mut reactor.sources[self.0];
            if std::mem::take(&mut source.ready) {
                return Poll::Ready(());
            }
            source.waker = Some(cx.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Readiness {
    fn drop(&mut self) {
        REACTOR.with_borrow_mut(|reactor| reactor.sources.remove(self.0));
    }
}

pub struct Timer((Duration, u64));

impl Timer {
    pub fn new(deadline: Duration) -> Self {
        REACTOR.with_borrow_mut(|reactor| {
            reactor.timers_made += 1;
            Self((deadline, reactor.timers_made))
        })
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<()> {
        if clocks().0 >= self.0.0 {
            return Poll::Ready(());
        }
        REACTOR.with_borrow_mut(|reactor| reactor.timers.insert(self.0, cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        REACTOR.with_borrow_mut(|reactor| reactor.timers.remove(&self.0));
    }
}
