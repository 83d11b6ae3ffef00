//! What a folder's transfer has done, and has yet to tell its caller.

use crate::{
    error::{Cause, Code, Error, Result},
    object::transfer::Meter,
    tasks::Signal,
};
use azconn_wit::{FolderChange, FolderProgress, FolderSummary};
use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

/// The work waits for its caller once so much is untold. So every file is named, and memory stays bounded.
const MAX_UNTOLD: usize = 1024;
/// When so many files in a row have waited out an outage in vain, the rest do not each wait too.
const MAX_UNANSWERED: u32 = 64;

#[derive(Default)]
pub struct Tally {
    progress: RefCell<FolderProgress>,
    /// Those of the large files under way.
    meters: RefCell<Vec<Rc<Meter>>>,
    unanswered: Cell<u32>,
    pub changed: Signal,
}

impl Tally {
    pub fn summary(&self) -> RefMut<'_, FolderSummary> {
        RefMut::map(self.progress.borrow_mut(), |progress| &mut progress.summary)
    }

    pub fn expect(&self, files: u64, bytes: u64) {
        let mut progress = self.progress.borrow_mut();
        (progress.total_files, progress.total_bytes) = (Some(files), Some(bytes));
    }

    /// Counts a file's bytes as they move, for as long as the caller holds the meter.
    pub fn watch(&self, meter: &Rc<Meter>) {
        let mut meters = self.meters.borrow_mut();
        meters.retain(|meter| Rc::strong_count(meter) > 1);
        meters.push(meter.clone());
    }

    pub fn transferred(&self, bytes: u64) {
        let mut summary = self.summary();
        summary.transferred += 1;
        summary.bytes += bytes;
        self.unanswered.set(0);
    }

    pub fn planned(&self, change: FolderChange) {
        self.progress.borrow_mut().planned.push(change);
    }

    pub fn warn(&self, warning: Error) {
        self.progress.borrow_mut().problems.push(azconn_wit::Error::from(warning).warning());
    }

    pub fn skip(&self, name: &str, warning: Error) {
        self.summary().skipped += 1;
        self.warn(warning.about(name));
    }

    pub fn fail(&self, name: &str, error: Error) {
        self.summary().failed += 1;
        self.progress.borrow_mut().problems.push(error.about(name).into());
    }

    /// As [`Self::fail`], but gives the error back if it would be every other file's too.
    pub fn fail_or_give_up(&self, name: &str, error: Error) -> Result<()> {
        let is_unanswered = error.status.is_none()
            && matches!(error.cause, Cause::Unavailable | Cause::TimedOut | Cause::OutcomeUnknown);
        self.unanswered.set(if is_unanswered { self.unanswered.get() + 1 } else { 0 });
        let is_general = matches!(
            error.code(),
            Code::ContainerNotFound | Code::FilesystemNotFound | Code::AuthenticationFailed
        );
        if is_general || self.unanswered.get() >= MAX_UNANSWERED {
            self.summary().failed += 1;
            return Err(error.about(name).context("the remaining files were not tried"));
        }
        self.fail(name, error);
        Ok(())
    }

    /// The first ending stands.
    pub fn end(&self, outcome: Result<()>) {
        let mut progress = self.progress.borrow_mut();
        if !progress.done {
            progress.problems.extend(outcome.err().map(Into::into));
            progress.done = true;
        }
        self.changed.notify();
    }

    /// Waits, if need be, for the caller to take what is untold.
    pub async fn make_room(&self) {
        if self.is_full() {
            self.changed.notify();
            self.changed.until(|| !self.is_full()).await;
        }
    }

    /// Whether nothing more will happen until the caller is told.
    pub fn is_waiting(&self) -> bool {
        self.progress.borrow().done || self.is_full()
    }

    pub fn take(&self) -> FolderProgress {
        let mut progress = self.progress.borrow_mut();
        let (planned, problems) =
            (std::mem::take(&mut progress.planned), std::mem::take(&mut progress.problems));
        let meters = self.meters.borrow();
        let under_way = meters.iter().filter(|meter| Rc::strong_count(meter) > 1);
        let moved_bytes =
            progress.summary.bytes + under_way.map(|meter| meter.transferred.get()).sum::<u64>();
        self.changed.notify();
        FolderProgress { planned, problems, moved_bytes, ..progress.clone() }
    }

    fn is_full(&self) -> bool {
        let progress = self.progress.borrow();
        progress.planned.len() + progress.problems.len() >= MAX_UNTOLD
    }
}
