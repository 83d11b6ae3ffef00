//! The options of `azconn queue`.

use super::{
    Choosing, FormatArg, OutputFormat,
    values::{one_of, seconds, time_to_live},
};
use azconn::{Encoding, IfExists, ReadOptions};
use azconn_core::queue::Codec;
use clap::{ArgGroup, Args, Subcommand};
use std::path::PathBuf;

pub const QUEUE_EXAMPLES: &str = "\
Examples:
  azconn queue put orders 'hello'
  azconn queue peek orders
  azconn queue get orders --all --release --format csv > orders.csv
  azconn queue drain orders --out archive.jsonl
  azconn queue move orders-poison orders";

const DRAIN_EXAMPLES: &str = "\
Examples:
  azconn queue drain orders --out archive.jsonl
  azconn queue drain orders --to-dir inbox --base64
  azconn queue drain orders --to-blobs archive/orders --gzip
  azconn queue drain orders --follow --concurrency 4 --exec './handle.sh'

--concurrency commands run at once [default: 1]. A command gets the body on its standard input, and \
AZCONN_QUEUE, AZCONN_MESSAGE_ID, AZCONN_INSERTION_TIME, AZCONN_EXPIRATION_TIME, AZCONN_NEXT_VISIBLE_TIME, \
AZCONN_DEQUEUE_COUNT and AZCONN_POP_RECEIPT in its environment.";

const PUT_EXAMPLES: &str = "\
Examples:
  azconn queue put orders 'hello' --ttl 1h
  azconn queue put orders --lines orders.txt --base64";

const RESTORE_EXAMPLES: &str = "\
Examples:
  azconn queue restore orders archive.jsonl
  azconn queue restore orders --from-blobs archive/orders/2027/01 --where customer=acme";

#[derive(Subcommand)]
pub enum QueueCommand {
    /// Show the first messages, changing nothing
    #[command(after_help = "Example:\n  azconn queue peek orders --max 5 --base64")]
    Peek(PeekArgs),
    /// Hide messages and show them with their receipts, deleting nothing
    #[command(after_help = "Example:\n  azconn queue get orders --all --release --format csv > orders.csv")]
    Get(GetArgs),
    /// Deliver messages, and delete each once it is safe
    #[command(after_help = DRAIN_EXAMPLES)]
    #[command(
        override_usage = "azconn queue drain [OPTIONS] <QUEUE> <--out <FILE>|--to-dir <DIR>|--to-blobs <PREFIX>|--exec <COMMAND>>"
    )]
    Drain(DrainArgs),
    /// Send a message, or one for each line of a file
    #[command(visible_alias = "send", after_help = PUT_EXAMPLES)]
    #[command(override_usage = "azconn queue put [OPTIONS] <QUEUE> <TEXT|--file <FILE>|--lines <FILE>>")]
    Put(PutArgs),
    /// Delete a message that get gave, or all of those in its output on standard input
    #[command(after_help = "Example:\n  azconn queue ack orders --id \"$id\" --pop-receipt \"$receipt\"")]
    Ack(AckArgs),
    /// Change when a message that get gave shows again, or its body
    Update(UpdateArgs),
    /// Send every message to another queue, unchanged, and delete it here
    #[command(visible_alias = "mv")]
    Move(MoveArgs),
    /// Send an archive's messages back, as they were stored
    #[command(after_help = RESTORE_EXAMPLES)]
    #[command(override_usage = "azconn queue restore [OPTIONS] <QUEUE> <FILE...|--from-blobs <PREFIX>>")]
    Restore(RestoreArgs),
    /// Show the count, the age of the oldest visible message, and the poison queue's count
    Stat {
        /// A name or URL
        queue: String,
        #[command(flatten)]
        format: FormatArg,
    },
    /// Create a queue, unless it exists
    #[command(after_help = "Example:\n  azconn queue create orders")]
    Create(QueueArg),
    /// Delete a queue
    #[command(visible_alias = "rm")]
    Delete(Confirmed),
    /// Delete every message in a queue
    Clear(Confirmed),
    /// Print about how many messages there are, hidden ones included
    Count(QueueArg),
    /// List the queues
    #[command(visible_alias = "ls")]
    List {
        /// Only those whose name contains this; or an account's URL
        text: Option<String>,
        #[command(flatten)]
        format: FormatArg,
    },
}

#[derive(Args)]
pub struct QueueArg {
    /// A name or URL
    pub queue: String,
}

/// How a body relates to the text that Azure stores.
#[derive(Args)]
#[group(id = "coding")]
pub struct Coding {
    /// Bodies are base64 of text
    #[arg(long)]
    base64: bool,
    /// Bodies are base64 of bytes
    #[arg(long)]
    pub binary: bool,
    /// The character set inside the base64 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    pub charset: Option<String>,
}

impl Coding {
    pub fn encoding(&self) -> Option<Encoding> {
        match (self.binary, self.base64) {
            (true, _) => Some(Encoding::Binary),
            (false, true) => Some(Encoding::Base64),
            (false, false) => None,
        }
    }

