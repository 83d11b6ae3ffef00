//! One prefix to another, on the server. Each page is copied as it is listed.

use super::{Filter, FolderTransfer, tally::Tally};
use crate::{
    client::Step,
    error::{Error, Result},
    object::{
        Location, Objects,
        pages::{Pages, check_found},
        transfer::Meter,
        upload::{Copier, already_exists},
    },
    rest::Lane,
};
use azconn_wit::{CopyOptions, FolderAction, FolderChange, ObjectInfo};
use std::rc::Rc;

impl Objects {
    pub fn start_copy_folder(&self, source: &Self, options: &CopyOptions) -> Result<FolderTransfer> {
        let filter = Filter::new(options.include.as_deref(), options.exclude.as_deref())?;
        let mut copier = Copier::new(source, self, options)?;
        (copier.from, copier.to) = (copier.from.into_folder(), copier.to.into_folder());
        let (from, to) = (&copier.from.name, &copier.to.name);
        // The listing would meet the copies, or the copies replace what is yet to be read.
        if copier.is_within_container() && (from.starts_with(to) || to.starts_with(from)) {
            return Err(Error::invalid("one of the folders lies in the other; copy to a folder beside it"));
        }
        copier.to.child("*").checked_as_new()?;
        let (dry_run, overwrite) = (options.dry_run == Some(true), options.overwrite == Some(true));
        let tally = Rc::<Tally>::default();
        let run = Run { copier, filter, dry_run, overwrite, tally: tally.clone() };
        Ok(FolderTransfer::spawn(self.client.clone(), tally, async move { run.copy_all().await }))
    }
}

struct Run {
    copier: Copier,
    filter: Filter,
    dry_run: bool,
    overwrite: bool,
    tally: Rc<Tally>,
}

impl Run {
    async fn copy_all(&self) -> Result<()> {
        let Copier { source, target, from, .. } = &self.copier;
        let mut pages = Pages::new(source, from);
        let (mut files, mut bytes, mut has_objects) = (0, 0u64, false);
        while let Some(page) = pages.next().await? {
            has_objects |= !page.files.is_empty();
            let mut chosen = page.files;
            chosen.retain(|object| self.filter.takes(&object.name[from.name.len()..]));
            files += chosen.len() as u64;
            bytes = chosen.iter().fold(bytes, |sum, object| sum.saturating_add(object.size));
            self.tally.expect(files, bytes);

            let mut waiting = chosen.iter();
            let mut pool = target.client.pool(Lane::Small);
            loop {
                match pool.step(waiting.len() > 0).await {
                    Step::Room => {
                        let Some(object) = waiting.next() else { continue };
                        let name = &object.name[from.name.len()..];
                        pool.push(async move { (name, self.copy_one(name, object).await) });
                    }
                    Step::Ended((_, Ok(size))) => self.tally.transferred(size),
                    Step::Ended((name, Err(error))) => self.tally.fail_or_give_up(name, error)?,
                    Step::Idle => break,
                }
            }
        }
        check_found(from, has_objects)
    }

    async fn copy_one(&self, name: &str, object: &ObjectInfo) -> Result<u64> {
        self.tally.make_room().await;
        let (from, to) = (self.copier.from.child(name), self.copier.to.child(name).checked_as_new()?);
        if self.dry_run {
            self.check_free(&to).await?;
            let (name, size) = (name.to_owned(), object.size);
            self.tally.planned(FolderChange { action: FolderAction::Copy, name, size });
            return Ok(size);
        }
        let meter = Rc::<Meter>::default();
        self.tally.watch(&meter);
        // A name that Azure may take for another is tied to the version that was listed.
        let etag = from.oddity().map(|_| object.etag.as_str());
        Ok(self.copier.copy(&from, etag, &to, meter).await?.size)
    }

    async fn check_free(&self, to: &Location) -> Result<()> {
        if !self.overwrite && self.copier.target.head(to, None).await.is_ok() {
            return Err(already_exists(to));
        }
        Ok(())
    }
}
