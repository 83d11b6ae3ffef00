//! Following a transfer to its end, and its closing line.

use crate::io::{STEP_MS, progress, report, signals};
use azconn::{Cause, Error, Kind, ObjectInfo, Transfer};
use indicatif::HumanBytes;
use serde_json::json;
use std::time::Instant;

/// Runs a transfer to its end, or until a signal.
pub fn complete(mut transfer: Transfer) -> azconn::Result<ObjectInfo> {
    let mut bar = None;
    loop {
        let progress = transfer.advance(STEP_MS)?;
        if let Some(object) = progress.object {
            return Ok(object);
        }
        if signals::interrupted() {
            transfer.cancel();
            let message = "interrupted; run it again to complete the transfer";
            return Err(Error::new(Kind::Close, Cause::Closed, message));
        }
        if progress.total.is_some() {
            bar.get_or_insert_with(|| progress::bytes(progress.total)).set_position(progress.transferred);
        }
    }
}

pub fn summarise(verb: &str, object: &ObjectInfo, bytes: u64, started: Instant) {
    let ObjectInfo { container, name, etag, .. } = object;
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    report::summary(
        format_args!("{verb} {container}/{name}: {} in {seconds:.2} s", HumanBytes(bytes)),
        &json!({ "container": container, "name": name, "size": bytes, "etag": etag, "seconds": seconds }),
    );
}
