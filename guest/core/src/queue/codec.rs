//! Between a message's body and the text that Azure stores. Nothing is guessed or replaced.

use crate::error::{Cause, Error, Kind, Result, refuse_given};
use azconn_wit::{Encoding, Message, Payload};
use base64::{
    alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::*,
};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use std::{fmt, str::FromStr};

const MAX_WIRE_BYTES: usize = 65_536;

/// Some producers leave the padding out.
const UNPADDED: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// An encoding, and the character set inside it.
#[derive(Clone, Copy, PartialEq)]
pub struct Codec {
    encoding: Encoding,
    charset: &'static encoding_rs::Encoding,
}

impl Codec {
    pub(super) const PLAIN: Self = Self { encoding: Encoding::Plain, charset: UTF_8 };
    pub(super) const BINARY: Self = Self { encoding: Encoding::Binary, charset: UTF_8 };

    /// `charset` is a WHATWG label.
    pub fn new(encoding: Option<Encoding>, charset: Option<&str>) -> Result<Self> {
        let encoding = encoding.unwrap_or_default();
        let Some(label) = charset else { return Ok(Self { encoding, charset: UTF_8 }) };
        let charset = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::invalid(format!(
                "{label:?} is not a known character set; try utf-8, utf-16le, utf-16be or windows-1252"
            ))
        })?;
        if encoding != Encoding::Base64 && charset != UTF_8 {
            return Err(Error::invalid(
                "a character set applies only to text inside base64; use it with `encoding: base64`, and not `encoding: binary`",
            ));
        }
        Ok(Self { encoding, charset })
    }

    pub(super) fn is_plain(&self) -> bool {
        self.encoding == Encoding::Plain
    }

    pub(super) fn is_binary(&self) -> bool {
        self.encoding == Encoding::Binary
    }

    /// The text to store, checked against what Azure accepts.
    pub fn encode(&self, payload: Payload) -> Result<String> {
        let has_properties = payload.properties.is_some_and(|properties| !properties.is_empty());
        refuse_given(&[("properties", has_properties)], "a message has no properties")?;
        let wire = match (payload.text, payload.bytes) {
            (Some(text), None) if self.is_plain() => carried_by_xml(text)?,
            (Some(text), None) => {
                let lacks = || format!("the message has characters that {} lacks; use UTF-8", self.charset.name());
                BASE64_STANDARD.encode(self.text_to_bytes(&text).ok_or_else(|| Error::invalid(lacks()))?)
            }
            (None, Some(bytes)) if self.is_plain() => carried_by_xml(String::from_utf8(bytes).map_err(|error| {
                let offset = error.utf8_error().valid_up_to();
                Error::invalid(format!(
                    "the message is not UTF-8 text at byte offset {offset}; send it with `encoding: base64`"
                ))
            })?)?,
            (None, Some(bytes)) => {
                refuse_given(&[("charset", self.charset != UTF_8)], "bytes are sent as they are")?;
                BASE64_STANDARD.encode(bytes)
            }
            (None, None) => {
                return Err(Error::invalid("the message has no body; give text or bytes, which may be empty"));
            }
            (Some(_), Some(_)) => return Err(Error::invalid("the payload has both text and bytes; give one of them")),
        };
        self.check_size(wire)
    }

    /// Checks a text that is to be stored as it is.
    pub(super) fn check_stored(&self, wire: String) -> Result<String> {
        self.check_size(carried_by_xml(wire)?)
    }

    fn check_size(&self, wire: String) -> Result<String> {
        if wire.len() > MAX_WIRE_BYTES {
            let as_sent = if self.encoding == Encoding::Plain { "" } else { " as base64" };
            let message = format!(
                "the message is too large: {} bytes{as_sent}, where Azure takes {MAX_WIRE_BYTES}; store it as a blob and queue its name",
                wire.len()
            );
            return Err(Error::new(Kind::BadOptionValue, Cause::TooLarge, message));
        }
        Ok(wire)
    }

    /// Replaces a received message's wire text by its body.
    pub fn decode(&self, message: &mut Message) -> Result<()> {
        let Some(wire) = message.text.take_if(|_| self.encoding != Encoding::Plain) else { return Ok(()) };
        let undecodable = |why: String| {
            let text = format!("message {:?} cannot be decoded: {why}", message.id);
            Error::new(Kind::Read, Cause::Corrupt, text)
        };
        let (bytes, mut reversible) = match BASE64_STANDARD.decode(&wire) {
            Ok(bytes) => (bytes, true),
            // MIME and the base64 command break lines.
            Err(_) => match UNPADDED.decode(wire.replace(['\r', '\n'], "")) {
                Ok(bytes) => (bytes, false),
                Err(_) => {
                    return Err(undecodable(
                        "it is not base64; read it without `encoding: base64`".to_owned(),
                    ));
                }
            },
        };
        if self.encoding == Encoding::Binary {
            message.bytes = Some(bytes);
        } else {
            let Some(text) = self.bytes_to_text(&bytes) else {
                return Err(undecodable(format!(
                    "its base64 is not {} text; use `charset` or `encoding: binary`",
                    self.charset.name()
                )));
            };
            reversible &=
                self.charset == UTF_8 || self.text_to_bytes(&text).is_some_and(|again| again == bytes);
            message.text = Some(text);
        }
        message.wire_text = (!reversible).then_some(wire);
        Ok(())
    }

    fn is_utf16(&self) -> bool {
        self.charset == UTF_16LE || self.charset == UTF_16BE
    }

    /// In UTF-16 a byte-order mark is the byte order. In UTF-8 it is part of the text.
    fn bytes_to_text(&self, bytes: &[u8]) -> Option<String> {
        let marked =
            encoding_rs::Encoding::for_bom(bytes).filter(|(charset, _)| self.is_utf16() && *charset != UTF_8);
        let (charset, mark) = marked.unwrap_or((self.charset, 0));
        charset.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(String::from)
    }

    fn text_to_bytes(&self, text: &str) -> Option<Vec<u8>> {
        // encoding_rs has no UTF-16 encoder.
        if self.is_utf16() {
            let order = if self.charset == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(order).collect());
        }
        let (bytes, _, unmappable) = self.charset.encode(text);
        (!unmappable).then(|| bytes.into_owned())
    }
}

/// As a record names it: `plain`, `base64`, `binary` or `base64 UTF-16LE`.
impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.encoding.name())?;
        if self.charset == UTF_8 { Ok(()) } else { write!(f, " {}", self.charset.name()) }
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self> {
        let (encoding, charset) = match label.trim().split_once(' ') {
            Some((encoding, charset)) => (encoding, Some(charset)),
            None => (label, None),
        };
        let encoding =
            encoding.parse().map_err(|why| Error::invalid(format!("its encoding is unknown; {why}")))?;
        Self::new(Some(encoding), charset)
    }
}

fn carried_by_xml(text: String) -> Result<String> {
    // One branch-free pass clears nearly every message. 0xEF starts U+FFFE and U+FFFF.
    let suspect = text.bytes().fold(false, |suspect, byte| suspect | (byte < 0x20) | (byte == 0xEF));
    let forbidden =
        |c: &char| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    match suspect.then(|| text.char_indices().find(|(_, c)| forbidden(c))).flatten() {
        Some((offset, c)) => Err(Error::invalid(format!(
            "the message has U+{:04X} at byte offset {offset}, which XML cannot carry; send it with `encoding: base64`",
            u32::from(c)
        ))),
        None => Ok(text),
    }
}
