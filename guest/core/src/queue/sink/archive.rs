//! One file that messages are appended to, and synced in groups.

use super::{Commit, Room, Sink, archive_framing::ArchiveFraming};
use crate::{
    disk::{Appender, Pieces, Place},
    effects::Effects,
    error::{Kind, Result},
    queue::{
        Codec,
        delivery::{Delivery, Verdict},
        format::Layout,
    },
};
use azconn_wit::Format;
use futures_util::future::LocalBoxFuture;
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

/// Replies wait while a group is written, and escaping can make its records several times as long.
const GROUP: Room = Room { messages: usize::MAX, bytes: 2 << 20 };

pub struct ArchiveSink {
    place: Place,
    layout: Rc<Layout>,
    appender: Appender,
    written: RefCell<Vec<Delivery>>,
    /// Kept from one commit to the next, for its memory.
    buffer: Cell<Pieces>,
}

impl ArchiveSink {
    /// Also gives the warnings from mending the file's end.
    pub async fn open(
        effects: Rc<dyn Effects>,
        path: &str,
        format: Option<Format>,
        columns: Option<&[String]>,
        codec: &Codec,
    ) -> Result<(Self, Commit)> {
        let place = Place::new(&*effects, path, Kind::Write)?;
        let framing = ArchiveFraming::choose(&place, format, columns, codec)?;
        let layout = framing.layout.clone();
        let appender = Appender::open(effects, place.clone(), Box::new(framing)).await;
        let appender = appender.map_err(|error| place.error(Kind::Write, error))?;
        let opened = Commit { warnings: appender.take_warnings(), ..Commit::default() };
        Ok((Self { place, layout, appender, written: RefCell::default(), buffer: Cell::default() }, opened))
    }
}

impl Sink for ArchiveSink {
    fn room(&self) -> Room {
        if self.written.borrow().is_empty() { GROUP } else { Room::NONE }
    }

    fn write(&self, deliveries: Vec<Delivery>) {
        self.written.borrow_mut().extend(deliveries);
    }

    fn commit(&self) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async {
            let mut records = self.buffer.take();
            let count = self.written.borrow().len();
            for delivery in self.written.borrow().iter() {
                records.add(|out| self.layout.write(&delivery.message, out));
            }
            let appended = self.appender.append(&records).await;
            records.clear();
            self.buffer.set(records);

            let deliveries = self.written.borrow_mut().drain(..count).collect();
            let commit = match appended {
                Ok(()) => Commit::of(deliveries, || Verdict::Saved),
                Err(error) => Commit {
                    failure: Some(self.place.error(Kind::Write, error)),
                    ..Commit::of(deliveries, || Verdict::Returned)
                },
            };
            Commit { warnings: self.appender.take_warnings(), ..commit }
        })
    }

    fn close(&self, has_failed: bool) -> LocalBoxFuture<'_, Commit> {
        Box::pin(async move {
            if has_failed {
                self.appender.remove_if_unused().await;
                return Commit::default();
            }
            let failure = self.appender.ensure_header().await.err();
            Commit { failure: failure.map(|error| self.place.error(Kind::Write, error)), ..Commit::default() }
        })
    }
}
