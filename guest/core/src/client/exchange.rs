//! Moving one request and its reply, for as long as there is progress.

use super::retry::Setback;
use crate::{
    disk,
    effects::{Effects, Exchange, Outgoing},
    error::{Cause, Error, Kind, Result},
    rest::{Body, Reply, Request},
};
use futures_util::{FutureExt, future::LocalBoxFuture};
use std::{
    borrow::Cow,
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

const MAX_ERROR_REPLY: usize = 64 << 10;
/// The timeout is counted in ticks. The guest stands still between calls, and such a pause costs only one.
const MIN_TICKS: u32 = 4;
const MAX_TICK: Duration = Duration::from_millis(2500);
/// A request that has made no progress for this long is reported.
pub const LONG_SILENCE: Duration = Duration::from_secs(10);

/// Takes a successful reply. An error whose cause is `Corrupt` has the request repeated, from `begin`.
pub trait Receiver {
    fn begin(&mut self, _head: &Reply) -> Result<()> {
        Ok(())
    }

    fn chunk(&mut self, reply: &mut Reply, bytes: Vec<u8>) -> Result<()> {
        if reply.body.is_empty() {
            reply.body = bytes;
        } else {
            reply.body.extend(bytes);
        }
        Ok(())
    }

    fn end(&mut self, reply: Reply) -> Result<()>;
}

pub async fn run(
    request: &Request,
    outgoing: Outgoing<'_>,
    mut watch: Watch<'_>,
    repeated: bool,
    receiver: &mut dyn Receiver,
) -> Result<(), Setback> {
    let mut exchange = watch.effects.send(outgoing).map_err(Setback::Network)?;
    let status = match write_body(&mut *exchange, &request.body, &mut watch).await? {
        Some(early) => early,
        None => watch.wait(|cx| exchange.poll_status(cx)).await?.map_err(Setback::Network)?,
    };
    let succeeded = request.expected.contains(&status);
    let headers = if request.needs_headers || !succeeded { exchange.headers() } else { Vec::new() };
    let mut reply = Reply { status, headers, body: Vec::new(), repeated };
    let has_body = request.method != "HEAD" && !matches!(status, 204 | 304);

    if !succeeded {
        while has_body
            && reply.body.len() < MAX_ERROR_REPLY
            && let Ok(Ok(Some(bytes))) = watch.wait(|cx| exchange.poll_read(cx)).await
        {
            reply.body.extend(bytes);
        }
        return Err(Setback::Status(reply));
    }
    receiver.begin(&reply).map_err(Setback::Local)?;
    if let Some(announced) =
        reply.header("content-length").filter(|_| has_body).and_then(|length| length.parse().ok())
    {
        check_size(request, announced)?;
    }
    while has_body
        && let Some(bytes) = watch.wait(|cx| exchange.poll_read(cx)).await?.map_err(Setback::Network)?
    {
        check_size(request, (reply.body.len() + bytes.len()) as u64)?;
        receiver.chunk(&mut reply, bytes).map_err(Setback::Local)?;
    }
    receiver.end(reply).map_err(Setback::Local)
}

fn check_size(request: &Request, size: u64) -> Result<(), Setback> {
    if size <= request.max_reply as u64 {
        return Ok(());
    }
    let message = format!(
        "the reply is over {} MiB, more than Azure sends; check the endpoint and the proxy",
        request.max_reply >> 20
    );
    Err(Setback::Local(Error::new(request.kind, Cause::TooLarge, message)))
}

/// Returns the status if it comes before the body has gone, as a refusal's may.
async fn write_body(
    exchange: &mut dyn Exchange,
    body: &Body,
    watch: &mut Watch<'_>,
) -> Result<Option<u16>, Setback> {
    let started = watch.effects.now();
    let mut sent = 0;
    while sent < body.len() {
        let piece = next_piece(body, sent).map_err(Setback::Local)?;
        let mut rest = &piece[..];
        while !rest.is_empty() {
            // Some hosts never make the body writable after a refusal, so watch for the reply too.
            let step = watch.wait(|cx| match exchange.poll_write(cx, rest) {
                Poll::Ready(taken) => Poll::Ready(Ok(taken)),
                Poll::Pending => exchange.poll_status(cx).map(Err),
            });
            match step.await? {
                Ok(Some(taken)) => rest = &rest[taken..],
                Ok(None) => return Ok(None),
                Err(status) => return status.map(Some).map_err(Setback::Network),
            }
        }
        sent += piece.len() as u64;
    }
    // The end of a body drains from socket buffers unseen, and slowly if the rest went slowly.
    watch.grace += watch.effects.now() - started;
    Ok(None)
}

fn next_piece(body: &Body, sent: u64) -> Result<Cow<'_, [u8]>> {
    match body {
        Body::Empty => Ok(Cow::Borrowed(&[])),
        Body::Memory(bytes, range) => Ok(Cow::Borrowed(&bytes[range.clone()])),
        Body::File(file, range) => match disk::read_some(&**file, range.start + sent, body.len() - sent) {
            Ok(piece) if piece.is_empty() => {
                Err(Error::new(Kind::Write, Cause::Changed, "the source file shrank"))
            }
            piece => piece.map(Cow::Owned).map_err(|error| error.at(Kind::Write, "being uploaded")),
        },
    }
}

/// Ends a wait in which nothing has moved for too long.
pub struct Watch<'a> {
    effects: &'a dyn Effects,
    patience: Duration,
    /// Asked once the patience has run out, since only by then may other replies have proved slow too.
    least_patience: &'a dyn Fn() -> Duration,
    on_long_silence: &'a dyn Fn(),
    timer: Option<LocalBoxFuture<'static, ()>>,
    /// The ticks that have ended since the last progress.
    silence: Duration,
    /// Silence that does not count.
    grace: Duration,
}

impl<'a> Watch<'a> {
    pub fn new(
        effects: &'a dyn Effects,
        patience: Duration,
        least_patience: &'a dyn Fn() -> Duration,
        on_long_silence: &'a dyn Fn(),
    ) -> Self {
        Self {
            effects,
            patience,
            least_patience,
            on_long_silence,
            timer: None,
            silence: Duration::ZERO,
            grace: Duration::ZERO,
        }
    }

    async fn wait<T>(&mut self, mut poll: impl FnMut(&mut Context) -> Poll<T>) -> Result<T, Setback> {
        poll_fn(|cx| {
            let Poll::Ready(value) = poll(cx) else {
                return self.poll_expired(cx).map(|()| Err(Setback::Stalled));
            };
            self.silence = Duration::ZERO;
            // The tick under way began before this progress.
            self.grace = if self.timer.is_some() { self.tick() } else { Duration::ZERO };
            Poll::Ready(Ok(value))
        })
        .await
    }

    fn poll_expired(&mut self, cx: &mut Context) -> Poll<()> {
        while self.silence < self.patience + self.grace || self.silence < (self.least_patience)() {
            if self.timer.is_none() {
                self.timer = Some(self.effects.sleep_until(self.effects.now() + self.tick()));
            }
            if let Some(timer) = &mut self.timer {
                std::task::ready!(timer.poll_unpin(cx));
            }
            self.timer = None;
            let was_short = self.silence < LONG_SILENCE + self.grace;
            self.silence += self.tick();
            if was_short && self.silence >= LONG_SILENCE + self.grace {
                (self.on_long_silence)();
            }
        }
        Poll::Ready(())
    }

    fn tick(&self) -> Duration {
        MAX_TICK.min(self.patience / MIN_TICKS)
    }
}
