//! `queue put --lines`: sending a file in groups, and saying where to go on from if that stops.

use super::{
    Queue,
    put::{MAX_INPUT, payload, warn_of_duplicates},
};
use crate::io::{
    input::{self, Feed},
    place, progress,
    report::{self, Problems},
    signals,
};
use anyhow::{Context, Result, ensure};
use azconn::{Call, Payload, SendOptions, SendSummary};
use azconn_core::queue::Codec;
use indicatif::ProgressBar;
use serde_json::json;
use std::{
    path::Path,
    time::{Duration, Instant},
};

/// Groups start small and grow while they are quick, so that a signal is seen soon on a slow link too.
const FIRST_GROUP: usize = 256;
const QUICK: Duration = Duration::from_secs(1);
const MAX_GROUP: usize = 8192;
const MAX_GROUP_BYTES: usize = 4 << 20;
const LINES_AHEAD: usize = 64;

/// A line's number, and its message.
type Line = (u64, Payload);

/// What has become of the lines so far.
#[derive(Default)]
struct Ledger {
    sent: u64,
    maybe_duplicated: u64,
    /// The number of the last line that was sent.
    last_sent: u64,
    /// The lines before that one which are not known to be sent.
    gaps: Vec<u64>,
}

pub fn put(queue: &Queue, path: &Path, options: &SendOptions) -> Result<()> {
    let started = Instant::now();
    signals::catch()?;
    let mut total = None;
    // A file is checked to its end first, so that a bad line does not leave it half sent.
    if !place::is_standard_input(path) && !place::is_special(path) {
        total = Some(count(path, options).context("nothing was sent")?);
    }
    let lines = Feed::new(checked_lines(path, options)?, LINES_AHEAD)?;
    let mut ledger = Ledger::default();
    let ended = send(queue, &lines, options, &mut ledger, &progress::messages(total));

    let Ledger { sent, maybe_duplicated, .. } = ledger;
    let mut problems = Problems::default();
    match &ended {
        Err(error) if sent > 0 || signals::interrupted() => {
            problems.error(format_args!("{error:#}; {}", ledger.describe_unsent()));
        }
        Err(error) => problems.error(format_args!("{error:#}")),
        Ok(()) => {}
    }
    warn_of_duplicates(maybe_duplicated);
    if sent > 0 || ended.is_ok() {
        let (queue, seconds) = (&queue.name, started.elapsed().as_millis() as f64 / 1000.0);
        report::summary(
            format_args!("{queue}: {sent} sent in {seconds:.2} s"),
            &json!({ "queue": queue, "sent": sent, "maybe_duplicated": maybe_duplicated, "seconds": seconds }),
        );
    }
    problems.into_result()
}

fn count(path: &Path, options: &SendOptions) -> Result<u64> {
    let mut count = 0;
    for line in checked_lines(path, options)? {
        line?;
        ensure!(!signals::interrupted(), "interrupted, with every line from 1 on left");
        count += 1;
    }
    Ok(count)
}

fn checked_lines(
    path: &Path,
    options: &SendOptions,
) -> Result<impl Iterator<Item = Result<Line>> + Send + use<>> {
    let codec = Codec::new(options.encoding, options.charset.as_deref())?;
    let options = options.clone();
    let check = move |bytes| {
        let payload = payload(bytes, &options)?;
        codec.encode(payload.clone())?;
        anyhow::Ok(payload)
    };
    Ok(input::lines(input::open(path)?, MAX_INPUT).map(move |line| {
        let (number, bytes) = line?;
        Ok((number, check(bytes).with_context(|| format!("line {number}"))?))
    }))
}

fn send(
    queue: &Queue,
    lines: &Feed<Line>,
    options: &SendOptions,
    ledger: &mut Ledger,
    bar: &ProgressBar,
) -> Result<()> {
    let mut group_size = FIRST_GROUP;
    while let Some(first) = lines.next()? {
        let mut group = vec![first];
        let gathered = gather(&mut group, lines, group_size);
        let (numbers, payloads): (Vec<_>, Vec<_>) = group.into_iter().unzip();

        let began = Instant::now();
        let call = Call::PutMessages((queue.name.clone(), payloads, options.clone()));
        let summary: SendSummary = queue.connection.call(call)?.try_into()?;
        group_size =
            if began.elapsed() < QUICK { MAX_GROUP.min(group_size * 4) } else { group_size.div_ceil(2) };

        ledger.add(&numbers, &summary);
        bar.set_position(ledger.sent);
        if let Some(error) = summary.error {
            return Err(error.into());
        }
        gathered?;
    }
    Ok(())
}

/// Adds the lines that are ready, up to the first bad one.
fn gather(group: &mut Vec<Line>, lines: &Feed<Line>, most: usize) -> Result<()> {
    let mut bytes = 0;
    while group.len() < most
        && bytes < MAX_GROUP_BYTES
        && let Some(line) = lines.next_if_ready()
    {
        let (number, payload) = line?;
        bytes += payload.text.as_ref().map_or(0, String::len) + payload.bytes.as_ref().map_or(0, Vec::len);
        group.push((number, payload));
    }
    Ok(())
}

impl Ledger {
    fn add(&mut self, numbers: &[u64], summary: &SendSummary) {
        self.sent += summary.sent;
        self.maybe_duplicated += summary.maybe_duplicated;
        for (position, number) in (0..).zip(numbers) {
            if summary.unsent.binary_search(&position).is_ok() {
                self.gaps.push(*number);
            } else {
                self.last_sent = *number;
            }
        }
        self.gaps.retain(|number| *number < self.last_sent);
    }

    fn describe_unsent(&self) -> String {
        let gaps = if self.gaps.is_empty() { String::new() } else { format!("lines {:?}, and ", self.gaps) };
        format!("not known to be sent: {gaps}every line from {} on", self.last_sent + 1)
    }
}
