//! The types whose calls block. Each waits for its async twin.

use super::aio;
use crate::sandbox::Interrupter;
use azconn_wit::{Answer, Batch, Call, Event, Progress, Result};

/// A connection to one account, from [`Host::connect`](crate::Host::connect).
///
/// Calls from several threads run at once. Between calls, leases are renewed and transfers go on.
///
/// Its clones and resources share it. The last of them to be dropped disconnects and waits for that, so
/// clean-up happens after an error or a panic too.
#[derive(Clone)]
pub struct Connection(pub(crate) aio::Connection);

/// At-least-once delivery: a message stays in the queue until it is acknowledged.
///
/// Leases are renewed while messages are held. Dropping it releases those that it still holds.
pub struct Reader(pub(super) aio::Reader);

/// A drain in steps. Dropping it midway is like a crash: nothing is lost, and held messages show again later.
pub struct Drain(pub(super) aio::Drain);

/// A restore in steps. Dropping it midway leaves it unknown which messages were sent.
pub struct Restore(pub(super) aio::Restore);

/// A put or a get in steps. Dropping it cancels it.
pub struct Transfer(pub(super) aio::Transfer);

/// A folder's put or get in steps. Dropping it cancels it.
pub struct FolderTransfer(pub(super) aio::FolderTransfer);

/// An object written in chunks. Nothing shows under its name until [`finish`](Self::finish).
pub struct Upload(pub(super) aio::Upload);

/// An object read in chunks.
pub struct Download(pub(super) aio::Download);

impl Connection {
    /// Makes any call as a value. The other methods copy their arguments, and this does not.
    ///
    /// ```no_run
    /// # use azconn::*;
    /// # fn send(connection: &Connection, payloads: Vec<Payload>) -> Result<()> {
    /// let call = Call::PutMessages(("orders".to_owned(), payloads, SendOptions::default()));
    /// let summary: SendSummary = connection.call(call)?.try_into()?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// A resource that is opened this way lasts until [`Call::Drop`] or the disconnect.
    pub fn call(&self, call: Call) -> Result<Answer> {
        self.0.link().wait(self.0.call(call))
    }

    /// What has happened since this was last called, up to the newest 1,024 events.
    pub fn events(&self) -> Vec<Event> {
        self.0.events()
    }

    /// Gives `callback` each event as it happens, starting with those that [`events`](Self::events) would
    /// give now. It replaces any earlier callback.
    ///
    /// The connection stands still while it runs, and the call that caused the event has not yet returned.
    /// So it should be quick, and cannot make a blocking call on this connection or replace itself.
    pub fn on_event(&self, callback: impl Fn(&Event) + Send + 'static) {
        self.0.on_event(callback);
    }

    /// A way to stop the component from another thread.
    pub fn interrupter(&self) -> Interrupter {
        self.0.interrupter()
    }

    /// The same connection, with async calls. Dropping it, or what it opens, still waits for the clean-up.
    pub fn as_async(&self) -> &aio::Connection {
        &self.0
    }
}

impl Drain {
    /// Works for about `wait_ms`. Call it until the batch is done.
    pub fn advance(&mut self, wait_ms: u32) -> Result<Batch> {
        self.0.0.link.wait(self.0.advance(wait_ms))
    }

    /// Makes [`advance`](Self::advance) finish pending deletes, release the rest and end.
    pub fn stop(&self) {
        // If the guest is gone, the next call says so.
        let _ = self.0.0.link.wait(self.0.stop());
    }
}

impl Transfer {
    /// Works for about `wait_ms`. Call it until the progress has an object.
    pub fn advance(&mut self, wait_ms: u32) -> Result<Progress> {
        self.0.0.link.wait(self.0.advance(wait_ms))
    }

    /// Gives up. An upload stores nothing, unless it was at its last request. A download can be resumed.
    pub fn cancel(&mut self) {
        let _ = self.0.0.link.wait(self.0.cancel());
    }
}

impl Upload {
    /// Gives up, and stores nothing.
    pub fn cancel(&self) {
        let _ = self.0.0.link.wait(self.0.cancel());
    }
}
