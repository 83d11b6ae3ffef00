//! A put or a get that goes on between calls, so that its caller can show progress or stop it.

use super::{Location, Objects};
use crate::{
    error::{Cause, Error, Kind, Result},
    tasks::{Signal, Task},
};
use azconn_wit::{ObjectInfo, Progress};
use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
    time::Duration,
};

/// So that a caller who never waits still lets the work move.
pub const MIN_WAIT: Duration = Duration::from_millis(1);

/// How far a transfer has come, in bytes.
#[derive(Default)]
pub struct Meter {
    pub transferred: Cell<u64>,
    pub total: Cell<Option<u64>>,
}

impl Meter {
    pub fn add(&self, bytes: u64) {
        self.transferred.set(self.transferred.get() + bytes);
    }
}

/// Dropping it stops the work.
pub struct Transfer {
    objects: Objects,
    meter: Rc<Meter>,
    task: Cell<Option<Task<()>>>,
    end: Rc<End>,
    /// What a cancelled upload might leave in the service.
    temporary: Option<Location>,
}

#[derive(Default)]
struct End {
    outcome: OnceCell<Result<ObjectInfo>>,
    reached: Signal,
}

impl End {
    /// The first outcome stands.
    fn reach(&self, outcome: Result<ObjectInfo>) {
        let _ = self.outcome.set(outcome);
        self.reached.notify();
    }
}

impl Transfer {
    pub(super) fn start(
        objects: &Objects,
        meter: Rc<Meter>,
        temporary: Option<Location>,
        work: impl Future<Output = Result<ObjectInfo>> + 'static,
    ) -> Self {
        let end = Rc::<End>::default();
        let task = objects.client.tasks.spawn({
            let end = end.clone();
            async move { end.reach(work.await) }
        });
        Self { objects: objects.clone(), meter, task: Cell::new(Some(task)), end, temporary }
    }

    pub async fn advance(&self, wait: Duration) -> Result<Progress> {
        let object = self.objects.client.within(wait.max(MIN_WAIT), self.complete()).await.transpose()?;
        Ok(Progress { transferred: self.meter.transferred.get(), total: self.meter.total.get(), object })
    }

    pub async fn complete(&self) -> Result<ObjectInfo> {
        self.end.reached.find(|| self.outcome().cloned()).await
    }

    pub async fn cancel(&self) {
        self.end_with(Error::new(Kind::Close, Cause::Closed, "the transfer was cancelled")).await;
    }

    pub(super) fn outcome(&self) -> Option<&Result<ObjectInfo>> {
        self.end.outcome.get()
    }

    pub(super) async fn end_with(&self, error: Error) {
        self.task.set(None);
        self.end.reach(Err(error));
        if let Some(temporary) = &self.temporary {
            // It stays in the ledger, so disconnecting tries again.
            let _ = self.objects.discard(temporary).await;
        }
    }
}
