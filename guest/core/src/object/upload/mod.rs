//! The upload flow: checksummed blocks in parallel, then one request that makes the object appear.
//!
//! A [`Content`] gives the blocks and a [`Staging`] is the protocol that takes them. Until the
//! service has accepted a block, a refusal can start the upload again by another protocol.

mod content;
mod copy;
mod file;
mod publish;
mod staging;
mod stream;
mod with_time;

pub(super) use content::BLOCK;
pub(super) use copy::Copier;
pub use file::block_size;
pub(super) use staging::Route;
pub use stream::Upload;

use super::{
    Address, Location, Objects, Transfer, adls, crc64::header_value, properties::Properties, transfer::Meter,
};
use crate::{
    client::{Client, Pool},
    disk::Place,
    error::{Cause, Error, Kind, Result, refuse_given},
    rest::{Lane, Request},
};
use azconn_wit::{ObjectInfo, Payload, PutOptions};
use content::{Block, Bytes, Content};
use futures_util::FutureExt;
use publish::Version;
use staging::Staging;
use std::{future::poll_fn, rc::Rc, task::Poll};

/// One object to be stored.
pub(super) struct Put {
    objects: Objects,
    location: Location,
    properties: Properties,
    overwrite: bool,
    meter: Rc<Meter>,
}

/// What the flow does next.
enum Step {
    /// Counts the bytes of a block that the service has answered for.
    Staged(Result<u64>),
    /// Keeps a block until there is room for it.
    Read(Result<Block>),
    Send(Block),
    Done,
}

impl Objects {
    /// Fails if a put with these options would, before it sent anything.
    pub fn check_put(&self, options: &PutOptions) -> Result<()> {
        Put::new(self, options, None).map(drop)
    }

    pub fn start_put(&self, options: &PutOptions, payload: Payload) -> Result<Transfer> {
        let put = Put::new(self, options, payload.property("ObjectName"))?;
        let growing = options.growing == Some(true);
        let content: Rc<dyn Content> = match payload.property("LocalFileName").or(options.file.as_deref()) {
            Some(path) => file::open(self, Place::new(&*self.client.effects, path, Kind::Write)?, growing)?,
            None => {
                refuse_given(&[("growing", growing)], "only a file can grow")?;
                let bytes = payload.into_body()?.ok_or_else(|| {
                    Error::invalid("there is nothing to put; give a file, text or bytes, which may be empty")
                })?;
                Rc::new(Bytes::new(bytes))
            }
        };
        Ok(put.start(content))
    }
}

