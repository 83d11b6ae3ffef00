//! Create, append, flush and rename. Creating a path empties it at once, so this works on a temporary one.
//!
//! It is the second choice: the real name raises no `BlobCreated`, an immutable container bars
//! the rename, and a kill leaves the temporary file behind.

use super::{Pending, Staging, route};
use crate::{
    error::{Cause, Error, Kind, Result},
    object::{
        adls, blob,
        properties::WRITE_ID,
        upload::{
            Put, checksummed,
            content::{Block, Cut},
            publish::Publication,
        },
    },
    rest::{Api, Lane, Reply, Request},
};
use futures_util::future::ready;

pub struct Dfs<'put> {
    pub put: &'put Put,
    /// Why the blob endpoint did not take this upload, if it was offered it.
    pub refusal: Option<Error>,
}

impl Dfs<'_> {
    async fn create(&self) -> Result<()> {
        let Put { objects, location, properties, .. } = self.put;
        // Entered first, because a cancel may come while the request is in flight.
        objects.ledger.borrow_mut().temporaries.insert(self.put.temporary());
        if let Err(failure) = objects.client.send(&adls::create(location, properties)).await {
            if !failure.may_have_applied {
                objects.ledger.borrow_mut().temporaries.remove(&self.put.temporary());
            }
            return Err(failure.error);
        }
        route::keep_to_dfs(self.put);
        Ok(())
    }

    async fn flush(&self, size: u64) -> Result<Publication> {
        let (client, Put { location, properties, .. }) = (self.put.client(), self.put);
        let etag = client.fetch(&adls::flush(location, properties, size), |reply| blob::etag(&reply)).await?;
        self.check_size(size).await?;
        let request = adls::rename(location, properties, &etag, client.settings.credential.sas());
        Ok(Publication { request, etag: Some(etag) })
    }

    /// No reply to an append or a flush says how much was kept.
    async fn check_size(&self, sent: u64) -> Result<()> {
        let head = adls::on_temporary(&self.put.location, &self.put.properties.write_id, "HEAD");
        match self.put.client().fetch(&head, |reply| reply.number("content-length")).await {
            Ok(kept) if kept != sent => Err(self.put.error(
                Cause::Corrupt,
                format!("the server kept {kept} of {sent} bytes, so nothing was stored; check the endpoint and the proxy"),
            )),
            // A writer need not have the right to read.
            Err(failure) if failure.error.cause != Cause::NotAuthorised => Err(failure.error),
            _ => Ok(()),
        }
    }
}

impl<'put> Staging<'put> for Dfs<'put> {
    fn cut(&self) -> Cut {
        Cut::Blocks
    }

    fn stage_whole(&self, block: Block) -> Pending<'_, Publication> {
        Box::pin(async move {
            let size = block.len();
            self.create().await?;
            if size > 0 {
                let append = checksummed(self.block_request(0, 0), block).paced(Lane::Upload, size);
                self.put.client().send(&append).await?;
            }
            self.flush(size).await
        })
    }

    fn begin(&self) -> Pending<'_, ()> {
        Box::pin(self.create())
    }

    fn block_request(&self, _index: u32, offset: u64) -> Request {
        adls::append(&self.put.location, &self.put.properties.write_id, offset)
    }

    fn close(&self, _blocks: u32, size: u64) -> Pending<'_, Publication> {
        Box::pin(self.flush(size))
    }

    fn look(&self) -> Request {
        self.put.location.request(Api::Dfs, "HEAD", Kind::Write)
    }

    fn is_own_write(&self, reply: &Reply) -> bool {
        adls::metadata(reply, WRITE_ID).is_some_and(|id| id == self.put.properties.write_id.as_bytes())
    }

    fn fall_back(&self, error: Error) -> Pending<'_, Box<dyn Staging<'put> + 'put>> {
        // If there is no dfs service here either, the first refusal is what the user can act on.
        let has_created = self.put.objects.ledger.borrow().temporaries.contains(&self.put.temporary());
        let is_absent = !has_created && matches!(error.status, None | Some(400));
        Box::pin(ready(Err(self.refusal.clone().filter(|_| is_absent).unwrap_or(error))))
    }
}
