//! One run of the core, from its connect to its end or its crash.

use super::{Attempt, Fault, Weather, World, peer::Exit};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    pin::pin,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

/// How long a run may go on once its faults have stopped.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);
/// Longer than any lease, delay or late request lasts.
const SETTLING: Duration = Duration::from_secs(6 * 3600);
const POLL_TIME: Duration = Duration::from_micros(5);

/// A program that uses the core.
#[derive(Clone)]
pub struct Process {
    /// What it runs in.
    pub world: Rc<World>,
    /// No fault will strike, and nothing is left in flight or hidden from an earlier run.
    pub is_calm: bool,
    pub(super) state: Rc<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub name: &'static str,
    pub attempts: RefCell<Vec<Rc<Attempt>>>,
    /// By path: what it has appended since its last sync that succeeded.
    pub unsynced: RefCell<BTreeMap<String, Vec<u8>>>,
    pub sync_failed: Cell<bool>,
    pub clock_reads: Cell<u32>,
    pub skew_seconds: Cell<i64>,
    pub exit: Exit,
    deadline: Duration,
    steps_to_crash: Cell<Option<usize>>,
}

/// What a crash unwinds with.
struct Crash;

impl World {
    /// Runs `program` up to three times among faults, and then once in calm. `inspect` follows each run.
    pub(crate) fn runs(self: &Rc<Self>, program: impl Fn(&Process), inspect: impl Fn()) {
        for _ in 0..self.pick(&[0, 1, 1, 1, 1, 2, 2, 3]) {
            self.weather.replace(Weather::stormy(self));
            self.rival(Fault::ExpiredToken, |world| world.service.borrow_mut().tokens.clear());
            self.run_as(Process::new(self, "storm", false), &program);
            if self.chance(0.2) {
                self.cut_power();
            }
            self.weather.take();
            inspect();
            self.pass(self.up_to(60.0));
        }
        self.settle();
        self.run_as(Process::new(self, "calm", true), &program);
        inspect();
    }

    /// Runs `program` with no faults but those of the script. Gives `None` if it crashes.
    pub fn run<T>(self: &Rc<Self>, program: impl FnOnce(&Process) -> T) -> Option<T> {
        self.run_as(Process::new(self, "script", false), program)
    }

    /// Waits until every lease has lapsed, and every late request has arrived.
    pub fn settle(self: &Rc<Self>) {
        self.pass(SETTLING);
    }

    /// Cuts the power while nothing is running.
    pub fn cut_power(&self) {
        self.record(Fault::PowerCut);
        self.disk.borrow_mut().cut_power(self);
    }

    fn run_as<T>(self: &Rc<Self>, process: Process, program: impl FnOnce(&Process) -> T) -> Option<T> {
        let outcome = process.live(program);
        self.resume_peer();
        while self.has_peer() {
            check!(self.next_event(process.state.deadline + PATIENCE), "the peer hangs");
        }
        if self.power_is_off.take() {
            self.cut_power();
        }
        self.disk.borrow_mut().end_run();
        outcome
    }
}

impl Process {
    pub(super) fn new(world: &Rc<World>, name: &'static str, is_calm: bool) -> Self {
        world.log(|| format!("RUN {name}, host turns: {}", world.host_turns.get()));
        let crashes = world.is_stormy() && world.chance(0.5);
        let steps_to_crash = crashes.then(|| world.below(world.pick(&[15, 50, 150, 600]))).into();
        let deadline = world.weather.borrow().calm_at.max(world.now()) + PATIENCE;
        let state = Rc::new(State { name, deadline, steps_to_crash, ..State::default() });
        let skewed = state.clone();
        world.rival(Fault::ClockSkew, move |world| {
            skewed.skew_seconds.set(world.pick(&[-86_400, -600, -40, -2, 2, 40, 600, 86_400]));
        });
        Self { world: world.clone(), is_calm, state }
    }

    /// Gives `None` if the program crashes.
    pub(super) fn live<T>(&self, program: impl FnOnce(&Process) -> T) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(|| program(self))) {
            Ok(outcome) => Some(outcome),
            Err(panic) if panic.is::<Crash>() => None,
            Err(panic) => resume_unwind(panic),
        }
    }

    /// Whether the process has crashed or failed a check, so that its destructors must leave no trace.
    pub(super) fn is_dead(&self) -> bool {
        std::thread::panicking()
    }

    /// Dies of a kill or a power cut.
    pub(super) fn crash(&self, fault: Fault) -> ! {
        // No program can learn of a failed sync that only a dead one was told of.
        if fault == Fault::PowerCut || self.state.sync_failed.get() {
            self.world.power_is_off.set(true);
        } else {
            self.world.record(Fault::Kill);
        }
        self.log(|| "crashes".into());
        resume_unwind(Box::new(Crash))
    }

    /// Runs a future of the core. It is polled only when it has been woken, so a lost wake-up hangs.
    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let woken = Arc::new(Flag(AtomicBool::new(false)));
        let (mut future, waker) = (pin!(future), Waker::from(woken.clone()));
        loop {
            self.step(POLL_TIME);
            if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return value;
            }
            while !woken.0.swap(false, Relaxed) {
                check!(self.next_event(self.state.deadline), "a call hangs after the faults stopped");
            }
        }
    }

    /// Stands still for some time, at the end of which the process may crash.
    pub fn step(&self, time: Duration) {
        let (world, end) = (&self.world, self.world.now() + time);
        if self.state.exit.is_peer() {
            world.after(time, |_| {});
            while world.now() < end {
                self.next_event(end);
            }
        } else {
            while self.next_event(end) {}
            world.now.set(end);
        }
        check!(world.now() < self.state.deadline, "the run does not end after the faults stopped");
        match self.state.steps_to_crash.get() {
            Some(0) => self.crash(world.pick(&[Fault::Kill, Fault::PowerCut])),
            steps => self.state.steps_to_crash.set(steps.map(|steps| steps - 1)),
        }
    }

    /// Waits for the next event, if there is one by `end`. The first process runs the events for both.
    fn next_event(&self, end: Duration) -> bool {
        let happened = if self.state.exit.is_peer() {
            self.state.exit.suspend();
            true
        } else {
            self.world.next_event(end)
        };
        if self.world.power_is_off.get() {
            self.crash(Fault::PowerCut);
        }
        happened
    }

    /// Whether this is the second process.
    pub fn is_peer(&self) -> bool {
        self.state.exit.is_peer()
    }

    /// Adds a line to the trace, under this process's name.
    pub fn log(&self, line: impl FnOnce() -> String) {
        self.world.log(|| format!("{}: {}", self.state.name, line()));
    }

    /// How many of this process's requests are of some kind.
    pub fn count(&self, is_wanted: impl Fn(&Attempt) -> bool) -> u64 {
        self.state.attempts.borrow().iter().filter(|attempt| is_wanted(attempt)).count() as u64
    }

    /// This process's requests, in the order of sending.
    pub fn attempts(&self) -> Vec<Rc<Attempt>> {
        self.state.attempts.borrow().clone()
    }
}

/// Something that a future waits for.
#[derive(Default)]
pub(super) struct Signal {
    raised: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl Signal {
    pub fn raise(&self) {
        self.raised.set(true);
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub fn poll(&self, cx: &Context) -> Poll<()> {
        if self.raised.get() {
            return Poll::Ready(());
        }
        self.waker.set(Some(cx.waker().clone()));
        Poll::Pending
    }
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}