impl Put {
    fn new(objects: &Objects, options: &PutOptions, fallback_name: Option<&str>) -> Result<Self> {
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("name", options.name.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let mut location = address.resolve(&objects.client.settings)?;
        if location.name.is_empty() {
            let unnamed = || Error::invalid("the object has no name; give `name` or an ObjectName property");
            location.name = fallback_name.ok_or_else(unnamed)?.to_owned();
        }
        let location = location.checked_as_new()?;
        let effects = &objects.client.effects;
        let write_id = format!("{:016x}{:016x}", effects.random(), effects.random());
        Ok(Self {
            objects: objects.clone(),
            properties: Properties::new(options, &location.name, write_id)?,
            location,
            overwrite: options.overwrite == Some(true),
            meter: Rc::default(),
        })
    }

    fn start(self, content: Rc<dyn Content>) -> Transfer {
        let (objects, meter, temporary) = (self.objects.clone(), self.meter.clone(), self.temporary());
        meter.total.set(content.size());
        Transfer::start(&objects, meter, Some(temporary), async move { self.store(&*content).await })
    }

    /// Stores the content whole, or not at all.
    async fn store(&self, content: &dyn Content) -> Result<ObjectInfo> {
        let version = match self.send_by_any_protocol(content).await {
            Ok(version) => version,
            Err(error) => {
                // It stays in the ledger, so disconnecting tries again.
                let _ = self.objects.discard(&self.temporary()).await;
                return Err(error);
            }
        };
        Ok(self.stored(version))
    }

    /// Notes a version that has been published.
    fn stored(&self, version: Version) -> ObjectInfo {
        let mut ledger = self.objects.ledger.borrow_mut();
        ledger.temporaries.remove(&self.temporary());
        if self.client().settings.delete_objects_when_finished {
            ledger.uploaded.insert(self.location.clone(), version.etag.clone());
        }
        ObjectInfo {
            container: self.location.container.0.clone(),
            name: self.location.name.clone(),
            size: self.meter.transferred.get(),
            etag: version.etag,
            last_modified: version.last_modified,
            content_type: Some(self.properties.content_type.clone()),
            metadata: self.properties.metadata.clone(),
            ..ObjectInfo::default()
        }
    }

    async fn send_by_any_protocol(&self, content: &dyn Content) -> Result<Version> {
        let mut staging = staging::first_choice(self).await?;
        loop {
            let error = match self.send(&*staging, content).await {
                Ok(version) => return Ok(version),
                Err(error) => error,
            };
            // A change also shows as a wrong checksum or a short read, and is the better explanation.
            if matches!(error.cause, Cause::Corrupt | Cause::Changed) {
                content.check_unchanged()?;
            }
            if self.meter.transferred.get() > 0 {
                return Err(error);
            }
            staging = staging.fall_back(error).await?;
            content.rewind();
        }
    }

    async fn send(&self, staging: &dyn Staging<'_>, content: &dyn Content) -> Result<Version> {
        let first = content.next(staging.cut()).await?;
        if first.is_last {
            content.check_unchanged()?;
            let (size, _held) = (first.len(), self.client().budget.reserve(first.held_bytes()));
            let publication = staging.stage_whole(first).await?;
            let version = if size == 0 && content.may_be_cut_short() && self.overwrite {
                self.publish_over_nothing(staging, publication).await?
            } else {
                self.publish(staging, publication).await?
            };
            self.meter.add(size);
            return Ok(version);
        }
        if !self.overwrite {
            self.refuse_early_if_taken(staging).await?;
        }
        staging.begin().await?;
        let blocks = self.stage_all(staging, content, first).await?;
        content.check_unchanged()?;
        let publication = staging.close(blocks, self.meter.transferred.get()).await?;
        self.publish(staging, publication).await
    }

    /// Only a courtesy, to fail before a long upload: the last request decides, and needs no right to read.
    async fn refuse_early_if_taken(&self, staging: &dyn Staging<'_>) -> Result<()> {
        match self.client().send(&Request { max_retries: 0, ..staging.look() }).await {
            Ok(_) => Err(self.already_exists()),
            Err(_) => Ok(()),
        }
    }

    /// Sends each block while reading the next, and gives their number.
    async fn stage_all(&self, staging: &dyn Staging<'_>, content: &dyn Content, first: Block) -> Result<u32> {
        let client = self.client();
        let mut pool = client.pool(Lane::Upload);
        let (mut waiting, mut reading) = (Some(first), None::<content::NextBlock>);
        let (mut blocks, mut offset) = (0, 0);
        loop {
            let step = poll_fn(|cx| {
                if let Some(staged) = pool.poll_ended(cx) {
                    Poll::Ready(Step::Staged(staged))
                } else if let Some(block) = waiting.take_if(|block| self.has_room(&pool, block)) {
                    Poll::Ready(Step::Send(block))
                } else if let Some(next) = &mut reading {
                    next.poll_unpin(cx).map(Step::Read)
                } else if pool.is_empty() {
                    Poll::Ready(Step::Done)
                } else {
                    Poll::Pending
                }
            });
            match step.await {
                Step::Staged(staged) => {
                    let length = staged?;
                    self.meter.add(length);
                    content.accepted(length);
                }
                Step::Read(block) => (waiting, reading) = (Some(block?), None),
                Step::Send(block) => {
                    reading = (!block.is_last).then(|| content.next(staging.cut()));
                    let (length, held) = (block.len(), client.budget.reserve(block.held_bytes()));
                    let request = checksummed(staging.block_request(blocks, offset), block);
                    let request = Request { needs_headers: false, ..request.paced(Lane::Upload, length) };
                    pool.push(async move {
                        let _held = held;
                        Ok(client.send(&request).await.map(|_| length)?)
                    });
                    blocks += 1;
                    offset += length;
                }
                Step::Done => return Ok(blocks),
            }
        }
    }

    fn has_room<T>(&self, pool: &Pool<T>, block: &Block) -> bool {
        let is_affordable = block.held_bytes() == 0 || self.client().budget.has_room_for(block.held_bytes());
        pool.is_empty() || pool.has_room() && is_affordable
    }

    fn client(&self) -> &Rc<Client> {
        &self.objects.client
    }

    fn temporary(&self) -> Location {
        adls::temporary(&self.location, &self.properties.write_id)
    }

    fn error(&self, cause: Cause, message: impl Into<String>) -> Error {
        Error::new(Kind::Write, cause, message).context(self.location.subject())
    }

    fn already_exists(&self) -> Error {
        already_exists(&self.location)
    }
}

pub(super) fn already_exists(location: &Location) -> Error {
    let message = "the object already exists; choose another name, or use `overwrite`";
    Error::new(Kind::Write, Cause::AlreadyExists, message).context(location.subject())
}

fn checksummed(request: Request, block: Block) -> Request {
    request.header("x-ms-content-crc64", header_value(block.crc)).body(block.body)
}
