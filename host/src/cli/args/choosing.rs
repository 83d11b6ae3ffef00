//! The options that choose messages.

use super::values::seconds;
use azconn::ReadOptions;
use clap::Args;

#[derive(Args)]
#[group(id = "choosing")]
pub struct Choosing {
    /// PATH=VALUE, PATH!=VALUE or PATH~REGEX, with a dotted path into a JSON body; all must hold
    #[arg(long = "where", value_name = "TEST")]
    pub conditions: Option<Vec<String>>,
    /// The decoded body contains this regular expression
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    pub pattern: Option<String>,
    /// The message was put at least this long ago
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub older_than: Option<u32>,
}

impl Choosing {
    pub fn is_given(&self) -> bool {
        self.conditions.is_some() || self.pattern.is_some() || self.older_than.is_some()
    }

    pub fn applied_to(&self, options: ReadOptions) -> ReadOptions {
        let (conditions, pattern) = (self.conditions.clone(), self.pattern.clone());
        ReadOptions { conditions, pattern, older_than: self.older_than, ..options }
    }
}
