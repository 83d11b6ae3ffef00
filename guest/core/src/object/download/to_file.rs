//! Downloading to a file that appears only when it is whole, and resuming that.

use super::{
    Get,
    part::{self, Part},
    range::MAX_RANGE,
    source::{FIRST_RANGE, Source},
    stored_md5::StoredMd5,
};
use crate::{
    client::Step,
    disk::{Lock, Place},
    effects::{DiskError, DiskResult, File, Open},
    error::{Cause, Code, Kind, Result},
    object::{
        Objects,
        crc64::Crc64,
        resume::{self, Entry},
        transfer::Meter,
        tree::mtime,
    },
    rest::Lane,
};
use azconn_wit::ObjectInfo;
use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    rc::Rc,
    time::Duration,
};

const MIN_RANGE: u64 = 64 << 10;
/// A kill loses the ranges in flight, so each should take about this long at most.
const RANGE_TIME: Duration = Duration::from_millis(600);
/// The most that is hashed after one range, so that those in flight are not kept waiting.
const HASH_STEP: u64 = 2 * MAX_RANGE;

/// The parts of a file that are still to be fetched, in order.
type Gaps = VecDeque<Range<u64>>;

pub struct ToFile {
    place: Place,
    overwrite: bool,
    restores_time: bool,
    meter: Rc<Meter>,
    _lock: Lock,
}

impl ToFile {
    /// Fails if the place is plainly not to be had.
    pub fn new(place: Place, overwrite: bool, meter: Rc<Meter>) -> Result<Self> {
        let _lock = lock_destination(&place, overwrite).map_err(|error| place.error(Kind::Read, error))?;
        Ok(Self { place, overwrite, restores_time: false, meter, _lock })
    }

    /// Gives the file the modification time that its object has stored.
    pub fn with_time(self) -> Self {
        Self { restores_time: true, ..self }
    }

    pub async fn download(&self, get: &Get) -> Result<ObjectInfo> {
        let client = &get.objects.client;
        let started = client.now();
        let (source, first) = match Source::open(get).await {
            Err(gone) if gone.code() == Code::BlobNotFound => {
                return self.tidy_up_after(get).await.ok_or(gone);
            }
            opened => opened?,
        };
        let range_size = next_range_size(FIRST_RANGE, client.now() - started);
        self.meter.total.set(Some(source.length));
        let header = resume::header_from(&source.object, source.start, source.length);
        if !self.overwrite && self.disk(self.place.exists())? {
            return self.adopt(&source, &header).await;
        }

        let (part, logged) =
            self.disk(Part::claim(client, &self.place, (&header, source.length), self.overwrite).await)?;
        let mut gaps =
            self.find_gaps(&get.objects, &*part.data, &logged, source.length, Some(&source)).await?;
        if let Some(gap) = gaps.front_mut().filter(|gap| gap.start == 0 && gap.end >= first.len() as u64) {
            gap.start = first.len() as u64;
            self.disk(part.write(0, &first))?;
            self.record(&part, &Entry { range: 0..gap.start, crc: Crc64::of(&first) })?;
        }
        let mut md5 = source.stored_md5();
        if let Err(error) = self.fill_and_publish(&source, &part, gaps, range_size, &mut md5).await {
            // The files are worth keeping only if a rerun could go on from them.
            let is_hashed = md5.is_some_and(|md5| md5.hashed() == source.length);
            let is_final = match error.cause {
                Cause::Changed | Cause::AlreadyExists => true,
                Cause::Corrupt => is_hashed,
                _ => error.code() == Code::BlobNotFound,
            };
            if is_final {
                part.discard();
            }
            return Err(error);
        }
        if source.is_to_be_deleted() {
            self.disk(part.check_published())?;
        }
        let deleted = source.delete_if_asked().await;
        // The log outlives the delete, so that a rerun after a crash knows the file for its own.
        part.discard();
        deleted.map(|()| source.object)
    }

