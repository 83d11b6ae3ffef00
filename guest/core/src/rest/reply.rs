//! A reply, and the values that Azure puts in one.

use crate::{
    effects::Headers,
    error::{Cause, Code, Error, Kind, Result},
    time::Timestamp,
};
use std::time::SystemTime;

/// A reply to one attempt at a request.
#[derive(Default)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// Empty after a success, if the request had no need of them.
    pub headers: Headers,
    /// Empty if it was streamed elsewhere.
    pub body: Vec<u8>,
    /// An earlier attempt at the same request may have taken effect too.
    pub repeated: bool,
}

impl Reply {
    /// A header, whatever the letter case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }

    /// A header without which the reply is damaged.
    pub fn required(&self, name: &str) -> Result<&str> {
        self.header(name).ok_or_else(|| garbled(format!("it has no {name} header")))
    }

    /// A required header that holds a number.
    pub fn number(&self, name: &str) -> Result<u64> {
        self.required(name)?.parse().map_err(|_| garbled(format!("its {name} header is not a number")))
    }

    /// The error code in the headers.
    pub fn code(&self) -> Code {
        Code::named(self.header("x-ms-error-code").unwrap_or_default())
    }

    /// The server's clock.
    pub fn date(&self) -> Option<SystemTime> {
        httpdate::parse_http_date(self.header("date")?).ok()
    }
}

/// The error for a reply that Azure would not have sent. The request is tried again.
pub fn garbled(why: impl std::fmt::Display) -> Error {
    let message = format!(
        "the reply is damaged or not from Azure Storage ({why}); check the endpoint, and for a proxy or captive portal"
    );
    Error::new(Kind::Read, Cause::Corrupt, message)
}

/// Refuses a page that leads back to itself, on which a listing would never end.
pub fn check_advances(marker: &Option<String>, next: &Option<String>) -> Result<()> {
    if next.is_some() && next == marker { Err(garbled("its next page is the same page")) } else { Ok(()) }
}

/// Reads an HTTP date in a reply.
pub fn timestamp(date: &str) -> Result<Timestamp> {
    Timestamp::from_http_date(date).ok_or_else(|| garbled("a time in it cannot be read"))
}

/// Converts an HTTP date in a reply.
pub fn rfc3339(date: &str) -> Result<String> {
    Ok(timestamp(date)?.to_string())
}
