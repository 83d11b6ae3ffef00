//! A local file as an upload's content.

use super::content::{BLOCK, Block, Content, Cut, Cutter, MAX_BLOCKS, NextBlock};
use crate::{
    disk::{self, Place},
    effects::{DiskError, DiskResult, File, Open, Stat},
    error::{Cause, Error, Kind, Result},
    object::{Objects, crc64::Crc64},
    rest::Body,
};
use std::{cell::Cell, rc::Rc};

/// Azure's limits for Put Block and Put Blob.
const MAX_BLOCK: u64 = 4000 << 20;
const MAX_WHOLE: u64 = 5000 << 20;
/// So much of a file's end is kept, to tell a log that grew from one that was emptied and filled again.
const TAIL: u64 = 4096;

/// With `growing`, the content is what the file holds now, whatever is added later.
pub fn open(objects: &Objects, place: Place, growing: bool) -> Result<Rc<dyn Content>> {
    let open = || {
        let file = place.open(Open::Read)?;
        let at_start = file.stat()?;
        from_open(objects, &place, file, at_start, growing)
    };
    open().map_err(|error| place.error(Kind::Write, error))
}

/// The upload fails if the file is no longer as it was `at_start`.
pub fn from_open(
    objects: &Objects,
    place: &Place,
    file: Rc<dyn File>,
    at_start: Stat,
    growing: bool,
) -> DiskResult<Rc<dyn Content>> {
    if at_start.is_directory() {
        return Err(DiskError::IsDirectory);
    }
    let tail_start = at_start.size.saturating_sub(TAIL);
    let mut tail = disk::read(&*file, tail_start, at_start.size - tail_start + 1)?;
    let ends_elsewhere = tail_start + tail.len() as u64 != at_start.size;
    let is_size_wrong = ends_elsewhere && file.stat()?.size == at_start.size;
    let source = Source { file, place: place.clone(), at_start };
    if is_size_wrong {
        return Ok(Rc::new(UnsizedFile { source, read: Cell::new(0), cutter: Cutter::default() }));
    }
    tail.truncate((at_start.size - tail_start) as usize);
    Ok(Rc::new(SizedFile { objects: objects.clone(), source, growing, tail, given: Cell::new(0) }))
}

struct Source {
    file: Rc<dyn File>,
    place: Place,
    at_start: Stat,
}

impl Source {
    fn error(&self, error: DiskError) -> Error {
        self.place.error(Kind::Write, error)
    }

    fn changed(&self, advice: &str) -> Error {
        let shown = self.place.shown();
        let message = format!("file {shown:?} changed during the upload, so nothing was stored; {advice}");
        Error::new(Kind::Write, Cause::Changed, message)
    }

    fn rewritten(&self) -> Error {
        self.changed("upload it when it is at rest")
    }
}

/// An ordinary file, whose blocks are read again as they are sent, and so cost no memory.
struct SizedFile {
    objects: Objects,
    source: Source,
    growing: bool,
    tail: Vec<u8>,
    given: Cell<u64>,
}

impl SizedFile {
    async fn read_block(&self, cut: Cut) -> Result<Block> {
        let Source { file, at_start: Stat { size, .. }, .. } = &self.source;
        if *size <= BLOCK as u64 {
            let bytes = disk::read(&**file, 0, *size).map_err(|error| self.source.error(error))?;
            return if bytes.len() as u64 == *size {
                Ok(Block::whole(bytes))
            } else {
                Err(self.source.rewritten())
            };
        }
        let length = if cut == Cut::Whole && *size <= MAX_WHOLE { *size } else { block_size(*size)? };
        let range = self.given.get()..(self.given.get() + length).min(*size);
        // The checksum goes in a header, so the block is read once for that before it is sent.
        let mut crc = Crc64::default();
        let scanned = self.objects.scan(&**file, range.clone(), |chunk| crc.update(chunk)).await;
        if scanned.map_err(|error| self.source.error(error))? != range.end - range.start {
            return Err(self.source.rewritten());
        }
        self.check_unchanged()?;
        self.given.set(range.end);
        Ok(Block { is_last: range.end == *size, body: Body::File(file.clone(), range), crc: crc.finish() })
    }
}

impl Content for SizedFile {
    fn size(&self) -> Option<u64> {
        Some(self.source.at_start.size)
    }

    fn next(&self, cut: Cut) -> NextBlock<'_> {
        Box::pin(self.read_block(cut))
    }

    fn rewind(&self) {
        self.given.set(0);
    }

    fn check_unchanged(&self) -> Result<()> {
        let Source { file, at_start, .. } = &self.source;
        let now = file.stat().map_err(|error| self.source.error(error))?;
        if (now.size, now.modified) == (at_start.size, at_start.modified) {
            return Ok(());
        }
        let length = self.tail.len() as u64;
        let tail = disk::read(&**file, at_start.size.saturating_sub(TAIL), length);
        let keeps_its_tail = tail.map_err(|error| self.source.error(error))? == self.tail;
        // An append sets the time before the size, so a growing file may show only a new time.
        if keeps_its_tail && self.growing && now.size >= at_start.size {
            Ok(())
        } else if keeps_its_tail && now.size > at_start.size {
            let advice =
                "upload it when it is at rest, or use `growing` to store the bytes that it has at the start";
            Err(self.source.changed(advice))
        } else {
            Err(self.source.rewritten())
        }
    }
}

/// A file that does not end where it says, as under `/proc` and `/sys`, or a disk. It is read once, to its end.
struct UnsizedFile {
    source: Source,
    read: Cell<u64>,
    cutter: Cutter,
}

impl Content for UnsizedFile {
    fn size(&self) -> Option<u64> {
        None
    }

    fn next(&self, cut: Cut) -> NextBlock<'_> {
        Box::pin(async move {
            let mut has_ended = false;
            loop {
                if let Some(block) = self.cutter.cut(cut, has_ended) {
                    return block;
                }
                let chunk = disk::read_some(&*self.source.file, self.read.get(), u64::MAX);
                let chunk = chunk.map_err(|error| self.source.error(error))?;
                self.read.set(self.read.get() + chunk.len() as u64);
                has_ended = chunk.is_empty();
                self.cutter.push(chunk);
            }
        })
    }

    fn rewind(&self) {
        self.cutter.rewind();
    }

    fn accepted(&self, _length: u64) {
        self.cutter.accepted();
    }

    /// A network file system may show a file's new end before its new size.
    fn check_unchanged(&self) -> Result<()> {
        let now = self.source.file.stat().map_err(|error| self.source.error(error))?;
        if now.size == self.source.at_start.size { Ok(()) } else { Err(self.source.rewritten()) }
    }
}

/// The smallest block, in whole MiB and from 4, that fits a file into Azure's 50,000.
pub fn block_size(file_size: u64) -> Result<u64> {
    let block = file_size.div_ceil(MAX_BLOCKS.into()).next_multiple_of(1 << 20).max(BLOCK as u64);
    if block > MAX_BLOCK {
        return Err(Error::new(
            Kind::Write,
            Cause::TooLarge,
            "the file is over Azure's limit of 190.7 TiB; split it",
        ));
    }
    Ok(block)
}
