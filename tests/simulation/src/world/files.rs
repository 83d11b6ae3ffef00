//! The core's disk calls. Each takes time, may fail, and may be the process's last.

use super::{
    Fault, Platform, Process, Sabotage,
    disk::{Change, Disk, Node, ROOT},
};
use azconn_core::effects::{Directory, DiskError, DiskResult, Entries, Entry, File, Open, Stat};
use std::{
    cell::{Cell, RefMut},
    rc::Rc,
    time::Duration,
};

const CALL_TIME: Duration = Duration::from_micros(20);
/// The core may assume that no process stands still for 5 s between two disk calls.
const MAX_FREEZE_SECONDS: f64 = 4.9;

/// A call on a directory or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskCall {
    /// Opens, and perhaps creates, a file.
    Open,
    /// Reads a file's size or identity, or a directory's names.
    Look,
    /// Reads bytes.
    Read,
    /// Writes or appends bytes.
    Write,
    /// Gives a file this size.
    Truncate(u64),
    /// Sets a file's modification time.
    SetTime,
    /// Makes a file's content durable.
    Sync,
    /// Links or renames a file to the path.
    Publish,
    /// Removes a file's name.
    Remove,
    /// Creates a directory.
    CreateDirectory,
    /// Makes a directory's names durable.
    SyncDirectory,
}

impl Process {
    /// Takes as long as a call does, and gives the fault that strikes it.
    fn begin(&self, call: DiskCall, path: &str) -> DiskResult<Option<Fault>> {
        if self.is_dead() {
            return Err(DiskError::Other("the process is dead".into()));
        }
        let world = &self.world;
        let fault = world.disk_fault(call, path);
        self.step(match (fault, call) {
            (Some(Fault::SlowDisk), _) => world.up_to(40.0),
            (Some(Fault::Freeze), _) => world.up_to(world.pick(&[0.1, MAX_FREEZE_SECONDS])),
            (_, DiskCall::Sync | DiskCall::SyncDirectory) => world.up_to(0.01),
            _ => CALL_TIME + world.up_to(world.weather.borrow().disk_jitter),
        });
        if let Some(fault @ (Fault::Kill | Fault::PowerCut)) = fault {
            self.crash(fault);
        }
        for watcher in &world.watchers.borrow().disk {
            watcher(self, call, path);
        }
        self.log(|| format!("disk {call:?} {path}"));
        Ok(fault)
    }

    fn disk(&self, call: DiskCall, path: &str) -> DiskResult<RefMut<'_, Disk>> {
        self.begin(call, path)?;
        Ok(self.world.disk.borrow_mut())
    }

    /// Whether this process appended these bytes to the file, and has not synced them.
    pub(crate) fn has_unsynced(&self, path: &str, bytes: &[u8]) -> bool {
        self.state.unsynced.borrow().get(path).is_some_and(|own| memchr::memmem::find(own, bytes).is_some())
    }

    fn failed_sync(&self) -> DiskError {
        self.state.sync_failed.set(true);
        DiskError::Other("input/output error".into())
    }
}

fn absolute(path: &str) -> String {
    if path == "." { ROOT.to_owned() } else { format!("{ROOT}/{path}") }
}

impl Directory for Process {
    fn open(&self, path: &str, mode: Open) -> DiskResult<Rc<dyn File>> {
        let path = absolute(path);
        let mut disk = self.disk(DiskCall::Open, &path)?;
        let is_shared =
            self.world.options.sabotage == Some(Sabotage::IgnoreTurns) && path.ends_with(".azconn-turn");
        let mode = if is_shared { Open::Write } else { mode };
        if mode == Open::CreateNew || (mode == Open::Write && disk.find(&path).is_err()) {
            let file = Node::File(disk.new_file(self.world.now()));
            disk.create(&path, file)?;
        }
        let Node::File(index) = disk.find(&path)? else { return Err(DiskError::IsDirectory) };
        let is_lock = disk.platform == Platform::Locking && path.ends_with(".azconn-lock");
        let file = &mut disk.files[index];
        if is_lock && file.is_locked {
            return Err(DiskError::Locked);
        }
        file.is_locked |= is_lock;
        let (failures_seen, append_at) = (file.failed_syncs.into(), Cell::default());
        Ok(Rc::new(OpenFile { process: self.clone(), index, path, is_lock, failures_seen, append_at }))
    }

