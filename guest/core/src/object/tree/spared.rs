//! What a prune must leave, because the source has it or may have it.

use super::{
    fingerprints::{Fingerprints, without_case},
    folders_above,
};
use crate::effects::Effects;

/// Case is ignored throughout. A disk may ignore it too, and then a variant is the very file that the source has.
pub struct Spared {
    files: Fingerprints,
    branches: Fingerprints,
    with_unknown_names: Fingerprints,
}

impl Spared {
    pub fn new(effects: &dyn Effects) -> Self {
        let [files, branches, with_unknown_names] = std::array::from_fn(|_| Fingerprints::new(effects));
        Self { files, branches, with_unknown_names }
    }

    pub fn file(&mut self, name: &str) {
        self.files.add(&without_case(name));
    }

    /// Spares a name that was not looked into, and all below it.
    pub fn branch(&mut self, name: &str) {
        self.branches.add(&without_case(name));
    }

    /// A folder holds a name that is not Unicode. Another tool may have stored it under any name that is not ASCII.
    pub fn unknown_name_in(&mut self, folder: &str) {
        self.with_unknown_names.add(&without_case(folder));
    }

    pub fn has(&mut self, name: &str) -> bool {
        let name = without_case(name);
        let mut parents = [""].into_iter().chain(folders_above(&name)).zip(name.split('/'));
        self.files.has(&name)
            || folders_above(&name).chain([&*name]).any(|branch| self.branches.has(branch))
            || parents.any(|(folder, next)| !next.is_ascii() && self.with_unknown_names.has(folder))
    }
}
