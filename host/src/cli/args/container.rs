//! The options of `azconn container`.

use super::FormatArg;
use clap::Subcommand;

pub const CONTAINER_EXAMPLE: &str = "Example:\n  azconn container create backups";

#[derive(Subcommand)]
pub enum ContainerCommand {
    /// Create a container, unless it exists
    #[command(after_help = CONTAINER_EXAMPLE)]
    Create {
        /// A name or URL
        container: String,
    },
    /// Delete a container and its objects
    #[command(visible_alias = "rm")]
    Delete {
        /// A name or URL
        container: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// List the containers
    #[command(visible_alias = "ls")]
    List {
        /// An account's URL [default: the connection's account]
        url: Option<String>,
        #[command(flatten)]
        format: FormatArg,
    },
}
