//! What happens when a connection or a resource is dropped.

use super::link::Link;
use crate::runtime;
use azconn_wit::{Call, Handle, Kind, Result};
use std::sync::Arc;

/// Whether a drop waits for the clean-up that it starts.
#[derive(Clone, Copy)]
pub enum Dropping {
    Waits,
    Returns,
}

/// Shared by a connection's clones and resources. The last of them to go disconnects.
pub struct Owner {
    pub link: Arc<Link>,
    pub dropping: Dropping,
}

impl Owner {
    fn clean_up(&self, work: impl Future<Output = ()> + Send + 'static) {
        match self.dropping {
            // The connection's thread does the work, so waiting is safe on any other, even in an async task.
            Dropping::Waits if !self.link.seat.is_taken_here() => runtime::block_on(work),
            Dropping::Waits | Dropping::Returns => {
                // It has been running since before the connection was made.
                if let Ok(runtime) = runtime::shared() {
                    runtime.spawn(work);
                }
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let link = self.link.clone();
        self.clean_up(async move {
            if let Err(error) = link.call(Call::Disconnect).await
                && error.kind == Kind::Delete
            {
                tracing::warn!("{error}");
            }
        });
    }
}

/// A reader, drain, transfer, upload or download in the guest.
pub struct Resource {
    owner: Arc<Owner>,
    pub link: Arc<Link>,
    pub handle: Handle,
    is_reader: bool,
}

impl Resource {
    pub async fn open(owner: &Arc<Owner>, call: Call) -> Result<Self> {
        let is_reader = matches!(call, Call::OpenQueue(_));
        let handle = owner.link.ask(call).await?;
        Ok(Self { owner: owner.clone(), link: owner.link.clone(), handle, is_reader })
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let (owner, handle, is_reader) = (self.owner.clone(), self.handle, self.is_reader);
        // These fail only if the guest is gone, and the resource with it.
        self.owner.clean_up(async move {
            if is_reader {
                let _ = owner.link.call(Call::ReaderClose(handle)).await;
            }
            let _ = owner.link.call(Call::Drop(handle)).await;
        });
    }
}
