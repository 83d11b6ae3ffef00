//! Giving messages to the caller: each comes once, none is missed in silence, and none is deleted unreturned.

use super::{Ledger, QUEUE, texts};
use crate::world::{Host, Process, World};
use azconn_wit::{
    Batch, Call, Cause, Config, Dataset, Destination, Encoding, GetOptions, Message, ReadOptions, StopReason,
};
use std::{collections::BTreeSet, rc::Rc};

pub fn in_one_call(world: &Rc<World>) {
    let ledger = Ledger::any(world, QUEUE, Encoding::Plain);
    let program = |process: &Process| {
        let options = GetOptions {
            all: Some(world.chance(0.8)),
            byte_budget: world.chance(0.1).then_some(1000),
            ..any_options(world, &ledger, &[(false, false), (true, false), (false, true)])
        };
        get(process, &ledger, &options, |host| host.call(Call::GetMessages((QUEUE.into(), options.clone()))));
    };
    world.runs(program, || {});
}

/// A drain with `keep` and no destination, which is how a whole queue is exported.
pub fn in_steps(world: &Rc<World>) {
    let ledger = Ledger::any(world, QUEUE, Encoding::Plain);
    let program = |process: &Process| {
        let options =
            GetOptions { all: Some(true), ..any_options(world, &ledger, &[(false, false), (false, true)]) };
        get(process, &ledger, &options, |host| export(host, &options));
    };
    world.runs(program, || {});
}

/// `endings` are the pairs of `delete` and `release` to choose from.
fn any_options(world: &World, ledger: &Ledger, endings: &[(bool, bool)]) -> GetOptions {
    let (ReadOptions { max, visibility, batch, .. }, (delete, release)) =
        (ledger.any_options(world), world.pick(endings));
    GetOptions {
        max,
        visibility,
        batch,
        delete: Some(delete),
        release: Some(release),
        ..GetOptions::default()
    }
}

fn export(host: &Host, options: &GetOptions) -> azconn_wit::Result<Dataset> {
    let (world, &GetOptions { max, visibility, batch, release, .. }) = (&host.process.world, options);
    let options = ReadOptions { max, visibility, batch, release, keep: Some(true), ..ReadOptions::default() };
    let drain = host.call(Call::StartDrain((QUEUE.into(), Destination::default(), options)))?;
    let mut dataset = Dataset::default();
    loop {
        let batch: Batch = host.call(Call::DrainAdvance((drain, world.pick(&[0, 20, 5000]))))?;
        dataset.messages.extend(batch.messages);
        for receipt in batch.receipts {
            for message in dataset.messages.iter_mut().filter(|message| message.id == receipt.id) {
                message.pop_receipt = Some(receipt.pop_receipt.clone());
            }
        }
        dataset.error = dataset.error.or(batch.problems.into_iter().find(|problem| !problem.is_warning()));
        if batch.done {
            return Ok(Dataset { stop_reason: batch.summary.stop_reason.expect("it has ended"), ..dataset });
        }
        host.idle(world.up_to(0.1));
    }
}

fn get(
    process: &Process,
    ledger: &Rc<Ledger>,
    options: &GetOptions,
    call: impl FnOnce(&Host) -> azconn_wit::Result<Dataset>,
) {
    let world = &process.world;
    world.log(|| format!("{options:?}"));
    ledger.prepare_run(world);
    let (at_start, has_expiring) = (ledger.queued_ids(world), ledger.has_expiring(world));
    let known =
        |ledger: &Ledger| ledger.history().into_iter().map(|message| message.id).collect::<BTreeSet<_>>();
    let known_at_start = known(ledger);
    let dataset = call(&process.connect_anyhow(Config::default())).unwrap_or_else(|error| Dataset {
        error: Some(error),
        stop_reason: StopReason::Failed,
        ..Dataset::default()
    });
    let (outcome, delete) = ((dataset.stop_reason, &dataset.error), options.delete == Some(true));
    process.log(|| format!("{} messages, {outcome:?}", dataset.messages.len()));

    dataset.messages.iter().for_each(|message| ledger.check_body(message));
    // A message that comes again with another body is a new message.
    let bodies: BTreeSet<_> = dataset.messages.iter().filter_map(|message| message.text.as_ref()).collect();
    check!(bodies.len() == dataset.messages.len(), "a message was given twice: {outcome:?}");
    for message in process.attempts().iter().filter_map(|attempt| attempt.deleted_from(QUEUE)) {
        check!(
            delete && bodies.contains(&message.text),
            "a message was deleted and not returned: {}",
            message.id
        );
    }
    let succeeded = dataset.error.as_ref().is_none_or(|error| error.is_warning());
    // An expiry comes in whole seconds.
    let mut left = ledger.queued(world);
    left.retain(|message| message.expires.as_secs() > world.now().as_secs() + 1);
    let is_undeleted = delete && left.iter().any(|message| bodies.contains(&message.text));
    check!(!succeeded || !is_undeleted, "a message was left undeleted with no error: {outcome:?}");

    let given: BTreeSet<_> = dataset.messages.iter().map(|message| &message.id).collect();
    // Times are whole seconds, so a newcomer of the first moment can stand in for a hidden message in the count.
    let can_vouch =
        options.all == Some(true) && !delete && options.max.is_none() && known(ledger) == known_at_start;
    if succeeded && can_vouch && matches!(dataset.stop_reason, StopReason::Empty | StopReason::CaughtUp) {
        let missed =
            left.iter().find(|message| at_start.contains(&message.id) && !given.contains(&message.id));
        check!(missed.is_none(), "a message was missed in silence: {missed:?}, {outcome:?}");
    }
    if !process.is_calm {
        return;
    }
    // The model goes on counting expired messages, and no request tells those from hidden ones.
    let counts_expired = texts(world, QUEUE).len() > left.len();
    let may_fail = match dataset.error.as_ref().map(|error| error.cause) {
        Some(Cause::TooLarge) => options.byte_budget.is_some() && options.release == Some(true),
        Some(Cause::Changed) => options.visibility.is_some() || (counts_expired && !delete),
        _ => false,
    };
    check!(succeeded || may_fail, "a calm get failed: {outcome:?}");
    let most = options.max.unwrap_or(if options.all == Some(true) { u64::MAX } else { 32 });
    let is_whole = given.len() as u64 == most.min(at_start.len() as u64);
    let is_excused = !succeeded || has_expiring || options.byte_budget.is_some();
    check!(is_whole || is_excused, "a calm get fell short: {outcome:?}");
    if !delete {
        check_receipts(world, &left, &dataset.messages, options.release == Some(true));
    }
}

fn check_receipts(world: &World, left: &[azconn_fake::Message], messages: &[Message], release: bool) {
    for message in messages {
        let Some(stored) = left.iter().find(|stored| stored.id == message.id) else { continue };
        check!(message.pop_receipt.as_ref() == Some(&stored.receipt), "a receipt is stale: {}", message.id);
        check!(!release || stored.visible <= world.now(), "a message was not released: {}", message.id);
    }
}
