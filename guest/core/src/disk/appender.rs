//! Adding records to a file that a crash may have torn, and that others may be adding to.

use super::{Lock, Place, read, read_some, turn::Turn};
use crate::{
    effects::{DiskError, DiskResult, Effects, File, Open},
    error::{Cause, Error, Kind},
};
use std::{
    cell::{Cell, RefCell},
    ops::Range,
    rc::Rc,
};

/// Hosts split longer appends, and then another program's line could land inside one of ours.
const MAX_PIECE: usize = 64 << 10;
/// The longest [`Tail::ending`]: a quote, a carriage return and a line feed.
const MAX_ENDING: u64 = 3;

/// What a format knows about its own files.
pub trait Framing {
    /// What a file starts with.
    fn header(&self) -> &[u8];
    /// Fails if the first `end` bytes are not a file of this format.
    fn check_start(&self, file: &dyn File, end: u64) -> DiskResult<()>;
    /// How the first `end` bytes end.
    fn tail(&self, file: &dyn File, end: u64) -> DiskResult<Tail>;
}

/// A file's last record.
pub struct Tail {
    /// Where it starts, if it is torn: no reader could take it for what it was meant to be.
    pub torn_from: Option<u64>,
    /// What would keep it apart from the next record. Empty if it has its line end.
    pub ending: &'static [u8],
}

/// Whole records, in pieces that a host writes in one go.
#[derive(Default)]
pub struct Pieces {
    bytes: Vec<u8>,
    /// Where each piece starts, but for the first.
    starts: Vec<usize>,
}

impl Pieces {
    pub fn add(&mut self, write_record: impl FnOnce(&mut Vec<u8>)) {
        let (piece_start, record_start) = (self.starts.last().copied().unwrap_or(0), self.bytes.len());
        write_record(&mut self.bytes);
        if self.bytes.len() - piece_start > MAX_PIECE && record_start > piece_start {
            self.starts.push(record_start);
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.starts.iter().copied());
        let ends = self.starts.iter().copied().chain([self.bytes.len()]);
        starts.zip(ends).map(|(start, end)| &self.bytes[start..end])
    }
}

pub struct Appender {
    effects: Rc<dyn Effects>,
    place: Place,
    file: Rc<dyn File>,
    framing: Box<dyn Framing>,
    was_created: bool,
    /// The size at which we left the file. Any other means that its end must be looked at again.
    left_at: Cell<Option<u64>>,
    /// One for each cut.
    warnings: RefCell<Vec<Error>>,
    _lock: Lock,
}

impl Appender {
    /// Opens or creates the file, and mends its end.
    pub async fn open(effects: Rc<dyn Effects>, place: Place, framing: Box<dyn Framing>) -> DiskResult<Self> {
        let _lock = Lock::take(&place)?;
        let was_created = !place.exists()?;
        let file = place.open(Open::Write)?;
        place.sync_name()?;
        let (left_at, warnings) = Default::default();
        let appender = Self { effects, place, file, framing, was_created, left_at, warnings, _lock };
        let turn = appender.take_turn().await?;
        if turn.is_some() {
            // A crash during a cut may have left it.
            let _ = appender.place.side_file("part").remove();
        }
        appender.left_at.set(Some(appender.mend(turn.as_ref())?));
        Ok(appender)
    }

    /// Succeeds once the records are durable under the file's name.
    pub async fn append(&self, pieces: &Pieces) -> DiskResult<()> {
        let turn = self.take_turn().await?;
        let (had_turn, start) = (turn.is_some(), self.mend(turn.as_ref())?);
        let end = match self.write(start, pieces, turn.as_ref()) {
            Ok(end) => end,
            Err(error) => {
                let _ = self.take_back(start, pieces, turn);
                return Err(error);
            }
        };
        // A sync can take long, and needs no turn.
        drop(turn);
        if let Err(error) = self.file.sync() {
            if let Ok(turn) = self.take_turn().await {
                let _ = self.take_back(start, pieces, turn);
            }
            return Err(error);
        }
        self.place.check_holds(&*self.file)?;
        let expected_end = start + (self.header_at(start).len() + pieces.bytes.len()) as u64;
        let was_alone = had_turn && end == expected_end && self.file.stat()?.size == end;
        self.left_at.set(was_alone.then_some(end));
        if was_alone { Ok(()) } else { self.read_back(start..end, pieces) }
    }

    /// Writes the header, so that even a file with no records names its columns.
    pub async fn ensure_header(&self) -> DiskResult<()> {
        if self.left_at.get() == Some(0) && !self.framing.header().is_empty() {
            self.append(&Pieces::default()).await?;
        }
        Ok(())
    }

    /// Removes the file if it is ours and still empty, so that a run that failed at once leaves nothing.
    pub async fn remove_if_unused(&self) {
        if self.was_created
            && let Ok(Some(turn)) = self.take_turn().await
            && self.file.stat().is_ok_and(|stat| stat.size == 0)
            && turn.check().is_ok()
        {
            self.place.remove_if_holding(&*self.file);
        }
    }

    pub fn take_warnings(&self) -> Vec<Error> {
        self.warnings.take()
    }

    async fn take_turn(&self) -> DiskResult<Option<Turn>> {
        Turn::take(&*self.effects, &self.place).await
    }

    fn header_at(&self, offset: u64) -> &[u8] {
        if offset == 0 { self.framing.header() } else { &[] }
    }

    /// Gives the file's size afterwards.
    fn write(&self, start: u64, pieces: &Pieces, turn: Option<&Turn>) -> DiskResult<u64> {
        for piece in
            [self.header_at(start)].into_iter().chain(pieces.iter()).filter(|piece| !piece.is_empty())
        {
            if let Some(turn) = turn {
                turn.check()?;
            }
            self.file.append(piece)?;
        }
        Ok(self.file.stat()?.size)
    }

