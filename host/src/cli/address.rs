//! What an argument names: a queue, a container, a prefix or an object, by its name or by its URL.
//!
//! The connection reads a URL, and refuses one that is not of its own account.

use anyhow::{Context, Result, ensure};
use azconn::{Connection, Location, ObjectAddress, Service};
use azconn_core::config::url::{Url, is_url};

pub fn queue(connection: &Connection, argument: &str) -> Result<String> {
    if !is_url(argument) {
        return Ok(argument.to_owned());
    }
    Ok(queue_at(connection, argument)?)
}

/// A queue of the second account, whose settings hold this URL and so have checked it.
pub fn source_queue(argument: &str) -> Result<String> {
    if !is_url(argument) {
        return Ok(argument.to_owned());
    }
    url_location(argument)?.queue.context("that URL names no queue; give the URL of one")
}

pub fn queue_at(connection: &Connection, url: &str) -> azconn::Result<String> {
    let queue = connection.locate(url)?.queue;
    queue.ok_or_else(|| azconn::Error::invalid("that URL names no queue; give the URL of one"))
}

pub fn container(connection: &Connection, argument: &str) -> Result<String> {
    if !is_url(argument) {
        return Ok(argument.to_owned());
    }
    Ok(container_at(connection, argument)?)
}

/// An object's URL is refused, so that it cannot get its whole container deleted.
pub fn container_at(connection: &Connection, url: &str) -> azconn::Result<String> {
    match connection.locate(url)? {
        Location { container: Some(container), name: None, .. } => Ok(container),
        Location { container: Some(_), .. } => Err(azconn::Error::invalid(
            "that URL names something inside a container; end it after the container's name",
        )),
        _ => Err(azconn::Error::invalid("that URL names no container; give the URL of one")),
    }
}

/// Refuses a URL that names anything but the connection's account.
pub fn account(connection: &Connection, url: &str) -> azconn::Result<()> {
    match connection.locate(url)? {
        Location { container: None, queue: None, .. } => Ok(()),
        _ => Err(azconn::Error::invalid(
            "that URL names a container or a queue; give that of the account alone",
        )),
    }
}

/// A container and a name, which may be empty. `--service` beats the URL's scheme.
pub fn prefix(connection: &Connection, argument: &str, service: Option<Service>) -> Result<ObjectAddress> {
    let location = if is_url(argument) { connection.locate(argument)? } else { split(argument)? };
    let container = location.container.context("that URL names no container; give the URL of one")?;
    Ok(ObjectAddress {
        container: Some(container),
        name: location.name.unwrap_or_default(),
        service: service.or(location.service),
        ..ObjectAddress::default()
    })
}

/// `CONTAINER/PREFIX`, as the options for archives in blobs take it.
pub fn blob_prefix(connection: &Connection, argument: &str) -> Result<String> {
    let ObjectAddress { container, name, .. } = prefix(connection, argument, None)?;
    Ok(format!("{}/{name}", container.unwrap_or_default()))
}

pub fn object(connection: &Connection, argument: &str, service: Option<Service>) -> Result<ObjectAddress> {
    let address = prefix(connection, argument, service)?;
    ensure!(!address.name.is_empty(), NO_OBJECT);
    Ok(address)
}

const NO_OBJECT: &str = "that names only a container; name the object as CONTAINER/NAME, or by its URL";

/// What follows the last slash of an object's name. It is needed before there is a connection.
pub fn last_segment(argument: &str) -> Result<String> {
    let location = if is_url(argument) { url_location(argument)? } else { split(argument)? };
    let name = location.name.context(NO_OBJECT)?;
    Ok(name.rsplit('/').next().unwrap_or_default().to_owned())
}

fn url_location(url: &str) -> azconn::Result<Location> {
    Ok(Url::parse(url)?.location())
}

fn split(argument: &str) -> Result<Location> {
    // It would otherwise become part of an object's name, for every reader of a listing to see.
    ensure!(
        !argument.contains("?sig=") && !argument.contains("&sig="),
        "a SAS cannot follow CONTAINER/NAME; give the whole URL, or put the SAS in AZURE_STORAGE_SAS_TOKEN"
    );
    let (container, name) = argument.split_once('/').unwrap_or((argument, ""));
    Ok(Location {
        container: Some(container.to_owned()),
        name: Some(name.to_owned()).filter(|name| !name.is_empty()),
        ..Location::default()
    })
}
