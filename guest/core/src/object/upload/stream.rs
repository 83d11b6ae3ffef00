//! An object that its caller writes in chunks.

use super::{
    Put,
    content::{Content, Cut, Cutter, NextBlock},
};
use crate::{
    error::{Cause, Error, Kind, Result, refuse_given},
    object::{Objects, Transfer},
    tasks::Signal,
};
use azconn_wit::{ObjectInfo, PutOptions};
use futures_util::future::{Either, select};
use std::{cell::Cell, pin::pin, rc::Rc};

/// An error ends it for good, so an object with a hole is never stored.
pub struct Upload {
    stream: Rc<Stream>,
    transfer: Transfer,
}

#[derive(Default)]
struct Stream {
    cutter: Cutter,
    has_ended: Cell<bool>,
    /// The bytes in blocks that the service has not yet answered for.
    in_flight: Cell<u64>,
    /// For the flow, which waits for the caller.
    fed: Signal,
    /// For the caller, who waits for the flow.
    drained: Signal,
}

impl Objects {
    pub fn open_upload(&self, options: &PutOptions) -> Result<Upload> {
        let given = [("file", options.file.is_some()), ("growing", options.growing == Some(true))];
        refuse_given(&given, "an upload takes its content in chunks, and `put-object` takes a file")?;
        let stream = Rc::<Stream>::default();
        Ok(Upload { transfer: Put::new(self, options, None)?.start(stream.clone()), stream })
    }
}

impl Upload {
    /// Overlapping writes take effect in the order of their calls.
    pub async fn write(&self, bytes: Vec<u8>) -> Result<()> {
        self.check_open()?;
        self.stream.cutter.push(bytes);
        self.stream.fed.notify();
        self.wait_until(|stream| stream.cutter.is_hungry()).await
    }

    pub async fn flush(&self) -> Result<()> {
        self.check_open()?;
        self.wait_until(|stream| stream.cutter.is_hungry() && stream.in_flight.get() == 0).await
    }

    pub async fn finish(&self) -> Result<ObjectInfo> {
        self.check_open()?;
        self.stream.has_ended.set(true);
        self.stream.fed.notify();
        self.transfer.complete().await
    }

    pub async fn cancel(&self) {
        let cancelled = Error::new(Kind::Write, Cause::Closed, "the upload was cancelled; open another");
        self.transfer.end_with(cancelled).await;
    }

    fn check_open(&self) -> Result<()> {
        if let Some(Err(error)) = self.transfer.outcome() {
            return Err(error.clone());
        }
        if self.stream.has_ended.get() {
            return Err(Error::new(Kind::Write, Cause::Closed, "the upload is finished; open another"));
        }
        Ok(())
    }

    async fn wait_until(&self, condition: impl Fn(&Stream) -> bool) -> Result<()> {
        let met = self.stream.drained.until(|| condition(&self.stream));
        match select(pin!(self.transfer.complete()), pin!(met)).await {
            Either::Left((outcome, _)) => outcome.map(drop),
            Either::Right(_) => Ok(()),
        }
    }
}

impl Content for Stream {
    fn size(&self) -> Option<u64> {
        None
    }

    fn next(&self, cut: Cut) -> NextBlock<'_> {
        Box::pin(self.fed.find(move || {
            let block = self.cutter.cut(cut, self.has_ended.get());
            if let Some(Ok(block)) = &block {
                self.in_flight.set(self.in_flight.get() + block.len());
            }
            self.drained.notify();
            block
        }))
    }

    fn rewind(&self) {
        self.cutter.rewind();
        self.in_flight.set(0);
    }

    fn accepted(&self, length: u64) {
        self.cutter.accepted();
        self.in_flight.set(self.in_flight.get() - length);
        self.drained.notify();
    }

    fn may_be_cut_short(&self) -> bool {
        true
    }
}
