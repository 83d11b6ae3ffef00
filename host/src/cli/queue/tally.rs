//! Following a drain or a consumer: its progress, its problems, the closing summary and the exit status.

use crate::io::{
    Exit, STEP_MS, progress,
    report::{self, Problems},
    signals,
};
use anyhow::Result;
use azconn::{ConsumeOptions, Drain, Error, Message, QueueSummary, ReadOptions, Receipt, StopReason};
use indicatif::ProgressBar;
use std::sync::{Arc, Mutex, PoisonError};

pub struct Tally {
    problems: Problems,
    summary: Option<QueueSummary>,
    bar: ProgressBar,
    /// A signal is how following ends, and not work left undone.
    follows: bool,
}

/// Follows the library's `consume`, which `start` calls with the options that it is given.
pub fn consume(
    options: &ReadOptions,
    handlers: Option<u32>,
    start: impl FnOnce(&ConsumeOptions) -> azconn::Result<QueueSummary>,
) -> Result<()> {
    signals::catch()?;
    let tally = Arc::new(Mutex::new(Tally::new(options)));
    let shared = tally.clone();
    let note = move |summary: &QueueSummary, problems: &[Error]| {
        shared.lock().unwrap_or_else(PoisonError::into_inner).note(summary, problems);
    };
    let ended =
        start(&ConsumeOptions { handlers, stop: signals::stop_token(), on_progress: Some(Arc::new(note)) });
    let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
    // Once the queue has opened, the error is one that was noted already.
    if let Err(error) = ended
        && tally.problems.first_error.is_none()
    {
        tally.abort(&error.into());
    }
    tally.finish()
}

impl Tally {
    pub fn new(options: &ReadOptions) -> Self {
        Self {
            problems: Problems::default(),
            summary: None,
            bar: progress::messages(options.max),
            follows: options.follow == Some(true),
        }
    }

    fn note(&mut self, summary: &QueueSummary, problems: &[Error]) {
        self.problems.extend(problems);
        self.bar.set_position(summary.delivered);
        self.summary = Some(summary.clone());
    }

    /// Runs a drain to its end, which a signal or an error from `take` brings forward.
    pub fn follow(
        &mut self,
        drain: &mut Drain,
        mut take: impl FnMut(Vec<Message>, Vec<Receipt>) -> Result<()>,
    ) {
        let mut taken = Ok(());
        loop {
            if signals::interrupted() || taken.is_err() {
                drain.stop();
            }
            let batch = match drain.advance(STEP_MS) {
                Ok(batch) => batch,
                Err(error) => {
                    taken = taken.and(Err(error.into()));
                    break;
                }
            };
            self.note(&batch.summary, &batch.problems);
            taken = taken.and_then(|()| take(batch.messages, batch.receipts));
            if batch.done {
                break;
            }
        }
        self.bar.finish_and_clear();
        if let Err(error) = taken {
            self.abort(&error);
        }
    }

    /// Records a failure of which the summary knows nothing.
    fn abort(&mut self, error: &anyhow::Error) {
        self.problems.error(format_args!("{error:#}"));
        if let Some(summary) = &mut self.summary {
            summary.stop_reason = Some(StopReason::Failed);
        }
    }

    /// Prints the summary, and gives the exit status.
    pub fn finish(&self) -> Result<()> {
        self.bar.finish_and_clear();
        let Some(summary) = &self.summary else { return Err(Exit::after_error().into()) };
        // A run that never started has said all there is to say.
        if summary.received > 0 || summary.stop_reason != Some(StopReason::Failed) {
            summarise(summary, self.problems.first_error.as_deref());
        }
        let has_error = self.problems.first_error.is_some();
        match summary.stop_reason {
            Some(StopReason::Interrupted) if !self.follows => Err(Exit::Interrupted.into()),
            // A worker lives with handlers that fail: their messages come again, or are poisoned.
            Some(StopReason::Interrupted) if !has_error => Ok(()),
            _ if has_error || summary.failed > 0 => Err(Exit::Failed.into()),
            _ => Ok(()),
        }
    }
}

pub fn summarise(summary: &QueueSummary, error: Option<&str>) {
    let QueueSummary { queue, received, delivered, deleted, failed, seconds, .. } = summary;
    let mut counts =
        format!("{received} received, {delivered} delivered, {deleted} deleted, {failed} failed");
    let rare = [
        (summary.poisoned, "poisoned"),
        (summary.expired.unwrap_or(0), "expired"),
        (summary.lost_leases, "lost"),
        (summary.skipped.unwrap_or(0), "not chosen"),
    ];
    for (count, name) in rare {
        if count > 0 {
            counts += &format!(", {count} {name}");
        }
    }
    let why = match summary.stop_reason {
        Some(StopReason::Empty) => "no visible message is left",
        Some(StopReason::CaughtUp) => "only newer messages kept coming",
        Some(StopReason::MaxReached | StopReason::BudgetReached) => "the limit was reached",
        Some(StopReason::Interrupted) => "it was interrupted",
        Some(StopReason::Failed) | None => "of the error above",
    };
    let mut json = serde_json::json!(summary);
    if let Some(error) = error {
        json["error"] = error.into();
    }
    report::summary(format_args!("{queue}: {counts} in {seconds:.2} s; stopped because {why}"), &json);
}
