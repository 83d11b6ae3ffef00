//! The threads that move bytes for every connection of the process.

use crate::lock;
use azconn_wit::{Cause, Error, Kind, Result};
use std::{
    io,
    sync::{Mutex, OnceLock},
    thread,
};
use tokio::runtime::{Builder, Handle, Runtime};

/// Half of the cores are left for the components, and four threads fill any link.
const MAX_WORKERS: usize = 4;
/// Tasks to run between looks at the sockets. Tokio's 61 costs a busy drain many system calls.
const EVENT_INTERVAL: u32 = 256;

/// The runtime is never dropped, since dropping one inside an async task panics.
pub fn shared() -> Result<&'static Handle> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&STARTING);
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime.handle());
    }
    let runtime = start()?;
    Ok(RUNTIME.get_or_init(|| runtime).handle())
}

fn start() -> Result<Runtime> {
    // Tokio panics if its first thread is refused, and does without the others. So first see that there is
    // room for two: that one, and a connection's.
    let trials = [(); 2].map(|()| thread::Builder::new().spawn(|| ()));
    for trial in trials {
        let _ = trial.map_err(|error| no_thread(&error))?.join();
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads((cores / 2).clamp(1, MAX_WORKERS))
        .thread_name("azconn-network")
        .event_interval(EVENT_INTERVAL)
        .enable_all()
        .build()
        .map_err(|error| {
            let message = format!("networking could not be started: {error}; raise the limit on open files");
            Error::new(Kind::Open, Cause::DeniedByHost, message)
        })
}

/// Waits for a future on this thread, even if it is in the middle of an async task.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    // A task that has used up its Tokio budget is not woken until it yields, which this one cannot do.
    pollster::block_on(tokio::task::unconstrained(future))
}

pub fn no_thread(error: &io::Error) -> Error {
    let message = format!("a thread could not be started: {error}; raise the limit on processes or memory");
    Error::new(Kind::Open, Cause::DeniedByHost, message)
}
