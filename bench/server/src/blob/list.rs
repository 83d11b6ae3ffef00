//! List Blobs, of stored or of generated objects.

use super::{Blobs, Etag};
use crate::append;
use crate::http::{Date, Outcome, Reply, Request};
use crate::service::Clock;

const LARGEST_PAGE: u64 = 5000;
const END_OF_BLOB: &str = "<OrMetadata /></Blob>";

impl Blobs {
    pub(super) fn list(
        &self,
        clock: Clock,
        container: &str,
        request: &Request,
        reply: &mut Reply,
    ) -> Outcome {
        let most = request.number("maxresults").unwrap_or(LARGEST_PAGE).min(LARGEST_PAGE);
        let out = reply.xml();
        append!(out, "<EnumerationResults ContainerName=\"", container, "\"><Blobs>");
        let next = match self.listings.get(container) {
            Some(&total) => list_generated(out, clock, request.number("marker").unwrap_or(0), most, total),
            None => self.list_stored(out, container, request, most),
        };
        match next {
            Some(marker) => append!(out, "</Blobs><NextMarker>", escape(&marker).as_str(), "</NextMarker>"),
            None => append!(out, "</Blobs><NextMarker />"),
        }
        append!(out, "</EnumerationResults>");
        Ok(())
    }

    /// A marker is the next name.
    fn list_stored(
        &self,
        out: &mut Vec<u8>,
        container: &str,
        request: &Request,
        most: u64,
    ) -> Option<String> {
        let path = |parameter| format!("{container}/{}", request.decoded(parameter).unwrap_or_default());
        let prefix = path("prefix");
        let is_one_level = request.query("delimiter").is_some_and(|delimiter| !delimiter.is_empty());
        let with_metadata = request.query("include").is_some_and(|parts| parts.contains("metadata"));
        let mut rest = self.objects.range(path("marker").max(prefix.clone())..);
        for listed in 0.. {
            let (path, object) = rest.next().filter(|(path, _)| path.starts_with(&prefix))?;
            let name = &path[container.len() + 1..];
            if listed == most {
                return Some(name.to_owned());
            }
            if let Some(slash) = path[prefix.len()..].find('/').filter(|_| is_one_level) {
                let folder = &path[..prefix.len() + slash];
                append!(out, "<BlobPrefix><Name>", escape(&folder[container.len() + 1..]).as_str());
                append!(out, "/</Name></BlobPrefix>");
                // The character after a slash.
                rest = self.objects.range(format!("{folder}0")..);
                continue;
            }
            append!(out, "<Blob><Name>", escape(name).as_str());
            write_properties(
                out,
                object.modified,
                object.etag,
                object.size,
                object.md5.as_deref().unwrap_or(""),
            );
            if with_metadata {
                write_metadata(out, &object.metadata);
            }
            append!(out, END_OF_BLOB);
        }
        None
    }
}

/// A marker is the number of objects to skip.
fn list_generated(out: &mut Vec<u8>, clock: Clock, first: u64, most: u64, total: u64) -> Option<String> {
    let end = total.min(first + most);
    for index in first..end {
        append!(out, "<Blob><Name>logs/part-", 1_000_000_000 + index, ".json");
        write_properties(out, Date(clock.unix()), Etag::FIRST, 1024, "1B2M2Y8AsgTpgAmY7PhCfg==");
        append!(out, END_OF_BLOB);
    }
    (end < total).then(|| end.to_string())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn write_metadata(out: &mut Vec<u8>, headers: &[(String, String)]) {
    append!(out, "<Metadata>");
    for (header, value) in headers {
        let name = &header["x-ms-meta-".len()..];
        append!(out, "<", name, ">", escape(value).as_str(), "</", name, ">");
    }
    append!(out, "</Metadata>");
}

/// Has all that Azure sends, since clients pay for parsing it.
fn write_properties(out: &mut Vec<u8>, modified: Date, etag: Etag, size: u64, md5: &str) {
    append!(out, "</Name><Properties><Creation-Time>", modified, "</Creation-Time>");
    append!(out, "<Last-Modified>", modified, "</Last-Modified><Etag>", etag, "</Etag>");
    append!(
        out,
        "<Content-Length>",
        size,
        "</Content-Length><Content-Type>application/octet-stream</Content-Type>"
    );
    append!(
        out,
        "<Content-Encoding /><Content-Language /><Content-CRC64 /><Content-MD5>",
        md5,
        "</Content-MD5>"
    );
    append!(
        out,
        "<Cache-Control /><Content-Disposition /><BlobType>BlockBlob</BlobType><AccessTier>Hot</AccessTier>"
    );
    append!(out, "<AccessTierInferred>true</AccessTierInferred><LeaseStatus>unlocked</LeaseStatus>");
    append!(out, "<LeaseState>available</LeaseState><ServerEncrypted>true</ServerEncrypted></Properties>");
}
