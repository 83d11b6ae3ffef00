//! Reading one range of an object, and checking it.

use super::{changed, changed_meanwhile};
use crate::{
    client::Receiver,
    error::{Cause, Code, Error, Kind, Result},
    object::{
        Location, Objects, blob,
        crc64::{Crc64, header_value},
    },
    rest::{Api, Lane, Reply, Request, garbled},
};
use azconn_wit::ObjectInfo;
use base64::prelude::*;
use md5::{Digest, Md5};
use std::ops::Range;

/// Azure gives a checksum for no longer a range.
pub const MAX_RANGE: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checksum {
    Crc64,
    Md5,
}

/// Takes bytes at an offset in the object. They are not yet checked, and a repeat writes over them.
pub type Writer<'a> = &'a mut dyn FnMut(u64, &[u8]) -> Result<()>;
/// Whether a reply is about the version that is wanted.
type Accept<'a> = &'a dyn Fn(&ObjectInfo) -> bool;

pub struct First {
    pub object: ObjectInfo,
    /// From its start, and perhaps fewer than were asked for.
    pub bytes: Vec<u8>,
}

impl Objects {
    /// Reads the start of an object, and so learns its version and which checksum the endpoint gives.
    pub(super) async fn read_first(
        &self,
        location: &Location,
        etag: Option<&str>,
        mut length: u64,
        lane: Lane,
    ) -> Result<First> {
        let mut checksum = self.checksum.get().unwrap_or(Checksum::Crc64);
        let mut is_trial = self.checksum.get().is_none();
        while length > 0 {
            let mut request = range_request(location, etag, &(0..length), checksum);
            if lane == Lane::Small {
                request = request.paced(lane, 1);
            }
            // Azurite answers a request for a CRC-64 with 500.
            request.never_retry = if is_trial { &[500] } else { &[] };
            let mut bytes = Vec::new();
            let (outcome, attempt) = {
                let write = &mut into_memory(&mut bytes, 0);
                let mut receiver = RangeReceiver::new(location, 0..length, checksum, &|_| true, write);
                (self.client.stream(&request, &mut receiver).await.map_err(Error::from), receiver.attempt)
            };
            let object = attempt.object;
            match outcome {
                // Only a shorter range can show whether the stored hash or the transfer is at fault.
                Ok(()) if attempt.contradicts_stored_md5 => length = object.size - 1,
                Ok(()) => {
                    if object.size > 0 {
                        self.checksum.set(Some(checksum));
                    }
                    bytes.truncate(object.size.min(length) as usize);
                    return Ok(First { object, bytes });
                }
                // An empty object has no ranges.
                Err(error) if error.status == Some(416) => {
                    let object = self.head(location, etag).await?;
                    return if object.size == 0 {
                        Ok(First { object, bytes: Vec::new() })
                    } else {
                        Err(changed(location))
                    };
                }
                Err(error) if !is_trial => return Err(error),
                // These are Azure's own, on a bad day.
                Err(error) if matches!(error.code(), Code::InternalError | Code::OperationTimedOut) => {}
                Err(error) if matches!(error.status, Some(400 | 500 | 501)) || attempt.lacks_checksum => {
                    checksum = Checksum::Md5;
                }
                Err(error) => return Err(error),
            }
            is_trial = false;
        }
        Ok(First { object: self.head(location, etag).await?, bytes: Vec::new() })
    }

    /// Reads a later range. Gives what the reply said of the object, and the range's CRC-64.
    pub(super) async fn read_range(
        &self,
        location: &Location,
        etag: Option<&str>,
        range: Range<u64>,
        accept: Accept<'_>,
        write: Writer<'_>,
    ) -> Result<(ObjectInfo, u64)> {
        let checksum = self.checksum.get().unwrap_or(Checksum::Crc64);
        let request = range_request(location, etag, &range, checksum);
        let mut receiver = RangeReceiver::new(location, range, checksum, accept, write);
        match self.client.stream(&request, &mut receiver).await {
            Ok(()) if receiver.attempt.contradicts_stored_md5 => {
                Err(failed_checksum().context(location.subject()))
            }
            Ok(()) => Ok((receiver.attempt.object, receiver.attempt.final_crc)),
            Err(failure) if failure.error.status == Some(416) => Err(changed(location)),
            Err(failure) => Err(failure.error),
        }
    }
}

/// Writes into `bytes`, which holds the object from `start` on.
pub fn into_memory(bytes: &mut Vec<u8>, start: u64) -> impl FnMut(u64, &[u8]) -> Result<()> {
    move |offset, chunk| {
        bytes.truncate((offset - start) as usize);
        bytes.extend_from_slice(chunk);
        Ok(())
    }
}

