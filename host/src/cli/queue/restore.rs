//! `queue restore`.

use super::Queue;
use crate::{
    account::Account,
    address,
    args::RestoreArgs,
    io::{
        Exit, STEP_MS, input, place, progress,
        report::{self, Problems},
        signals,
    },
};
use anyhow::{Context, Result};
use azconn::{Restore, RestoreOptions, RestoreSummary, Sandbox};
use azconn_core::queue::ArchiveCheck;
use std::{
    io::{Read, Write},
    path::Path,
};
use tempfile::NamedTempFile;

const SPOOL_CHUNK: u64 = 256 << 10;
/// The summary has them all.
const LEFT_IN_MESSAGE: usize = 20;

pub fn run(account: &Account, arguments: &RestoreArgs) -> Result<()> {
    let RestoreArgs { queue, files, from_blobs, accept_edits, ttl, coding, choosing } = arguments;
    let mut options = RestoreOptions {
        encoding: coding.encoding(),
        charset: coding.charset.clone(),
        accept_edits: Some(*accept_edits),
        ttl: *ttl,
        conditions: choosing.conditions.clone(),
        pattern: choosing.pattern.clone(),
        older_than: choosing.older_than,
        ..RestoreOptions::default()
    };
    let (mut sandbox, mut paths, mut spools) = (Sandbox::default(), Vec::new(), Vec::new());
    for file in files {
        place::refuse_url(file, "for blobs, use --from-blobs")?;
        let readable = if place::is_standard_input(file) || place::is_special(file) {
            let spool = spool(file, &options)?;
            let path = spool.path().to_owned();
            spools.push((spool, file));
            path
        } else {
            file.clone()
        };
        let real = readable
            .canonicalize()
            .with_context(|| format!("file {file:?} cannot be read; check the path"))?;
        sandbox = sandbox.read_dir(if real.is_dir() { &real } else { real.parent().unwrap_or(&real) });
        paths.push(place::text(real)?);
    }
    let Queue { connection, name } = Queue::open_in(account, queue, &sandbox)?;
    options.from_blobs =
        from_blobs.as_deref().map(|prefix| address::blob_prefix(&connection, prefix)).transpose()?;
    options.files = Some(paths);

    signals::catch()?;
    let mut summary = follow(&connection.start_restore(&name, &options)?)?;
    for (spool, given) in &spools {
        for left in &mut summary.left {
            *left = left.replace(&format!("{:?}", spool.path()), &format!("{given:?}"));
        }
    }
    conclude(summary)
}

/// A stream can be read only once, and a restore reads twice. Checking it on the way keeps junk from filling the disk.
fn spool(stream: &Path, options: &RestoreOptions) -> Result<NamedTempFile> {
    const NO_ROOM: &str = "the input cannot be held in a temporary file; set TMPDIR to a directory with room";
    let (mut source, mut check) = (input::open(stream)?, ArchiveCheck::new(options)?);
    let mut spool = NamedTempFile::new().context(NO_ROOM)?;
    let in_input =
        |error: azconn_core::error::Error| anyhow::anyhow!("nothing was sent: file {stream:?}, {error}");
    loop {
        let mut chunk = Vec::new();
        if source.by_ref().take(SPOOL_CHUNK).read_to_end(&mut chunk).context("the input cannot be read")? == 0
        {
            check.finish().map_err(in_input)?;
            return Ok(spool);
        }
        spool.write_all(&chunk).context(NO_ROOM)?;
        check.feed(chunk).map_err(in_input)?;
    }
}

/// Runs a restore to its end, which a signal brings forward.
pub fn follow(restore: &Restore) -> azconn::Result<RestoreSummary> {
    let mut bar = None;
    loop {
        if signals::interrupted() {
            restore.stop()?;
        }
        let summary = restore.advance(STEP_MS)?;
        if summary.done {
            return Ok(summary);
        }
        if summary.total.is_some() {
            let bar = bar.get_or_insert_with(|| progress::messages(summary.total));
            bar.set_position(summary.sent + summary.repeated + summary.skipped);
        }
    }
}

fn conclude(mut summary: RestoreSummary) -> Result<()> {
    let mut problems = Problems::default();
    if let Some(error) = summary.error.take() {
        let shown = summary.left[..summary.left.len().min(LEFT_IN_MESSAGE)].join("; ");
        let more = summary.left.len().saturating_sub(LEFT_IN_MESSAGE);
        let more = if more > 0 { format!("; and {more} more") } else { String::new() };
        problems.error(format_args!("{error}. Not known to be sent: {shown}{more}"));
    }
    if let count @ 1.. = summary.maybe_duplicated {
        report::warning(format_args!(
            "replies were lost, so {count} messages were sent again and may be there twice"
        ));
    }
    let RestoreSummary { queue, sent, repeated, skipped, seconds, .. } = &summary;
    let mut json = serde_json::json!(summary);
    if let Some(error) = &problems.first_error {
        json["error"] = error.as_str().into();
    }
    report::summary(
        format_args!(
            "{queue}: {sent} sent, {repeated} repeats left out, {skipped} not chosen in {seconds:.2} s"
        ),
        &json,
    );
    if problems.first_error.is_some() { Err(Exit::after_error().into()) } else { Ok(()) }
}
