//! The guest's standard input, whose only use is to end a `turn` when new calls are waiting.

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::Poll,
};
use tokio::io::AsyncRead;
use wasmtime_wasi::{
    async_trait,
    cli::{IsTerminal, StdinStream},
    p2::{InputStream, Pollable, StreamResult},
};

#[derive(Clone, Default)]
pub struct Doorbell(Arc<Bell>);

#[derive(Default)]
struct Bell {
    rung: AtomicBool,
    listener: AtomicWaker,
}

impl Doorbell {
    pub fn ring(&self) {
        self.0.rung.store(true, SeqCst);
        self.0.listener.wake();
    }

    /// Silences it, and says whether it had been rung.
    pub fn answer(&self) -> bool {
        self.0.rung.swap(false, SeqCst)
    }
}

#[async_trait]
impl Pollable for Doorbell {
    async fn ready(&mut self) {
        poll_fn(|cx| {
            self.0.listener.register(cx.waker());
            if self.0.rung.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }
}

impl InputStream for Doorbell {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 {
            return Ok(Bytes::new());
        }
        Ok(if self.answer() { Bytes::from_static(b"\n") } else { Bytes::new() })
    }
}

impl IsTerminal for Doorbell {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Doorbell {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}
