//! The one place where a request is authorised, paced, sent, judged and repeated.
//!
//! A `Client` is what a connection's flows share: its settings, its limiter, its budget of
//! bytes, its open work and its events.

mod budget;
mod exchange;
mod explain;
mod health;
mod limiter;
mod pool;
mod retry;
#[cfg(test)]
mod tests;
mod tokens;
mod window;

pub(crate) use budget::{Budget, Reservation};
pub(crate) use exchange::Receiver;
pub use explain::{lacks_permission, service_error};
pub(crate) use pool::{Pool, Step};
pub(crate) use window::Rate;

use crate::{
    auth::{Secret, Token},
    config::Settings,
    effects::{Effects, Outgoing},
    error::{Cause, Error, Result},
    events::Events,
    rest::{Api, Endpoint, Lane, Reply, Request, Target, check_advances, push_query, xml},
    tasks::Tasks,
    time::Timestamp,
};
use azconn_wit::{Event, NamePage, Retry, redact};
use exchange::Watch;
use futures_util::future::{Either, select};
use health::Health;
use limiter::{Limiter, Permit};
use retry::{Retries, Setback};
use std::{
    cell::{Cell, RefCell},
    pin::pin,
    rc::Rc,
    time::Duration,
};
use tokens::TokenCache;

pub(crate) struct Client {
    pub effects: Rc<dyn Effects>,
    pub settings: Settings,
    pub tokens: TokenCache,
    pub limiter: Limiter,
    pub budget: Budget,
    pub tasks: Rc<Tasks>,
    pub events: Rc<Events>,
    pub closed: Cell<bool>,
    health: Health,
    /// `x-ms-date`, and the second that it is for.
    date: RefCell<Option<(Timestamp, String)>>,
}

/// A request's final error.
pub(crate) struct Failure {
    pub error: Error,
    /// An attempt may have taken effect, so a conflict could be with our own work.
    pub may_have_applied: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, may_have_applied: false }
    }
}

impl Client {
    pub fn new(effects: Rc<dyn Effects>, settings: Settings) -> Rc<Self> {
        Self::sharing(effects, settings, Rc::default(), Rc::default())
    }

    /// A client for a second account, whose work and events belong to the same connection.
    pub fn beside(&self, settings: Settings) -> Rc<Self> {
        Self::sharing(self.effects.clone(), settings, self.tasks.clone(), self.events.clone())
    }

    fn sharing(
        effects: Rc<dyn Effects>,
        settings: Settings,
        tasks: Rc<Tasks>,
        events: Rc<Events>,
    ) -> Rc<Self> {
        let limiter = Limiter::new(settings.concurrency, settings.timeout);
        let (tokens, budget, closed, health, date) = Default::default();
        Rc::new(Self { effects, settings, tokens, limiter, budget, tasks, events, closed, health, date })
    }

    pub fn now(&self) -> Duration {
        self.effects.now()
    }

    pub async fn sleep(&self, duration: Duration) {
        self.effects.sleep_until(self.now() + duration).await;
    }

    /// Lets replies and the connection's other work in, during a job that never has to wait.
    pub async fn yield_now(&self) {
        self.sleep(Duration::from_micros(1)).await;
    }

