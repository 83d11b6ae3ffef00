//! Drains, alone and together: no message is deleted before its copy is durable.

use super::{Archive, Ledger, QUEUE, Sink, counts::check_summary};
use crate::world::{Fault, Host, Platform, Process, World};
use azconn_fake::Message as Stored;
use azconn_wit::{Batch, Call, Config, Encoding, Format, IfExists, ReadOptions, StopReason};
use std::{rc::Rc, time::Duration};

const STRANGER: &[u8] = b"someone else's file";

/// A queue, and where its messages must end up.
pub struct Job {
    /// The queue.
    pub ledger: Rc<Ledger>,
    /// Where they go.
    pub sink: Sink,
}

impl Job {
    /// From now on each delete is checked as it takes effect, against the body that the service then holds.
    pub fn new(world: &World, ledger: Rc<Ledger>, sink: Sink) -> Rc<Self> {
        let job = Rc::new(Self { ledger, sink });
        let watched = job.clone();
        world.watch(move |world, attempt| {
            if let Some(message) = attempt.deleted_from(&watched.ledger.queue) {
                watched.check_copy(world, message);
            }
        });
        job
    }

    /// The call that starts its drain.
    pub fn start(&self, options: &ReadOptions) -> Call {
        Call::StartDrain((self.ledger.queue.clone(), self.sink.destination(), options.clone()))
    }

    /// The call that does its whole drain.
    pub fn drain(&self, options: &ReadOptions) -> Call {
        Call::DrainQueue((self.ledger.queue.clone(), self.sink.destination(), options.clone()))
    }

    /// Checks that every message which has left the queue still has its copy.
    pub fn inspect(&self, world: &World) {
        for message in self.ledger.gone(world) {
            self.check_copy(world, &message);
        }
        self.sink.check_contents(world, &self.ledger);
    }

    fn check_copy(&self, world: &World, message: &Stored) {
        let is_safe = self.sink.has_copy(world, &self.ledger, message);
        check!(is_safe, "a deleted message has no durable copy: {}, {:.20?}", message.id, message.text);
    }

    fn deliverable(&self, world: &World) -> usize {
        self.ledger
            .queued(world)
            .iter()
            .filter(|message| self.sink.takes(world, &self.ledger, message))
            .count()
    }
}

pub fn to_json_lines(world: &Rc<World>) {
    run(world, &[to_archive(world, QUEUE, Format::Jsonl)], None);
}

pub fn to_csv(world: &Rc<World>) {
    run(world, &[to_archive(world, QUEUE, Format::Csv)], None);
}

pub fn to_folder(world: &Rc<World>) {
    let job = to_any_folder(world, QUEUE);
    let Sink::Folder(folder, if_exists) = &job.sink else { unreachable!("it was made with a folder") };
    let clash = job.ledger.queued_ids(world).pop_first().filter(|_| world.chance(0.2));
    let clash = clash.map(|id| format!("{folder}/{id}.txt"));
    if let Some(path) = &clash {
        world.disk.borrow_mut().plant(path, STRANGER, world.now());
    }
    run(world, std::slice::from_ref(&job), None);
    if let Some(path) = clash.filter(|_| *if_exists != IfExists::Overwrite) {
        check!(world.disk.borrow().read(&path) == Some(STRANGER), "someone else's file was replaced: {path}");
    }
}

pub fn to_queue(world: &Rc<World>) {
    run(world, &[to_any_queue(world, QUEUE)], None);
}

pub fn to_blobs(world: &Rc<World>) {
    run(world, &[to_any_blobs(world, QUEUE)], None);
}

/// Several drains share a connection, and so its cap on requests.
pub fn several(world: &Rc<World>) {
    let count = world.pick(&[2, 2, 2, 3, 4]);
    let jobs: Vec<_> = (0..count).map(|number| to_any_sink(world, &format!("{QUEUE}{number}"))).collect();
    run(world, &jobs, Some(world.pick(&[1, 2, 3, 8])));
}

/// A second process drains the same queue, or another, to the same archive.
pub fn two_writers(world: &Rc<World>) {
    let first = to_archive(world, QUEUE, world.pick(&[Format::Jsonl, Format::Csv]));
    // Without locks, one writer can append after bytes whose sync failed for the other, and cannot know it.
    let has_locks = world.disk.borrow().platform == Platform::Locking;
    world.disk.borrow_mut().forgets_failed_syncs = has_locks;
    let second = if world.chance(0.3) {
        first.clone()
    } else {
        Job::new(world, Ledger::any(world, "refunds", first.ledger.encoding), first.sink.clone())
    };
    let program = |process: &Process| {
        if process.is_calm && !Rc::ptr_eq(&first, &second) {
            drain_all(process, std::slice::from_ref(&second), None);
        }
        first.prepare_run(world);
        if !process.is_calm {
            let second = second.clone();
            world.start_peer(move |peer| {
                peer.step(peer.world.up_to(peer.world.pick(&[0.001, 0.1, 3.0])));
                drain_all(peer, &[second], None);
            });
        }
        drain_all(process, std::slice::from_ref(&first), None);
    };
    world.runs(program, || {
        first.inspect(world);
        second.inspect(world);
    });
    check_no_litter(world, &[]);
}

