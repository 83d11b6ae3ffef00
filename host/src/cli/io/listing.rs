//! Listings and tables on standard output.

use super::output::{self, escape};
use crate::args::{FormatArg, OutputFormat};
use anyhow::Result;
use azconn::NamePage;
use azconn_core::queue::format::write_csv_row;
use console::{Term, measure_text_width, truncate_str};
use serde::Serialize;
use std::{
    borrow::Cow,
    io::{self, IsTerminal},
};

const GAP: u16 = 2;
/// A shortened column keeps this much, even if its row then wraps.
const NARROWEST: usize = 20;

pub type Row<'a> = Vec<Cow<'a, str>>;

/// The format that was asked for, or else a table on a terminal and JSON lines elsewhere.
pub fn format_or_default(format: Option<OutputFormat>) -> OutputFormat {
    format.unwrap_or(if io::stdout().is_terminal() { OutputFormat::Table } else { OutputFormat::Jsonl })
}

/// Prints a listing a page at a time.
pub struct Listing {
    format: OutputFormat,
    columns: &'static [&'static str],
}

impl Listing {
    pub fn start(format: OutputFormat, columns: &'static [&'static str]) -> Result<Self> {
        if format == OutputFormat::Csv {
            output::bytes((columns.join(",") + "\r\n").as_bytes())?;
        }
        Ok(Self { format, columns })
    }

    /// A JSON line holds the whole item. CSV and a table hold its `row`.
    pub fn page<T: Serialize>(&self, items: &[T], row: impl Fn(&T) -> Row) -> Result<()> {
        let mut lines = Vec::new();
        match self.format {
            OutputFormat::Table => return table(self.columns, items.iter().map(row), None),
            OutputFormat::Csv => {
                for item in items {
                    write_csv_row(&row(item), &mut lines);
                }
            }
            OutputFormat::Jsonl => {
                for item in items {
                    serde_json::to_writer(&mut lines, item)?;
                    lines.push(b'\n');
                }
            }
        }
        output::bytes(&lines)
    }
}

#[derive(Serialize)]
struct Named {
    name: String,
}

/// Prints every page of a list of names. With no format, each line is a bare name.
pub fn names(format: FormatArg, page: impl Fn(Option<&str>) -> azconn::Result<NamePage>) -> Result<()> {
    let NamePage { mut names, mut next } = page(None)?;
    let listing = format.format.map(|format| Listing::start(format, &["name"])).transpose()?;
    loop {
        if let Some(listing) = &listing {
            let items = Vec::from_iter(names.into_iter().map(|name| Named { name }));
            listing.page(&items, |item| vec![item.name.as_str().into()])?;
        } else {
            output::bytes(names.into_iter().map(|name| name + "\n").collect::<String>().as_bytes())?;
        }
        let Some(marker) = next else { return Ok(()) };
        NamePage { names, next } = page(Some(&marker))?;
    }
}

/// Prints rows in aligned columns, if there are any. On a terminal, the column
/// at `flexible` is shortened to what the others leave of the window.
pub fn table<'a>(
    header: &[&str],
    rows: impl Iterator<Item = Row<'a>>,
    flexible: Option<usize>,
) -> Result<()> {
    let escaped = |row: Row| row.iter().map(|cell| escape(cell, false)).collect();
    let mut rows: Vec<Vec<String>> = rows.map(escaped).collect();
    if rows.is_empty() {
        return Ok(());
    }
    if !header.is_empty() {
        rows.insert(0, header.iter().map(|name| (*name).to_owned()).collect());
    }
    if let Some(column) = flexible
        && let Some((_, window)) = Term::stdout().size_checked()
    {
        shorten(&mut rows, column, window.into());
    }
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, GAP));
    }
    output::line(table.trim_fmt())
}

fn shorten(rows: &mut [Vec<String>], flexible: usize, window: usize) {
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let others = (0..rows[0].len()).filter(|column| *column != flexible);
    let taken: usize = others.map(|column| width(column) + usize::from(GAP)).sum();
    let room = window.saturating_sub(taken).max(NARROWEST);
    for row in rows {
        if measure_text_width(&row[flexible]) > room {
            row[flexible] = truncate_str(&row[flexible], room, "…").into_owned();
        }
    }
}
