//! Sets of names, at eight bytes a name.
//!
//! The hash has a random seed. Among a million names, a lookup is wrong less than once in 10¹³ times,
//! and the next run has another seed.

use super::folders_above;
use crate::effects::Effects;
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

/// Add all the names, and then look them up. Doing so by turns would sort them each time.
pub struct Fingerprints {
    hasher: FixedState,
    hashes: Vec<u64>,
    is_sorted: bool,
}

impl Fingerprints {
    pub fn new(effects: &dyn Effects) -> Self {
        Self { hasher: FixedState::with_seed(effects.random()), hashes: Vec::new(), is_sorted: true }
    }

    pub fn add(&mut self, name: &str) {
        self.hashes.push(self.hasher.hash_one(name));
        self.is_sorted = false;
    }

    pub fn has(&mut self, name: &str) -> bool {
        self.count(name) > 0
    }

    fn count(&mut self, name: &str) -> usize {
        if !self.is_sorted {
            self.hashes.sort_unstable();
            self.is_sorted = true;
        }
        let hash = self.hasher.hash_one(name);
        let first = self.hashes.partition_point(|other| *other < hash);
        self.hashes[first..].iter().take_while(|other| **other == hash).count()
    }
}

/// The files and folders that some names need on a disk.
pub struct Claims {
    files: Fingerprints,
    folders: Fingerprints,
    last: String,
}

impl Claims {
    pub fn new(effects: &dyn Effects) -> Self {
        Self { files: Fingerprints::new(effects), folders: Fingerprints::new(effects), last: String::new() }
    }

    pub fn add(&mut self, name: &str) {
        self.files.add(name);
        for folder in folders_above(name) {
            if !self.last.starts_with(&name[..=folder.len()]) {
                self.folders.add(folder);
            }
        }
        name.clone_into(&mut self.last);
    }

    /// Whether a name that was added needs a place that another does too.
    pub fn is_contested(&mut self, name: &str) -> bool {
        self.files.count(name) > 1
            || self.folders.has(name)
            || folders_above(name).any(|folder| self.files.has(folder))
    }
}

/// The same for all names that differ only in case. By way of capitals, since `ς` and `σ` have one.
pub fn without_case(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_uppercase().to_lowercase() }
}
