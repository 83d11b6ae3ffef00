//! One test of a JSON body: `PATH=VALUE`, `PATH!=VALUE` or `PATH~REGEX`.

use super::compile;
use crate::error::{Error, Result};
use regex_lite::Regex;
use serde_json::value::RawValue;
use std::{borrow::Cow, collections::BTreeMap};

/// Each step of a path reads the rest of the body again.
const MAX_DEPTH: usize = 32;
/// Numbers with more digits are compared as they are written, since a float would merge long ids.
const EXACT_DIGITS: usize = 15;

#[derive(Clone)]
pub struct Condition {
    path: Vec<String>,
    test: Test,
}

#[derive(Clone)]
enum Test {
    Equals(Wanted),
    Differs(Wanted),
    Matches(Regex),
}

#[derive(Clone)]
struct Wanted {
    text: String,
    /// It was written in double quotes, so `"7"` is not `7`.
    is_string: bool,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = |why: &str| {
            Error::invalid(format!(
                "the condition {text:?} {why}; write PATH=VALUE, PATH!=VALUE or PATH~REGEX"
            ))
        };
        let at = text.find(['=', '~', '!', '<', '>']).ok_or_else(|| malformed("has no operator"))?;
        let (path, rest) = text.split_at(at);
        let test = if let Some(pattern) = rest.strip_prefix("=~").or(rest.strip_prefix('~')) {
            Test::Matches(compile(pattern.trim())?)
        } else if let Some(value) = rest.strip_prefix("!=") {
            Test::Differs(Wanted::new(value))
        } else if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
            Test::Equals(Wanted::new(value))
        } else {
            return Err(malformed("has an operator that is not supported"));
        };
        // An unset variable in a script would otherwise turn `a!=$B` into nearly every message.
        if let Test::Equals(wanted) | Test::Differs(wanted) = &test
            && wanted.text.is_empty()
            && !wanted.is_string
        {
            return Err(malformed("has no value (the empty string is \"\")"));
        }
        let path = parse_path(path.trim());
        if path.iter().any(String::is_empty) || path.len() > MAX_DEPTH {
            return Err(malformed("has an empty step in its path, or over 32 steps"));
        }
        Ok(Self { path, test })
    }

    /// No condition holds of a body that is not JSON.
    pub fn holds(&self, body: &str) -> bool {
        let Ok(document) = serde_json::from_str::<&RawValue>(body.trim_start_matches('\u{feff}')) else {
            return false;
        };
        let found = self.path.iter().try_fold(document, |value, step| child(value, step));
        match &self.test {
            Test::Equals(wanted) => found.is_some_and(|value| wanted.is(value)),
            Test::Differs(wanted) => !found.is_some_and(|value| wanted.is(value)),
            Test::Matches(pattern) => found.is_some_and(|value| pattern.is_match(&as_text(value))),
        }
    }
}

impl Wanted {
    fn new(written: &str) -> Self {
        match serde_json::from_str::<String>(written) {
            Ok(text) => Self { text, is_string: true },
            Err(_) => Self { text: written.trim().to_owned(), is_string: false },
        }
    }

    fn is(&self, value: &RawValue) -> bool {
        if value.get().starts_with('"') {
            return as_text(value) == self.text;
        }
        let is_same_number =
            || short_number(value.get()).is_some_and(|number| short_number(&self.text) == Some(number));
        !self.is_string && (value.get() == self.text || is_same_number())
    }
}

/// Steps are separated by dots, and `\.` is a dot in a name. The `$.`, `.` and `[0]` of jq and JSONPath are taken too.
fn parse_path(path: &str) -> Vec<String> {
    const ESCAPED_DOT: &str = "\0";
    let path = path.replace("\\.", ESCAPED_DOT).replace(".[", ".").replace('[', ".").replace(']', "");
    let path = path.strip_prefix("$.").or(path.strip_prefix('.')).unwrap_or(&path);
    path.split('.').map(|step| step.replace(ESCAPED_DOT, ".")).collect()
}

fn child<'a>(value: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    if value.get().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
        return items.get(step.parse::<usize>().ok()?).copied();
    }
    serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()).ok()?.remove(step)
}

/// A string's content, or any other value as it is written.
fn as_text(value: &RawValue) -> Cow<'_, str> {
    serde_json::from_str::<String>(value.get()).map_or(value.get().into(), Cow::Owned)
}

fn short_number(text: &str) -> Option<f64> {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    serde_json::from_str(text).ok().filter(|_| digits <= EXACT_DIGITS)
}
