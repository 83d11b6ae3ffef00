//! The log that lets an interrupted download go on.
//!
//! Beside `NAME` lie `.NAME.azconn-part`, the data, and `.NAME.azconn-resume`: a header
//! line, then `START END CRC64` for each checked range. A rerun checks those ranges against
//! the data, so neither file needs a sync, and whatever a crash did to them costs only time.

use azconn_wit::ObjectInfo;
use std::ops::Range;

/// A line for each range of a 4 TiB object. Reading no more only fetches some ranges again.
pub(super) const MAX_LOG: u64 = 48 << 20;

/// A range that was fetched and checked.
#[derive(Clone)]
pub struct Entry {
    /// Of the object, and so of the part file.
    pub range: Range<u64>,
    /// The CRC-64 of its bytes.
    pub crc: u64,
}

/// Names the format, and the bytes being fetched.
pub fn header(object: &ObjectInfo, length: u64) -> String {
    format!("azconn-resume 1 {} {length} {}/{}\n", object.etag, object.container, object.name)
}

/// As [`header`], for bytes from `start` on. That joins the ETag, so that no other range resumes from the log.
pub(super) fn header_from(object: &ObjectInfo, start: u64, length: u64) -> String {
    match start {
        0 => header(object, length),
        _ => header(&ObjectInfo { etag: format!("{}+{start}", object.etag), ..object.clone() }, length),
    }
}

/// What a new log starts with.
pub(super) fn opening(header: &str, overwrite: bool) -> String {
    format!("{header}{}", if overwrite { "overwrite\n" } else { "" })
}

/// Whether the download was begun in order to replace a file.
pub(super) fn overwrites(log: &[u8]) -> bool {
    log.split(|byte| *byte == b'\n').nth(1) == Some(b"overwrite")
}

/// Whether a log is for any version of the object `CONTAINER/NAME`.
pub(super) fn is_about(log: &[u8], label: &str) -> bool {
    let rest = log.splitn(5, |byte| *byte == b' ').nth(4).unwrap_or_default();
    rest.strip_prefix(label.as_bytes()).is_some_and(|rest| rest.starts_with(b"\n"))
}

/// Whether nobody could resume from a log, because a crash tore its header.
pub(super) fn is_torn(log: &[u8]) -> bool {
    let header_end = log.iter().find(|byte| matches!(byte, b'\n' | 0));
    header_end != Some(&b'\n')
}

/// The ETag and the length in a log's header.
pub(super) fn version(log: &[u8]) -> Option<(String, u64)> {
    let mut fields = log.split(|byte| *byte == b' ').skip(2).map(|field| str::from_utf8(field).ok());
    Some((fields.next()??.to_owned(), fields.next()??.parse().ok()?))
}

pub(super) fn line(entry: &Entry) -> String {
    format!("{} {} {:016x}\n", entry.range.start, entry.range.end, entry.crc)
}

/// The entries of a log with this header, in order and within `length`. `None` if it is another download's.
pub fn parse(log: &[u8], header: &str, length: u64) -> Option<Vec<Entry>> {
    let parse_line = |line: &[u8]| {
        let mut fields = str::from_utf8(line).ok()?.split(' ');
        let range = fields.next()?.parse().ok()?..fields.next()?.parse().ok()?;
        let crc = u64::from_str_radix(fields.next()?, 16).ok()?;
        (!range.is_empty() && range.end <= length).then_some(Entry { range, crc })
    };
    let mut entries: Vec<Entry> =
        log.strip_prefix(header.as_bytes())?.split(|byte| *byte == b'\n').filter_map(parse_line).collect();
    entries.sort_by_key(|entry| entry.range.start);
    Some(entries)
}
