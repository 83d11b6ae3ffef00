//! Telling an archive from any other file, and a whole last record from a torn one.

use crate::{
    disk::{self, Framing, Place, Tail, end_before_zeros},
    effects::{DiskError, DiskResult, File, Open},
    error::{Error, Kind, Result},
    queue::{
        Codec,
        format::{self, BOM, COLUMN_NAMES, ENCODING, Layout, is_our_own_line},
    },
};
use azconn_wit::Format;
use serde::de::IgnoredAny;
use std::{collections::BTreeMap, rc::Rc};

const MAX_RECORD: u64 = format::MAX_RECORD as u64;
/// A shell may have sent this many lines of our own messages to the file before the first record.
const MAX_OTHER_LINES: usize = 16;
const COMPRESSED: [&str; 10] = ["gz", "gzip", "tgz", "zip", "bz2", "xz", "zst", "lz4", "br", "7z"];

const FOREIGN: &str = "it is not an archive of this format, encoding and set of columns, \
    so appending would spoil it; name a new file";

pub struct ArchiveFraming {
    pub layout: Rc<Layout>,
    header: String,
}

impl ArchiveFraming {
    /// Refuses, before anything is created or changed, a file or a name that the records would not suit.
    pub fn choose(
        place: &Place,
        format: Option<Format>,
        columns: Option<&[String]>,
        codec: &Codec,
    ) -> Result<Self> {
        let extension = place.name().rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        let extension = extension.unwrap_or_default();
        let layout = |format| Layout::new(format, columns, codec.is_binary(), true);
        let by_name = if extension == "csv" { Format::Csv } else { Format::Jsonl };
        let preferred = Self::new(layout(format.unwrap_or(by_name))?.naming_encoding(codec));

        // Whatever keeps the file from being read will be reported when it is opened for writing.
        let Ok(file) = place.open(Open::Read) else { return preferred.for_new_file(place, &extension) };
        let end = file
            .stat()
            .and_then(|stat| if stat.is_directory() { Ok(0) } else { end_before_zeros(&*file, stat.size) });
        let end = end.map_err(|error| place.error(Kind::Write, error))?;
        if end == 0 {
            return preferred.for_new_file(place, &extension);
        }
        let start =
            disk::read(&*file, 0, end.min(MAX_RECORD)).map_err(|error| place.error(Kind::Write, error))?;
        // The content outranks the name, and a CSV keeps its columns though none is for the encoding.
        let as_json = Self::new(layout(format.unwrap_or(Format::Jsonl))?.naming_encoding(codec));
        let candidates = [preferred, Self::new(layout(format.unwrap_or(by_name))?), as_json];
        let found = candidates.into_iter().find(|framing| framing.recognises(&start));
        found.ok_or_else(|| Error::invalid(format!("file {:?}: {FOREIGN}", place.shown())))
    }

    fn new(layout: Layout) -> Self {
        Self { header: layout.header(), layout: Rc::new(layout) }
    }

    fn for_new_file(self, place: &Place, extension: &str) -> Result<Self> {
        if COMPRESSED.contains(&extension) {
            return Err(Error::invalid(format!(
                "file {:?}: an archive is not compressed, and this name says that it is; \
                 leave out .{extension}, and compress the file afterwards",
                place.shown()
            )));
        }
        Ok(self)
    }

    fn recognises(&self, start: &[u8]) -> bool {
        let start = start.strip_prefix(BOM).unwrap_or(start);
        let mut lines =
            start.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        match self.layout.format {
            Format::Csv => {
                let unquoted = |line: &[u8]| String::from_utf8_lossy(line).replace('"', "");
                let is_header = |line: &[u8]| unquoted(line).trim_end() == self.header.trim_end();
                self.header.as_bytes().starts_with(start) || lines.next().is_some_and(is_header)
            }
            Format::Jsonl => {
                let first = lines.take(MAX_OTHER_LINES).find(|line| !is_our_own_line(line));
                first.is_none_or(|line| is_record(line) || self.is_torn_line(line))
            }
        }
    }

    /// Whether this is the start of a record of ours, with nothing after it.
    fn is_torn_line(&self, line: &[u8]) -> bool {
        let starts_like = |opening: String| line.iter().zip(opening.as_bytes()).all(|(a, b)| a == b);
        let opens_like_ours = COLUMN_NAMES.iter().chain(&["base64"]).any(|name| {
            starts_like(format!("{{\"{name}\":{}", if *name == "dequeue_count" { "" } else { "\"" }))
        });
        let is_unfinished = serde_json::from_slice::<IgnoredAny>(line).is_err_and(|error| error.is_eof());
        opens_like_ours && is_unfinished && !line.ends_with(b"\n")
    }

