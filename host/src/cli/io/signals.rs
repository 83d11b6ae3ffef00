//! SIGINT, SIGTERM and SIGHUP. The first asks for an orderly stop, and a later one ends the process.

use crate::sys::{self, Reaction};
use azconn::StopToken;
use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// Signals this close together are one: `timeout` signals its child and then the child's group.
const SAME_SIGNAL_MS: u64 = 100;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// When the first signal came, in milliseconds since [`catch`].
static FIRST_SIGNAL_MS: AtomicU64 = AtomicU64::new(u64::MAX);

/// For commands that then look at [`interrupted`]. Others just die, which loses nothing.
#[allow(unsafe_code)]
pub fn catch() -> io::Result<()> {
    let (interrupted, start) = (INTERRUPTED.clone(), Instant::now());
    let react = move || {
        let now = start.elapsed().as_millis() as u64;
        let first = FIRST_SIGNAL_MS.fetch_min(now, Ordering::Relaxed);
        interrupted.store(true, Ordering::Relaxed);
        if now.saturating_sub(first) > SAME_SIGNAL_MS { Reaction::Die } else { Reaction::GoOn }
    };
    // SAFETY: `react` only reads the clock and uses atomics, which a signal handler may do.
    unsafe { sys::on_stop_signal(react) }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// For a signal that went to several processes, and has shown in another before it has here.
pub fn interrupted_soon() -> bool {
    if !interrupted() {
        thread::sleep(Duration::from_millis(SAME_SIGNAL_MS));
    }
    interrupted()
}

/// Is stopped by the first signal.
pub fn stop_token() -> StopToken {
    INTERRUPTED.clone().into()
}
