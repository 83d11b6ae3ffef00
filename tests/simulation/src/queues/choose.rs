//! Drains that choose: the other messages are never saved, deleted or changed, and show at the end.

use super::{Job, QUEUE, drain::to_any_sink};
use crate::world::{Process, World};
use azconn_fake::Message as Stored;
use azconn_wit::{Config, QueueSummary, ReadOptions};
use std::rc::Rc;

/// Chooses the bodies with an even number.
const PATTERN: &str = "^#[0-9]*[02468] ";

pub fn run(world: &Rc<World>) {
    let job = to_any_sink(world, QUEUE);
    let watched = job.clone();
    world.watch(move |_, attempt| {
        if let Some(message) = attempt.deleted_from(QUEUE) {
            check!(is_chosen(&watched, message), "a message was deleted that was not chosen: {}", message.id);
        }
    });
    world.runs(|process| drain(process, &job), || inspect(world, &job));
}

fn is_chosen(job: &Job, message: &Stored) -> bool {
    let body = job.ledger.decode(&message.text).unwrap_or_default();
    body.split(' ').next().is_some_and(|number| number.ends_with(['0', '2', '4', '6', '8']))
}

fn drain(process: &Process, job: &Job) {
    let (world, ledger) = (&process.world, &job.ledger);
    ledger.prepare_run(world);
    let options = ReadOptions { pattern: Some(PATTERN.into()), follow: None, ..ledger.any_options(world) };
    let (before, has_expiring) = (ledger.queued(world), ledger.has_expiring(world));
    let are_all_deliverable = before.iter().all(|message| job.sink.takes(world, ledger, message));
    let outcome = process.connect_anyhow(Config::default()).call::<QueueSummary>(job.drain(&options));
    process.log(|| format!("{outcome:?}"));
    let most = options.max.unwrap_or(u64::MAX);
    check!(
        !outcome.as_ref().is_ok_and(|summary| summary.delivered > most),
        "more than max were taken: {outcome:?}"
    );
    // Leases of a second or two can lapse even in calm.
    if !process.is_calm || options.visibility.is_some() {
        return;
    }
    let hidden = ledger.queued(world).into_iter().find(|message| {
        message.visible > world.now() && message.expires > world.now() + std::time::Duration::from_secs(600)
    });
    check!(hidden.is_none(), "a message was left hidden: {hidden:?}, {outcome:?}");
    if are_all_deliverable && !has_expiring {
        let chosen = before.iter().filter(|message| is_chosen(job, message)).count() as u64;
        let is_whole = outcome.as_ref().is_ok_and(|summary| summary.deleted == chosen.min(most));
        check!(is_whole, "a calm drain fell short: {chosen}, {outcome:?}");
    }
}

fn inspect(world: &World, job: &Job) {
    job.inspect(world);
    let history = job.ledger.history();
    for message in history.iter().filter(|message| !is_chosen(job, message)) {
        check!(
            !job.sink.has_copy(world, &job.ledger, message),
            "a message was saved that was not chosen: {}",
            message.id
        );
    }
    for message in job.ledger.queued(world) {
        let newest = history.iter().rfind(|version| version.id == message.id);
        check!(
            newest.is_some_and(|newest| newest.text == message.text),
            "a message was changed: {}",
            message.id
        );
    }
}
