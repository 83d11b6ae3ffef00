//! One version of an object, from which ranges are read.
//!
//! Every range carries the first one's ETag, but for an append blob, whose ETag changes as it
//! grows. Nothing that Azure says of one tells growth from replacement for certain. So if its ETag
//! did change, every range is read once more at the end, and must not have.

use super::{
    Get, changed,
    range::{First, Writer, into_memory},
    stored_md5::StoredMd5,
};
use crate::{
    client::Step,
    error::{Error, Kind, Result},
    object::{Location, Objects, blob, crc64::Crc64, resume::Entry},
    rest::Lane,
};
use azconn_wit::ObjectInfo;
use std::{
    cell::{Cell, RefCell},
    ops::Range,
};

/// Small, so that the parallel ranges start soon, and a slow link shows itself early.
pub const FIRST_RANGE: u64 = 256 << 10;

pub struct Source {
    pub objects: Objects,
    pub location: Location,
    pub object: ObjectInfo,
    /// Where the wanted bytes start. Every other range and offset here counts from that.
    pub start: u64,
    /// How much of it is wanted.
    pub length: u64,
    delete: bool,
    ignore_md5: bool,
    /// The ranges that the copy is made of, if the object may grow.
    taken: RefCell<Vec<Entry>>,
    has_new_etag: Cell<bool>,
}

impl Source {
    /// Also gives the first of the wanted bytes.
    pub async fn open(get: &Get) -> Result<(Self, Vec<u8>)> {
        let Get { objects, location, offset, limit, delete, ignore_md5, .. } = get;
        let etag = objects.pin(location, get.etag.as_deref(), Kind::Read).await?;
        let (length, lane) = match get.listed_size {
            // Only to learn the version, and which checksum the endpoint gives.
            _ if *offset > 0 => (1, Lane::Small),
            // An empty object has no range to ask for.
            Some(0) => (0, Lane::Small),
            Some(..=FIRST_RANGE) => (FIRST_RANGE, Lane::Small),
            _ => (FIRST_RANGE, Lane::Download),
        };
        let First { object, mut bytes } =
            objects.read_first(location, etag.as_deref(), length.min(*limit), lane).await?;
        if *delete && *limit < object.size {
            return Err(Error::invalid(format!(
                "`limit` would cut the copy short of {} bytes, so the object cannot be deleted; leave out that or `delete`",
                object.size
            )));
        }
        let Some(rest) = object.size.checked_sub(*offset) else {
            let message =
                format!("`offset` is past the end of its {} bytes; give a smaller one", object.size);
            return Err(Error::invalid(message).context(location.subject()));
        };
        let source = Self {
            objects: objects.clone(),
            location: location.clone(),
            start: *offset,
            length: rest.min(*limit),
            object,
            delete: *delete,
            ignore_md5: *ignore_md5,
            taken: RefCell::default(),
            has_new_etag: Cell::new(false),
        };
        if source.start > 0 {
            bytes.clear();
            if source.length > 0 {
                source.read(0..source.length.min(FIRST_RANGE), &mut into_memory(&mut bytes, 0)).await?;
            }
        } else if source.may_grow() && !bytes.is_empty() {
            source.count_as_taken(&Entry { range: 0..bytes.len() as u64, crc: Crc64::of(&bytes) });
        }
        Ok((source, bytes))
    }

    pub async fn read(&self, range: Range<u64>, write: Writer<'_>) -> Result<Entry> {
        let entry = self.fetch(range, write).await?;
        self.count_as_taken(&entry);
        Ok(entry)
    }

    /// Notes a range that the copy holds.
    pub fn count_as_taken(&self, entry: &Entry) {
        if self.may_grow() {
            self.taken.borrow_mut().push(entry.clone());
        }
    }

    /// Fails if the ranges may be of two objects. Call it after the last of them.
    pub async fn check_not_replaced(&self) -> Result<()> {
        if !self.has_new_etag.get() {
            return Ok(());
        }
        let mut unchecked = self.taken.borrow().clone();
        let mut pool = self.objects.client.pool(Lane::Download);
        loop {
            match pool.step(!unchecked.is_empty()).await {
                Step::Room => {
                    let Some(Entry { range, crc }) = unchecked.pop() else { continue };
                    pool.push(async move {
                        let again = self.fetch(range, &mut |_, _| Ok(())).await?;
                        if again.crc == crc { Ok(()) } else { Err(changed(&self.location)) }
                    });
                }
                Step::Ended(checked) => checked?,
                Step::Idle => return Ok(()),
            }
        }
    }

    /// The hash that the copy must have, if there is one.
    pub fn stored_md5(&self) -> Option<StoredMd5> {
        if self.ignore_md5 || self.length < self.object.size {
            return None;
        }
        StoredMd5::new(blob::trusted_md5(&self.object)?, &self.location)
    }

    pub fn is_to_be_deleted(&self) -> bool {
        self.delete
    }

    /// Call only once the copy is safe.
    pub async fn delete_if_asked(&self) -> Result<()> {
        if !self.delete {
            return Ok(());
        }
        let deleted = self.objects.remove(&self.location, Some(&self.object.etag), false).await;
        deleted.map_err(|error| error.context("the copy is complete and kept, but the delete failed"))
    }

    async fn fetch(&self, range: Range<u64>, write: Writer<'_>) -> Result<Entry> {
        let etag = Some(self.object.etag.as_str()).filter(|_| !self.may_grow());
        let accept = |seen: &ObjectInfo| {
            if seen.etag == self.object.etag {
                return seen.size == self.object.size;
            }
            self.may_grow() && seen.blob_type == self.object.blob_type && seen.size >= self.object.size
        };
        let in_object = self.start + range.start..self.start + range.end;
        let write = &mut |offset: u64, bytes: &[u8]| write(offset - self.start, bytes);
        let (seen, crc) = self.objects.read_range(&self.location, etag, in_object, &accept, write).await?;
        if seen.etag != self.object.etag {
            self.has_new_etag.set(true);
        }
        Ok(Entry { range, crc })
    }

    fn may_grow(&self) -> bool {
        self.object.blob_type.as_deref() == Some(blob::APPEND_BLOB)
    }
}
