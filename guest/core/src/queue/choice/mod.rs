//! Choosing messages by their bodies and their age. Every test takes time linear in the body.

mod condition;
#[cfg(test)]
mod tests;

use super::Codec;
use crate::error::{Error, Result};
use azconn_wit::Message;
use condition::Condition;
use regex_lite::{Regex, RegexBuilder};
use std::time::Duration;

/// Matching time grows with an expression's compiled size, and `a{1000}{1000}` is short to write.
const MAX_COMPILED_PATTERN: usize = 256 << 10;
const MAX_CONDITIONS: usize = 64;

/// Tests that must all hold.
#[derive(Clone)]
pub struct Choice {
    conditions: Vec<Condition>,
    pattern: Option<Regex>,
    older_than: Option<Duration>,
}

impl Choice {
    /// `None` if every message is wanted.
    pub fn new(
        conditions: Option<&[String]>,
        pattern: Option<&str>,
        older_than: Option<u32>,
    ) -> Result<Option<Self>> {
        let conditions = conditions.unwrap_or_default();
        if conditions.is_empty() && pattern.is_none() && older_than.is_none() {
            return Ok(None);
        }
        if conditions.len() > MAX_CONDITIONS {
            return Err(Error::invalid(format!("there are over {MAX_CONDITIONS} `conditions`; use fewer")));
        }
        Ok(Some(Self {
            conditions: conditions.iter().map(|text| Condition::parse(text)).collect::<Result<_>>()?,
            pattern: pattern.map(compile).transpose()?,
            older_than: older_than.map(|seconds| Duration::from_secs(seconds.into())),
        }))
    }

    pub(super) fn looks_at_bodies(&self) -> bool {
        !self.conditions.is_empty() || self.pattern.is_some()
    }

    pub(super) fn looks_at_age(&self) -> bool {
        self.older_than.is_some()
    }

    /// `stored` is the text that Azure holds. One that `codec` cannot decode has no body to match.
    pub fn accepts(&self, stored: &str, codec: &Codec, age: Duration) -> bool {
        if self.older_than.is_some_and(|least| age < least) {
            return false;
        }
        if !self.looks_at_bodies() {
            return true;
        }
        if codec.is_plain() {
            return self.accepts_body(stored);
        }
        let mut message = Message { text: Some(stored.to_owned()), ..Message::default() };
        codec.decode(&mut message).is_ok() && self.accepts_body(&String::from_utf8_lossy(message.body()))
    }

    fn accepts_body(&self, body: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(body))
            && self.conditions.iter().all(|condition| condition.holds(body))
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    // An unset variable in a script would otherwise choose every message.
    if pattern.is_empty() {
        return Err(Error::invalid("the regular expression is empty, and would match anything; give one"));
    }
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN).build().map_err(|why| {
        Error::invalid(format!("{pattern:?} is not a usable regular expression ({why}); correct it"))
    })
}
