//! Put Blob, or Put Block and then Put Block List. Both are atomic, and leave no file if they fail.
//!
//! All writers to a name share one pool of uncommitted blocks, whose ids must be equally long. So
//! ids are unique to an upload, and another tool's leftovers can jam ours. Clearing those would
//! take a commit or a delete, which would destroy the object, so we fit in with them instead.

use super::{Pending, Staging, route};
use crate::{
    error::{Code, Error, Kind},
    object::{
        blob,
        properties::WRITE_ID,
        tree::SMALL_FILE,
        upload::{
            Put, checksummed,
            content::{Block, Cut},
            publish::Publication,
        },
    },
    rest::{Api, Lane, Reply, Request},
};
use futures_util::future::ready;

/// Shorter ids, even from a random start, could well meet those of an upload beside ours.
const MIN_ID_LENGTH: usize = 4;

pub struct Blocks<'put> {
    put: &'put Put,
    ids: Ids,
}

enum Ids {
    /// The write id, and then the index.
    Own,
    /// Counting from a random start, in as many bytes as the leftovers' ids have.
    Fitted { start: u128, length: usize },
    /// The name takes no blocks, for this reason, so the content must go in one request.
    Refused(Error),
}

impl<'put> Blocks<'put> {
    pub fn new(put: &'put Put) -> Self {
        Self { put, ids: Ids::Own }
    }

    fn id(&self, index: u32) -> Vec<u8> {
        match self.ids {
            Ids::Fitted { start, length } => {
                start.wrapping_add(index.into()).to_le_bytes().into_iter().cycle().take(length).collect()
            }
            _ => format!("{}{index:07}", self.put.properties.write_id).into_bytes(),
        }
    }

    /// `None` if the leftovers cannot be listed, or their ids are too short.
    async fn fitted_ids(&self) -> Option<Ids> {
        let (client, request) = (self.put.client(), blob::list_blocks(&self.put.location));
        let length =
            client.fetch(&request, |reply| blob::parse_block_id_length(&reply.body)).await.ok()??;
        let start = u128::from(client.effects.random()) << 64 | u128::from(client.effects.random());
        (length >= MIN_ID_LENGTH).then_some(Ids::Fitted { start, length })
    }

    fn jammed(&self, mut error: Error) -> Ids {
        error.message = "another upload has left blocks under this name, and the content is too long for the one \
                         request that gets past them; upload it from a file of up to 5,000 MiB, choose another \
                         name, or wait a week for the blocks to expire"
            .to_owned();
        Ids::Refused(error.context(self.put.location.subject()))
    }
}

impl<'put> Staging<'put> for Blocks<'put> {
    fn cut(&self) -> Cut {
        if let Ids::Refused(_) = self.ids { Cut::Whole } else { Cut::Blocks }
    }

    fn stage_whole(&self, block: Block) -> Pending<'_, Publication> {
        let (lane, weight) =
            if block.len() <= SMALL_FILE { (Lane::Small, 1) } else { (Lane::Upload, block.len()) };
        let request = blob::put(&self.put.location, &self.put.properties).paced(lane, weight);
        let request = match &self.put.properties.md5 {
            // The service takes one checksum or the other, and holds the body to this one as well.
            Some(md5) => request.header("content-md5", md5).body(block.body),
            None => checksummed(request, block),
        };
        Box::pin(ready(Ok(Publication { request, etag: None })))
    }

    fn begin(&self) -> Pending<'_, ()> {
        Box::pin(ready(if let Ids::Refused(error) = &self.ids { Err(error.clone()) } else { Ok(()) }))
    }

    fn block_request(&self, index: u32, _offset: u64) -> Request {
        blob::put_block(&self.put.location, &self.id(index))
    }

    fn close(&self, blocks: u32, _size: u64) -> Pending<'_, Publication> {
        let ids = (0..blocks).map(|index| self.id(index));
        let (request, list) = blob::commit(&self.put.location, &self.put.properties, ids);
        Box::pin(ready(Ok(Publication { request: checksummed(request, Block::whole(list)), etag: None })))
    }

    fn look(&self) -> Request {
        self.put.location.request(Api::Blob, "HEAD", Kind::Write)
    }

    fn is_own_write(&self, reply: &Reply) -> bool {
        blob::metadata(reply, WRITE_ID) == Some(&self.put.properties.write_id)
    }

    fn fall_back(&self, error: Error) -> Pending<'_, Box<dyn Staging<'put> + 'put>> {
        Box::pin(async move {
            let ids = match (&self.ids, error.code()) {
                (Ids::Refused(_), _) => return Err(error),
                (Ids::Own, Code::InvalidBlobOrBlock) => match self.fitted_ids().await {
                    Some(ids) => ids,
                    None => self.jammed(error),
                },
                (_, Code::InvalidBlobOrBlock | Code::BlockCountExceedsLimit) => self.jammed(error),
                // An archived blob takes no blocks, but one request may replace it.
                (_, Code::BlobArchived) => Ids::Refused(error),
                _ => return route::after_refusal(self.put, error),
            };
            Ok(Box::new(Self { put: self.put, ids }) as _)
        })
    }
}
