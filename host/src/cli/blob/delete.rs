//! `blob delete`, of one object or of a folder.

use super::folder;
use crate::{
    account::Account,
    address,
    args::BlobDeleteArgs,
    io::{
        confirm,
        report::{self, Problems},
        signals,
    },
};
use anyhow::Result;
use azconn::{DeleteOptions, FolderSummary, ObjectAddress, Service};
use indicatif::HumanCount;
use serde_json::json;
use std::time::Instant;

pub fn run(account: &Account, arguments: BlobDeleteArgs, service: Option<Service>) -> Result<()> {
    let BlobDeleteArgs { object, with_snapshots, selection, older_than, yes } = arguments;
    let connection = account.at(&object).connect()?;
    if !selection.recursive {
        let address = address::object(&connection, &object, service)?;
        let with_snapshots = with_snapshots.then_some(true);
        return Ok(connection.delete_object(&ObjectAddress { with_snapshots, ..address })?);
    }
    let ObjectAddress { container, name, service, .. } = address::prefix(&connection, &object, service)?;
    if !yes && !selection.dry_run {
        let takes_all = selection.include.is_empty() && selection.exclude.is_empty() && older_than.is_none();
        let which = if takes_all { "every object" } else { "the chosen objects" };
        let folder = format!("{}/{name}", container.as_deref().unwrap_or_default());
        confirm(&format!("delete {which} below {folder:?}"))?;
    }
    let options = DeleteOptions {
        prefix: Some(name),
        container,
        service,
        url: None,
        include: Some(selection.include),
        exclude: Some(selection.exclude),
        older_than,
        dry_run: Some(selection.dry_run),
    };

    let started = Instant::now();
    signals::catch()?;
    let transfer = connection.start_delete_folder(&options)?;
    let mut problems = Problems::default();
    loop {
        let progress = folder::advance(&transfer)?;
        folder::print_planned(&progress.planned)?;
        problems.extend(&progress.problems);
        if progress.done {
            summarise(&progress.summary, selection.dry_run, started);
            return problems.into_result();
        }
    }
}

fn summarise(summary: &FolderSummary, dry_run: bool, started: Instant) {
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    let FolderSummary { pruned: deleted, skipped, failed, .. } = *summary;
    let mood = if dry_run { "would have " } else { "" };
    report::summary(
        format_args!(
            "{mood}deleted {} objects, {skipped} skipped, {failed} failed ({seconds:.2} s)",
            HumanCount(deleted)
        ),
        &json!({ "deleted": deleted, "skipped": skipped, "failed": failed, "dry_run": dry_run, "seconds": seconds }),
    );
}
