//! The directories that an instance sees, under the names by which its caller knows them.

use super::Sandbox;
use azconn_wit::{Cause, Error, Kind, Result};
use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};
use wasmtime_wasi::{
    FsPerms, OpenMode, WasiCtxBuilder,
    filesystem::{self, Descriptor},
};

#[derive(Default)]
pub struct Grants {
    working_directory: PathBuf,
    preopens: Vec<Preopen>,
    pub credential: Option<CredentialFile>,
}

/// Preopened by itself, and again each time that the guest asks, since Kubernetes rotates it behind links.
#[derive(Clone)]
pub struct CredentialFile {
    path: PathBuf,
    pub name: String,
}

impl CredentialFile {
    pub fn open(&self) -> Option<Descriptor> {
        let file = File::open(&self.path).ok().filter(|_| self.path.is_file())?;
        Some(Descriptor::File(filesystem::File::new(file, FsPerms::ReadOnly, OpenMode::READ, true)))
    }
}

struct Preopen {
    /// Canonical.
    directory: PathBuf,
    name: PathBuf,
    writable: bool,
}

impl Grants {
    pub fn new(sandbox: &Sandbox) -> Result<Self> {
        let mut grants =
            Self { working_directory: std::env::current_dir().unwrap_or_default(), ..Self::default() };
        let writable = sandbox.writable.iter().map(|directory| (directory, true));
        for (given, writable) in writable.chain(sandbox.readable.iter().map(|directory| (directory, false))) {
            azconn_core::disk::check_not_url(&given.to_string_lossy())?;
            let directory = given.canonicalize().map_err(|error| unusable(given, &error))?;
            let here = grants.working_directory.clone();
            let below_here = directory.strip_prefix(&here).ok().map(|relative| Path::new(".").join(relative));
            for name in [given.clone(), here.join(given), directory.clone()].into_iter().chain(below_here) {
                grants.add(&directory, name, writable);
            }
            if here.starts_with(&directory) {
                grants.add(&here, ".".into(), writable);
            }
        }
        Ok(grants)
    }

    /// Shows the guest one file, and none of its neighbours.
    pub fn add_credential(&mut self, name: &str) -> Result<()> {
        let path = self.working_directory.join(name);
        File::open(&path).map_err(|error| unusable(&path, &error).context("the federated token file"))?;
        self.credential = Some(CredentialFile { path, name: name.to_owned() });
        Ok(())
    }

    pub fn preopen(&self, wasi: &mut WasiCtxBuilder) -> Result<()> {
        for Preopen { directory, name, writable } in &self.preopens {
            let permissions = if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(directory, name.to_string_lossy(), permissions)
                .map_err(|error| unusable(directory, &error.downcast().unwrap_or_else(io::Error::other)))?;
        }
        Ok(())
    }

    fn add(&mut self, directory: &Path, name: PathBuf, writable: bool) {
        if self.preopens.iter().all(|preopen| preopen.name != name) {
            self.preopens.push(Preopen { directory: directory.to_owned(), name, writable });
        }
    }
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => "; check the path",
        io::ErrorKind::PermissionDenied => "; check its owner and mode",
        _ => "",
    };
    Error::new(Kind::Open, Cause::Disk, format!("{path:?} cannot be opened: {error}{remedy}"))
}
