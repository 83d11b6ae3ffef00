//! Work that goes on whichever call is running.

use super::{FutureSet, Signal};
use futures_util::future::LocalBoxFuture;
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
};

/// A connection's open work.
#[derive(Default)]
pub struct Tasks(FutureSet<()>);

/// Await it for its output. Dropping it cancels the work at once.
pub struct Task<T>(Rc<Slot<T>>);

struct Slot<T> {
    work: RefCell<Option<LocalBoxFuture<'static, T>>>,
    output: Cell<Option<T>>,
    ended: Signal,
    dropped: Signal,
}

impl Tasks {
    pub fn spawn<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> Task<T> {
        let work: LocalBoxFuture<T> = Box::pin(work);
        let (output, ended, dropped) = Default::default();
        let slot = Rc::new(Slot { work: RefCell::new(Some(work)), output, ended, dropped });
        // Only the `Task` keeps the work alive.
        let weak = Rc::downgrade(&slot);
        self.0.push(poll_fn(move |cx| match weak.upgrade() {
            Some(slot) => slot.advance(cx),
            None => Poll::Ready(()),
        }));
        Task(slot)
    }

    /// Advances every task that can go on.
    pub fn advance(&self, cx: &mut Context) {
        self.0.poll_ended(cx);
    }
}

impl<T> Slot<T> {
    fn advance(&self, cx: &mut Context) -> Poll<()> {
        self.dropped.watch(cx);
        let mut work = self.work.borrow_mut();
        if let Some(future) = work.as_mut() {
            self.output.set(Some(std::task::ready!(future.as_mut().poll(cx))));
            *work = None;
            self.ended.notify();
        }
        Poll::Ready(())
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        self.dropped.notify();
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<T> {
        match self.0.output.take() {
            Some(output) => Poll::Ready(output),
            None => {
                self.0.ended.watch(cx);
                Poll::Pending
            }
        }
    }
}
