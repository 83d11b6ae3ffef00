//! A disk that keeps only what was synced, and any part of the rest.

use super::{Fault, World};
use azconn_core::effects::{DiskError, DiskResult, FileKind, Stat};
use std::{collections::BTreeMap, time::Duration};

/// The one directory that the core is granted.
pub(super) const ROOT: &str = "/data";

/// What the host makes of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// Locks each `*.azconn-lock` file as it is opened, as our host does.
    Locking,
    /// Has no locks.
    Plain,
    /// As Node's shim: no locks, an append is a write at an end looked up earlier,
    /// and a file's identity changes with each write.
    Shim,
}

/// What a power cut leaves of the changes that were not synced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Survival {
    /// Any part of them.
    Any,
    /// None of them.
    Nothing,
    /// The names and the sizes, with zeros for the bytes.
    Zeros,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Node {
    Directory,
    File(usize),
}

/// One atomic change to the names of a directory.
type Renaming = Vec<(String, Option<Node>)>;

/// Files and directories, as they are now and as they would survive.
pub struct Disk {
    /// What the host makes of files.
    pub platform: Platform,
    /// Whether a file can have two names.
    pub has_links: bool,
    /// Whether, as on Linux, no later sync saves the bytes of one that failed.
    pub forgets_failed_syncs: bool,
    /// What a power cut leaves.
    pub survival: Survival,
    pub(super) is_full: bool,
    pub(super) files: Vec<Inode>,
    pub(super) names: BTreeMap<String, Node>,
    durable_names: BTreeMap<String, Node>,
    unsynced_names: BTreeMap<String, Vec<Renaming>>,
}

#[derive(Default)]
pub(super) struct Inode {
    pub bytes: Vec<u8>,
    pub modified: Duration,
    pub is_locked: bool,
    pub failed_syncs: u32,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    /// How many of those changes earlier runs made.
    inherited: usize,
}

