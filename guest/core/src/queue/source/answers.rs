//! Taking in the replies to renewals, deletes and releases.

use super::{Phase, Source, report::GivenUp};
use crate::{
    client::Failure,
    error::{Cause, Error},
    queue::{
        api::Hold,
        lease::{Answer, Ending, Job, Step, Ticket},
        plan::Afterwards,
    },
};
use azconn_wit::{Fate, StopReason};

impl Source {
    pub(super) fn apply_answer(&self, job: &Job, outcome: Result<Option<Hold>, Failure>) {
        let (answer, error) = match outcome {
            Ok(hold) => {
                if let Some(hold) = hold.as_ref().filter(|_| self.plan.keeps() && job.is_only_body) {
                    self.state.borrow_mut().ledger.receipts.push(hold.clone().into_receipt(job.ticket.id()));
                }
                (Answer::Done(hold), None)
            }
            Err(Failure { error, may_have_applied }) if error.cause == Cause::Changed => {
                (Answer::NotOurs { at: error.service_time, may_have_applied }, Some(error))
            }
            Err(Failure { error, may_have_applied }) => (Answer::Failed { may_have_applied }, Some(error)),
        };
        let has_failed = matches!(answer, Answer::Failed { .. });
        let was_held = job.ticket.ending().is_none();
        match (self.finish(job, answer), error) {
            (Some(Ending::Deleted), _) => self.count(|summary| summary.deleted += 1),
            (Some(Ending::Expired), _) => {
                self.count(|summary| *summary.expired.get_or_insert(0) += 1);
                self.emit_outcome(&job.ticket, Fate::Expired, None, None);
            }
            (Some(Ending::Lost), Some(error)) => self.report_lost(&job.ticket, error),
            // Azure refuses to hide a message past its expiry, and then there is no need to.
            (_, Some(error))
                if job.is_near_expiry && job.step != Step::Delete && error.status == Some(400) => {}
            (_, Some(error)) if has_failed && was_held => self.job_failed(job, error),
            _ => {}
        }
    }

    /// Ends a job at once if its kind has been given up.
    pub(super) fn is_worth_sending(&self, job: &Job) -> bool {
        if self.state.borrow_mut().ledger.given_up(job.step).is_none() {
            return true;
        }
        self.finish(job, Answer::Failed { may_have_applied: false });
        self.report_given_up(job);
        false
    }

    pub(super) fn report_lost(&self, ticket: &Ticket, mut error: Error) {
        self.count(|summary| summary.lost_leases += 1);
        self.emit_outcome(ticket, Fate::Lost, Some(&error.message), None);
        error.message = format!(
            "queue {:?}: the lease on message {:?} was lost, so it may be delivered again; \
             if this recurs, use a longer `visibility`",
            self.queue.name,
            ticket.id()
        );
        self.report_error_of(ticket, error);
    }

    fn finish(&self, job: &Job, answer: Answer) -> Option<Ending> {
        let now = self.now();
        self.change(|state| {
            if let (Step::Renew, Answer::Done(_)) = (job.step, &answer) {
                state.ledger.are_renewals_failing = false;
            }
            let ending = state.table.finish(job, answer, now);
            if let Some(Ending::Deleted | Ending::Released) = ending {
                state.intake.finish_message(now);
            }
            ending
        })
    }

    fn job_failed(&self, job: &Job, error: Error) {
        let is_receiving = self.state.borrow().phase == Phase::Receiving;
        let is_outage_to_outlast = self.plan.follow && is_receiving && error.may_pass();
        let (consequence, is_warning) = match job.step {
            Step::Renew => ("a lease could not be renewed, so its message may be delivered twice", true),
            Step::Delete => ("delivered messages could not be deleted, and will come again", false),
            Step::Release(_) => {
                let was_asked_for = job.ticket.is_collecting_errors()
                    || self.plan.afterwards == Afterwards::Keep { release_at_end: true };
                (
                    "messages could not be released, and will show when their visibility timeout ends",
                    !was_asked_for,
                )
            }
        };
        let error = error.context(consequence);
        if job.step == Step::Renew && error.may_pass() {
            // The next renewal may get through, and one warning stands for the whole outage.
            if !std::mem::replace(&mut self.state.borrow_mut().ledger.are_renewals_failing, true) {
                self.report_warning(error.about(&**job.ticket.id()));
            }
        } else if is_outage_to_outlast && !job.ticket.is_collecting_errors() {
            self.report_warning(error.about(&**job.ticket.id()));
        } else if is_outage_to_outlast {
            self.report_error_of(&job.ticket, error);
        } else {
            let given_up = GivenUp { error, is_warning, unreported: Vec::new(), is_reported: false };
            self.state.borrow_mut().ledger.given_up(job.step).get_or_insert(given_up);
            self.report_given_up(job);
            if job.step == Step::Delete {
                self.cut_short(StopReason::Failed);
            }
        }
    }

    fn report_given_up(&self, job: &Job) {
        let mut state = self.state.borrow_mut();
        let Some(given_up) = state.ledger.given_up(job.step) else { return };
        let id = job.ticket.id().to_string();
        if job.step != Step::Renew && job.ticket.is_collecting_errors() {
            job.ticket.add_error(given_up.error.clone().about(id));
        } else if !self.plan.keeps() || given_up.unreported.is_empty() {
            // An export can be releasing millions, so it names only the first.
            given_up.unreported.push(id);
        }
    }
}
