//! Getting a whole queue.

use crate::{is, queue_of, seconds};
use azconn_simulation::{
    queues::QUEUE,
    script,
    world::{Fault, Operation, Process, Trap, World},
};
use azconn_wit::{Call, Config, Dataset, GetOptions};
use std::{cell::Cell, collections::BTreeSet, rc::Rc};

fn get_all(process: &Process, config: Config, options: GetOptions) -> Dataset {
    let options = GetOptions { all: Some(true), ..options };
    process.connect(config).call(Call::GetMessages((QUEUE.into(), options))).unwrap()
}

fn assert_admits_doubt(world: &Rc<World>, config: Config) {
    let dataset = world.run(|process| get_all(process, config, GetOptions::default())).unwrap();
    let error = dataset.error.unwrap();
    assert!(!error.is_warning() && error.message.contains("may have been missed"), "{error:?}");
}

#[test]
fn a_get_of_all_says_so_when_a_message_was_hidden() {
    script(|world| {
        let ledger = queue_of(world, 5);
        ledger.take(world, ledger.queued(world).remove(0), seconds(600));
        assert_admits_doubt(world, Config::default());
    });
}

#[test]
fn a_message_with_a_second_body_does_not_stand_in_for_a_hidden_one() {
    script(|world| {
        let ledger = queue_of(world, 2);
        ledger.take(world, ledger.queued(world).remove(0), seconds(600));
        // The second receive is held up until the first one's lease has lapsed.
        let receives = Cell::new(0);
        world.spoil(Fault::StallBeforeEffect, 1, move |attempt| {
            receives.update(|count| count + u32::from(attempt.operation == Operation::Receive));
            receives.get() == 2
        });
        world.before_requests(move |world, attempt| {
            if attempt.operation == Operation::Receive {
                ledger.update_lapsed(world);
            }
        });
        let dataset =
            world.run(|process| get_all(process, Config::default(), GetOptions::default())).unwrap();
        assert_eq!(dataset.messages.len(), 2);
        assert!(dataset.error.is_some_and(|error| error.message.contains("may have been missed")));
    });
}

#[test]
fn a_get_of_all_says_so_when_it_could_not_count() {
    script(|world| {
        queue_of(world, 5);
        world.spoil(Fault::Status500BeforeEffect, Trap::ALWAYS, is(Operation::Count));
        assert_admits_doubt(world, Config::default());
    });
}

#[test]
fn a_count_that_fails_for_want_of_a_token_is_no_mere_warning() {
    script(|world| {
        queue_of(world, 5);
        world.spoil(Fault::ExpiredToken, Trap::ALWAYS, is(Operation::Count));
        assert_admits_doubt(world, Config { client_secret: Some(String::new()), ..Config::default() });
    });
}

#[test]
fn a_count_whose_signature_is_rejected_is_no_mere_warning() {
    script(|world| {
        queue_of(world, 5);
        world.spoil(Fault::RejectedSignature, Trap::ALWAYS, is(Operation::Count));
        assert_admits_doubt(world, Config::default());
    });
}

#[test]
fn one_stall_does_not_make_a_get_hide_messages_for_long() {
    script(|world| {
        world.latency.set(0.01);
        queue_of(world, 50);
        // The stall outlasts forty leases, whose messages then all come round again.
        let receives = Cell::new(0);
        world.spoil(Fault::StallBeforeEffect, 1, move |attempt| {
            receives.update(|count| count + u32::from(attempt.operation == Operation::Receive));
            receives.get() == 41
        });
        world.run(|process| {
            let options = GetOptions { visibility: Some(2), batch: Some(1), ..GetOptions::default() };
            let dataset = get_all(process, Config { concurrency: Some(1), ..Config::default() }, options);
            assert_eq!(dataset.messages.len(), 50);
            let attempts = process.attempts();
            assert!(attempts.iter().flat_map(|attempt| attempt.received()).count() > 50);
            let leases =
                attempts.iter().filter_map(|attempt| attempt.parameter("visibilitytimeout")?.parse().ok());
            assert!(leases.max() <= Some(16_u32));
        });
    });
}

#[test]
fn a_get_that_deletes_gives_a_message_once_though_it_lost_the_lease() {
    script(|world| {
        let ledger = queue_of(world, 30);
        let has_struck = Cell::new(false);
        world.before_requests(move |world, attempt| {
            if attempt.operation == Operation::Delete && !has_struck.replace(true) {
                ledger.take(world, ledger.stored(world, attempt.message_id().unwrap()).unwrap(), seconds(0));
            }
        });
        world.run(|process| {
            let options = GetOptions { delete: Some(true), batch: Some(1), ..GetOptions::default() };
            let dataset = get_all(process, Config { concurrency: Some(1), ..Config::default() }, options);
            assert_eq!(process.attempts().iter().flat_map(|attempt| attempt.received()).count(), 31);
            let ids: BTreeSet<_> = dataset.messages.iter().map(|message| &message.id).collect();
            assert_eq!((ids.len(), dataset.messages.len()), (30, 30));
        });
    });
}
