//! `blob put`: from a file, which the component reads, or from a stream, which is fed to it.

use super::{cp, transfer};
use crate::{
    account::Account,
    address,
    args::BlobPutArgs,
    io::{
        input::{self, Feed, Source},
        place::{self, Granted},
        progress, signals,
    },
    sys::Script,
};
use anyhow::{Context, Result, bail, ensure};
use azconn::{Connection, ObjectInfo, Payload, PutOptions, Service, Upload};
use std::{
    fs::File,
    io::Read,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 8;

enum Content {
    File(Granted),
    /// A regular file that the sandbox cannot be given: it has no name, or none in UTF-8, or its folder
    /// cannot be listed.
    OpenFile(File),
    Stream(Source),
    Output(Command),
}

pub fn run(account: &Account, arguments: BlobPutArgs, service: Option<Service>) -> Result<()> {
    let started = Instant::now();
    let account = account.at(&arguments.object);
    let content = match (&arguments.file, &arguments.exec) {
        (Some(path), _) => {
            check_order(&arguments.object, path)?;
            content_at(path)?
        }
        (None, script) => {
            let mut command = Script::new(script.as_deref().unwrap_or_default())?.command();
            command.envs(account.variables_for_commands()?);
            Content::Output(command)
        }
    };
    let growing = arguments.growing;
    if growing && matches!(content, Content::Stream(_)) {
        bail!("--growing needs a regular file, and this is read to its end as a stream; leave it out");
    }
    let connection = match &content {
        Content::File(file) => account.connect_in(&file.sandbox)?,
        _ => account.connect()?,
    };
    let options = options(&connection, arguments, service)?;

    signals::catch()?;
    let object = match content {
        Content::File(file) => {
            let options = PutOptions { file: Some(file.path), growing: growing.then_some(true), ..options };
            transfer::complete(connection.start_put(&options, &Payload::default())?)?
        }
        Content::OpenFile(file) => put_open_file(&connection.open_upload(&options)?, &file, growing)?,
        Content::Output(command) => put_output(&connection.open_upload(&options)?, command)?,
        Content::Stream(source) => {
            let upload = connection.open_upload(&options)?;
            feed(&upload, source)?;
            upload.finish()?
        }
    };
    transfer::summarise("put", &object, object.size, started);
    Ok(())
}

/// `cp`, `az` and `rclone` take the source first.
fn check_order(object: &str, file: &Path) -> Result<()> {
    let is_file_missing = !place::is_standard_input(file) && !file.exists();
    if cp::is_written_as_path(object) || (is_file_missing && Path::new(object).is_file()) {
        bail!("the object comes first, and then the file; try: azconn blob put {file:?} {object:?}");
    }
    place::refuse_url(file, "to copy an object, use azconn blob copy")
}

fn content_at(path: &Path) -> Result<Content> {
    if place::is_standard_input(path) {
        return Ok(Content::Stream(input::open(path)?));
    }
    ensure!(!path.is_dir(), "{path:?} is a directory; name a file, or add -r");
    let file = input::open_file(path)?;
    if !file.metadata()?.is_file() {
        return Ok(Content::Stream(Box::new(file)));
    }
    Ok(place::file_to_read(path).map_or(Content::OpenFile(file), Content::File))
}

fn options(connection: &Connection, arguments: BlobPutArgs, service: Option<Service>) -> Result<PutOptions> {
    let mut address = address::prefix(connection, &arguments.object, service)?;
    if address.name.is_empty() || address.name.ends_with('/') {
        let named = arguments.file.filter(|path| !place::is_standard_input(path) && !place::is_special(path));
        address.name += named.as_deref().and_then(Path::file_name).and_then(|name| name.to_str()).context(
            "the object is a folder, and the content has no name to take; name the object as CONTAINER/NAME",
        )?;
    }
    Ok(PutOptions {
        name: Some(address.name),
        container: address.container,
        service: address.service,
        overwrite: Some(arguments.overwrite),
        content_type: arguments.content_type,
        metadata: Some(arguments.metadata),
        tier: arguments.tier,
        ..PutOptions::default()
    })
}

fn put_open_file(upload: &Upload, file: &File, growing: bool) -> Result<ObjectInfo> {
    let before = file.metadata()?;
    feed(upload, Box::new(file.try_clone()?.take(if growing { before.len() } else { u64::MAX })))?;
    let after = file.metadata()?;
    let is_unchanged = after.len() == before.len() && after.modified()? == before.modified()?;
    ensure!(
        is_unchanged || (growing && after.len() > before.len()),
        "the file changed during the upload, so nothing was stored; if it is only appended to, use --growing"
    );
    Ok(upload.finish()?)
}

/// The command stays in our process group, so that it can ask for a password and Ctrl-C ends it.
fn put_output(upload: &Upload, mut command: Command) -> Result<ObjectInfo> {
    let mut child = command.stdout(Stdio::piped()).spawn().context("the command could not be started")?;
    let output = child.stdout.take().context("the command has no output")?;
    if let Err(error) = feed(upload, Box::new(output)) {
        // It may have ended already.
        let _ = child.kill();
        return Err(error);
    }
    let status = child.wait()?;
    ensure!(status.success(), "the command failed ({status}), so nothing was stored; check --exec");
    ensure!(!signals::interrupted(), "interrupted, so nothing was stored");
    Ok(upload.finish()?)
}

/// Writes all of `source`. Nothing shows under the object's name until the caller finishes the upload.
fn feed(upload: &Upload, mut source: Source) -> Result<()> {
    let read = move || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match source.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk) {
            Ok(0) => None,
            read => Some(read.map(|_| chunk).context("the input cannot be read")),
        }
    };
    let chunks = Feed::new(std::iter::from_fn(read), CHUNKS_AHEAD)?;
    let bar = progress::bytes(None);
    while let Some(chunk) = chunks.next()? {
        bar.inc(chunk.len() as u64);
        upload.write_owned(chunk)?;
    }
    Ok(())
}
