//! Everything below a local directory. It follows no symbolic link, so no loop can hold it.

use super::Filter;
use crate::{
    disk::Place,
    effects::{DiskError, DiskResult, Entries, Entry, FileKind},
};

/// Names are relative to the directory.
pub enum Found {
    File(String, Place),
    /// A symbolic link, a pipe, a socket or a device.
    Other(String, FileKind),
    /// A folder that is not read.
    Excluded(String),
    /// In this folder.
    NotUnicode(String),
    Unreadable(String, DiskError),
}

pub struct Walk<'a> {
    root: Place,
    filter: &'a Filter,
    reading: Option<(String, Place, Entries)>,
    waiting: Vec<String>,
}

impl<'a> Walk<'a> {
    pub fn new(root: &Place, filter: &'a Filter) -> DiskResult<Self> {
        let root = root.enter()?;
        let reading = Some((String::new(), root.clone(), root.entries()?));
        Ok(Self { root, filter, reading, waiting: Vec::new() })
    }

    fn open(&self, folder: &str) -> DiskResult<(Place, Entries)> {
        let place = self.root.child(folder).enter()?;
        place.entries().map(|entries| (place, entries))
    }
}

impl Iterator for Walk<'_> {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        loop {
            let Some((folder, place, entries)) = &mut self.reading else {
                let folder = self.waiting.pop()?;
                match self.open(&folder) {
                    Ok((place, entries)) => self.reading = Some((folder, place, entries)),
                    Err(error) => return Some(Found::Unreadable(folder, error)),
                }
                continue;
            };
            let (name, kind) = match entries.next() {
                Some(Ok(Entry::Named(name, kind))) => (name, kind),
                Some(Ok(Entry::NotUnicode)) => return Some(Found::NotUnicode(folder.clone())),
                Some(Err(error)) => return Some(Found::Unreadable(self.reading.take()?.0, error)),
                None => {
                    self.reading = None;
                    continue;
                }
            };
            let path = if folder.is_empty() { name.clone() } else { [folder, "/", &name].concat() };
            match kind {
                FileKind::Regular => return Some(Found::File(path, place.child(&name))),
                FileKind::Directory if self.filter.excludes_folder(&path) => {
                    return Some(Found::Excluded(path));
                }
                FileKind::Directory => self.waiting.push(path),
                FileKind::Link | FileKind::Special => return Some(Found::Other(path, kind)),
            }
        }
    }
}
