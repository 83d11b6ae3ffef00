//! Choosing files by `include` and `exclude`.
//!
//! A path is relative to the folder, with `/` between its parts. A glob that matches a folder
//! matches all that is below it.

use super::folders_above;
use crate::error::{Error, Result};
use fast_glob::{glob_match, validate};

pub struct Filter {
    include: Vec<Glob>,
    exclude: Vec<Glob>,
}

struct Glob {
    pattern: String,
    /// It had a `/` before its end, so it is matched against a whole path. Otherwise against a name at any depth.
    is_anchored: bool,
    /// It ended in a `/`.
    is_for_folders: bool,
}

impl Filter {
    pub fn new(include: Option<&[String]>, exclude: Option<&[String]>) -> Result<Self> {
        let read = |option, globs: Option<&[String]>| {
            globs.unwrap_or_default().iter().map(|glob| Glob::new(option, glob)).collect::<Result<_>>()
        };
        Ok(Self { include: read("include", include)?, exclude: read("exclude", exclude)? })
    }

    /// Whether a file is chosen. An exclusion beats an inclusion.
    pub fn takes(&self, path: &str) -> bool {
        let matches = |glob: &Glob| glob.matches(path, false);
        (self.include.is_empty() || self.include.iter().any(matches)) && !self.exclude.iter().any(matches)
    }

    /// Whether nothing below a folder can be chosen, so that it need not be read.
    pub fn excludes_folder(&self, path: &str) -> bool {
        self.exclude.iter().any(|glob| glob.matches(path, true))
    }
}

impl Glob {
    fn new(option: &str, text: &str) -> Result<Self> {
        let invalid = |reason: &str| Error::invalid(format!("the `{option}` glob {text:?} {reason}"));
        validate(text).map_err(|error| invalid(&format!("is malformed: {error}")))?;
        if text.starts_with('!') {
            return Err(invalid("starts with !, which does not negate; write \\! for that character"));
        }
        let body = text.trim_end_matches('/');
        let pattern = body.trim_start_matches("./").trim_start_matches('/');
        if pattern.is_empty() || pattern == "." {
            return Err(invalid("names nothing; write * for everything"));
        }
        Ok(Self {
            pattern: pattern.to_owned(),
            is_anchored: body.contains('/'),
            is_for_folders: text.ends_with('/'),
        })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let itself = Some(path).filter(|_| is_folder || !self.is_for_folders);
        folders_above(path).chain(itself).any(|path| {
            let name = path.rsplit_once('/').map_or(path, |(_, name)| name);
            glob_match(&self.pattern, if self.is_anchored { path } else { name })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(include: &[&str], exclude: &[&str]) -> Result<Filter> {
        let owned = |globs: &[&str]| Vec::from_iter(globs.iter().map(|glob| glob.to_string()));
        Filter::new(Some(&owned(include)), Some(&owned(exclude)))
    }

    #[test]
    fn a_glob_matches_as_in_a_gitignore() {
        let cases = [
            ("*.log", "a/b/c.log", true),
            ("*.log", ".log", true),
            ("*.log", "a.log.gz", false),
            ("cache", "a/cache/b/c", true),
            ("cache/", "a/cache/b", true),
            ("cache/", "a/cache", false),
            ("a/*.log", "a/b.log", true),
            ("a/*.log", "a/b/c.log", false),
            ("a/*.log", "x/a/b.log", false),
            ("a/**/*.log", "a/b/c/d.log", true),
            ("/top", "top/a", true),
            ("./top", "a/top", false),
            ("*.{jpg,png}", "é/ü.png", true),
            ("\\!a", "!a", true),
        ];
        for (glob, path, matches) in cases {
            assert_eq!(filter(&[glob], &[]).unwrap().takes(path), matches, "{glob} and {path}");
            assert_eq!(filter(&[], &[glob]).unwrap().takes(path), !matches, "{glob} and {path}");
        }
    }

    #[test]
    fn an_exclusion_beats_an_inclusion() {
        let filter = filter(&["*.log"], &["old/"]).unwrap();
        assert!(filter.takes("new/a.log") && !filter.takes("old/a.log") && !filter.takes("new/a.txt"));
        assert!(filter.excludes_folder("a/old") && !filter.excludes_folder("new"));
    }

    #[test]
    fn a_glob_that_could_not_be_obeyed_is_refused() {
        for glob in ["", "/", "./", "[a", "{a,b", "a\\", "!a"] {
            assert!(filter(&[], &[glob]).is_err(), "{glob}");
        }
    }
}
