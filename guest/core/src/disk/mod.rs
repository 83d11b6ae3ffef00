//! The rules for durable files, shared by drains and downloads. They need no locks from the host.
//!
//! - A new file is written under another name, synced, and then published: `Place::publish_as`.
//! - A name is durable once its directory is synced: `Place::sync_name`.
//! - A copy counts only while it is still under its name: `Place::check_holds`.
//! - Records are added to a file in turns, and checked after the sync: `Appender`.
//! - Bytes are cut from a file only once they are durable in another.

mod appender;
mod lock;
mod place;
mod turn;

pub(crate) use appender::{Appender, Framing, Pieces, Tail, end_before_zeros};
pub(crate) use lock::Lock;
pub(crate) use place::{Place, is_side_file};
pub(crate) use turn::Turn;

use crate::{
    effects::{DiskError, DiskResult, File},
    error::{Cause, Error, Kind, Result},
};

const READ_SIZE: u64 = 256 * 1024;

impl DiskError {
    pub(crate) fn at(self, kind: Kind, path: &str) -> Error {
        let (cause, advice) = match &self {
            Self::NotFound => (Cause::Disk, "no such file or directory; check the path"),
            Self::Exists => {
                (Cause::AlreadyExists, "the file already exists; choose another name, or use `overwrite`")
            }
            Self::IsDirectory => (Cause::Invalid, "this is a directory; name a file"),
            Self::Full => (
                Cause::Disk,
                "the disk is full, or the file is at its size limit; free some space and run again",
            ),
            Self::NotGranted => {
                (Cause::DeniedByHost, "the sandbox was not granted this access; grant the file's directory")
            }
            Self::NoFilesystem => {
                (Cause::DeniedByHost, "the edge build has no files; pass bytes, or use azconn.wasm")
            }
            Self::Unsupported => {
                (Cause::Disk, "the file system does not support this; use another directory")
            }
            Self::Locked => (
                Cause::Changed,
                "it is locked by another drain or download; wait for that to end, or name another file",
            ),
            Self::Replaced => (
                Cause::Disk,
                "it was moved, removed, replaced or changed while being written; leave it alone, and run again",
            ),
            Self::Other(reason) => (Cause::Disk, reason.as_str()),
        };
        Error::new(kind, cause, format!("file {path:?}: {advice}"))
    }
}

/// Refuses a URL where a local path belongs. It would become a folder named `https:`.
pub fn check_not_url(path: &str) -> Result<()> {
    // Tidying a path, as shells and libraries do, leaves one of the two slashes.
    let is_scheme = |part: &str| ["http", "https", "abfs", "abfss", "wasb", "wasbs"].contains(&part);
    let first = path.trim_start().split_once(":/").map(|(first, _)| first.to_ascii_lowercase());
    if path.contains("://") || first.is_some_and(|first| is_scheme(&first)) {
        return Err(Error::invalid(format!(
            "{path:?} is a URL, where a local path belongs; name a local one"
        )));
    }
    Ok(())
}

/// Feeds `visit` a range of a file, and returns how much of it the file had.
pub(crate) fn scan(
    file: &dyn File,
    start: u64,
    length: u64,
    mut visit: impl FnMut(&[u8]),
) -> DiskResult<u64> {
    let mut done = 0;
    while done < length {
        let chunk = read_some(file, start + done, length - done)?;
        if chunk.is_empty() {
            break;
        }
        done += chunk.len() as u64;
        visit(&chunk);
    }
    Ok(done)
}

pub(crate) fn read_some(file: &dyn File, offset: u64, at_most: u64) -> DiskResult<Vec<u8>> {
    file.read_at(offset, at_most.min(READ_SIZE) as usize)
}

/// A range of a file, cut short where the file ends.
pub(crate) fn read(file: &dyn File, start: u64, length: u64) -> DiskResult<Vec<u8>> {
    let mut bytes = Vec::new();
    scan(file, start, length, |chunk| bytes.extend_from_slice(chunk))?;
    Ok(bytes)
}
