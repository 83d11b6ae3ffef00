//! The Blob service's requests and replies.

use super::{
    Container, Location,
    properties::{Properties, WRITE_ID},
    tree::mtime,
};
use crate::{
    error::{Cause, Error, Kind, Result},
    rest::{Api, Reply, Request, garbled, rfc3339, xml},
};
use azconn_wit::{ObjectInfo, ObjectPage};
use base64::prelude::*;
use percent_encoding::percent_decode_str;

/// The metadata entry by which Hadoop, and Azure itself, mark an empty blob as a directory.
const DIRECTORY_MARK: &str = "hdi_isfolder";
pub(super) const BLOCK_BLOB: &str = "BlockBlob";
pub(super) const APPEND_BLOB: &str = "AppendBlob";

pub(super) fn container(container: &Container, method: &'static str, kind: Kind) -> Request {
    container.request(Api::Blob, method, kind).query("restype", "container")
}

/// Asks for metadata, which on a flat account is all that tells a directory.
pub(super) fn list(within: &Container, prefix: &str) -> Request {
    container(within, "GET", Kind::Read)
        .query("comp", "list")
        .query("include", "metadata")
        .optional_query("prefix", Some(prefix).filter(|prefix| !prefix.is_empty()))
        .listing()
}

/// Stores a whole object in one request.
pub(super) fn put(location: &Location, properties: &Properties) -> Request {
    describe(write(location), properties).header("x-ms-blob-type", BLOCK_BLOB)
}

pub(super) fn put_block(location: &Location, id: &[u8]) -> Request {
    write(location).query("comp", "block").query("blockid", BASE64_STANDARD.encode(id))
}

/// The request, and its body.
pub(super) fn commit(
    location: &Location,
    properties: &Properties,
    ids: impl Iterator<Item = Vec<u8>>,
) -> (Request, Vec<u8>) {
    let list: String = ids.map(|id| format!("<Latest>{}</Latest>", BASE64_STANDARD.encode(id))).collect();
    let body = format!("<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>{list}</BlockList>");
    (describe(write(location), properties).query("comp", "blocklist"), body.into_bytes())
}

pub(super) fn list_blocks(location: &Location) -> Request {
    let request = location.request(Api::Blob, "GET", Kind::Write);
    request.query("comp", "blocklist").query("blocklisttype", "all").listing()
}

fn write(location: &Location) -> Request {
    location.request(Api::Blob, "PUT", Kind::Write).expect(&[201])
}

fn describe(request: Request, properties: &Properties) -> Request {
    let request = request
        .header("x-ms-blob-content-type", &properties.content_type)
        .optional_header("x-ms-blob-content-md5", properties.md5.as_deref());
    let request =
        properties.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
    properties
        .entries()
        .fold(request, |request, (name, value)| request.header(format!("x-ms-meta-{name}"), value))
}

/// Listings leave an ETag's quotes out.
pub(super) fn quoted(etag: &str) -> String {
    format!("\"{}\"", etag.trim_matches('"'))
}

pub(super) fn etag(reply: &Reply) -> Result<String> {
    let etag = reply.required("etag")?;
    if !etag.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(garbled("its ETag is malformed"));
    }
    Ok(quoted(etag))
}

/// The stored metadata entry of that name.
pub(super) fn metadata<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.header(&format!("x-ms-meta-{name}"))
}

/// Fails if a reply from either endpoint is about a directory.
pub(super) fn check_is_file(reply: &Reply, size: u64) -> Result<()> {
    let is_marked = size == 0 && metadata(reply, DIRECTORY_MARK).is_some_and(is_true);
    if is_marked || reply.header("x-ms-resource-type") == Some("directory") {
        let message = "this is a directory, not a file; list it, and name a file inside";
        return Err(Error::new(Kind::Read, Cause::Invalid, message));
    }
    Ok(())
}

/// The hash that an object's content must have. Writes to an append or page blob leave its hash stale.
pub(super) fn trusted_md5(object: &ObjectInfo) -> Option<&str> {
    object.content_md5.as_deref().filter(|_| object.blob_type.as_deref() == Some(BLOCK_BLOB))
}

