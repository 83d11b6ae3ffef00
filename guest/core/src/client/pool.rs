//! A flow's requests, kept as many as the limiter has use for.

use super::limiter::Limiter;
use crate::rest::Lane;
use futures_util::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use std::{
    future::poll_fn,
    task::{Context, Poll},
};

/// The limiter decides what is sent. This only keeps a flow from preparing far more than that.
pub struct Pool<'a, T> {
    limiter: &'a Limiter,
    lane: Lane,
    running: FuturesUnordered<LocalBoxFuture<'a, T>>,
}

/// What a flow should do next.
pub enum Step<T> {
    /// Take this result.
    Ended(T),
    /// Push another request.
    Room,
    /// Nothing: no request is running, and it has no more.
    Idle,
}

impl<'a, T> Pool<'a, T> {
    pub(super) fn new(limiter: &'a Limiter, lane: Lane) -> Self {
        Self { limiter, lane, running: FuturesUnordered::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.running.len() < self.limiter.fan_out(self.lane)
    }

    pub fn push(&mut self, request: impl Future<Output = T> + 'a) {
        self.running.push(Box::pin(request));
    }

    /// Advances the requests, and gives the result of one that has ended.
    pub fn poll_ended(&mut self, cx: &mut Context) -> Option<T> {
        match self.running.poll_next_unpin(cx) {
            Poll::Ready(ended) => ended,
            Poll::Pending => None,
        }
    }

    /// Waits for a result or, if the flow `has_more`, for room.
    pub async fn step(&mut self, has_more: bool) -> Step<T> {
        poll_fn(|cx| match self.poll_ended(cx) {
            Some(result) => Poll::Ready(Step::Ended(result)),
            None if has_more && self.has_room() => Poll::Ready(Step::Room),
            None if self.is_empty() => Poll::Ready(Step::Idle),
            None => Poll::Pending,
        })
        .await
    }
}
