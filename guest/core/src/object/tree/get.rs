//! A prefix to a local directory.

use super::{
    SMALL_FILE,
    backlog::{Backlog, Item},
    fingerprints::{Claims, without_case},
    folders::{Folders, objection},
    folders_above,
    job::Job,
    moves::Moves,
    spared::Spared,
    walk::{Found, Walk},
};
use crate::{
    disk::Place,
    effects::{DiskError, DiskResult, FileKind, Open, Stat},
    error::{Cause, Error, Kind, Result, refuse_given},
    object::{download::Listed, pages::check_found},
    rest::Lane,
};
use azconn_wit::{FolderAction, FolderOptions, ObjectInfo};
use std::{
    cell::{LazyCell, RefCell},
    collections::BTreeSet,
};

pub fn check(options: &FolderOptions) -> Result<()> {
    let given = [
        ("tier", options.tier.is_some()),
        ("content-type", options.content_type.is_some()),
        ("metadata", options.metadata.as_ref().is_some_and(|entries| !entries.is_empty())),
        ("growing", options.growing == Some(true)),
    ];
    refuse_given(&given, "a get writes no object")
}

pub async fn run(job: &Job) -> Result<()> {
    let mut plan = Plan::new(job)?;
    job.list(async |name, object| plan.consider(name, object).await).await?;
    check_found(&job.prefix, plan.has_objects)?;
    let moves = plan.without_contested().await;
    let mut surplus = if job.prune { plan.find_surplus().await? } else { Backlog::default() };
    let is_source_empty = !plan.has_chosen;
    drop(plan);

    if job.dry_run {
        moves.tell(job, FolderAction::Get).await;
    } else if !moves.is_empty() {
        fetch(job, moves).await?;
    }
    if job.may_prune(&mut surplus, is_source_empty).await? {
        prune(job, surplus).await?;
    }
    Ok(())
}

struct Plan<'a> {
    job: &'a Job,
    /// `None` if the directory is missing.
    folders: Option<Folders>,
    wanted: Backlog,
    claims: Claims,
    caseless_claims: Claims,
    spared: Spared,
    /// The source's names that a disk might respell.
    accented: Backlog,
    has_objects: bool,
    has_chosen: bool,
}

impl<'a> Plan<'a> {
    fn new(job: &'a Job) -> Result<Self> {
        let folders = match Folders::open(&job.root) {
            Err(DiskError::NotFound) => None,
            opened => Some(opened.map_err(|error| job.disk_error("", error))?),
        };
        let effects = &*job.objects.client.effects;
        Ok(Self {
            job,
            folders,
            wanted: Backlog::default(),
            claims: Claims::new(effects),
            caseless_claims: Claims::new(effects),
            spared: Spared::new(effects),
            accented: Backlog::default(),
            has_objects: false,
            has_chosen: false,
        })
    }

    async fn consider(&mut self, name: &str, object: &ObjectInfo) {
        let job = self.job;
        self.has_objects = true;
        if job.prune {
            self.spared.file(name);
            if !name.is_ascii() {
                self.accented.push(name, 0, "");
            }
        }
        if !job.filter.takes(name) {
            return;
        }
        self.has_chosen = true;
        if let Some(objection) = objection(name) {
            return self
                .refuse(name, &format!("its name {objection}, so it cannot be a file in the directory"));
        }
        self.claims.add(name);
        self.caseless_claims.add(&without_case(name));
        match self.is_wanted(name, object).await {
            Ok(true) => self.wanted.push(name, object.size, ""),
            Ok(false) => job.tally.summary().unchanged += 1,
            Err(error) => job.tally.fail(name, job.disk_error(name, error)),
        }
    }

    async fn is_wanted(&mut self, name: &str, object: &ObjectInfo) -> DiskResult<bool> {
        let Some(folders) = &mut self.folders else { return Ok(true) };
        let (stat, place) = match folders.find(name).and_then(|place| Ok((place.stat()?, place))) {
            Err(DiskError::NotFound) => return Ok(true),
            found => found?,
        };
        let obstacle = match stat.kind {
            FileKind::Regular if !self.job.overwrite => return Err(DiskError::Exists),
            FileKind::Regular if self.job.sync && self.job.is_same(&place, &stat, object).await => {
                if stat.size > SMALL_FILE && !self.job.dry_run {
                    self.job.objects.tidy_up_beside(&place).await;
                }
                return Ok(false);
            }
            FileKind::Regular => return Ok(true),
            FileKind::Directory => "a directory",
            FileKind::Link => "a symbolic link",
            FileKind::Special => "a pipe, a socket or a device",
        };
        Err(DiskError::Other(format!(
            "this is {obstacle}, which is never replaced; move it away, or use `exclude`"
        )))
    }

