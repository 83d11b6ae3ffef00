//! Deleting what lies below a prefix. Each page goes as it is listed, and only in the listed versions.

use super::{Filter, FolderTransfer, tally::Tally};
use crate::{
    error::{Cause, Error, Result},
    object::{Address, Location, Objects, pages::Pages, removal::Entry},
    time::Timestamp,
};
use azconn_wit::{DeleteOptions, FolderAction, FolderChange, ObjectInfo};
use std::{cmp::Reverse, rc::Rc, time::Duration};

impl Objects {
    pub fn start_delete_folder(&self, options: &DeleteOptions) -> Result<FolderTransfer> {
        // A field that was left out must not stand for everything.
        if options.prefix.is_none() && options.url.is_none() {
            return Err(Error::invalid(
                "no folder is named; give `prefix`, and an empty one for all objects",
            ));
        }
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("prefix", options.prefix.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let has_globs = options.include.iter().chain(&options.exclude).any(|globs| !globs.is_empty());
        let tally = Rc::<Tally>::default();
        let run = Run {
            objects: self.clone(),
            prefix: address.resolve(&self.client.settings)?.into_folder(),
            filter: Filter::new(options.include.as_deref(), options.exclude.as_deref())?,
            older_than: options.older_than.map(|seconds| Duration::from_secs(seconds.into())),
            takes_all: !has_globs && options.older_than.is_none(),
            dry_run: options.dry_run == Some(true),
            tally: tally.clone(),
        };
        Ok(FolderTransfer::spawn(self.client.clone(), tally, async move { run.delete_all().await }))
    }
}

struct Run {
    objects: Objects,
    prefix: Location,
    filter: Filter,
    older_than: Option<Duration>,
    takes_all: bool,
    dry_run: bool,
    tally: Rc<Tally>,
}

impl Run {
    async fn delete_all(&self) -> Result<()> {
        let mut pages = Pages::new(&self.objects, &self.prefix);
        let mut directories = Vec::new();
        while let Some(page) = pages.next().await? {
            let chosen = page.files.into_iter().filter(|object| self.is_chosen(object, page.at));
            if self.dry_run {
                for ObjectInfo { name, size, .. } in chosen {
                    let name = self.relative(&name).to_owned();
                    self.tally.summary().pruned += 1;
                    self.tally.planned(FolderChange { action: FolderAction::Delete, name, size });
                    self.tally.make_room().await;
                }
                continue;
            }
            self.delete_files(&Vec::from_iter(chosen.map(|object| self.entry(object)))).await?;
            if self.takes_all {
                directories.extend(page.directories.into_iter().map(|object| self.entry(object)));
            }
        }
        self.delete_directories(directories).await
    }

    /// An object of unknown age is not old.
    fn is_chosen(&self, object: &ObjectInfo, now: Timestamp) -> bool {
        let modified = object.last_modified.as_deref().and_then(Timestamp::from_rfc3339);
        let is_old = self.older_than.is_none_or(|age| modified.is_some_and(|time| now.since(time) >= age));
        is_old && self.filter.takes(self.relative(&object.name))
    }

    async fn delete_files(&self, entries: &[Entry]) -> Result<()> {
        let outcomes = self.objects.remove_versions(entries).await;
        self.tally.summary().pruned += outcomes.iter().filter(|deleted| deleted.is_ok()).count() as u64;
        for ((location, _), deleted) in entries.iter().zip(outcomes) {
            let name = self.relative(&location.name);
            match deleted {
                Err(error) if error.cause == Cause::Changed => self.tally.skip(name, error),
                Err(error) if error.cause != Cause::NotFound => self.tally.fail_or_give_up(name, error)?,
                _ => {}
            }
            self.tally.make_room().await;
        }
        Ok(())
    }

    /// The deepest go first. Azure refuses with 409 one that still holds anything.
    async fn delete_directories(&self, mut directories: Vec<Entry>) -> Result<()> {
        let depth = |(location, _): &Entry| location.name.matches('/').count();
        directories.sort_by_key(|entry| Reverse(depth(entry)));
        for level in directories.chunk_by(|a, b| depth(a) == depth(b)) {
            for ((location, _), deleted) in level.iter().zip(self.objects.remove_versions(level).await) {
                if let Err(error) = deleted
                    && !matches!(error.status, Some(404 | 409 | 412))
                {
                    self.tally.fail_or_give_up(self.relative(&location.name), error)?;
                    self.tally.make_room().await;
                }
            }
        }
        Ok(())
    }

    fn entry(&self, object: ObjectInfo) -> Entry {
        (self.prefix.child(self.relative(&object.name)), object.etag)
    }

    fn relative<'a>(&self, name: &'a str) -> &'a str {
        &name[self.prefix.name.len()..]
    }
}