pub(super) enum Change {
    Write(usize, Vec<u8>),
    Append(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Resize(size) => file.resize(*size, 0),
            Self::Write(offset, bytes) | Self::Append(offset, bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

impl Inode {
    pub fn change(&mut self, change: Change, now: Duration) {
        change.apply(&mut self.bytes);
        self.unsynced.push(change);
        self.modified = now;
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
        self.inherited = 0;
    }

    /// This run's writes can still be read, but no later sync will save them.
    pub fn forget_unsynced(&mut self) {
        for change in &mut self.unsynced[self.inherited..] {
            if let Change::Write(_, bytes) | Change::Append(_, bytes) = change {
                bytes.fill(0);
            }
        }
    }

    /// Writes in place survive in any mix. Appends survive in order, and the last may be cut or end in zeros.
    fn tear(&mut self, world: &World) {
        for mut change in std::mem::take(&mut self.unsynced) {
            let is_torn = world.chance(0.4);
            let is_last = is_torn && !matches!(change, Change::Write(..));
            match &mut change {
                _ if !is_torn => {}
                Change::Resize(_) => break,
                Change::Write(offset, bytes) | Change::Append(offset, bytes) => {
                    world.record(Fault::TornWrite);
                    let kept = world.pick(&[0, world.below(bytes.len() + 1)]);
                    // Zeros are space that was allotted and never filled, so they replace no older bytes.
                    if *offset >= self.durable.len() && world.chance(0.3) {
                        bytes[kept..].fill(0)
                    } else {
                        bytes.truncate(kept)
                    }
                }
            }
            change.apply(&mut self.durable);
            if is_last {
                break;
            }
        }
    }

    fn cut_power(&mut self, world: &World, survival: Survival) {
        match survival {
            Survival::Any => self.tear(world),
            Survival::Nothing => {}
            Survival::Zeros => self.durable.resize(self.bytes.len(), 0),
        }
        self.unsynced.clear();
        self.inherited = 0;
        self.bytes.clone_from(&self.durable);
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn apply(names: &mut BTreeMap<String, Node>, renaming: Renaming) {
    for (path, node) in renaming {
        match node {
            Some(node) => names.insert(path, node),
            None => names.remove(&path),
        };
    }
}

fn is_reachable(names: &BTreeMap<String, Node>, path: &str) -> bool {
    path == ROOT || (names.contains_key(path) && is_reachable(names, parent(path)))
}

impl Disk {
    pub(super) fn new(platform: Platform, has_links: bool) -> Self {
        let names = BTreeMap::from([(ROOT.to_owned(), Node::Directory)]);
        let (files, unsynced_names) = Default::default();
        let (survival, durable_names) = (Survival::Any, names.clone());
        Self {
            platform,
            has_links,
            forgets_failed_syncs: true,
            survival,
            is_full: false,
            files,
            durable_names,
            names,
            unsynced_names,
        }
    }

    /// What a reader would find now.
    pub fn read(&self, path: &str) -> Option<&[u8]> {
        let Node::File(index) = self.names.get(path)? else { return None };
        Some(&self.files[*index].bytes)
    }

    /// What would survive the worst power cut.
    pub fn read_durable(&self, path: &str) -> Option<&[u8]> {
        let Node::File(index) = self.durable_names.get(path)? else { return None };
        is_reachable(&self.durable_names, path).then(|| &self.files[*index].durable[..])
    }

    /// Whether a file has these bytes now, and would after the worst power cut.
    pub fn holds(&self, path: &str, bytes: &[u8]) -> bool {
        self.read(path) == Some(bytes) && self.read_durable(path) == Some(bytes)
    }

    /// Writes a file durably and in place, as another program would.
    pub fn plant(&mut self, path: &str, bytes: &[u8], now: Duration) {
        let directories =
            path.match_indices('/').skip(1).map(|(end, _)| (path[..end].to_owned(), Node::Directory));
        let index =
            if let Some(Node::File(index)) = self.names.get(path) { *index } else { self.new_file(now) };
        for (path, node) in directories.chain([(path.to_owned(), Node::File(index))]) {
            self.sync_directory(parent(&path));
            self.names.insert(path.clone(), node);
            self.durable_names.insert(path, node);
        }
        self.files[index] =
            Inode { bytes: bytes.into(), durable: bytes.into(), modified: now, ..Inode::default() };
    }

    /// Adds to a file durably, as another program would.
    pub fn plant_at_end(&mut self, path: &str, bytes: &[u8], now: Duration) {
        let whole = [self.read(path).unwrap_or_default(), bytes].concat();
        self.plant(path, &whole, now);
    }

    /// The names in a directory.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let paths = self.names.keys().filter(|path| parent(path) == directory);
        paths.map(|path| path[directory.len() + 1..].to_owned()).collect()
    }

    /// The core's temporary files.
    pub fn litter(&self) -> Vec<String> {
        self.names.keys().filter(|path| path.contains(".azconn-")).cloned().collect()
    }

    pub(super) fn find(&self, path: &str) -> DiskResult<Node> {
        self.names.get(path).copied().ok_or(DiskError::NotFound)
    }

    pub(super) fn stat(&self, node: Node) -> Stat {
        let Node::File(index) = node else { return Stat { kind: FileKind::Directory, ..Stat::default() } };
        let (file, links) = (&self.files[index], self.names.values().filter(|other| **other == node).count());
        Stat {
            size: file.bytes.len() as u64,
            modified: file.modified,
            links: links as u64,
            kind: FileKind::Regular,
        }
    }

    pub(super) fn identity(&self, index: usize) -> u128 {
        let modified =
            if self.platform == Platform::Shim { self.files[index].modified.as_nanos() } else { 0 };
        (index as u128) << 64 | modified
    }

    pub(super) fn new_file(&mut self, now: Duration) -> usize {
        self.files.push(Inode { modified: now, ..Inode::default() });
        self.files.len() - 1
    }

    pub(super) fn create(&mut self, path: &str, node: Node) -> DiskResult<()> {
        if self.names.contains_key(path) {
            return Err(DiskError::Exists);
        }
        self.find(parent(path))?;
        if self.is_full {
            return Err(DiskError::Full);
        }
        self.rename(vec![(path.to_owned(), Some(node))]);
        Ok(())
    }

    pub(super) fn rename(&mut self, renaming: Renaming) {
        self.unsynced_names.entry(parent(&renaming[0].0).to_owned()).or_default().push(renaming.clone());
        apply(&mut self.names, renaming);
    }

    pub(super) fn sync_directory(&mut self, path: &str) {
        let renamings = self.unsynced_names.remove(path).unwrap_or_default();
        renamings.into_iter().for_each(|renaming| apply(&mut self.durable_names, renaming));
    }

    /// Each directory keeps its unsynced changes up to some point.
    pub(super) fn cut_power(&mut self, world: &World) {
        for mut renamings in std::mem::take(&mut self.unsynced_names).into_values() {
            let lost = renamings.split_off(match self.survival {
                Survival::Any => world.below(renamings.len() + 1),
                Survival::Nothing => 0,
                Survival::Zeros => renamings.len(),
            });
            lost.iter().for_each(|_| world.record(Fault::LostDirectoryEntry));
            renamings.into_iter().for_each(|renaming| apply(&mut self.durable_names, renaming));
        }
        self.names = self.durable_names.clone();
        self.names.retain(|path, _| is_reachable(&self.durable_names, path));
        self.durable_names = self.names.clone();
        self.files.iter_mut().for_each(|file| file.cut_power(world, self.survival));
    }

    /// Someone frees space before the next run.
    pub(super) fn end_run(&mut self) {
        self.is_full = false;
        for file in &mut self.files {
            (file.inherited, file.is_locked) = (file.unsynced.len(), false);
        }
    }
}
