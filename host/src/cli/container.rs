//! `azconn container`.

use crate::{
    account::Account,
    address,
    args::ContainerCommand,
    io::{confirm, listing},
};
use anyhow::Result;
use azconn::{Connection, ListOptions};

pub fn run(account: &Account, command: ContainerCommand) -> Result<()> {
    match command {
        ContainerCommand::Create { container } => {
            let (connection, container) = open(account, &container)?;
            Ok(connection.create_container(&container)?)
        }
        ContainerCommand::Delete { container, yes } => {
            let (connection, container) = open(account, &container)?;
            if !yes && has_objects(&connection, &container)? {
                confirm(&format!("delete container {container:?} and every object in it"))?;
            }
            Ok(connection.delete_container(&container)?)
        }
        ContainerCommand::List { url, format } => {
            let connection = account.at(url.as_deref().unwrap_or_default()).connect()?;
            if let Some(url) = &url {
                address::account(&connection, url)?;
            }
            listing::names(format, |marker| connection.list_containers(marker))
        }
    }
}

fn open(account: &Account, argument: &str) -> Result<(Connection, String)> {
    let connection = account.at(argument).connect()?;
    let container = address::container(&connection, argument)?;
    Ok((connection, container))
}

fn has_objects(connection: &Connection, container: &str) -> Result<bool> {
    let mut options = ListOptions { container: Some(container.to_owned()), ..ListOptions::default() };
    loop {
        let page = connection.list_objects(&options)?;
        if !page.objects.is_empty() || page.next.is_none() {
            return Ok(!page.objects.is_empty());
        }
        options.marker = page.next;
    }
}
