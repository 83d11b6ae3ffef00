//! Undoing what copying and pasting does to a setting. Every setting passes through here, whatever its source.

use serde_json::Value;

/// Straight and curly. Docker's `--env-file` and Windows' `set` keep quotes as part of a value.
const QUOTES: [char; 6] = ['"', '\'', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];
/// A byte order mark, and the marks without width that web pages and Windows' dialogs add.
const INVISIBLE: [char; 6] = ['\u{feff}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202c}'];

/// How XML, JSON, a batch file and a shell write the punctuation of a SAS. None can occur in a true one.
const ESCAPES: [(&str, &str); 9] = [
    ("&amp;", "&"),
    ("\\u0026", "&"),
    ("\\u003d", "="),
    ("^&", "&"),
    ("%%", "%"),
    ("\\&", "&"),
    ("\\=", "="),
    ("\\?", "?"),
    ("\\;", ";"),
];

/// Drops the spaces, line ends, invisible marks and quotes around a value.
pub fn tidy(text: &str) -> &str {
    let text = text.trim_matches(is_blank);
    // A value that was cut out of JSON may bring its comma.
    let text = text.strip_suffix("\",").unwrap_or(text);
    text.trim_matches(|c| is_blank(c) || QUOTES.contains(&c))
}

/// [`tidy`], where a value with nothing left counts as not given.
pub fn given(text: Option<&str>) -> Option<&str> {
    text.map(tidy).filter(|text| !text.is_empty())
}

/// [`tidy`] for a URL. An object's name may end in a quote, so one is dropped only if the URL began with one.
pub(super) fn tidy_url(text: &str) -> &str {
    let text = text.trim_matches(is_blank);
    if text.starts_with(QUOTES) {
        return tidy(text);
    }
    // Mail programs put a link in angle brackets.
    text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or(text)
}

/// Restores the punctuation of a SAS, or of a text that holds one.
pub(super) fn unescape(text: &str) -> String {
    let mut text = text.to_owned();
    for (escaped, plain) in ESCAPES {
        text = text.replace(escaped, plain);
    }
    text
}

/// Joins a key, SAS or token that a terminal or a mail program broke into lines.
pub(super) fn unwrap_lines(text: &str) -> String {
    text.lines().map(str::trim).collect()
}

/// The Azure CLI prints a value as one field of a JSON object, unless it is told otherwise.
pub(super) fn out_of_json(text: &str, field: &str) -> String {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    json[field].as_str().unwrap_or(text).to_owned()
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || INVISIBLE.contains(&c)
}
