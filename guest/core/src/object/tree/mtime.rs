//! A file's modification time, kept in its object's metadata as rclone keeps it.

use crate::time::Timestamp;
use azconn_wit::ObjectInfo;
use std::time::{Duration, UNIX_EPOCH};

pub const KEY: &str = "mtime";
/// Windows and Node keep times to this, or to a tenth of it.
const COARSE: Duration = Duration::from_micros(1);

/// RFC 3339, in nanoseconds.
pub fn write(modified: Duration) -> String {
    let last = Timestamp::LAST.since(Timestamp::default());
    humantime::format_rfc3339_nanos(UNIX_EPOCH + modified.min(last)).to_string()
}

/// The time that was stored, or else that of the object's last write.
pub fn of(object: &ObjectInfo) -> Option<Duration> {
    let stored = object.metadata.iter().find(|(name, _)| name == KEY);
    stored.and_then(|(_, time)| read(time)).or_else(|| read(object.last_modified.as_deref()?))
}

/// Whether a file's time is the object's, as far as its disk could keep that.
pub fn is_same(local: Duration, stored: Duration) -> bool {
    local == stored || local.subsec_nanos().is_multiple_of(100) && local.abs_diff(stored) <= COARSE
}

/// rclone writes its machine's zone, which the library does not read.
fn read(text: &str) -> Option<Duration> {
    let as_utc = |text: &str| humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok();
    if text.ends_with('Z') {
        return as_utc(text);
    }
    let (local, zone) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let (sign, zone) = zone.split_at_checked(1)?;
    let (hours, minutes) = zone.split_once(':')?;
    let offset = Duration::from_secs(hours.parse::<u64>().ok()? * 3600 + minutes.parse::<u64>().ok()? * 60);
    match sign {
        "+" => as_utc(local)?.checked_sub(offset),
        "-" => as_utc(local)?.checked_add(offset),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_any_zone() {
        let time = Duration::new(1_700_000_000, 120);
        assert_eq!(write(time), "2023-11-14T22:13:20.000000120Z");
        for text in ["22:13:20.00000012Z", "23:43:20.000000120+01:30", "14:13:20.000000120-08:00"] {
            assert_eq!(read(&format!("2023-11-14T{text}")), Some(time), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_passed_over() {
        for text in ["", "Z", "1700000000", "ééééééé", "1969-12-31T00:00:00Z", "1970-01-01T00:00:00+01:00"]
        {
            assert_eq!(read(text), None, "{text}");
        }
        assert!(write(Duration::MAX).starts_with("9999"));
    }
}
