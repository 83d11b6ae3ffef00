//! From a record's fields back to the text that Azure stored.

use crate::{
    error::{Error, Result},
    queue::Codec,
    time::Timestamp,
};
use azconn_wit::{Message, Payload, RestoreOptions};
use base64::prelude::*;
use std::ops::Range;

/// A message that is ready to be sent.
pub struct Record {
    /// Its lines, or its place among a folder's files, from 1.
    pub position: Range<u64>,
    pub id: Option<String>,
    pub stored: String,
    pub codec: Codec,
    pub inserted: Option<Timestamp>,
}

/// The caller's options for reading records.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// For records that do not say how they were decoded.
    pub codec: Option<Codec>,
    pub accepts_edits: bool,
}

impl Rules {
    pub fn new(options: &RestoreOptions) -> Result<Self> {
        let is_codec_given = options.encoding.is_some() || options.charset.is_some();
        let codec =
            is_codec_given.then(|| Codec::new(options.encoding, options.charset.as_deref())).transpose()?;
        Ok(Self { codec, accepts_edits: options.accept_edits == Some(true) })
    }
}

pub enum Body {
    Text(String),
    Bytes(Vec<u8>),
}

/// What a record holds, in any format.
pub struct Fields<'a> {
    pub id: Option<String>,
    pub body: Body,
    /// The stored text, where the archive has it.
    pub wire_text: Option<String>,
    pub encoding: Option<&'a str>,
    pub insertion_time: Option<&'a str>,
}

impl Body {
    pub fn from_base64(text: &str) -> Result<Self> {
        let bytes =
            BASE64_STANDARD.decode(text).map_err(|_| Error::invalid("its base64 is damaged; correct it"))?;
        Ok(Self::Bytes(bytes))
    }

    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl Fields<'_> {
    pub fn into_record(self, position: Range<u64>, rules: Rules) -> Result<Record> {
        let codec = self.codec(rules)?;
        let stored = match self.wire_text {
            Some(wire) if decodes_to(&wire, &codec, &self.body) => codec.check_stored(wire)?,
            Some(_) if self.encoding.is_none() && codec.is_plain() && !rules.accepts_edits => {
                return Err(Error::invalid(
                    "its stored text is not its body, and it does not say how it was decoded; \
                     use `encoding: base64`, and `charset` if the drain had one",
                ));
            }
            // With a stored text that no longer decodes to the body, the body has been edited.
            _ => codec.encode(match self.body {
                Body::Text(text) => Payload::text(text),
                Body::Bytes(bytes) => Payload::bytes(bytes),
            })?,
        };
        let inserted = self.insertion_time.and_then(Timestamp::from_rfc3339);
        Ok(Record { position, id: self.id.filter(|id| !id.is_empty()), stored, codec, inserted })
    }

    /// Whether the stored text is there, and vouches for the body.
    pub fn is_backed_by_wire_text(&self, rules: Rules) -> bool {
        let decodes =
            |wire: &String| self.codec(rules).is_ok_and(|codec| decodes_to(wire, &codec, &self.body));
        self.wire_text.as_ref().is_some_and(decodes)
    }

    fn codec(&self, rules: Rules) -> Result<Codec> {
        match (&self.body, self.encoding) {
            (Body::Bytes(_), _) => Ok(Codec::BINARY),
            (Body::Text(_), Some(encoding)) => encoding.parse(),
            (Body::Text(_), None) => Ok(rules.codec.unwrap_or(Codec::PLAIN)),
        }
    }
}

fn decodes_to(stored: &str, codec: &Codec, body: &Body) -> bool {
    let mut message = Message { text: Some(stored.to_owned()), ..Message::default() };
    codec.decode(&mut message).is_ok() && message.body() == body.as_bytes()
}