fn range_request(location: &Location, etag: Option<&str>, range: &Range<u64>, checksum: Checksum) -> Request {
    let wish = match checksum {
        Checksum::Crc64 => "x-ms-range-get-content-crc64",
        Checksum::Md5 => "x-ms-range-get-content-md5",
    };
    location
        .request(Api::Blob, "GET", Kind::Read)
        .expect(&[200, 206])
        .paced(Lane::Download, range.end - range.start)
        // Without this, some hosts ask for gzip and inflate what comes.
        .header("accept-encoding", "identity")
        .header("x-ms-range", format!("bytes={}-{}", range.start, range.end - 1))
        .header(wish, "true")
        .optional_header("if-match", etag)
}

/// The range that a reply holds, and the object's size.
pub fn parse_content_range(reply: &Reply) -> Result<(Range<u64>, u64)> {
    if reply.status == 200 {
        return reply.number("content-length").map(|size| (0..size, size));
    }
    let parse = |header: &str| {
        let (range, size) = header.strip_prefix("bytes ")?.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        match size.parse().ok()? {
            // Azurite sends `0--1/0`.
            0 => Some((0..0, 0)),
            size => Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size)),
        }
    };
    parse(reply.required("content-range")?).ok_or_else(|| garbled("its content range cannot be read"))
}

struct RangeReceiver<'a, 'w> {
    location: &'a Location,
    range: Range<u64>,
    checksum: Checksum,
    accept: Accept<'a>,
    write: Writer<'w>,
    attempt: Attempt,
    /// The checksum of what the last attempt brought.
    last_seen: Option<String>,
}

#[derive(Default)]
struct Attempt {
    object: ObjectInfo,
    /// What is still to come.
    rest: Range<u64>,
    /// Always kept, because the resume log records it.
    crc: Crc64,
    final_crc: u64,
    md5: Md5,
    expected: Option<String>,
    lacks_checksum: bool,
    /// The range is the whole object, for which Azurite gives the stored MD5, right or wrong, and it does not match.
    contradicts_stored_md5: bool,
}

impl<'a, 'w> RangeReceiver<'a, 'w> {
    fn new(
        location: &'a Location,
        range: Range<u64>,
        checksum: Checksum,
        accept: Accept<'a>,
        write: Writer<'w>,
    ) -> Self {
        Self { location, range, checksum, accept, write, attempt: Attempt::default(), last_seen: None }
    }
}

impl Receiver for RangeReceiver<'_, '_> {
    fn begin(&mut self, head: &Reply) -> Result<()> {
        let (rest, size) = parse_content_range(head)?;
        let object = blob::parse_properties(&self.location.container.0, &self.location.name, size, head)?;
        if !(self.accept)(&object) {
            return Err(changed_meanwhile());
        }
        if rest != (self.range.start..self.range.end.min(size)) {
            return Err(garbled("it holds another range than was asked for"));
        }
        let header = if self.checksum == Checksum::Crc64 { "x-ms-content-crc64" } else { "content-md5" };
        let expected = head.header(header).filter(|_| size > 0).map(str::to_owned);
        let lacks_checksum = expected.is_none() && size > 0;
        self.attempt = Attempt { object, rest, expected, lacks_checksum, ..Attempt::default() };
        if lacks_checksum {
            let message = "the endpoint gave no checksum, so the data cannot be verified; check the endpoint and the proxy";
            return Err(Error::new(Kind::Read, Cause::Refused, message));
        }
        Ok(())
    }

    fn chunk(&mut self, _: &mut Reply, bytes: Vec<u8>) -> Result<()> {
        let attempt = &mut self.attempt;
        if bytes.len() as u64 > attempt.rest.end - attempt.rest.start {
            return Err(garbled("it is longer than its range"));
        }
        attempt.crc.update(&bytes);
        if self.checksum == Checksum::Md5 {
            attempt.md5.update(&bytes);
        }
        (self.write)(attempt.rest.start, &bytes)?;
        attempt.rest.start += bytes.len() as u64;
        Ok(())
    }

    fn end(&mut self, _: Reply) -> Result<()> {
        let attempt = &mut self.attempt;
        attempt.final_crc = std::mem::take(&mut attempt.crc).finish();
        let actual = match self.checksum {
            Checksum::Crc64 => header_value(attempt.final_crc),
            Checksum::Md5 => BASE64_STANDARD.encode(attempt.md5.finalize_reset()),
        };
        let matches = attempt.expected.as_ref().is_none_or(|expected| *expected == actual);
        let is_whole = self.range.start == 0 && self.range.end >= attempt.object.size;
        let is_stored_md5 = is_whole && attempt.expected == attempt.object.content_md5;
        attempt.contradicts_stored_md5 = !matches && is_stored_md5 && attempt.object.size > 1;
        // One byte has no shorter range, so it is believed once it has come twice alike.
        let is_repeated_byte = is_stored_md5 && self.last_seen.as_ref() == Some(&actual);
        self.last_seen = Some(actual);
        if attempt.rest.is_empty() && (matches || attempt.contradicts_stored_md5 || is_repeated_byte) {
            return Ok(());
        }
        Err(failed_checksum())
    }
}

fn failed_checksum() -> Error {
    Error::new(
        Kind::Read,
        Cause::Corrupt,
        "the data kept failing its checksum; check the network and the proxy",
    )
}
