//! A name in a granted directory.

use super::check_not_url;
use crate::{
    effects::{Directory, DiskError, DiskResult, Effects, Entries, Entry, File, Open, Stat},
    error::{Error, Kind, Result},
};
use crc::{CRC_64_NVME, Crc, NoTable};
use std::rc::Rc;

/// With what a side file adds, a name this long still fits the usual limit of 255 bytes.
const MAX_STEM: usize = 200;
const SIDE_MARK: &str = "azconn-";
/// On some hosts each write changes a file's identity, so another writer can spoil a comparison.
const IDENTITY_TRIES: u32 = 16;

#[derive(Clone)]
pub struct Place {
    directory: Rc<dyn Directory>,
    /// Relative to the directory.
    path: String,
    /// As the caller would write it.
    shown: String,
}

impl Place {
    /// The place that a caller's path names. `kind` is the action that an error is reported under.
    pub fn new(effects: &dyn Effects, path: &str, kind: Kind) -> Result<Self> {
        check_not_url(path)?;
        if path.is_empty() {
            return Err(Error::invalid("the path is empty; name a file or a directory"));
        }
        let (directory, relative) = effects.locate(path).map_err(|error| error.at(kind, path))?;
        Ok(Self { directory, path: relative, shown: path.to_owned() })
    }

    pub fn shown(&self) -> &str {
        &self.shown
    }

    pub fn error(&self, kind: Kind, error: DiskError) -> Error {
        error.at(kind, &self.shown)
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }

    /// The directory that holds it. The granted directory stands for its own.
    pub fn parent(&self) -> Self {
        let without_name = |path: &str| match path.trim_end_matches('/').rsplit_once('/') {
            Some(("", _)) => "/".to_owned(),
            Some((parent, _)) => parent.to_owned(),
            None => ".".to_owned(),
        };
        Self {
            directory: self.directory.clone(),
            path: without_name(&self.path),
            shown: without_name(&self.shown),
        }
    }

    pub fn child(&self, name: &str) -> Self {
        let join = |path: &str| match path {
            "." => name.to_owned(),
            _ => format!("{}/{name}", path.trim_end_matches('/')),
        };
        Self { directory: self.directory.clone(), path: join(&self.path), shown: join(&self.shown) }
    }

    /// The name, or a hash of it if it leaves no room for more.
    pub fn stem(&self) -> String {
        match self.name() {
            name if name.len() <= MAX_STEM => name.to_owned(),
            name => format!("{:016x}", Crc::<u64, NoTable>::new(&CRC_64_NVME).checksum(name.as_bytes())),
        }
    }

    /// The hidden file `.NAME.azconn-ROLE` beside it.
    pub fn side_file(&self, role: &str) -> Self {
        self.parent().child(&format!(".{}.{SIDE_MARK}{role}", self.stem()))
    }

    pub fn open(&self, mode: Open) -> DiskResult<Rc<dyn File>> {
        self.directory.open(&self.path, mode)
    }

    pub fn stat(&self) -> DiskResult<Stat> {
        self.directory.stat(&self.path)
    }

    pub fn identity(&self) -> DiskResult<u128> {
        self.directory.identity(&self.path)
    }

    pub fn exists(&self) -> DiskResult<bool> {
        match self.stat() {
            Ok(_) => Ok(true),
            Err(DiskError::NotFound) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub fn entries(&self) -> DiskResult<Entries> {
        self.directory.entries(&self.path)
    }

    /// The names in this directory.
    pub fn list(&self) -> DiskResult<Vec<String>> {
        let name = |entry| match entry? {
            Entry::Named(name, _) => Ok(name),
            Entry::NotUnicode => {
                Err(DiskError::Other("it holds a name that is not Unicode; rename that".into()))
            }
        };
        self.entries()?.map(name).collect()
    }

    /// This directory, held open. Paths from it are shorter to follow, and cannot lead out of it.
    pub fn enter(&self) -> DiskResult<Self> {
        let (directory, path) = self.directory.enter(&self.path)?;
        Ok(Self { directory, path, shown: self.shown.clone() })
    }

    pub fn remove_directory(&self) -> DiskResult<()> {
        self.directory.remove_directory(&self.path)
    }

    pub fn remove(&self) -> DiskResult<()> {
        self.directory.remove(&self.path)
    }

    /// Removes the name, unless someone else's file has taken it.
    pub fn remove_if_holding(&self, file: &dyn File) {
        if self.check_holds(file).is_ok() {
            let _ = self.remove();
        }
    }

    /// Fails if someone has removed or replaced an open file, so that what it holds is under no name that we know.
    pub fn check_holds(&self, file: &dyn File) -> DiskResult<()> {
        let mut own = file.identity()?;
        for _ in 0..IDENTITY_TRIES {
            match self.identity() {
                Ok(named) if named == own => return Ok(()),
                Ok(_) => {}
                Err(DiskError::NotFound) => break,
                Err(error) => return Err(error),
            }
            let earlier = std::mem::replace(&mut own, file.identity()?);
            if own == earlier {
                break;
            }
        }
        Err(DiskError::Replaced)
    }

    /// Gives this synced file the name of `target`, in the same granted directory. The caller syncs the name.
    pub fn publish_as(&self, target: &Self, overwrite: bool) -> DiskResult<()> {
        let rename = || self.directory.rename(&self.path, &target.path);
        if overwrite {
            return rename();
        }
        // WASI has no rename that refuses to overwrite, but a link does refuse.
        match self.directory.link(&self.path, &target.path) {
            Ok(()) => self.remove(),
            // FAT and SMB have no links. Some systems report that as a lack of permission.
            Err(DiskError::Unsupported | DiskError::NotGranted) if target.exists()? => Err(DiskError::Exists),
            Err(DiskError::Unsupported | DiskError::NotGranted) => rename(),
            Err(error) => Err(error),
        }
    }

    /// Makes this name durable.
    pub fn sync_name(&self) -> DiskResult<()> {
        self.parent().sync_directory()
    }

    /// Makes the names in this directory durable.
    pub fn sync_directory(&self) -> DiskResult<()> {
        match self.directory.sync_directory(&self.path) {
            // Network and FUSE file systems keep names durable by themselves, and have no such call.
            Err(DiskError::Unsupported) => Ok(()),
            synced => synced,
        }
    }

    /// Makes this a durable directory, with any that are missing above it.
    pub fn create_directories(&self) -> DiskResult<()> {
        self.create_missing()?;
        // Even a directory that exists may be the work of a run that died before syncing it.
        let mut place = self.clone();
        place.sync_directory()?;
        while !place.is_granted_directory() {
            place = place.parent();
            place.sync_directory()?;
        }
        Ok(())
    }

    /// As [`Self::create_directories`], for a caller that syncs them later.
    pub fn create_missing(&self) -> DiskResult<()> {
        if self.is_granted_directory() {
            return Ok(());
        }
        let mut created = self.directory.create_directory(&self.path);
        if created == Err(DiskError::NotFound) {
            self.parent().create_missing()?;
            created = self.directory.create_directory(&self.path);
        }
        if created == Err(DiskError::Exists) { Ok(()) } else { created }
    }

    pub fn is_granted_directory(&self) -> bool {
        self.path == "."
    }
}

/// Whether a name is one that [`Place::side_file`] gives.
pub fn is_side_file(name: &str) -> bool {
    let role = name.strip_prefix('.').and_then(|name| name.rsplit_once('.')).map(|(_, role)| role);
    role.and_then(|role| role.get(..SIDE_MARK.len())).is_some_and(|mark| mark.eq_ignore_ascii_case(SIDE_MARK))
}