    fn json_tail(&self, last: &[u8], offset: u64) -> Tail {
        let line_start = memchr::memrchr(b'\n', last).map_or(0, |line_end| line_end + 1);
        let line = &last[line_start..];
        let is_whole_line = line_start > 0 || offset == 0;
        Tail {
            torn_from: (!line.is_empty() && is_whole_line && self.is_torn_line(line))
                .then_some(offset + line_start as u64),
            ending: if line.is_empty() { b"" } else { b"\n" },
        }
    }

    /// An unfinished row of ours could pass for a message, so it is torn. Any other is closed, or it would swallow the next.
    fn csv_tail(&self, last: &[u8], offset: u64) -> Tail {
        if offset == 0 && last.len() < self.header.len() && self.header.as_bytes().starts_with(last) {
            return Tail { torn_from: Some(0), ending: b"\r\n" };
        }
        let outside_a_cell = if offset == 0 { 0 } else { first_opening_quote(last).unwrap_or(0) };
        let (mut in_cell, mut closed_at, mut row_start) = (false, None, None);
        for index in memchr::memchr2_iter(b'"', b'\n', last).filter(|index| *index >= outside_a_cell) {
            match (last[index], in_cell) {
                (b'"', true) => (in_cell, closed_at) = (false, Some(index)),
                // Readers take a quote in the middle of an unquoted cell, as in `5" disk`, for text.
                (b'"', false) => in_cell = starts_cell(last, index) || closed_at == Some(index - 1),
                (_, true) => {}
                (_, false) => row_start = Some(index + 1),
            }
        }
        let row = &last[row_start.unwrap_or(0)..];
        if row.is_empty() {
            return Tail { torn_from: None, ending: b"" };
        }
        let between_cells: Vec<&[u8]> = row.split(|byte| *byte == b'"').step_by(2).collect();
        let is_like_ours = between_cells.iter().all(|gap| matches!(gap, [] | [b',']));
        let commas = between_cells.iter().filter(|gap| !gap.is_empty()).count();
        let is_unfinished = in_cell || row.ends_with(b",") || commas < self.header.matches(',').count();
        let ending: &[u8] = match row {
            _ if in_cell => b"\"\r\n",
            [.., b'\r'] => b"\n",
            _ => b"\r\n",
        };
        let torn_from =
            row_start.filter(|_| is_like_ours && is_unfinished).map(|start| offset + start as u64);
        Tail { torn_from, ending }
    }
}

impl Framing for ArchiveFraming {
    fn header(&self) -> &[u8] {
        self.header.as_bytes()
    }

    fn check_start(&self, file: &dyn File, end: u64) -> DiskResult<()> {
        let start = disk::read(file, 0, end.min(MAX_RECORD))?;
        if self.recognises(&start) { Ok(()) } else { Err(DiskError::Other(FOREIGN.to_owned())) }
    }

    fn tail(&self, file: &dyn File, end: u64) -> DiskResult<Tail> {
        // Room for a last record and the whole of the one before it.
        let offset = end.saturating_sub(2 * MAX_RECORD);
        let last = disk::read(file, offset, end - offset)?;
        Ok(match self.layout.format {
            _ if last.is_empty() => Tail { torn_from: None, ending: b"" },
            Format::Jsonl => self.json_tail(&last, offset),
            Format::Csv => self.csv_tail(&last, offset),
        })
    }
}

/// A JSON object with a body, and with either our fields alone or enough of them, since a user may have added some.
fn is_record(line: &[u8]) -> bool {
    let Ok(fields) = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(line) else { return false };
    let has = |name: &str| fields.contains_key(name);
    let is_ours = |name: &String| {
        COLUMN_NAMES.contains(&name.as_str()) || name == "base64" || name == "wire_text" || name == ENCODING
    };
    (has("text") || has("base64")) && (fields.keys().all(is_ours) || (has("id") && has("insertion_time")))
}

fn starts_cell(csv: &[u8], index: usize) -> bool {
    index == 0 || b",\r\n".contains(&csv[index - 1])
}

/// Where a quoted cell is sure to start, in a piece from the middle of a file. Inside a cell quotes come
/// in pairs, so an odd run of them opens or closes one, and only a comma or a line end follows a close.
fn first_opening_quote(csv: &[u8]) -> Option<usize> {
    let mut position = csv.iter().position(|byte| *byte != b'"')?;
    loop {
        let start = position + memchr::memchr(b'"', &csv[position..])?;
        position = start + csv[start..].iter().position(|byte| *byte != b'"')?;
        if (position - start) % 2 == 1 && starts_cell(csv, start) && !b",\r\n".contains(&csv[position]) {
            return Some(start);
        }
    }
}
