//! What WASI lacks: file locks, and keeping an overwritten file's owner and mode.
//!
//! Both are added to WASI's own `open-at` and `rename-at`, and touch only files that those let the guest
//! reach. The guest is safe without them. A lock lets it see at once that another process has the file.

use super::state::State;
use crate::sys::{self, Access};
use std::{
    fs::{File, TryLockError},
    sync::Arc,
};
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::{
    filesystem::{Descriptor, WasiFilesystemCtxView, WasiFilesystemView},
    p2::{
        FsResult,
        bindings::filesystem::types::{DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags},
    },
};

/// The version must be that of wasmtime-wasi's own definition, which this adds to.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";
/// The guest holds `.NAME.azconn-lock` open while it uses `NAME`.
const LOCK_SUFFIX: &str = ".azconn-lock";
/// The guest writes `.NAME.azconn-part`, or `-new` for a folder's small file, and then renames it to `NAME`.
const PART_SUFFIXES: [&str; 2] = [".azconn-part", ".azconn-new"];

type Handle = Resource<Descriptor>;
type OpenAt = (Handle, PathFlags, String, OpenFlags, DescriptorFlags);
type RenameAt = (Handle, String, Handle, String);

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut types = linker.instance(INTERFACE)?;
    types.func_wrap_async("[method]descriptor.open-at", |mut store, arguments| {
        Box::new(async move { for_guest(open_at(&mut store.data_mut().filesystem(), arguments).await) })
    })?;
    types.func_wrap_async("[method]descriptor.rename-at", |mut store, arguments| {
        Box::new(async move { for_guest(rename_at(&mut store.data_mut().filesystem(), arguments).await) })
    })
}

async fn open_at(wasi: &mut WasiFilesystemCtxView<'_>, arguments: OpenAt) -> FsResult<Handle> {
    let (base, path_flags, path, open_flags, flags) = arguments;
    let opened = wasi.open_at(borrow(&base), path_flags, path.clone(), open_flags, flags).await?;
    let Descriptor::File(file) = wasi.table.get(&opened)? else { return Ok(opened) };
    let file = file.file.clone();

    // The lock lasts as long as the guest's descriptor. Any other failure means a file system with no locks.
    if path.ends_with(LOCK_SUFFIX)
        && let Err(TryLockError::WouldBlock) = file.try_lock()
    {
        wasi.table.delete(opened)?;
        return Err(ErrorCode::WouldBlock.into());
    }
    // A private file's new content must not be readable by all while it arrives.
    if open_flags.contains(OpenFlags::CREATE)
        && let Some(stem) = PART_SUFFIXES.iter().find_map(|suffix| path.strip_suffix(suffix))
        && let Some((directory, hidden_name)) = split(wasi, &base, stem).await
        && let Some(name) = hidden_name.strip_prefix('.')
        && let Some(access) = Access::of(&directory, name)
    {
        access.writable().give_to(&file);
    }
    Ok(opened)
}

async fn rename_at(wasi: &mut WasiFilesystemCtxView<'_>, arguments: RenameAt) -> FsResult<()> {
    let (old_base, old_path, new_base, new_path) = arguments;
    let mut heir = None;
    if let Some((directory, name)) = split(wasi, &new_base, &new_path).await
        && let Some(access) = Access::of(&directory, name)
        && let Some((directory, name)) = split(wasi, &old_base, &old_path).await
    {
        heir = sys::open_in(&directory, name).map(|file| (file, access));
    }
    wasi.rename_at(old_base, old_path, new_base, new_path).await?;
    // Not before: a crash would leave a read-only part, which could not be resumed.
    if let Some((file, access)) = heir {
        access.give_to(&file);
    }
    Ok(())
}

/// A path's directory, found by WASI so that it is within the grant, and its last name.
async fn split<'a>(
    wasi: &mut WasiFilesystemCtxView<'_>,
    base: &Handle,
    path: &'a str,
) -> Option<(Arc<File>, &'a str)> {
    let descriptor = match path.rsplit_once('/') {
        None => (wasi.table.get(base).ok()?.clone(), path),
        Some((parent, name)) => {
            let (follow, read) = (PathFlags::SYMLINK_FOLLOW, DescriptorFlags::READ);
            let opened = wasi.open_at(borrow(base), follow, parent.to_owned(), OpenFlags::DIRECTORY, read);
            let opened = opened.await.ok()?;
            (wasi.table.delete(opened).ok()?, name)
        }
    };
    match descriptor {
        (Descriptor::Dir(directory), name) if name != ".." => Some((directory.dir, name)),
        _ => None,
    }
}

fn borrow(handle: &Handle) -> Handle {
    Resource::new_borrow(handle.rep())
}

/// Tells an error code, which the guest receives, from a trap.
fn for_guest<T>(result: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    match result {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}
