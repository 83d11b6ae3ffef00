//! `queue put`.

use super::{Queue, lines};
use crate::{
    account::Account,
    args::PutArgs,
    io::{input, output, report},
};
use anyhow::{Context, Result, ensure};
use azconn::{Payload, SendOptions};
use std::{io::Read, path::Path};

/// Far more than Azure takes, so that the error for a message that is merely too large can give its size.
pub const MAX_INPUT: u64 = 1 << 20;

pub fn run(account: &Account, arguments: PutArgs) -> Result<()> {
    let PutArgs { queue, text, file, lines, ttl, delay, no_retry, coding } = arguments;
    let queue = Queue::open(account, &queue)?;
    let options = SendOptions {
        encoding: coding.encoding(),
        charset: coding.charset,
        ttl,
        delay,
        retry: Some(!no_retry),
    };
    if let Some(path) = lines {
        return lines::put(&queue, &path, &options);
    }
    let payload = match text.filter(|text| text != "-") {
        Some(text) => Payload::text(text),
        None => payload(read(file.as_deref().unwrap_or("-".as_ref()))?, &options)?,
    };
    let sent = queue.connection.put_message(&queue.name, &payload, &options)?;
    warn_of_duplicates(sent.maybe_duplicated.into());
    output::json(&sent)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input::open(path)?.take(MAX_INPUT + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("file {path:?} cannot be read"))?;
    ensure!(
        bytes.len() as u64 <= MAX_INPUT,
        "the message is too large: over 1 MiB, where Azure takes 65536 bytes; store it as a blob and queue its name"
    );
    Ok(bytes)
}

/// Bytes go as they are, unless a character set asks for text to convert.
pub fn payload(bytes: Vec<u8>, options: &SendOptions) -> Result<Payload> {
    if options.charset.is_none() {
        return Ok(Payload::bytes(bytes));
    }
    let text = String::from_utf8(bytes).ok();
    text.map(Payload::text).context(
        "--charset converts from UTF-8, which this is not; leave it out to send the bytes as they are",
    )
}

pub fn warn_of_duplicates(count: u64) {
    if count > 0 {
        report::warning(format_args!(
            "a reply was lost, so {count} messages were sent again and may be duplicated in the queue; --no-retry makes that an error instead"
        ));
    }
}
