//! Files over `wasi:filesystem`.

use super::reactor::time_passed;
use azconn_core::effects::{Directory, DiskError, DiskResult, Entries, Entry, File, FileKind, Open, Stat};
use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
    time::Duration,
};
use wasip2::{
    clocks::wall_clock::Datetime,
    filesystem::{
        preopens,
        types::{
            Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue,
            NewTimestamp, OpenFlags, PathFlags, filesystem_error_code,
        },
    },
    io::streams::{OutputStream, StreamError},
};

/// The granted directories, with their names.
#[derive(Default)]
pub struct Preopens(OnceCell<Vec<(Rc<Preopen>, String)>>);

struct Preopen(Descriptor);

impl Preopens {
    /// The preopen whose name is the longest prefix of `path`, and the rest of the path.
    pub fn locate(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        let preopens = self.0.get_or_init(|| {
            let directories =
                preopens::get_directories().into_iter().filter(|(preopen, _)| !is_file(preopen));
            directories.map(|(preopen, name)| (Rc::new(Preopen(preopen)), name)).collect()
        });
        let wanted = components(path);
        let matches = preopens.iter().filter_map(|(directory, name)| {
            let rest = wanted.strip_prefix(&components(name)[..])?;
            (name.starts_with('/') == path.starts_with('/')).then_some((directory, rest))
        });
        let (directory, rest) = matches.min_by_key(|(_, rest)| rest.len()).ok_or(DiskError::NotGranted)?;
        Ok((directory.clone(), if rest.is_empty() { ".".to_owned() } else { rest.join("/") }))
    }

    pub fn open_credential(&self, path: &str) -> DiskResult<Rc<dyn File>> {
        // Asked for afresh, because the file is replaced as the credential rotates.
        if let Some((descriptor, _)) = preopens::get_directories().into_iter().find(|(_, name)| name == path)
        {
            return Ok(Rc::new(OpenFile::new(descriptor)));
        }
        let (directory, rest) = self.locate(path)?;
        directory.open(&rest, Open::Read)
    }
}

fn is_file(descriptor: &Descriptor) -> bool {
    descriptor.get_type() == Ok(DescriptorType::RegularFile)
}

fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty() && *part != ".").collect()
}

impl Preopen {
    fn open_directory(&self, path: &str) -> DiskResult<Descriptor> {
        let opened =
            self.0.open_at(PathFlags::SYMLINK_FOLLOW, path, OpenFlags::DIRECTORY, DescriptorFlags::READ);
        opened.map_err(|code| self.open_error(code))
    }

    /// WASI has no code for too many open files. Hosts say `io`, and then cannot open even this directory.
    fn open_error(&self, code: ErrorCode) -> DiskError {
        let open_itself =
            || self.0.open_at(PathFlags::empty(), ".", OpenFlags::DIRECTORY, DescriptorFlags::READ);
        if code == ErrorCode::Io && matches!(open_itself(), Err(ErrorCode::Io)) {
            let reason = "too many open files; raise this process's limit, or lower `concurrency`";
            return DiskError::Other(reason.to_owned());
        }
        disk_error(code)
    }
}

impl Directory for Preopen {
    fn open(&self, path: &str, mode: Open) -> DiskResult<Rc<dyn File>> {
        let writable = DescriptorFlags::READ | DescriptorFlags::WRITE;
        let (follow, creation, access) = match mode {
            Open::Read => (PathFlags::SYMLINK_FOLLOW, OpenFlags::empty(), DescriptorFlags::READ),
            Open::Write => (PathFlags::empty(), OpenFlags::CREATE, writable),
            Open::CreateNew => (PathFlags::empty(), OpenFlags::CREATE | OpenFlags::EXCLUSIVE, writable),
        };
        // Opening a pipe would block for good, and a device cannot be synced.
        let is_special = |stat: DescriptorStat| {
            use DescriptorType::{CharacterDevice, Fifo, Socket, Unknown};
            matches!(stat.type_, Fifo | CharacterDevice | Socket | Unknown)
        };
        if mode != Open::CreateNew && self.0.stat_at(follow, path).is_ok_and(is_special) {
            return Err(DiskError::Other("this is a pipe or a device; name a regular file".to_owned()));
        }
        let descriptor =
            self.0.open_at(follow, path, creation, access).map_err(|code| self.open_error(code))?;
        Ok(Rc::new(OpenFile::new(descriptor)))
    }

