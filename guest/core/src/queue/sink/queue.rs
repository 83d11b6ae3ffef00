//! Another queue: the target of a move, or the poison queue.

use super::{Commit, Room, Sink};
use crate::{
    error::{Code, Error, Result},
    queue::{
        Queue,
        api::{NEVER_EXPIRES, Terms},
        delivery::{Delivery, Verdict},
    },
    rest::Lane,
    tasks::FutureSet,
};
use futures_util::future::LocalBoxFuture;
use std::{cell::Cell, future::poll_fn, task::Poll};

pub struct QueueSink {
    target: Queue,
    purpose: Purpose,
    /// Each gives the id of its copy.
    copies: FutureSet<(Delivery, Result<String>)>,
    copying: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Move { outlasts_outages: bool },
    Poison,
}

impl QueueSink {
    /// Makes sure of the target first, because receiving raises dequeue counts.
    pub async fn for_move(target: Queue, outlasts_outages: bool) -> Result<Self> {
        match target.estimate().await {
            Err(missing) if missing.code() == Code::QueueNotFound => Err(missing),
            // The credentials may allow adding and not counting.
            _ => Ok(Self::new(target, Purpose::Move { outlasts_outages })),
        }
    }

    pub fn for_poison(target: Queue) -> Self {
        Self::new(target, Purpose::Poison)
    }

    fn new(target: Queue, purpose: Purpose) -> Self {
        Self { target, purpose, copies: FutureSet::default(), copying: Cell::new(0) }
    }

    fn judge(&self, copied: Result<String>, failure: &mut Option<Error>) -> Verdict {
        match (self.purpose, copied) {
            (Purpose::Poison, Ok(id)) => Verdict::SavedAsPoison(id),
            (Purpose::Poison, Err(error)) => {
                Verdict::Postponed(error.context("a failed message stays, because it could not be copied"))
            }
            (Purpose::Move { .. }, Ok(_)) => Verdict::Saved,
            (Purpose::Move { outlasts_outages: true }, Err(error)) if error.may_pass() => {
                Verdict::Postponed(error.context("a message stays for now, because it could not be copied"))
            }
            (Purpose::Move { .. }, Err(error)) => {
                failure.get_or_insert(error);
                Verdict::Returned
            }
        }
    }
}

impl Sink for QueueSink {
    fn room(&self) -> Room {
        let (client, copying) = (&self.target.client, self.copying.get());
        if copying > 0 && !client.budget.has_room_for(0) {
            return Room::NONE;
        }
        Room::for_messages(client.limiter.fan_out(Lane::Small).saturating_sub(copying))
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        self.copying.set(self.copying.get() + deliveries.len());
        for delivery in deliveries {
            let (target, purpose) = (self.target.clone(), self.purpose);
            self.copies.push(async move {
                let copied = match purpose {
                    Purpose::Move { .. } => store_moved(&target, &delivery).await,
                    Purpose::Poison => store_poisoned(&target, &delivery).await,
                };
                (delivery, copied)
            });
        }
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(poll_fn(|cx| {
            let ended = self.copies.poll_ended(cx);
            if ended.is_empty() {
                return Poll::Pending;
            }
            self.copying.set(self.copying.get() - ended.len());
            let mut commit = Commit::default();
            for (delivery, copied) in ended {
                commit.verdicts.push((delivery, self.judge(copied, &mut commit.failure)));
            }
            Poll::Ready(commit)
        }))
    }
}

/// The copy gets the whole life that the message was given. That is no shorter than what is left, whatever our clock says.
async fn store_moved(target: &Queue, delivery: &Delivery) -> Result<String> {
    let ttl = i32::try_from(delivery.life.as_secs() + 1).unwrap_or(NEVER_EXPIRES);
    store(target, delivery.message.text.as_deref(), ttl).await
}

async fn store_poisoned(target: &Queue, delivery: &Delivery) -> Result<String> {
    let text = delivery.text_for_poison.as_deref();
    match store(target, text, NEVER_EXPIRES).await {
        Err(missing) if missing.code() == Code::QueueNotFound => {
            target.create().await?;
            store(target, text, NEVER_EXPIRES).await
        }
        stored => stored,
    }
}

async fn store(target: &Queue, stored_text: Option<&str>, ttl: i32) -> Result<String> {
    // An empty copy would pass for the message, and get it deleted.
    let text =
        stored_text.ok_or_else(|| Error::invalid("the message's stored text is not at hand to be copied"))?;
    Ok(target.store(text, Terms { ttl: Some(ttl), delay: None, repeatable: true }).await?.id)
}
