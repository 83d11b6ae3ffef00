//! `azconn blob`.

mod copy;
mod cp;
mod delete;
pub mod folder;
mod get;
mod level;
mod put;
mod show;
pub mod transfer;

use crate::{
    account::Account,
    address,
    args::{BlobArgs, BlobCommand, BlobLinkArgs, BlobSetArgs, FormatArg},
    io::output,
};
use anyhow::Result;
use azconn::{LinkOptions, ObjectChanges};

pub fn run(account: &Account, BlobArgs { command, service }: BlobArgs) -> Result<()> {
    match command {
        BlobCommand::Put(arguments) if arguments.folder.is_given() => {
            folder::put(account, arguments, service)
        }
        BlobCommand::Get(arguments) if arguments.folder.is_given() => {
            folder::get(account, arguments, service)
        }
        BlobCommand::Put(arguments) => put::run(account, arguments, service),
        BlobCommand::Get(arguments) => get::run(account, arguments, service),
        BlobCommand::Cp { from, to, overwrite } => {
            run(account, BlobArgs { command: cp::as_put_or_get(from, to, overwrite)?, service })
        }
        BlobCommand::List { prefix, one_level, format } => {
            let connection = account.at(&prefix).connect()?;
            let list = if one_level { level::list } else { show::list };
            list(&connection, address::prefix(&connection, &prefix, service)?, format)
        }
        BlobCommand::Stat { object, format } => {
            let connection = account.at(&object).connect()?;
            show::stat(&connection.stat_object(&address::object(&connection, &object, service)?)?, format)
        }
        BlobCommand::Copy(arguments) => copy::run(account, arguments, service),
        BlobCommand::Delete(arguments) => delete::run(account, arguments, service),
        BlobCommand::Set(BlobSetArgs { object, tier, content_type, metadata }) => {
            let connection = account.at(&object).connect()?;
            let changes = ObjectChanges { tier, content_type, metadata: Some(metadata) };
            let changed =
                connection.set_object(&address::object(&connection, &object, service)?, &changes)?;
            show::stat(&changed, FormatArg { format: None })
        }
        BlobCommand::Link(BlobLinkArgs { object, expires, write }) => {
            let connection = account.at(&object).connect()?;
            let options = LinkOptions { expires, write: Some(write) };
            output::line(
                connection.link_object(&address::object(&connection, &object, service)?, &options)?.url,
            )
        }
    }
}
