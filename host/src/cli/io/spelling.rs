//! Messages name the WIT's options and functions between backticks. Here they get the names that one types.

use crate::args::Cli;
use azconn::respell;
use clap::CommandFactory;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_JOB: AtomicBool = AtomicBool::new(false);

/// Names that are neither a flag of the same name nor a profile's setting.
const COMMAND_LINE: &[(&str, &str)] = &[
    ("account", "--account (AZURE_STORAGE_ACCOUNT)"),
    ("conditions", "--where"),
    ("pattern", "--match"),
    ("files", "FILE"),
    ("from-name", "FROM"),
    ("directory", "--to-dir"),
    ("encoding", "--base64 or --binary"),
    ("encoding: base64", "--base64"),
    ("encoding: binary", "--binary"),
    ("container", "CONTAINER/NAME"),
    ("etag", "ETag"),
    ("file", "a file"),
    ("handlers", "--concurrency"),
    ("name", "CONTAINER/NAME"),
    ("url", "the URL"),
    ("create-container", "azconn container create"),
    ("create-queue", "azconn queue create"),
    ("delete-object", "azconn blob delete"),
    ("get-messages", "azconn queue get"),
    ("get-object", "azconn blob get"),
    ("put-object", "azconn blob put"),
    ("set-token", "a new AZCONN_TOKEN"),
];

/// Settings that have no flag, since other users can read a command line.
const VARIABLES: &[(&str, &str)] = &[
    ("connection-string", "AZURE_STORAGE_CONNECTION_STRING"),
    ("key", "AZURE_STORAGE_KEY"),
    ("sas", "AZURE_STORAGE_SAS_TOKEN"),
    ("token", "AZCONN_TOKEN"),
    ("tenant-id", "AZURE_TENANT_ID"),
    ("client-id", "AZURE_CLIENT_ID"),
    ("client-secret", "AZURE_CLIENT_SECRET"),
    ("federated-token-file", "AZURE_FEDERATED_TOKEN_FILE"),
    ("identity-endpoint", "IDENTITY_ENDPOINT"),
    ("identity-header", "IDENTITY_HEADER"),
];

/// What belongs to the process, and so is spelt alike in a job.
const PROCESS: &[(&str, &str)] = &[("root-certificates", "SSL_CERT_FILE")];

/// From now on options are a step's fields, and functions its actions.
pub fn for_jobs() {
    IS_JOB.store(true, Ordering::Relaxed);
}

pub fn spell(message: &str) -> String {
    respell(message, |written| {
        let (name, value) = match written.split_once(": ") {
            Some((name, value)) => (name, Some(value)),
            None => (written, None),
        };
        let name = name.replace('_', "-");
        match look_up(PROCESS, &name) {
            Some(spelt) => spelt.to_owned(),
            None if IS_JOB.load(Ordering::Relaxed) => in_job(&name, value),
            None => on_command_line(&name, value),
        }
    })
}

fn on_command_line(name: &str, value: Option<&str>) -> String {
    let whole = value.map_or_else(|| name.to_owned(), |value| format!("{name}: {value}"));
    if let Some(spelt) = look_up(COMMAND_LINE, &whole).or_else(|| look_up(VARIABLES, &whole)) {
        return spelt.to_owned();
    }
    match (has_flag(&Cli::command(), name), value) {
        (true, None | Some("true")) => format!("--{name}"),
        (true, Some(value)) => format!("--{name} {value}"),
        // As a profile spells it.
        (false, None) => name.replace('-', "_"),
        (false, Some(value)) => format!("{} = {value}", name.replace('-', "_")),
    }
}

fn in_job(name: &str, value: Option<&str>) -> String {
    let field = name.replace('-', "_");
    match value {
        Some(value) if value.parse::<serde_json::Value>().is_ok() => format!("\"{field}\":{value}"),
        Some(value) => format!("\"{field}\":\"{value}\""),
        None if crate::job::is_action(name) => name.to_owned(),
        None => match look_up(VARIABLES, name) {
            Some(variable) => format!("{field} ({variable})"),
            None => field,
        },
    }
}

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(known, _)| *known == name).map(|(_, spelt)| *spelt)
}

fn has_flag(command: &clap::Command, name: &str) -> bool {
    command.get_arguments().any(|option| option.get_long() == Some(name))
        || command.get_subcommands().any(|inner| has_flag(inner, name))
}