fn any_ledger(world: &Rc<World>, queue: &str) -> Rc<Ledger> {
    Ledger::any(world, queue, world.pick(&[Encoding::Plain, Encoding::Plain, Encoding::Base64]))
}

pub(super) fn to_any_sink(world: &Rc<World>, queue: &str) -> Rc<Job> {
    match world.below(5) {
        0 => to_archive(world, queue, Format::Jsonl),
        1 => to_archive(world, queue, Format::Csv),
        2 => to_any_folder(world, queue),
        3 => to_any_blobs(world, queue),
        _ => to_any_queue(world, queue),
    }
}

fn to_archive(world: &Rc<World>, queue: &str, format: Format) -> Rc<Job> {
    let archive = Archive::new(world, &format!("/data/{queue}-archive"), format);
    Job::new(world, any_ledger(world, queue), Sink::Archive(archive))
}

fn to_any_folder(world: &Rc<World>, queue: &str) -> Rc<Job> {
    let if_exists = world.pick(&[IfExists::DoNotSave, IfExists::Unique, IfExists::Overwrite]);
    Job::new(world, any_ledger(world, queue), Sink::Folder(format!("/data/out/{queue}"), if_exists))
}

fn to_any_blobs(world: &Rc<World>, queue: &str) -> Rc<Job> {
    world.service.borrow_mut().containers.entry(queue.into()).or_default();
    let (format, roll) = (world.pick(&[Format::Jsonl, Format::Csv]), if world.chance(0.1) { 20 } else { 1 });
    Job::new(
        world,
        any_ledger(world, queue),
        Sink::Blobs { container: queue.into(), format, roll, gzip: world.chance(0.2) },
    )
}

fn to_any_queue(world: &Rc<World>, queue: &str) -> Rc<Job> {
    Job::new(
        world,
        Ledger::any(world, queue, Encoding::Plain),
        Sink::queue(world, &format!("{queue}-target")),
    )
}

impl Job {
    fn prepare_run(&self, world: &World) {
        self.ledger.prepare_run(world);
        if let Sink::Archive(archive) = &self.sink {
            archive.perhaps_spoil_tail(world);
        }
    }
}

fn run(world: &Rc<World>, jobs: &[Rc<Job>], concurrency: Option<u32>) {
    let program = |process: &Process| {
        for job in jobs {
            job.prepare_run(world);
        }
        drain_all(process, jobs, concurrency);
    };
    world.runs(program, || jobs.iter().for_each(|job| job.inspect(world)));
    check_no_litter(world, jobs);
}

/// A folder's temporary file is found by its message, so not once that has gone elsewhere, or become undecodable.
fn check_no_litter(world: &World, jobs: &[Rc<Job>]) {
    let mut litter = world.disk.borrow().litter();
    for Job { ledger, .. } in jobs.iter().map(Rc::as_ref).filter(|_| !litter.is_empty()).collect::<Vec<_>>() {
        for message in ledger.history() {
            let is_junk = ledger.decode(&message.text).is_none();
            if is_junk || ledger.was_eaten(&message.id) || message.expires <= world.now() {
                litter.retain(|path| !path.contains(&message.id));
            }
        }
    }
    check!(litter.is_empty(), "the rerun left litter: {litter:?}");
}

/// One drain of one run.
struct Drain<'a> {
    job: &'a Job,
    options: ReadOptions,
    handle: u32,
    /// How many messages it must deliver if nothing goes wrong, where that is known.
    expected: Option<u64>,
    /// When its caller stops it. Otherwise one that follows is stopped once it has done its job.
    stop_at: Option<Duration>,
    /// The last batch, with the problems of them all.
    end: Batch,
}

