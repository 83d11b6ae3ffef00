//! Sending an archive's messages back to a queue, with the text that Azure had stored.
//!
//! Every input is read twice: to its end to check it, and only then again to send it.

mod check;
mod csv;
mod folder;
mod gunzip;
mod input;
mod json;
mod parser;
mod record;
mod sender;
#[cfg(test)]
mod tests;

pub use check::ArchiveCheck;

use super::{
    Queue,
    api::{NEVER_EXPIRES, Terms},
    choice::Choice,
};
use crate::{
    error::{Cause, Error, Kind, Result},
    object::Objects,
    tasks::{Signal, Task},
};
use azconn_wit::{RestoreOptions, RestoreSummary};
use futures_util::future::{Either, select};
use input::Input;
use record::{Record, Rules};
use std::{
    cell::{Cell, RefCell},
    pin::pin,
    rc::Rc,
    time::Duration,
};

pub(crate) struct Restore {
    run: Rc<Run>,
    _work: Task<()>,
}

/// What the work and its caller share.
struct Run {
    queue: Queue,
    rules: Rules,
    choice: Option<Choice>,
    terms: Terms,
    started: Duration,
    summary: RefCell<RestoreSummary>,
    error: RefCell<Option<Error>>,
    is_stopping: Cell<bool>,
    changed: Signal,
}

impl Restore {
    pub fn start(queue: Queue, objects: Objects, options: RestoreOptions) -> Result<Self> {
        if options.ttl.is_some_and(|ttl| ttl < 1 && ttl != NEVER_EXPIRES) {
            return Err(Error::invalid("`ttl` must be above 0, or -1 to never expire"));
        }
        let rules = Rules::new(&options)?;
        let files = options.files.unwrap_or_default();
        if files.is_empty() == options.from_blobs.is_none() {
            return Err(Error::invalid(
                "a restore needs either `files` or `from-blobs`; give one of the two",
            ));
        }

        let run = Rc::new(Run {
            rules,
            choice: Choice::new(
                options.conditions.as_deref(),
                options.pattern.as_deref(),
                options.older_than,
            )?,
            terms: Terms { ttl: options.ttl, delay: None, repeatable: true },
            started: queue.client.now(),
            summary: RefCell::new(RestoreSummary {
                queue: queue.name.to_string(),
                ..RestoreSummary::default()
            }),
            error: RefCell::new(None),
            is_stopping: Cell::new(false),
            changed: Signal::default(),
            queue,
        });
        let working = run.clone();
        let _work = run.queue.client.tasks.spawn(async move {
            let inputs =
                Input::find_all(&working.queue.client, &objects, &files, options.from_blobs.as_deref());
            let outcome = working.check_and_send(inputs).await;
            working.finish(outcome);
        });
        Ok(Self { run, _work })
    }

    /// The counts so far, and once it is done, the error that ended it.
    pub async fn advance(&self, wait: Duration) -> (RestoreSummary, Option<Error>) {
        self.run.queue.client.within(wait.max(Duration::from_millis(1)), self.ended()).await;
        self.run.progress()
    }

    pub async fn complete(&self) -> (RestoreSummary, Option<Error>) {
        self.ended().await;
        self.run.progress()
    }

    /// Lets the messages in flight land, and sends no more.
    pub fn stop(&self) {
        self.run.is_stopping.set(true);
        self.run.changed.notify();
    }

    async fn ended(&self) {
        self.run.changed.until(|| self.run.summary.borrow().done).await;
    }
}

impl Run {
    async fn check_and_send(&self, inputs: impl Future<Output = Result<Vec<Input>>>) -> Result<()> {
        let checked = async {
            let inputs = inputs.await?;
            self.check(&inputs).await.map(|()| inputs)
        };
        let inputs = match select(pin!(checked), pin!(self.changed.until(|| self.is_stopping.get()))).await {
            Either::Left((checked, _)) => checked,
            Either::Right(_) => Err(interrupted()),
        };
        sender::send(self, &inputs.map_err(|error| error.context("nothing was sent"))?).await
    }

    async fn check(&self, inputs: &[Input]) -> Result<()> {
        let (mut total, mut options_were_used, mut other_encoding) = (0, false, None);
        for input in inputs {
            let mut records = input.open(&self.queue.client, self.rules).await?;
            while let Some(batch) = records.next().await? {
                for record in batch {
                    self.check_age_is_known(input, &record)?;
                    total += 1;
                    if Some(record.codec) == self.rules.codec {
                        options_were_used = true;
                    } else {
                        other_encoding = Some(record.codec);
                    }
                }
            }
        }
        if let (Some(_), false, Some(other)) = (self.rules.codec, options_were_used, other_encoding) {
            return Err(Error::invalid(format!(
                "the records say that their encoding is {other}; leave out `encoding: base64` and `charset`"
            )));
        }
        self.summary.borrow_mut().total = Some(total);
        Ok(())
    }

    fn check_age_is_known(&self, input: &Input, record: &Record) -> Result<()> {
        if record.inserted.is_none() && self.choice.as_ref().is_some_and(Choice::looks_at_age) {
            let message =
                "the record has no insertion_time in RFC 3339, so its age is unknown; leave out `older-than`";
            return Err(Error::invalid(message).context(input.describe(record.position.start)));
        }
        Ok(())
    }

    fn progress(&self) -> (RestoreSummary, Option<Error>) {
        let mut summary = self.summary.borrow().clone();
        if !summary.done {
            summary.seconds = self.seconds();
        }
        (summary, self.error.borrow().clone())
    }

    fn finish(&self, outcome: Result<()>) {
        self.error.replace(outcome.err());
        let mut summary = self.summary.borrow_mut();
        (summary.done, summary.seconds) = (true, self.seconds());
        self.changed.notify();
    }

    fn seconds(&self) -> f64 {
        (self.queue.client.now() - self.started).as_millis() as f64 / 1000.0
    }
}

fn interrupted() -> Error {
    Error::new(Kind::Close, Cause::Closed, "the restore was interrupted")
}
