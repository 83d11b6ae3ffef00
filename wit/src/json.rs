//! How WIT values that JSON lacks are spelt in it.

use serde::{Deserialize, Deserializer, Serializer};

/// The position of an enum's case. The error leaves out `text`, which could be a misplaced secret.
pub fn case_index(text: &str, names: &[&str]) -> Result<usize, String> {
    let name = text.trim().to_ascii_lowercase().replace('_', "-");
    let index = names.iter().position(|case| *case == name);
    index.ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

/// `list<u8>` is a base64 string.
pub mod bytes {
    use super::*;
    use base64::prelude::*;

    pub fn serialize<S: Serializer>(bytes: &Option<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes.as_deref().unwrap_or_default()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u8>>, D::Error> {
        let decoded = Option::<String>::deserialize(deserializer)?.map(|text| BASE64_STANDARD.decode(text));
        decoded.transpose().map_err(|_| serde::de::Error::custom("expected base64"))
    }
}

/// `list<tuple<string, string>>`, optional or not, is an object.
pub mod pairs {
    use super::*;
    use std::collections::BTreeMap;

    type Pairs = Vec<(String, String)>;

    pub fn serialize<T, S>(pairs: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Clone + Into<Option<Pairs>>,
        S: Serializer,
    {
        serializer.collect_map(pairs.clone().into().unwrap_or_default())
    }

    pub fn deserialize<'de, T: From<Pairs>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        Ok(Pairs::from_iter(BTreeMap::<String, String>::deserialize(deserializer)?).into())
    }
}

/// `list<tuple<string, u64>>` is an object.
pub mod counts {
    use super::*;
    use std::collections::BTreeMap;

    pub fn serialize<S: Serializer>(counts: &[(String, u64)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(counts.iter().map(|(name, count)| (name, count)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, u64)>, D::Error> {
        Ok(BTreeMap::deserialize(deserializer)?.into_iter().collect())
    }
}
