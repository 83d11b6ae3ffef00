//! The options of `azconn blob`.

use super::{
    BlobCopyArgs, BlobDeleteArgs, BlobLinkArgs, BlobSetArgs, COPY_EXAMPLES, DELETE_EXAMPLES, FolderArgs,
    FormatArg,
    values::{name_and_value, one_of, size},
};
use azconn::{Service, Tier};
use clap::{ArgGroup, Args, Subcommand};
use std::path::PathBuf;

pub const BLOB_EXAMPLES: &str = "\
Examples:
  azconn blob put backups/2027/ archive.jsonl
  azconn blob get backups/2027/archive.jsonl .
  azconn blob list lake/raw/ --service adls";

const PUT_EXAMPLES: &str = "\
Examples:
  azconn blob put backups/2027/ archive.jsonl
  azconn blob put backups/data.tar --exec 'tar c data'
  azconn blob put backups/photos photos --sync --prune";

const GET_EXAMPLES: &str = "\
Examples:
  azconn blob get backups/data.tar . --delete
  azconn blob get \"$sas_url\" - | tar t
  azconn blob get lake/raw/2027 raw -r --include '*.parquet'";

const CP_EXAMPLES: &str = "\
Examples:
  azconn blob cp archive.jsonl backups/2027/
  azconn blob cp backups/2027/archive.jsonl .";

#[derive(Args)]
pub struct BlobArgs {
    #[command(subcommand)]
    pub command: BlobCommand,
    /// The API to use [default: blob]
    #[arg(long, global = true, value_parser = one_of::<Service>(Service::NAMES), display_order = 800)]
    pub service: Option<Service>,
}

#[derive(Subcommand)]
pub enum BlobCommand {
    /// Upload a file, whole or not at all, or a folder
    #[command(visible_alias = "upload", after_help = PUT_EXAMPLES)]
    #[command(override_usage = "azconn blob put [OPTIONS] <OBJECT> <FILE|--exec <COMMAND>>")]
    Put(BlobPutArgs),
    /// Download and check an object or a folder; run it again to resume
    #[command(visible_alias = "download", after_help = GET_EXAMPLES)]
    #[command(override_usage = "azconn blob get [OPTIONS] <OBJECT> <FILE>")]
    Get(BlobGetArgs),
    /// Put or get, with the source first
    #[command(after_help = CP_EXAMPLES)]
    Cp {
        /// A file or an object
        from: String,
        /// An object, a prefix, a file or a folder
        to: String,
        /// Replace what is there
        #[arg(long)]
        overwrite: bool,
    },
    /// Copy an object or a folder on the server, also from another account
    #[command(after_help = COPY_EXAMPLES)]
    Copy(BlobCopyArgs),
    /// List objects: a table on a terminal, else one JSON line each
    #[command(visible_alias = "ls")]
    List {
        /// CONTAINER, CONTAINER/PREFIX or a URL
        prefix: String,
        /// Show only what lies directly in that folder, with a total for each folder in it
        #[arg(long)]
        one_level: bool,
        #[command(flatten)]
        format: FormatArg,
    },
    /// Show an object's properties and metadata
    Stat {
        /// CONTAINER/NAME or a URL
        object: String,
        #[command(flatten)]
        format: FormatArg,
    },
    /// Change an object's tier, content type or metadata, and keep the rest
    Set(BlobSetArgs),
    /// Print a URL that reaches one object for a while
    Link(BlobLinkArgs),
    /// Delete an object or a folder
    #[command(visible_alias = "rm", after_help = DELETE_EXAMPLES)]
    Delete(BlobDeleteArgs),
}

#[derive(Args, Default)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct BlobPutArgs {
    /// CONTAINER/NAME or a URL; after a final /, the file's name is added
    pub object: String,
    /// - is standard input, whose end is taken as the end of the data even if its writer failed
    #[arg(group = "source")]
    pub file: Option<PathBuf>,
    /// Store a shell command's output, only if it exits 0
    #[arg(long, value_name = "COMMAND", group = "source", conflicts_with = "tree")]
    pub exec: Option<String>,
    /// The file is being appended to: store the bytes that it has at the start
    #[arg(long, conflicts_with = "exec")]
    pub growing: bool,
    /// Replace an existing object
    #[arg(long)]
    pub overwrite: bool,
    /// [default: that of the name's extension]
    #[arg(long, value_name = "TYPE")]
    pub content_type: Option<String>,
    /// May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub metadata: Vec<(String, String)>,
    /// [default: the account's]
    #[arg(long, value_parser = one_of::<Tier>(Tier::NAMES))]
    pub tier: Option<Tier>,
    #[command(flatten)]
    pub folder: FolderArgs,
}

#[derive(Args, Default)]
#[command(group = ArgGroup::new("target").required(true))]
pub struct BlobGetArgs {
    /// CONTAINER/NAME or a URL
    pub object: String,
    /// A file, or a folder to get it into; - is standard output
    #[arg(group = "target")]
    pub file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", group = "target")]
    pub out: Option<PathBuf>,
    /// Replace an existing file
    #[arg(long)]
    pub overwrite: bool,
    /// Start at this byte, counted from 0
    #[arg(long, value_name = "SIZE", value_parser = size, conflicts_with = "tree")]
    pub offset: Option<u64>,
    /// Get only this many bytes: 1024, 1K, 1M or 1G
    #[arg(long, value_name = "SIZE", value_parser = size, conflicts_with = "tree")]
    pub limit: Option<u64>,
    /// Take the object although its content contradicts its stored MD5
    #[arg(long)]
    pub ignore_md5: bool,
    /// Delete the object once the copy is safe, unless it has changed
    #[arg(long, conflicts_with = "tree")]
    pub delete: bool,
    /// Let --delete trust a pipe or terminal
    #[arg(long, requires = "delete", conflicts_with = "tree")]
    pub allow_loss: bool,
    #[command(flatten)]
    pub folder: FolderArgs,
}
