//! A connection, driven as either kind of host drives it.

use super::{
    Process, START, Sabotage,
    disk::ROOT,
    network::{self, Gauge},
    process::Signal,
};
use azconn_core::{
    Session,
    effects::{Directory, DiskError, DiskResult, Effects, Exchange, Fault, File, Outgoing},
};
use azconn_wit::{Answer, Call, Config, Error, Event, Result};
use futures_util::{FutureExt, future::LocalBoxFuture};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::{pending, poll_fn},
    rc::Rc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// A run that looks at the clock this often is spinning.
const MAX_CLOCK_READS: u32 = 2_000_000;

/// A program's end of a connection.
pub struct Host {
    /// The program.
    pub process: Process,
    session: Session,
    events: RefCell<Vec<Event>>,
}

impl Process {
    /// Connects with limits of its own choosing, where `config` has none.
    pub(crate) fn connect_anyhow(&self, config: Config) -> Host {
        let world = &self.world;
        self.connect(Config {
            timeout: world.pick(&[None, Some(10), Some(3)]).filter(|_| !self.is_calm),
            max_retries: world.pick(&[None, None, Some(0), Some(1), Some(3)]),
            concurrency: config.concurrency.or(world.pick(&[None, None, None, Some(1), Some(2), Some(8)])),
            ..config
        })
    }

    /// Connects to the model, with any of three credentials unless `config` has a client secret.
    pub fn connect(&self, config: Config) -> Host {
        let world = &self.world;
        let text = |text: &str| Some(text.to_owned());
        let mut config = Config {
            account: text(azconn_fake::ACCOUNT),
            endpoint_suffix: text("simulation.invalid"),
            authority: text("login.invalid"),
            ..config
        };
        let settings = &mut world.service.borrow_mut().settings;
        settings.verify_signatures = world.chance(0.05);
        settings.token_life = world.pick(&[60, 3600]);
        match (&config.client_secret, world.below(3)) {
            (None, 0) => config.key = text(azconn_fake::KEY),
            (None, 1) => config.sas = text("sv=2023-11-03&ss=bq&srt=sco&sp=rwdlacup&sig=c2ln"),
            _ => {
                (config.tenant_id, config.client_id) = (text("tenant"), text("client"));
                config.client_secret = text(&settings.client_secret);
            }
        }
        self.log(|| {
            format!("timeout, retries, cap: {:?}", (config.timeout, config.max_retries, config.concurrency))
        });
        let gauge = Rc::new(Gauge { cap: config.concurrency, in_flight: Cell::default() });
        if world.options.sabotage == Some(Sabotage::IgnoreConcurrency) {
            config.concurrency = None;
        }
        let connecting = Session::connect(Rc::new(Sandbox { process: self.clone(), gauge }), &config);
        let session = connecting.now_or_never().expect("it sends nothing").expect("the settings are valid");
        Host { process: self.clone(), session, events: RefCell::default() }
    }
}

impl Host {
    /// Makes one call, and waits for its answer.
    pub fn call<T: TryFrom<Answer, Error = Error>>(&self, call: Call) -> Result<T> {
        self.call_all(vec![call]).remove(0)
    }

    /// Makes the calls at once if the host can, and otherwise one by one.
    pub fn call_all<T: TryFrom<Answer, Error = Error>>(&self, calls: Vec<Call>) -> Vec<Result<T>> {
        let answers: Vec<_> = if self.process.world.host_turns.get() {
            let (count, mut answers) = (calls.len(), BTreeMap::new());
            let mut unsent: Vec<_> = (0..).zip(calls).collect();
            while answers.len() < count {
                let (ended, events) =
                    self.process.block_on(self.session.turn(std::mem::take(&mut unsent), pending()));
                answers.extend(ended);
                self.keep(events);
            }
            answers.into_values().collect()
        } else {
            calls.into_iter().map(|call| self.process.block_on(self.session.run(call))).collect()
        };
        answers.into_iter().map(|answer| Ok(T::try_from(answer?).expect("it has its call's type"))).collect()
    }

    /// Spends time on the caller's own work, during which only a host that turns lets the core run.
    pub fn idle(&self, time: Duration) {
        if !self.process.world.host_turns.get() {
            return self.process.step(time);
        }
        let (end, mut doorbell) = (self.process.world.now() + time, self.process.alarm(time));
        while self.process.world.now() < end {
            let (_, events) = self.process.block_on(self.session.turn(Vec::new(), &mut doorbell));
            self.keep(events);
        }
    }

    /// Every event so far.
    pub fn events(&self) -> Vec<Event> {
        self.keep(self.session.events());
        self.events.borrow().clone()
    }

    fn keep(&self, events: Vec<Event>) {
        for event in &events {
            self.process.log(|| format!("{event:?}"));
        }
        self.events.borrow_mut().extend(events);
    }
}

impl Process {
    fn alarm(&self, delay: Duration) -> LocalBoxFuture<'static, ()> {
        let signal = Rc::new(Signal::default());
        let alarm = Rc::downgrade(&signal);
        self.world.after(delay, move |_| {
            if let Some(signal) = alarm.upgrade() {
                signal.raise();
            }
        });
        Box::pin(poll_fn(move |cx| signal.poll(cx)))
    }
}

/// What one connection is given.
struct Sandbox {
    process: Process,
    gauge: Rc<Gauge>,
}

impl Effects for Sandbox {
    fn send(&self, request: Outgoing) -> Result<Box<dyn Exchange>, Fault> {
        Ok(network::send(&self.process, &self.gauge, &request))
    }

    fn now(&self) -> Duration {
        let reads = &self.process.state.clock_reads;
        reads.update(|reads| reads + 1);
        check!(reads.get() != MAX_CLOCK_READS, "the run spins");
        self.process.world.now() - START
    }

    fn wall_clock(&self) -> SystemTime {
        let now = self.process.world.now();
        let seconds = now.as_secs().saturating_add_signed(self.process.state.skew_seconds.get());
        UNIX_EPOCH + Duration::new(seconds, now.subsec_nanos())
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        self.process.alarm(deadline.saturating_sub(self.now()))
    }

    fn random(&self) -> u64 {
        self.process.world.random.borrow_mut().u64(..)
    }

    fn locate(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        let rest = path.strip_prefix(ROOT).ok_or(DiskError::NotGranted)?.trim_matches('/');
        Ok((Rc::new(self.process.clone()), if rest.is_empty() { "." } else { rest }.to_owned()))
    }

    fn open_credential(&self, _path: &str) -> DiskResult<Rc<dyn File>> {
        Err(DiskError::NotGranted)
    }
}
