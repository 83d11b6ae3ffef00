//! Where output goes: into a file that the component writes with all its protections, or into a pipe.
//!
//! There is no third way. Redirected standard output is its file if azconn can open that by name,
//! and otherwise counts as a pipe.

use super::place;
use crate::sys;
use anyhow::{Context, Result, bail};
use std::{
    fs::File,
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
};

/// Whether `path` is something other than the name of a regular file.
pub fn is_stream(path: &Path) -> bool {
    place::is_standard_output(path) || place::is_special(path)
}

/// The file behind `path`, if that is standard output and the component can append to it.
pub fn redirected_file(path: &Path) -> Result<Option<PathBuf>> {
    if !place::is_standard_output(path) {
        return Ok(None);
    }
    let Some(file) = sys::standard_output_path().filter(|file| file.to_str().is_some()) else {
        return Ok(None);
    };
    // What the shell writes next, or we do after `2>&1`, would otherwise land on what the component wrote.
    sys::make_standard_output_append()?;
    Ok(Some(file))
}

/// Refuses to delete on the word of a pipe, unless `--allow-loss` was given.
pub fn require_consent(allow_loss: bool, safe_ways: &str) -> Result<()> {
    if !allow_loss {
        bail!(
            "a pipe, a terminal, a device or a file that azconn cannot open by name cannot confirm that it kept anything; {safe_ways}, or accept the risk with --allow-loss"
        );
    }
    Ok(())
}

/// Standard output, a named pipe or a device.
pub struct Pipe(File);

impl Pipe {
    pub fn open(path: &Path) -> Result<Self> {
        if place::is_standard_output(path) {
            return Ok(Self(sys::standard_output()?));
        }
        Ok(Self(
            File::options().write(true).open(path).with_context(|| format!("{path:?} cannot be written"))?,
        ))
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }

    /// Whether standard error goes to the same pipe or file.
    pub fn gets_reports(&self) -> bool {
        !self.is_terminal() && sys::is_also_standard_error(&self.0)
    }

    /// Whether it is a file that has content already, as after `>>`.
    pub fn has_content(&self) -> bool {
        self.0.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        (&self.0)
            .write_all(bytes)
            .context("the output cannot be written; check the reader, or the free space")
    }
}