fn is_true(flag: &str) -> bool {
    flag.eq_ignore_ascii_case("true")
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// What a read's or a HEAD's headers say of an object.
pub fn parse_properties(container: &str, name: &str, size: u64, reply: &Reply) -> Result<ObjectInfo> {
    check_is_file(reply, size)?;
    let entries = reply.headers.iter().filter_map(|(header, value)| {
        let name = header.to_ascii_lowercase().strip_prefix("x-ms-meta-")?.to_owned();
        (name != WRITE_ID).then(|| (name, String::from_utf8_lossy(value).into_owned()))
    });
    let text = |header| reply.header(header).and_then(given);
    Ok(ObjectInfo {
        container: container.to_owned(),
        name: name.to_owned(),
        size,
        etag: etag(reply)?,
        last_modified: reply.header("last-modified").map(rfc3339).transpose()?,
        content_type: text("content-type"),
        metadata: entries.collect(),
        tier: text("x-ms-access-tier"),
        blob_type: text("x-ms-blob-type"),
        // In a reply to a range, `Content-MD5` is the range's.
        content_md5: text(if reply.status == 206 { "x-ms-blob-content-md5" } else { "content-md5" }),
        content_encoding: text("content-encoding"),
        lease_state: text("x-ms-lease-state"),
    })
}

/// A page of List Blobs, without its directories.
pub fn parse_list(container: &str, document: &[u8]) -> Result<ObjectPage> {
    let mut objects = Vec::new();
    let next = walk_list(container, document, &mut |object, is_directory| {
        if !is_directory {
            objects.push(ObjectInfo { metadata: Vec::new(), ..object });
        }
    })?;
    Ok(ObjectPage { objects, next })
}

/// Visits each entry of a page, saying whether it is a directory, and gives the next page's marker.
/// Of an object's metadata it keeps only the modification time.
pub(super) fn walk_list(
    container: &str,
    document: &[u8],
    visit: &mut dyn FnMut(ObjectInfo, bool),
) -> Result<Option<String>> {
    let (mut object, mut size, mut is_marked, mut next) = (ObjectInfo::default(), None, false, None);
    xml::walk(document, "EnumerationResults", &mut |element| {
        let text = element.text;
        match (element.parent, element.name) {
            ("Blob", "Name") if element.has_flag("Encoded") => {
                let name = percent_decode_str(text).decode_utf8();
                object.name = name.map_err(|_| garbled("a name is not UTF-8"))?.into_owned();
            }
            ("Blob", "Name") => object.name = text.to_owned(),
            ("Properties", "Content-Length") => size = text.parse().ok(),
            ("Properties", "Etag") => object.etag = quoted(text),
            ("Properties", "Last-Modified") => object.last_modified = Some(rfc3339(text)?),
            ("Properties", "Content-Type") => object.content_type = given(text),
            ("Properties", "Content-Encoding") => object.content_encoding = given(text),
            ("Properties", "Content-MD5") => object.content_md5 = given(text),
            ("Properties", "AccessTier") => object.tier = given(text),
            ("Properties", "BlobType") => object.blob_type = given(text),
            ("Properties", "LeaseState") => object.lease_state = given(text),
            ("Properties", "ResourceType") => is_marked |= text == "directory",
            ("Metadata", name) if name.eq_ignore_ascii_case(DIRECTORY_MARK) => is_marked |= is_true(text),
            ("Metadata", name) if name.eq_ignore_ascii_case(mtime::KEY) => {
                object.metadata = vec![(mtime::KEY.to_owned(), text.to_owned())];
            }
            ("Blobs", "Blob") => {
                let size = size.take().filter(|_| !object.name.is_empty());
                object.size = size.ok_or_else(|| garbled("an object lacks its name or size"))?;
                object.container = container.to_owned();
                let is_directory = is_marked && object.size == 0;
                visit(std::mem::take(&mut object), is_directory);
                is_marked = false;
            }
            ("EnumerationResults", "NextMarker") => next = given(text),
            _ => {}
        }
        Ok(())
    })?;
    Ok(next)
}

/// The length of the last id in a reply to Get Block List, where uncommitted blocks come last.
pub fn parse_block_id_length(document: &[u8]) -> Result<Option<usize>> {
    let mut last = String::new();
    xml::walk(document, "BlockList", &mut |element| {
        if (element.parent, element.name) == ("Block", "Name") {
            element.text.clone_into(&mut last);
        }
        Ok(())
    })?;
    Ok(BASE64_STANDARD.decode(last).ok().map(|id| id.len()).filter(|length| *length > 0))
}