    async fn fill_and_publish(
        &self,
        source: &Source,
        part: &Part<'_>,
        gaps: Gaps,
        range_size: u64,
        md5: &mut Option<StoredMd5>,
    ) -> Result<()> {
        self.fill(source, part, gaps, range_size, md5).await?;
        source.check_not_replaced().await?;
        if let Some(md5) = md5 {
            self.hash_up_to(source, &*part.data, md5, source.length).await?;
            md5.check()?;
        }
        let modified = mtime::of(&source.object).filter(|_| self.restores_time);
        self.disk(part.publish(source.length, modified, self.overwrite).await)
    }

    /// Ranges go to the file as they arrive, so that the number in flight costs no memory.
    async fn fill(
        &self,
        source: &Source,
        part: &Part<'_>,
        mut gaps: Gaps,
        mut range_size: u64,
        md5: &mut Option<StoredMd5>,
    ) -> Result<()> {
        let client = &source.objects.client;
        let mut pool = client.pool(Lane::Download);
        let mut starts_in_flight = BTreeSet::new();
        gaps.retain(|gap| !gap.is_empty());
        loop {
            match pool.step(!gaps.is_empty()).await {
                Step::Room => {
                    let Some(range) = take_range(&mut gaps, range_size) else { continue };
                    starts_in_flight.insert(range.start);
                    pool.push(async move {
                        let started = client.now();
                        let mut write = |offset, bytes: &[u8]| self.disk(part.write(offset, bytes));
                        source.read(range, &mut write).await.map(|entry| (entry, client.now() - started))
                    });
                }
                Step::Ended(fetched) => {
                    let (entry, took) = fetched?;
                    range_size = next_range_size(entry.range.end - entry.range.start, took);
                    self.record(part, &entry)?;
                    starts_in_flight.remove(&entry.range.start);
                    if let Some(md5) = md5 {
                        let first_missing = starts_in_flight.first().or(gaps.front().map(|gap| &gap.start));
                        let end =
                            first_missing.copied().unwrap_or(source.length).min(md5.hashed() + HASH_STEP);
                        self.hash_up_to(source, &*part.data, md5, end).await?;
                    }
                }
                Step::Idle => return Ok(()),
            }
        }
    }

    /// Ranges arrive in any order, so MD5 reads them back from the file.
    async fn hash_up_to(
        &self,
        source: &Source,
        file: &dyn File,
        md5: &mut StoredMd5,
        end: u64,
    ) -> Result<()> {
        self.disk(source.objects.scan(file, md5.hashed()..end, |chunk| md5.update(chunk)).await)?;
        if md5.hashed() < end { self.disk(Err(DiskError::Replaced)) } else { Ok(()) }
    }

    /// Takes an existing file for the copy if the log shows it to be this very download, published just before a crash.
    async fn adopt(&self, source: &Source, header: &str) -> Result<ObjectInfo> {
        let log = part::read_log(&self.place).unwrap_or_default();
        let Some(file) = self.published_earlier(&source.objects, &log, header, source.length).await? else {
            // A rerun that forgot `overwrite` must not cost the progress.
            let is_useless = resume::is_about(&log, &source.location.label()) && !resume::overwrites(&log);
            if is_useless || resume::is_torn(&log) {
                part::remove_left(&source.objects.client, &self.place, &log).await;
            }
            return self.disk(Err(DiskError::Exists));
        };
        if let Some(mut md5) = source.stored_md5() {
            self.hash_up_to(source, &*file, &mut md5, source.length).await?;
            md5.check()?;
        }
        self.disk(self.place.check_holds(&*file))?;
        let deleted = source.delete_if_asked().await;
        part::remove_left(&source.objects.client, &self.place, &log).await;
        deleted.map(|()| source.object.clone())
    }

    /// Removes what an earlier run left of an object that is gone. Gives the object if that
    /// run had saved it, and so died after its own delete.
    async fn tidy_up_after(&self, get: &Get) -> Option<ObjectInfo> {
        let log = part::read_log(&self.place).unwrap_or_default();
        if !resume::is_about(&log, &get.location.label()) {
            if resume::is_torn(&log) && part::is_any_left(&self.place) {
                part::remove_left(&get.objects.client, &self.place, &log).await;
            }
            return None;
        }
        let (etag, size) = resume::version(&log)?;
        let (container, name) = (get.location.container.0.clone(), get.location.name.clone());
        let object = ObjectInfo { container, name, size, etag, ..ObjectInfo::default() };
        let header = resume::header(&object, size);
        let is_saved =
            get.delete && self.published_earlier(&get.objects, &log, &header, size).await.ok()?.is_some();
        part::remove_left(&get.objects.client, &self.place, &log).await;
        is_saved.then_some(object)
    }

