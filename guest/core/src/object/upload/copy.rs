//! Copying on the server: Azure reads each block from the source's URL, and a commit makes the copy appear.
//!
//! Copy Blob would be one request, but it empties the target at its start, and leaves it so if it fails.

use super::{
    Put,
    content::MAX_BLOCKS,
    staging::{self, Staging},
};
use crate::{
    client::Step,
    error::{Cause, Error, Kind, Result, refuse_given},
    object::{
        Address, Location, Objects, Transfer, blob, link::Signer, properties::CONTENT_HEADERS,
        transfer::Meter, tree::SMALL_FILE,
    },
    rest::{Api, Lane},
};
use azconn_wit::{CopyOptions, ObjectInfo, PutOptions, Service};
use std::{ops::Range, rc::Rc};

/// Azure is silent while it copies a block, so one must take far less than the timeout.
const MIN_BLOCK: u64 = 16 << 20;

/// Copies objects from one account, which may be the target's own.
pub struct Copier {
    pub source: Objects,
    pub target: Objects,
    /// An object or a prefix, as is the next.
    pub from: Location,
    pub to: Location,
    signer: Signer,
    template: PutOptions,
}

impl Objects {
    pub fn start_copy(&self, source: &Self, options: &CopyOptions) -> Result<Transfer> {
        let for_folders = [
            ("include", options.include.as_ref().is_some_and(|globs| !globs.is_empty())),
            ("exclude", options.exclude.as_ref().is_some_and(|globs| !globs.is_empty())),
            ("dry-run", options.dry_run == Some(true)),
        ];
        refuse_given(&for_folders, "this copies one object, and not a folder")?;
        let copier = Copier::new(source, self, options)?;
        let (from, to) = (copier.from.clone().checked()?, copier.to.clone().checked_as_new()?);
        if copier.is_within_container() && from.name == to.name {
            return Err(Error::invalid("an object cannot be copied onto itself; choose another name"));
        }
        let meter = Rc::<Meter>::default();
        Ok(Transfer::start(
            self,
            meter.clone(),
            None,
            async move { copier.copy(&from, None, &to, meter).await },
        ))
    }
}

impl Copier {
    pub fn new(source: &Objects, target: &Objects, options: &CopyOptions) -> Result<Self> {
        let from = Address {
            url: options.from_url.as_deref(),
            container: options.from_container.as_deref(),
            name: ("from-name", options.from_name.as_deref().unwrap_or_default()),
            service: None,
        };
        let to = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("name", options.name.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let copier = Self {
            from: from.resolve(&source.client.settings)?,
            to: to.resolve(&target.client.settings)?,
            source: source.clone(),
            target: target.clone(),
            signer: Signer::for_copies(source.clone()),
            template: PutOptions {
                overwrite: options.overwrite,
                tier: options.tier,
                ..PutOptions::default()
            },
        };
        copier.refuse_wide_sas()?;
        Ok(copier)
    }

    pub fn is_within_container(&self) -> bool {
        self.is_within_account() && self.from.container == self.to.container
    }

    /// Copies the version with this ETag, or else the newest.
    pub async fn copy(
        &self,
        from: &Location,
        etag: Option<&str>,
        to: &Location,
        meter: Rc<Meter>,
    ) -> Result<ObjectInfo> {
        let options = PutOptions {
            name: Some(to.name.clone()),
            container: Some(to.container.0.clone()),
            service: Some(to.service),
            ..self.template.clone()
        };
        let mut put = Put { meter, ..Put::new(&self.target, &options, None)? };
        // The dfs API cannot read from a URL.
        put.location.service = Service::Blob;
        let etag = self.source.pin(from, etag, Kind::Read).await?;
        let (original, stored) = self.source.head_with_reply(from, etag.as_deref()).await?;
        put.meter.total.set(Some(original.size));
        let properties = &mut put.properties;
        if let Some(content_type) = &original.content_type {
            properties.content_type.clone_from(content_type);
        }
        properties.md5 = blob::trusted_md5(&original).map(str::to_owned);
        properties.metadata.clone_from(&original.metadata);
        for (read_as, written_as) in CONTENT_HEADERS {
            properties.headers.extend(stored.header(read_as).map(|value| (written_as, value.to_owned())));
        }

        let mut staging = staging::first_choice(&put).await?;
        if !put.overwrite && original.size > SMALL_FILE {
            put.refuse_early_if_taken(&*staging).await?;
        }
        let blocks = loop {
            match self.stage_all(&put, &*staging, from, &original).await {
                Ok(blocks) => break blocks,
                Err(error) if put.meter.transferred.get() > 0 => return Err(error),
                Err(error) => staging = staging.fall_back(error).await?,
            }
        };
        let publication = staging.close(blocks, original.size).await?;
        Ok(put.stored(put.publish(&*staging, publication).await?))
    }

    /// Gives the number of blocks.
    async fn stage_all(
        &self,
        put: &Put,
        staging: &dyn Staging<'_>,
        from: &Location,
        original: &ObjectInfo,
    ) -> Result<u32> {
        staging.begin().await?;
        let block_size = MIN_BLOCK.max(original.size.div_ceil(MAX_BLOCKS.into()));
        let stage = async |index, Range { start, end }: Range<u64>| {
            let request = staging
                .block_request(index, start)
                .header("x-ms-copy-source", self.signer.copy_source(from).await?)
                .header("x-ms-source-range", format!("bytes={start}-{}", end - 1))
                .header("x-ms-source-if-match", &original.etag);
            let length = end - start;
            let (lane, weight) = if length <= SMALL_FILE { (Lane::Small, 1) } else { (Lane::Upload, length) };
            let sent = put.client().send(&request.paced(lane, weight)).await;
            sent.map(|_| put.meter.add(length)).map_err(|failure| explain(failure.error, from))
        };
        let (mut blocks, mut offset) = (0, 0);
        let mut pool = put.client().pool(Lane::Upload);
        loop {
            match pool.step(offset < original.size).await {
                Step::Room => {
                    let end = original.size.min(offset.saturating_add(block_size));
                    pool.push(stage(blocks, offset..end));
                    (blocks, offset) = (blocks + 1, end);
                }
                Step::Ended(staged) => staged?,
                Step::Idle => return Ok(blocks),
            }
        }
    }

    fn is_within_account(&self) -> bool {
        self.source.client.settings.is_same_service(&self.target.client.settings, Api::Blob)
    }

    /// Only a key could make a narrower SAS, so the target's account would be shown this one.
    fn refuse_wide_sas(&self) -> Result<()> {
        let permissions = self.source.client.settings.credential.sas().and_then(|sas| sas.get("sp"));
        if !self.is_within_account()
            && permissions.is_some_and(|letters| letters.contains(|it| !"rl".contains(it)))
        {
            return Err(Error::invalid(
                "the source's SAS allows more than reading, and the target's account would be shown it; \
                 make one with only the permissions r and l",
            ));
        }
        Ok(())
    }
}

/// A block's request names the target, but these failures are the source's.
fn explain(mut error: Error, from: &Location) -> Error {
    let (cause, message) = match (error.code.as_deref(), error.status) {
        (Some("SourceConditionNotMet"), _)
        | (Some("CannotVerifyCopySource" | "ConditionNotMet"), Some(412)) => {
            (Cause::Changed, "it changed as it was being copied; run again for the new version")
        }
        (Some("CannotVerifyCopySource"), _) => (
            error.cause,
            "the target's account could not read it; check that it is still there and not archived, \
             and that its account's firewall lets the copy through",
        ),
        _ => return error,
    };
    error.message = message.to_owned();
    error.because(cause).context(from.subject())
}
