//! What a connection deletes when it disconnects.

use super::{Location, Objects, batch};
use crate::{
    client::Step,
    error::{Cause, Error, Kind, Result},
    rest::{Lane, Request},
};
use azconn_wit::{Service, Summary};
use futures_util::{StreamExt, stream};
use std::collections::{BTreeMap, BTreeSet};

/// Each holds 256 signed requests in memory.
const BATCHES_IN_FLIGHT: usize = 8;
const NAMES_IN_MESSAGE: usize = 20;

#[derive(Default)]
pub struct Ledger {
    /// With the ETag that each had, if they are to be deleted when finished.
    pub uploaded: BTreeMap<Location, String>,
    /// The temporary files of unfinished uploads through dfs.
    pub temporaries: BTreeSet<Location>,
}

type Entry = (Location, String);

/// What a batch did to one object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Batched {
    Deleted,
    Kept,
    Unanswered,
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
        let groups =
            uploaded.chunk_by(|(a, _), (b, _)| (a.service, &a.container) == (b.service, &b.container));
        let batches = stream::iter(groups.flat_map(|group| group.chunks(batch::MAX_PARTS)));
        let batched =
            batches.map(|entries| self.delete_batch(entries)).buffered(BATCHES_IN_FLIGHT).concat().await;

        let mut rest = Vec::new();
        for (entry, batched) in uploaded.iter().zip(batched) {
            match batched {
                Batched::Deleted => tally.count(&entry.0, Ok(())),
                _ => rest.push((entry, batched)),
            }
        }
        self.delete_singly(rest, &mut tally).await;
        tally.finish()
    }

    async fn delete_batch(&self, entries: &[Entry]) -> Vec<Batched> {
        let Some(request) = self.batch_request(entries).await else {
            return vec![Batched::Kept; entries.len()];
        };
        let judge = |status| match status {
            Some(202) => Batched::Deleted,
            Some(..500) => Batched::Kept,
            _ => Batched::Unanswered,
        };
        match self.client.fetch(&request, |reply| batch::parse_statuses(&reply, entries.len())).await {
            Ok(statuses) => statuses.into_iter().map(judge).collect(),
            Err(failure) if failure.may_have_applied => vec![Batched::Unanswered; entries.len()],
            Err(_) => vec![Batched::Kept; entries.len()],
        }
    }

    /// `None` where a batch is no use, or cannot be signed. The single deletes will say why.
    async fn batch_request(&self, entries: &[Entry]) -> Option<Request> {
        let [(Location { service: Service::Blob, container, .. }, _), _, ..] = entries else { return None };
        let deletes: Vec<_> = entries
            .iter()
            .map(|(location, etag)| location.delete_request().header("if-match", etag))
            .collect();
        let token = self.client.tokens.get(&self.client).await.ok()?;
        let parts = deletes.iter().map(|delete| self.client.prepare(delete, token.as_deref(), false));
        let parts = parts.collect::<Result<Vec<_>>>().ok()?;
        let request = batch::request(container, &parts, self.client.effects.random());
        // Single deletes follow whatever happens, and they know what a repeat's 404 means.
        Some(Request { repeatable: false, max_retries: 2, ..request })
    }

    async fn delete_singly(&self, mut waiting: Vec<(&Entry, Batched)>, tally: &mut Tally) {
        let mut pool = self.client.pool(Lane::Small);
        loop {
            match pool.step(!waiting.is_empty()).await {
                Step::Room => {
                    let Some(((location, etag), batched)) = waiting.pop() else { continue };
                    pool.push(
                        async move { (location, batched, self.remove(location, Some(etag), false).await) },
                    );
                }
                Step::Ended((location, Batched::Unanswered, Err(error)))
                    if error.cause == Cause::NotFound =>
                {
                    tally.count(location, Ok(()));
                }
                // One delete has waited out an outage in vain, so the rest do not each wait too.
                Step::Ended((location, _, Err(error))) if error.status.is_none() => {
                    tally.fail(location, error);
                    tally.left.extend(waiting.drain(..).map(|((location, _), _)| location.label()));
                }
                Step::Ended((location, _, deleted)) => tally.count(location, deleted),
                Step::Idle => return,
            }
        }
    }
}
