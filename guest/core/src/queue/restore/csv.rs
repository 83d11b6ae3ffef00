//! A CSV row, and whether its body can be trusted after a spreadsheet has saved the file.

use super::{
    parser::Found,
    record::{Body, Fields, Rules},
};
use crate::{
    error::{Error, Result},
    queue::format::{self, Column, checksum, would_run},
};
use base64::prelude::*;
use csv_core::ReadFieldResult;

/// Spreadsheets in many languages save with the second or the third.
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

/// Where a file has each field.
pub struct Columns {
    delimiter: u8,
    header: Vec<String>,
    body: usize,
    is_binary: bool,
    id: Option<usize>,
    insertion_time: Option<usize>,
    encoding: Option<usize>,
    checksum: Option<usize>,
    wire: Option<usize>,
}

impl Columns {
    pub fn from_header(line: &[u8]) -> Option<Self> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let header = cells(line, delimiter).ok()?;
            let find = |column| header.iter().position(|name| Column::named(name) == Some(column));
            let find_named =
                |wanted: &str| header.iter().position(|name| name.trim().eq_ignore_ascii_case(wanted));
            let body = find(Column::Body)?;
            Some(Self {
                delimiter,
                body,
                is_binary: find_named("base64") == Some(body),
                id: find(Column::Id),
                insertion_time: find(Column::InsertionTime),
                encoding: find_named(format::ENCODING),
                checksum: find_named(format::CHECKSUM),
                wire: find_named(format::WIRE_BASE64),
                header,
            })
        })
    }

    pub fn find(&self, bytes: &[u8], is_last: bool, rules: Rules) -> Result<Found> {
        let row = match row_length(bytes) {
            Ok(length) => &bytes[..length],
            Err(_) if !is_last => return Ok(Found::NeedsMore),
            Err(Unended::Row) => bytes,
            Err(Unended::Cell) => {
                return Err(Error::invalid("the row ends inside quotes; complete or remove it"));
            }
        };
        let cells = cells(row, self.delimiter)?;
        let is_as_written = is_all_quoted(row, &cells);
        // Spreadsheets pad a sheet with empty rows, and joined files repeat their header.
        if !is_as_written && (cells.iter().all(String::is_empty) || cells == self.header) {
            return Ok(Found::Whole(None, row.len()));
        }
        if cells.len() != self.header.len() {
            let (found, expected) = (cells.len(), self.header.len());
            return Err(Error::invalid(format!(
                "the row has {found} cells, and the header {expected}; correct it"
            )));
        }
        let fields = self.verified_fields(&cells, is_as_written, row.ends_with(b"\r\n"), rules)?;
        Ok(Found::Whole(Some(fields.into_record(0..0, rules)?), row.len()))
    }

    fn verified_fields<'a>(
        &self,
        cells: &'a [String],
        is_as_written: bool,
        ends_in_crlf: bool,
        rules: Rules,
    ) -> Result<Fields<'a>> {
        let cell = &cells[self.body];
        let defused = cell.strip_prefix('\'').filter(|rest| would_run(rest));
        // A body that got an apostrophe always has its stored text beside it.
        let has_wire = filled(cells, self.wire).is_some();
        let body = defused.filter(|_| has_wire || self.wire.is_none()).unwrap_or(cell);
        let fields = self.fields(cells, body)?;

        if let Some(expected) = filled(cells, self.checksum) {
            // An editor may have changed the line ends, and a spreadsheet may have taken the apostrophe.
            let with_lf = body.replace("\r\n", "\n");
            let readings = [body, cell, body.trim(), &with_lf, &with_lf.replace('\n', "\r\n")];
            if let Some(original) = readings.into_iter().find(|reading| checksum(reading) == expected) {
                return self.fields(cells, original);
            }
        } else {
            let is_ambiguous =
                (defused.is_some() && self.wire.is_none()) || (!ends_in_crlf && cell.contains('\n'));
            if (is_as_written && !is_ambiguous) || fields.is_backed_by_wire_text(rules) {
                return Ok(fields);
            }
        }
        if rules.accepts_edits {
            return Ok(fields);
        }
        Err(Error::invalid(
            "the body cannot be verified, because the file was edited or saved again, and a spreadsheet may \
             have turned 007 into 7; restore the original, or send it as it is with `accept-edits`",
        ))
    }

    fn fields<'a>(&self, cells: &'a [String], body: &str) -> Result<Fields<'a>> {
        let decode_wire = |wire: &str| {
            let text = BASE64_STANDARD.decode(wire).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            text.ok_or_else(|| Error::invalid("its wire_base64 is damaged; correct it, or empty that cell"))
        };
        Ok(Fields {
            id: filled(cells, self.id).map(str::to_owned),
            body: if self.is_binary { Body::from_base64(body)? } else { Body::Text(body.to_owned()) },
            wire_text: filled(cells, self.wire).map(decode_wire).transpose()?,
            encoding: filled(cells, self.encoding),
            insertion_time: filled(cells, self.insertion_time),
        })
    }
}

fn filled(cells: &[String], column: Option<usize>) -> Option<&str> {
    Some(cells[column?].trim()).filter(|cell| !cell.is_empty())
}

enum Unended {
    Row,
    Cell,
}

fn row_length(bytes: &[u8]) -> Result<usize, Unended> {
    let mut in_cell = false;
    for index in memchr::memchr2_iter(b'"', b'\n', bytes) {
        if bytes[index] == b'"' {
            in_cell = !in_cell;
        } else if !in_cell {
            return Ok(index + 1);
        }
    }
    Err(if in_cell { Unended::Cell } else { Unended::Row })
}

fn cells(mut row: &[u8], delimiter: u8) -> Result<Vec<String>> {
    // The other reader builds a table first, which costs more than a row.
    let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter).nfa(true).build();
    let (mut cells, mut cell, mut filled) = (Vec::new(), vec![0; row.len() + 1], 0);
    loop {
        let (outcome, read, written) = reader.read_field(row, &mut cell[filled..]);
        (row, filled) = (&row[read..], filled + written);
        match outcome {
            ReadFieldResult::InputEmpty => continue,
            ReadFieldResult::Field { record_end } => {
                let text = str::from_utf8(&cell[..std::mem::take(&mut filled)]);
                cells.push(
                    text.map_err(|_| Error::invalid("it is not UTF-8; save it as CSV UTF-8"))?.to_owned(),
                );
                if record_end && !row.trim_ascii().is_empty() {
                    return Err(Error::invalid(
                        "it has a bare carriage return; save it with LF or CRLF line ends",
                    ));
                }
                if record_end {
                    return Ok(cells);
                }
            }
            ReadFieldResult::OutputFull | ReadFieldResult::End => return Ok(cells),
        }
    }
}

/// We quote every cell, and spreadsheets only those that need it.
fn is_all_quoted(row: &[u8], cells: &[String]) -> bool {
    let inner_quotes: usize = cells.iter().map(|cell| cell.matches('"').count()).sum();
    memchr::memchr_iter(b'"', row).count() == 2 * (cells.len() + inner_quotes)
}
