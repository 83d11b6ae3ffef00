//! A directory with one file for each message.

use super::{Commit, Room, Sink};
use crate::{
    client::Client,
    disk::{self, Place},
    effects::{DiskError, DiskResult, File, Open},
    error::{Cause, Error, Kind, Result},
    queue::{
        Codec,
        delivery::{Delivery, Verdict},
        format::{ENCODING, encoding_file},
    },
};
use azconn_wit::{IfExists, Message};
use futures_util::future::LocalBoxFuture;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use std::{cell::RefCell, rc::Rc};

const UNSAFE_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_STEM: usize = 128;
/// How many earlier deliveries are checked for a temporary file that a crash left.
const LITTER_DEPTH: u32 = 32;
/// Each file needs a sync of its own, and leases are renewed only between groups.
const GROUP: Room = Room::for_messages(64);

pub struct FolderSink {
    client: Rc<Client>,
    folder: Place,
    if_exists: IfExists,
    /// How bodies were decoded, where their files do not show it.
    encoding: Option<String>,
    written: RefCell<Vec<Delivery>>,
}

/// A file that is written and not yet named. Dropping it removes the temporary name.
struct Draft<'a> {
    file: Rc<dyn File>,
    temporary: Option<Place>,
    extension: &'static str,
    content: &'a [u8],
}

impl FolderSink {
    pub fn open(client: Rc<Client>, path: &str, if_exists: IfExists, codec: &Codec) -> Result<Self> {
        let folder = Place::new(&*client.effects, path, Kind::Write)?;
        folder.create_directories().map_err(|error| folder.error(Kind::Write, error))?;
        let encoding = (!codec.is_plain() && !codec.is_binary()).then(|| codec.to_string());
        Ok(Self { client, folder, if_exists, encoding, written: RefCell::default() })
    }

    /// Adds a verdict for each of the first messages, until the disk fails. They hold once the folder is synced.
    fn save(&self, deliveries: &[Delivery], verdicts: &mut Vec<Verdict>) -> DiskResult<()> {
        // Writing them all before the first sync lets the file system commit them together.
        let mut drafted = Vec::new();
        let mut outcome = Ok(());
        for Delivery { message, .. } in deliveries {
            match self.draft(message) {
                Ok(drafts) => drafted.push((message, drafts)),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        for (message, drafts) in drafted {
            verdicts.push(self.publish(message, drafts)?);
        }
        outcome
    }

    /// Writes the body, and what else a restore needs.
    fn draft<'a>(&'a self, message: &'a Message) -> DiskResult<Vec<Draft<'a>>> {
        let body = (if message.bytes.is_some() { "bin" } else { "txt" }, message.body());
        let wire = message.wire_text.as_ref().map(|text| ("wire", text.as_bytes()));
        let encoding = self.encoding.as_ref().map(|label| (ENCODING, label.as_bytes()));
        let mut drafts = Vec::new();
        for (extension, content) in [body].into_iter().chain(wire).chain(encoding) {
            // Only one consumer has a message at each dequeue count, so the name is ours alone.
            let temporary =
                |count| self.folder.child(&format!(".{}.{count}.{extension}.azconn-part", stem(&message.id)));
            let count = message.dequeue_count;
            for earlier in count.saturating_sub(LITTER_DEPTH).max(1)..count {
                let _ = temporary(earlier).remove();
            }
            let temporary = temporary(count);
            let draft = Draft {
                file: temporary.open(Open::CreateNew)?,
                temporary: Some(temporary),
                extension,
                content,
            };
            draft.file.write_at(0, content)?;
            drafts.push(draft);
        }
        Ok(drafts)
    }

    fn publish(&self, message: &Message, drafts: Vec<Draft>) -> DiskResult<Verdict> {
        let mut copy = 0;
        for mut draft in drafts {
            draft.file.sync()?;
            loop {
                let suffix = if copy == 0 { String::new() } else { format!("-{copy}") };
                let stem = stem(&message.id) + &suffix;
                let target = self.folder.child(&match draft.extension {
                    ENCODING => encoding_file(&stem),
                    extension => format!("{stem}.{extension}"),
                });
                match draft.publish_as(&target, self.if_exists == IfExists::Overwrite) {
                    Ok(()) => break,
                    Err(DiskError::Exists) if already_holds(&target, draft.content) => break,
                    Err(DiskError::Exists) if self.if_exists == IfExists::Unique => copy += 1,
                    Err(DiskError::Exists | DiskError::IsDirectory) => return Ok(clash(message, &target)),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(Verdict::Saved)
    }
}

impl Sink for FolderSink {
    fn room(&self) -> Room {
        if self.written.borrow().is_empty() { GROUP } else { Room::NONE }
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        self.written.borrow_mut().extend(deliveries);
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async {
            self.client.yield_now().await;
            let (deliveries, mut verdicts) = (self.written.take(), Vec::new());
            let mut outcome = self.save(&deliveries, &mut verdicts);
            if let Err(error) = self.folder.sync_directory() {
                verdicts.clear();
                outcome = Err(error);
            }
            verdicts.resize_with(deliveries.len(), || Verdict::Returned);
            Commit {
                verdicts: deliveries.into_iter().zip(verdicts).collect(),
                failure: outcome.err().map(|error| self.folder.error(Kind::Write, error)),
                ..Commit::default()
            }
        })
    }
}

impl Draft<'_> {
    fn publish_as(&mut self, target: &Place, overwrite: bool) -> DiskResult<()> {
        if let Some(temporary) = &self.temporary {
            temporary.publish_as(target, overwrite)?;
        }
        self.temporary = None;
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = temporary.remove();
        }
    }
}

fn clash(message: &Message, target: &Place) -> Verdict {
    let text = format!(
        "message {:?} cannot be saved, because {:?} already exists with other content; \
         use `if-exists: unique` or `if-exists: overwrite`",
        message.id,
        target.shown()
    );
    Verdict::Undeliverable(Error::new(Kind::Write, Cause::AlreadyExists, text))
}

/// Whether an earlier run saved this body. It is synced now, in case that run died first.
fn already_holds(place: &Place, content: &[u8]) -> bool {
    place.open(Open::Read).is_ok_and(|file| {
        disk::read(&*file, 0, content.len() as u64 + 1).is_ok_and(|found| found == content)
            && file.sync().is_ok()
    })
}

/// A file name for any id. Azure's own ids come through unchanged.
fn stem(id: &str) -> String {
    let stem = utf8_percent_encode(id, UNSAFE_IN_NAME).to_string();
    if stem.len() <= MAX_STEM {
        stem
    } else {
        Sha256::digest(id).iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