    pub fn codec(&self) -> azconn::Result<Codec> {
        Ok(Codec::new(self.encoding(), self.charset.as_deref())?)
    }

    pub fn applied_to(&self, options: ReadOptions) -> ReadOptions {
        ReadOptions { encoding: self.encoding(), charset: self.charset.clone(), ..options }
    }
}

/// How messages are printed.
#[derive(Args)]
pub struct Printing {
    /// [default: table on a terminal, else jsonl]
    #[arg(short = 'o', long, alias = "output", ignore_case = true)]
    pub format: Option<OutputFormat>,
    /// Of id, text, insertion_time, expiration_time, next_visible_time, dequeue_count, pop_receipt
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
}

#[derive(Args)]
pub struct PeekArgs {
    /// A name or URL
    pub queue: String,
    /// Up to 32 [default: 32]
    #[arg(long, alias = "batch", value_name = "N")]
    pub max: Option<u64>,
    #[command(flatten)]
    pub coding: Coding,
    #[command(flatten)]
    pub printing: Printing,
    #[command(flatten, next_help_heading = "Choosing")]
    pub choosing: Choosing,
}

#[derive(Args)]
pub struct GetArgs {
    /// A name or URL
    pub queue: String,
    /// [default: 32]
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub max: Option<u64>,
    /// Read the whole queue, giving each message once
    #[arg(long)]
    pub all: bool,
    /// Keep the messages hidden for this long [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub visibility: Option<u32>,
    /// Make the messages visible again at the end
    #[arg(long)]
    pub release: bool,
    /// Messages to ask for in one request, up to 32
    #[arg(long, value_name = "N")]
    pub batch: Option<u32>,
    /// Also save each body as DIR/ID.txt
    #[arg(long, value_name = "DIR")]
    pub to_dir: Option<PathBuf>,
    /// When a file in --to-dir holds another body [default: do-not-save]
    #[arg(long, requires = "to_dir", value_parser = one_of::<IfExists>(IfExists::NAMES))]
    pub if_exists: Option<IfExists>,
    #[command(flatten)]
    pub coding: Coding,
    #[command(flatten)]
    pub printing: Printing,
    #[command(flatten, next_help_heading = "Choosing")]
    pub choosing: Choosing,
}

#[derive(Args)]
#[command(group = ArgGroup::new("destination").required(true))]
pub struct DrainArgs {
    /// A name or URL
    pub queue: String,
    /// Append to this file; - is standard output
    #[arg(short, long, value_name = "FILE", group = "destination", conflicts_with_all = ["folder", "handler", "blobs"])]
    pub out: Option<PathBuf>,
    /// Save each body as DIR/ID.txt
    #[arg(long, value_name = "DIR", group = "destination", conflicts_with_all = ["archive", "handler", "blobs"])]
    pub to_dir: Option<PathBuf>,
    /// Store records in new blobs, named CONTAINER/PREFIX/YYYY/MM/DD/...
    #[arg(long, value_name = "PREFIX", group = "destination", conflicts_with_all = ["allow_loss", "folder", "handler"])]
    pub to_blobs: Option<String>,
    /// Run a shell command for each message; exit status 0 deletes it
    #[arg(long, value_name = "COMMAND", group = "destination", conflicts_with_all = ["archive", "folder", "blobs"])]
    pub exec: Option<String>,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub coding: Coding,
    #[command(flatten, next_help_heading = "With --out or --to-blobs")]
    pub archive: ArchiveArgs,
    #[command(flatten, next_help_heading = "With --to-dir")]
    pub folder: FolderArgs,
    #[command(flatten, next_help_heading = "With --exec")]
    pub handler: HandlerArgs,
    #[command(flatten, next_help_heading = "With --to-blobs")]
    pub blobs: BlobsArgs,
    #[command(flatten, next_help_heading = "Choosing")]
    pub choosing: Choosing,
}

#[derive(Args)]
#[group(id = "archive")]
pub struct ArchiveArgs {
    /// jsonl or csv [default: csv for a new *.csv, else jsonl]
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    pub format: Option<OutputFormat>,
    /// Of id, text, insertion_time, expiration_time, next_visible_time, dequeue_count, pop_receipt
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Drain into a pipe or terminal, although it cannot confirm that it kept anything
    #[arg(long)]
    pub allow_loss: bool,
}

#[derive(Args)]
#[group(id = "blobs")]
pub struct BlobsArgs {
    /// Compress each blob
    #[arg(long)]
    pub gzip: bool,
    /// Store a blob after this long, although it is not full [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub roll: Option<u32>,
}

#[derive(Args)]
#[group(id = "folder")]
pub struct FolderArgs {
    /// When a message's file holds another body [default: do-not-save]
    #[arg(long, value_parser = one_of::<IfExists>(IfExists::NAMES))]
    pub if_exists: Option<IfExists>,
}

