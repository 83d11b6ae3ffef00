//! A local directory to a prefix.

use super::{
    backlog::{Backlog, Item},
    fingerprints::Fingerprints,
    folders::Folders,
    job::Job,
    moves::Moves,
    mtime,
    spared::Spared,
    walk::{Found, Walk},
};
use crate::{
    disk::{Place, is_side_file},
    effects::FileKind,
    error::{Cause, Error, Kind, Result, refuse_given},
    object::{removal::VERSIONS_AT_ONCE, upload::already_exists},
    rest::Lane,
};
use azconn_wit::{FolderAction, PutOptions};
use std::cell::RefCell;

/// Gives the options that every file's put starts from.
pub fn check(job: &Job) -> Result<PutOptions> {
    let options = &job.options;
    refuse_given(&[("ignore-md5", options.ignore_md5 == Some(true))], "a put reads no object")?;
    if options.metadata.iter().flatten().any(|(name, _)| name.eq_ignore_ascii_case(mtime::KEY)) {
        return Err(Error::invalid("the metadata \"mtime\" holds each file's own time; leave it out"));
    }
    let template = PutOptions {
        container: Some(job.prefix.container.0.clone()),
        service: Some(job.prefix.service),
        growing: options.growing,
        overwrite: Some(job.overwrite),
        content_type: options.content_type.clone(),
        metadata: options.metadata.clone(),
        tier: options.tier,
        ..PutOptions::default()
    };
    // What would fail for every file is said once.
    job.objects.check_put(&PutOptions { name: Some(job.location("*").name), ..template.clone() })?;
    Ok(template)
}

pub async fn run(job: &Job, template: &PutOptions) -> Result<()> {
    let mut folders = Folders::open(&job.root).map_err(|error| job.disk_error("", error))?;
    let mut plan = Plan::new(job);
    // Otherwise nothing is listed, so the right to write is enough.
    if job.sync || job.dry_run && !job.overwrite {
        plan.survey_objects(&mut folders).await?;
    }
    plan.survey_files().await?;
    let Plan { moves, unmatched, mut spared, has_files, .. } = plan;
    let mut surplus = Backlog::default();
    for Item { name, size, version } in unmatched {
        if !spared.has(&name) {
            surplus.push(&name, size, &version);
        }
        job.pace().await;
    }

    let folders = RefCell::new(folders);
    if job.dry_run {
        moves.tell(job, FolderAction::Put).await;
    } else {
        let put_one = async |item: &Item, meter| {
            let place = folders.borrow_mut().find_walked(&item.name);
            let place = place.map_err(|error| job.disk_error(&item.name, error))?;
            let options = PutOptions { name: Some(job.location(&item.name).name), ..template.clone() };
            job.objects.put_with_time(options, place, job.checksum, meter).await
        };
        moves.run(job, Lane::Upload, &put_one).await?;
    }
    if job.may_prune(&mut surplus, !has_files).await? {
        prune(job, surplus, folders.into_inner()).await?;
    }
    Ok(())
}

struct Plan<'a> {
    job: &'a Job,
    /// The objects that will not be written: they equal their files, or may not be replaced.
    staying: Fingerprints,
    /// The objects that seem to have no file.
    unmatched: Backlog,
    spared: Spared,
    moves: Moves,
    has_files: bool,
}

impl<'a> Plan<'a> {
    fn new(job: &'a Job) -> Self {
        let effects = &*job.objects.client.effects;
        let (unmatched, moves) = Default::default();
        let (staying, spared) = (Fingerprints::new(effects), Spared::new(effects));
        Self { job, staying, unmatched, spared, moves, has_files: false }
    }

    async fn survey_objects(&mut self, folders: &mut Folders) -> Result<()> {
        let job = self.job;
        job.list(async |name, object| {
            if !job.filter.takes(name) {
                return;
            }
            match folders.find(name).and_then(|place| Ok((place.stat()?, place))) {
                Ok((stat, place)) if stat.kind == FileKind::Regular => {
                    let stays = !job.sync || job.is_same(&place, &stat, object).await;
                    if stays {
                        self.staying.add(name);
                    }
                }
                _ if job.prune => self.unmatched.push(name, object.size, &object.etag),
                _ => {}
            }
        })
        .await
    }

    async fn survey_files(&mut self) -> Result<()> {
        let job = self.job;
        for found in Walk::new(&job.root, &job.filter).map_err(|error| job.disk_error("", error))? {
            match found {
                Found::File(name, place) => self.consider(&name, &place),
                Found::Other(name, kind) => {
                    self.spared.branch(&name);
                    // A link may stand for a folder, which `include` need not match.
                    if !job.filter.excludes_folder(&name) {
                        let is_link = kind == FileKind::Link;
                        self.skip(
                            &name,
                            if is_link { "is a symbolic link" } else { "is a pipe, a socket or a device" },
                        );
                    }
                }
                Found::Excluded(name) => self.spared.branch(&name),
                Found::NotUnicode(folder) => {
                    self.spared.unknown_name_in(&folder);
                    self.skip(&folder, "holds a name that is not Unicode");
                }
                Found::Unreadable(folder, error) => job.tally.fail(&folder, job.disk_error(&folder, error)),
            }
            job.pace().await;
        }
        Ok(())
    }

    fn consider(&mut self, name: &str, place: &Place) {
        let job = self.job;
        if job.prune {
            self.spared.file(name);
        }
        if !job.filter.takes(name) {
            return;
        }
        if is_side_file(place.name()) {
            return self.skip(name, "belongs to an unfinished download or drain");
        }
        self.has_files = true;
        let is_staying = self.staying.has(name);
        if is_staying && job.sync {
            job.tally.summary().unchanged += 1;
            return;
        }
        let size = job.location(name).checked_as_new().and_then(|location| match place.stat() {
            Ok(_) if is_staying => Err(already_exists(&location)),
            Ok(stat) => Ok(stat.size),
            Err(error) => Err(job.disk_error(name, error)),
        });
        match size {
            Ok(size) => self.moves.add(name, size),
            Err(error) if error.cause == Cause::Invalid => {
                job.tally.fail(name, error.context(format!("file {:?}", place.shown())));
            }
            Err(error) => job.tally.fail(name, error),
        }
    }

    fn skip(&self, name: &str, reason: &str) {
        let place = if name.is_empty() { self.job.root.clone() } else { self.job.root.child(name) };
        let message = format!("{:?} {reason}, which is skipped", place.shown());
        self.job.tally.skip(name, Error::new(Kind::Write, Cause::Invalid, message));
    }
}

async fn prune(job: &Job, mut surplus: Backlog, mut folders: Folders) -> Result<()> {
    while !surplus.is_empty() {
        let mut entries = Vec::new();
        for Item { name, version, .. } in surplus.by_ref().take(VERSIONS_AT_ONCE) {
            // The file may have come back since the walk.
            let found = folders.find(&name).and_then(|place| place.stat());
            if !found.is_ok_and(|stat| stat.kind != FileKind::Directory) {
                entries.push((job.location(&name), version));
            }
        }
        let outcomes = job.objects.remove_versions(&entries).await;
        job.tally.summary().pruned += outcomes.iter().filter(|deleted| deleted.is_ok()).count() as u64;
        for ((location, _), deleted) in entries.iter().zip(outcomes) {
            let name = &location.name[job.prefix.name.len()..];
            match deleted {
                Err(error) if error.cause == Cause::Changed => job.warn_not_pruned(name),
                Err(error) if error.cause != Cause::NotFound => job.tally.fail_or_give_up(name, error)?,
                _ => {}
            }
            job.tally.make_room().await;
        }
    }
    Ok(())
}