    fn stat(&self, path: &str) -> DiskResult<Stat> {
        let path = absolute(path);
        let disk = self.disk(DiskCall::Look, &path)?;
        Ok(disk.stat(disk.find(&path)?))
    }

    fn identity(&self, path: &str) -> DiskResult<u128> {
        let path = absolute(path);
        let disk = self.disk(DiskCall::Look, &path)?;
        let Node::File(index) = disk.find(&path)? else { return Err(DiskError::IsDirectory) };
        Ok(disk.identity(index))
    }

    fn link(&self, from: &str, to: &str) -> DiskResult<()> {
        let (from, to) = (absolute(from), absolute(to));
        let mut disk = self.disk(DiskCall::Publish, &to)?;
        let node = disk.find(&from)?;
        if disk.has_links { disk.create(&to, node) } else { Err(DiskError::Unsupported) }
    }

    fn rename(&self, from: &str, to: &str) -> DiskResult<()> {
        let (from, to) = (absolute(from), absolute(to));
        let mut disk = self.disk(DiskCall::Publish, &to)?;
        let node = disk.find(&from)?;
        // POSIX leaves both names if they are of one file.
        if disk.find(&to) != Ok(node) {
            disk.rename(vec![(from, None), (to, Some(node))]);
        }
        Ok(())
    }

    fn remove(&self, path: &str) -> DiskResult<()> {
        let path = absolute(path);
        let mut disk = self.disk(DiskCall::Remove, &path)?;
        disk.find(&path)?;
        disk.rename(vec![(path, None)]);
        Ok(())
    }

    fn create_directory(&self, path: &str) -> DiskResult<()> {
        let path = absolute(path);
        self.disk(DiskCall::CreateDirectory, &path)?.create(&path, Node::Directory)
    }

    fn sync_directory(&self, path: &str) -> DiskResult<()> {
        let path = absolute(path);
        let fault = self.begin(DiskCall::SyncDirectory, &path)?;
        let mut disk = self.world.disk.borrow_mut();
        disk.find(&path)?;
        if fault == Some(Fault::FailedSync) {
            return Err(self.failed_sync());
        }
        disk.sync_directory(&path);
        Ok(())
    }

    fn remove_directory(&self, path: &str) -> DiskResult<()> {
        let path = absolute(path);
        let mut disk = self.disk(DiskCall::Remove, &path)?;
        if disk.find(&path)? != Node::Directory || !disk.list(&path).is_empty() {
            return Err(DiskError::Other("this is not an empty directory".into()));
        }
        disk.rename(vec![(path, None)]);
        Ok(())
    }

    fn entries(&self, path: &str) -> DiskResult<Entries> {
        let path = absolute(path);
        let disk = self.disk(DiskCall::Look, &path)?;
        disk.find(&path)?;
        let entry = |name: String| {
            let kind = disk.stat(disk.find(&format!("{path}/{name}"))?).kind;
            Ok(Entry::Named(name, kind))
        };
        Ok(Box::new(Vec::from_iter(disk.list(&path).into_iter().map(entry)).into_iter()))
    }

    fn enter(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        self.disk(DiskCall::Look, &absolute(path))?.find(&absolute(path))?;
        Ok((Rc::new(self.clone()), path.to_owned()))
    }
}

struct OpenFile {
    process: Process,
    index: usize,
    path: String,
    is_lock: bool,
    /// As on Linux, a failed sync is reported once to everyone who had the file open.
    failures_seen: Cell<u32>,
    /// Where the shim takes the file to end, during a row of appends.
    append_at: Cell<Option<usize>>,
}

