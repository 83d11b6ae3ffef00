//! Running the component, and bounding what it can reach and use.

mod doorbell;
mod embedded;
mod files;
mod grants;
mod host;
mod instance;
mod state;
mod variant;
mod watchdog;

pub(crate) use doorbell::Doorbell;
use grants::Grants;
pub use host::Host;
pub(crate) use instance::{Blueprint, Instance};
pub use watchdog::Interrupter;

use std::{path::PathBuf, time::Duration};

/// What one connection may use, besides its own origins. By default it sees no files.
#[derive(Clone, Debug)]
pub struct Sandbox {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    memory_limit: usize,
    spin_limit: Duration,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            readable: Vec::new(),
            writable: Vec::new(),
            memory_limit: 1 << 30,
            spin_limit: Duration::from_secs(60),
        }
    }
}

impl Sandbox {
    /// Lets calls read the files below `directory`, named as this process would name them.
    pub fn read_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.readable.push(directory.into());
        self
    }

    /// Lets calls read, create, replace and remove the files below `directory`.
    pub fn write_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.writable.push(directory.into());
        self
    }

    /// The most memory that the component may have. Default: 1 GiB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// How long the component may compute without once waiting, before it is stopped. Default: 60 s.
    pub fn spin_limit(self, spin_limit: Duration) -> Self {
        Self { spin_limit, ..self }
    }
}
