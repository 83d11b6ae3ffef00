//! Owners, modes, resource limits and executable memory on Unix.

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Stat},
    process::{Resource, getrlimit},
};
use std::{
    fs::File,
    os::unix::fs::{MetadataExt, fchown},
    sync::Arc,
};
use wasmtime::CustomCodeMemory;

/// Well above the size of the component's initial memory.
const AMPLE_FILE_SIZE: u64 = 16 << 20;

/// Who owns a file, and who may use it.
pub struct Access(Stat);

impl Access {
    /// That of a regular file in `directory`. A link is not followed.
    pub fn of(directory: &File, name: &str) -> Option<Self> {
        let stat = rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        (FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile).then_some(Self(stat))
    }

    /// The same, except that the owner may read and write.
    pub fn writable(mut self) -> Self {
        self.0.st_mode |= 0o600;
        self
    }

    /// Does what it can: not every file system has owners and modes, and only root may give a file away.
    pub fn give_to(&self, file: &File) {
        // A file with a second name is already in use under that one.
        if !file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.nlink() == 1) {
            return;
        }
        if fchown(file, Some(self.0.st_uid), Some(self.0.st_gid)).is_err() {
            let _ = fchown(file, None, Some(self.0.st_gid));
        }
        let _ = rustix::fs::fchmod(file, Mode::from_raw_mode(self.0.st_mode & 0o777));
    }
}

/// Opens a file in `directory`, without following a link or waiting on a pipe.
pub fn open_in(directory: &File, name: &str) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::openat(directory, name, flags, Mode::empty()).ok().map(File::from)
}

/// Whether `ulimit -v` or `ulimit -f` could refuse what the fast variant of the component needs.
pub fn has_tight_limits() -> bool {
    getrlimit(Resource::As).current.is_some()
        || getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < AMPLE_FILE_SIZE)
}

/// A way to run embedded code where it lies in the program, if the system has one.
pub fn code_in_place() -> Option<Arc<dyn CustomCodeMemory>> {
    // macOS lets no signed page become executable.
    cfg!(target_os = "linux").then(|| Arc::new(InPlace) as _)
}

struct InPlace;

impl CustomCodeMemory for InPlace {
    fn required_alignment(&self) -> usize {
        rustix::param::page_size()
    }

    #[allow(unsafe_code)]
    fn publish_executable(&self, code: *const u8, length: usize) -> wasmtime::Result<()> {
        use rustix::mm::{MprotectFlags, mprotect};
        // SAFETY: wasmtime names whole pages of a read-only static, and they stay readable and unchanged.
        Ok(unsafe { mprotect(code.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC) }?)
    }

    /// The pages are never used for anything else.
    fn unpublish_executable(&self, _: *const u8, _: usize) -> wasmtime::Result<()> {
        Ok(())
    }
}
