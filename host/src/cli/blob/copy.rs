//! `blob copy`.

use super::{cp, folder, transfer};
use crate::{
    account::{Account, has_sas},
    address,
    args::BlobCopyArgs,
    io::signals,
};
use anyhow::{Result, ensure};
use azconn::{CopyOptions, Service};
use azconn_core::config::url::is_url;
use std::time::Instant;

pub fn run(account: &Account, arguments: BlobCopyArgs, service: Option<Service>) -> Result<()> {
    let started = Instant::now();
    let BlobCopyArgs { from, to, from_profile, overwrite, tier, selection } = arguments;
    ensure!(
        !cp::is_written_as_path(&from) && !cp::is_written_as_path(&to),
        "a copy is from one object to another; for a local file, use azconn blob put or azconn blob get"
    );
    // A SAS serves only its own side.
    let source = if from_profile.is_some() || has_sas(&from) {
        Some(account.other(from_profile.as_deref(), Some(&from))?)
    } else if has_sas(&to) {
        Some(account.at(&from).complete()?)
    } else {
        None
    };
    let connection = match &source {
        Some(source) => account.at(&to).connect_with_source(source)?,
        None => account.at(&to).connect()?,
    };
    let mut target = address::prefix(&connection, &to, service)?;
    if !selection.recursive && (target.name.is_empty() || target.name.ends_with('/')) {
        let name = address::last_segment(&from)?;
        ensure!(!name.is_empty(), "the source is a folder; name an object, or add -r");
        target.name += &name;
    }
    let mut options = CopyOptions {
        name: Some(target.name),
        container: target.container,
        service: target.service,
        from_source: Some(source.is_some()),
        overwrite: Some(overwrite),
        tier,
        include: Some(selection.include),
        exclude: Some(selection.exclude),
        dry_run: Some(selection.dry_run),
        ..CopyOptions::default()
    };
    if is_url(&from) {
        options.from_url = Some(from);
    } else {
        let original = address::prefix(&connection, &from, None)?;
        (options.from_container, options.from_name) = (original.container, Some(original.name));
    }

    signals::catch()?;
    if selection.recursive {
        return folder::show(&connection.start_copy_folder(&options)?, selection.dry_run, "copied", started);
    }
    let object = transfer::complete(connection.start_copy(&options)?)?;
    transfer::summarise("copied to", &object, object.size, started);
    Ok(())
}
