//! The `azconn:storage` WIT package, and its types in Rust.
//!
//! `storage.wit` is the only definition: the core, the component, the host and
//! job files all use the types that `build.rs` derives from it.

#![warn(missing_docs)]

mod error;
mod json;
mod redact;
mod spelling;

pub use error::Result;
pub use redact::redact;
pub use spelling::respell;

/// The text of the package.
pub const WIT: &str = include_str!("../storage.wit");

/// A WIT record, with the names that its fields have in JSON and TOML.
pub trait Record: serde::de::DeserializeOwned {
    /// The names, in the WIT's order.
    const FIELDS: &[&str];
}

/// Names an enum's cases as the WIT does, and reads them in any letter case.
macro_rules! enumeration {
    ($name:ident, $all:expr, $names:expr) => {
        impl $name {
            /// The cases' names in the WIT.
            pub const NAMES: &[&str] = &$names;
            const ALL: &[Self] = &$all;

            /// This case's name in the WIT.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }

            /// Called by wit-bindgen's generated code.
            #[doc(hidden)]
            pub fn _lift(case: u8) -> Self {
                Self::ALL[usize::from(case)]
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                json::case_index(text, Self::NAMES).map(|index| Self::ALL[index])
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Converts between an [`Answer`] and the one type that a case of it holds.
macro_rules! answer {
    ($case:ident, $type:ty) => {
        impl From<$type> for Answer {
            fn from(value: $type) -> Self {
                Self::$case(value)
            }
        }

        impl TryFrom<Answer> for $type {
            type Error = Error;

            fn try_from(answer: Answer) -> Result<Self> {
                match answer {
                    Answer::$case(value) => Ok(value),
                    _ => Err(Error::wrong_answer()),
                }
            }
        }
    };
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        Self::Nothing
    }
}

impl TryFrom<Answer> for () {
    type Error = Error;

    fn try_from(answer: Answer) -> Result<Self> {
        match answer {
            Answer::Nothing => Ok(()),
            _ => Err(Error::wrong_answer()),
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/types.rs"));

impl Payload {
    /// A payload of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// A payload of bytes.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: Some(bytes.into()), ..Self::default() }
    }

    /// The content, if there is any.
    pub fn into_body(self) -> Result<Option<Vec<u8>>> {
        match (self.text, self.bytes) {
            (Some(_), Some(_)) => {
                Err(Error::invalid("the payload has both text and bytes; give one of them"))
            }
            (text, bytes) => Ok(text.map(String::into_bytes).or(bytes)),
        }
    }

    /// The value of a property, whatever the letter case of its name.
    pub fn property(&self, name: &str) -> Option<&str> {
        let mut properties = self.properties.iter().flatten();
        let found = properties.find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    }
}

impl Message {
    /// The body, whether it is text or binary.
    pub fn body(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_else(|| self.text.as_deref().unwrap_or_default().as_bytes())
    }
}

impl QueueSummary {
    /// The counts by name, as an error's `done` has them.
    pub fn counts(&self) -> Vec<(String, u64)> {
        let counts = [
            ("received", self.received),
            ("delivered", self.delivered),
            ("deleted", self.deleted),
            ("failed", self.failed),
            ("poisoned", self.poisoned),
            ("lost_leases", self.lost_leases),
        ];
        let occasional = [("expired", self.expired), ("skipped", self.skipped)];
        let occasional = occasional.into_iter().filter_map(|(name, count)| Some((name, count?)));
        counts.into_iter().chain(occasional).map(|(name, count)| (name.to_owned(), count)).collect()
    }
}

impl FolderSummary {
    /// The first error of a transfer, standing for all of them: it has the counts, and names the files.
    pub fn failure(&self, first: Error, subjects: Vec<String>) -> Error {
        let counts = [
            ("transferred", self.transferred),
            ("bytes", self.bytes),
            ("unchanged", self.unchanged),
            ("skipped", self.skipped),
            ("failed", self.failed),
            ("pruned", self.pruned),
        ];
        let done = counts.into_iter().map(|(name, count)| (name.to_owned(), count)).collect();
        let error = Error { done, subjects, ..first };
        match self.failed {
            ..=1 => error,
            failed => error.context(format_args!("{failed} files failed, and this was the first")),
        }
    }
}