#[derive(Args)]
#[group(id = "handler")]
pub struct HandlerArgs {
    /// Poison a message whose command fails at or past this attempt [default: 5]
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<u32>,
    /// Poison a message past this dequeue count without running the command
    #[arg(long, value_name = "N")]
    pub max_deliveries: Option<u32>,
    /// Where poisoned messages go [default: QUEUE-poison]
    #[arg(long, value_name = "QUEUE")]
    pub poison_queue: Option<String>,
}

/// How much a drain or a move takes.
#[derive(Args)]
pub struct Limits {
    /// Take this many messages, and hide no more
    #[arg(long, value_name = "N")]
    max: Option<u64>,
    /// Keep going when the queue is empty, until SIGINT or SIGTERM
    #[arg(long)]
    follow: bool,
    /// The lease, which is renewed while a message is held [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    visibility: Option<u32>,
    /// Messages to ask for in one request, up to 32
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
}

impl Limits {
    pub fn options(&self) -> ReadOptions {
        let Self { max, follow, visibility, batch } = *self;
        ReadOptions { max, follow: Some(follow), visibility, batch, ..ReadOptions::default() }
    }
}

#[derive(Args)]
pub struct MoveArgs {
    /// A name or URL
    pub from: String,
    /// A name or URL, in the same account unless FROM has a profile
    pub to: String,
    /// The profile of the account that FROM is in
    #[arg(long, value_name = "NAME")]
    pub from_profile: Option<String>,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub coding: Coding,
    #[command(flatten, next_help_heading = "Choosing")]
    pub choosing: Choosing,
}

#[derive(Args)]
#[command(group = ArgGroup::new("content").required(true))]
pub struct PutArgs {
    /// A name or URL
    pub queue: String,
    /// The body; - is standard input
    #[arg(group = "content", allow_negative_numbers = true)]
    pub text: Option<String>,
    /// Send a file's bytes as one message
    #[arg(long, group = "content")]
    pub file: Option<PathBuf>,
    /// Send each line that is not blank, in no fixed order unless --concurrency is 1
    #[arg(long, value_name = "FILE", group = "content")]
    pub lines: Option<PathBuf>,
    /// How long a message lives, or -1 for ever [default: 7d]
    #[arg(long, value_name = "DURATION", allow_negative_numbers = true, value_parser = time_to_live)]
    pub ttl: Option<i32>,
    /// Keep it hidden for this long at first
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub delay: Option<u32>,
    /// Fail when a reply is lost, instead of sending again and perhaps storing the message twice
    #[arg(long)]
    pub no_retry: bool,
    #[command(flatten)]
    pub coding: Coding,
}

#[derive(Args)]
#[command(group = ArgGroup::new("archives").required(true))]
pub struct RestoreArgs {
    /// A name or URL
    pub queue: String,
    /// JSON or CSV, gzipped or not; or a drain's folder; - is standard input
    #[arg(value_name = "FILE", group = "archives")]
    pub files: Vec<PathBuf>,
    /// One blob, or all below CONTAINER/PREFIX
    #[arg(long, value_name = "PREFIX", group = "archives")]
    pub from_blobs: Option<String>,
    /// Send the bodies of a CSV that was saved again, although they cannot be verified
    #[arg(long)]
    pub accept_edits: bool,
    /// How long a message lives, or -1 for ever [default: 7d]
    #[arg(long, value_name = "DURATION", allow_negative_numbers = true, value_parser = time_to_live)]
    pub ttl: Option<i32>,
    #[command(flatten, next_help_heading = "For records that do not name their encoding")]
    pub coding: Coding,
    #[command(flatten, next_help_heading = "Choosing")]
    pub choosing: Choosing,
}

#[derive(Args)]
pub struct AckArgs {
    /// A name or URL
    pub queue: String,
    /// The message's id
    #[arg(long, requires = "pop_receipt")]
    pub id: Option<String>,
    /// Its newest receipt
    #[arg(long, value_name = "RECEIPT", allow_hyphen_values = true, requires = "id")]
    pub pop_receipt: Option<String>,
}

/// A message that `get` gave.
#[derive(Args)]
pub struct Held {
    /// A name or URL
    pub queue: String,
    /// The message's id
    #[arg(long)]
    pub id: String,
    /// Its newest receipt
    #[arg(long, value_name = "RECEIPT", allow_hyphen_values = true)]
    pub pop_receipt: String,
}

#[derive(Args)]
#[command(mut_group("coding", |group| group.requires("text")))]
pub struct UpdateArgs {
    #[command(flatten)]
    pub held: Held,
    /// The new body
    pub text: Option<String>,
    /// Show it after this long [default: 0]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub visibility: Option<u32>,
    #[command(flatten)]
    pub coding: Coding,
}

#[derive(Args)]
pub struct Confirmed {
    /// A name or URL
    pub queue: String,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
}
