//! From an object's name, which is untrusted, to a place that is certainly below a directory.

use super::backlog::Backlog;
use crate::{
    disk::{Place, is_side_file},
    effects::{DiskError, DiskResult, FileKind},
};

/// Why no file may have this relative name, if none may.
pub fn objection(name: &str) -> Option<&'static str> {
    name.split('/').find_map(|segment| match segment.as_bytes() {
        [] => Some("has a leading, doubled or final slash"),
        b"." | b".." => Some("has a . or .. segment"),
        [letter, b':'] if letter.is_ascii_alphabetic() => Some("has a drive letter"),
        bytes if bytes.contains(&b'\\') => Some("has a backslash"),
        bytes if bytes.contains(&0) => Some("has a zero byte"),
        _ if is_side_file(segment) => Some("is one that azconn keeps for its unfinished files"),
        _ => None,
    })
}

/// The folders below a directory. It follows no symbolic link.
///
/// It keeps the folders of the last name open, so names in the order of a listing cost least.
pub struct Folders {
    root: Place,
    open: Vec<(String, Place)>,
    /// Those in which a name may have been made.
    unsynced: Backlog,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Fail,
    Create,
}

impl Folders {
    /// `root` must exist.
    pub fn open(root: &Place) -> DiskResult<Self> {
        Ok(Self { root: root.enter()?, open: Vec::new(), unsynced: Backlog::default() })
    }

    /// The place of a name, whose folders must exist.
    pub fn find(&mut self, name: &str) -> DiskResult<Place> {
        self.descend(checked(name)?, Missing::Fail)
    }

    /// The same for a name that came from this directory's own entries, and so may be any that its disk allows.
    pub fn find_walked(&mut self, name: &str) -> DiskResult<Place> {
        self.descend(name, Missing::Fail)
    }

    /// The place of a name, with the folders that it needs. They are durable after [`Self::sync`].
    pub fn make(&mut self, name: &str) -> DiskResult<Place> {
        self.descend(checked(name)?, Missing::Create)
    }

    /// Makes the names durable, in each folder that [`Self::make`] has led to.
    pub fn sync(mut self) -> DiskResult<()> {
        self.unsynced.try_for_each(|folder| self.root.child(&folder.name).sync_directory())?;
        self.root.sync_directory()
    }

    fn descend(&mut self, name: &str, missing: Missing) -> DiskResult<Place> {
        let mut segments = name.split('/');
        let file = segments.next_back().unwrap_or_default();
        let (mut depth, mut end) = (0, 0);
        for segment in segments {
            end += segment.len() + 1;
            if self.open.get(depth).is_none_or(|(open, _)| open != segment) {
                self.open.truncate(depth);
                let folder = enter(&self.innermost().child(segment), missing)?;
                self.open.push((segment.to_owned(), folder));
                if missing == Missing::Create {
                    self.unsynced.push(&name[..end - 1], 0, "");
                }
            }
            depth += 1;
        }
        self.open.truncate(depth);
        Ok(self.innermost().child(file))
    }

    fn innermost(&self) -> &Place {
        self.open.last().map_or(&self.root, |(_, place)| place)
    }
}

fn checked(name: &str) -> DiskResult<&str> {
    match objection(name) {
        Some(objection) => Err(DiskError::Other(format!("the name {objection}; rename it"))),
        None => Ok(name),
    }
}

fn enter(folder: &Place, missing: Missing) -> DiskResult<Place> {
    let mut found = folder.stat();
    if found == Err(DiskError::NotFound) && missing == Missing::Create {
        folder.create_missing()?;
        found = folder.stat();
    }
    let obstacle = match found?.kind {
        FileKind::Directory => return folder.enter(),
        FileKind::Link => "a symbolic link, which is never followed",
        FileKind::Regular | FileKind::Special => "not a directory",
    };
    Err(DiskError::Other(format!("{:?} is {obstacle}; move it away, or use `exclude`", folder.shown())))
}

#[cfg(test)]
mod tests {
    use super::objection;

    #[test]
    fn only_names_that_stay_below_the_directory_pass() {
        for name in ["", "/a", "a//b", "a/", "..", "a/../b", "./a", "a\\b", "C:/a", "a\0", "d/.a.azconn-part"]
        {
            assert!(objection(name).is_some(), "{name:?}");
        }
        for name in ["a", "a/b", "..a", "a..", "...", "12:30", "a:b", " a ", "é/%2e%2e", ".azconn-part"] {
            assert_eq!(objection(name), None, "{name:?}");
        }
    }
}
