//! The ADLS Gen2 (dfs) requests and replies.

use super::{Container, Location, blob, properties::Properties};
use crate::{
    auth::Sas,
    error::{Kind, Result},
    rest::{Api, Reply, Request, garbled, rfc3339},
};
use azconn_wit::{ObjectInfo, ObjectPage};
use base64::prelude::*;
use serde_json::Value;

/// A sibling of `location`, so that creating it makes the missing directories too.
pub(super) fn temporary(location: &Location, write_id: &str) -> Location {
    let directory = location.name.rfind('/').map_or("", |slash| &location.name[..=slash]);
    Location { name: format!("{directory}.azconn-{write_id}.part"), ..location.clone() }
}

pub(super) fn is_temporary(name: &str) -> bool {
    let file = name.strip_suffix(".part").and_then(|name| name.rsplit('/').next()?.strip_prefix(".azconn-"));
    file.is_some_and(|write_id| write_id.len() == 32)
}

pub(super) fn create(location: &Location, properties: &Properties) -> Request {
    let entries: Vec<_> = properties
        .entries()
        .map(|(name, value)| format!("{name}={}", BASE64_STANDARD.encode(value)))
        .collect();
    let request =
        on_temporary(location, &properties.write_id, "PUT").query("resource", "file").expect(&[201]);
    request.header("x-ms-content-type", &properties.content_type).header("x-ms-properties", entries.join(","))
}

pub(super) fn append(location: &Location, write_id: &str, position: u64) -> Request {
    on_temporary(location, write_id, "PATCH")
        .query("action", "append")
        .query("position", position)
        // Some hosts label a body that has no type as a form, which a server may then consume.
        .header("content-type", "application/octet-stream")
        .expect(&[202])
}

pub(super) fn flush(location: &Location, properties: &Properties, size: u64) -> Request {
    let request = on_temporary(location, &properties.write_id, "PATCH")
        .query("action", "flush")
        .query("position", size);
    // No `close`: that would announce the temporary name to event subscribers as a finished file.
    request
        .header("x-ms-content-type", &properties.content_type)
        .optional_header("x-ms-content-md5", properties.md5.as_deref())
}

/// `flushed` is the flush's ETag. Without it, a create that arrives late could empty the file first.
pub(super) fn rename(
    location: &Location,
    properties: &Properties,
    flushed: &str,
    sas: Option<&Sas>,
) -> Request {
    let mut source = temporary(location, &properties.write_id).path();
    if let Some(sas) = sas {
        source.extend(["?", sas.query()]);
    }
    let request = location.request(Api::Dfs, "PUT", Kind::Write).query("mode", "legacy").expect(&[201]);
    request.header("x-ms-rename-source", source).header("x-ms-source-if-match", flushed)
}

/// Errors still name the object that the user asked for.
pub(super) fn on_temporary(location: &Location, write_id: &str, method: &'static str) -> Request {
    Request { path: temporary(location, write_id).path(), ..location.request(Api::Dfs, method, Kind::Write) }
}

/// The stored metadata entry of that name.
pub(super) fn metadata(reply: &Reply, name: &str) -> Option<Vec<u8>> {
    let mut entries = reply.header("x-ms-properties")?.split(',');
    let value = entries.find_map(|entry| entry.trim().strip_prefix(name)?.strip_prefix('='))?;
    BASE64_STANDARD.decode(value).ok()
}

pub(super) fn list(container: &Container, directory: &str, marker: Option<&String>) -> Request {
    let request = container
        .request(Api::Dfs, "GET", Kind::Read)
        .query("resource", "filesystem")
        .query("recursive", true);
    request
        .optional_query("directory", Some(directory).filter(|path| !path.is_empty()))
        .optional_query("continuation", marker)
        .listing()
}

/// A page of a directory's listing, without its directories.
pub fn parse_list(container: &str, reply: &Reply) -> Result<ObjectPage> {
    let json: Value = serde_json::from_slice(&reply.body).map_err(|_| garbled("it is not JSON"))?;
    let paths = json["paths"].as_array().ok_or_else(|| garbled("it has no paths"))?;
    // Azure sends numbers and booleans as strings.
    let files = paths.iter().filter(|path| path["isDirectory"] != "true" && path["isDirectory"] != true);
    let objects = files.map(|path| {
        let size = path["contentLength"].as_u64().or_else(|| path["contentLength"].as_str()?.parse().ok());
        let (name, size) =
            path["name"].as_str().zip(size).ok_or_else(|| garbled("a path lacks its name or size"))?;
        Ok(ObjectInfo {
            container: container.to_owned(),
            name: name.to_owned(),
            size,
            etag: blob::quoted(path["etag"].as_str().unwrap_or_default()),
            last_modified: path["lastModified"].as_str().map(rfc3339).transpose()?,
            ..ObjectInfo::default()
        })
    });
    let next = reply.header("x-ms-continuation").filter(|token| !token.is_empty()).map(str::to_owned);
    Ok(ObjectPage { objects: objects.collect::<Result<_>>()?, next })
}
