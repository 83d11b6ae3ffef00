//! Every message that was ever in a queue, and the other programs that use that queue.

use crate::world::{Fault, Operation, World};
use azconn_fake::Message as Stored;
use azconn_wit::{Encoding, Message, ReadOptions};
use base64::prelude::*;
use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

/// Has the form of a receipt, and is none that the core was given.
const RIVALS_RECEIPT: &str = "dGhlIHJlY2VpcHQgb2YgYSByaXZhbA==";

/// A queue's history.
pub struct Ledger {
    /// The queue's name.
    pub queue: String,
    /// How its messages are written.
    pub encoding: Encoding,
    /// By id: the message with each body that it has had, oldest first.
    versions: RefCell<BTreeMap<String, Vec<Stored>>>,
    eaten_by_rivals: RefCell<BTreeSet<String>>,
    bodies_made: Cell<usize>,
    /// The chance that a rival rewrites what has lapsed, just before the core receives.
    update_rate: Cell<f64>,
}

/// A body like no other, with characters that XML, JSON and CSV must escape.
pub(super) fn body(world: &World, number: usize) -> String {
    let filling = world.pick(&["", "plain", "a,\"b\"\r\n<c>&\\ é"]);
    format!("#{number} {}.", filling.repeat(if world.chance(0.002) { 2000 } else { 1 }))
}

/// The stored text of each message in a queue, even if it has expired.
pub fn texts(world: &World, queue: &str) -> Vec<String> {
    let service = world.service.borrow();
    let messages = service.queues.get(queue).into_iter().flat_map(|queue| queue.messages(Duration::ZERO));
    messages.map(|message| message.text.clone()).collect()
}

impl Ledger {
    /// Creates a queue with so many messages.
    pub fn new(world: &World, queue: &str, encoding: Encoding, count: usize) -> Rc<Self> {
        let (versions, eaten_by_rivals, bodies_made, update_rate) = Default::default();
        let ledger = Rc::new(Self {
            queue: queue.into(),
            encoding,
            versions,
            eaten_by_rivals,
            bodies_made,
            update_rate,
        });
        world.service.borrow_mut().queues.entry(queue.into()).or_default();
        for _ in 0..count {
            ledger.produce(world, None);
        }
        let watched = ledger.clone();
        world.before_requests(move |world, attempt| {
            let is_ours = attempt.operation == Operation::Receive && attempt.parent() == watched.queue;
            if is_ours && world.is_stormy() && world.chance(watched.update_rate.get()) {
                watched.update_lapsed(world);
            }
        });
        ledger
    }

    /// Creates a queue with any number of messages, put some time ago.
    pub(super) fn any(world: &Rc<World>, queue: &str, encoding: Encoding) -> Rc<Self> {
        let most = if world.chance(0.01) { 300 } else { world.pick(&[4, 4, 10, 10, 10, 50]) };
        let ledger = Self::new(world, queue, encoding, world.below(most));
        world.pass(world.up_to(10.0));
        ledger
    }

    /// Adds a message that lives a week, or else for `life`, and gives its id.
    pub fn produce(&self, world: &World, life: Option<Duration>) -> String {
        let text = self.new_text(world);
        let mut message = world.service.borrow_mut().put_message(world.now(), &self.queue, &text).clone();
        if let Some(life) = life {
            message.expires = world.now() + life;
            self.store(world, message.clone());
        }
        let id = message.id.clone();
        self.versions.borrow_mut().insert(id.clone(), vec![message]);
        id
    }

    /// Under base64, one text in ten cannot be decoded.
    fn new_text(&self, world: &World) -> String {
        let body = body(world, self.bodies_made.replace(self.bodies_made.get() + 1));
        if self.encoding == Encoding::Plain || world.chance(0.1) {
            body
        } else {
            BASE64_STANDARD.encode(body)
        }
    }

    fn store(&self, world: &World, message: Stored) {
        world.service.borrow_mut().queues.entry(self.queue.clone()).or_default().insert(message);
    }

    /// The body that a stored text stands for, if it can be decoded.
    pub fn decode(&self, text: &str) -> Option<String> {
        match self.encoding {
            Encoding::Plain => Some(text.to_owned()),
            _ => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
        }
    }

    /// The messages that are in the queue now, hidden or not.
    pub fn queued(&self, world: &World) -> Vec<Stored> {
        world.service.borrow().queues[&self.queue].messages(world.now()).cloned().collect()
    }

    /// Their ids.
    pub fn queued_ids(&self, world: &World) -> BTreeSet<String> {
        self.queued(world).into_iter().map(|message| message.id).collect()
    }

