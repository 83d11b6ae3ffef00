//! Reading WIT values out of a profile or a job step. Errors quote no value, since any could be a secret.

use azconn_core::config::paste;
use azconn_wit::{Cloud, Error, Record, Result};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::fmt;

/// Each costs far more memory than its text does.
const MAX_VALUES: usize = 1_000_000;
/// No name is this long, but a key pasted in the wrong place is.
const MAX_SHOWN: usize = 40;
/// The least Jaro-Winkler likeness at which a name is suggested.
const ALIKE: f64 = 0.8;
/// The fields that count seconds.
const DURATIONS: [&str; 4] = ["timeout", "visibility", "ttl", "delay"];
/// What Azure's tools call some of our settings.
const OTHER_NAMES: [(&str, &str); 4] =
    [("accountkey", "key"), ("accountname", "account"), ("sastoken", "sas"), ("sasurl", "sas")];

/// The fields of one object, each taken out as it is asked for.
pub struct Fields {
    left: Vec<Field>,
    asked_for: Vec<&'static str>,
}

struct Field {
    written: String,
    bare: String,
    value: Value,
}

impl Fields {
    /// Names may be in any letter case, with hyphens, underscores or neither.
    pub fn new(object: Map<String, Value>) -> Self {
        let given = object.into_iter().filter(|(_, value)| !value.is_null());
        let left = given.map(|(written, value)| Field { bare: bare(&written), written, value }).collect();
        Self { left, asked_for: Vec::new() }
    }

    /// Reads a job's step.
    pub fn from_json_line(line: &[u8]) -> Result<Self> {
        let mut parser = serde_json::Deserializer::from_slice(line);
        let step = StrictValue { values_left: &mut { MAX_VALUES } }.deserialize(&mut parser);
        match step.and_then(|step| parser.end().map(|()| step)) {
            Ok(Value::Object(step)) => Ok(Self::new(step)),
            Ok(_) => Err(Error::invalid("a step is a JSON object; write one on each line")),
            Err(error) => {
                // Neither sort of error quotes the line, which may hold a secret.
                let text = error.to_string();
                let (why, column) = text.split_once(" at line 1").unwrap_or((&text, ""));
                Err(Error::invalid(if error.is_data() {
                    why.to_owned()
                } else {
                    format!(
                        "the step is not JSON ({why} at{column}); write one object on each line, in UTF-8 and with straight double quotes"
                    )
                }))
            }
        }
    }

    /// Takes a field, if it was given.
    pub fn optional<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Option<T>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        serde_json::from_value(value).map(Some).map_err(|error| wrong_value(name, &error))
    }

    /// Takes a field that must be given.
    pub fn required<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T> {
        if let Some(value) = self.optional(name)? {
            return Ok(value);
        }
        match self.left.iter().find(|field| closest(&field.written, &[name]).is_some()) {
            Some(misspelt) => Err(unknown("setting", &misspelt.written, &[name])),
            None => Err(Error::invalid(format!("{name} is missing; add it"))),
        }
    }

    /// Takes the fields of a WIT record. Those left out have their defaults.
    pub fn record<T: Record + Default + serde::Serialize>(&mut self) -> Result<T> {
        let mut object: Map<_, _> = serde_json::to_value(T::default())
            .and_then(serde_json::from_value)
            .expect("a record is a JSON object");
        for name in T::FIELDS {
            if let Some(value) = self.take(name)? {
                object.insert((*name).to_owned(), value);
            }
        }
        serde_path_to_error::deserialize(Value::Object(object))
            .map_err(|error| wrong_value(&error.path().to_string(), error.inner()))
    }

    /// Fails if a field was given that nothing asked for.
    pub fn finish(&self) -> Result<()> {
        match self.left.first() {
            Some(field) => Err(unknown("setting", &field.written, &self.asked_for)),
            None => Ok(()),
        }
    }

    fn take(&mut self, name: &'static str) -> Result<Option<Value>> {
        self.asked_for.push(name);
        let wanted = bare(name);
        let mut found: Vec<Field> = self.left.extract_if(.., |field| field.bare == wanted).collect();
        if found.len() > 1 {
            return Err(Error::invalid(format!("{name} is given twice; remove one")));
        }
        Ok(found.pop().map(|field| in_our_terms(name, field.value)))
    }
}

