//! A request before it is dated and signed.

use super::{Api, Endpoint};
use crate::{
    effects::{File, Headers},
    error::{Error, Kind, Result},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use std::{ops::Range, rc::Rc, time::Duration};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// Holds 32 fully escaped messages.
const MAX_REPLY: usize = 16 << 20;
/// Holds 5,000 objects with the longest names.
const MAX_LISTING: usize = 64 << 20;

pub enum Target {
    Storage(Api),
    Login(Endpoint),
}

/// Requests of a lane take about equally long for their size, so the limiter can learn from them together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Small,
    Upload,
    Download,
}

#[derive(Clone, Default)]
pub enum Body {
    #[default]
    Empty,
    Memory(Rc<Vec<u8>>, Range<usize>),
    /// Read as it is sent, so that blocks in flight cost no memory.
    File(Rc<dyn File>, Range<u64>),
}

impl Body {
    pub fn len(&self) -> u64 {
        match self {
            Self::Empty => 0,
            Self::Memory(_, range) => range.len() as u64,
            Self::File(_, range) => range.end - range.start,
        }
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        let whole = 0..bytes.len();
        Self::Memory(Rc::new(bytes), whole)
    }
}

pub struct Request {
    pub target: Target,
    pub method: &'static str,
    /// Percent-encoded, from the service's root.
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    pub headers: Headers,
    pub body: Body,
    /// The statuses of success. Any other, even a 200, may come from a proxy.
    pub expected: &'static [u16],
    /// What an error calls the resource, and the action.
    pub subject: Rc<str>,
    pub kind: Kind,
    /// Fetching headers costs host calls, which a message's delete can do without.
    pub needs_headers: bool,
    /// Whether to repeat it when it may have taken effect already.
    pub repeatable: bool,
    /// The most of the reply that is held in memory.
    pub max_reply: usize,
    pub max_retries: u32,
    pub also_retry: &'static [u16],
    pub never_retry: &'static [u16],
    pub lane: Lane,
    /// Its size in its lane's unit: 1 for a small request, otherwise bytes. Without one the limiter does not learn from it.
    pub weight: Option<u64>,
    /// How long to wait before trying again, where a late answer is of no use. Otherwise the connection's timeout.
    pub patience: Option<Duration>,
}

impl Request {
    pub fn new(target: Target, method: &'static str, path: String, subject: Rc<str>, kind: Kind) -> Self {
        Self {
            target,
            method,
            path,
            query: Vec::new(),
            headers: Vec::new(),
            body: Body::Empty,
            expected: &[200],
            subject,
            kind,
            needs_headers: true,
            repeatable: true,
            max_reply: MAX_REPLY,
            max_retries: u32::MAX,
            also_retry: &[],
            never_retry: &[],
            lane: Lane::Small,
            weight: None,
            patience: None,
        }
    }

    /// A page of the account's queues or containers.
    pub fn list_account(api: Api, marker: Option<&String>) -> Self {
        let subject = format!("the {} service", api.name()).into();
        let request = Self::new(Target::Storage(api), "GET", "/".to_owned(), subject, Kind::Read);
        request.query("comp", "list").optional_query("marker", marker)
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn optional_query(self, name: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.query(name, value),
            None => self,
        }
    }

    /// `name` is in lower case.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into_bytes()));
        self
    }

    pub fn optional_header(self, name: &str, value: Option<impl Into<String>>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub fn body(self, body: Body) -> Self {
        Self { body, ..self }
    }

    pub fn expect(self, expected: &'static [u16]) -> Self {
        Self { expected, ..self }
    }

    pub fn also_retry(self, also_retry: &'static [u16]) -> Self {
        Self { also_retry, ..self }
    }

    pub fn listing(self) -> Self {
        Self { max_reply: MAX_LISTING, ..self }
    }

    pub fn paced(self, lane: Lane, weight: u64) -> Self {
        Self { lane, weight: Some(weight), ..self }
    }
}

pub fn encode_segment(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

pub fn encode_path(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED_IN_PATH)
}

/// Adds a parameter to a query or form.
pub fn push_query(query: &mut String, name: &str, value: &str) {
    if !query.is_empty() && !query.ends_with('?') {
        query.push('&');
    }
    query.extend([name, "="]);
    query.extend(encode_segment(value));
}

/// Checks the name of a queue or container.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if (3..=63).contains(&name.len()) && name.split('-').all(is_word) {
        return Ok(());
    }
    // A URL given in place of a name may end in a SAS.
    let shown: String =
        azconn_wit::redact(name).chars().take_while(|c| !"?=".contains(*c)).take(80).collect();
    Err(Error::invalid(format!(
        "{shown:?} is not a valid {what} name; use 3 to 63 lower-case letters, digits and single inner hyphens"
    )))
}
