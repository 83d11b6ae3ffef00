//! Drains whose leases lapse, expire or cannot be renewed.

use crate::{archive_job, drain, follow, highest_count, is, queue_of, seconds};
use azconn_simulation::{
    Options, play,
    queues::{Job, Sink, texts},
    script,
    world::{DiskCall, Fault, Operation, Sabotage, Trap, World},
};
use azconn_wit::{Config, Format, QueueSummary, ReadOptions};
use std::rc::Rc;

const TARGET: &str = "target";

fn move_job(world: &World, count: usize) -> Rc<Job> {
    Job::new(world, queue_of(world, count), Sink::queue(world, TARGET))
}

fn short_lease() -> ReadOptions {
    ReadOptions { visibility: Some(1), ..ReadOptions::default() }
}

fn one_at_a_time() -> Config {
    Config { concurrency: Some(1), ..Config::default() }
}

#[test]
fn a_move_finishes_the_copies_that_wait_when_its_source_runs_dry() {
    script(|world| {
        let job = move_job(world, 20);
        world.spoil(Fault::Status503Busy, 6, is(Operation::Put));
        let summary: QueueSummary = world
            .run(|process| {
                let host = process.connect(Config { concurrency: Some(2), ..Config::default() });
                host.call(job.drain(&ReadOptions::default())).unwrap()
            })
            .unwrap();
        assert_eq!((summary.delivered, summary.deleted, texts(world, TARGET).len()), (20, 20, 20));
    });
}

#[test]
fn renewals_do_not_starve_copies_and_deletes() {
    script(|world| {
        // Thirty-two leases of a second fall due faster than one request at a time can renew them.
        world.latency.set(0.05);
        let (job, started) = (move_job(world, 50), world.now());
        world.run(|process| {
            follow(
                &process.connect(one_at_a_time()),
                &job,
                ReadOptions { batch: Some(32), ..short_lease() },
                || {},
            );
            assert!(process.count(is(Operation::Renew)) > 0);
        });
        assert!(job.ledger.queued(world).is_empty() && world.now() - started < seconds(120));
    });
}

/// The link is so slow that leases lapse while their messages wait, and none can be renewed.
fn repeats_do_not_starve(concurrency: u32, job: fn(&World) -> Rc<Job>) {
    script(|world| {
        world.latency.set(0.5);
        let (job, started) = (job(world), world.now());
        world.spoil(Fault::RefusedRenewal, Trap::ALWAYS, is(Operation::Renew));
        world.run(|process| {
            let host = process.connect(Config { concurrency: Some(concurrency), ..Config::default() });
            follow(&host, &job, ReadOptions { batch: Some(32), ..short_lease() }, || {});
            assert!(process.attempts().iter().flat_map(|attempt| attempt.received()).count() > 20);
        });
        assert!(job.ledger.queued(world).is_empty() && world.now() - started < seconds(300));
    });
}

#[test]
fn messages_that_come_round_again_do_not_starve_deletes() {
    repeats_do_not_starve(1, |world| archive_job(world, Format::Csv, 20).0);
}

#[test]
fn messages_that_come_round_again_do_not_starve_copies() {
    repeats_do_not_starve(4, |world| {
        world.spoil(Fault::StallBeforeEffect, 1, is(Operation::Put));
        move_job(world, 20)
    });
}

/// The first body is saved, its delete is refused until the lease lapses, and a rival then changes the body.
fn rewrite_while_the_delete_waits(world: &Rc<World>) {
    let (job, archive) = archive_job(world, Format::Jsonl, 1);
    let first = job.ledger.queued(world).remove(0);
    let busy = world.spoil(Fault::Status503Busy, Trap::ALWAYS, |attempt| attempt.message_id().is_some());
    let (ledger, old_text) = (job.ledger.clone(), first.text.clone());
    world.before_requests(move |world, attempt| {
        if attempt.operation == Operation::Receive
            && ledger.queued(world).iter().any(|now| now.text == old_text)
        {
            ledger.update_lapsed(world);
        }
    });
    world.run(|process| {
        follow(&process.connect(Config::default()), &job, short_lease(), || {
            // Received by the drain, by the rival and by the drain again.
            if highest_count(world, &job.ledger) >= 3 {
                busy.lift();
            }
        })
    });
    let second = job.ledger.gone(world).remove(0);
    assert_ne!(first.text, second.text);
    assert!(archive.holds(world, &first.id, &first.text) && archive.holds(world, &first.id, &second.text));
}

#[test]
fn a_message_that_comes_again_with_another_body_is_saved_again() {
    script(rewrite_while_the_delete_waits);
}

#[test]
fn that_script_fails_if_bodies_are_not_compared() {
    let options = Options { sabotage: Some(Sabotage::IgnoreNewBody), ..Options::default() };
    let failures = play(0, options, rewrite_while_the_delete_waits).failures;
    assert!(failures[&0].contains("a deleted message has no durable copy"), "{failures:?}");
}

#[test]
fn a_message_that_expires_before_its_delete_is_not_lost() {
    script(|world| {
        let (job, _) = archive_job(world, Format::Jsonl, 2);
        job.ledger.produce(world, Some(seconds(3)));
        world.before_disk_calls(|process, call, _| {
            if call == DiskCall::Sync {
                process.step(seconds(6));
            }
        });
        let summary = drain(world, &job).unwrap().unwrap();
        assert_eq!(
            (summary.delivered, summary.deleted, summary.expired, summary.lost_leases),
            (3, 2, Some(1), 0)
        );
    });
}