    /// The file under the final name, made durable, if it holds exactly what the log describes.
    async fn published_earlier(
        &self,
        objects: &Objects,
        log: &[u8],
        header: &str,
        length: u64,
    ) -> Result<Option<Rc<dyn File>>> {
        let (Some(logged), Ok(file)) = (resume::parse(log, header, length), self.place.open(Open::Read))
        else {
            return Ok(None);
        };
        if self.disk(file.stat())?.size != length
            || !self.find_gaps(objects, &*file, &logged, length, None).await?.is_empty()
        {
            return Ok(None);
        }
        self.disk(file.sync().and_then(|()| self.place.sync_name()))?;
        Ok(Some(file))
    }

    /// The ranges that are not in the log, or not in the file as the log describes them.
    /// With a `source` the others are taken over for it.
    async fn find_gaps(
        &self,
        objects: &Objects,
        file: &dyn File,
        logged: &[Entry],
        length: u64,
        source: Option<&Source>,
    ) -> Result<Gaps> {
        let (mut gaps, mut covered) = (Gaps::new(), 0);
        for entry @ Entry { range, .. } in logged {
            let mut crc = Crc64::default();
            let (mut offset, mut rewritten) = (range.start, Ok(()));
            let take_in = |chunk: &[u8]| {
                crc.update(chunk);
                // Data whose sync failed in another run still reads back. Only writing it again gets it synced.
                if source.is_some() && rewritten.is_ok() {
                    rewritten = file.write_at(offset, chunk);
                    offset += chunk.len() as u64;
                }
            };
            let read = self.disk(objects.scan(file, range.clone(), take_in).await)?;
            self.disk(rewritten)?;
            if range.end <= covered || read < range.end - range.start || crc.finish() != entry.crc {
                continue;
            }
            if covered < range.start {
                gaps.push_back(covered..range.start);
            }
            if let Some(source) = source {
                source.count_as_taken(entry);
            }
            self.meter.add(range.end - covered.max(range.start));
            covered = range.end;
        }
        if covered < length {
            gaps.push_back(covered..length);
        }
        Ok(gaps)
    }

    fn record(&self, part: &Part, entry: &Entry) -> Result<()> {
        self.meter.add(entry.range.end - entry.range.start);
        self.disk(part.record(entry))
    }

    fn disk<T>(&self, result: DiskResult<T>) -> Result<T> {
        result.map_err(|error| self.place.error(Kind::Read, error))
    }
}

fn lock_destination(place: &Place, overwrite: bool) -> DiskResult<Lock> {
    let found = match place.stat() {
        Ok(stat) => Some(stat),
        Err(DiskError::NotFound) => None,
        Err(error) => return Err(error),
    };
    if place.shown().ends_with('/') || found.is_some_and(|stat| stat.is_directory()) {
        return Err(DiskError::IsDirectory);
    }
    // Before the refusal, so that even a refused run clears a lock file that a crash left.
    let lock = Lock::take(place)?;
    // With a log beside it, the file may be this download's own. Other side files are to be cleared.
    if found.is_some() && !overwrite && !part::is_any_left(place) {
        return Err(DiskError::Exists);
    }
    Ok(lock)
}

fn take_range(gaps: &mut Gaps, size: u64) -> Option<Range<u64>> {
    let gap = gaps.front_mut()?;
    let range = gap.start..gap.end.min(gap.start + size);
    gap.start = range.end;
    gaps.pop_front_if(|gap| gap.is_empty());
    Some(range)
}

fn next_range_size(last: u64, took: Duration) -> u64 {
    let size = last as f64 * RANGE_TIME.as_secs_f64() / took.as_secs_f64().max(1e-6);
    (size as u64).clamp(MIN_RANGE, MAX_RANGE) / MIN_RANGE * MIN_RANGE
}
