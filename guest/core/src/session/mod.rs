//! A connection as its host sees it. The WIT's calls come in here, and its answers go out.

mod answers;
mod check;
mod connection;
mod dispatch;
mod resources;

use crate::{effects::Effects, tasks::FutureSet};
use azconn_wit::{Answer, Call, Config, Event, Handle, Result};
use connection::Connection;
use std::{future::poll_fn, pin::pin, rc::Rc, task::Poll};

/// One connection, with all of its open work.
pub struct Session {
    connection: Rc<Connection>,
    /// The calls that [`Session::turn`] has started, with the caller's numbers.
    calls: FutureSet<(u32, Result<Answer>)>,
}

/// The calls that have ended, by the caller's numbers, and what else has happened.
pub type Turn = (Vec<(u32, Result<Answer>)>, Vec<Event>);

impl Session {
    /// The WIT's `connect`.
    pub async fn connect(effects: Rc<dyn Effects>, config: &Config) -> Result<Self> {
        let connection = Rc::new(Connection::open(effects, config).await?);
        Ok(Self { connection, calls: FutureSet::default() })
    }

    /// Makes one call, for a host in which the component then stands still until the next.
    pub async fn run(&self, call: Call) -> Result<Answer> {
        let mut answer = pin!(async {
            let answer = self.connection.call(call).await;
            self.connection.renew_due_leases().await;
            answer
        });
        poll_fn(|cx| {
            let answer = answer.as_mut().poll(cx);
            self.connection.client.tasks.advance(cx);
            answer
        })
        .await
    }

    /// The WIT's `turn`, which also ends when `interruption` does.
    pub async fn turn(&self, calls: Vec<(u32, Call)>, interruption: impl Future<Output = ()>) -> Turn {
        for (number, call) in calls {
            let connection = self.connection.clone();
            self.calls.push(async move { (number, connection.call(call).await) });
        }
        let client = &self.connection.client;
        let mut interruption = pin!(interruption);
        poll_fn(|cx| {
            let answers = self.calls.poll_ended(cx);
            client.tasks.advance(cx);
            let events = client.events.take();
            if answers.is_empty() && events.is_empty() && interruption.as_mut().poll(cx).is_pending() {
                client.events.arrived.watch(cx);
                return Poll::Pending;
            }
            Poll::Ready((answers, events))
        })
        .await
    }

    /// The WIT's `events`.
    pub fn events(&self) -> Vec<Event> {
        self.connection.client.events.take()
    }

    /// Drops a resource. For work that is under way that is like a crash: nothing is lost.
    pub fn drop_resource(&self, handle: Handle) {
        self.connection.resources.remove(handle);
    }
}