    /// A message that nobody has deleted, even if it has expired.
    pub fn stored(&self, world: &World, id: &str) -> Option<Stored> {
        world.service.borrow().queues[&self.queue].get(id).cloned()
    }

    /// The last version of each message that has left the queue, other than with a rival.
    pub fn gone(&self, world: &World) -> Vec<Stored> {
        let versions = self.versions.borrow();
        let gone = versions.iter().filter(|(id, _)| self.stored(world, id).is_none() && !self.was_eaten(id));
        gone.filter_map(|(_, versions)| versions.last().cloned()).collect()
    }

    pub(super) fn was_eaten(&self, id: &str) -> bool {
        self.eaten_by_rivals.borrow().contains(id)
    }

    /// Each version of each message.
    pub(super) fn history(&self) -> Vec<Stored> {
        self.versions.borrow().values().flatten().cloned().collect()
    }

    pub(super) fn check_body(&self, message: &Message) {
        let versions = self.versions.borrow();
        let is_true = versions[&message.id].iter().any(|version| self.decode(&version.text) == message.text);
        check!(is_true && message.text.is_some(), "a message has a body that it never had: {}", message.id);
    }

    /// Has a rival take each visible message that was received before, and show it with a new body.
    pub fn update_lapsed(&self, world: &World) {
        for mut message in self.visible(world).into_iter().filter(|message| message.dequeue_count > 0) {
            world.record(Fault::RivalUpdater);
            message.text = self.new_text(world);
            self.versions.borrow_mut().entry(message.id.clone()).or_default().push(message.clone());
            self.take(world, message, Duration::ZERO);
        }
    }

    /// Has a rival take a message, and keep it hidden for a time.
    pub fn take(&self, world: &World, message: Stored, hidden_for: Duration) {
        world.log(|| format!("a rival takes {}, and leaves {:.20?}", message.id, message.text));
        let (dequeue_count, visible) = (message.dequeue_count + 1, world.now() + hidden_for);
        self.store(world, Stored { dequeue_count, visible, receipt: RIVALS_RECEIPT.into(), ..message });
    }

    fn visible(&self, world: &World) -> Vec<Stored> {
        let service = world.service.borrow();
        let messages = service.queues[&self.queue].messages(world.now());
        messages.take_while(|message| message.visible <= world.now()).cloned().collect()
    }

    /// Takes some visible messages, and either deletes them or lets them come back.
    fn consume_some(&self, world: &World) {
        for message in self.visible(world).into_iter().take(1 + world.below(8)) {
            if world.chance(0.5) {
                world.log(|| format!("a rival deletes {}", message.id));
                world.service.borrow_mut().queues.entry(self.queue.clone()).or_default().remove(&message.id);
                self.eaten_by_rivals.borrow_mut().insert(message.id);
            } else {
                self.take(world, message, Duration::from_secs(1) + world.up_to(30.0));
            }
        }
    }

    /// Adds the rivals of a stormy run, and to any run perhaps some messages that are about to expire.
    pub(super) fn prepare_run(self: &Rc<Self>, world: &World) {
        let ledger = self.clone();
        world.rival(Fault::RivalConsumer, move |world| ledger.consume_some(world));
        let ledger = self.clone();
        world.rival(Fault::RivalProducer, move |world| {
            for _ in 0..=world.below(4) {
                ledger.produce(world, None);
            }
        });
        self.update_rate.set(world.pick(&[0.0, 0.0, 0.3, 1.0]));
        for _ in 0..if world.chance(0.15) { 1 + world.below(4) } else { 0 } {
            world.record(Fault::ExpiringMessage);
            let longest = world.pick(&[world.latency.get() * 10.0, 3.0, 90.0]);
            self.produce(world, Some(world.up_to(longest)));
        }
    }

    /// Whether a message in the queue has only minutes left.
    pub(super) fn has_expiring(&self, world: &World) -> bool {
        self.queued(world).iter().any(|message| message.expires < world.now() + Duration::from_secs(600))
    }

    pub(super) fn any_options(&self, world: &World) -> ReadOptions {
        let options = ReadOptions {
            max: world.chance(0.2).then(|| 1 + world.below(40) as u64),
            follow: Some(world.chance(0.25)),
            visibility: world.pick(&[None, None, Some(1), Some(2), Some(8)]),
            batch: world.pick(&[None, None, Some(1), Some(3), Some(32)]),
            read_ahead: world.pick(&[None, None, Some(0), Some(5), Some(64)]),
            encoding: Some(self.encoding),
            ..ReadOptions::default()
        };
        world.log(|| format!("{}: {options:?}", self.queue));
        options
    }
}
