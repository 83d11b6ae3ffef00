//! Blobs of records. Each is stored whole by one put, under a name of its own, and never written again.

use super::{Commit, Room, Sink};
use crate::{
    client::Client,
    error::{Cause, Code, Error, Result, refuse_given, within},
    object::Objects,
    queue::{
        blob_prefix::BlobPrefix,
        delivery::{Delivery, Verdict},
        format::Layout,
        plan::{BlobTarget, Plan},
    },
    tasks::{FutureSet, Signal},
    time::Timestamp,
};
use azconn_wit::{Format, ObjectAddress, Payload, PutOptions};
use flate2::{Compression, write::GzEncoder};
use futures_util::{FutureExt, future::LocalBoxFuture};
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    io::Write,
    rc::Rc,
    task::Poll,
    time::Duration,
};

/// A blob is closed at this many bytes of records, or records. Its messages all stay leased until it is stored.
const FULL_BYTES: usize = 2 << 20;
const FULL_RECORDS: usize = 8192;
/// Reserved at the start, with room for the record that fills it. Growing by steps would double the memory.
const CAPACITY: usize = FULL_BYTES + (128 << 10);
const DEFAULT_ROLL: u32 = 60;
const MAX_ROLL: u32 = 86_400;
/// One blob goes up while the next fills.
const MAX_PUTS: usize = 2;
/// Escaping can make records several times as long as their bodies.
const GROUP: Room = Room { messages: usize::MAX, bytes: 512 << 10 };

pub struct BlobSink {
    client: Rc<Client>,
    objects: Objects,
    prefix: BlobPrefix,
    layout: Layout,
    gzip: bool,
    roll: Duration,
    outlasts_outages: bool,
    /// Keeps this run's names apart from those of other workers.
    run_id: u64,
    blobs_closed: Cell<u64>,
    filling: RefCell<Option<Filling>>,
    began_filling: Signal,
    puts: FutureSet<(Vec<Delivery>, Result<()>)>,
    putting: Cell<usize>,
}

/// The blob that is open.
struct Filling {
    records: Vec<u8>,
    deliveries: Vec<Delivery>,
    roll_timer: LocalBoxFuture<'static, ()>,
}

impl BlobSink {
    /// Makes sure of the container first, because receiving raises dequeue counts.
    pub async fn open(client: Rc<Client>, objects: Objects, target: BlobTarget, plan: &Plan) -> Result<Self> {
        refuse_given(&[("keep", plan.keeps())], "a drain to blobs returns no messages")?;
        let cleans_up = client.settings.delete_objects_when_finished;
        refuse_given(&[("delete-objects-when-finished", cleans_up)], "these blobs will be the only copy")?;
        let format = target.format.unwrap_or_default();
        let layout = Layout::new(format, target.columns.as_deref(), plan.codec.is_binary(), true)?;
        let sink = Self {
            prefix: BlobPrefix::parse("to-blobs", &target.prefix)?,
            layout: layout.naming_encoding(&plan.codec),
            gzip: target.gzip,
            roll: Duration::from_secs(
                within("roll", target.roll, 1, MAX_ROLL)?.unwrap_or(DEFAULT_ROLL).into(),
            ),
            outlasts_outages: plan.follow,
            run_id: client.effects.random(),
            blobs_closed: Cell::new(0),
            filling: RefCell::new(None),
            began_filling: Signal::default(),
            puts: FutureSet::default(),
            putting: Cell::new(0),
            client,
            objects,
        };
        let put = sink.next_put();
        sink.objects.check_put(&put)?;
        let address = ObjectAddress {
            container: put.container,
            name: put.name.unwrap_or_default(),
            ..Default::default()
        };
        match sink.objects.stat(&address).await {
            Err(missing) if missing.code() == Code::ContainerNotFound => Err(missing),
            // The credentials may allow writing and not reading.
            _ => Ok(sink),
        }
    }

