//! `queue drain` and `queue move`: turning the arguments into a destination or a handler.

use super::{Queue, exec, pipe, tally::Tally};
use crate::{
    account::Account,
    address,
    args::{ArchiveArgs, DrainArgs, MoveArgs, OutputFormat},
    io::{
        outlet::{self, Pipe},
        place::{self, Granted},
        signals,
    },
};
use anyhow::{Result, bail};
use azconn::{Destination, Format, ReadOptions};
use azconn_core::queue::format::Layout;
use std::path::Path;

const SAFE_WAYS: &str = "drain with --out FILE, --to-dir DIR, --to-blobs PREFIX or --exec COMMAND";
const INSTEAD_OF_URL: &str =
    "for blobs, use --to-blobs; for a queue, use azconn queue move; for a web service, use --exec with curl";
/// What `-o` takes elsewhere, and in `az`.
const FORMAT_NAMES: [&str; 5] = ["json", "jsonl", "csv", "tsv", "table"];

pub fn drain(account: &Account, arguments: &DrainArgs) -> Result<()> {
    let options = arguments.choosing.applied_to(arguments.coding.applied_to(arguments.limits.options()));
    if let Some(script) = &arguments.exec {
        return exec::drain(account, &arguments.queue, script, &arguments.handler, options);
    }
    if let Some(directory) = &arguments.to_dir {
        let Granted { path, sandbox } = folder(directory)?;
        let if_exists = arguments.folder.if_exists;
        let destination = Destination { directory: Some(path), if_exists, ..Destination::default() };
        return deliver(&Queue::open_in(account, &arguments.queue, &sandbox)?, &destination, &options);
    }
    if let Some(prefix) = &arguments.to_blobs {
        let queue = Queue::open(account, &arguments.queue)?;
        let destination = Destination {
            to_blobs: Some(address::blob_prefix(&queue.connection, prefix)?),
            format: archive_format(arguments.archive.format)?,
            columns: arguments.archive.columns.clone(),
            gzip: Some(arguments.blobs.gzip),
            roll: arguments.blobs.roll,
            ..Destination::default()
        };
        return deliver(&queue, &destination, &options);
    }
    to_output(account, arguments, arguments.out.as_deref().unwrap_or("".as_ref()), options)
}

/// FROM and its profile alone choose whose messages are deleted. The target's URL never does.
pub fn move_to(account: &Account, arguments: &MoveArgs) -> Result<()> {
    let queue = match &arguments.from_profile {
        Some(profile) => {
            let source = account.other(Some(profile), Some(&arguments.from))?;
            let connection = account.at(&arguments.to).connect_with_source(&source)?;
            Queue { connection, name: address::source_queue(&arguments.from)? }
        }
        None => Queue::open(account, &arguments.from)?,
    };
    let from_source = Some(arguments.from_profile.is_some());
    let to_queue = Some(address::queue(&queue.connection, &arguments.to)?);
    let options = arguments.choosing.applied_to(arguments.coding.applied_to(arguments.limits.options()));
    deliver(&queue, &Destination { to_queue, from_source, ..Destination::default() }, &options)
}

/// The argument of `--to-dir`.
pub fn folder(path: &Path) -> Result<Granted> {
    place::refuse_url(path, INSTEAD_OF_URL)?;
    if path == "-" {
        bail!("--to-dir takes a folder; for standard output use --out -, and for a folder of that name ./-");
    }
    place::directory_to_write(path)
}

fn to_output(account: &Account, arguments: &DrainArgs, path: &Path, options: ReadOptions) -> Result<()> {
    let ArchiveArgs { format, columns, allow_loss } = &arguments.archive;
    let format = archive_format(*format)?;
    place::refuse_url(path, INSTEAD_OF_URL)?;
    if let Some(name) = FORMAT_NAMES.iter().find(|name| path == **name && !path.exists()) {
        bail!(
            "a drain's -o and --out take a file; for a format use --format, and for a file of that name ./{name}"
        );
    }

    let redirected = outlet::redirected_file(path)?;
    if redirected.is_none() && outlet::is_stream(path) {
        outlet::require_consent(*allow_loss, SAFE_WAYS)?;
        let format = format.unwrap_or(Format::Jsonl);
        let layout = Layout::new(format, columns.as_deref(), arguments.coding.binary, true)?
            .naming_encoding(&arguments.coding.codec()?);
        let pipe = Pipe::open(path)?;
        return pipe::drain(&Queue::open(account, &arguments.queue)?, &pipe, &layout, options);
    }
    let Granted { path, sandbox } = place::file_to_write(redirected.as_deref().unwrap_or(path))?;
    let destination =
        Destination { file: Some(path), format, columns: columns.clone(), ..Default::default() };
    deliver(&Queue::open_in(account, &arguments.queue, &sandbox)?, &destination, &options)
}

fn deliver(queue: &Queue, destination: &Destination, options: &ReadOptions) -> Result<()> {
    signals::catch()?;
    let mut drain = queue.connection.start_drain(&queue.name, destination, options)?;
    let mut tally = Tally::new(options);
    tally.follow(&mut drain, |_, _| Ok(()));
    tally.finish()
}

fn archive_format(format: Option<OutputFormat>) -> Result<Option<Format>> {
    match format {
        Some(OutputFormat::Table) => {
            bail!("a table cannot be read back, so a drain does not write one; use --format jsonl or csv")
        }
        Some(OutputFormat::Csv) => Ok(Some(Format::Csv)),
        Some(OutputFormat::Jsonl) => Ok(Some(Format::Jsonl)),
        None => Ok(None),
    }
}
