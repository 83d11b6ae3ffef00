//! The options that make `blob put` and `blob get` take a whole folder.

use clap::{ArgGroup, Args};

#[derive(Args, Default)]
#[command(group = ArgGroup::new("tree").multiple(true))]
pub struct FolderArgs {
    /// Take a whole folder: OBJECT is a prefix, and FILE a directory
    #[arg(short, long, group = "tree", help_heading = HEADING)]
    pub recursive: bool,
    /// As -r, but move only what is new or differs in size or time, and replace that
    #[arg(long, group = "tree", help_heading = HEADING)]
    pub sync: bool,
    /// With --sync: compare MD5s in place of times
    #[arg(long, requires = "sync", help_heading = HEADING)]
    pub checksum: bool,
    /// With --sync: at the end, if nothing failed, delete what the source lacks
    #[arg(long, requires = "sync", help_heading = HEADING)]
    pub prune: bool,
    /// Take only what matches; without a /, at any depth. May be repeated
    #[arg(long, value_name = "GLOB", requires = "tree", help_heading = HEADING)]
    pub include: Vec<String>,
    /// Leave alone what matches, on both sides. May be repeated
    #[arg(long, value_name = "GLOB", requires = "tree", help_heading = HEADING)]
    pub exclude: Vec<String>,
    /// Print what would be done, and do nothing
    #[arg(long, requires = "tree", help_heading = HEADING)]
    pub dry_run: bool,
}

const HEADING: &str = "Folders";

impl FolderArgs {
    pub fn is_given(&self) -> bool {
        self.recursive || self.sync
    }
}