/// Reads a duration: `90`, `90s`, `5m`, `2h`, `7d` or `1h30m`. The error quotes nothing.
pub fn parse_seconds(text: &str) -> Result<u32, String> {
    let text = paste::tidy(text);
    let with_unit = || {
        // In upper case, `M` would be read as months.
        let duration = humantime::parse_duration(&text.to_ascii_lowercase()).ok()?;
        duration.as_secs().try_into().ok().filter(|_| duration.subsec_nanos() == 0)
    };
    text.parse()
        .ok()
        .or_else(with_unit)
        .ok_or_else(|| "expected whole seconds, such as 90, 90s, 5m, 2h or 7d".to_owned())
}

/// Turns a duration with a unit into a number, and Azure's name for a cloud into ours.
/// Anything else is left for its field's type to judge.
fn in_our_terms(name: &str, value: Value) -> Value {
    match value.as_str() {
        Some(text) if DURATIONS.contains(&name) && text.contains(char::is_alphabetic) => {
            parse_seconds(text).map_or(value, Value::from)
        }
        Some(text) if name == "cloud" => parse_cloud(text).map_or(value, |cloud| cloud.name().into()),
        _ => value,
    }
}

/// Reads a cloud's name: ours, or the one that the Azure CLI and Microsoft's SDKs have for it.
pub fn parse_cloud(text: &str) -> Result<Cloud, String> {
    let text = paste::tidy(text);
    match bare(text).as_str() {
        "azurecloud" | "azurepubliccloud" => Ok(Cloud::Global),
        "azurechinacloud" => Ok(Cloud::China),
        "azuregermancloud" => Ok(Cloud::Germany),
        "azureusgovernment" | "azureusgovernmentcloud" => Ok(Cloud::Government),
        _ => text.parse(),
    }
}

/// The error for a name that is none of `known`, with the likeliest of them.
pub fn unknown(what: &str, written: &str, known: &[&str]) -> Error {
    let advice = match closest(written, known) {
        Some(name) => format!("did you mean {name:?}?"),
        None if known.is_empty() => "none is defined".to_owned(),
        None => format!("choose from: {}", known.join(", ")),
    };
    Error::invalid(format!("unknown {what} {:?}; {advice}", shown(written)))
}

/// A name, unless it could be a secret.
pub(super) fn shown(name: &str) -> &str {
    if name.len() <= MAX_SHOWN && !name.contains('=') { name } else { "..." }
}

fn closest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written: String = bare(written).chars().take(64).collect();
    let written =
        OTHER_NAMES.iter().find(|(other, _)| *other == written).map_or(written.as_str(), |(_, ours)| ours);
    let likeness = |name: &str| strsim::jaro_winkler(written, &bare(name));
    let scored = known.iter().map(|name| (likeness(name), *name)).filter(|(likeness, _)| *likeness > ALIKE);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

fn bare(name: &str) -> String {
    name.replace(['_', '-', ' '], "").to_lowercase()
}

fn wrong_value(name: &str, error: &serde_json::Error) -> Error {
    let text = error.to_string();
    let expected = match text.rsplit_once("expected ").map_or("another value", |(_, expected)| expected) {
        _ if DURATIONS.contains(&name) => "a whole number of seconds without quotes, or text such as \"5m\"",
        "u16" | "u32" | "u64" => "a whole number, 0 or more, without quotes",
        "i32" => "a whole number without quotes",
        "a boolean" => "true or false without quotes",
        other => other,
    };
    Error::invalid(format!("{name} has a wrong value; expected {expected}"))
}

/// Builds a [`Value`], but bounds its size and refuses a repeated name, which serde_json does not.
struct StrictValue<'a> {
    values_left: &'a mut usize,
}

impl StrictValue<'_> {
    fn inner(&mut self) -> StrictValue<'_> {
        StrictValue { values_left: self.values_left }
    }
}

impl<'de> DeserializeSeed<'de> for StrictValue<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let too_many = || de::Error::custom("the step has too many values: the limit is 1,000,000; split it");
        *self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StrictValue<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(name) = entries.next_key()? {
            if object.insert(name, entries.next_value_seed(self.inner())?).is_some() {
                return Err(de::Error::custom("a field is given twice; remove one"));
            }
        }
        Ok(object.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(self.inner())? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}
