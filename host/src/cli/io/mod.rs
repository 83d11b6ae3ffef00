//! The process's own input, output and signals.

pub mod events;
pub mod input;
pub mod listing;
pub mod outlet;
pub mod output;
pub mod place;
pub mod progress;
pub mod report;
pub mod signals;
pub mod spelling;

use anyhow::{Result, bail};
use std::{
    fmt,
    io::{self, IsTerminal},
};

/// How long one wait lasts before signals and progress get a turn.
pub const STEP_MS: u32 = 100;

pub const NO_THREAD: &str = "a thread cannot be started; raise the limit on processes (ulimit -u)";

/// An exit status, as an error that needs no further message.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    Interrupted = 130,
}

impl Exit {
    /// Work that a signal cut short was interrupted, whichever error that led to.
    pub fn after_error() -> Self {
        if signals::interrupted() { Self::Interrupted } else { Self::Failed }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the work was not all done")
    }
}

impl std::error::Error for Exit {}

/// Asks before something that cannot be undone.
pub fn confirm(action: &str) -> Result<()> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        bail!("this would {action}; add --yes to confirm");
    }
    report::prompt(&format!("Really {action}? [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("not confirmed, so nothing was deleted");
    }
    Ok(())
}
