//! Stopping a guest that spins, or that the application interrupts.

use futures_util::task::AtomicWaker;
use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};
use wasmtime::{EngineWeak, Store, UpdateDeadline};

/// How often a running guest is checked on.
const TICK: Duration = Duration::from_millis(100);

/// Stops a connection's guest from another thread, for good. That loses nothing, as a crash would not.
#[derive(Clone, Debug, Default)]
pub struct Interrupter(Arc<Watch>);

#[derive(Debug, Default)]
struct Watch {
    interrupted: AtomicBool,
    /// Ticks in which the guest has computed since it last waited or answered.
    busy_ticks: AtomicU32,
    waiting: AtomicWaker,
}

impl Interrupter {
    /// Makes every call, under way or to come, fail with the cause `denied-by-host`.
    pub fn interrupt(&self) {
        self.0.interrupted.store(true, Relaxed);
        self.0.waiting.wake();
    }

    /// Covers the guest while it computes.
    pub(super) fn watch<T>(&self, store: &mut Store<T>, spin_limit: Duration) {
        let (interrupter, max_ticks) = (self.clone(), spin_limit.div_duration_f64(TICK) as u32);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            interrupter.check()?;
            let busy_ticks = interrupter.0.busy_ticks.fetch_add(1, Relaxed);
            wasmtime::ensure!(busy_ticks <= max_ticks, "it computed for too long without waiting");
            Ok(UpdateDeadline::Continue(1))
        });
    }

    /// Covers the guest while it waits.
    pub(super) async fn guard<T>(
        &self,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut call = pin!(call);
        poll_fn(|cx| {
            self.0.waiting.register(cx.waker());
            self.check()?;
            let polled = call.as_mut().poll(cx);
            if matches!(polled, Poll::Pending) {
                self.note_progress();
            }
            polled
        })
        .await
    }

    pub(super) fn note_progress(&self) {
        self.0.busy_ticks.store(0, Relaxed);
    }

    fn check(&self) -> wasmtime::Result<()> {
        wasmtime::ensure!(!self.0.interrupted.load(Relaxed), "it was interrupted");
        Ok(())
    }
}

/// Makes an engine's guests report to their watch, for as long as the engine lasts.
pub async fn tick(engine: EngineWeak) {
    loop {
        tokio::time::sleep(TICK).await;
        let Some(engine) = engine.upgrade() else { return };
        engine.increment_epoch();
    }
}
