//! Profiles: the tables of a TOML file.

use super::{Fields, Settings, environment, fields::shown, unknown};
use azconn_core::config::paste;
use azconn_wit::{Error, Result};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, fs::File, io::Read, path::Path};
use toml::Spanned;

const MAX_FILE: u64 = 1 << 20;

type Profile = BTreeMap<Spanned<String>, Value>;

/// Reads one profile, and only that one's variables and files.
pub fn load(name: &str) -> Result<Settings> {
    let default = || dirs::config_dir().unwrap_or_default().join("azconn/config.toml");
    let path = environment::path("AZCONN_CONFIG").unwrap_or_else(default);
    let text = read_text(&path).map_err(|problem| {
        let message = format!("{} cannot be read: {problem}, or set AZCONN_CONFIG", path.display());
        Error::invalid(message).context(format!("profile {:?}", shown(name)))
    })?;
    let place = |offset: usize| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {line}", path.display())
    };
    let profiles = toml::from_str(&text)
        .map_err(|error| not_toml(&error).context(place(error.span().unwrap_or_default().start)))?;
    let profile = choose(profiles, name).map_err(|error| error.context(path.display()))?;

    let mut all = Map::new();
    for (key, value) in profile {
        let at_line = |error: Error| error.context(place(key.span().start));
        all.insert(key.get_ref().clone(), resolve(value, &path).map_err(at_line)?);
        // Checking as the settings add up ties an error to its line.
        parse(all.clone()).map_err(at_line)?;
    }
    parse(all)
}

/// The library's own rendering would quote the line, and the line may hold a key.
fn not_toml(error: &toml::de::Error) -> Error {
    let why = match error.message() {
        why if why.starts_with("invalid type") => "a setting stands outside any profile",
        why => why,
    };
    Error::invalid(format!("{why}; write [NAME], then lines such as account = \"text\""))
}

/// The profile of exactly this name, or else one that differs only in letter case.
fn choose(mut profiles: BTreeMap<String, Profile>, name: &str) -> Result<Profile> {
    if let Some(profile) = profiles.remove(name) {
        return Ok(profile);
    }
    match profiles.iter().find(|(known, _)| known.trim().eq_ignore_ascii_case(name)) {
        Some((_, profile)) => Ok(profile.clone()),
        None => Err(unknown("profile", name, &Vec::from_iter(profiles.keys().map(String::as_str)))),
    }
}

fn parse(object: Map<String, Value>) -> Result<Settings> {
    let mut fields = Fields::new(object);
    let settings = Settings::from_fields(&mut fields)?;
    fields.finish().map(|()| settings)
}

/// Replaces `{ env = "NAME" }` or `{ file = "PATH" }` by what it holds.
fn resolve(value: Value, profile_path: &Path) -> Result<Value> {
    let Value::Object(table) = value else { return Ok(value) };
    let mut fields = Fields::new(table);
    let source: (Option<String>, Option<String>) = (fields.optional("env")?, fields.optional("file")?);
    fields.finish()?;
    match source {
        (Some(name), None) => from_variable(&name).map(Value::from),
        (None, Some(file)) => from_file(&file, profile_path).map(Value::from),
        _ => Err(Error::invalid("write either { env = \"NAME\" } or { file = \"PATH\" }")),
    }
}

fn from_variable(name: &str) -> Result<String> {
    environment::variable(name).ok_or_else(|| {
        // The secret itself may have been written where its variable's name belongs.
        let is_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let shown = if is_name { name } else { "named here" };
        Error::invalid(format!("the variable {shown} is not set; set it"))
    })
}

fn from_file(file: &str, profile_path: &Path) -> Result<String> {
    let in_home = file.strip_prefix("~/");
    let path = match (in_home, dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => profile_path.with_file_name("").join(file),
    };
    let text = read_text(&path).map_err(|problem| {
        // Keys and SAS tokens hold a `=`, and client secrets a `~`.
        let could_be_secret = in_home.unwrap_or(file).contains(['=', '~']);
        let shown = if could_be_secret { "the file named here".into() } else { path.to_string_lossy() };
        Error::invalid(format!("{shown} cannot be read: {problem}"))
    })?;
    Ok(paste::tidy(&text).to_owned())
}

/// UTF-8, or UTF-16 with its mark, as PowerShell writes. The error is a cause and a remedy.
fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("{error}; check the path"))? as u64 > MAX_FILE {
        return Err("it is over 1 MiB; check the path".to_owned());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err("it is not UTF-8; save it as that".to_owned());
    }
    Ok(text.into_owned())
}
