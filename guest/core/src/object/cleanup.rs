//! What a connection deletes when it disconnects.

use super::{Location, Objects};
use crate::{
    error::{Cause, Error, Kind, Result},
    rest::Request,
};
use azconn_wit::Summary;
use std::collections::{BTreeMap, BTreeSet};

const NAMES_IN_MESSAGE: usize = 20;

#[derive(Default)]
pub struct Ledger {
    /// With the ETag that each had, if they are to be deleted when finished.
    pub uploaded: BTreeMap<Location, String>,
    /// The temporary files of unfinished uploads through dfs.
    pub temporaries: BTreeSet<Location>,
}

#[derive(Default)]
struct Tally {
    summary: Summary,
    first_failure: Option<Error>,
    left: Vec<String>,
}

impl Tally {
    fn count(&mut self, location: &Location, deleted: Result<()>) {
        match deleted {
            Ok(()) => self.summary.deleted_objects += 1,
            Err(error) if error.cause == Cause::NotFound => {}
            Err(error) if error.cause == Cause::Changed => {
                self.summary.changed_objects.push(location.label())
            }
            Err(error) => self.fail(location, error),
        }
    }

    fn fail(&mut self, location: &Location, error: Error) {
        self.first_failure.get_or_insert(error);
        self.left.push(location.label());
    }

    fn finish(self) -> (Summary, Option<Error>) {
        let error = self.first_failure.map(|first| {
            let shown = &self.left[..self.left.len().min(NAMES_IN_MESSAGE)];
            let context =
                format!("{} uploaded objects could not be deleted, among them {shown:?}", self.left.len());
            let mut error = first.context(context).during(Kind::Delete);
            error.subjects = self.left;
            error
        });
        (self.summary, error)
    }
}

impl Objects {
    /// Deletes an unfinished upload's temporary file, if it has one.
    pub(super) async fn discard(&self, temporary: &Location) -> Result<()> {
        if !self.ledger.borrow().temporaries.contains(temporary) {
            return Ok(());
        }
        match self.client.send(&Request { max_retries: 2, ..temporary.delete_request() }).await {
            Err(failure) if failure.error.cause != Cause::NotFound => Err(failure.error),
            _ => {
                self.ledger.borrow_mut().temporaries.remove(temporary);
                Ok(())
            }
        }
    }

    /// What was deleted, and an error that names whatever could not be.
    pub async fn clean_up(&self) -> (Summary, Option<Error>) {
        let mut tally = Tally::default();
        let temporaries = self.ledger.borrow().temporaries.clone();
        for temporary in &temporaries {
            if let Err(error) = self.discard(temporary).await {
                tally.fail(temporary, error);
            }
        }
        let uploaded = Vec::from_iter(std::mem::take(&mut self.ledger.borrow_mut().uploaded));
        for ((location, _), deleted) in uploaded.iter().zip(self.remove_versions(&uploaded).await) {
            tally.count(location, deleted);
        }
        tally.finish()
    }
}
