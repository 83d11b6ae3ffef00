//! The Blob and dfs services, over one set of objects. Every container exists.
//!
//! A large upload leaves only the length and CRC-64 of each part. That is enough to
//! tell afterwards whether it held the pattern, and if it did, to serve it again.

mod batch;
mod list;
mod pattern;
mod read;
mod write;

use std::collections::{BTreeMap, HashMap};

use base64::prelude::*;
use percent_encoding::percent_decode_str;

use crate::append;
use crate::http::{BAD_REQUEST, Body, Date, Outcome, Refusal, Reply, Request, Text};
use crate::service::{Api, Clock, Counts};
use pattern::Pattern;

const NOT_FOUND: Refusal = Refusal(404, "BlobNotFound");

#[derive(Clone, Copy, PartialEq)]
struct Part {
    length: u64,
    crc: u64,
}

enum Content {
    Pattern,
    Kept(Vec<u8>),
    Parts(Vec<Part>),
}

/// Written bare, as in listings. Headers quote it.
#[derive(Clone, Copy)]
struct Etag(u64);

impl Etag {
    const START: &str = "0x8DC";
    const FIRST: Self = Self(100_000_000_000);

    fn is(self, text: &str) -> bool {
        text.trim_matches('"').strip_prefix(Self::START).and_then(|number| number.parse().ok())
            == Some(self.0)
    }
}

impl Text for Etag {
    fn append_to(&self, out: &mut Vec<u8>) {
        append!(out, Self::START, self.0);
    }
}

struct Quoted(Etag);

impl Text for Quoted {
    fn append_to(&self, out: &mut Vec<u8>) {
        append!(out, "\"", self.0, "\"");
    }
}

struct Object {
    content: Content,
    size: u64,
    etag: Etag,
    modified: Date,
    /// Of the whole object, in base64.
    md5: Option<String>,
    /// Headers that come back on a read.
    metadata: Vec<(String, String)>,
}

impl Object {
    fn stamp(&self, reply: &mut Reply) {
        reply.header("ETag", Quoted(self.etag));
        reply.header("Last-Modified", self.modified);
    }

    /// Whether each part has the CRC that `expected` gives for its place.
    fn holds(&self, mut expected: impl FnMut(std::ops::Range<u64>) -> u64) -> bool {
        let mut end = 0;
        match &self.content {
            Content::Pattern => false,
            Content::Kept(bytes) => pattern::crc_of([&bytes[..]]) == expected(0..self.size),
            Content::Parts(parts) => parts.iter().all(|part| {
                end += part.length;
                part.crc == expected(end - part.length..end)
            }),
        }
    }
}

#[derive(Default)]
pub struct Blobs {
    pub pattern: Pattern,
    pub deleted: u64,
    /// By `CONTAINER/NAME`, as are the next two.
    objects: BTreeMap<String, Object>,
    /// Uncommitted blocks by id.
    blocks: HashMap<String, HashMap<String, Part>>,
    /// Unflushed appends by position.
    appends: HashMap<String, BTreeMap<u64, Part>>,
    /// Containers that list this many generated objects.
    listings: HashMap<String, u64>,
    /// Bodies whose MD5 has been checked, by that MD5. Kept across resets.
    checked_md5s: HashMap<String, Part>,
    writes: u64,
}

