//! Readers: leases that are kept, and answers that say what became of each message.

use crate::{highest_count, is, queue_of, seconds};
use azconn_simulation::{
    queues::{Ledger, POISON, QUEUE, texts},
    script,
    world::{Fault, Host, Operation, Trap},
};
use azconn_wit::{Batch, Call, Config, Encoding, Error, ReadOptions};
use std::collections::BTreeSet;

fn open(host: &Host, visibility: u32) -> u32 {
    let options = ReadOptions { visibility: Some(visibility), follow: Some(true), ..ReadOptions::default() };
    host.call(Call::OpenQueue((QUEUE.into(), options))).unwrap()
}

fn next(host: &Host, reader: u32, wait_ms: u32) -> Batch {
    host.call(Call::ReaderNext((reader, 32, wait_ms))).unwrap()
}

fn take_ids(host: &Host, reader: u32, count: usize) -> Vec<String> {
    let mut ids = Vec::new();
    while ids.len() < count {
        ids.extend(next(host, reader, 5000).messages.into_iter().map(|message| message.id));
    }
    ids
}

fn ack(host: &Host, reader: u32, ids: &[String]) -> Result<(), Error> {
    host.call(Call::ReaderAck((reader, ids.to_vec())))
}

#[test]
fn a_next_with_no_wait_makes_the_renewals_that_fall_due() {
    script(|world| {
        world.host_turns.set(false);
        let ledger = queue_of(world, 3);
        world.run(|process| {
            let host = process.connect(Config::default());
            let reader = open(&host, 9);
            let ids = take_ids(&host, reader, 3);
            for _ in 0..20 {
                host.idle(seconds(3));
                assert!(ledger.queued(world).iter().all(|message| message.visible > world.now()));
                assert!(next(&host, reader, 0).messages.is_empty());
            }
            assert_eq!(highest_count(world, &ledger), 1);
            ack(&host, reader, &ids).unwrap();
        });
    });
}

#[test]
fn an_ack_names_every_message_whose_delete_failed() {
    script(|world| {
        queue_of(world, 5);
        world.spoil(Fault::Status500BeforeEffect, Trap::ALWAYS, is(Operation::Delete));
        world.run(|process| {
            let host = process.connect(Config { max_retries: Some(0), ..Config::default() });
            let reader = open(&host, 30);
            let ids = take_ids(&host, reader, 5);
            let named = ack(&host, reader, &ids).unwrap_err().subjects;
            assert_eq!(BTreeSet::from_iter(named), BTreeSet::from_iter(ids));
        });
    });
}

#[test]
fn an_ack_names_every_message_whose_delete_was_given_up() {
    script(|world| {
        let ledger = queue_of(world, 20);
        world.spoil(Fault::Unreachable, 1, is(Operation::Delete));
        world.run(|process| {
            // One at a time, so that most deletes have not begun when the first fails for good.
            let host =
                process.connect(Config { max_retries: Some(0), concurrency: Some(1), ..Config::default() });
            let reader = host.call(Call::OpenQueue((QUEUE.into(), ReadOptions::default()))).unwrap();
            let ids = take_ids(&host, reader, 20);
            let errors = ids.chunks(10).filter_map(|ids| ack(&host, reader, ids).err());
            let named: BTreeSet<_> = errors.flat_map(|error| error.subjects).collect();
            assert!(!named.is_empty());
            assert_eq!(named, ledger.queued_ids(world));
        });
    });
}

#[test]
fn an_ack_of_the_old_body_does_not_delete_the_new() {
    script(|world| {
        let ledger = queue_of(world, 1);
        world.run(|process| {
            let host = process.connect(Config::default());
            let reader = open(&host, 2);
            let ids = take_ids(&host, reader, 1);
            process.step(seconds(5));
            ledger.update_lapsed(world);
            let new = ledger.queued(world).remove(0);
            let early = next(&host, reader, 1000).messages;

            assert_eq!(ack(&host, reader, &ids).unwrap_err().subjects, ids);
            assert_eq!(ledger.stored(world, &new.id).unwrap().text, new.text);
            let given = if early.is_empty() { next(&host, reader, 30_000).messages } else { early };
            assert_eq!(given[0].text, Some(new.text));
        });
    });
}

#[test]
fn a_reader_that_keeps_looking_poisons_an_undecodable_message() {
    script(|world| {
        let ledger = Ledger::new(world, QUEUE, Encoding::Base64, 0);
        world.service.borrow_mut().put_message(world.now(), QUEUE, "not base64!");
        world.run(|process| {
            let host = process.connect(Config::default());
            let options = ReadOptions { encoding: Some(Encoding::Base64), ..ReadOptions::default() };
            let reader = host.call(Call::OpenQueue((QUEUE.into(), options))).unwrap();
            for _ in 0..100 {
                assert!(next(&host, reader, 1000).messages.is_empty());
                host.idle(seconds(5));
            }
        });
        assert!(ledger.queued(world).is_empty());
        assert_eq!(texts(world, POISON), ["not base64!"]);
    });
}

#[test]
fn a_refused_renewal_is_reported() {
    script(|world| {
        queue_of(world, 1);
        world.spoil(Fault::RefusedRenewal, Trap::ALWAYS, is(Operation::Renew));
        world.run(|process| {
            let host = process.connect(Config::default());
            let reader = open(&host, 2);
            take_ids(&host, reader, 1);
            let mut problems = next(&host, reader, 5000).problems;
            problems.extend(host.call::<Batch>(Call::ReaderClose(reader)).unwrap().problems);
            assert!(problems.iter().any(|problem| problem.status == Some(403)), "{problems:?}");
        });
    });
}

#[test]
fn a_stalled_renewal_is_repeated_before_the_lease_lapses() {
    script(|world| {
        let ledger = queue_of(world, 1);
        world.spoil(Fault::StalledRenewal, 1, is(Operation::Renew));
        world.run(|process| {
            let host = process.connect(Config::default());
            let reader = open(&host, 30);
            let ids = take_ids(&host, reader, 1);
            for _ in 0..60 {
                next(&host, reader, 1000);
                assert!(ledger.queued(world)[0].visible > world.now());
            }
            assert_eq!(highest_count(world, &ledger), 1);
            ack(&host, reader, &ids).unwrap();
        });
    });
}
