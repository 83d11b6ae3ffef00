//! The places that a restore reads: files, a drain's folders, and blobs.

use super::{
    folder,
    gunzip::Gunzip,
    parser::Parser,
    record::{Record, Rules},
};
use crate::{
    client::Client,
    disk::{self, Place},
    effects::{DiskError, File, FileKind, Open, Stat},
    error::{Cause, Error, Kind, Result},
    object::{Download, Objects},
    queue::blob_prefix::BlobPrefix,
};
use azconn_wit::{GetObjectOptions, ListOptions, ObjectInfo};
use std::rc::Rc;

const FILES_PER_BATCH: usize = 32;

/// It reads the same each time, although a drain may be adding to it.
pub enum Input {
    File { place: Place, size: u64 },
    Folder { place: Place, names: Vec<String> },
    Blob { objects: Objects, listed: Box<ObjectInfo> },
}

/// One reading of an input.
pub struct Records<'a> {
    input: &'a Input,
    client: &'a Client,
    rules: Rules,
    reading: Reading<'a>,
}

enum Reading<'a> {
    Folder { place: &'a Place, names: &'a [String], next: usize },
    Archive { bytes: Bytes<'a>, gunzip: Box<Gunzip>, parser: Box<Parser> },
    Ended,
}

enum Bytes<'a> {
    File { place: &'a Place, file: Rc<dyn File>, offset: u64, size: u64 },
    Blob(Box<Download>),
}

impl Input {
    pub async fn find_all(
        client: &Client,
        objects: &Objects,
        paths: &[String],
        from_blobs: Option<&str>,
    ) -> Result<Vec<Self>> {
        match from_blobs {
            Some(prefix) => Self::find_blobs(objects, prefix).await,
            None => paths.iter().map(|path| Self::find_local(client, path)).collect(),
        }
    }

    fn find_local(client: &Client, path: &str) -> Result<Self> {
        let place = Place::new(&*client.effects, path, Kind::Read)?;
        match place.open(Open::Read).and_then(|file| file.stat()) {
            Ok(Stat { kind: FileKind::Directory, .. }) | Err(DiskError::IsDirectory) => {
                Ok(Self::Folder { names: folder::list_bodies(&place)?, place })
            }
            Ok(Stat { size, .. }) => Ok(Self::File { place, size }),
            Err(error) => Err(place.error(Kind::Read, error)),
        }
    }

    /// The blob of that name, and those in the folder of that name.
    async fn find_blobs(objects: &Objects, text: &str) -> Result<Vec<Self>> {
        let prefix = BlobPrefix::parse("from-blobs", text)?;
        let (folder, mut inputs) = (prefix.join(""), Vec::new());
        let mut options = ListOptions {
            container: Some(prefix.container.clone()),
            prefix: Some(prefix.path.clone()),
            ..ListOptions::default()
        };
        loop {
            let page = objects.list(&options).await?;
            let wanted = page
                .objects
                .into_iter()
                .filter(|blob| blob.name == prefix.path || blob.name.starts_with(&folder));
            inputs.extend(
                wanted.map(|listed| Self::Blob { objects: objects.clone(), listed: Box::new(listed) }),
            );
            options.marker = page.next;
            if options.marker.is_none() {
                break;
            }
        }
        if inputs.is_empty() {
            return Err(Error::new(
                Kind::Read,
                Cause::NotFound,
                format!("no blob lies under {text:?}; check the prefix"),
            ));
        }
        Ok(inputs)
    }

    pub fn name(&self) -> String {
        match self {
            Self::File { place, .. } => format!("file {:?}", place.shown()),
            Self::Folder { place, .. } => format!("folder {:?}", place.shown()),
            Self::Blob { listed, .. } => {
                format!("object {:?}", format!("{}/{}", listed.container, listed.name))
            }
        }
    }

    /// Names a record's position for a person.
    pub fn describe(&self, position: u64) -> String {
        match self {
            Self::Folder { place, names } => {
                let name = names.get(position as usize - 1).map_or("", String::as_str);
                format!("file {:?}", place.child(name).shown())
            }
            _ => format!("{}, line {position}", self.name()),
        }
    }

    pub async fn open<'a>(&'a self, client: &'a Client, rules: Rules) -> Result<Records<'a>> {
        let archive =
            |bytes| Reading::Archive { bytes, gunzip: Box::default(), parser: Box::new(Parser::new(rules)) };
        let reading = match self {
            Self::Folder { place, names } => Reading::Folder { place, names, next: 0 },
            Self::File { place, size } => {
                let file = place.open(Open::Read).map_err(|error| place.error(Kind::Read, error))?;
                archive(Bytes::File { place, file, offset: 0, size: *size })
            }
            Self::Blob { objects, listed } => {
                let (container, name) = (Some(listed.container.clone()), listed.name.clone());
                let download = objects
                    .open_download(&GetObjectOptions { container, name, ..Default::default() })
                    .await?;
                if download.info().etag != listed.etag {
                    return Err(self.changed());
                }
                archive(Bytes::Blob(Box::new(download)))
            }
        };
        Ok(Records { input: self, client, rules, reading })
    }

    fn changed(&self) -> Error {
        Error::new(Kind::Read, Cause::Changed, "it changed during the restore; leave it alone")
            .context(self.name())
    }
}

impl Records<'_> {
    /// The next records, of which there may be none yet, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        // Reading a file never waits, and the connection's other work must not.
        self.client.yield_now().await;
        let (input, rules) = (self.input, self.rules);
        match &mut self.reading {
            Reading::Ended => Ok(None),
            Reading::Folder { place, names, next } => {
                let batch = names.iter().zip(1..).skip(*next).take(FILES_PER_BATCH).map(|(name, number)| {
                    folder::read_record(place, name, number, rules)
                        .map_err(|error| error.context(input.describe(number)))
                });
                let batch = batch.collect::<Result<Vec<_>>>()?;
                *next += batch.len();
                Ok(Some(batch).filter(|batch| !batch.is_empty()))
            }
            Reading::Archive { bytes, gunzip, parser } => {
                let in_input = |error: Error| error.context(input.name());
                let (unpacked, is_last) = match gunzip.next().map_err(in_input)? {
                    Some(unpacked) => (unpacked, false),
                    None => match bytes.next(input).await? {
                        Some(packed) => {
                            gunzip.feed(packed);
                            (gunzip.next().map_err(in_input)?.unwrap_or_default(), false)
                        }
                        None => (gunzip.finish().map_err(in_input)?, true),
                    },
                };
                let records = parser.feed(&unpacked, is_last);
                let records = records.map_err(|error| error.context(input.describe(parser.line())))?;
                if is_last {
                    self.reading = Reading::Ended;
                }
                Ok(Some(records))
            }
        }
    }
}

impl Bytes<'_> {
    async fn next(&mut self, input: &Input) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Blob(download) => download.read().await,
            Self::File { offset, size, .. } if offset == size => Ok(None),
            Self::File { place, file, offset, size } => {
                let chunk = disk::read_some(&**file, *offset, *size - *offset);
                let chunk = chunk.map_err(|error| place.error(Kind::Read, error))?;
                *offset += chunk.len() as u64;
                if chunk.is_empty() { Err(input.changed()) } else { Ok(Some(chunk)) }
            }
        }
    }
}
