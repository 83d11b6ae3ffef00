//! A run's counts and problems, on their way to the application.

use super::OnProgress;
use azconn_wit::{Error, QueueSummary, Result, StopReason};

/// A worker may run for months, so its summary keeps only the first warnings.
const MAX_WARNINGS: usize = 100;

pub struct Report<'a> {
    on_progress: Option<&'a OnProgress>,
    summary: QueueSummary,
    /// Not yet given to `on_progress`.
    untold: Vec<Error>,
    warnings: Vec<String>,
    warnings_left_out: u64,
    first_error: Option<Error>,
    /// The error that ended the run, if one did.
    fatal: Option<Error>,
}

impl<'a> Report<'a> {
    pub fn new(queue: &str, on_progress: Option<&'a OnProgress>) -> Self {
        Self {
            on_progress,
            summary: QueueSummary { queue: queue.to_owned(), ..QueueSummary::default() },
            untold: Vec::new(),
            warnings: Vec::new(),
            warnings_left_out: 0,
            first_error: None,
            fatal: None,
        }
    }

    pub fn add_problem(&mut self, problem: Error) {
        // Once the connection is gone, every call fails alike.
        if self.fatal.as_ref() == Some(&problem) || self.first_error.as_ref() == Some(&problem) {
            return;
        }
        if !problem.is_warning() {
            self.first_error.get_or_insert_with(|| problem.clone());
        } else if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(problem.to_string());
        } else {
            self.warnings_left_out += 1;
        }
        self.untold.push(problem);
    }

    /// Records an error that ends the run.
    pub fn fail(&mut self, error: Error) {
        self.add_problem(error.clone());
        self.fatal.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.fatal.is_some()
    }

    /// Takes in what a batch says besides its messages.
    pub fn update(&mut self, summary: QueueSummary, problems: Vec<Error>) {
        self.summary = summary;
        for problem in problems {
            self.add_problem(problem);
        }
    }

    pub fn tell(&mut self) {
        if let Some(on_progress) = self.on_progress {
            on_progress(&self.summary, &self.untold);
        }
        self.untold.clear();
    }

    pub fn finish(mut self) -> Result<QueueSummary> {
        if self.has_failed() {
            self.summary.stop_reason = Some(StopReason::Failed);
        }
        self.tell();
        if let Some(error) = self.fatal.or(self.first_error) {
            return Err(Error { done: self.summary.counts(), ..error });
        }
        if self.warnings_left_out > 0 {
            self.warnings.push(format!("and {} more warnings", self.warnings_left_out));
        }
        Ok(QueueSummary { warnings: (!self.warnings.is_empty()).then_some(self.warnings), ..self.summary })
    }
}
