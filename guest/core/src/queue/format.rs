//! Messages as JSON lines or CSV.

use super::Codec;
use crate::error::{Error, Result};
use azconn_wit::{Format, Message};
use base64::prelude::*;
use std::borrow::Cow;

/// No record of ours is longer: 64 KiB of body, and its wire text, fully escaped.
pub(super) const MAX_RECORD: usize = 1 << 20;
pub(super) const BOM: &[u8] = b"\xEF\xBB\xBF";

/// What an archive holds besides the message's fields, for a restore.
pub(super) const ENCODING: &str = "encoding";
pub(super) const CHECKSUM: &str = "checksum";
pub(super) const WIRE_BASE64: &str = "wire_base64";

/// A field of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the field of that name")]
pub enum Column {
    Id,
    Body,
    InsertionTime,
    ExpirationTime,
    NextVisibleTime,
    DequeueCount,
    PopReceipt,
}

/// By [`Column`].
pub(super) const COLUMN_NAMES: [&str; 7] =
    ["id", "text", "insertion_time", "expiration_time", "next_visible_time", "dequeue_count", "pop_receipt"];

const COLUMNS: [Column; 7] = [
    Column::Id,
    Column::Body,
    Column::InsertionTime,
    Column::ExpirationTime,
    Column::NextVisibleTime,
    Column::DequeueCount,
    Column::PopReceipt,
];

/// Which fields of a message are written, and how.
pub struct Layout {
    /// JSON lines or CSV.
    pub format: Format,
    /// In the order in which they are written.
    pub columns: Vec<Column>,
    binary: bool,
    /// The output will be the only copy, so the stored text must be recoverable from it.
    archival: bool,
    /// How the bodies were decoded, if the records say.
    encoding: Option<String>,
}

impl Layout {
    /// With no `names`, all seven columns.
    pub fn new(format: Format, names: Option<&[String]>, binary: bool, archival: bool) -> Result<Self> {
        let mut columns = Vec::new();
        for name in names.unwrap_or_default().iter().filter(|name| !name.trim().is_empty()) {
            let column = Column::named(name).ok_or_else(|| {
                Error::invalid(format!("{name:?} is not a column; choose from {}", COLUMN_NAMES.join(", ")))
            })?;
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        if columns.is_empty() {
            columns.extend(COLUMNS);
        }
        if archival && !columns.contains(&Column::Body) {
            return Err(Error::invalid(
                "a drain deletes the messages, so its columns must keep the body; add text",
            ));
        }
        Ok(Self { format, columns, binary, archival, encoding: None })
    }

    /// Makes each record say how it was decoded. In an archive's CSV it also gets a checksum of its body.
    pub fn naming_encoding(self, codec: &Codec) -> Self {
        Self { encoding: Some(codec.to_string()), ..self }
    }

    /// What a column is called in this output.
    pub fn name(&self, column: Column) -> &'static str {
        if column == Column::Body && self.binary { "base64" } else { COLUMN_NAMES[column as usize] }
    }

    /// What a file starts with.
    pub fn header(&self) -> String {
        if self.format == Format::Jsonl {
            return String::new();
        }
        let names = self
            .columns
            .iter()
            .map(|column| self.name(*column))
            .chain([ENCODING, CHECKSUM].into_iter().filter(|_| self.archival && self.encoding.is_some()))
            .chain(self.archival.then_some(WIRE_BASE64));
        names.collect::<Vec<_>>().join(",") + "\r\n"
    }

    /// Adds one record, with its line end.
    pub fn write(&self, message: &Message, out: &mut Vec<u8>) {
        match self.format {
            Format::Jsonl => self.write_json(message, out),
            Format::Csv => self.write_csv(message, out),
        }
    }

    fn write_json(&self, message: &Message, out: &mut Vec<u8>) {
        let mut separator = "{\"";
        for column in &self.columns {
            for part in [separator, self.name(*column), "\":"] {
                out.extend_from_slice(part.as_bytes());
            }
            match (column, column.value(message)) {
                (Column::DequeueCount, Some(number)) => out.extend_from_slice(number.as_bytes()),
                (_, Some(text)) => write_json_string(&text, out),
                (_, None) => out.extend_from_slice(b"null"),
            }
            separator = ",\"";
        }
        if let Some(wire) = message.wire_text.as_ref().filter(|_| self.columns.contains(&Column::Body)) {
            out.extend_from_slice(b",\"wire_text\":");
            write_json_string(wire, out);
        }
        if let Some(encoding) = &self.encoding {
            out.extend_from_slice(b",\"encoding\":");
            write_json_string(encoding, out);
        }
        out.extend_from_slice(b"}\n");
    }

