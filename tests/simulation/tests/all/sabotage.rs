//! The checks can fail: each mistake, made on the core's behalf, is caught by random runs.

use azconn_simulation::{Options, SCENARIOS, run_seed, world::Sabotage};

fn assert_caught(sabotage: Sabotage, expected: &[&str]) {
    let options = Options { sabotage: Some(sabotage), ..Options::default() };
    for start in expected {
        let first = SCENARIOS.iter().position(|(name, _)| start.starts_with(&format!("{name}:"))).unwrap();
        let mut seeds = (first as u64..).step_by(SCENARIOS.len()).take(5000);
        let is_caught = |seed| run_seed(seed, options).failures.values().any(|why| why.starts_with(start));
        assert!(seeds.any(is_caught), "{sabotage:?} never caused {start:?}");
    }
}

#[test]
fn deleting_before_the_sync_is_caught() {
    assert_caught(
        Sabotage::DeleteBeforeSync,
        &[
            "drain to JSON lines: a deleted message has no durable copy",
            "drain to CSV: a deleted message has no durable copy",
            "drain to a folder: a deleted message has no durable copy",
            "download to a file: a deleted object has no durable copy",
            "sync a folder down: a sync left a file that is not durable",
        ],
    );
}

#[test]
fn dropping_the_etag_pin_is_caught() {
    assert_caught(
        Sabotage::DropEtagPin,
        &[
            "download to a file: a deleted object has no durable copy",
            "download in chunks: a copy is not the version that it claims to be",
            "disconnect: an object that someone else changed was deleted",
        ],
    );
}

#[test]
fn reusing_an_old_receipt_is_caught() {
    assert_caught(Sabotage::ReuseOldReceipt, &["reader: a lease was lost in calm"]);
}

#[test]
fn deleting_a_new_body_on_the_strength_of_the_old_is_caught() {
    assert_caught(
        Sabotage::IgnoreNewBody,
        &[
            "drain to JSON lines: a deleted message has no durable copy",
            "drain to CSV: a deleted message has no durable copy",
            "drain to a folder: a deleted message has no durable copy",
            "drain to blobs: a deleted message has no durable copy",
            "move to a queue: a deleted message has no durable copy",
            "get messages: a message was deleted and not returned",
            "reader: an unhandled message was deleted",
            "reader with poison: an unhandled message was deleted",
        ],
    );
}

#[test]
fn passing_the_cap_on_requests_is_caught() {
    assert_caught(
        Sabotage::IgnoreConcurrency,
        &["several drains on a connection: more requests are in flight than the cap"],
    );
}

#[test]
fn appending_out_of_turn_is_caught() {
    assert_caught(
        Sabotage::IgnoreTurns,
        &["two drains to one archive: a deleted message has no durable copy"],
    );
}

#[test]
fn cutting_bytes_without_keeping_them_is_caught() {
    assert_caught(
        Sabotage::ForgetCutBytes,
        &[
            "drain to JSON lines: bytes were cut that no file keeps",
            "drain to CSV: bytes were cut that no file keeps",
        ],
    );
}
