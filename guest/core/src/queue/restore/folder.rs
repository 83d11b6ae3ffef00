//! The files that a drain to a folder leaves for a message.

use super::record::{Body, Fields, Record, Rules};
use crate::{
    disk::{self, Place},
    effects::{DiskError, Open},
    error::{Error, Kind, Result},
    queue::format::{MAX_RECORD, encoding_file},
};

/// The names of the bodies in a folder, in order.
pub fn list_bodies(folder: &Place) -> Result<Vec<String>> {
    let mut names = folder.list().map_err(|error| folder.error(Kind::Read, error))?;
    names.retain(|name| !name.starts_with('.') && !name.ends_with(".wire"));
    names.sort_unstable();
    match names.iter().find(|name| !name.ends_with(".txt") && !name.ends_with(".bin")) {
        Some(other) => Err(Error::invalid(format!(
            "folder {:?} holds {other:?}, which is no message's file; move it away, or name archives one by one",
            folder.shown()
        ))),
        None => Ok(names),
    }
}

pub fn read_record(folder: &Place, name: &str, number: u64, rules: Rules) -> Result<Record> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let content = read(&folder.child(name))?
        .ok_or_else(|| folder.child(name).error(Kind::Read, DiskError::NotFound))?;
    let read_text = |name: String| read(&folder.child(&name))?.map(as_text).transpose();
    let encoding = read_text(encoding_file(stem))?;
    let fields = Fields {
        id: Some(stem.to_owned()),
        body: if extension == "bin" { Body::Bytes(content) } else { Body::Text(as_text(content)?) },
        wire_text: read_text(format!("{stem}.wire"))?,
        encoding: encoding.as_deref(),
        insertion_time: None,
    };
    fields.into_record(number..number + 1, rules)
}

/// A file over the limit is cut there, and is then too large for a message all the same.
fn read(place: &Place) -> Result<Option<Vec<u8>>> {
    match place.open(Open::Read).and_then(|file| disk::read(&*file, 0, MAX_RECORD as u64)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(DiskError::NotFound) => Ok(None),
        Err(error) => Err(place.error(Kind::Read, error)),
    }
}

fn as_text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| Error::invalid("it is not UTF-8; save it as that"))
}