/// Drains the queues side by side on one connection.
fn drain_all(process: &Process, jobs: &[Rc<Job>], concurrency: Option<u32>) {
    let world = &process.world;
    let host = process.connect_anyhow(Config { concurrency, ..Config::default() });
    let mut drains: Vec<_> = jobs.iter().filter_map(|job| Drain::start(&host, job)).collect();
    while let mut open = drains.iter_mut().filter(|drain| !drain.end.done).collect::<Vec<_>>()
        && !open.is_empty()
    {
        let wait = world.up_to(world.pick(&[0.05, 1.0, 30.0])).as_millis() as u32;
        let calls = open.iter().map(|drain| Call::DrainAdvance((drain.handle, wait))).collect();
        for (drain, batch) in open.iter_mut().zip(host.call_all(calls)) {
            drain.take_in(&host, batch.expect("the drain is open"));
        }
        if world.strikes(Fault::ExpiredLease, 0.02) {
            process.step(Duration::from_secs(open[0].options.visibility.unwrap_or(30).into()));
        }
        host.idle(world.up_to(0.1));
    }
    for drain in &drains {
        drain.check_end(&host);
    }
    drop(host);
    for drain in drains.iter().filter(|_| process.is_calm) {
        drain.check_job_is_done(process);
    }
}

impl<'a> Drain<'a> {
    fn start(host: &Host, job: &'a Job) -> Option<Self> {
        let (world, is_calm) = (&host.process.world, host.process.is_calm);
        let mut options = job.ledger.any_options(world);
        options.max = options.max.filter(|_| !is_calm || world.chance(0.5));
        let queued = job.ledger.queued(world).len();
        let is_known = job.deliverable(world) == queued && !job.ledger.has_expiring(world);
        let expected = is_known.then(|| options.max.unwrap_or(u64::MAX).min(queued as u64));
        let is_interrupted = !is_calm && (options.follow == Some(true) || world.chance(0.2));
        let stop_at = is_interrupted.then(|| world.now() + world.up_to(world.pick(&[0.1, 2.0, 100.0])));
        match host.call(job.start(&options)) {
            Ok(handle) => Some(Self { job, options, handle, expected, stop_at, end: Batch::default() }),
            Err(error) => {
                check!(!is_calm, "a rerun cannot start: {error}");
                host.process.log(|| format!("cannot start: {error}"));
                None
            }
        }
    }

    fn take_in(&mut self, host: &Host, mut batch: Batch) {
        let world = &host.process.world;
        batch.problems.splice(..0, std::mem::take(&mut self.end.problems));
        self.end = batch;
        let must_stop = match self.stop_at {
            Some(at) => world.now() >= at,
            None => self.options.follow == Some(true) && self.job.deliverable(world) == 0,
        };
        if self.end.done {
            host.process.log(|| format!("{:?}", self.end));
        } else if must_stop {
            host.process.log(|| format!("stop {}", self.job.ledger.queue));
            host.call::<()>(Call::DrainStop(self.handle)).expect("the drain is open");
        }
    }

    fn check_end(&self, host: &Host) {
        let (end, summary) = (&self.end, &self.end.summary);
        check_summary(host, &self.job.ledger, &self.options, summary);
        let has_error = end.problems.iter().any(|problem| !problem.is_warning());
        // A drain that follows outlasts an outage, and warns of each delete that this cost.
        let warnings = end.problems.iter().filter(|_| self.options.follow == Some(true));
        let put_off =
            warnings.filter(|warning| warning.message.contains("could not be deleted")).count() as u64;
        let is_settled = summary.deleted + summary.expired.unwrap_or(0) + put_off >= summary.delivered;
        let is_clean = summary.failed + summary.lost_leases == 0 && is_settled;
        check!(has_error || is_clean, "work was left undone with no error: {end:?}");
        check!(has_error || summary.stop_reason != Some(StopReason::Failed), "it failed with no error");
        // Leases of a second or two can lapse even in calm.
        if !host.process.is_calm || self.options.visibility.is_some() {
            return;
        }
        check!(summary.lost_leases == 0, "a lease was lost in calm: {end:?}");
        check!(!has_error || summary.failed > 0, "a calm drain failed: {end:?}");
        if let Some(all) = self.expected {
            let counts = [summary.received, summary.delivered, summary.deleted];
            check!(counts == [all; 3] && !has_error, "a calm drain fell short: {all}, {end:?}");
        }
    }

    /// `max` leaves messages on purpose, and a short lease by chance. One plain drain must take those.
    fn check_job_is_done(&self, process: &Process) {
        if self.options.max.is_some() || self.options.visibility.is_some() {
            process.step(Duration::from_secs(600));
            let plain = ReadOptions { encoding: self.options.encoding, ..ReadOptions::default() };
            let _ =
                process.connect(Config::default()).call::<azconn_wit::QueueSummary>(self.job.drain(&plain));
        }
        let left = self.job.deliverable(&process.world);
        check!(left == 0, "the rerun left messages in the queue: {left}, {:?}", self.end);
    }
}
