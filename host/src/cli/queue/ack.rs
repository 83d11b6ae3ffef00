//! `queue ack`: deleting one message that `get` gave, or all of those in its output.

use super::Queue;
use crate::{
    account::Account,
    args::AckArgs,
    io::{
        input,
        report::{self, Problems},
    },
};
use anyhow::{Context, Result, anyhow, bail};
use azconn::Cause;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, IsTerminal},
};

/// More than the connection will send at once.
const CALLS_AT_ONCE: usize = 512;

#[derive(Deserialize)]
struct Held {
    id: String,
    pop_receipt: String,
}

pub fn run(account: &Account, AckArgs { queue, id, pop_receipt }: AckArgs) -> Result<()> {
    let Queue { connection, name } = Queue::open(account, &queue)?;
    if let (Some(id), Some(pop_receipt)) = (id, pop_receipt) {
        return Ok(connection.delete_message(&name, &id, &pop_receipt)?);
    }
    if io::stdin().is_terminal() {
        bail!("give --id and --pop-receipt, or the output of azconn queue get on standard input");
    }
    let messages = read_all().context("nothing was deleted")?;

    let (connection, has_given_up) = (connection.as_async(), Cell::new(false));
    let (mut problems, mut deleted) = (Problems::default(), 0);
    let mut outcomes = stream::iter(messages.iter().take_while(|_| !has_given_up.get()))
        .map(async |held| (held, connection.delete_message(&name, &held.id, &held.pop_receipt).await))
        .buffer_unordered(CALLS_AT_ONCE);
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        while let Some((held, outcome)) = outcomes.next().await {
            match outcome {
                Ok(()) => deleted += 1,
                // That concerns this message alone. Anything else would befall the rest too.
                Err(error) if error.cause == Cause::Changed || !has_given_up.replace(true) => {
                    problems.error(format_args!("message {:?} was not deleted: {error}", held.id));
                }
                Err(_) => {}
            }
        }
    });
    let failed = messages.len() - deleted;
    let json = serde_json::json!({ "queue": name, "deleted": deleted, "failed": failed });
    report::summary(format_args!("{name}: {deleted} deleted, {failed} not"), &json);
    problems.into_result()
}

/// JSON or CSV, read to its end first so that a bad record does not leave it half done.
fn read_all() -> Result<Vec<Held>> {
    // The libraries' own words are left out, because they may quote a body.
    let unusable = |line: u64| {
        anyhow!(
            "line {line} is no record with an id and a pop_receipt; give the JSON or CSV of azconn queue get"
        )
    };
    let source = input::open("-".as_ref())?;
    let mut source =
        BufReader::new(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(source));
    if source.fill_buf()?.trim_ascii_start().starts_with(b"{") {
        let records = serde_json::Deserializer::from_reader(source).into_iter();
        return records.map(|record| record.map_err(|error| unusable(error.line() as u64))).collect();
    }
    let line_of = |error: csv::Error| error.position().map_or(1, csv::Position::line);
    let mut rows = csv::Reader::from_reader(source);
    let held = rows.deserialize().map(|row| {
        let Held { id, pop_receipt } = row.map_err(|error| unusable(line_of(error)))?;
        // A receipt that starts with + got an apostrophe, for the sake of spreadsheets.
        Ok(Held { id, pop_receipt: pop_receipt.trim_start_matches('\'').to_owned() })
    });
    held.collect()
}