    /// `PREFIX/YYYY/MM/DD/HHMMSS-RUN-NUMBER.jsonl`
    fn next_put(&self) -> PutOptions {
        let now = Timestamp::from(self.client.effects.wall_clock()).to_string();
        let time = now.replace(['-', 'T'], "/").replace([':', 'Z'], "");
        let (extension, content_type) = match self.layout.format {
            Format::Jsonl => ("jsonl", "application/x-ndjson"),
            Format::Csv => ("csv", "text/csv"),
        };
        let (suffix, content_type) = if self.gzip { (".gz", "application/gzip") } else { ("", content_type) };
        let name = format!("{time}-{:016x}-{:06}.{extension}{suffix}", self.run_id, self.blobs_closed.get());
        PutOptions {
            container: Some(self.prefix.container.clone()),
            name: Some(self.prefix.join(&name)),
            content_type: Some(content_type.to_owned()),
            ..PutOptions::default()
        }
    }

    fn start_filling(&self) -> Filling {
        self.began_filling.notify();
        let mut records = Vec::with_capacity(CAPACITY);
        records.extend(self.layout.header().into_bytes());
        Filling {
            records,
            deliveries: Vec::new(),
            roll_timer: self.client.effects.sleep_until(self.client.now() + self.roll),
        }
    }

    fn store(&self, Filling { records, deliveries, .. }: Filling) {
        let (objects, options) = (self.objects.clone(), self.next_put());
        let content = if self.gzip { compress(&records) } else { records };
        self.blobs_closed.set(self.blobs_closed.get() + 1);
        self.putting.set(self.putting.get() + 1);
        self.puts.push(async move {
            let stored = async { objects.start_put(&options, Payload::bytes(content))?.complete().await };
            (deliveries, stored.await.map(drop))
        });
    }

    fn judge(&self, deliveries: Vec<Delivery>, stored: Result<()>, commit: &mut Commit) {
        let may_pass = |error: &Error| error.may_pass() || error.cause == Cause::OutcomeUnknown;
        let verdict = if stored.is_ok() { || Verdict::Saved } else { || Verdict::Returned };
        commit.verdicts.extend(deliveries.into_iter().map(|delivery| (delivery, verdict())));
        match stored {
            Ok(()) => {}
            Err(error) if self.outlasts_outages && may_pass(&error) => {
                commit
                    .warnings
                    .push(error.context("messages stay for now, because their blob could not be stored"));
            }
            Err(error) => commit.failure = commit.failure.take().or(Some(error)),
        }
    }
}

impl Sink for BlobSink {
    fn room(&self) -> Room {
        if self.putting.get() < MAX_PUTS { GROUP } else { Room::NONE }
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        for mut delivery in deliveries {
            let mut filling = self.filling.take().unwrap_or_else(|| self.start_filling());
            self.layout.write(&delivery.message, &mut filling.records);
            // The record stands for the message from here on.
            delivery.forget_message();
            filling.deliveries.push(delivery);
            if filling.records.len() >= FULL_BYTES || filling.deliveries.len() >= FULL_RECORDS {
                self.store(filling);
            } else {
                self.filling.replace(Some(filling));
            }
        }
    }

    fn flush(&self) {
        if let Some(filling) = self.filling.take() {
            self.store(filling);
        }
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(poll_fn(|cx| {
            self.began_filling.watch(cx);
            let is_due = |filling: &mut Filling| filling.roll_timer.poll_unpin(cx).is_ready();
            let due = self.filling.borrow_mut().take_if(is_due);
            if let Some(filling) = due {
                self.store(filling);
            }
            let ended = self.puts.poll_ended(cx);
            if ended.is_empty() {
                return Poll::Pending;
            }
            self.putting.set(self.putting.get() - ended.len());
            let mut commit = Commit::default();
            for (deliveries, stored) in ended {
                self.judge(deliveries, stored, &mut commit);
            }
            Poll::Ready(commit)
        }))
    }
}

fn compress(records: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(records).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail")
}
