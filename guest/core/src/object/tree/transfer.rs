//! A folder's put or get, which goes on between calls.

use super::{get, job::Job, put, tally::Tally};
use crate::{
    client::Client,
    error::{Cause, Error, Kind, Result},
    object::{Objects, transfer::MIN_WAIT},
    tasks::Task,
};
use azconn_wit::{Event, FolderOptions, FolderProgress, FolderSummary};
use std::{cell::Cell, rc::Rc, time::Duration};

/// The one error of a call that runs to the end names this many files at most.
const MAX_SUBJECTS: usize = 1000;

/// Dropping it stops the work.
pub struct FolderTransfer {
    client: Rc<Client>,
    tally: Rc<Tally>,
    task: Cell<Option<Task<()>>>,
}

impl Objects {
    pub fn start_put_folder(&self, options: &FolderOptions) -> Result<FolderTransfer> {
        let job = Job::new(self, options, Kind::Write)?;
        let template = put::check(&job)?;
        Ok(FolderTransfer::start(job, async move |job| put::run(job, &template).await))
    }

    pub fn start_get_folder(&self, options: &FolderOptions) -> Result<FolderTransfer> {
        let job = Job::new(self, options, Kind::Read)?;
        get::check(options)?;
        Ok(FolderTransfer::start(job, get::run))
    }
}

impl FolderTransfer {
    fn start(job: Job, run: impl AsyncFnOnce(&Job) -> Result<()> + 'static) -> Self {
        let (client, tally) = (job.objects.client.clone(), job.tally.clone());
        Self::spawn(client, tally, async move { run(&job).await })
    }

    pub(super) fn spawn(
        client: Rc<Client>,
        tally: Rc<Tally>,
        work: impl Future<Output = Result<()>> + 'static,
    ) -> Self {
        let ending = tally.clone();
        let task = client.tasks.spawn(async move { ending.end(work.await) });
        Self { client, tally, task: Cell::new(Some(task)) }
    }

    pub async fn advance(&self, wait: Duration) -> FolderProgress {
        self.client.within(wait.max(MIN_WAIT), self.has_news()).await;
        self.tally.take()
    }

    /// Warnings become events, and the first error stands for all.
    pub async fn complete(&self) -> azconn_wit::Result<FolderSummary> {
        let (mut first_error, mut subjects) = (None, Vec::new());
        loop {
            self.has_news().await;
            let FolderProgress { summary, problems, done, .. } = self.tally.take();
            for mut problem in problems {
                if problem.is_warning() {
                    self.client.events.emit(Event::Notice(problem));
                } else {
                    subjects.append(&mut problem.subjects);
                    subjects.truncate(MAX_SUBJECTS);
                    first_error.get_or_insert(problem);
                }
            }
            if done {
                return first_error
                    .map_or(Ok(summary.clone()), |error| Err(summary.failure(error, subjects)));
            }
        }
    }

    pub fn cancel(&self) {
        self.task.set(None);
        let message = "the transfer was stopped before its end; run it again to do the rest, with `sync` for a put or a get";
        self.tally.end(Err(Error::new(Kind::Close, Cause::Closed, message)));
    }

    async fn has_news(&self) {
        self.tally.changed.until(|| self.tally.is_waiting()).await;
    }
}
