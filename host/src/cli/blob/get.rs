//! `blob get`: into a file, which the component writes, or into a pipe.

use super::{cp, transfer};
use crate::{
    account::Account,
    address,
    args::BlobGetArgs,
    io::{
        NO_THREAD,
        outlet::{self, Pipe},
        place::{self, Granted},
        progress, report, signals,
    },
};
use anyhow::{Context, Result, anyhow, bail};
use azconn::{Connection, Download, GetObjectOptions, ObjectInfo, Service};
use indicatif::ProgressBar;
use std::{
    path::{Path, PathBuf},
    sync::mpsc::sync_channel,
    thread,
    time::Instant,
};

enum Target {
    File(Granted),
    /// The file that standard output is redirected to.
    EndOfFile(Granted),
    Pipe(Pipe),
}

pub fn run(account: &Account, arguments: BlobGetArgs, service: Option<Service>) -> Result<()> {
    let started = Instant::now();
    let path = arguments.file.clone().or(arguments.out.clone()).unwrap_or_default();
    check_order(&arguments.object, &path)?;
    let target = target(&arguments, path)?;
    let account = account.at(&arguments.object);
    let connection = match &target {
        Target::File(file) | Target::EndOfFile(file) => account.connect_in(&file.sandbox)?,
        Target::Pipe(_) => account.connect()?,
    };
    let address = address::object(&connection, &arguments.object, service)?;
    let options = GetObjectOptions {
        name: address.name,
        container: address.container,
        service: address.service,
        offset: arguments.offset,
        limit: arguments.limit,
        ignore_md5: arguments.ignore_md5.then_some(true),
        delete: Some(arguments.delete),
        ..GetObjectOptions::default()
    };
    let object = match target {
        Target::File(file) => into_file(
            &connection,
            file,
            GetObjectOptions { overwrite: Some(arguments.overwrite), ..options },
        )?,
        Target::EndOfFile(file) => {
            into_file(&connection, file, GetObjectOptions { append: Some(true), ..options })?
        }
        Target::Pipe(pipe) => into_pipe(&connection, &pipe, &options)?,
    };
    transfer::summarise("got", &object, wanted_bytes(&object, arguments.offset, arguments.limit), started);
    Ok(())
}

fn check_order(object: &str, file: &Path) -> Result<()> {
    let is_bare_name = !object.contains('/');
    let could_be_object =
        file.to_str().is_some_and(|file| file.contains('/') && !cp::is_written_as_path(file));
    if cp::is_written_as_path(object) || (is_bare_name && could_be_object) {
        bail!(
            "the object comes first, as CONTAINER/NAME, and then the file; try: azconn blob get {file:?} {object:?}"
        );
    }
    place::refuse_url(file, "to copy an object, use azconn blob copy")
}

fn target(arguments: &BlobGetArgs, mut path: PathBuf) -> Result<Target> {
    if !outlet::is_stream(&path) {
        if place::is_directory(&path) {
            path.push(file_name(&arguments.object)?);
        }
        return Ok(Target::File(place::file_to_write(&path)?));
    }
    let mut redirected = None;
    // Without --delete, the output is not the only copy, and needs no protection.
    if arguments.delete {
        redirected = outlet::redirected_file(&path)?;
        if redirected.is_none() {
            outlet::require_consent(arguments.allow_loss, "to use --delete, get the object into a file")?;
        }
    }
    let pipe = Pipe::open(&path)?;
    if pipe.gets_reports() {
        report::only_errors();
    }
    Ok(match redirected {
        Some(file) => Target::EndOfFile(place::file_to_write(&file)?),
        None => Target::Pipe(pipe),
    })
}

/// The name that an object gets in a folder. Whoever named the object must not lead it elsewhere.
fn file_name(object: &str) -> Result<String> {
    let name = address::last_segment(object)?;
    if Path::new(&name).file_name().is_none_or(|plain| *plain != *name) {
        bail!("the object's name does not end in a name that a file can have; name the file");
    }
    Ok(name)
}

fn into_file(connection: &Connection, file: Granted, options: GetObjectOptions) -> Result<ObjectInfo> {
    signals::catch()?;
    Ok(transfer::complete(connection.start_get(&GetObjectOptions { file: Some(file.path), ..options })?)?)
}

fn into_pipe(connection: &Connection, pipe: &Pipe, options: &GetObjectOptions) -> Result<ObjectInfo> {
    let download = connection.open_download(options)?;
    let object = download.info()?;
    let total = Some(wanted_bytes(&object, options.offset, options.limit));
    copy(&download, pipe, &if pipe.is_terminal() { ProgressBar::hidden() } else { progress::bytes(total) })?;
    download.finish()?;
    Ok(object)
}

/// Writes on another thread, so that the next chunk leaves the sandbox meanwhile.
fn copy(download: &Download, pipe: &Pipe, bar: &ProgressBar) -> Result<()> {
    thread::scope(|scope| {
        let (sender, chunks) = sync_channel::<Vec<u8>>(0);
        let write = move || chunks.into_iter().try_for_each(|chunk| pipe.write(&chunk));
        let writer = thread::Builder::new().spawn_scoped(scope, write).context(NO_THREAD)?;
        while let Some(chunk) = download.read()? {
            bar.inc(chunk.len() as u64);
            if sender.send(chunk).is_err() {
                break;
            }
        }
        drop(sender);
        writer.join().map_err(|_| anyhow!("the output cannot be written"))?
    })
}

fn wanted_bytes(object: &ObjectInfo, offset: Option<u64>, limit: Option<u64>) -> u64 {
    object.size.saturating_sub(offset.unwrap_or(0)).min(limit.unwrap_or(u64::MAX))
}
