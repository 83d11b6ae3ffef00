//! Waiting for shared state to change.

use std::{
    cell::RefCell,
    future::poll_fn,
    task::{Context, Poll, Waker},
};

/// Whoever changes the state calls [`Signal::notify`], and those who wait then look again.
#[derive(Default)]
pub struct Signal {
    waiting: RefCell<Vec<Waker>>,
}

impl Signal {
    pub fn notify(&self) {
        self.waiting.borrow_mut().drain(..).for_each(Waker::wake);
    }

    /// Has this task woken at the next change.
    pub fn watch(&self, cx: &Context) {
        let mut waiting = self.waiting.borrow_mut();
        if !waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
            waiting.push(cx.waker().clone());
        }
    }

    /// Waits until `look` finds something.
    pub async fn find<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        poll_fn(|cx| match look() {
            Some(found) => Poll::Ready(found),
            None => {
                self.watch(cx);
                Poll::Pending
            }
        })
        .await
    }

    pub async fn until(&self, mut condition: impl FnMut() -> bool) {
        self.find(|| condition().then_some(())).await;
    }
}
