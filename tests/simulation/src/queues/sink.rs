//! A drain's destinations, and what counts as a durable copy in each.

use super::{Archive, Ledger, archive, texts};
use crate::world::World;
use azconn_fake::Message as Stored;
use azconn_wit::{Destination, Format, IfExists};
use memchr::memmem;
use std::{io::Read, rc::Rc, time::Duration};

/// A message's expiry comes in whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// Where a drain puts messages.
#[derive(Clone)]
pub enum Sink {
    /// One file.
    Archive(Rc<Archive>),
    /// A file for each message, in the folder with this path.
    Folder(String, IfExists),
    /// The queue of this name.
    Queue(String),
    /// New blobs of records.
    Blobs {
        /// Holds nothing else.
        container: String,
        /// The records' format.
        format: Format,
        /// The seconds after which a blob is stored although it is not full.
        roll: u32,
        /// Whether each is compressed.
        gzip: bool,
    },
}

impl Sink {
    /// Creates a queue to move messages to.
    pub fn queue(world: &World, name: &str) -> Self {
        world.service.borrow_mut().queues.entry(name.into()).or_default();
        Self::Queue(name.into())
    }

    pub(super) fn destination(&self) -> Destination {
        let none = Destination::default();
        match self.clone() {
            Self::Archive(archive) => {
                Destination { file: Some(archive.path.clone()), format: Some(archive.format), ..none }
            }
            Self::Folder(path, if_exists) => {
                Destination { directory: Some(path), if_exists: Some(if_exists), ..none }
            }
            Self::Queue(name) => Destination { to_queue: Some(name), ..none },
            Self::Blobs { container, format, roll, gzip } => Destination {
                to_blobs: Some(format!("{container}/in")),
                format: Some(format),
                roll: Some(roll),
                gzip: Some(gzip),
                ..none
            },
        }
    }

    /// Whether this version of a message would survive the worst power cut.
    pub(super) fn has_copy(&self, world: &World, ledger: &Ledger, message: &Stored) -> bool {
        let Some(body) = ledger.decode(&message.text) else { return false };
        match self {
            Self::Archive(archive) => archive.holds(world, &message.id, &body),
            Self::Folder(path, _) => {
                let disk = world.disk.borrow();
                let holds = |name: &str| disk.holds(&format!("{path}/{name}"), body.as_bytes());
                holds(&format!("{}.txt", message.id))
                    || disk.list(path).iter().any(|name| name.starts_with(&message.id) && holds(name))
            }
            Self::Queue(name) => {
                let service = world.service.borrow();
                let mut copies = service.queues[name].messages(Duration::ZERO);
                copies.any(|copy| copy.text == body && copy.expires + ROUNDING >= message.expires)
            }
            Self::Blobs { container, format, gzip, .. } => {
                let (service, record) = (world.service.borrow(), [message.id.clone(), body]);
                let blobs = service.containers[container].blobs.values().map(|blob| blob.content.to_bytes());
                let blobs = blobs.map(|blob| if *gzip { decompress(&blob).into() } else { blob });
                let mut candidates = blobs.filter(|blob| memmem::find(blob, message.id.as_bytes()).is_some());
                candidates.any(|blob| archive::parse(*format, &blob).contains(&record))
            }
        }
    }

    /// Whether a drain can deliver this message, however often it tries.
    pub(super) fn takes(&self, world: &World, ledger: &Ledger, message: &Stored) -> bool {
        let Some(body) = ledger.decode(&message.text) else { return false };
        let Self::Folder(path, IfExists::DoNotSave) = self else { return true };
        world
            .disk
            .borrow()
            .read(&format!("{path}/{}.txt", message.id))
            .is_none_or(|file| file == body.as_bytes())
    }

    /// Checks that it holds nothing that it should not, and has lost nothing of anyone else's.
    pub(super) fn check_contents(&self, world: &World, ledger: &Ledger) {
        match self {
            Self::Archive(archive) => archive.check_foreign_tails_are_kept(world),
            Self::Folder(..) | Self::Blobs { .. } => {}
            Self::Queue(name) => {
                let history = ledger.history();
                let is_true = |text: &String| history.iter().any(|version| version.text == *text);
                check!(texts(world, name).iter().all(is_true), "a message was changed on its way");
            }
        }
    }
}

fn decompress(blob: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    let read = flate2::read::GzDecoder::new(blob).read_to_end(&mut records);
    check!(read.is_ok(), "a blob is not whole gzip: {read:?}");
    records
}
