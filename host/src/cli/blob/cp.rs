//! `blob cp`, and telling a local path from an object where arguments may be in either order.

use crate::args::{BlobCommand, BlobGetArgs, BlobPutArgs};
use anyhow::{Result, bail};
use azconn_core::config::url::is_url;
use std::path::Path;

pub fn as_put_or_get(from: String, to: String, overwrite: bool) -> Result<BlobCommand> {
    let is_upload = match (is_url(&from), is_url(&to)) {
        (true, true) => bail!("both arguments are objects; use azconn blob copy"),
        (false, true) => true,
        (true, false) => false,
        (false, false) => is_source_the_local_side(&from, &to)?,
    };
    Ok(if is_upload {
        BlobCommand::Put(BlobPutArgs { object: to, file: Some(from.into()), overwrite, ..Default::default() })
    } else {
        BlobCommand::Get(BlobGetArgs { object: from, file: Some(to.into()), overwrite, ..Default::default() })
    })
}

/// Never guesses: `a/b` could be either side, and a wrong guess with `--overwrite` would destroy a copy.
fn is_source_the_local_side(from: &str, to: &str) -> Result<bool> {
    let must_be_local = |argument: &str| is_written_as_path(argument) || !argument.contains('/');
    let has_local_folder =
        |argument: &str| argument.split('/').next().is_some_and(|it| Path::new(it).is_dir());
    match (must_be_local(from), must_be_local(to)) {
        (true, true) => bail!("neither argument is an object; write one as CONTAINER/ or CONTAINER/NAME"),
        (true, false) => Ok(true),
        (false, true) => Ok(false),
        (false, false) => match (has_local_folder(from), has_local_folder(to)) {
            (true, false) => Ok(true),
            (false, true) => Ok(false),
            _ => bail!("either argument could be the object; start the local path with ./"),
        },
    }
}

/// No container's name starts like this.
pub fn is_written_as_path(argument: &str) -> bool {
    argument == "-" || argument.starts_with(['.', '/', '~'])
}
