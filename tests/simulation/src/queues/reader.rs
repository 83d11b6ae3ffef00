//! The reader, with slow and failing handlers: a message leaves only when handled or in the poison queue.

use super::{Ledger, POISON, QUEUE, counts::check_summary, texts};
use crate::world::{Fault, Host, Operation, Process, World};
use azconn_fake::Message as Stored;
use azconn_wit::{Batch, Call, Config, Encoding, Error, Message, ReadOptions};
use std::{cell::RefCell, collections::BTreeSet, rc::Rc, time::Duration};

/// What all the runs share.
struct Worker {
    ledger: Rc<Ledger>,
    max_attempts: u32,
    max_deliveries: Option<u32>,
    /// The messages that no handler can manage.
    hopeless: BTreeSet<String>,
    /// Bodies, each of which belongs to one message.
    handled: RefCell<BTreeSet<String>>,
    /// The bodies that may be poisoned, or their stored text if they cannot be decoded.
    condemned: RefCell<BTreeSet<String>>,
}

/// One run's reader, and what its handlers did.
struct Shift<'a> {
    worker: &'a Worker,
    host: Host,
    reader: u32,
    lease: Duration,
    /// Given, and not yet answered.
    held: Vec<Message>,
    acknowledged: u64,
    failed: u64,
    problems: Vec<Error>,
}

pub fn run(world: &Rc<World>) {
    work(world, Encoding::Plain, 0.0, None);
}

pub fn with_poison(world: &Rc<World>) {
    let encoding = world.pick(&[Encoding::Plain, Encoding::Plain, Encoding::Base64]);
    work(world, encoding, 0.3, world.pick(&[None, None, Some(1), Some(3)]));
}

fn work(world: &Rc<World>, encoding: Encoding, hopeless_share: f64, max_deliveries: Option<u32>) {
    let ledger = Ledger::any(world, QUEUE, encoding);
    let worker = Rc::new(Worker {
        max_attempts: world.pick(&[1, 2, 5]),
        max_deliveries,
        hopeless: ledger.queued_ids(world).into_iter().filter(|_| world.chance(hopeless_share)).collect(),
        ledger,
        handled: RefCell::default(),
        condemned: RefCell::default(),
    });
    let watched = worker.clone();
    world.watch(move |world, attempt| {
        if let Some(message) = attempt.deleted_from(QUEUE) {
            watched.check_safe(world, message);
        }
        for (id, _) in attempt.received() {
            watched.condemn_unrun(&watched.ledger.stored(world, id).expect("it was just received"));
        }
    });
    world.runs(|process| worker.read(process), || worker.inspect(world));
}

impl Worker {
    fn body_or_text(&self, text: &str) -> String {
        self.ledger.decode(text).unwrap_or_else(|| text.to_owned())
    }

    /// Notes a message that may be poisoned though no handler gets it.
    fn condemn_unrun(&self, message: &Stored) {
        let is_junk =
            self.ledger.decode(&message.text).is_none() && message.dequeue_count >= self.max_attempts;
        if is_junk || self.max_deliveries.is_some_and(|most| message.dequeue_count > most) {
            self.condemned.borrow_mut().insert(self.body_or_text(&message.text));
        }
    }

    fn check_safe(&self, world: &World, message: &Stored) {
        let was_handled = self.handled.borrow().contains(&self.body_or_text(&message.text));
        let is_safe = was_handled || texts(world, POISON).contains(&message.text);
        check!(is_safe, "an unhandled message was deleted: {}, {:.20?}", message.id, message.text);
    }

    fn inspect(&self, world: &World) {
        for message in self.ledger.gone(world) {
            self.check_safe(world, &message);
        }
        for text in texts(world, POISON) {
            let is_guilty = self.condemned.borrow().contains(&self.body_or_text(&text));
            check!(is_guilty, "a message was poisoned before its last attempt: {text:.20?}");
        }
    }

    fn read(&self, process: &Process) {
        let world = &process.world;
        self.ledger.prepare_run(world);
        let mut options = self.ledger.any_options(world);
        (options.max_attempts, options.max_deliveries) = (Some(self.max_attempts), self.max_deliveries);
        options.max = options.max.filter(|_| !process.is_calm);
        let host = process.connect_anyhow(Config::default());
        let reader =
            host.call(Call::OpenQueue((QUEUE.into(), options.clone()))).expect("the options are valid");
        let lease = Duration::from_secs(options.visibility.unwrap_or(30).into());
        let (held, acknowledged, failed, problems) = Default::default();
        let mut shift = Shift { worker: self, host, reader, lease, held, acknowledged, failed, problems };
        if process.is_calm {
            while !self.ledger.queued(world).is_empty() {
                shift.take_and_handle();
            }
        } else {
            for _ in 0..world.below(20) {
                shift.take_and_handle();
            }
        }
        shift.close(&options);
    }
}