    fn stat(&self, path: &str) -> DiskResult<Stat> {
        self.0.stat_at(PathFlags::empty(), path).map(stat).map_err(disk_error)
    }

    fn identity(&self, path: &str) -> DiskResult<u128> {
        self.0.metadata_hash_at(PathFlags::empty(), path).map(identity).map_err(disk_error)
    }

    fn link(&self, from: &str, to: &str) -> DiskResult<()> {
        self.0.link_at(PathFlags::empty(), from, &self.0, to).map_err(disk_error)
    }

    fn rename(&self, from: &str, to: &str) -> DiskResult<()> {
        self.0.rename_at(from, &self.0, to).map_err(disk_error)
    }

    fn remove(&self, path: &str) -> DiskResult<()> {
        self.0.unlink_file_at(path).map_err(disk_error)
    }

    fn create_directory(&self, path: &str) -> DiskResult<()> {
        self.0.create_directory_at(path).map_err(disk_error)
    }

    fn sync_directory(&self, path: &str) -> DiskResult<()> {
        let synced = self.open_directory(path)?.sync();
        time_passed();
        match synced {
            // This is how fsync says that a file system does not sync directories.
            Err(ErrorCode::Invalid) => Err(DiskError::Unsupported),
            synced => synced.map_err(disk_error),
        }
    }

    fn remove_directory(&self, path: &str) -> DiskResult<()> {
        self.0.remove_directory_at(path).map_err(disk_error)
    }

    fn entries(&self, path: &str) -> DiskResult<Entries> {
        let stream = self.open_directory(path)?.read_directory().map_err(disk_error)?;
        let read = std::iter::from_fn(move || stream.read_directory_entry().transpose());
        Ok(Box::new(read.filter_map(|entry| match entry {
            Ok(entry) => Some(Ok(Entry::Named(entry.name, kind(entry.type_)))),
            Err(ErrorCode::IllegalByteSequence) => Some(Ok(Entry::NotUnicode)),
            // It was removed while the host was finding its kind.
            Err(ErrorCode::NoEntry) => None,
            Err(code) => Some(Err(disk_error(code))),
        })))
    }

    fn enter(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        Ok((Rc::new(Self(self.open_directory(path)?)), ".".to_owned()))
    }
}

struct OpenFile {
    /// Open during a run of appends, the last of which the host may still be writing. It must be dropped first.
    appender: Cell<Option<OutputStream>>,
    descriptor: Descriptor,
}

impl OpenFile {
    fn new(descriptor: Descriptor) -> Self {
        Self { appender: Cell::new(None), descriptor }
    }

    /// The descriptor, once every append has reached the file.
    fn settled(&self) -> DiskResult<&Descriptor> {
        if let Some(stream) = self.appender.take() {
            flush(&stream)?;
        }
        Ok(&self.descriptor)
    }
}

/// Gives the most that the next write may take.
fn flush(stream: &OutputStream) -> DiskResult<u64> {
    // A flush may swallow the end of a stream whose last write failed.
    stream.blocking_flush().and_then(|()| stream.check_write()).map_err(stream_error)
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // Dropping the stream would cancel the write.
        let _ = self.settled();
    }
}

impl File for OpenFile {
    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>> {
        self.settled()?.read(length as u64, offset).map(|(bytes, _)| bytes).map_err(disk_error)
    }

    fn write_at(&self, mut offset: u64, mut bytes: &[u8]) -> DiskResult<()> {
        while !bytes.is_empty() {
            let written = self.settled()?.write(bytes, offset).map_err(disk_error)?;
            bytes = bytes.get(written as usize..).filter(|_| written > 0).ok_or(DiskError::Full)?;
            offset += written;
        }
        Ok(())
    }

