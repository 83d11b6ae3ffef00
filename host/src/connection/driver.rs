//! Running a connection's guest.
//!
//! While any call or resource is open, one thread is inside the guest's `turn`, so leases are renewed and
//! transfers move between calls. That is the connection's own thread, except that a blocking call which
//! finds the driver at rest runs it by itself until it has its answer.

use super::{
    link::{Link, Reply},
    spelling::{answer_in_rust, event_in_rust, in_rust},
};
use crate::{
    runtime,
    sandbox::{Blueprint, Instance},
};
use azconn_wit::{Answer, Call, Cause, Error, Handle, Kind, Result};
use futures_channel::oneshot;
use std::{
    collections::{HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Duration,
};

/// How long calls that were under way at a `disconnect` have to give their own answers.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

pub struct Driver {
    instance: Instance,
    /// The calls that the guest has started, by number.
    waiting: HashMap<u32, Reply>,
    last_number: u32,
    resources: HashSet<Handle>,
    disconnect: Option<Disconnect>,
}

/// Its answer is held back until the instance is gone, so that the caller finds its files closed.
struct Disconnect {
    number: u32,
    reply: Reply,
    answer: Option<Result<Answer>>,
}

/// Starts the connection's thread, and waits until its guest has connected.
pub async fn start(blueprint: Blueprint, link: Arc<Link>) -> Result<()> {
    let (connected, outcome) = oneshot::channel();
    let work = move || {
        let has_work = |driver: &Driver| driver.has_work(&link);
        // If the caller has given up meanwhile, it has sent a disconnect.
        let _ = connected.send(connect(blueprint, &link));
        while let Some(driver) = link.seat.take_when(has_work) {
            driver.run_while(&link, has_work);
        }
    };
    let thread = thread::Builder::new().name("azconn-guest".to_owned());
    thread.spawn(work).map_err(|error| runtime::no_thread(&error))?;
    outcome.await.unwrap_or_else(|_| Err(panicked()))
}

fn connect(blueprint: Blueprint, link: &Link) -> Result<()> {
    let connecting = Instance::connect(blueprint, link.doorbell.clone(), link.interrupter.clone());
    let instance = run(connecting).map_err(in_rust).inspect_err(|_| link.seat.end())?;
    let (waiting, resources) = (HashMap::new(), HashSet::new());
    let driver = Driver { instance, waiting, last_number: 0, resources, disconnect: None };
    link.seat.put_back(Box::new(driver), |driver| driver.has_work(link));
    Ok(())
}

/// Runs the guest on this thread, which must be in no async task. A panic ends only this connection.
fn run<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = runtime::shared()?;
    catch_unwind(AssertUnwindSafe(|| runtime.block_on(work))).unwrap_or_else(|_| Err(panicked()))
}

impl Driver {
    /// Takes turns while they are `wanted`. Then it returns to its seat, unless the connection has ended.
    pub fn run_while(mut self: Box<Self>, link: &Link, mut wanted: impl FnMut(&Self) -> bool) {
        let outcome = run(async {
            while !self.has_disconnected() && wanted(&self) {
                self.turn(link).await?;
            }
            if self.has_disconnected() {
                tokio::time::timeout(LAST_ANSWERS, self.answer_the_rest(link)).await.unwrap_or(Ok(()))?;
            }
            Ok(())
        });
        match outcome {
            Ok(()) if !self.has_disconnected() => link.seat.put_back(self, |driver| driver.has_work(link)),
            Ok(()) => self.end(link),
            Err(error) => {
                link.stop(error);
                self.end(link);
            }
        }
    }

    fn has_work(&self, link: &Link) -> bool {
        !self.waiting.is_empty()
            || !self.resources.is_empty()
            || self.disconnect.is_some()
            || link.has_calls()
    }

    async fn answer_the_rest(&mut self, link: &Link) -> Result<()> {
        while !self.waiting.is_empty() {
            self.turn(link).await?;
        }
        Ok(())
    }

    fn has_disconnected(&self) -> bool {
        self.disconnect.as_ref().is_some_and(|disconnect| disconnect.answer.is_some())
    }

    async fn turn(&mut self, link: &Link) -> Result<()> {
        let calls = link.take_calls().into_iter().map(|(call, reply)| self.admit(call, reply)).collect();
        let (answers, events) = self.instance.turn(calls).await?;
        // Events first, so that a caller has heard what happened during a call when it returns.
        for event in events {
            link.events.publish(event_in_rust(event));
        }
        for (number, answer) in answers {
            self.deliver(link, number, answer_in_rust(answer));
        }
        Ok(())
    }

    /// Gives a call a number that no other has.
    fn admit(&mut self, call: Call, reply: Reply) -> (u32, Call) {
        let mut number = self.last_number.wrapping_add(1);
        while self.waiting.contains_key(&number) {
            number = number.wrapping_add(1);
        }
        self.last_number = number;
        if let Call::Drop(handle) = &call {
            self.resources.remove(handle);
        }
        if let Call::Disconnect = call {
            self.disconnect = Some(Disconnect { number, reply, answer: None });
        } else {
            self.waiting.insert(number, reply);
        }
        (number, call)
    }

    fn deliver(&mut self, link: &Link, number: u32, answer: Result<Answer>) {
        if let Ok(Answer::Handle(handle)) = &answer {
            self.resources.insert(*handle);
        }
        if let Some(reply) = self.waiting.remove(&number) {
            if let Err(unwanted) = reply.send(answer) {
                link.discard(unwanted);
            }
        } else if let Some(disconnect) = &mut self.disconnect
            && disconnect.number == number
        {
            disconnect.answer = Some(answer);
        }
    }

    /// Callers that are still waiting learn from the link why they get no answer.
    fn end(self, link: &Link) {
        drop(self.instance);
        link.events.close();
        link.seat.end();
        if let Some(Disconnect { reply, answer: Some(answer), .. }) = self.disconnect {
            let _ = reply.send(answer);
        }
    }
}

fn panicked() -> Error {
    Error::new(
        Kind::Open,
        Cause::DeniedByHost,
        "the library panicked while it ran the component; connect again",
    )
}