    /// The output of `work`, or `None` if that takes longer than `limit`.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(work), pin!(self.sleep(limit))).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// An empty pool, for a flow's requests of one lane.
    pub fn pool<T>(&self, lane: Lane) -> Pool<'_, T> {
        Pool::new(&self.limiter, lane)
    }

    pub async fn send(self: &Rc<Self>, request: &Request) -> Result<Reply, Failure> {
        self.fetch(request, Ok).await
    }

    /// Sends a delete. Finding nothing is a success if our own earlier attempt may be why.
    pub async fn delete(self: &Rc<Self>, request: &Request) -> Result<()> {
        match self.send(request).await {
            Err(failure) if failure.may_have_applied && failure.error.cause == Cause::NotFound => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }

    /// A page of the account's queues or containers.
    pub async fn list_account(self: &Rc<Self>, api: Api, marker: Option<String>) -> Result<NamePage> {
        let page = self
            .fetch(&Request::list_account(api, marker.as_ref()), |reply| xml::parse_names(&reply.body))
            .await?;
        check_advances(&marker, &page.next).map(|()| page)
    }

    /// Sends a request until `parse` accepts its reply.
    pub async fn fetch<T>(
        self: &Rc<Self>,
        request: &Request,
        parse: impl FnMut(Reply) -> Result<T>,
    ) -> Result<T, Failure> {
        let mut receiver = Parsed { parse, value: None };
        self.stream(request, &mut receiver).await?;
        Ok(receiver.value.expect("a receiver that succeeded has its value"))
    }

    /// Sends a request until `receiver` accepts its reply, or it is not worth repeating.
    pub async fn stream(
        self: &Rc<Self>,
        request: &Request,
        receiver: &mut dyn Receiver,
    ) -> Result<(), Failure> {
        let mut retries = Retries::new(request, self.settings.max_retries, self.settings.timeout);
        let (mut may_have_applied, mut token_refreshed) = (false, false);
        let on_long_silence = || self.health.long_silence(self.now(), request, &self.events);
        let least_patience = || self.limiter.least_patience(request.lane);
        loop {
            let fail = move |error| Failure { error, may_have_applied };
            let (permit, token) = self.admit(request).await.map_err(fail)?;
            let outgoing = self.prepare(request, token.as_deref(), true).map_err(fail)?;
            let watch = Watch::new(&*self.effects, retries.patience(), &least_patience, &on_long_silence);
            let started = self.now();
            let outcome = exchange::run(request, outgoing, watch, may_have_applied, receiver).await;
            self.learn(request, &outcome, started);
            drop(permit);
            let Err(setback) = outcome else { return Ok(()) };

            if let Some(token) = &token
                && matches!(setback, Setback::Status(Reply { status: 401, .. }))
                && self.settings.credential.login_endpoint().is_some()
                && !token_refreshed
            {
                self.tokens.reject(token);
                token_refreshed = true;
                continue;
            }
            may_have_applied |= setback.may_have_applied();
            let Some(pause) = retries.pause(&setback, self.health.has_answered(), self.effects.random())
            else {
                let service_time = if let Setback::Status(reply) = &setback { reply.date() } else { None };
                let mut error = explain::setback(self, request, setback, token.as_deref());
                error.service_time = service_time.map(Timestamp::from);
                return Err(Failure { error, may_have_applied });
            };
            self.events.emit(Event::Retry(Retry {
                subject: redact(&request.subject),
                reason: setback.reason(),
                attempt: retries.failures(),
                pause_ms: pause.as_millis() as u32,
            }));
            let _backing_off = self.limiter.back_off(request.lane);
            self.sleep(pause).await;
        }
    }

    /// Waits for the limiter, with a token that is still good then. A login needs the
    /// limiter too, so no request keeps its place there while it waits for one.
    async fn admit(self: &Rc<Self>, request: &Request) -> Result<(Permit<'_>, Option<Token>)> {
        loop {
            let token = match request.target {
                Target::Storage(_) => self.tokens.get(self).await?,
                Target::Login(_) => None,
            };
            let permit = self.limiter.acquire(request.lane).await;
            if self.closed.get() {
                return Err(Error::from(azconn_wit::Error::closed()).during(request.kind));
            }
            if token.as_ref().is_none_or(|token| self.tokens.is_current(token, self.now())) {
                return Ok((permit, token));
            }
        }
    }

    pub fn endpoint<'a>(&'a self, request: &'a Request) -> Result<&'a Endpoint> {
        match &request.target {
            Target::Storage(api) => self.settings.endpoint(*api),
            Target::Login(endpoint) => Ok(endpoint),
        }
    }

    /// Dates and authorises a request. The parts of a batch go without a version.
    pub fn prepare<'a>(
        &'a self,
        request: &'a Request,
        token: Option<&Secret>,
        versioned: bool,
    ) -> Result<Outgoing<'a>> {
        let endpoint = self.endpoint(request)?;
        let mut target = String::with_capacity(192);
        target.extend([endpoint.base_for(&request.path, self.settings.account.as_deref()), &request.path]);
        if target.is_empty() {
            target.push('/');
        }
        let mut headers = Vec::with_capacity(request.headers.len() + 4);
        headers.extend_from_slice(&request.headers);
        if matches!(request.method, "PUT" | "POST" | "PATCH") {
            headers.push(("content-length".to_owned(), request.body.len().to_string().into_bytes()));
        }
        if let Target::Storage(_) = request.target {
            headers.push(("x-ms-date".to_owned(), self.date()));
            if versioned {
                headers.push(("x-ms-version".to_owned(), self.settings.api_version.clone().into_bytes()));
            }
            self.settings.credential.sign(request, &mut target, &mut headers, token);
        }
        if !request.query.is_empty() && !target.contains('?') {
            target.push('?');
        }
        for (name, value) in &request.query {
            push_query(&mut target, name, value);
        }
        Ok(Outgoing {
            method: request.method,
            https: endpoint.https,
            authority: &endpoint.authority,
            path_and_query: target,
            headers,
            body_length: request.body.len(),
        })
    }

    fn date(&self) -> Vec<u8> {
        let now = Timestamp::from(self.effects.wall_clock());
        let mut date = self.date.borrow_mut();
        date.take_if(|(second, _)| *second != now);
        let (_, text) = date.get_or_insert_with(|| (now, now.to_http_date()));
        text.clone().into_bytes()
    }

    fn learn(&self, request: &Request, outcome: &Result<(), Setback>, started: Duration) {
        let now = self.now();
        if let Target::Storage(_) = request.target {
            self.health.record(now, outcome.as_ref().err(), &self.events);
        }
        match (outcome, request.weight) {
            (Ok(()), Some(weight)) => self.limiter.succeeded(request.lane, now, now - started, weight),
            (Err(setback), Some(_)) if setback.is_congestion() => self.limiter.refused(request.lane, now),
            _ => {}
        }
    }
}

struct Parsed<T, F> {
    parse: F,
    value: Option<T>,
}

impl<T, F: FnMut(Reply) -> Result<T>> Receiver for Parsed<T, F> {
    fn end(&mut self, reply: Reply) -> Result<()> {
        self.value = Some((self.parse)(reply)?);
        Ok(())
    }
}
