//! `blob put` and `blob get` of a whole folder.

use super::cp;
use crate::{
    account::Account,
    address,
    args::{BlobGetArgs, BlobPutArgs, FolderArgs},
    io::{
        STEP_MS,
        output::{self, escape},
        place::{self, Granted},
        progress,
        report::{self, Problems},
        signals,
    },
};
use anyhow::{Result, bail};
use azconn::{
    Connection, FolderChange, FolderOptions, FolderProgress, FolderSummary, FolderTransfer, Service,
};
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use serde_json::json;
use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Instant,
};

pub fn put(account: &Account, arguments: BlobPutArgs, service: Option<Service>) -> Result<()> {
    let started = Instant::now();
    let directory = local_side("put", &arguments.object, arguments.file)?;
    let directory = place::directory_to_read(&directory)?;
    let (connection, options) = connect(account, &arguments.object, service, directory, arguments.folder)?;
    let options = FolderOptions {
        overwrite: Some(arguments.overwrite),
        growing: Some(arguments.growing),
        content_type: arguments.content_type,
        metadata: Some(arguments.metadata),
        tier: arguments.tier,
        ..options
    };
    show(&connection.start_put_folder(&options)?, options.dry_run == Some(true), "put", started)
}

pub fn get(account: &Account, arguments: BlobGetArgs, service: Option<Service>) -> Result<()> {
    let started = Instant::now();
    let directory = local_side("get", &arguments.object, arguments.file.or(arguments.out))?;
    let directory = place::directory_to_write(&directory)?;
    let (connection, options) = connect(account, &arguments.object, service, directory, arguments.folder)?;
    let options = FolderOptions {
        overwrite: Some(arguments.overwrite),
        ignore_md5: Some(arguments.ignore_md5),
        ..options
    };
    show(&connection.start_get_folder(&options)?, options.dry_run == Some(true), "got", started)
}

fn local_side(command: &str, prefix: &str, directory: Option<PathBuf>) -> Result<PathBuf> {
    let directory = directory.unwrap_or_default();
    if cp::is_written_as_path(prefix) {
        bail!(
            "the prefix comes first, and then the directory; try: azconn blob {command} {directory:?} {prefix:?}"
        );
    }
    if directory == Path::new("-") {
        bail!("a folder cannot go through a pipe; name a directory");
    }
    place::refuse_url(&directory, "to copy a folder between containers, use azconn blob copy -r")?;
    Ok(directory)
}

fn connect(
    account: &Account,
    prefix: &str,
    service: Option<Service>,
    directory: Granted,
    folder: FolderArgs,
) -> Result<(Connection, FolderOptions)> {
    let connection = account.at(prefix).connect_in(&directory.sandbox)?;
    let address = address::prefix(&connection, prefix, service)?;
    let options = FolderOptions {
        directory: directory.path,
        prefix: Some(address.name),
        container: address.container,
        service: address.service,
        include: Some(folder.include),
        exclude: Some(folder.exclude),
        sync: Some(folder.sync),
        checksum: Some(folder.checksum),
        prune: Some(folder.prune),
        dry_run: Some(folder.dry_run),
        ..FolderOptions::default()
    };
    signals::catch()?;
    Ok((connection, options))
}

/// Takes the next step. A signal makes it the last.
pub fn advance(transfer: &FolderTransfer) -> azconn::Result<FolderProgress> {
    if signals::interrupted() {
        transfer.cancel()?;
    }
    transfer.advance(STEP_MS)
}

pub fn show(transfer: &FolderTransfer, dry_run: bool, verb: &str, started: Instant) -> Result<()> {
    let mut bar = if dry_run { ProgressBar::hidden() } else { progress::comparing() };
    let mut problems = Problems::default();
    let summary = loop {
        let progress = advance(transfer)?;
        print_planned(&progress.planned)?;
        problems.extend(&progress.problems);
        if progress.done {
            break progress.summary;
        }
        if !dry_run {
            draw(&mut bar, &progress);
        }
    };
    drop(bar);
    summarise(verb, &summary, dry_run, started);
    problems.into_result()
}

fn draw(bar: &mut ProgressBar, progress: &FolderProgress) {
    let FolderSummary { transferred, unchanged, .. } = progress.summary;
    let Some((files, bytes)) = progress.total_files.zip(progress.total_bytes) else {
        return bar.set_message(format!("{} unchanged", HumanCount(unchanged)));
    };
    if bar.length().is_none() {
        bar.finish_and_clear();
        *bar = progress::files(bytes);
    }
    bar.set_message(format!("{}/{}", HumanCount(transferred), HumanCount(files)));
    bar.set_position(progress.moved_bytes);
}

pub fn print_planned(planned: &[FolderChange]) -> Result<()> {
    for change in planned {
        if io::stdout().is_terminal() {
            output::line(format_args!("would {} {}", change.action.name(), escape(&change.name, false)))?;
        } else {
            output::json(change)?;
        }
    }
    Ok(())
}

fn summarise(verb: &str, summary: &FolderSummary, dry_run: bool, started: Instant) {
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    let FolderSummary { transferred, bytes, unchanged, skipped, failed, pruned } = *summary;
    let mood = if dry_run { "would have " } else { "" };
    let mut sentence = format!("{mood}{verb} {} files: {}", HumanCount(transferred), HumanBytes(bytes));
    for (count, what) in
        [(unchanged, "unchanged"), (skipped, "skipped"), (pruned, "pruned"), (failed, "failed")]
    {
        if count > 0 {
            sentence += &format!(", {} {what}", HumanCount(count));
        }
    }
    let mut line = json!(summary);
    line["dry_run"] = dry_run.into();
    line["seconds"] = seconds.into();
    report::summary(format_args!("{sentence} ({seconds:.2} s)"), &line);
}
