//! Running a queue into a destination, with no verdicts from the caller.

use super::{
    Queue, export,
    pipeline::Pipeline,
    plan::{Plan, Target},
    sink::{ArchiveSink, BlobSink, Collected, CollectorSink, Commit, FolderSink, QueueSink, Sink},
    source::{Report, Source},
};
use crate::{
    error::{Error, Result, refuse_given},
    object::Objects,
    rest::Api,
    tasks::Task,
};
use azconn_wit::{Destination, ReadOptions, StopReason};
use std::{rc::Rc, time::Duration};

/// One `advance` gives the caller about this much.
const BATCH_BYTES: usize = 4 << 20;

pub struct Drain {
    source: Rc<Source>,
    /// Stays empty unless the caller is given the messages.
    collected: Rc<Collected>,
    _work: Task<()>,
}

impl Drain {
    pub async fn start(
        queue: Queue,
        objects: &Objects,
        destination: Destination,
        options: &ReadOptions,
    ) -> Result<Self> {
        let target = Target::new(destination)?;
        let plan = match target {
            Target::Queue(_) => Plan::for_move(options)?,
            _ => Plan::for_drain(options)?,
        };
        let (saver, opened) = open_sink(&queue, objects, target, &plan).await?;
        let collected = Collected::new(BATCH_BYTES);
        let sink = match saver {
            saver if plan.keeps() => Rc::new(CollectorSink::new(collected.clone(), saver)),
            Some(saver) => saver,
            None => return Err(Target::needs_exactly_one()),
        };
        Self::spawn(Source::new(queue, plan), sink, collected, opened)
    }

    /// Runs a drain to its end.
    pub async fn complete(
        queue: Queue,
        objects: &Objects,
        destination: Destination,
        options: &ReadOptions,
    ) -> Result<Report> {
        let instead = "or use `start-drain`";
        refuse_given(&[("follow", options.follow == Some(true))], "nothing could stop this drain")
            .and_then(|()| {
                refuse_given(&[("keep", options.keep == Some(true))], "this drain returns no messages")
            })
            .map_err(|error| Error::invalid(format!("{}, {instead}", error.message)))?;
        Ok(Self::start(queue, objects, destination, options).await?.finish().await)
    }

    /// Reads into the caller's memory, until the messages take `byte_budget`.
    pub(super) async fn collect(queue: Queue, plan: Plan, byte_budget: usize) -> Result<Report> {
        let collected = Collected::new(byte_budget);
        let sink = Rc::new(CollectorSink::new(collected.clone(), None));
        let drain = Self::spawn(Source::new(queue, plan), sink, collected, Commit::default())?;
        drain.source.changed.until(|| drain.source.is_closed() || drain.collected.is_full()).await;
        drain.source.cut_short(StopReason::BudgetReached);
        Ok(drain.finish().await)
    }

    fn spawn(source: Source, sink: Rc<dyn Sink>, collected: Rc<Collected>, opened: Commit) -> Result<Self> {
        let source = Rc::new(source);
        let pipeline = Pipeline::new(source.clone(), sink)?;
        pipeline.apply_commit(opened);
        let supervised = source.clone();
        let supervisor = async move {
            if supervised.plan.keeps() {
                export::supervise(&supervised).await;
            } else {
                supervised.changed.until(|| supervised.is_idle()).await;
            }
        };
        let _work = source.client().tasks.spawn(pipeline.run(supervisor));
        Ok(Self { source, collected, _work })
    }

    /// Waits for the end, for a batch of messages, or for `wait`.
    pub async fn advance(&self, wait: Duration) -> Report {
        let has_news = self.source.changed.until(|| self.source.is_closed() || self.collected.is_full());
        self.source.client().within(wait.max(Duration::from_millis(1)), has_news).await;
        self.report()
    }

    pub fn stop(&self) {
        self.source.cut_short(StopReason::Interrupted);
    }

    pub async fn ended(&self) {
        self.source.changed.until(|| self.source.is_closed()).await;
    }

    async fn finish(self) -> Report {
        self.ended().await;
        self.report()
    }

    fn report(&self) -> Report {
        let messages = self.collected.take();
        self.source.changed.notify();
        Report { messages, ..self.source.report(self.source.is_closed()) }
    }
}

/// Also gives what the sink has to say about its opening.
async fn open_sink(
    queue: &Queue,
    objects: &Objects,
    target: Target,
    plan: &Plan,
) -> Result<(Option<Rc<dyn Sink>>, Commit)> {
    let client = queue.client.clone();
    let mut opened = Commit::default();
    let sink: Rc<dyn Sink> = match target {
        Target::Nowhere => return Ok((None, opened)),
        Target::File { path, format, columns } => {
            let archive;
            (archive, opened) =
                ArchiveSink::open(client.effects.clone(), &path, format, columns.as_deref(), &plan.codec)
                    .await?;
            Rc::new(archive)
        }
        Target::Folder { path, if_exists } => {
            Rc::new(FolderSink::open(client, &path, if_exists, &plan.codec)?)
        }
        Target::Blobs(target) => Rc::new(BlobSink::open(client, objects.clone(), target, plan).await?),
        Target::Queue(name) => {
            let home = objects.client().clone();
            if name == *queue.name && home.settings.is_same_service(&client.settings, Api::Queue) {
                return Err(Error::invalid("a queue cannot be moved into itself; name another"));
            }
            Rc::new(QueueSink::for_move(Queue::new(home, &name)?, plan.follow).await?)
        }
    };
    Ok((Some(sink), opened))
}
