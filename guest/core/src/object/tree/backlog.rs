//! A queue of files, packed so that a million fit in memory.
//!
//! Neighbours in a listing have most of their path in common, so each keeps only what differs.

use std::collections::VecDeque;

/// The queue grows by pieces, since one buffer would need twice its size while it was moved.
const CHUNK: usize = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Item {
    /// Relative to the folder.
    pub name: String,
    pub size: u64,
    /// What tells the listed version from any other. Empty where that does not matter.
    pub version: String,
}

#[derive(Default)]
pub struct Backlog {
    chunks: VecDeque<VecDeque<u8>>,
    last_pushed: String,
    last_popped: Vec<u8>,
}

impl Backlog {
    pub fn push(&mut self, name: &str, size: u64, version: &str) {
        let shared = name.bytes().zip(self.last_pushed.bytes()).take_while(|(new, old)| new == old).count();
        let rest = &name.as_bytes()[shared..];
        let most = rest.len() + version.len() + 4 * MAX_NUMBER;
        let mut chunk = self
            .chunks
            .pop_back_if(|chunk| chunk.len() + most <= CHUNK)
            .unwrap_or_else(|| VecDeque::with_capacity(CHUNK));
        for number in [size, shared as u64, rest.len() as u64, version.len() as u64] {
            write_number(&mut chunk, number);
        }
        chunk.extend(rest);
        chunk.extend(version.as_bytes());
        self.chunks.push_back(chunk);
        name.clone_into(&mut self.last_pushed);
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }
}

impl Iterator for Backlog {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let chunk = self.chunks.front_mut()?;
        let [size, shared, rest, version] = std::array::from_fn(|_| read_number(chunk));
        self.last_popped.truncate(shared as usize);
        self.last_popped.extend(chunk.drain(..rest as usize));
        let version = Vec::from_iter(chunk.drain(..version as usize));
        self.chunks.pop_front_if(|chunk| chunk.is_empty());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(Item { name: text(&self.last_popped), size, version: text(&version) })
    }
}

/// A number takes a byte for each seven bits. The eighth bit says that more follow.
const MAX_NUMBER: usize = 10;
const MORE: u8 = 0x80;

fn write_number(chunk: &mut VecDeque<u8>, mut number: u64) {
    while number >= MORE.into() {
        chunk.push_back(number as u8 | MORE);
        number >>= 7;
    }
    chunk.push_back(number as u8);
}

fn read_number(chunk: &mut VecDeque<u8>) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some(byte) = chunk.pop_front() {
        number |= u64::from(byte & !MORE) << shift;
        if byte < MORE {
            break;
        }
        shift += 7;
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_as_they_went_in() {
        let item = |index: u64| Item {
            // These letters differ only in their last byte.
            name: format!("a/{}/{}", ["é", "è"][index as usize % 2], "x".repeat(index as usize % 300)),
            size: u64::MAX >> (index % 64),
            version: "v".repeat(if index == 7 { 2 * CHUNK } else { index as usize % 3 }),
        };
        let mut backlog = Backlog::default();
        for Item { name, size, version } in (0..5000).map(item) {
            backlog.push(&name, size, &version);
        }
        assert!(backlog.by_ref().eq((0..5000).map(item)));
        assert!(backlog.is_empty());
    }

    #[test]
    fn a_long_folder_name_is_kept_once() {
        let mut backlog = Backlog::default();
        for index in 0..100_000 {
            backlog.push(&format!("{}/{index:06}.json", "folder/".repeat(30)), 1000, "");
        }
        assert!(backlog.chunks.len() * CHUNK < 100_000 * 16);
    }
}
