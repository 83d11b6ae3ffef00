//! Naming options in messages as a Rust program does: `max_attempts` for the WIT's `max-attempts`.

use azconn_wit::{Answer, Error, Event, Result, respell};

pub fn in_rust(mut error: Error) -> Error {
    respell_error(&mut error);
    error
}

/// Respells every error that an answer holds.
pub fn answer_in_rust(answer: Result<Answer>) -> Result<Answer> {
    let mut answer = answer.map_err(in_rust)?;
    let errors: Vec<&mut Error> = match &mut answer {
        Answer::Batch(batch) => batch.problems.iter_mut().collect(),
        Answer::Dataset(dataset) => dataset.error.iter_mut().collect(),
        Answer::FetchedObject(fetched) => fetched.error.iter_mut().collect(),
        Answer::FolderProgress(progress) => progress.problems.iter_mut().collect(),
        Answer::Probes(probes) => probes.iter_mut().filter_map(|probe| probe.error.as_mut()).collect(),
        Answer::SendSummary(summary) => summary.error.iter_mut().collect(),
        Answer::RestoreSummary(summary) => summary.error.iter_mut().collect(),
        Answer::QueueSummary(summary) => {
            for warning in summary.warnings.iter_mut().flatten() {
                *warning = snake_case(warning);
            }
            Vec::new()
        }
        _ => Vec::new(),
    };
    for error in errors {
        respell_error(error);
    }
    Ok(answer)
}

pub fn event_in_rust(mut event: Event) -> Event {
    match &mut event {
        Event::Notice(notice) => respell_error(notice),
        Event::Retry(retry) => retry.reason = snake_case(&retry.reason),
        Event::Outcome(outcome) => outcome.reason = outcome.reason.as_deref().map(snake_case),
        Event::Skipped(_) => {}
    }
    event
}

fn respell_error(error: &mut Error) {
    error.message = snake_case(&error.message);
}

/// The backticks stay, so that a program on top can respell again.
fn snake_case(message: &str) -> String {
    respell(message, |option| {
        let (name, value) = option.split_at(option.find(':').unwrap_or(option.len()));
        format!("`{}{value}`", name.replace('-', "_"))
    })
}
