//! Seeds, the proof that their checks can fail, and a script for each rule that a seed once broke.
//!
//! A script names its faults by what they strike, so it tests the same thing whatever the order of requests.

mod archives;
mod gets;
mod leases;
mod objects;
mod readers;
mod sabotage;
mod seeds;

use azconn_simulation::{
    queues::{Archive, Job, Ledger, QUEUE, Sink},
    world::{Attempt, Host, Operation, World},
};
use azconn_wit::{Batch, Call, Config, Encoding, Format, QueueSummary, ReadOptions, Result};
use std::{rc::Rc, time::Duration};

const ARCHIVE: &str = "/data/archive";

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn is(operation: Operation) -> impl Fn(&Attempt) -> bool {
    move |attempt| attempt.operation == operation
}

fn queue_of(world: &World, count: usize) -> Rc<Ledger> {
    Ledger::new(world, QUEUE, Encoding::Plain, count)
}

fn archive_job(world: &World, format: Format, count: usize) -> (Rc<Job>, Rc<Archive>) {
    let archive = Archive::new(world, ARCHIVE, format);
    (Job::new(world, queue_of(world, count), Sink::Archive(archive.clone())), archive)
}

/// One process that drains with the default settings. Gives `None` if it crashes.
fn drain(world: &Rc<World>, job: &Job) -> Option<Result<QueueSummary>> {
    world.run(|process| process.connect(Config::default()).call(job.drain(&ReadOptions::default())))
}

/// Runs a drain that follows its queue until that is empty, with `meanwhile` called ten times a second.
/// Gives the last batch, with the problems of them all.
fn follow(host: &Host, job: &Job, options: ReadOptions, mut meanwhile: impl FnMut()) -> Batch {
    let drain = host.call(job.start(&ReadOptions { follow: Some(true), ..options })).unwrap();
    let mut problems = Vec::new();
    loop {
        let mut batch: Batch = host.call(Call::DrainAdvance((drain, 100))).unwrap();
        problems.append(&mut batch.problems);
        if batch.done {
            return Batch { problems, ..batch };
        }
        meanwhile();
        if job.ledger.queued(&host.process.world).is_empty() {
            host.call::<()>(Call::DrainStop(drain)).unwrap();
        }
    }
}

/// The most times that any message in the queue has been received.
fn highest_count(world: &World, ledger: &Ledger) -> u32 {
    ledger.queued(world).iter().map(|message| message.dequeue_count).max().unwrap_or(0)
}
