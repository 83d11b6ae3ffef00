//! Carrying requests to the service and replies back, or failing to.

use super::{Attempt, Fault, Process, Sabotage, World, process::Signal};
use azconn_core::effects::{self, Exchange, Headers, Outgoing};
use azconn_fake::Endpoint;
use bytes::Bytes;
use http::{Request, Response};
use std::{
    cell::Cell,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

const PIECE: usize = 128 << 10;

/// A request that stalled on its way, and may yet arrive.
pub(super) type Stalled = (Rc<Attempt>, Request<Bytes>);

/// Holds a connection to its `concurrency`.
pub(super) struct Gauge {
    pub cap: Option<u32>,
    pub in_flight: Cell<u32>,
}

struct Connection {
    process: Process,
    gauge: Rc<Gauge>,
    attempt: Rc<Attempt>,
    /// Until its body is whole.
    request: Option<Request<Vec<u8>>>,
    body_length: usize,
    read: usize,
    /// The link is busy until this is raised.
    link: Option<Rc<Signal>>,
}

pub(super) fn send(process: &Process, gauge: &Rc<Gauge>, outgoing: &Outgoing) -> Box<dyn Exchange> {
    let world = &process.world;
    process.log(|| format!("send {} {}", outgoing.method, outgoing.path_and_query));
    gauge.in_flight.update(|count| count + 1);
    let is_within_cap = gauge.cap.is_none_or(|cap| gauge.in_flight.get() <= cap);
    check!(is_within_cap, "more requests are in flight than the cap: {:?}", gauge.cap);

    let endpoint = Endpoint::of_host(outgoing.authority);
    let mut attempt = Attempt::new(endpoint, outgoing.method, outgoing.path_and_query.clone());
    // Only objects have checksums, so nothing could tell that another body had changed.
    let is_checked = outgoing.headers.iter().any(|(name, _)| name == "x-ms-content-crc64");
    attempt.fault = world
        .request_fault(&attempt)
        .filter(|fault| *fault != Fault::CorruptRequest || (is_checked && outgoing.body_length > 0));
    if let Some(fault) = attempt.fault {
        world.record(fault);
    }
    if world.options.sabotage == Some(Sabotage::ReuseOldReceipt) {
        reuse_receipt(process, &mut attempt);
    }
    let request = Request::builder().method(outgoing.method).uri(&attempt.target);
    let request =
        outgoing.headers.iter().fold(request, |request, (name, value)| request.header(name, &**value));
    let body_length = outgoing.body_length as usize;
    let request = Some(request.body(Vec::with_capacity(body_length)).expect("the core sends valid HTTP"));
    let attempt = Rc::new(attempt);
    process.state.attempts.borrow_mut().push(attempt.clone());
    let (process, gauge) = (process.clone(), gauge.clone());
    let mut connection = Connection { process, gauge, attempt, request, body_length, read: 0, link: None };
    connection.depart_if_whole();
    Box::new(connection)
}

fn reuse_receipt(process: &Process, attempt: &mut Attempt) {
    let attempts = process.state.attempts.borrow();
    let earlier: Vec<_> = attempts.iter().filter(|earlier| earlier.path() == attempt.path()).collect();
    if let [first] = earlier[..]
        && let Some((new, old)) = attempt.parameter("popreceipt").zip(first.parameter("popreceipt"))
    {
        attempt.target = attempt.target.replace(new, old);
    }
}

fn show_first_bodies(process: &Process, attempt: &Attempt, reply: &mut Response<Bytes>) {
    let attempts = process.state.attempts.borrow();
    let heard = attempts.iter().filter(|earlier| earlier.was_heard.get());
    let earlier: Vec<_> = heard.flat_map(|earlier| earlier.received()).collect();
    for (id, text) in attempt.received() {
        if let Some((_, first)) = earlier.iter().find(|(earlier_id, _)| *earlier_id == id) {
            *reply.body_mut() = String::from_utf8_lossy(reply.body()).replace(text, first).into();
        }
    }
}

impl Connection {
    fn depart_if_whole(&mut self) {
        let Some(mut request) = self.request.take_if(|request| request.body().len() == self.body_length)
        else {
            return;
        };
        let world = &self.process.world;
        if self.attempt.fault == Some(Fault::CorruptRequest) {
            request.body_mut()[world.below(self.body_length)] ^= 1;
        }
        let (process, attempt, request) =
            (self.process.clone(), self.attempt.clone(), request.map(Bytes::from));
        world.after(world.trip(attempt.fault == Some(Fault::LateRequest)), move |world| {
            if matches!(attempt.fault, Some(Fault::StallBeforeEffect | Fault::StalledRenewal)) {
                return world.stalled.borrow_mut().push((attempt, request));
            }
            world.perhaps_revive_one();
            let mut answer = world.answer(&attempt, request);
            if let (Some(Sabotage::IgnoreNewBody), Some(reply)) = (world.options.sabotage, &mut answer) {
                show_first_bodies(&process, &attempt, reply);
            }
            if attempt.fault != Some(Fault::StallAfterEffect) {
                world.after(world.trip(attempt.fault == Some(Fault::LateReply)), move |_| {
                    attempt.answer.get_or_init(|| answer);
                    attempt.answered.raise();
                });
            }
        });
    }

    fn poll_link(&self, cx: &Context) -> Poll<()> {
        self.link.as_ref().map_or(Poll::Ready(()), |link| link.poll(cx))
    }

    fn occupy_link(&mut self, bytes: usize) {
        let link = self.link.insert(Rc::default()).clone();
        let time = Duration::from_secs_f64(bytes as f64 / self.process.world.bytes_per_second);
        self.process.world.after(time, move |_| link.raise());
    }

    fn reply(&self) -> &Response<Bytes> {
        self.attempt.answer.get().and_then(Option::as_ref).expect("the core waits for the status first")
    }

    fn mark_heard(&self) {
        let is_own = self.attempt.reply.get().is_some_and(|own| {
            let answer = self.reply();
            (own.status(), own.body().as_ptr_range()) == (answer.status(), answer.body().as_ptr_range())
        });
        self.attempt.was_heard.set(is_own);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gauge.in_flight.update(|count| count - 1);
    }
}

impl Exchange for Connection {
    fn poll_write(&mut self, cx: &mut Context, bytes: &[u8]) -> Poll<Option<usize>> {
        ready!(self.poll_link(cx));
        let piece = &bytes[..bytes.len().min(PIECE)];
        self.request.as_mut().expect("the body is as long as was stated").body_mut().extend_from_slice(piece);
        self.depart_if_whole();
        if self.request.is_some() {
            self.occupy_link(piece.len());
        }
        Poll::Ready(Some(piece.len()))
    }

    fn poll_status(&mut self, cx: &mut Context) -> Poll<Result<u16, effects::Fault>> {
        ready!(self.attempt.answered.poll(cx));
        Poll::Ready(match (self.attempt.answer.get().and_then(Option::as_ref), self.attempt.fault) {
            (Some(reply), _) => {
                if reply.status() == 204 {
                    self.mark_heard();
                }
                Ok(reply.status().as_u16())
            }
            (None, Some(Fault::Unreachable | Fault::Outage)) => {
                Err(effects::Fault::Unreachable("refused".into()))
            }
            (None, _) => Err(effects::Fault::Interrupted("reset".into())),
        })
    }

    fn headers(&self) -> Headers {
        self.reply()
            .headers()
            .iter()
            .map(|(name, value)| (name.as_str().into(), value.as_bytes().into()))
            .collect()
    }

    fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Option<Vec<u8>>, effects::Fault>> {
        ready!(self.poll_link(cx));
        let rest = &self.reply().body()[self.read..];
        let piece = rest[..rest.len().min(PIECE)].to_vec();
        self.read += piece.len();
        if piece.len() == PIECE {
            self.occupy_link(PIECE);
        }
        match self.attempt.fault {
            _ if !piece.is_empty() => Poll::Ready(Ok(Some(piece))),
            Some(Fault::StallInBody) => Poll::Pending,
            Some(Fault::ResetInBody) => Poll::Ready(Err(effects::Fault::Interrupted("reset".into()))),
            _ => {
                self.mark_heard();
                Poll::Ready(Ok(None))
            }
        }
    }
}

impl World {
    fn trip(&self, is_late: bool) -> Duration {
        let spread = if is_late { self.pick(&[1.0, 10.0, 150.0]) } else { self.latency.get() };
        Duration::from_secs_f64(self.latency.get() / 2.0) + self.up_to(spread)
    }

    /// Applies a request unless its fault prevents that, and gives what goes back.
    fn answer(&self, attempt: &Attempt, request: Request<Bytes>) -> Option<Response<Bytes>> {
        let failure = |status: u16, code: &str| {
            Response::builder().status(status).header("x-ms-error-code", code).body(Bytes::new()).ok()
        };
        match attempt.fault {
            Some(Fault::Unreachable | Fault::Outage | Fault::ResetBeforeEffect) => return None,
            Some(Fault::Status500BeforeEffect) => return failure(500, "InternalError"),
            Some(Fault::Status503Busy) => return failure(503, "ServerBusy"),
            Some(Fault::RefusedRenewal) => return failure(403, "AuthorizationPermissionMismatch"),
            Some(Fault::Firewall) => return failure(403, "AuthorizationFailure"),
            Some(Fault::RejectedSignature) => return failure(403, "AuthenticationFailed"),
            Some(Fault::ExpiredToken) => return failure(401, "InvalidAuthenticationInfo"),
            _ => {}
        }
        // A listing has no checksum, so only TLS keeps its bits from changing.
        let is_listing = attempt.parameter("comp") == Some("list");
        let is_object = attempt.endpoint == Endpoint::Blob && attempt.method == "GET" && !is_listing;
        let mut reply = self.serve(attempt, request);
        let length = reply.body().len();
        match attempt.fault {
            Some(Fault::ResetAfterEffect) => return None,
            Some(Fault::Status500AfterEffect) => return failure(500, "OperationTimedOut"),
            Some(Fault::Status503AfterEffect) => return failure(503, "GatewayFailed"),
            _ if length == 0 => {}
            Some(Fault::ResetInBody | Fault::StallInBody | Fault::TruncatedReply) => {
                reply.body_mut().truncate(self.below(length));
            }
            Some(Fault::CorruptReply) if is_object => {
                let mut bytes = reply.body().to_vec();
                bytes[self.below(length)] ^= 1 << self.below(8);
                *reply.body_mut() = bytes.into();
            }
            Some(Fault::CorruptReply) => *reply.body_mut() = "<html><body>Log in</body></html>".into(),
            _ => {}
        }
        Some(reply)
    }

    fn perhaps_revive_one(&self) {
        let waiting = self.stalled.borrow().len();
        if waiting > 0 && self.is_stormy() {
            let index = self.below(waiting + 4);
            if index < waiting {
                self.revive(index);
            }
        }
    }

    /// Lets every request that stalled on its way arrive now.
    pub fn revive_stalled(&self) {
        while !self.stalled.borrow().is_empty() {
            self.revive(0);
        }
    }

    fn revive(&self, index: usize) {
        let (attempt, request) = self.stalled.borrow_mut().remove(index);
        self.record(Fault::RevivedRequest);
        self.serve(&attempt, request);
    }

    fn serve(&self, attempt: &Attempt, mut request: Request<Bytes>) -> Response<Bytes> {
        for watcher in &self.watchers.borrow().before {
            watcher(self, attempt);
        }
        let mut service = self.service.borrow_mut();
        if let Some(message) =
            attempt.message_id().and_then(|id| service.queues.get(attempt.parent())?.get(id))
        {
            attempt.found.get_or_init(|| message.clone());
        }
        let drops_pin = self.options.sabotage == Some(Sabotage::DropEtagPin);
        let pin = if drops_pin { request.headers_mut().remove("if-match") } else { None };
        let mut reply = service.handle(self.now(), attempt.endpoint, &request);
        drop(service);
        if let Some(pin) = pin {
            reply.headers_mut().insert("etag", pin);
        }
        attempt.served_at.set(self.now());
        attempt.reply.get_or_init(|| reply.clone());
        self.log(|| {
            let ids: Vec<_> = attempt.received().iter().map(|(id, _)| &id[..8]).collect();
            format!("  served {} {} {} {ids:?}", reply.status().as_u16(), attempt.method, attempt.target)
        });
        for watcher in &self.watchers.borrow().after {
            watcher(self, attempt);
        }
        reply
    }
}
