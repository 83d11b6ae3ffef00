//! The commands, their options and their help. A command declares only the options that it obeys.

mod blob;
mod choosing;
mod connection;
mod container;
mod folder;
mod manage;
mod order;
mod queue;
mod values;

pub use blob::*;
pub use choosing::Choosing;
pub use connection::ConnectionArgs;
pub use container::*;
pub use folder::FolderArgs;
pub use manage::*;
pub use queue::*;
pub use values::{FormatArg, OutputFormat};

use crate::io::{Exit, report};
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  export AZURE_STORAGE_CONNECTION_STRING='...'
  azconn check
  azconn queue drain orders --out archive.jsonl
  azconn blob put backups/archive.jsonl archive.jsonl

Credentials come from a URL's SAS, from a profile, or from AZURE_STORAGE_CONNECTION_STRING; AZURE_STORAGE_ACCOUNT \
with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN; or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.";

const JOB_EXAMPLES: &str = r#"Example job:
  {"action":"connect","connection":"a","container":"box"}
  {"action":"put-object","connection":"a","name":"x.txt","text":"hello"}
  {"action":"get-messages","connection":"a","queue":"orders","all":true}
  {"action":"disconnect","connection":"a"}"#;

const CONNECTION_SUMMARY: &str =
    "Connection: --profile, --account, --timeout and more; see azconn check --help";

/// Azure Storage queues, blobs and ADLS Gen2 files, through a WebAssembly sandbox
#[derive(Parser)]
#[command(name = "azconn", version = version(), after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print only data and problems: no progress, hints or summary
    #[arg(short, long, global = true, conflicts_with = "verbose", display_order = 900)]
    pub quiet: bool,
    /// Log the credential, failed requests and retries; twice, every request
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 901)]
    pub verbose: u8,
    #[command(flatten)]
    pub connection: ConnectionArgs,
}

fn version() -> &'static str {
    format!("{} (azconn:storage@{})", env!("CARGO_PKG_VERSION"), azconn::VERSION).leak()
}

#[derive(Subcommand)]
pub enum Command {
    /// Read, drain, fill and manage queues
    #[command(subcommand, after_help = QUEUE_EXAMPLES)]
    Queue(QueueCommand),
    /// Put, get, list and delete blobs and ADLS files
    #[command(after_help = BLOB_EXAMPLES)]
    Blob(BlobArgs),
    /// Manage containers, which are also ADLS file systems
    #[command(subcommand, after_help = CONTAINER_EXAMPLE)]
    Container(ContainerCommand),
    /// Show the endpoints and the kind of credential, and try them
    Check {
        /// Try this URL's SAS, or the connection on this URL
        url: Option<String>,
    },
    /// Run steps, one JSON object a line, and answer each with a line
    #[command(after_help = JOB_EXAMPLES)]
    Run(JobArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages
    #[command(hide = true)]
    Manual { directory: PathBuf },
}

#[derive(Args)]
pub struct JobArgs {
    /// [default: standard input]
    pub job: Option<PathBuf>,
    /// Let steps read and write below this directory; may be repeated
    #[arg(long)]
    pub dir: Vec<PathBuf>,
    /// Let steps only read below this directory; may be repeated
    #[arg(long, value_name = "DIR")]
    pub read_dir: Vec<PathBuf>,
    /// Go on after a step fails
    #[arg(long)]
    pub keep_going: bool,
}

/// Reads the process's arguments. Help and the version are printed here, and end the process.
pub fn parse() -> Result<Cli, Exit> {
    let mut root = Cli::command();
    let words = order::options_last(&root, std::env::args_os());
    let group = words.iter().skip(1).find(|word| *word != "help").and_then(|word| root.find_subcommand(word));
    if group.is_some_and(|group| group.get_name() != "check") {
        root = summarise_connection_options(root);
    }
    let parsed = root.try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.map_err(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        // It quotes the argument, which may be a secret in the wrong place.
        report::usage(&error.render().to_string());
        Exit::Usage
    })
}

/// The connection's options would be most of every command's help.
fn summarise_connection_options(root: clap::Command) -> clap::Command {
    let hidden = root.mut_args(|option| {
        let is_connection = option.get_help_heading() == Some(connection::HEADING);
        option.hide(is_connection)
    });
    hidden.mut_subcommands(add_summary)
}

fn add_summary(command: clap::Command) -> clap::Command {
    if command.get_name() == "completions" {
        return command;
    }
    let help = match command.get_after_help() {
        Some(examples) => format!("{CONNECTION_SUMMARY}\n\n{examples}"),
        None => CONNECTION_SUMMARY.to_owned(),
    };
    command.after_help(help).mut_subcommands(add_summary)
}