impl Blobs {
    pub fn reset(&mut self) {
        self.objects.clear();
        self.blocks.clear();
        self.appends.clear();
        self.listings.clear();
        self.deleted = 0;
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    pub fn generate(&mut self, clock: Clock, path: &str, size: u64, with_md5: bool) {
        let md5 = with_md5.then(|| BASE64_STANDARD.encode(self.pattern.md5(0..size)));
        self.create(clock, path, Content::Pattern, size).md5 = md5;
    }

    /// Each line is a size, a space and a path.
    pub fn generate_tree(&mut self, clock: Clock, lines: &str, mtime: &str, with_md5: bool) -> Outcome {
        for line in lines.lines() {
            let (size, path) = line.split_once(' ').ok_or(BAD_REQUEST)?;
            self.generate(clock, path, size.parse().map_err(|_| BAD_REQUEST)?, with_md5);
            let object = self.objects.get_mut(path).ok_or(NOT_FOUND)?;
            object.metadata.push(("x-ms-meta-mtime".to_owned(), mtime.to_owned()));
        }
        Ok(())
    }

    /// How many objects hold the pattern, and their bytes.
    pub fn inspect_tree(&mut self) -> String {
        let (mut count, mut bytes) = (0, 0);
        for object in self.objects.values() {
            if matches!(object.content, Content::Pattern) || object.holds(|range| self.pattern.crc(range)) {
                count += 1;
                bytes += object.size;
            }
        }
        format!(r#"{{"objects":{count},"bytes":{bytes}}}"#)
    }

    pub fn generate_listing(&mut self, container: &str, count: u64) {
        self.listings.insert(container.to_owned(), count);
    }

    pub fn inspect(&mut self, path: &str) -> Outcome<String> {
        let object = self.objects.get(path).ok_or(NOT_FOUND)?;
        let holds =
            if matches!(object.content, Content::Pattern) || object.holds(|range| self.pattern.crc(range)) {
                "pattern"
            } else if object.holds(|range| pattern::crc_of_zeros(range.end - range.start)) {
                "zeros"
            } else {
                "other"
            };
        Ok(format!(r#"{{"size":{},"md5":{},"holds":"{holds}"}}"#, object.size, object.md5.is_some()))
    }

    pub fn answer(
        &mut self,
        api: Api,
        clock: Clock,
        request: &Request,
        body: &mut Body,
        reply: &mut Reply,
        counts: &mut Counts,
    ) -> Outcome {
        let path = percent_decode_str(request.resource()).decode_utf8_lossy();
        let path = path.trim_end_matches('/');
        let part = self.verify(request, body, reply, counts)?;
        let operation = request.query(if api == Api::Dfs { "action" } else { "comp" });
        if !path.contains('/') {
            return match (request.method, operation) {
                ("GET", Some("list")) => self.list(clock, path, request, reply),
                ("POST", Some("batch")) => self.delete_batch(request, &body.kept, reply),
                ("PUT", None) => {
                    reply.status = 201;
                    Ok(())
                }
                ("GET" | "HEAD", None) if api == Api::Blob => Ok(()),
                _ => Err(BAD_REQUEST),
            };
        }
        reply.status = match (api, request.method, operation) {
            (_, "GET" | "HEAD", None) => self.read(path, request, reply, counts)?,
            (Api::Blob, "PUT", None) => self.put_blob(clock, path, request, part, &body.kept, reply)?,
            (Api::Blob, "PUT", Some("block")) => self.put_block(path, request, part)?,
            (Api::Blob, "PUT", Some("blocklist")) => self.commit(clock, path, request, &body.kept, reply)?,
            (Api::Blob, "DELETE", None) => self.delete(path, request).map(|()| 202)?,
            (Api::Dfs, "PUT", None) => self.create_or_rename(clock, path, request, reply)?,
            (Api::Dfs, "PATCH", Some("append" | "flush")) => {
                self.append_and_flush(path, request, part, reply)?
            }
            (Api::Dfs, "DELETE", None) => self.delete(path, request).map(|()| 200)?,
            _ => return Err(BAD_REQUEST),
        };
        Ok(())
    }

    fn next_etag(&mut self) -> Etag {
        self.writes += 1;
        Etag(Etag::FIRST.0 + self.writes)
    }

    fn create(&mut self, clock: Clock, path: &str, content: Content, size: u64) -> &mut Object {
        let (etag, modified) = (self.next_etag(), Date(clock.unix()));
        self.objects.insert(
            path.to_owned(),
            Object { content, size, etag, modified, md5: None, metadata: Vec::new() },
        );
        self.objects.get_mut(path).expect("it was just inserted")
    }

    fn check_etag(&self, path: &str, request: &Request) -> Outcome {
        match (request.header("if-match"), self.objects.get(path)) {
            (_, None) => Err(NOT_FOUND),
            (Some(etag), Some(object)) if etag != "*" && !object.etag.is(etag) => {
                Err(Refusal(412, "ConditionNotMet"))
            }
            _ => Ok(()),
        }
    }

    fn delete(&mut self, path: &str, request: &Request) -> Outcome {
        self.check_etag(path, request)?;
        self.objects.remove(path);
        self.deleted += 1;
        Ok(())
    }
}
