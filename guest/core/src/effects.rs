//! Everything that the core needs from the world.

use futures_util::future::LocalBoxFuture;
use std::{
    rc::Rc,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

/// Requests, time, chance and files.
pub trait Effects {
    /// Starts a request. Dropping the exchange abandons it.
    fn send(&self, request: Outgoing) -> Result<Box<dyn Exchange>, Fault>;
    /// Monotonic time, from any origin.
    fn now(&self) -> Duration;
    /// This machine's idea of the date.
    fn wall_clock(&self) -> SystemTime;
    /// Ends once [`Self::now`] has reached `deadline`.
    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()>;
    /// Bits that nobody can predict.
    fn random(&self) -> u64;
    /// The granted directory that holds the caller's `path`, and the rest of the path, which is `.` for that directory itself.
    fn locate(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)>;
    /// Opens a file for reading. It also sees one that the host has granted by itself, which no other call can upload.
    fn open_credential(&self, path: &str) -> DiskResult<Rc<dyn File>>;
}

/// Names and values.
pub type Headers = Vec<(String, Vec<u8>)>;

/// A request as it goes on the wire. It holds credentials, so it has no `Debug`.
pub struct Outgoing<'a> {
    /// In capitals.
    pub method: &'static str,
    /// Otherwise plain HTTP.
    pub https: bool,
    /// The host, and the port if it is not the usual one.
    pub authority: &'a str,
    /// Percent-encoded.
    pub path_and_query: String,
    /// With names in lower case.
    pub headers: Headers,
    /// What [`Exchange::poll_write`] will be given.
    pub body_length: u64,
}

/// One request and its reply, both streamed.
pub trait Exchange {
    /// Takes some of the body, and ends it at `body_length`. `None` means that the
    /// peer takes no more, and [`Self::poll_status`] will say why.
    fn poll_write(&mut self, cx: &mut Context, bytes: &[u8]) -> Poll<Option<usize>>;
    /// The reply's status.
    fn poll_status(&mut self, cx: &mut Context) -> Poll<Result<u16, Fault>>;
    /// Once there is a status.
    fn headers(&self) -> Headers;
    /// The next piece of the reply's body, or `None` at its end.
    fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Option<Vec<u8>>, Fault>>;
}

/// Why an exchange broke off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The host does not allow this origin.
    Denied,
    /// The server's certificate was not accepted.
    Untrusted,
    /// The request was never sent.
    Unreachable(String),
    /// The request may have been applied.
    Interrupted(String),
}

/// The result of a call on a directory or a file.
pub type DiskResult<T> = Result<T, DiskError>;

/// A directory that the host granted. Paths are relative to it, with `/` between their
/// parts, and cannot lead out of it. Calls block, as they do in WASI 0.2.
pub trait Directory {
    /// Opens a regular file.
    fn open(&self, path: &str, mode: Open) -> DiskResult<Rc<dyn File>>;
    /// Does not follow a symbolic link at `path`.
    fn stat(&self, path: &str) -> DiskResult<Stat>;
    /// As [`File::identity`], of whatever has this name now.
    fn identity(&self, path: &str) -> DiskResult<u128>;
    /// Gives a file a second name. Fails if `to` exists.
    fn link(&self, from: &str, to: &str) -> DiskResult<()>;
    /// Replaces `to`.
    fn rename(&self, from: &str, to: &str) -> DiskResult<()>;
    /// Removes a file's name.
    fn remove(&self, path: &str) -> DiskResult<()>;
    /// Fails if it exists, or its parent does not.
    fn create_directory(&self, path: &str) -> DiskResult<()>;
    /// Makes the names in a directory durable.
    fn sync_directory(&self, path: &str) -> DiskResult<()>;
    /// Fails unless it is empty.
    fn remove_directory(&self, path: &str) -> DiskResult<()>;
    /// What a directory holds, in no fixed order.
    fn entries(&self, path: &str) -> DiskResult<Entries>;
    /// A directory below this one, as [`Effects::locate`] would give it if the host had granted it alone.
    fn enter(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)>;
}

/// A directory's entries. Stop at the first error.
pub type Entries = Box<dyn Iterator<Item = DiskResult<Entry>>>;

/// One name in a directory.
pub enum Entry {
    /// A symbolic link is not followed to find its kind.
    Named(String, FileKind),
    /// WASI cannot give such a name.
    NotUnicode,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileKind {
    /// An ordinary file.
    #[default]
    Regular,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// Only reads.
    Read,
    /// Reads and writes, creating the file if it is missing. Refuses a symbolic link.
    Write,
    /// As `Write`, but fails if the file exists.
    CreateNew,
}

/// An open file.
pub trait File {
    /// Up to `length` bytes. None means the end.
    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>>;
    /// Writes all of the bytes.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> DiskResult<()>;
    /// May return before the bytes are written. The next call on this file then waits, and reports a failure.
    /// Some hosts look for the file's end only at the first of several appends in a row.
    fn append(&self, bytes: &[u8]) -> DiskResult<()>;
    /// Sets the size.
    fn truncate(&self, size: u64) -> DiskResult<()>;
    /// Sets the time of its last change, since 1970.
    fn set_modified(&self, modified: Duration) -> DiskResult<()>;
    /// Makes the content durable.
    fn sync(&self) -> DiskResult<()>;
    /// The file as it is now.
    fn stat(&self) -> DiskResult<Stat>;
    /// Differs between files, and may change when this one is written.
    fn identity(&self) -> DiskResult<u128>;
}

/// What the file system says of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// In bytes. Files under `/proc` and `/sys` state a wrong one.
    pub size: u64,
    /// Since 1970.
    pub modified: Duration,
    /// How many names it has.
    pub links: u64,
    /// What it is.
    pub kind: FileKind,
}

impl Stat {
    /// Whether it is a directory.
    pub fn is_directory(&self) -> bool {
        self.kind == FileKind::Directory
    }
}

/// Why a call on a directory or a file failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DiskError {
    /// The file, or a directory on its path, is missing.
    NotFound,
    /// The name is taken.
    Exists,
    /// A file was expected.
    IsDirectory,
    /// The disk, a quota or the limit on a file's size.
    Full,
    /// Outside the granted directories, or a write to a read-only one.
    NotGranted,
    /// This build of the component has no files at all.
    NoFilesystem,
    /// The file system has no such call.
    Unsupported,
    /// The host locks this file as it is opened, and another process has it.
    Locked,
    /// An open file is no longer under its name, or no longer holds what was written.
    Replaced,
    /// With the cause and the remedy.
    Other(String),
}
