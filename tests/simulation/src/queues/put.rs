//! Putting messages: the summary accounts for every payload, and for every duplicate.

use super::{QUEUE, ledger::body, texts};
use crate::world::{Process, World};
use azconn_wit::{Call, Config, Payload, SendOptions, SendSummary};
use std::{cell::Cell, rc::Rc};

pub fn run(world: &Rc<World>) {
    world.service.borrow_mut().queues.entry(QUEUE.into()).or_default();
    let runs = Cell::new(0);
    world.runs(|process| put(process, runs.replace(runs.get() + 1) * 1000), || {});
}

fn put(process: &Process, first_number: usize) {
    let world = &process.world;
    let bodies: Vec<_> =
        (0..world.below(world.pick(&[4, 10, 50]))).map(|n| body(world, first_number + n)).collect();
    let options = SendOptions { retry: Some(world.chance(0.7)), ..SendOptions::default() };
    let sending =
        Call::PutMessages((QUEUE.into(), bodies.iter().map(Payload::text).collect(), options.clone()));
    let summary: SendSummary =
        process.connect_anyhow(Config::default()).call(sending).expect("the payloads are valid");

    let stored = texts(world, QUEUE);
    let mut duplicated = 0;
    for (position, body) in (0..).zip(&bodies) {
        let copies = stored.iter().filter(|text| *text == body).count();
        let was_sent = !summary.unsent.contains(&position);
        check!(copies > 0 || !was_sent, "a message that counts as sent is not in the queue: {position}");
        check!(copies < 2 || options.retry == Some(true), "a message was stored twice with retries off");
        duplicated += u64::from(was_sent && copies > 1);
    }
    check!(
        summary.sent as usize + summary.unsent.len() == bodies.len(),
        "the counts are untrue: {summary:?}"
    );
    check!(duplicated <= summary.maybe_duplicated, "a duplicate was not reported: {summary:?}");
    check!(
        summary.unsent.is_empty() == summary.error.is_none(),
        "unsent and the error disagree: {summary:?}"
    );
    check!(!process.is_calm || summary.error.is_none(), "a calm put failed: {summary:?}");
}