    /// Removes what a failure left in doubt. Lines whose sync failed can be read until the power goes,
    /// and would then be a hole that spoils the records after it.
    fn take_back(&self, start: u64, pieces: &Pieces, turn: Option<Turn>) -> DiskResult<()> {
        self.left_at.set(None);
        let Some(turn) = turn else { return Ok(()) };
        let ours = [self.header_at(start), &pieces.bytes].concat();
        let found = read(&*self.file, start, ours.len() as u64 + 1)?;
        // Anything else there is another writer's, and must stay.
        if !found.is_empty() && ours.starts_with(&found) {
            turn.check()?;
            self.file.truncate(start)?;
        } else if found.starts_with(&ours) {
            // Then so must ours. Only bytes that are written again will be in the next sync.
            turn.check()?;
            self.file.write_at(start, &ours)?;
        }
        // The line end that mending added is in the same doubt.
        let ending_start = start.saturating_sub(MAX_ENDING);
        let ending = read(&*self.file, ending_start, start - ending_start)?;
        turn.check()?;
        self.file.write_at(ending_start, &ending)
    }

    /// Checks that each piece lies whole, at the start of a line, among what others wrote.
    fn read_back(&self, range: Range<u64>, pieces: &Pieces) -> DiskResult<()> {
        let found = read(&*self.file, range.start, range.end.saturating_sub(range.start))?;
        let mut rest = &found[..];
        for piece in pieces.iter() {
            while !rest.starts_with(piece) {
                let line_end = memchr::memchr(b'\n', rest).ok_or(DiskError::Replaced)?;
                rest = &rest[line_end + 1..];
            }
            rest = &rest[piece.len()..];
        }
        Ok(())
    }

    /// Makes the file end where a record may start, and gives its size.
    fn mend(&self, turn: Option<&Turn>) -> DiskResult<u64> {
        let size = self.file.stat()?.size;
        if size == 0 || self.left_at.get() == Some(size) {
            return Ok(size);
        }
        let end = end_before_zeros(&*self.file, size)?;
        self.framing.check_start(&*self.file, end)?;
        let tail = self.framing.tail(&*self.file, end)?;
        let ending = match (turn, tail.torn_from) {
            (Some(turn), Some(start)) => {
                self.cut(start..size, turn)?;
                &[]
            }
            (Some(turn), None) if end < size => {
                self.cut(end..size, turn)?;
                tail.ending
            }
            // With no new file to keep them in, nothing may be cut.
            (None, _) if end < size && tail.ending.is_empty() => b"\n",
            _ => tail.ending,
        };
        if let Some(turn) = turn.filter(|_| !ending.is_empty()) {
            turn.check()?;
        }
        self.file.append(ending)?;
        Ok(self.file.stat()?.size)
    }

    /// Cuts off the file's end, once that is durable in a file of its own.
    fn cut(&self, range: Range<u64>, turn: &Turn) -> DiskResult<()> {
        let kept_in = self.free_name_for_cut(range.start)?;
        self.keep(range.clone(), &kept_in)?;
        let checked = kept_in.sync_name().and_then(|()| {
            if self.file.stat()?.size == range.end { turn.check() } else { Err(DiskError::Replaced) }
        });
        if let Err(error) = checked {
            let _ = kept_in.remove();
            return Err(error);
        }
        self.file.truncate(range.start)?;
        let message = format!(
            "file {:?} ended in a torn record or in zeros, and those {} bytes were moved to {:?}. \
             If a crash left them, their messages were not deleted, and will be written again whole",
            self.place.shown(),
            range.end - range.start,
            kept_in.shown(),
        );
        self.warnings.borrow_mut().push(Error::new(Kind::Write, Cause::Corrupt, message));
        Ok(())
    }

    fn free_name_for_cut(&self, offset: u64) -> DiskResult<Place> {
        let name = format!("{}.cut-{offset}", self.place.stem());
        let mut place = self.place.parent().child(&name);
        for number in 1.. {
            if !place.exists()? {
                break;
            }
            place = self.place.parent().child(&format!("{name}-{number}"));
        }
        Ok(place)
    }

    /// Copies a range by way of the file's part, which a host makes as private as the file itself.
    fn keep(&self, range: Range<u64>, target: &Place) -> DiskResult<()> {
        let part = self.place.side_file("part");
        // A crash may have left one. If it cannot be removed, creating the next will say so.
        let _ = part.remove();
        let copy = part.open(Open::CreateNew)?;
        let kept = self.copy(range, &*copy).and_then(|()| part.publish_as(target, false));
        if kept.is_err() {
            part.remove_if_holding(&*copy);
        }
        kept.and_then(|()| target.check_holds(&*copy))
    }

    fn copy(&self, range: Range<u64>, to: &dyn File) -> DiskResult<()> {
        let mut offset = range.start;
        while offset < range.end {
            let chunk = read_some(&*self.file, offset, range.end - offset)?;
            if chunk.is_empty() {
                return Err(DiskError::Replaced);
            }
            to.write_at(offset - range.start, &chunk)?;
            offset += chunk.len() as u64;
        }
        to.sync()
    }
}

/// After a power cut, a file can have its new size without its new data.
pub fn end_before_zeros(file: &dyn File, mut end: u64) -> DiskResult<u64> {
    while end > 0 {
        let start = end.saturating_sub(MAX_PIECE as u64);
        if let Some(last) = read(file, start, end - start)?.iter().rposition(|byte| *byte != 0) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
