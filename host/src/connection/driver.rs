//! The thread that owns a connection's guest.
//!
//! It is always inside the guest's `turn`, so leases are renewed and transfers move between calls.

use super::{
    link::{Link, Reply},
    spelling::{answer_in_rust, event_in_rust, in_rust},
};
use crate::{
    runtime,
    sandbox::{Blueprint, Instance},
};
use azconn_wit::{Answer, Call, Cause, Error, Kind, Result};
use futures_channel::oneshot::{self, Sender};
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Duration,
};

/// How long calls that were under way at a `disconnect` have to give their own answers.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// Starts the thread, and waits until its guest has connected.
pub async fn start(blueprint: Blueprint, link: Arc<Link>) -> Result<()> {
    let runtime = runtime::shared()?;
    let (connected, outcome) = oneshot::channel();
    let work = move || {
        link.thread.get_or_init(|| thread::current().id());
        let mut driver = Driver { link: &link, waiting: HashMap::new(), last_number: 0, disconnect: None };
        let run = AssertUnwindSafe(|| runtime.block_on(driver.run(blueprint, connected)));
        if let Err(error) = catch_unwind(run).unwrap_or_else(|_| Err(panicked())) {
            link.stop(error);
        }
        driver.finish();
    };
    let thread = thread::Builder::new().name("azconn-guest".to_owned());
    thread.spawn(work).map_err(|error| runtime::no_thread(&error))?;
    outcome.await.unwrap_or_else(|_| Err(panicked()))
}

struct Driver<'a> {
    link: &'a Link,
    /// The calls that the guest has started, by number.
    waiting: HashMap<u32, Reply>,
    last_number: u32,
    disconnect: Option<Disconnect>,
}

/// Its answer is held back until the instance is gone, so that the caller finds its files closed.
struct Disconnect {
    number: u32,
    reply: Reply,
    answer: Option<Result<Answer>>,
}

impl Driver<'_> {
    async fn run(&mut self, blueprint: Blueprint, connected: Sender<Result<()>>) -> Result<()> {
        let (doorbell, interrupter) = (self.link.doorbell.clone(), self.link.interrupter.clone());
        let instance = Instance::connect(blueprint, doorbell, interrupter).await.map_err(in_rust);
        // A caller that has given up sends a disconnect.
        let _ = connected.send(instance.as_ref().map(|_| ()).map_err(Error::clone));
        let mut instance = instance?;
        while !self.has_disconnected() {
            self.turn(&mut instance).await?;
        }
        let last_answers = async {
            while !self.waiting.is_empty() {
                self.turn(&mut instance).await?;
            }
            Ok(())
        };
        tokio::time::timeout(LAST_ANSWERS, last_answers).await.unwrap_or(Ok(()))
    }

    fn has_disconnected(&self) -> bool {
        self.disconnect.as_ref().is_some_and(|disconnect| disconnect.answer.is_some())
    }

    async fn turn(&mut self, instance: &mut Instance) -> Result<()> {
        let calls = self.link.take_calls().into_iter().map(|(call, reply)| self.admit(call, reply)).collect();
        let (answers, events) = instance.turn(calls).await?;
        // Events first, so that a caller has heard what happened during a call when it returns.
        for event in events {
            self.link.events.publish(event_in_rust(event));
        }
        for (number, answer) in answers {
            self.deliver(number, answer_in_rust(answer));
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
        if let Call::Disconnect = call {
            self.disconnect = Some(Disconnect { number, reply, answer: None });
        } else {
            self.waiting.insert(number, reply);
        }
        (number, call)
    }

    fn deliver(&mut self, number: u32, answer: Result<Answer>) {
        if let Some(reply) = self.waiting.remove(&number) {
            if let Err(unwanted) = reply.send(answer) {
                self.link.discard(unwanted);
            }
        } else if let Some(disconnect) = &mut self.disconnect
            && disconnect.number == number
        {
            disconnect.answer = Some(answer);
        }
    }

    /// Callers that are still waiting learn from the link why they get no answer.
    fn finish(self) {
        self.link.events.close();
        if let Some(Disconnect { reply, answer: Some(answer), .. }) = self.disconnect {
            let _ = reply.send(answer);
        }
    }
}

fn panicked() -> Error {
    Error::new(Kind::Open, Cause::DeniedByHost, "the connection's thread panicked; connect again")
}
