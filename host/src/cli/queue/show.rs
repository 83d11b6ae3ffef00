//! `queue peek` and `queue get`, which print messages and delete none.

use super::{Queue, drain, tally::Tally};
use crate::{
    account::Account,
    args::{Coding, GetArgs, OutputFormat, PeekArgs, Printing},
    io::{
        listing::{self, Row},
        output,
        report::{self, Problems},
        signals,
    },
};
use anyhow::{Context, Result};
use azconn::{Destination, Format, GetOptions, Message, ReadOptions};
use azconn_core::queue::{
    NewestReceipts,
    format::{Column, Layout},
};
use base64::prelude::*;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

const DEFAULT_MAX: u64 = 32;
const SPOOL_IN_MEMORY: usize = 8 << 20;
const SPOOL_BUFFER: usize = 64 << 10;
/// Messages are printed about this much at a time, counting [`FIELD_BYTES`] beside each body.
const PAGE_BYTES: usize = 1 << 20;
const FIELD_BYTES: usize = 256;
/// Many short words happen to be base64.
const SHORTEST_LIKELY_BASE64: usize = 8;

pub fn peek(account: &Account, arguments: &PeekArgs) -> Result<()> {
    let PeekArgs { queue, max, coding, printing, choosing } = arguments;
    let printer = Printer::new(printing, coding, false)?;
    let queue = Queue::open(account, queue)?;
    let (encoding, charset) = (coding.encoding(), coding.charset.clone());
    let options = GetOptions {
        max: *max,
        encoding,
        charset,
        conditions: choosing.conditions.clone(),
        pattern: choosing.pattern.clone(),
        older_than: choosing.older_than,
        ..GetOptions::default()
    };
    let dataset = queue.connection.peek_messages(&queue.name, &options)?;
    printer.print(dataset.messages.iter().cloned().map(Ok))?;

    let mut problems = Problems::default();
    match &dataset.error {
        Some(error) if error.subjects.len() > 1 => {
            problems.error(format_args!("{error}: {:?}", &error.subjects[1..]));
        }
        Some(error) => problems.extend([error]),
        None if !report::wants_hints() => {}
        None if choosing.is_given() && dataset.more => {
            report::hint(
                "a peek chooses only among the first 32 messages; get --all --release looks at them all",
            );
        }
        None if choosing.is_given() => {}
        None if dataset.messages.is_empty() => explain_nothing_visible(&queue),
        None if encoding.is_none() && are_likely_base64(&dataset.messages) => {
            report::hint("these bodies look like base64; --base64 decodes them");
        }
        None => {}
    }
    problems.into_result()
}

fn explain_nothing_visible(Queue { connection, name }: &Queue) {
    match connection.count_messages(name) {
        Ok(0) => report::hint(format_args!("queue {name:?} is empty")),
        Ok(count) => report::hint(format_args!(
            "queue {name:?} counts {count}, but all are hidden: a consumer holds them, they are delayed, or they have expired"
        )),
        // The peek itself has succeeded.
        Err(error) => tracing::info!("{error}"),
    }
}

fn are_likely_base64(messages: &[Message]) -> bool {
    let is_encoded_text = |message: &Message| {
        let decoded = BASE64_STANDARD.decode(message.body()).ok().and_then(|it| String::from_utf8(it).ok());
        decoded.is_some_and(|text| text.chars().all(|c| c.is_whitespace() || !c.is_control()))
    };
    messages.iter().all(is_encoded_text)
        && messages.iter().any(|message| message.body().len() >= SHORTEST_LIKELY_BASE64)
}

