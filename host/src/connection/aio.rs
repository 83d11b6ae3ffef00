//! The same calls, async. They run on any executor, and need no Tokio of the caller's.
//!
//! ```no_run
//! use azconn::{Host, Sandbox, Settings};
//!
//! # async fn count() -> azconn::Result<()> {
//! let settings = Settings::default().complete(None)?;
//! let connection = Host::new()?.connect_async(&settings, &Sandbox::default()).await?;
//! let (orders, refunds) = (connection.count_messages("orders"), connection.count_messages("refunds"));
//! println!("{:?}", futures_util::future::try_join(orders, refunds).await?);
//! connection.disconnect().await?;
//! # Ok(())
//! # }
//! ```
//!
//! Dropping a call's future does not take the call back: it runs to its end, and its answer is thrown
//! away. To be able to give up, use a [`Transfer`] or a [`Drain`].
//!
//! Dropping a connection or a reader starts its clean-up and does not wait for it. Before the program
//! exits, await [`Connection::disconnect`] or [`Reader::close`].

use super::{
    driver,
    lifetime::{Dropping, Owner, Resource},
    link::Link,
};
use crate::sandbox::{Blueprint, Interrupter};
use azconn_wit::{Answer, Batch, Call, Event, Progress, Result};
use std::sync::Arc;

/// A connection to one account, from [`Host::connect_async`](crate::Host::connect_async).
///
/// Its clones and resources share it, and the last of them to be dropped disconnects.
#[derive(Clone)]
pub struct Connection(pub(super) Arc<Owner>);

/// The async form of [`crate::Reader`].
pub struct Reader(pub(super) Resource);

/// The async form of [`crate::Drain`].
pub struct Drain(pub(super) Resource);

/// The async form of [`crate::Restore`].
pub struct Restore(pub(super) Resource);

/// The async form of [`crate::Transfer`].
pub struct Transfer(pub(super) Resource);

/// The async form of [`crate::FolderTransfer`].
pub struct FolderTransfer(pub(super) Resource);

/// The async form of [`crate::Upload`].
pub struct Upload(pub(super) Resource);

/// The async form of [`crate::Download`].
pub struct Download(pub(super) Resource);

impl Connection {
    pub(crate) async fn open(blueprint: Blueprint, dropping: Dropping) -> Result<Self> {
        // Made first, so that the guest is disconnected even if this future is dropped.
        let owner = Owner { link: Arc::default(), dropping };
        if let Err(error) = driver::start(blueprint, owner.link.clone()).await {
            // No driver would answer the disconnect.
            owner.link.stop(error.clone());
            return Err(error);
        }
        Ok(Self(Arc::new(owner)))
    }

    pub(crate) fn link(&self) -> &Link {
        &self.0.link
    }

    /// See [`crate::Connection::call`].
    pub async fn call(&self, call: Call) -> Result<Answer> {
        self.link().call(call).await
    }

    /// See [`crate::Connection::events`].
    pub fn events(&self) -> Vec<Event> {
        self.link().events.take()
    }

    /// See [`crate::Connection::on_event`].
    pub fn on_event(&self, callback: impl Fn(&Event) + Send + 'static) {
        self.link().events.listen(Box::new(callback));
    }

    /// See [`crate::Connection::interrupter`].
    pub fn interrupter(&self) -> Interrupter {
        self.link().interrupter.clone()
    }
}

impl Drain {
    /// Works for about `wait_ms`. Call it until the batch is done.
    pub async fn advance(&self, wait_ms: u32) -> Result<Batch> {
        self.0.link.ask(Call::DrainAdvance((self.0.handle, wait_ms))).await
    }

    /// Makes [`advance`](Self::advance) finish pending deletes, release the rest and end.
    pub async fn stop(&self) -> Result<()> {
        self.0.link.ask(Call::DrainStop(self.0.handle)).await
    }
}

impl Transfer {
    /// Works for about `wait_ms`. Call it until the progress has an object.
    pub async fn advance(&self, wait_ms: u32) -> Result<Progress> {
        self.0.link.ask(Call::TransferAdvance((self.0.handle, wait_ms))).await
    }

    /// Gives up. An upload stores nothing, unless it was at its last request. A download can be resumed.
    pub async fn cancel(&self) -> Result<()> {
        self.0.link.ask(Call::TransferCancel(self.0.handle)).await
    }
}

impl Upload {
    /// Gives up, and stores nothing.
    pub async fn cancel(&self) -> Result<()> {
        self.0.link.ask(Call::UploadCancel(self.0.handle)).await
    }
}
