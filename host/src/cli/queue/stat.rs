//! `queue stat`.

use super::Queue;
use crate::{
    args::{FormatArg, OutputFormat},
    io::{listing, output},
};
use anyhow::Result;
use azconn::QueueStat;
use std::time::Duration;

const COLUMNS: &[&str] = &["queue", "count", "oldest_age_seconds", "poison_count"];

pub fn run(queue: &Queue, format: FormatArg) -> Result<()> {
    let stat = queue.connection.stat_queue(&queue.name)?;
    match listing::format_or_default(format.format) {
        OutputFormat::Table => for_people(&stat),
        format => listing::Listing::start(format, COLUMNS)?.page(&[stat], |stat| {
            let number =
                |value: Option<u64>| value.map(|number| number.to_string()).unwrap_or_default().into();
            let counts = [Some(stat.count), stat.oldest_age_seconds, stat.poison_count];
            [stat.queue.as_str().into()].into_iter().chain(counts.map(number)).collect()
        }),
    }
}

fn for_people(stat: &QueueStat) -> Result<()> {
    let age = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    let oldest = stat.oldest_age_seconds.map_or("none is visible".to_owned(), age);
    let poisoned = stat.poison_count.map_or("unknown".to_owned(), |count| count.to_string());
    output::line(format_args!("messages  {}\noldest    {oldest}\npoisoned  {poisoned}", stat.count))
}
