//! Uploads on both APIs, and the checking of their checksums.

use base64::prelude::*;
use md5::Digest;
use percent_encoding::percent_decode_str;

use super::{Blobs, Content, NOT_FOUND, Part, pattern};
use crate::http::{BAD_REQUEST, Body, Outcome, Refusal, Reply, Request};
use crate::service::{Clock, Counts};

impl Blobs {
    /// An MD5 is computed only the first time that it is claimed. After that, the body must have
    /// the CRC-64 that it had then. Otherwise this server's MD5 would hold back the clients that use it.
    pub fn must_hash(&self, request: &Request) -> bool {
        request.method != "DELETE"
            && request.header("content-md5").is_some_and(|md5| !self.checked_md5s.contains_key(md5))
    }

    pub(super) fn verify(
        &mut self,
        request: &Request,
        body: &mut Body,
        reply: &mut Reply,
        counts: &mut Counts,
    ) -> Outcome<Part> {
        let object_data = body.crc.take().map(|crc| crc.finalize());
        let part = Part {
            length: body.length,
            crc: object_data.unwrap_or_else(|| pattern::crc_of([&body.kept[..]])),
        };
        if let Some(claimed) = request.header("content-md5") {
            if body.md5.take().is_some_and(|md5| BASE64_STANDARD.encode(md5.finalize()) == claimed) {
                self.checked_md5s.insert(claimed.to_owned(), part);
            }
            if self.checked_md5s.get(claimed) != Some(&part) {
                return Err(Refusal(400, "Md5Mismatch"));
            }
            reply.header("Content-MD5", claimed);
        } else if let Some(claimed) = request.header("x-ms-content-crc64") {
            if BASE64_STANDARD.encode(part.crc.to_le_bytes()) != claimed {
                return Err(Refusal(400, "Crc64Mismatch"));
            }
            reply.header("x-ms-content-crc64", claimed);
        } else {
            return Ok(part);
        }
        counts.checksummed_bytes += object_data.map_or(0, |_| part.length);
        Ok(part)
    }

    fn check_absent(&self, path: &str, request: &Request, code: &'static str) -> Outcome {
        let clash = request.header("if-none-match") == Some("*") && self.objects.contains_key(path);
        if clash { Err(Refusal(409, code)) } else { Ok(()) }
    }

    fn publish(
        &mut self,
        clock: Clock,
        path: &str,
        request: &Request,
        content: Content,
        reply: &mut Reply,
    ) -> Outcome<u16> {
        self.check_absent(path, request, "BlobAlreadyExists")?;
        self.blocks.remove(path);
        let size = match &content {
            Content::Parts(parts) => parts.iter().map(|part| part.length).sum(),
            Content::Kept(bytes) => bytes.len() as u64,
            Content::Pattern => 0,
        };
        let object = self.create(clock, path, content, size);
        let whole_body_md5 = request.header("x-ms-blob-type").and(request.header("content-md5"));
        object.md5 = request.header("x-ms-blob-content-md5").or(whole_body_md5).map(str::to_owned);
        object.metadata = (request.headers().iter())
            .filter(|header| {
                header.name.get(..10).is_some_and(|start| start.eq_ignore_ascii_case("x-ms-meta-"))
            })
            .map(|header| (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned()))
            .collect();
        object.stamp(reply);
        reply.header("x-ms-request-server-encrypted", "true");
        Ok(201)
    }

    pub(super) fn put_blob(
        &mut self,
        clock: Clock,
        path: &str,
        request: &Request,
        part: Part,
        kept: &[u8],
        reply: &mut Reply,
    ) -> Outcome<u16> {
        request.header("x-ms-blob-type").ok_or(Refusal(400, "MissingRequiredHeader"))?;
        // Keeping thousands of copies of the pattern would cost this server page faults.
        let content = if kept.len() as u64 == part.length && part.crc != self.pattern.crc(0..part.length) {
            Content::Kept(kept.to_vec())
        } else {
            Content::Parts(vec![part])
        };
        self.publish(clock, path, request, content, reply)
    }

    pub(super) fn put_block(&mut self, path: &str, request: &Request, part: Part) -> Outcome<u16> {
        let id = request.decoded("blockid").ok_or(BAD_REQUEST)?;
        self.blocks.entry(path.to_owned()).or_default().insert(id.into_owned(), part);
        Ok(201)
    }

    pub(super) fn commit(
        &mut self,
        clock: Clock,
        path: &str,
        request: &Request,
        list: &[u8],
        reply: &mut Reply,
    ) -> Outcome<u16> {
        let list = String::from_utf8_lossy(list);
        let ids = list
            .split('<')
            .filter_map(|tag| tag.strip_prefix("Latest>").or(tag.strip_prefix("Uncommitted>")));
        let parts: Option<Vec<Part>> = ids.map(|id| self.blocks.get(path)?.get(id).copied()).collect();
        self.publish(
            clock,
            path,
            request,
            Content::Parts(parts.ok_or(Refusal(400, "InvalidBlockList"))?),
            reply,
        )
    }

    pub(super) fn create_or_rename(
        &mut self,
        clock: Clock,
        path: &str,
        request: &Request,
        reply: &mut Reply,
    ) -> Outcome<u16> {
        if request.query("resource") == Some("directory") {
            return Ok(201);
        }
        self.check_absent(path, request, "PathAlreadyExists")?;
        self.appends.remove(path);
        let Some(source) = request.header("x-ms-rename-source") else {
            return self.publish(clock, path, request, Content::Parts(Vec::new()), reply);
        };
        let source = percent_decode_str(source.split('?').next().unwrap_or_default()).decode_utf8_lossy();
        let object =
            self.objects.remove(source.trim_start_matches('/')).ok_or(Refusal(404, "SourcePathNotFound"))?;
        object.stamp(reply);
        self.objects.insert(path.to_owned(), object);
        Ok(201)
    }

    pub(super) fn append_and_flush(
        &mut self,
        path: &str,
        request: &Request,
        part: Part,
        reply: &mut Reply,
    ) -> Outcome<u16> {
        const GAP: Refusal = Refusal(400, "InvalidFlushPosition");
        self.check_etag(path, request)?;
        let position: u64 = request.number("position").ok_or(BAD_REQUEST)?;
        let appending = request.query("action") == Some("append");
        if appending {
            self.appends.entry(path.to_owned()).or_default().insert(position, part);
            if request.query("flush") != Some("true") {
                return Ok(202);
            }
        }
        let etag = self.next_etag();
        let object = self.objects.get_mut(path).ok_or(NOT_FOUND)?;
        let Content::Parts(parts) = &mut object.content else {
            return Err(Refusal(409, "InvalidFlushOperation"));
        };
        let mut appended = self.appends.remove(path).unwrap_or_default();
        while object.size < position + part.length {
            let next = appended.remove(&object.size).ok_or(GAP)?;
            object.size += next.length;
            parts.push(next);
        }
        if object.size != position + part.length {
            return Err(GAP);
        }
        object.etag = etag;
        object.stamp(reply);
        Ok(if appending { 202 } else { 200 })
    }
}
