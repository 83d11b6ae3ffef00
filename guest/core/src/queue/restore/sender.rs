//! Sending checked inputs, each message once, and saying what is left if that is cut short.

use super::{Run, input::Input, interrupted, record::Record};
use crate::{
    error::{Error, Result},
    rest::Lane,
    time::Timestamp,
};
use foldhash::quality::FixedState;
use futures_util::future::{join, select};
use std::{
    cell::{Cell, RefCell},
    collections::{HashSet, VecDeque},
    future::poll_fn,
    hash::BuildHasher,
    pin::pin,
    task::Poll,
};

/// Reading stops while this many bytes of messages wait, which is more than a window of small ones.
const WAITING_BYTES: usize = 1 << 20;
/// What a waiting record takes, apart from its text.
const RECORD_OVERHEAD: usize = 256;

/// An input's index, and a position in it.
type Position = (usize, u64);

struct Sender<'a> {
    run: &'a Run,
    inputs: &'a [Input],
    waiting: RefCell<VecDeque<(usize, Record)>>,
    waiting_bytes: Cell<usize>,
    has_read_all: Cell<bool>,
    /// Everything before this has been sent or passed over, but for the `unsent`.
    reached: Cell<Position>,
    unsent: RefCell<Vec<Position>>,
    error: RefCell<Option<Error>>,
}

pub async fn send(run: &Run, inputs: &[Input]) -> Result<()> {
    let (waiting, waiting_bytes, has_read_all, unsent, error) = Default::default();
    let sender = Sender {
        run,
        inputs,
        waiting,
        waiting_bytes,
        has_read_all,
        reached: Cell::new((0, 1)),
        unsent,
        error,
    };
    let read = async {
        select(pin!(sender.read()), pin!(run.changed.until(|| sender.is_stopping()))).await;
    };
    join(read, sender.send()).await;
    sender.conclude()
}

impl Sender<'_> {
    async fn read(&self) {
        match self.read_all().await {
            Ok(()) => self.has_read_all.set(true),
            Err(error) => self.fail(error),
        }
        self.run.changed.notify();
    }

    async fn read_all(&self) -> Result<()> {
        let Run { queue, rules, choice, summary, changed, .. } = self.run;
        let (mut seen, now) =
            (Seen::new(|| queue.client.effects.random()), Timestamp::from(queue.client.effects.wall_clock()));
        for (index, input) in self.inputs.iter().enumerate() {
            let mut records = input.open(&queue.client, *rules).await?;
            while let Some(batch) = records.next().await? {
                for record in batch {
                    let age = now.since(record.inserted.unwrap_or(now));
                    if choice
                        .as_ref()
                        .is_some_and(|choice| !choice.accepts(&record.stored, &record.codec, age))
                    {
                        summary.borrow_mut().skipped += 1;
                    } else if !seen.is_new(&record) {
                        summary.borrow_mut().repeated += 1;
                    } else {
                        self.waiting_bytes.set(self.waiting_bytes.get() + weight(&record));
                        self.waiting.borrow_mut().push_back((index, record));
                    }
                }
                changed.notify();
                changed.until(|| self.waiting_bytes.get() < WAITING_BYTES).await;
            }
        }
        Ok(())
    }

    async fn send(&self) {
        let Run { queue, terms, summary, changed, .. } = self.run;
        let mut sending = queue.client.pool(Lane::Small);
        poll_fn(|cx| {
            loop {
                while let Some((position, sent)) = sending.poll_ended(cx) {
                    match sent {
                        Ok(azconn_wit::SentMessage { maybe_duplicated, .. }) => {
                            let mut summary = summary.borrow_mut();
                            summary.sent += 1;
                            summary.maybe_duplicated += u64::from(maybe_duplicated);
                        }
                        Err(error) => {
                            self.unsent.borrow_mut().push(position);
                            self.fail(error);
                        }
                    }
                }
                let mut has_started = false;
                while sending.has_room()
                    && (sending.is_empty() || queue.client.budget.has_room_for(0))
                    && let Some((position, text)) = self.take()
                {
                    // The request has a copy of the text.
                    let memory = queue.client.budget.reserve(2 * text.len());
                    sending.push(async move {
                        let _memory = memory;
                        (position, queue.store(&text, *terms).await)
                    });
                    has_started = true;
                }
                if has_started {
                    changed.notify();
                } else if sending.is_empty() && (self.is_stopping() || self.has_taken_all()) {
                    return Poll::Ready(());
                } else {
                    changed.watch(cx);
                    return Poll::Pending;
                }
            }
        })
        .await;
    }

    fn take(&self) -> Option<(Position, String)> {
        if self.is_stopping() {
            return None;
        }
        let (index, record) = self.waiting.borrow_mut().pop_front()?;
        self.waiting_bytes.set(self.waiting_bytes.get() - weight(&record));
        self.reached.set((index, record.position.end));
        Some(((index, record.position.start), record.stored))
    }

    fn has_taken_all(&self) -> bool {
        self.has_read_all.get() && self.waiting.borrow().is_empty()
    }

    fn is_stopping(&self) -> bool {
        self.run.is_stopping.get() || self.error.borrow().is_some()
    }

    fn fail(&self, error: Error) {
        self.error.borrow_mut().get_or_insert(error);
        self.run.changed.notify();
    }

    fn conclude(&self) -> Result<()> {
        let error = match self.error.take() {
            None if self.has_taken_all() => return Ok(()),
            error => error.unwrap_or_else(interrupted),
        };
        let mut unsent = self.unsent.take();
        unsent.sort_unstable();
        let describe = |(index, position): Position| self.inputs[index].describe(position);
        let mut left: Vec<String> = unsent.into_iter().map(describe).collect();
        if !self.has_taken_all() {
            let next = self.waiting.borrow().front().map(|(index, record)| (*index, record.position.start));
            let (index, position) = next.unwrap_or(self.reached.get());
            left.push(format!("{} and all after it there", describe((index, position))));
            left.extend(self.inputs[index + 1..].iter().map(Input::name));
        }
        self.run.summary.borrow_mut().left = left;
        Err(error)
    }
}

fn weight(record: &Record) -> usize {
    RECORD_OVERHEAD + record.stored.len()
}

/// The ids and bodies so far. Two hashes under secret seeds make 128 bits, so no two are taken for one.
struct Seen {
    hashers: [FixedState; 2],
    hashes: HashSet<[u64; 2], foldhash::fast::FixedState>,
}

impl Seen {
    fn new(random: impl Fn() -> u64) -> Self {
        Self { hashers: [random(), random()].map(FixedState::with_seed), hashes: HashSet::default() }
    }

    /// Records without an id are never merged.
    fn is_new(&mut self, record: &Record) -> bool {
        let Some(id) = &record.id else { return true };
        self.hashes.insert(self.hashers.each_ref().map(|hasher| hasher.hash_one((id, &record.stored))))
    }
}
