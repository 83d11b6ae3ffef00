//! Reading records out of an archive's bytes, as they come.

use super::{
    csv::Columns,
    json,
    record::{Record, Rules},
};
use crate::{
    error::{Cause, Error, Kind, Result},
    queue::format::{BOM, MAX_RECORD},
};

pub struct Parser {
    rules: Rules,
    syntax: Syntax,
    /// What has come, from the start of the first record that is not yet whole.
    unread: Vec<u8>,
    /// The number of the line that `unread` starts in.
    line: u64,
    /// Since the last record.
    skipped_bytes: usize,
}

enum Syntax {
    Unknown,
    Json,
    Csv(Columns),
}

/// What lies at the start of some bytes.
pub enum Found {
    /// A record, or something to pass over, and its length.
    Whole(Option<Record>, usize),
    NeedsMore,
}

impl Parser {
    pub fn new(rules: Rules) -> Self {
        Self { rules, syntax: Syntax::Unknown, unread: Vec::new(), line: 1, skipped_bytes: 0 }
    }

    /// The line at which the next record starts, or the one that was refused.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Gives the records that `bytes` complete. `is_last` says that no more will come.
    pub fn feed(&mut self, bytes: &[u8], is_last: bool) -> Result<Vec<Record>> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let (mut records, mut rest) = (Vec::new(), &unread[..]);
        while !rest.is_empty()
            && let Found::Whole(record, length) = self.find(rest, is_last)?
        {
            let lines = memchr::memchr_iter(b'\n', &rest[..length]).count() as u64;
            let ends_inside_a_line = !rest[..length].ends_with(b"\n");
            match record {
                Some(record) => {
                    let position = self.line..self.line + lines + u64::from(ends_inside_a_line);
                    records.push(Record { position, ..record });
                    self.skipped_bytes = 0;
                }
                None => self.skipped_bytes += length,
            }
            self.line += lines;
            rest = &rest[length..];
        }
        if rest.len().max(self.skipped_bytes) > MAX_RECORD {
            let message =
                "no record ends within 1 MiB, which any of ours does; check that this is an archive";
            return Err(Error::new(Kind::Read, Cause::TooLarge, message));
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(records)
    }

    fn find(&mut self, bytes: &[u8], is_last: bool) -> Result<Found> {
        let blank = bytes.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        if blank > 0 {
            return Ok(Found::Whole(None, blank));
        }
        let Some(line_length) =
            memchr::memchr(b'\n', bytes).map(|end| end + 1).or(is_last.then_some(bytes.len()))
        else {
            return Ok(Found::NeedsMore);
        };
        let line = &bytes[..line_length];
        // Joining files with cat leaves their marks in the middle.
        if line.starts_with(BOM) {
            return Ok(Found::Whole(None, BOM.len()));
        }
        if line.trim_ascii().is_empty() || crate::queue::format::is_our_own_line(line) {
            return Ok(Found::Whole(None, line_length));
        }
        match &self.syntax {
            Syntax::Json => json::find(bytes, is_last, self.rules),
            Syntax::Csv(columns) => columns.find(bytes, is_last, self.rules),
            Syntax::Unknown if line.trim_ascii_start().starts_with(b"{") => {
                self.syntax = Syntax::Json;
                Ok(Found::Whole(None, 0))
            }
            // Some programs put this above the header, for Excel.
            Syntax::Unknown if line.starts_with(b"sep=") => Ok(Found::Whole(None, line_length)),
            Syntax::Unknown => {
                self.syntax = Syntax::Csv(Columns::from_header(line).ok_or_else(|| not_an_archive(line))?);
                Ok(Found::Whole(None, line_length))
            }
        }
    }
}

fn not_an_archive(first_line: &[u8]) -> Error {
    Error::invalid(match first_line.trim_ascii_start() {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "it is UTF-16; save it as UTF-8",
        [b'[', ..] => "it is a JSON array; write its records one after another, as jq '.[]' does",
        [b'P', b'K', 3, 4, ..] => "it is a zip file or a workbook; unpack it, or save it as CSV",
        line if line.trim_ascii_end().contains(&b'\r') => "its lines end in CR; save it with LF or CRLF",
        _ => {
            "it is neither a JSON record nor a CSV header with the column text or base64; \
             remove any title above those, and check that this is an archive"
        }
    })
}
