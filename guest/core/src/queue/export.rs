//! Vouching for a read of a whole queue that deletes nothing.
//!
//! No request shows a hidden message, so the only sign of one is in Azure's count. Counts are
//! taken after a receive, because looking at a queue is what clears its expired messages away.

use super::source::Source;
use crate::error::{Code, Result};
use azconn_wit::StopReason;

/// Ends when the reading has, and reports what it cannot vouch for.
pub async fn supervise(source: &Source) {
    if (source.plan.max.is_some() && source.plan.choice.is_none()) || source.plan.follow {
        source.changed.until(|| source.is_idle()).await;
    } else {
        let unseen = count_unseen(source).await;
        report_unseen(source, unseen);
    }
    warn_of_lapsed_receipts(source);
}

/// The same for a reader, whose caller has decided when to stop.
pub async fn conclude(source: &Source) {
    if source.stop_reason() == Some(StopReason::Empty) && source.plan.max.is_none() {
        let unseen = source.queue.estimate().await.map(|count| count.saturating_sub(source.seen().distinct));
        report_unseen(source, unseen);
    }
    warn_of_lapsed_receipts(source);
}

/// How many messages the queue has had that the reading did not see.
async fn count_unseen(source: &Source) -> Result<u64> {
    // This count may still have expired messages in it, and the next may already have newcomers.
    let earliest = source.queue.estimate().await.unwrap_or(u64::MAX);
    source.changed.until(|| source.seen().start.is_some() || source.is_idle()).await;
    if source.seen().start.is_none() {
        return Ok(0);
    }
    let at_start = source.queue.estimate().await;
    source.changed.until(|| source.is_idle()).await;
    let at_start = earliest.min(at_start?);
    let unseen_from_start = || at_start.saturating_sub(source.seen().from_start);
    if source.stop_reason() != Some(StopReason::Empty) {
        return Ok(unseen_from_start());
    }
    let at_end = source.queue.estimate().await;
    // Whatever was added just before that count can still be read.
    source.look_again();
    source.changed.until(|| source.is_idle()).await;
    if source.stop_reason() != Some(StopReason::Empty) {
        return Ok(unseen_from_start());
    }
    let unseen_at_end = at_end?.saturating_sub(source.seen().distinct);
    // A message that was seen, and has since left the queue, makes room in the last count for one that was not.
    let has_expired = source.seen().first_expiry.is_some_and(|expiry| expiry <= source.now());
    let may_have_left = has_expired || source.lapsed(true) + source.lapsed(false) > 0;
    Ok(if may_have_left { unseen_at_end.max(unseen_from_start()) } else { unseen_at_end })
}

fn report_unseen(source: &Source, unseen: Result<u64>) {
    if !source.reached_the_end() {
        return;
    }
    match unseen {
        Ok(0) => {}
        Ok(unseen) => source.report_error(source.problem(format!(
            "{unseen} messages may have been missed, because they were hidden or another consumer took them, \
             unless they have expired and are still counted; run again when they show"
        ))),
        Err(error) => {
            let error =
                error.context("messages may have been missed, because the queue could not be counted");
            // Not every credential may count. One that is not accepted at all is no such excuse.
            let may_not_count = error.status == Some(403) && error.code() != Code::AuthenticationFailed;
            if may_not_count { source.report_warning(error) } else { source.report_error(error) }
        }
    }
}

fn warn_of_lapsed_receipts(source: &Source) {
    if let lapsed @ 1.. = source.lapsed(false) {
        source.report_warning(source.problem(format!(
            "the visibility of {lapsed} messages has lapsed, so their receipts work only until someone gets \
             them again; use a longer `visibility`"
        )));
    }
}
