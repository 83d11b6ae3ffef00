//! Futures that one party adds and another polls.

use super::Signal;
use futures_util::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use std::{
    cell::RefCell,
    task::{Context, Poll},
};

pub struct FutureSet<T> {
    running: RefCell<FuturesUnordered<LocalBoxFuture<'static, T>>>,
    /// Apart from those running, because one of them may add another while it is polled.
    added: RefCell<Vec<LocalBoxFuture<'static, T>>>,
    grew: Signal,
}

impl<T> Default for FutureSet<T> {
    fn default() -> Self {
        Self { running: RefCell::default(), added: RefCell::default(), grew: Signal::default() }
    }
}

impl<T> FutureSet<T> {
    pub fn push(&self, future: impl Future<Output = T> + 'static) {
        self.added.borrow_mut().push(Box::pin(future));
        self.grew.notify();
    }

    /// Advances the futures, and gives the outputs of those that have ended.
    pub fn poll_ended(&self, cx: &mut Context) -> Vec<T> {
        self.grew.watch(cx);
        let mut running = self.running.borrow_mut();
        running.extend(self.added.take());
        let mut ended = Vec::new();
        while let Poll::Ready(Some(output)) = running.poll_next_unpin(cx) {
            ended.push(output);
        }
        ended
    }
}