/// Prints only once the queue is read: a slow reader then cannot make leases lapse, and every receipt is the newest.
pub fn get(account: &Account, arguments: &GetArgs) -> Result<()> {
    let printer = Printer::new(&arguments.printing, &arguments.coding, true)?;
    let folder = arguments.to_dir.as_deref().map(drain::folder).transpose()?;
    let (directory, sandbox) = folder.map(|folder| (folder.path, folder.sandbox)).unzip();
    let queue = Queue::open_in(account, &arguments.queue, &sandbox.unwrap_or_default())?;
    let destination = Destination { directory, if_exists: arguments.if_exists, ..Destination::default() };
    let options = arguments.coding.applied_to(ReadOptions {
        max: if arguments.all { None } else { arguments.max.or(Some(DEFAULT_MAX)) },
        visibility: arguments.visibility,
        batch: arguments.batch,
        keep: Some(true),
        release: Some(arguments.release),
        ..ReadOptions::default()
    });

    let options = arguments.choosing.applied_to(options);

    signals::catch()?;
    let mut drain = queue.connection.start_drain(&queue.name, &destination, &options)?;
    let (mut tally, mut receipts) = (Tally::new(&options), NewestReceipts::default());
    let mut spool = BufWriter::with_capacity(SPOOL_BUFFER, tempfile::spooled_tempfile(SPOOL_IN_MEMORY));
    let mut is_spool_whole = true;
    tally.follow(&mut drain, |messages, newer| {
        receipts.extend(newer);
        let spooled = write_spool(&mut spool, &messages);
        is_spool_whole = spooled.is_ok();
        spooled
            .context("the messages cannot be held in a temporary file; set TMPDIR to a directory with room")
    });

    if is_spool_whole {
        let mut spool = spool.into_inner()?;
        spool.rewind()?;
        printer.print(BufReader::with_capacity(SPOOL_BUFFER, spool).lines().map(|line| {
            let mut message = serde_json::from_str(&line?)?;
            receipts.apply(&mut message);
            Ok(message)
        }))?;
    }
    tally.finish()
}

fn write_spool(spool: &mut impl Write, messages: &[Message]) -> std::io::Result<()> {
    for message in messages {
        serde_json::to_writer(&mut *spool, message)?;
        spool.write_all(b"\n")?;
    }
    spool.flush()
}

struct Printer {
    layout: Layout,
    is_table: bool,
}

impl Printer {
    fn new(printing: &Printing, coding: &Coding, has_receipts: bool) -> Result<Self> {
        let chosen = listing::format_or_default(printing.format);
        let format = if chosen == OutputFormat::Csv { Format::Csv } else { Format::Jsonl };
        let mut layout = Layout::new(format, printing.columns.as_deref(), coding.binary, false)?;
        // Whole records can be restored, which takes knowing how they were decoded.
        if coding.encoding().is_some() && printing.columns.is_none() {
            layout = layout.naming_encoding(&coding.codec()?);
        }
        let is_table = chosen == OutputFormat::Table;
        // All seven would not fit on a screen, and the body, being of any length, goes last.
        if is_table && printing.columns.is_none() {
            layout.columns = vec![Column::Id, Column::InsertionTime, Column::DequeueCount];
            if has_receipts {
                layout.columns.push(Column::PopReceipt);
            }
            layout.columns.push(Column::Body);
        }
        Ok(Self { layout, is_table })
    }

    fn print(&self, messages: impl Iterator<Item = Result<Message>>) -> Result<()> {
        output::bytes(self.layout.header().as_bytes())?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        for message in messages {
            let message = message?;
            bytes += message.body().len() + FIELD_BYTES;
            page.push(message);
            if bytes >= PAGE_BYTES {
                self.print_page(&std::mem::take(&mut page))?;
                bytes = 0;
            }
        }
        self.print_page(&page)
    }

    fn print_page(&self, messages: &[Message]) -> Result<()> {
        if self.is_table {
            let columns = &self.layout.columns;
            let header = Vec::from_iter(columns.iter().map(|column| self.layout.name(*column)));
            let body = columns.iter().position(|column| *column == Column::Body);
            return listing::table(&header, messages.iter().map(|message| self.row(message)), body);
        }
        let mut lines = Vec::new();
        for message in messages {
            self.layout.write(message, &mut lines);
        }
        output::bytes(&lines)
    }

    fn row<'a>(&self, message: &'a Message) -> Row<'a> {
        self.layout.columns.iter().map(|column| column.value(message).unwrap_or_default()).collect()
    }
}