    fn write_csv(&self, message: &Message, out: &mut Vec<u8>) {
        let mut cells: Vec<_> =
            self.columns.iter().map(|column| column.value(message).unwrap_or_default()).collect();
        if self.archival {
            let body = Column::Body.value(message).unwrap_or_default();
            if let Some(encoding) = &self.encoding {
                cells.extend([encoding.into(), checksum(&body).into()]);
            }
            let wire = message.wire_text.as_deref().map(Cow::Borrowed).or(would_run(&body).then_some(body));
            // Base64 of UTF-8 never starts with a character that a spreadsheet would run.
            cells.push(wire.map(|wire| BASE64_STANDARD.encode(&*wire)).unwrap_or_default().into());
        }
        write_csv_row(&cells, out);
    }
}

/// Adds a row in which no cell is a formula. Quoting every cell keeps it whole in spreadsheets that split on semicolons.
pub fn write_csv_row(cells: &[Cow<str>], out: &mut Vec<u8>) {
    let mut csv = csv_core::WriterBuilder::new()
        .terminator(csv_core::Terminator::CRLF)
        .quote_style(csv_core::QuoteStyle::Always)
        .build();
    let mut end = out.len();
    out.resize(end + cells.iter().map(|cell| 2 * cell.len() + 4).sum::<usize>() + 4, 0);
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            end += csv.delimiter(&mut out[end..]).1;
        }
        if would_run(cell) {
            end += csv.field(b"'", &mut out[end..]).2;
        }
        end += csv.field(cell.as_bytes(), &mut out[end..]).2;
    }
    end += csv.terminator(&mut out[end..]).1;
    out.truncate(end);
}

/// Whether a spreadsheet would take a cell for a formula.
pub(super) fn would_run(cell: &str) -> bool {
    cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Shows whether a body's cell is still what was written. The letter keeps a spreadsheet from reading it as a number.
pub(super) fn checksum(cell: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(cell.as_bytes());
    format!("c{:08x}", crc.sum())
}

/// In a folder, the file that says how the body `STEM.txt` was decoded. It is hidden from those who take the bodies.
pub(super) fn encoding_file(stem: &str) -> String {
    format!(".{stem}.{ENCODING}")
}

/// A drain's summary or warning, which `2>&1` puts among the records.
pub(super) fn is_our_own_line(line: &[u8]) -> bool {
    let is_summary =
        line.starts_with(b"{\"queue\":") && memchr::memmem::find(line, b"\"stop_reason\"").is_some();
    is_summary || line.starts_with(b"azconn: ")
}

impl Column {
    /// Takes our names and those of other connectors, in any letter case.
    pub(super) fn named(name: &str) -> Option<Self> {
        let bare = |name: &str| name.replace(['_', '-', ' '], "").to_lowercase();
        match bare(name).as_str() {
            "messageid" => Some(Self::Id),
            "base64" | "body" | "messagecontent" | "messagetext" => Some(Self::Body),
            "timenextvisible" => Some(Self::NextVisibleTime),
            wanted => COLUMNS.into_iter().find(|column| bare(COLUMN_NAMES[*column as usize]) == wanted),
        }
    }

    /// This field of a message, as text.
    pub fn value(self, message: &Message) -> Option<Cow<'_, str>> {
        let borrowed = match self {
            Self::Id => Some(&message.id),
            Self::Body if message.bytes.is_some() => {
                return Some(BASE64_STANDARD.encode(message.body()).into());
            }
            Self::Body => message.text.as_ref(),
            Self::InsertionTime => Some(&message.insertion_time),
            Self::ExpirationTime => Some(&message.expiration_time),
            Self::NextVisibleTime => message.next_visible_time.as_ref(),
            Self::DequeueCount => return Some(message.dequeue_count.to_string().into()),
            Self::PopReceipt => message.pop_receipt.as_ref(),
        };
        borrowed.map(Cow::from)
    }
}

fn write_json_string(text: &str, out: &mut Vec<u8>) {
    // A branch-free pass vectorises, and most text needs no escapes.
    if text.bytes().fold(false, |escapes, byte| escapes | (byte < 0x20) | (byte == b'"') | (byte == b'\\')) {
        serde_json::to_writer(out, text).expect("writing to a Vec cannot fail");
    } else {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}
