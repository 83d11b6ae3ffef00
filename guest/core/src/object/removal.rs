//! Deleting many objects, each only in a known version: by Blob Batch, and singly what that leaves.

use super::{Location, Objects, batch};
use crate::{
    client::Step,
    error::{Cause, Result},
    rest::{Lane, Request},
};
use azconn_wit::Service;
use futures_util::{StreamExt, stream};

/// Each holds 256 signed requests in memory.
const BATCHES_IN_FLIGHT: usize = 8;
/// So many versions keep every batch in flight busy.
pub const VERSIONS_AT_ONCE: usize = BATCHES_IN_FLIGHT * batch::MAX_PARTS;

/// An object, and the ETag that it must still have.
pub type Entry = (Location, String);

/// What a batch did to one object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Batched {
    Deleted,
    Kept,
    Unanswered,
}

impl Objects {
    /// Gives the outcome of each entry, in their order.
    pub(super) async fn remove_versions(&self, entries: &[Entry]) -> Vec<Result<()>> {
        let groups =
            entries.chunk_by(|(a, _), (b, _)| (a.service, &a.container) == (b.service, &b.container));
        let batches = stream::iter(groups.flat_map(|group| group.chunks(batch::MAX_PARTS)));
        let batched =
            batches.map(|entries| self.delete_batch(entries)).buffered(BATCHES_IN_FLIGHT).concat().await;
        self.delete_rest(entries, &batched).await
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

    async fn delete_rest(&self, entries: &[Entry], batched: &[Batched]) -> Vec<Result<()>> {
        let (mut outcomes, mut waiting) = (vec![Ok(()); entries.len()], Vec::new());
        for (index, (location, _)) in entries.iter().enumerate() {
            if batched[index] == Batched::Deleted {
                self.ledger.borrow_mut().uploaded.remove(location);
            } else {
                waiting.push(index);
            }
        }
        let mut pool = self.client.pool(Lane::Small);
        loop {
            match pool.step(!waiting.is_empty()).await {
                Step::Room => {
                    let Some(index) = waiting.pop() else { continue };
                    let (location, etag) = &entries[index];
                    pool.push(async move { (index, self.remove(location, Some(etag), false).await) });
                }
                // Our own batch may be why it is gone.
                Step::Ended((index, Err(error)))
                    if error.cause == Cause::NotFound && batched[index] == Batched::Unanswered => {}
                // One delete has waited out an outage in vain, so the rest do not each wait too.
                Step::Ended((index, Err(error))) if error.status.is_none() => {
                    for untried in waiting.drain(..) {
                        outcomes[untried] = Err(error.clone());
                    }
                    outcomes[index] = Err(error);
                }
                Step::Ended((index, deleted)) => outcomes[index] = deleted,
                Step::Idle => return outcomes,
            }
        }
    }
}
