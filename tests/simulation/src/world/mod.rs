//! Virtual time, chance, the service and the disk: all that outlives a crash.

mod attempt;
mod disk;
mod faults;
mod files;
mod host;
mod network;
mod peer;
mod process;
mod script;

pub use attempt::{Attempt, Operation};
pub use disk::{Disk, Platform, Survival};
pub use faults::{Fault, Sabotage};
pub use files::DiskCall;
pub use host::Host;
pub use process::Process;
pub use script::Trap;

use crate::{Options, Report};
use azconn_fake::Service;
use faults::Weather;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

const START: Duration = Duration::from_secs(1_800_000_000);

type Event = Box<dyn FnOnce(&Rc<World>)>;
type Watcher = Box<dyn Fn(&World, &Attempt)>;
type DiskWatcher = Box<dyn Fn(&Process, DiskCall, &str)>;

/// Everything outside the core.
pub struct World {
    /// The model of Azure.
    pub service: RefCell<Service>,
    /// The model of a disk.
    pub disk: RefCell<Disk>,
    /// The usual time that a request takes one way, in seconds.
    pub latency: Cell<f64>,
    /// Whether the host is always inside `turn`, as ours is. Otherwise the core stands still between calls.
    pub host_turns: Cell<bool>,
    bytes_per_second: f64,
    now: Cell<Duration>,
    random: RefCell<fastrand::Rng>,
    /// By time, and then by order of scheduling.
    events: RefCell<BTreeMap<(Duration, u64), Event>>,
    scheduled: Cell<u64>,
    weather: RefCell<Weather>,
    script: RefCell<script::Script>,
    stalled: RefCell<Vec<network::Stalled>>,
    peer: RefCell<Option<peer::Peer>>,
    power_is_off: Cell<bool>,
    watchers: RefCell<Watchers>,
    options: Options,
    report: RefCell<Report>,
}

#[derive(Default)]
struct Watchers {
    before: Vec<Watcher>,
    after: Vec<Watcher>,
    disk: Vec<DiskWatcher>,
}

/// Ends the seed as a failure, without the noise of a panic.
pub fn violation(message: String) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

impl World {
    pub(crate) fn new(seed: u64, options: Options) -> Rc<Self> {
        let mut random = fastrand::Rng::with_seed(seed).fork();
        let platform = [Platform::Locking, Platform::Plain, Platform::Shim][random.usize(..3)];
        Rc::new(Self {
            service: Service::new(seed).into(),
            disk: Disk::new(platform, random.u8(..8) > 0).into(),
            latency: [0.0005, 0.01, 0.05][random.usize(..3)].into(),
            host_turns: random.bool().into(),
            bytes_per_second: [2e5, 1e7, 1e9][random.usize(..3)],
            now: (START + Duration::from_millis(random.u64(..1000))).into(),
            random: random.into(),
            events: RefCell::default(),
            scheduled: Cell::default(),
            weather: RefCell::default(),
            script: RefCell::default(),
            stalled: RefCell::default(),
            peer: RefCell::default(),
            power_is_off: Cell::default(),
            watchers: RefCell::default(),
            options,
            report: RefCell::default(),
        })
    }

    /// Gives the report, and frees whatever refers back to the world.
    pub(crate) fn end(&self) -> Report {
        drop((self.peer.take(), self.events.take(), self.watchers.take(), self.script.take()));
        self.report.take()
    }

    /// Has `watcher` called just before each of the core's requests takes effect.
    pub fn before_requests(&self, watcher: impl Fn(&World, &Attempt) + 'static) {
        self.watchers.borrow_mut().before.push(Box::new(watcher));
    }

    /// Has `watcher` called just after each of the core's requests takes effect.
    pub fn watch(&self, watcher: impl Fn(&World, &Attempt) + 'static) {
        self.watchers.borrow_mut().after.push(Box::new(watcher));
    }

    /// Has `watcher` called, with the path, just before each of the core's disk calls takes effect.
    pub fn before_disk_calls(&self, watcher: impl Fn(&Process, DiskCall, &str) + 'static) {
        self.watchers.borrow_mut().disk.push(Box::new(watcher));
    }

    /// Adds a line to the trace, if there is one.
    pub fn log(&self, line: impl FnOnce() -> String) {
        if self.options.trace {
            let line = format!("{:>12.6} {}", (self.now() - START).as_secs_f64(), line());
            self.report.borrow_mut().trace.push(line);
        }
    }

    /// The true time, since 1970.
    pub fn now(&self) -> Duration {
        self.now.get()
    }

    /// Schedules an event.
    pub fn after(&self, delay: Duration, event: impl FnOnce(&Rc<World>) + 'static) {
        self.scheduled.set(self.scheduled.get() + 1);
        self.events.borrow_mut().insert((self.now() + delay, self.scheduled.get()), Box::new(event));
    }

    /// Has a rival act a few times during this run, in about one stormy run in three.
    pub(crate) fn rival(&self, fault: Fault, act: impl Fn(&Rc<World>) + Clone + 'static) {
        if !self.is_stormy() || !self.chance(0.3) {
            return;
        }
        for _ in 0..=self.below(4) {
            let act = act.clone();
            self.after(self.up_to(self.pick(&[self.latency.get() * 20.0, 2.0, 60.0])), move |world| {
                if world.strikes(fault, 1.0) {
                    act(world);
                }
            });
        }
    }

    /// Lets time pass between runs.
    pub fn pass(self: &Rc<Self>, time: Duration) {
        let end = self.now() + time;
        while self.next_event(end) {}
        self.now.set(end);
    }

    /// Runs the next event, if there is one by `end`, and lets the peer go on if it waited for that.
    fn next_event(self: &Rc<Self>, end: Duration) -> bool {
        let mut events = self.events.borrow_mut();
        let Some(due) = events.first_entry().filter(|entry| entry.key().0 <= end) else { return false };
        let ((at, _), event) = due.remove_entry();
        drop(events);
        self.now.set(at);
        event(self);
        self.resume_peer();
        true
    }

    /// True with this probability.
    pub fn chance(&self, probability: f64) -> bool {
        self.random.borrow_mut().f64() < probability
    }

    /// Any number below `limit`.
    pub fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().u64(..limit as u64) as usize
    }

    /// Any one of the choices.
    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A time of up to so many seconds, more often a short one.
    pub fn up_to(&self, seconds: f64) -> Duration {
        let share = self.random.borrow_mut().f64();
        Duration::from_secs_f64(share * share * seconds)
    }
}