impl Shift<'_> {
    fn take_and_handle(&mut self) {
        let world = self.host.process.world.clone();
        self.take();
        if self.held.is_empty() {
            return self.host.idle(world.up_to(10.0));
        }
        for _ in 0..if world.chance(0.15) { world.below(7) } else { 0 } {
            self.host.idle(self.lease / 3);
            if !world.host_turns.get() {
                self.problems.extend(self.host.call::<()>(Call::ReaderRenew(self.reader)).err());
            }
        }
        if world.strikes(Fault::ExpiredLease, 0.1) {
            self.host.process.step(self.lease + world.up_to(10.0));
        }
        // A pool of handlers asks for more while some are still at work.
        if world.chance(0.3) {
            self.take();
        }
        self.answer();
    }

    fn take(&mut self) {
        let world = &self.host.process.world;
        let next = Call::ReaderNext((self.reader, world.pick(&[1, 3, 32]), world.pick(&[0, 20, 5000])));
        let batch: Batch = self.host.call(next).expect("the reader is open");
        self.problems.extend(batch.problems);
        for message in batch.messages {
            self.worker.ledger.check_body(&message);
            let is_new = self.held.iter().all(|held| held.id != message.id);
            check!(is_new, "a message was given again before its answer: {}", message.id);
            let is_allowed = self.worker.max_deliveries.is_none_or(|most| message.dequeue_count <= most);
            check!(is_allowed, "a message was given past its last delivery: {}", message.id);
            self.held.push(message);
        }
    }

    fn answer(&mut self) {
        let (world, worker) = (&self.host.process.world, self.worker);
        let (mut done, mut failed, mut declined) = (Vec::new(), Vec::new(), Vec::new());
        for Message { id, text, .. } in self.held.drain(..) {
            if world.chance(0.05) {
                declined.push(id);
            } else if worker.hopeless.contains(&id) || world.chance(0.05) {
                // A message that came round again while it was held has a higher count than it shows here.
                if worker.ledger.stored(world, &id).is_none_or(|now| now.dequeue_count >= worker.max_attempts)
                {
                    worker.condemned.borrow_mut().extend(text);
                }
                failed.push(id);
            } else {
                worker.handled.borrow_mut().extend(text);
                done.push(id);
            }
        }
        self.host.process.log(|| format!("fail {failed:?}, ack {done:?}, release {declined:?}"));
        self.failed += failed.len() as u64;
        let answers = self.host.call_all::<()>(vec![
            Call::ReaderFail((self.reader, failed)),
            Call::ReaderAck((self.reader, done.clone())),
            Call::ReaderRelease((self.reader, declined)),
        ]);
        if let Err(error) = &answers[1] {
            done.retain(|id| !error.subjects.contains(id));
        }
        for id in &done {
            // An expiry comes in whole seconds.
            let is_left = worker
                .ledger
                .stored(world, id)
                .is_some_and(|left| left.expires.as_secs() > world.now().as_secs() + 1);
            check!(!is_left, "an ack succeeded for a message that is still in the queue: {id}");
        }
        self.acknowledged += done.len() as u64;
        self.problems.extend(answers.into_iter().filter_map(Result::err));
    }

    fn close(mut self, options: &ReadOptions) {
        let (process, ledger) = (&self.host.process, &self.worker.ledger);
        let end: Batch = self.host.call(Call::ReaderClose(self.reader)).expect("the reader is open");
        process.log(|| format!("{end:?}"));
        let summary = &end.summary;
        check_summary(&self.host, ledger, options, summary);
        let copies = process.count(|attempt| attempt.operation == Operation::Put && attempt.had("POST", 201));
        // Only then does every failure come from a handler.
        let all_are_run = ledger.encoding == Encoding::Plain && options.max_deliveries.is_none();
        check!(summary.poisoned <= copies, "more are counted as poisoned than were: {summary:?}");
        check!(
            summary.failed <= self.failed || !all_are_run,
            "more are counted as failed than did: {summary:?}"
        );
        // The ack of a message that has expired succeeds, since there is nothing left to do.
        let most_acknowledged = summary.delivered + summary.expired.unwrap_or(0);
        check!(most_acknowledged >= self.acknowledged, "deliveries are not counted: {summary:?}");
        if !process.is_calm || options.visibility.is_some() {
            return;
        }
        self.problems.retain(|problem| !problem.is_warning() && problem.cause != azconn_wit::Cause::Corrupt);
        check!(
            self.problems.is_empty() && summary.lost_leases == 0,
            "a lease was lost in calm: {:?}",
            self.problems
        );
        let are_true = summary.delivered <= self.acknowledged
            && summary.poisoned == copies
            && (summary.failed + summary.expired.unwrap_or(0) >= self.failed);
        check!(
            are_true,
            "the counts are untrue: {} acknowledged, {} failed, {summary:?}",
            self.acknowledged,
            self.failed
        );
    }
}
