//! An object's bytes in order, with the next ranges read ahead into memory.

use super::{Get, range::into_memory, source::Source, stored_md5::StoredMd5};
use crate::{
    client::Reservation,
    error::{Cause, Error, Kind, Result},
    rest::Lane,
    tasks::Task,
};
use azconn_wit::ObjectInfo;
use futures_util::lock::Mutex;
use std::{collections::VecDeque, rc::Rc};

/// Eight of these fit the connection's budget.
const RANGE: u64 = 2 << 20;

pub struct InOrder {
    pub source: Rc<Source>,
    /// Tasks, so that they go on between the caller's reads.
    ahead: VecDeque<(Task<Result<Vec<u8>>>, Reservation)>,
    requested: u64,
    /// Kept here until it is given, so that an abandoned read loses nothing.
    next: Vec<u8>,
    received: u64,
    md5: Option<StoredMd5>,
    is_verified: bool,
    /// A range that failed must not be skipped by reading on.
    failure: Option<Error>,
}

impl InOrder {
    pub async fn open(get: &Get) -> Result<Self> {
        let (source, first) = Source::open(get).await?;
        let mut ranges = Self {
            md5: source.stored_md5(),
            source: Rc::new(source),
            ahead: VecDeque::new(),
            requested: first.len() as u64,
            next: Vec::new(),
            received: 0,
            is_verified: false,
            failure: None,
        };
        ranges.receive(first);
        Ok(ranges)
    }

    /// The last bytes come only once the whole object has passed its checks.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        if let Err(error) = self.prepare_next().await {
            self.ahead.clear();
            self.failure = Some(error.clone());
            return Err(error);
        }
        Ok(Some(std::mem::take(&mut self.next)).filter(|bytes| !bytes.is_empty()))
    }

    async fn prepare_next(&mut self) -> Result<()> {
        self.read_ahead();
        if self.next.is_empty()
            && let Some((task, _)) = self.ahead.front_mut()
        {
            let bytes = task.await?;
            self.ahead.pop_front();
            self.receive(bytes);
        }
        if self.received == self.source.length && !self.is_verified {
            self.source.check_not_replaced().await?;
            if let Some(md5) = &self.md5 {
                md5.check()?;
            }
            self.is_verified = true;
        }
        Ok(())
    }

    fn read_ahead(&mut self) {
        let client = &self.source.objects.client;
        while self.requested < self.source.length {
            let range = self.requested..self.source.length.min(self.requested + RANGE);
            let size = (range.end - range.start) as usize;
            let has_room =
                self.ahead.len() < client.limiter.fan_out(Lane::Download) && client.budget.has_room_for(size);
            if !has_room && !self.ahead.is_empty() {
                return;
            }
            self.requested = range.end;
            let source = self.source.clone();
            let task = client.tasks.spawn(async move {
                let mut bytes = Vec::with_capacity(size);
                source.read(range.clone(), &mut into_memory(&mut bytes, range.start)).await?;
                Ok(bytes)
            });
            self.ahead.push_back((task, client.budget.reserve(size)));
        }
    }

    fn receive(&mut self, bytes: Vec<u8>) {
        if let Some(md5) = &mut self.md5 {
            md5.update(&bytes);
        }
        self.received += bytes.len() as u64;
        self.next = bytes;
    }

    fn has_more(&self) -> bool {
        self.received < self.source.length || !self.next.is_empty()
    }
}

/// An object that its caller reads in chunks.
pub struct Download {
    source: Rc<Source>,
    ranges: Mutex<InOrder>,
}

impl Download {
    pub(super) fn new(ranges: InOrder) -> Self {
        Self { source: ranges.source.clone(), ranges: Mutex::new(ranges) }
    }

    pub fn info(&self) -> ObjectInfo {
        self.source.object.clone()
    }

    pub async fn read(&self) -> Result<Option<Vec<u8>>> {
        self.ranges.lock().await.next().await
    }

    pub async fn finish(&self) -> Result<()> {
        if !self.source.is_to_be_deleted() {
            return Ok(());
        }
        let mut ranges = self.ranges.lock().await;
        if ranges.has_more() {
            let message = "the object was not read to its end, so it is not deleted";
            return Err(Error::new(Kind::Delete, Cause::Invalid, message));
        }
        // An empty object need not have been read, and must pass its checks all the same.
        ranges.next().await?;
        self.source.delete_if_asked().await
    }
}
