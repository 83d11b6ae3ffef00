//! `queue drain --out` into a pipe, a terminal or a device: a handler that writes groups of messages.

use super::{Queue, tally};
use crate::io::{outlet::Pipe, output};
use anyhow::Result;
use azconn::{Cause, Error, Handling, Kind, Message, ReadOptions, Verdict};
use azconn_core::queue::format::Layout;

/// Enough to keep a fast reader busy while the next receives are under way.
const READ_AHEAD: u32 = 1024;

pub fn drain(queue: &Queue, pipe: &Pipe, layout: &Layout, options: ReadOptions) -> Result<()> {
    if !pipe.has_content() {
        pipe.write(layout.header().as_bytes())?;
    }
    // As in a drain to a file, a message that cannot be decoded stays in its queue.
    let options = ReadOptions { read_ahead: Some(READ_AHEAD), max_attempts: Some(u32::MAX), ..options };
    tally::consume(&options, None, |consuming| {
        let handler = |messages: &[Message]| write(pipe, layout, messages);
        queue.connection.consume_groups(&queue.name, &options, consuming, handler)
    })
}

fn write(pipe: &Pipe, layout: &Layout, messages: &[Message]) -> Handling {
    let mut lines = Vec::new();
    for message in messages {
        layout.write(message, &mut lines);
    }
    match pipe.write(&if pipe.is_terminal() { output::for_terminal(&lines) } else { lines.into() }) {
        Ok(()) => Verdict::Handled.into(),
        Err(error) => Verdict::Untried.and_stop(Error::new(Kind::Write, Cause::Disk, format!("{error:#}"))),
    }
}
