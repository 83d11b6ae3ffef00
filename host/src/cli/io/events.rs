//! A connection's events, as lines on standard error.

use super::report;
use azconn::{Event, Fate, Outcome, Retry};

pub fn report(event: &Event) {
    match event {
        Event::Notice(notice) => report::warning(notice),
        Event::Retry(Retry { subject, reason, attempt, pause_ms }) => {
            tracing::info!("{subject}: attempt {attempt} failed: {reason}; retrying in {pause_ms} ms");
        }
        Event::Outcome(outcome) => report_outcome(outcome),
        Event::Skipped(count) => report::warning(format_args!("{count} events came too fast to be shown")),
    }
}

fn report_outcome(Outcome { queue, id, dequeue_count, fate, reason, poison_id }: &Outcome) {
    let message = format!("message {id:?} of queue {queue:?}");
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    match fate {
        Fate::Poisoned => {
            let copy = poison_id.as_ref().map(|id| format!(" as {id:?}")).unwrap_or_default();
            report::warning(format_args!(
                "{message} was moved to the poison queue{copy}, on delivery {dequeue_count}{reason}"
            ));
        }
        // These are among the problems and counts of the drain that they concern.
        Fate::Failed | Fate::Expired | Fate::Lost => {
            tracing::info!("{message}, delivery {dequeue_count}: {}{reason}", fate.name());
        }
    }
}
