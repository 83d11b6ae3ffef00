//! A JSON record, on one line or, as jq prints it, on several.

use super::{
    parser::Found,
    record::{Body, Fields, Rules},
};
use crate::error::{Error, Result};
use serde::Deserialize;
use serde_json::error::Category;
use std::borrow::Cow;

/// Other fields are the user's, or mean nothing to a restore.
#[derive(Deserialize)]
struct Object<'a> {
    id: Option<String>,
    text: Option<String>,
    base64: Option<String>,
    wire_text: Option<String>,
    #[serde(borrow)]
    encoding: Option<Cow<'a, str>>,
    #[serde(borrow)]
    insertion_time: Option<Cow<'a, str>>,
}

pub fn find(bytes: &[u8], is_last: bool, rules: Rules) -> Result<Found> {
    // An array would otherwise be read as the fields in order.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Error::invalid("it is not a JSON object; correct or remove it"));
    }
    let mut objects = serde_json::Deserializer::from_slice(bytes).into_iter::<Object>();
    // The library's own words are left out, because they may quote a body.
    let object = match objects.next().transpose().map_err(|error| error.classify()) {
        Ok(Some(object)) => object,
        Ok(None) | Err(Category::Eof) if !is_last => return Ok(Found::NeedsMore),
        Ok(None) | Err(Category::Eof) => {
            return Err(Error::invalid("the record is cut short; complete or remove it"));
        }
        Err(Category::Data) => {
            return Err(Error::invalid(
                "a field is repeated, or is not a string; after editing a JSON body with jq, apply tojson to it",
            ));
        }
        Err(_) => return Err(Error::invalid("the record is not valid JSON in UTF-8; correct or remove it")),
    };
    let body = match (object.text, object.base64) {
        (Some(text), None) => Body::Text(text),
        (None, Some(base64)) => Body::from_base64(&base64)?,
        _ => return Err(Error::invalid("the record must have either text or base64; correct or remove it")),
    };
    let fields = Fields {
        id: object.id,
        body,
        wire_text: object.wire_text,
        encoding: object.encoding.as_deref(),
        insertion_time: object.insertion_time.as_deref(),
    };
    Ok(Found::Whole(Some(fields.into_record(0..0, rules)?), objects.byte_offset()))
}
