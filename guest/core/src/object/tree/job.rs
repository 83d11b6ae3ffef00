//! What a put and a get of a folder have in common: their options, the listing and the comparison.

use super::{Filter, backlog::Backlog, mtime, tally::Tally};
use crate::{
    disk::Place,
    effects::{DiskError, FileKind, Open, Stat},
    error::{Cause, Error, Kind, Result, refuse_given},
    object::{Address, BYTES_PER_PAUSE, Location, Objects, blob, pages::Pages},
};
use azconn_wit::{FolderAction, FolderChange, FolderOptions, ObjectInfo};
use std::{cell::Cell, rc::Rc};

/// Looking at a name counts as reading this many bytes, so that other work gets in after every thousand.
const COST_OF_A_NAME: u64 = BYTES_PER_PAUSE / 1024;

pub struct Job {
    pub objects: Objects,
    pub options: FolderOptions,
    /// Its name is empty or ends in a slash.
    pub prefix: Location,
    pub root: Place,
    pub filter: Filter,
    pub sync: bool,
    pub checksum: bool,
    pub prune: bool,
    pub dry_run: bool,
    /// A sync replaces what has changed.
    pub overwrite: bool,
    pub tally: Rc<Tally>,
    kind: Kind,
    work_since_pause: Cell<u64>,
}

impl Job {
    pub fn new(objects: &Objects, options: &FolderOptions, kind: Kind) -> Result<Self> {
        let [sync, checksum, prune, dry_run, overwrite] =
            [options.sync, options.checksum, options.prune, options.dry_run, options.overwrite]
                .map(|flag| flag == Some(true));
        if !sync {
            refuse_given(&[("checksum", checksum), ("prune", prune)], "without `sync` nothing is compared")?;
        }
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("prefix", options.prefix.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let prefix = address.resolve(&objects.client.settings)?;
        Ok(Self {
            objects: objects.clone(),
            options: options.clone(),
            prefix: prefix.into_folder(),
            root: Place::new(&*objects.client.effects, &options.directory, kind)?,
            filter: Filter::new(options.include.as_deref(), options.exclude.as_deref())?,
            sync,
            checksum,
            prune,
            dry_run,
            overwrite: overwrite || sync,
            tally: Rc::default(),
            kind,
            work_since_pause: Cell::new(0),
        })
    }

    pub fn location(&self, name: &str) -> Location {
        self.prefix.child(name)
    }

    /// An error about the local file of a name. The empty name is the directory's.
    pub fn disk_error(&self, name: &str, error: DiskError) -> Error {
        match name {
            "" => self.root.error(self.kind, error),
            name => self.root.child(name).error(self.kind, error),
        }
    }

    /// Call it for each name that is dealt with and needs no request.
    pub async fn pace(&self) {
        self.pause_after(COST_OF_A_NAME).await;
        self.tally.make_room().await;
    }

    async fn pause_after(&self, work: u64) {
        self.work_since_pause.update(|before| before.saturating_add(work));
        if self.work_since_pause.get() >= BYTES_PER_PAUSE {
            self.work_since_pause.set(0);
            self.objects.client.yield_now().await;
        }
    }

    /// Visits each object below the prefix, with its relative name.
    pub async fn list(&self, mut visit: impl AsyncFnMut(&str, &ObjectInfo)) -> Result<()> {
        let mut pages = Pages::new(&self.objects, &self.prefix);
        while let Some(page) = pages.next().await? {
            for object in page.files {
                visit(&object.name[self.prefix.name.len()..], &object).await;
                self.pace().await;
            }
        }
        Ok(())
    }

    /// Whether a sync takes the file and the object for the same. One that cannot be read is not.
    pub async fn is_same(&self, place: &Place, stat: &Stat, object: &ObjectInfo) -> bool {
        if stat.kind != FileKind::Regular || stat.size != object.size {
            return false;
        }
        if !self.checksum {
            return mtime::of(object).is_some_and(|stored| mtime::is_same(stat.modified, stored));
        }
        let Some(stored) = blob::trusted_md5(object) else { return false };
        let Ok(file) = place.open(Open::Read) else { return false };
        self.pause_after(stat.size).await;
        self.objects.md5_of(&*file, stat.size).await.is_ok_and(|md5| md5 == stored)
    }

    /// Whether to go on to prune the `surplus`. A dry run only tells of it.
    pub async fn may_prune(&self, surplus: &mut Backlog, is_source_empty: bool) -> Result<bool> {
        if surplus.is_empty() {
            return Ok(false);
        }
        let refusal = |cause, reason| Error::new(Kind::Delete, cause, format!("nothing is pruned, {reason}"));
        if self.tally.summary().failed > 0 {
            self.tally.warn(refusal(Cause::Refused, "because of the failures; mend them, and run again"));
            return Ok(false);
        }
        // A mistyped name or an unmounted disk looks just like this.
        if is_source_empty {
            return Err(refusal(Cause::NotFound, "because the source has no files; check its name"));
        }
        if self.dry_run {
            for item in surplus {
                self.tally.summary().pruned += 1;
                self.tell_of(FolderAction::Delete, item.name, item.size).await;
            }
        }
        Ok(!self.dry_run)
    }

    /// Reports what a dry run would do.
    pub async fn tell_of(&self, action: FolderAction, name: String, size: u64) {
        self.tally.planned(FolderChange { action, name, size });
        self.pace().await;
    }

    pub fn warn_not_pruned(&self, name: &str) {
        let message = format!("{name:?} changed after it was listed, so it was not pruned");
        self.tally.warn(Error::new(Kind::Delete, Cause::Changed, message).about(name));
    }
}
