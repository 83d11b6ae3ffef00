//! What a source has to tell its caller: counts, problems and newer receipts.

use crate::{error::Error, queue::lease::Step};
use azconn_wit::{Message, QueueSummary, Receipt};

/// What has happened since the last one. Every read of a queue answers with this, however it ended.
#[derive(Default)]
pub struct Report {
    pub messages: Vec<Message>,
    pub receipts: Vec<Receipt>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
    /// The counts from the start. It has a reason for stopping once no more messages will come.
    pub summary: QueueSummary,
}

#[derive(Default)]
pub struct Ledger {
    pub summary: QueueSummary,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
    pub receipts: Vec<Receipt>,
    pub are_renewals_failing: bool,
    renewals: Option<GivenUp>,
    deletes: Option<GivenUp>,
    releases: Option<GivenUp>,
}

/// A kind of request that has failed for good. Repeating it for every message would take hours.
pub struct GivenUp {
    pub error: Error,
    pub is_warning: bool,
    /// The messages that it has befallen and that no call has been told of. One problem names them all.
    pub unreported: Vec<String>,
    pub is_reported: bool,
}

impl Ledger {
    pub fn new(queue: &str) -> Self {
        Self {
            summary: QueueSummary { queue: queue.to_owned(), ..QueueSummary::default() },
            ..Self::default()
        }
    }

    pub fn given_up(&mut self, step: Step) -> &mut Option<GivenUp> {
        match step {
            Step::Renew => &mut self.renewals,
            Step::Delete => &mut self.deletes,
            Step::Release(_) => &mut self.releases,
        }
    }

    pub fn try_afresh(&mut self) {
        self.add_given_up();
        (self.deletes, self.releases) = (None, None);
    }

    pub fn take_errors(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.errors)
    }

    pub fn take_report(&mut self) -> Report {
        self.add_given_up();
        Report {
            messages: Vec::new(),
            receipts: std::mem::take(&mut self.receipts),
            errors: self.take_errors(),
            warnings: std::mem::take(&mut self.warnings),
            summary: self.summary.clone(),
        }
    }

    fn add_given_up(&mut self) {
        for given_up in [&mut self.renewals, &mut self.deletes, &mut self.releases].into_iter().flatten() {
            let subjects = std::mem::take(&mut given_up.unreported);
            if subjects.is_empty() || given_up.is_reported {
                continue;
            }
            given_up.is_reported = true;
            let mut problem = given_up.error.clone();
            problem.subjects = subjects;
            if given_up.is_warning { self.warnings.push(problem) } else { self.errors.push(problem) }
        }
    }
}

impl Report {
    pub fn is_done(&self) -> bool {
        self.summary.stop_reason.is_some()
    }
}