    fn append(&self, mut bytes: &[u8]) -> DiskResult<()> {
        let stream = match self.appender.take() {
            Some(stream) => stream,
            None => self.descriptor.append_via_stream().map_err(disk_error)?,
        };
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(flush(&stream)?.min(bytes.len() as u64) as usize);
            stream.write(piece).map_err(stream_error)?;
            bytes = rest;
        }
        self.appender.set(Some(stream));
        Ok(())
    }

    fn truncate(&self, size: u64) -> DiskResult<()> {
        self.settled()?.set_size(size).map_err(disk_error)
    }

    fn set_modified(&self, modified: Duration) -> DiskResult<()> {
        let time = Datetime { seconds: modified.as_secs(), nanoseconds: modified.subsec_nanos() };
        self.settled()?.set_times(NewTimestamp::NoChange, NewTimestamp::Timestamp(time)).map_err(disk_error)
    }

    fn sync(&self) -> DiskResult<()> {
        let synced = self.settled()?.sync_data().map_err(disk_error);
        time_passed();
        synced
    }

    fn stat(&self) -> DiskResult<Stat> {
        self.settled()?.stat().map(stat).map_err(disk_error)
    }

    fn identity(&self) -> DiskResult<u128> {
        self.settled()?.metadata_hash().map(identity).map_err(disk_error)
    }
}

fn stream_error(error: StreamError) -> DiskError {
    let code = if let StreamError::LastOperationFailed(error) = &error {
        filesystem_error_code(error)
    } else {
        None
    };
    disk_error(code.unwrap_or(ErrorCode::Io))
}

fn stat(stat: DescriptorStat) -> Stat {
    let modified = stat.data_modification_timestamp.map(|time| Duration::new(time.seconds, time.nanoseconds));
    Stat {
        size: stat.size,
        modified: modified.unwrap_or_default(),
        links: stat.link_count,
        kind: kind(stat.type_),
    }
}

fn kind(kind: DescriptorType) -> FileKind {
    match kind {
        DescriptorType::RegularFile => FileKind::Regular,
        DescriptorType::Directory => FileKind::Directory,
        DescriptorType::SymbolicLink => FileKind::Link,
        _ => FileKind::Special,
    }
}

fn identity(hash: MetadataHashValue) -> u128 {
    u128::from(hash.upper) << 64 | u128::from(hash.lower)
}

fn disk_error(code: ErrorCode) -> DiskError {
    let other = |reason: &str| DiskError::Other(reason.to_owned());
    match code {
        ErrorCode::NoEntry => DiskError::NotFound,
        ErrorCode::Exist => DiskError::Exists,
        ErrorCode::IsDirectory => DiskError::IsDirectory,
        ErrorCode::InsufficientSpace | ErrorCode::Quota | ErrorCode::FileTooLarge => DiskError::Full,
        ErrorCode::NotPermitted => DiskError::NotGranted,
        ErrorCode::Unsupported => DiskError::Unsupported,
        ErrorCode::WouldBlock => DiskError::Locked,
        ErrorCode::Access => other("permission denied; check the file's and its directory's permissions"),
        ErrorCode::ReadOnly => other("the file system is mounted read-only; name a path on a writable one"),
        ErrorCode::Busy | ErrorCode::TextFileBusy => {
            other("the file is in use by another program; try again later")
        }
        ErrorCode::IllegalByteSequence | ErrorCode::Invalid => {
            other("the file system does not take this name or this call; name another file")
        }
        ErrorCode::Loop => other("this is a symbolic link; name the file that it points to"),
        ErrorCode::NotDirectory => other("a part of the path is not a directory; check the path"),
        ErrorCode::NameTooLong => other("the name is too long; shorten it"),
        code => {
            DiskError::Other(format!("the file system failed ({}); check the disk or the mount", code.name()))
        }
    }
}