impl OpenFile {
    fn begin(&self, call: DiskCall) -> DiskResult<Option<Fault>> {
        self.append_at.set(None);
        self.process.begin(call, &self.path)
    }

    fn disk(&self, call: DiskCall) -> DiskResult<RefMut<'_, Disk>> {
        self.begin(call)?;
        Ok(self.process.world.disk.borrow_mut())
    }

    /// `change` gets the file's size and the bytes that fit. The write that fills the disk is cut short.
    fn write(&self, bytes: &[u8], change: impl FnOnce(usize, Vec<u8>) -> Change) -> DiskResult<()> {
        let (fault, world) = (self.begin(DiskCall::Write)?, &self.process.world);
        let mut disk = world.disk.borrow_mut();
        if bytes.is_empty() {
            return Ok(());
        }
        if disk.is_full {
            return Err(DiskError::Full);
        }
        disk.is_full = fault == Some(Fault::FullDisk);
        let bytes = bytes[..if disk.is_full { world.below(bytes.len()) } else { bytes.len() }].to_vec();
        let file = &mut disk.files[self.index];
        file.change(change(file.bytes.len(), bytes), world.now());
        if disk.is_full { Err(DiskError::Full) } else { Ok(()) }
    }
}

impl File for OpenFile {
    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>> {
        let disk = self.disk(DiskCall::Read)?;
        let rest = disk.files[self.index].bytes.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(length)].to_vec())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> DiskResult<()> {
        if self.process.world.options.sabotage == Some(Sabotage::ForgetCutBytes)
            && self.path.contains("archive")
        {
            return Ok(());
        }
        self.write(bytes, |_, bytes| Change::Write(offset as usize, bytes))
    }

    fn append(&self, bytes: &[u8]) -> DiskResult<()> {
        let stale_end = {
            let disk = self.process.world.disk.borrow();
            let end = self.append_at.get().unwrap_or(disk.files[self.index].bytes.len());
            (disk.platform == Platform::Shim).then_some(end)
        };
        self.process.state.unsynced.borrow_mut().entry(self.path.clone()).or_default().extend(bytes);
        self.write(bytes, |size, bytes| Change::Append(stale_end.unwrap_or(size), bytes))?;
        self.append_at.set(stale_end.map(|end| end + bytes.len()));
        Ok(())
    }

    fn truncate(&self, size: u64) -> DiskResult<()> {
        let file = &mut self.disk(DiskCall::Truncate(size))?.files[self.index];
        file.change(Change::Resize(size as usize), self.process.world.now());
        Ok(())
    }

    fn set_modified(&self, modified: Duration) -> DiskResult<()> {
        self.disk(DiskCall::SetTime)?.files[self.index].modified = modified;
        Ok(())
    }

    fn sync(&self) -> DiskResult<()> {
        let (world, index) = (&self.process.world, self.index);
        if world.options.sabotage == Some(Sabotage::DeleteBeforeSync) {
            world.after(Duration::from_secs(1), move |world| world.disk.borrow_mut().files[index].sync());
            return Ok(());
        }
        let fault = self.begin(DiskCall::Sync)?;
        let mut disk = world.disk.borrow_mut();
        let (forgets, file) = (disk.forgets_failed_syncs, &mut disk.files[index]);
        if fault == Some(Fault::FailedSync) {
            file.failed_syncs += 1;
            if forgets {
                file.forget_unsynced();
            }
        } else {
            file.sync();
        }
        if self.failures_seen.replace(file.failed_syncs) != file.failed_syncs {
            return Err(self.process.failed_sync());
        }
        self.process.state.unsynced.borrow_mut().remove(&self.path);
        Ok(())
    }

    fn stat(&self) -> DiskResult<Stat> {
        Ok(self.disk(DiskCall::Look)?.stat(Node::File(self.index)))
    }

    fn identity(&self) -> DiskResult<u128> {
        Ok(self.disk(DiskCall::Look)?.identity(self.index))
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if self.is_lock {
            self.process.world.disk.borrow_mut().files[self.index].is_locked = false;
        }
    }
}
