//! Holding a summary against what the service did, and what the core heard of it.

use super::Ledger;
use crate::world::{Attempt, Host};
use azconn_wit::{Event, Fate, QueueSummary, ReadOptions};
use std::{collections::BTreeSet, time::Duration};

/// A message's expiry and the service's date both come in whole seconds.
const ROUNDING: Duration = Duration::from_secs(2);

/// The summary must be that of the process's only reader of this queue so far.
pub fn check_summary(host: &Host, ledger: &Ledger, options: &ReadOptions, summary: &QueueSummary) {
    let process = &host.process;
    let is_delete = |attempt: &Attempt| attempt.deleted_from(&ledger.queue).is_some();
    let deleted = process.count(is_delete);
    let confirmed = process.count(|attempt| is_delete(attempt) && attempt.was_heard.get());
    check!(summary.deleted <= deleted, "more deletes are counted than happened: {deleted}, {summary:?}");
    check!(summary.deleted >= confirmed, "confirmed deletes are not counted: {confirmed}, {summary:?}");

    let attempts = process.attempts();
    let heard = attempts.iter().filter(|attempt| attempt.parent() == ledger.queue && attempt.was_heard.get());
    let ids: Vec<_> = heard.flat_map(|attempt| attempt.received()).map(|(id, _)| id).collect();
    let received = BTreeSet::from_iter(&ids).len() as u64..=ids.len() as u64;
    check!(received.contains(&summary.received), "the received count is untrue: {received:?}, {summary:?}");
    check!(summary.received <= options.max.unwrap_or(u64::MAX), "more than max were taken: {summary:?}");
    check!(summary.delivered + summary.failed <= summary.received, "more went out than came in: {summary:?}");
    check!(
        summary.deleted <= summary.delivered + summary.poisoned,
        "more deleted than delivered: {summary:?}"
    );
    check_fates(host, ledger, summary);
}

/// Expiry is told apart from loss.
fn check_fates(host: &Host, ledger: &Ledger, summary: &QueueSummary) {
    let (world, events) = (&host.process.world, host.events());
    let ids_with = |fate| -> Vec<_> {
        let ids = events.iter().filter_map(|event| match event {
            Event::Outcome(outcome) if outcome.queue == ledger.queue && outcome.fate == fate => {
                Some(&outcome.id)
            }
            _ => None,
        });
        ids.collect()
    };
    let (lost, expired) = (ids_with(Fate::Lost), ids_with(Fate::Expired));
    for id in &lost {
        check!(!only_expired(host, ledger, id), "a message that expired is counted as lost: {id}");
    }
    let history = if expired.is_empty() { Vec::new() } else { ledger.history() };
    for message in history.iter().filter(|message| expired.contains(&&message.id)) {
        check!(
            message.expires <= world.now() + ROUNDING,
            "a living message is called expired: {}",
            message.id
        );
    }
    let is_whole = !events.iter().any(|event| matches!(event, Event::Skipped(_)));
    let told = (lost.len() as u64, expired.len() as u64);
    let agree = told == (summary.lost_leases, summary.expired.unwrap_or(0));
    check!(agree || !is_whole, "the events and the summary disagree: {told:?}, {summary:?}");
}

/// Whether nobody else took the message, and the service honoured each receipt until it expired.
fn only_expired(host: &Host, ledger: &Ledger, id: &str) -> bool {
    let world = &host.process.world;
    let Some(message) = ledger.stored(world, id) else { return false };
    let refused_early = host.process.count(|attempt| {
        attempt.message_id() == Some(id)
            && attempt.status() == Some(404)
            && attempt.served_at.get() < message.expires
    });
    message.expires <= world.now() && message.dequeue_count == 1 && refused_early == 0
}
