//! What callers share with a connection's driver.

use super::{events::Events, seat::Seat};
use crate::{
    lock, runtime,
    sandbox::{Doorbell, Interrupter},
};
use azconn_wit::{Answer, Call, Error, Result};
use futures_channel::oneshot::{self, Receiver, Sender};
use futures_util::{FutureExt, future::maybe_done};
use std::{mem, pin::pin, sync::Mutex};

/// Where a call's answer goes.
pub type Reply = Sender<Result<Answer>>;

#[derive(Default)]
pub struct Link {
    mailbox: Mutex<Mailbox>,
    pub doorbell: Doorbell,
    pub interrupter: Interrupter,
    pub events: Events,
    pub seat: Seat,
}

#[derive(Default)]
struct Mailbox {
    calls: Vec<(Call, Reply)>,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    Open,
    /// From the moment that `disconnect` is asked for.
    Disconnected,
    /// The guest trapped, or was interrupted.
    Stopped(Error),
}

impl Link {
    /// Makes a call, whose answer is of the type `T`.
    pub async fn ask<T: TryFrom<Answer, Error = Error>>(&self, call: Call) -> Result<T> {
        self.call(call).await?.try_into()
    }

    pub async fn call(&self, call: Call) -> Result<Answer> {
        let mut awaited = Awaited { link: self, answer: self.post(call)? };
        // The reply is dropped unsent if the driver ends first.
        (&mut awaited.answer).await.unwrap_or_else(|_| Err(self.why_ended()))
    }

    /// Blocks until `work` is done, which may wait for nothing but calls on this connection.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.check_may_block()?;
        let mut work = pin!(maybe_done(work));
        // Running the guest here saves two changes of thread. Tokio forbids it within one of its runtimes.
        if tokio::runtime::Handle::try_current().is_err()
            && let Some(driver) = self.seat.try_take()
        {
            driver.run_while(self, |_| work.as_mut().now_or_never().is_none());
        }
        runtime::block_on(work.as_mut());
        work.take_output().unwrap_or_else(|| Err(self.why_ended()))
    }

    pub fn check_may_block(&self) -> Result<()> {
        if self.seat.is_taken_here() {
            return Err(Error::invalid(
                "an `on_event` callback cannot wait for its own connection; make the call from another thread",
            ));
        }
        Ok(())
    }

    /// Drops a resource that nobody is waiting for.
    pub fn discard(&self, unwanted: Result<Answer>) {
        if let Ok(Answer::Handle(handle)) = unwanted {
            let _ = self.post(Call::Drop(handle));
        }
    }

    fn post(&self, call: Call) -> Result<Receiver<Result<Answer>>> {
        let mut mailbox = lock(&self.mailbox);
        match (&mailbox.phase, &call) {
            (Phase::Open, Call::Disconnect) => mailbox.phase = Phase::Disconnected,
            (Phase::Open, _) => {}
            (Phase::Disconnected, Call::Disconnect) => return Err(Error::already_disconnected()),
            (Phase::Disconnected, _) => return Err(Error::closed()),
            (Phase::Stopped(error), _) => return Err(error.clone()),
        }
        let (reply, answer) = oneshot::channel();
        mailbox.calls.push((call, reply));
        drop(mailbox);
        self.doorbell.ring();
        self.seat.wake();
        Ok(answer)
    }

    pub fn has_calls(&self) -> bool {
        !lock(&self.mailbox).calls.is_empty()
    }

    /// The calls posted since last time, in order.
    pub fn take_calls(&self) -> Vec<(Call, Reply)> {
        // First, so that a call which comes too late for this round leaves the bell ringing.
        self.doorbell.answer();
        mem::take(&mut lock(&self.mailbox).calls)
    }

    /// Fails the calls that were not yet taken, and all later ones.
    pub fn stop(&self, error: Error) {
        let mut mailbox = lock(&self.mailbox);
        mailbox.phase = Phase::Stopped(error);
        mailbox.calls.clear();
    }

    fn why_ended(&self) -> Error {
        match &lock(&self.mailbox).phase {
            Phase::Stopped(error) => error.clone(),
            Phase::Open | Phase::Disconnected => Error::closed(),
        }
    }
}

/// An answer to come. If the caller gives up on it, a resource that it names must not run on unseen.
struct Awaited<'a> {
    link: &'a Link,
    answer: Receiver<Result<Answer>>,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.answer.close();
        if let Ok(Some(unwanted)) = self.answer.try_recv() {
            self.link.discard(unwanted);
        }
    }
}
