//! Values that several commands take.

pub use azconn::settings::parse_seconds as seconds;

use azconn::{Cloud, settings::parse_cloud};
use azconn_core::config::paste::tidy;
use clap::{
    Arg, Args, Command, ValueEnum,
    builder::{PossibleValue, TypedValueParser},
};
use std::{ffi::OsStr, str::FromStr};

/// Offers the cases of a WIT enum, and takes every spelling of them that a profile may have.
pub fn one_of<T: FromStr<Err = String>>(names: &'static [&'static str]) -> OneOf<T> {
    OneOf { names, parse: T::from_str }
}

/// Also takes the names that `az cloud` prints.
pub fn cloud() -> OneOf<Cloud> {
    OneOf { names: Cloud::NAMES, parse: parse_cloud }
}

#[derive(Clone)]
pub struct OneOf<T> {
    names: &'static [&'static str],
    parse: fn(&str) -> Result<T, String>,
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(&self, command: &Command, option: Option<&Arg>, value: &OsStr) -> Result<T, clap::Error> {
        let parse = self.parse;
        (move |text: &str| parse(tidy(text))).parse_ref(command, option, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.names.iter().map(PossibleValue::new)))
    }
}

/// A duration, or -1 for ever.
pub fn time_to_live(text: &str) -> Result<i32, String> {
    if tidy(text) == "-1" {
        return Ok(-1);
    }
    i32::try_from(seconds(text)?).map_err(|_| "that is too long; -1 is for ever".to_owned())
}

/// A number of bytes. K, M, G and T are powers of 1,024.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let parsed = parse_size::Config::new().with_binary().parse_size(tidy(text));
    parsed.map_err(|_| "write a size as 1024, 1K, 1M or 1G")
}

pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OutputFormat {
    Jsonl,
    Csv,
    Table,
}

#[derive(Args, Clone, Copy)]
pub struct FormatArg {
    /// How to print the result
    #[arg(short = 'o', long, alias = "output", ignore_case = true)]
    pub format: Option<OutputFormat>,
}
