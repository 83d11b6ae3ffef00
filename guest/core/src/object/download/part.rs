//! The two side files of an unfinished download, which need no lock to be safe from another download.
//!
//! - They belong to whoever created the log that is under the log's name. Every run creates its
//!   own, and an earlier run stops writing, and neither publishes nor deletes, once it sees that.
//! - A run that does not resume takes a new part file, so the earlier run's writes cannot reach it.
//! - Claiming and publishing each take the file's turn, so no claim falls between a check and a rename.

use crate::{
    client::Client,
    disk::{self, Place, Turn},
    effects::{DiskError, DiskResult, File, Open},
    object::resume::{self, Entry},
};
use std::{cell::Cell, rc::Rc, time::Duration};

/// A writer looks this often whether it still owns the files. That is less than the round trip
/// before a successor's first write, and rare enough to cost nothing.
const OWNERSHIP_CHECK: Duration = Duration::from_millis(2);

pub struct Part<'a> {
    client: &'a Client,
    target: &'a Place,
    pub data: Rc<dyn File>,
    log: Rc<dyn File>,
    log_end: Cell<u64>,
    next_check: Cell<Duration>,
}

impl<'a> Part<'a> {
    /// Takes the files over, and gives what their log says if it has this `header`.
    pub async fn claim(
        client: &'a Client,
        target: &'a Place,
        (header, length): (&str, u64),
        overwrite: bool,
    ) -> DiskResult<(Self, Vec<Entry>)> {
        let (data_place, log_place) = (data_place(target), log_place(target));
        let _turn = Turn::take(&*client.effects, target).await?;
        let earlier = read_log(target).unwrap_or_default();
        let logged = resume::parse(&earlier, header, length);
        // A crash in mid-publish leaves the part as a second name of the finished file.
        let resumes = logged.is_some() && data_place.stat().is_ok_and(|stat| stat.links <= 1);
        let data = if resumes { data_place.open(Open::Write)? } else { create_anew(&data_place)? };
        let log = create_anew(&log_place)?;
        let part = Self { client, target, data, log, log_end: Cell::new(0), next_check: Cell::default() };
        if resumes {
            part.add_to_log(&earlier)?;
            // In case a crash tore the last line.
            part.add_to_log(b"\n")?;
        } else {
            part.add_to_log(resume::opening(header, overwrite).as_bytes())?;
        }
        part.check_owned()?;
        Ok((part, logged.filter(|_| resumes).unwrap_or_default()))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> DiskResult<()> {
        let now = self.client.now();
        if now >= self.next_check.get() {
            self.check_log()?;
            self.next_check.set(now + OWNERSHIP_CHECK);
        }
        self.data.write_at(offset, bytes)
    }

    pub fn record(&self, entry: &Entry) -> DiskResult<()> {
        self.add_to_log(resume::line(entry).as_bytes())
    }

    /// Gives the data its final name, durably.
    pub async fn publish(&self, length: u64, modified: Option<Duration>, overwrite: bool) -> DiskResult<()> {
        self.check_owned()?;
        self.data.truncate(length)?;
        restore_time(&*self.data, modified)?;
        if let Err(error) = self.data.sync() {
            // The data still reads back, so a rerun would trust what the disk never got.
            self.discard();
            return Err(error);
        }
        let turn = Turn::take(&*self.client.effects, self.target).await?;
        self.check_owned()?;
        if let Some(turn) = &turn {
            turn.check()?;
        }
        data_place(self.target).publish_as(self.target, overwrite)?;
        drop(turn);
        self.target.sync_name()
    }

    /// Fails if another download has replaced the published file, or is about to.
    pub fn check_published(&self) -> DiskResult<()> {
        self.check_log()?;
        self.target.check_holds(&*self.data)
    }

    /// Removes whichever of the two files are still ours.
    pub fn discard(&self) {
        if self.check_log().is_ok() {
            data_place(self.target).remove_if_holding(&*self.data);
            let _ = log_place(self.target).remove();
        }
    }

    fn check_owned(&self) -> DiskResult<()> {
        self.check_log()?;
        data_place(self.target).check_holds(&*self.data)
    }

    fn check_log(&self) -> DiskResult<()> {
        log_place(self.target).check_holds(&*self.log)
    }

    fn add_to_log(&self, bytes: &[u8]) -> DiskResult<()> {
        self.log.write_at(self.log_end.get(), bytes)?;
        self.log_end.set(self.log_end.get() + bytes.len() as u64);
        Ok(())
    }
}

/// Where a file system keeps no times, the content is still worth having.
pub fn restore_time(file: &dyn File, modified: Option<Duration>) -> DiskResult<()> {
    match modified.map(|modified| file.set_modified(modified)) {
        None | Some(Err(DiskError::Unsupported | DiskError::NotGranted)) => Ok(()),
        Some(set) => set,
    }
}

/// The log that an earlier run left.
pub fn read_log(target: &Place) -> Option<Vec<u8>> {
    disk::read(&*log_place(target).open(Open::Read).ok()?, 0, resume::MAX_LOG).ok()
}

/// Removes the files that an earlier run left, unless another run has claimed them since `log` was read.
pub async fn remove_left(client: &Client, target: &Place, log: &[u8]) {
    let Ok(_turn) = Turn::take(&*client.effects, target).await else { return };
    if read_log(target).unwrap_or_default() == log {
        let _ = data_place(target).remove();
        let _ = log_place(target).remove();
    }
}

/// Whether an earlier run left anything.
pub fn is_any_left(target: &Place) -> bool {
    [log_place(target), data_place(target), Turn::place(target)]
        .iter()
        .any(|place| place.exists() == Ok(true))
}

fn log_place(target: &Place) -> Place {
    target.side_file("resume")
}

fn data_place(target: &Place) -> Place {
    target.side_file("part")
}

fn create_anew(place: &Place) -> DiskResult<Rc<dyn File>> {
    match place.remove() {
        Ok(()) | Err(DiskError::NotFound) => {}
        Err(error) => return Err(error),
    }
    // `Exists` would be taken to be about the user's own file.
    place
        .open(Open::CreateNew)
        .map_err(|error| if error == DiskError::Exists { DiskError::Replaced } else { error })
}
