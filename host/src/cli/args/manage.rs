//! The options of the `azconn blob` commands that work on stored objects.

use super::values::{name_and_value, one_of, seconds};
use azconn::Tier;
use clap::{ArgGroup, Args};

pub const COPY_EXAMPLES: &str = "\
Examples:
  azconn blob copy inbox/day.csv archive/2027/
  azconn blob copy inbox/logs archive/logs -r --from-profile old
  azconn blob copy \"$sas_url\" inbox/day.csv";

pub const DELETE_EXAMPLES: &str = "\
Examples:
  azconn blob delete inbox/day.csv
  azconn blob delete inbox/logs -r --include '*.tmp' --older-than 7d --dry-run";

/// Which objects below a prefix a command takes.
#[derive(Args)]
pub struct Selection {
    /// Take a whole folder: logs does not take in logs-old/
    #[arg(short, long)]
    pub recursive: bool,
    /// Take only what matches; without a /, at any depth. May be repeated
    #[arg(long, value_name = "GLOB", requires = "recursive")]
    pub include: Vec<String>,
    /// Leave alone what matches. May be repeated
    #[arg(long, value_name = "GLOB", requires = "recursive")]
    pub exclude: Vec<String>,
    /// Print what would be done, and do nothing
    #[arg(long, requires = "recursive")]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct BlobCopyArgs {
    /// CONTAINER/NAME or a URL; with a SAS, of any account
    pub from: String,
    /// CONTAINER/NAME or a URL; after a final /, the source's name is added
    pub to: String,
    /// The profile of the account that FROM is in
    #[arg(long, value_name = "NAME")]
    pub from_profile: Option<String>,
    /// Replace an existing object
    #[arg(long)]
    pub overwrite: bool,
    /// [default: the account's]
    #[arg(long, value_parser = one_of::<Tier>(Tier::NAMES))]
    pub tier: Option<Tier>,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
pub struct BlobDeleteArgs {
    /// CONTAINER/NAME or a URL
    pub object: String,
    /// Delete its snapshots too
    #[arg(long, conflicts_with = "recursive")]
    pub with_snapshots: bool,
    #[command(flatten)]
    pub selection: Selection,
    /// With -r: take only what was last changed this long ago: 90s, 5m, 2h or 7d
    #[arg(long, value_name = "DURATION", value_parser = seconds, requires = "recursive")]
    pub older_than: Option<u32>,
    /// With -r: do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct BlobLinkArgs {
    /// CONTAINER/NAME or a URL
    pub object: String,
    /// How long the link works: 90s, 5m, 2h or 7d
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    pub expires: u32,
    /// Let it create and replace the object too
    #[arg(long)]
    pub write: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct BlobSetArgs {
    /// CONTAINER/NAME or a URL
    pub object: String,
    /// The access tier
    #[arg(long, value_parser = one_of::<Tier>(Tier::NAMES), group = "change")]
    pub tier: Option<Tier>,
    /// The type that readers are told
    #[arg(long, value_name = "TYPE", group = "change")]
    pub content_type: Option<String>,
    /// Set one entry, or with no VALUE remove it. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value, group = "change")]
    pub metadata: Vec<(String, String)>,
}
