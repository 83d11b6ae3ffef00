//! Data on standard output.

use super::Exit;
use anyhow::Result;
use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
};

pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let shown = if stdout.is_terminal() { for_terminal(bytes) } else { bytes.into() };
    stdout.write_all(&shown).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        // The reader has what it wanted, as after `| head`.
        ErrorKind::BrokenPipe => Exit::after_error().into(),
        _ => anyhow::Error::new(error).context("standard output cannot be written"),
    })
}

pub fn line(text: impl Display) -> Result<()> {
    bytes(format!("{text}\n").as_bytes())
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    bytes(&line)
}

pub fn for_terminal(bytes: &[u8]) -> Cow<'_, [u8]> {
    escape(&String::from_utf8_lossy(bytes).replace("\r\n", "\n"), true).into_bytes().into()
}

/// Spells out what a terminal would obey, in a way that is also valid inside a JSON string.
pub fn escape(text: &str, keep_line_feeds: bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' if keep_line_feeds => escaped.push(c),
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            // The last two ranges reorder the text around them.
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(c))
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
