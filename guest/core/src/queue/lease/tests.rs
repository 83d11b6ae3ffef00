use super::*;
use crate::{queue::api::Hold, time::Timestamp};
use std::time::Duration;

const LEASE: u32 = 30;
const LIFE: u64 = 1000;

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn hold(receipt: &str) -> Hold {
    Hold { receipt: receipt.to_owned(), next_visible: None }
}

/// Message `m`, received at `second`.
fn arrival(body: u64, dequeue_count: u32, second: u64) -> Arrival {
    Arrival {
        id: "m".into(),
        body,
        hold: hold(&format!("receive {dequeue_count}")),
        dequeue_count,
        renew_at: Some(at(second + 15)),
        hidden_until: at(second + 30),
        expires: Timestamp::default().plus(at(LIFE)),
        expires_at: at(LIFE),
    }
}

/// A table whose one message has been taken.
fn delivering() -> (LeaseTable<Ticket>, Ticket) {
    let mut table = LeaseTable::default();
    assert_eq!(table.admit(arrival(1, 1, 0), |ticket| ticket), Admission::New);
    let ticket = table.take().unwrap();
    (table, ticket)
}

fn renewal(table: &mut LeaseTable<Ticket>, second: u64) -> Option<Job> {
    table.find_due_renewals(at(second));
    table.start_renewal(at(second), LEASE)
}

fn not_ours(second: u64, may_have_applied: bool) -> Answer {
    Answer::NotOurs { at: Some(Timestamp::default().plus(at(second))), may_have_applied }
}

#[test]
fn nothing_is_deleted_without_a_verdict() {
    let (mut table, ticket) = delivering();
    assert!(table.start_settlement(at(1)).is_none());
    assert!(table.settle(&ticket, Settlement::Delete));
    assert!(!table.settle(&ticket, Settlement::Release(0)), "the first verdict stands");
    let delete = table.start_settlement(at(1)).unwrap();
    assert_eq!((delete.step, delete.receipt.as_str()), (Step::Delete, "receive 1"));
    assert_eq!(table.finish(&delete, Answer::Done(None), at(1)), Some(Ending::Deleted));
    assert_eq!((ticket.ending(), table.counts()), (Some(Ending::Deleted), Counts::default()));
}

#[test]
fn a_verdict_on_one_body_does_not_delete_another() {
    let (mut table, old) = delivering();
    assert_eq!(table.admit(arrival(2, 3, 40), |ticket| ticket), Admission::Changed(Some(old.clone())));
    let new = table.take().unwrap();
    assert!(!table.settle(&old, Settlement::Delete));
    assert!(table.start_settlement(at(41)).is_none());
    assert_eq!((old.ending(), new.ending()), (Some(Ending::Lost), None));
}

#[test]
fn a_delete_under_way_does_not_pass_to_another_body() {
    let (mut table, old) = delivering();
    table.settle(&old, Settlement::Delete);
    let delete = table.start_settlement(at(1)).unwrap();
    table.admit(arrival(2, 3, 40), |ticket| ticket);
    assert_eq!(table.finish(&delete, not_ours(41, false), at(41)), None);
    assert!(table.start_settlement(at(41)).is_none());
    assert_eq!(table.counts(), Counts { waiting: 1, ..Counts::default() });
}

#[test]
fn the_same_body_is_delivered_once_and_deleted_with_its_newest_receipt() {
    let (mut table, ticket) = delivering();
    table.settle(&ticket, Settlement::Delete);
    let delete = table.start_settlement(at(1)).unwrap();
    assert_eq!(table.admit(arrival(1, 3, 40), |_| unreachable!()), Admission::Again);
    assert_eq!(table.admit(arrival(2, 2, 35), |_| unreachable!()), Admission::Stale);
    assert_eq!(table.finish(&delete, not_ours(41, false), at(41)), None);
    assert_eq!(table.start_settlement(at(41)).unwrap().receipt, "receive 3");
}

#[test]
fn a_delete_waits_for_the_renewal_and_takes_its_receipt() {
    let (mut table, ticket) = delivering();
    assert!(renewal(&mut table, 14).is_none());
    let renew = renewal(&mut table, 15).unwrap();
    table.settle(&ticket, Settlement::Delete);
    assert!(table.start_settlement(at(16)).is_none());
    table.finish(&renew, Answer::Done(Some(hold("renewed"))), at(16));
    assert_eq!(table.start_settlement(at(16)).unwrap().receipt, "renewed");
}

#[test]
fn a_failed_renewal_is_tried_again_within_the_lease() {
    let (mut table, _ticket) = delivering();
    let renew = renewal(&mut table, 15).unwrap();
    assert_eq!(table.finish(&renew, Answer::Failed { may_have_applied: false }, at(16)), None);
    assert!(table.next_renewal().is_some_and(|next| next > at(16) && next < at(30)));
}

#[test]
fn a_missing_message_is_deleted_lost_or_expired_by_what_is_known() {
    let cases = [
        (10, true, Ending::Deleted),
        (10, false, Ending::Lost),
        (31, true, Ending::Lost),
        (LIFE, false, Ending::Expired),
    ];
    for (second, may_have_applied, expected) in cases {
        let (mut table, ticket) = delivering();
        table.settle(&ticket, Settlement::Delete);
        let delete = table.start_settlement(at(1)).unwrap();
        assert_eq!(table.finish(&delete, not_ours(second, may_have_applied), at(second)), Some(expected));
    }
}

#[test]
fn a_lease_never_runs_past_the_expiry() {
    let (mut table, _ticket) = delivering();
    assert_eq!(renewal(&mut table, LIFE - 10).unwrap().visibility, 8);
}

#[test]
fn a_kept_message_is_not_delivered_again_unless_its_body_changes() {
    let (mut table, ticket) = delivering();
    table.settle(&ticket, Settlement::Keep { release_at_end: true });
    assert_eq!(table.admit(arrival(1, 2, 40), |_| unreachable!()), Admission::Again);
    assert_eq!(table.admit(arrival(2, 4, 80), |ticket| ticket), Admission::Changed(None));
    // A caller would put this receipt on the record of the first body.
    assert_eq!(table.admit(arrival(2, 5, 120), |_| unreachable!()), Admission::Stale);

    let ticket = table.take().unwrap();
    table.settle(&ticket, Settlement::Keep { release_at_end: true });
    for kept in table.take_kept() {
        table.release_kept(kept);
    }
    let release = table.start_settlement(at(121)).unwrap();
    assert_eq!((release.step, release.receipt.as_str()), (Step::Release(0), "receive 5"));
}
