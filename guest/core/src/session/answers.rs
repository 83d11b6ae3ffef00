//! Putting work that may be partly done into the WIT's shapes, with no count or problem left out.

use crate::{error::Error, events::Events, queue::Report};
use azconn_wit::{
    Batch, Dataset, Kind, QueueSummary, RestoreSummary, Result, SendSummary, StopReason, Summary,
};

pub fn batch(report: Report) -> Batch {
    let done = report.is_done();
    let Report { messages, receipts, errors, warnings, summary } = report;
    let problems = warnings.into_iter().map(warning).chain(errors.into_iter().map(Into::into)).collect();
    Batch { messages, receipts, problems, summary, done }
}

/// A dataset has room for one problem. The other warnings become events.
pub fn dataset(report: Report, was_deleted: bool, events: &Events) -> Result<Dataset> {
    let Report { messages, errors, warnings, summary, .. } = report;
    let mut warnings = warnings.into_iter();
    let error = match Error::combine(errors) {
        Some(error) => Some(azconn_wit::Error::from(error)),
        // Its warnings are about the queue, and not about the messages in hand.
        None if was_deleted => None,
        None => warnings.next_back().map(warning),
    };
    warnings.for_each(|warning| events.notice(warning));
    match error {
        Some(error) if messages.is_empty() && !error.is_warning() => Err(error),
        error => {
            let stop_reason = summary.stop_reason.unwrap_or_default();
            Ok(Dataset { messages, more: stop_reason != StopReason::Empty, stop_reason, error })
        }
    }
}

pub fn drained(report: Report, events: &Events) -> Result<QueueSummary> {
    let Report { errors, warnings, summary, .. } = report;
    let Some(error) = Error::combine(errors) else {
        let warnings: Vec<_> = warnings.iter().map(Error::to_string).collect();
        return Ok(QueueSummary { warnings: Some(warnings).filter(|all| !all.is_empty()), ..summary });
    };
    warnings.into_iter().for_each(|warning| events.notice(warning));
    Err(azconn_wit::Error { done: summary.counts(), ..error.into() })
}

pub fn sent((summary, failure): (SendSummary, Option<Error>)) -> SendSummary {
    SendSummary { error: failure.map(Into::into), ..summary }
}

pub fn restored((summary, failure): (RestoreSummary, Option<Error>)) -> Result<RestoreSummary> {
    match failure {
        Some(error) if summary.total.is_none() => Err(error.into()),
        failure => Ok(RestoreSummary { error: failure.map(Into::into), ..summary }),
    }
}

pub fn cleaned_up(summary: Summary, left_behind: Option<Error>) -> Result<Summary> {
    let Some(error) = left_behind else { return Ok(summary) };
    let done = vec![
        ("deleted_objects".to_owned(), summary.deleted_objects),
        ("changed_objects".to_owned(), summary.changed_objects.len() as u64),
    ];
    Err(azconn_wit::Error { done, ..warning(error.during(Kind::Delete)) })
}

fn warning(problem: Error) -> azconn_wit::Error {
    azconn_wit::Error::from(problem).warning()
}