    async fn without_contested(&mut self) -> Moves {
        let job = self.job;
        let disk_ignores_case = LazyCell::new(|| ignores_case(job));
        let mut moves = Moves::default();
        for Item { name, size, .. } in std::mem::take(&mut self.wanted) {
            if self.claims.is_contested(&name) {
                self.refuse(&name, "it and another object need one name for both a file and a folder");
            } else if self.caseless_claims.is_contested(&without_case(&name)) && *disk_ignores_case {
                self.refuse(&name, "it differs from another object only in case, which this disk ignores");
            } else {
                moves.add(&name, size);
            }
            job.pace().await;
        }
        moves
    }

    fn refuse(&self, name: &str, reason: &str) {
        let message = format!("{reason}; get it by itself, or use `exclude`");
        let error = Error::new(Kind::Read, Cause::Invalid, message);
        self.job.tally.fail(name, error.context(self.job.location(name).subject()));
    }

    /// The files that the source lacks. Links and devices are never among them.
    async fn find_surplus(&mut self) -> Result<Backlog> {
        let (job, mut surplus) = (self.job, Backlog::default());
        let Some(folders) = &mut self.folders else { return Ok(surplus) };
        // A disk may list a name in another Unicode form than the one that opens it, as macOS does.
        let mut accented_files = BTreeSet::new();
        for Item { name, .. } in &mut self.accented {
            accented_files.extend(folders.find(&name).and_then(|place| place.identity()));
            job.pace().await;
        }
        for found in Walk::new(&job.root, &job.filter).map_err(|error| job.disk_error("", error))? {
            match found {
                Found::File(name, place) if job.filter.takes(&name) && !self.spared.has(&name) => {
                    let is_respelt = !name.is_ascii()
                        && place.identity().is_ok_and(|identity| accented_files.contains(&identity));
                    if !is_respelt && let Ok(stat) = place.stat() {
                        surplus.push(&name, stat.size, &version(&stat));
                    }
                }
                Found::Unreadable(folder, error) => job.tally.fail(&folder, job.disk_error(&folder, error)),
                _ => {}
            }
            job.pace().await;
        }
        Ok(surplus)
    }
}

/// Tries it out, in the directory or the nearest above it that exists. In doubt, yes.
fn ignores_case(job: &Job) -> bool {
    let name = format!(".{:016x}.azconn-case", job.objects.client.effects.random());
    let mut folder = job.root.clone();
    while folder.stat() == Err(DiskError::NotFound) && !folder.is_granted_directory() {
        folder = folder.parent();
    }
    let probe = folder.child(&name);
    if probe.open(Open::CreateNew).is_err() {
        return true;
    }
    let has_twin = folder.child(&name.to_ascii_uppercase()).exists();
    let _ = probe.remove();
    has_twin.unwrap_or(true)
}

async fn fetch(job: &Job, moves: Moves) -> Result<()> {
    let about_directory = |error| job.disk_error("", error);
    job.root.create_directories().map_err(about_directory)?;
    let folders = RefCell::new(Folders::open(&job.root).map_err(about_directory)?);
    let get_one = async |item: &Item, meter| {
        let place =
            folders.borrow_mut().make(&item.name).map_err(|error| job.disk_error(&item.name, error))?;
        let listed = Listed {
            location: job.location(&item.name),
            size: item.size,
            overwrite: job.overwrite,
            ignore_md5: job.options.ignore_md5 == Some(true),
        };
        job.objects.get_with_time(listed, place, meter).await
    };
    let moved = moves.run(job, Lane::Download, &get_one).await;
    let synced = folders.into_inner().sync().map_err(about_directory);
    moved.and(synced)
}

async fn prune(job: &Job, surplus: Backlog) -> Result<()> {
    let mut folders = Folders::open(&job.root).map_err(|error| job.disk_error("", error))?;
    let mut surplus = surplus.peekable();
    while let Some(item) = surplus.next() {
        match folders.find_walked(&item.name).and_then(|place| remove_if_unchanged(&place, &item)) {
            Ok(true) => job.tally.summary().pruned += 1,
            Ok(false) => job.warn_not_pruned(&item.name),
            Err(DiskError::NotFound) => {}
            Err(error) => job.tally.fail(&item.name, job.disk_error(&item.name, error).during(Kind::Delete)),
        }
        // The folders that this has left empty go too. Removing any other fails.
        for folder in folders_above(&item.name).rev() {
            let has_more =
                surplus.peek().is_some_and(|next| next.name.starts_with(&item.name[..=folder.len()]));
            if has_more || folders.find_walked(folder).and_then(|place| place.remove_directory()).is_err() {
                break;
            }
        }
        job.pace().await;
    }
    Ok(())
}

fn remove_if_unchanged(place: &Place, listed: &Item) -> DiskResult<bool> {
    let stat = place.stat()?;
    if stat.kind != FileKind::Regular || stat.size != listed.size || version(&stat) != listed.version {
        return Ok(false);
    }
    place.remove().map(|()| true)
}

fn version(stat: &Stat) -> String {
    stat.modified.as_nanos().to_string()
}
