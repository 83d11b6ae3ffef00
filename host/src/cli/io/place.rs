//! What a path on the command line turns out to be, and the least that the sandbox needs to reach it.

use crate::sys;
use anyhow::{Context, Result, anyhow, bail};
use azconn::Sandbox;
use azconn_core::{config::url::is_url, disk::check_not_url};
use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

/// A path as the component gets it, and a sandbox that sees it.
pub struct Granted {
    pub path: String,
    pub sandbox: Sandbox,
}

pub fn is_standard_input(path: &Path) -> bool {
    path == "-" || path == sys::STANDARD_INPUT
}

pub fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == sys::STANDARD_OUTPUT
}

/// A pipe or a device. The host must read or write it, as the component handles only regular files.
pub fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether it is a folder, or is written as one.
pub fn is_directory(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// `instead` says how to do what the URL was probably meant to.
pub fn refuse_url(path: &Path, instead: &str) -> Result<()> {
    let text = path.to_string_lossy();
    if is_url(&text) || check_not_url(&text).is_err() {
        bail!("{path:?} is a URL, where a local path is needed; {instead}");
    }
    Ok(())
}

pub fn refuse_directory(path: &Path) -> Result<()> {
    if path.is_dir() {
        bail!("{path:?} is a directory; name a file");
    }
    Ok(())
}

pub fn file_to_read(path: &Path) -> Result<Granted> {
    let (directory, path) = real_file(&path.canonicalize()?)?;
    directory.read_dir().with_context(|| format!("directory {directory:?} cannot be read"))?;
    Ok(Granted { path, sandbox: Sandbox::default().read_dir(directory) })
}

pub fn file_to_write(path: &Path) -> Result<Granted> {
    let (directory, path) = real_file(path)?;
    Ok(Granted { path, sandbox: Sandbox::default().write_dir(directory) })
}

/// A file's directory and path, with no symbolic links. The file need not exist.
fn real_file(path: &Path) -> Result<(PathBuf, String)> {
    let absolute = std::path::absolute(path).context("the file's name is empty")?;
    let (false, Some(directory), Some(name)) = (is_directory(path), absolute.parent(), absolute.file_name())
    else {
        bail!("{path:?} is a directory; name a file");
    };
    let real = absolute.canonicalize().or_else(|_| directory.canonicalize().map(|real| real.join(name)));
    let real = real.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("file {path:?}: no such file or directory; check the path, or create the directory")
        }
        _ => anyhow!("file {path:?}: {error}; check the path"),
    })?;
    Ok((real.parent().unwrap_or(&real).to_owned(), text(real)?))
}

pub fn directory_to_read(path: &Path) -> Result<Granted> {
    let real = path.canonicalize().map_err(|error| anyhow!("directory {path:?}: {error}; check the path"))?;
    if !real.is_dir() {
        bail!("{path:?} is not a directory; name one, or put a single file without -r and --sync");
    }
    Ok(Granted { path: text(real.clone())?, sandbox: Sandbox::default().read_dir(real) })
}

/// A directory that the component may have to create.
pub fn directory_to_write(path: &Path) -> Result<Granted> {
    let absolute = std::path::absolute(path).context("the directory's name is empty")?;
    let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        bail!("{existing:?} is not a directory; name one");
    }
    let real = existing.canonicalize()?;
    let path = text(real.join(absolute.strip_prefix(existing)?))?;
    Ok(Granted { path, sandbox: Sandbox::default().write_dir(real) })
}

pub fn text(path: PathBuf) -> Result<String> {
    path.into_os_string()
        .into_string()
        .map_err(|path| anyhow!("the path {path:?} is not UTF-8, which WASI needs; rename it"))
}
