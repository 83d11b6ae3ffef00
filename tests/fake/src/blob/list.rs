//! Listing containers, blobs and blocks.

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::call::Call;
use crate::failure::Outcome;
use crate::paging::{Paging, listed_metadata};
use crate::reply::{With, element, escape, http_date, reply};
use crate::store::{Blob, Container};
use crate::{Service, Settings};

pub fn containers(service: &Service, call: &Call) -> Outcome {
    let paging = Paging::new(call, &service.settings)?;
    let containers = paging.remaining(&service.containers, call.query("prefix").unwrap_or(""));
    Ok(paging.enumerate(call, "Containers", containers, |xml, name, container| {
        let mut properties = String::new();
        element(&mut properties, "Last-Modified", http_date(container.modified));
        element(&mut properties, "Etag", format_args!("\"{}\"", container.etag));
        element(xml, "Container", entry(name, &properties) + &listed_metadata(call, &container.metadata));
    }))
}

pub fn blobs(container: &Container, call: &Call, settings: &Settings) -> Outcome {
    let paging = Paging::new(call, settings)?;
    let prefix = call.query("prefix").unwrap_or("");
    let delimiter = call.query("delimiter").filter(|delimiter| !delimiter.is_empty());
    let mut previous = None;
    // With a delimiter, the names that share a next segment fold into one entry without a blob.
    let entries = paging
        .remaining(&container.blobs, prefix)
        .map(|(name, blob)| {
            match delimiter.and_then(|text| Some(name[prefix.len()..].find(text)? + text.len())) {
                Some(length) => (&name[..prefix.len() + length], None),
                None => (name, Some(blob)),
            }
        })
        .filter(|(name, _)| previous.replace(*name) != Some(name));
    Ok(paging.enumerate(call, "Blobs", entries, |xml, name, blob| match blob {
        Some(blob) => {
            let metadata = listed_metadata(call, &blob.blob_metadata());
            element(xml, "Blob", entry(name, &properties(blob, container.hierarchical)) + &metadata);
        }
        None => element(xml, "BlobPrefix", name_element(name)),
    }))
}

/// Get Block List. A name that has only uncommitted blocks answers too.
pub fn blocks(container: &Container, call: &Call) -> Outcome {
    let (blob, pool) = (container.blobs.get(&call.name), container.uncommitted.get(&call.name));
    if blob.is_none() && pool.is_none() {
        return Err(super::not_found());
    }
    let wanted = call.query("blocklisttype").unwrap_or("committed");
    let mut xml = String::new();
    if wanted != "uncommitted" {
        let committed = blob.into_iter().flat_map(|blob| blob.block_ids.iter().zip(&blob.content.0));
        element(&mut xml, "CommittedBlocks", committed.map(block).collect::<String>());
    }
    if wanted != "committed" {
        element(&mut xml, "UncommittedBlocks", pool.into_iter().flatten().map(block).collect::<String>());
    }
    Ok(reply(200).with_xml(&format!("<BlockList>{xml}</BlockList>")))
}

fn block((id, bytes): (&String, &Bytes)) -> String {
    format!("<Block><Name>{id}</Name><Size>{}</Size></Block>", bytes.len())
}

fn entry(name: &str, properties: &str) -> String {
    format!("{}<Properties>{properties}</Properties>", name_element(name))
}

/// A name that XML cannot carry is percent-encoded.
fn name_element(name: &str) -> String {
    if name.contains(|letter| matches!(letter, '\0'..' ' | '\u{fffe}' | '\u{ffff}')) {
        format!("<Name Encoded=\"true\">{}</Name>", utf8_percent_encode(name, NON_ALPHANUMERIC))
    } else {
        format!("<Name>{}</Name>", escape(name))
    }
}

fn properties(blob: &Blob, hierarchical: bool) -> String {
    let mut xml = String::new();
    element(&mut xml, "Creation-Time", http_date(blob.created));
    element(&mut xml, "Last-Modified", http_date(blob.modified));
    element(&mut xml, "Etag", &blob.etag);
    if hierarchical {
        element(&mut xml, "ResourceType", if blob.is_directory { "directory" } else { "file" });
    }
    element(&mut xml, "Content-Length", blob.content.size());
    for (tag, value) in [
        ("Content-Type", blob.media_type()),
        ("Content-Encoding", blob.content_encoding.as_deref().unwrap_or("")),
        ("Content-Language", ""),
        ("Content-CRC64", ""),
        ("Content-MD5", blob.content_md5.as_deref().unwrap_or("")),
        ("Cache-Control", ""),
        ("Content-Disposition", ""),
        ("BlobType", "BlockBlob"),
        ("AccessTier", "Hot"),
        ("AccessTierInferred", "true"),
        ("LeaseStatus", "unlocked"),
        ("LeaseState", "available"),
        ("ServerEncrypted", "true"),
    ] {
        element(&mut xml, tag, escape(value));
    }
    xml
}
