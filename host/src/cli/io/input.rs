//! Reading files and standard input.

use super::{NO_THREAD, STEP_MS, place, signals};
use anyhow::{Context, Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::Path,
    sync::mpsc::{Receiver, RecvTimeoutError, sync_channel},
    thread,
    time::Duration,
};

pub type Source = Box<dyn Read + Send>;

pub fn open(path: &Path) -> Result<Source> {
    if place::is_standard_input(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(open_file(path)?))
}

pub fn open_file(path: &Path) -> Result<File> {
    place::refuse_url(path, "fetch an object first, with azconn blob get")?;
    place::refuse_directory(path)?;
    File::open(path).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => "; check the path",
            ErrorKind::PermissionDenied => "; check its permissions",
            _ => "",
        };
        anyhow!("file {path:?} cannot be read: {error}{remedy}")
    })
}

/// The lines that are not blank, numbered from 1, without a BOM or line ends. UTF-16 with a BOM becomes UTF-8.
pub fn lines(source: Source, max_length: u64) -> impl Iterator<Item = Result<(u64, Vec<u8>)>> + Send {
    // Opened at the first line, so that the wait for it falls on the thread that reads.
    let numbered = std::iter::once(BufReader::new(source)).flat_map(move |mut source| {
        let is_utf16 = source.fill_buf().is_ok_and(|start| matches!(start, [0xFE | 0xFF, ..]));
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut reader = BufReader::with_capacity(64 << 10, decoded);
        (1..).map_while(move |number| read_line(&mut reader, number, max_length, is_utf16).transpose())
    });
    numbered.filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.trim_ascii().is_empty()))
}

fn read_line(
    reader: &mut impl BufRead,
    number: u64,
    max_length: u64,
    is_utf16: bool,
) -> Result<Option<(u64, Vec<u8>)>> {
    let mut line = Vec::new();
    let length = reader.take(max_length + 2).read_until(b'\n', &mut line);
    if length.with_context(|| format!("line {number} cannot be read"))? == 0 {
        return Ok(None);
    }
    line.pop_if(|byte| *byte == b'\n');
    line.pop_if(|byte| *byte == b'\r');
    if line.len() as u64 > max_length {
        bail!(
            "line {number} is too long: the limit is {} MiB; check that this is the right file",
            max_length >> 20
        );
    }
    if line.trim_ascii().contains(&b'\r') {
        bail!("line {number} has a carriage return inside it; save the file with LF or CRLF line ends");
    }
    if is_utf16 && str::from_utf8(&line).is_ok_and(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        bail!("line {number} is not valid UTF-16; save the file again, as UTF-8");
    }
    Ok(Some((number, line)))
}

/// Input that is read on another thread, so that waiting for it does not hold up a signal.
pub struct Feed<T>(Receiver<Result<T>>);

impl<T: Send + 'static> Feed<T> {
    /// Reads up to `ahead` items before they are asked for, and nothing after an error.
    pub fn new(items: impl Iterator<Item = Result<T>> + Send + 'static, ahead: usize) -> Result<Self> {
        let (sender, receiver) = sync_channel(ahead);
        let read = move || {
            for item in items {
                let failed = item.is_err();
                let delivered = sender.send(item);
                if failed || delivered.is_err() {
                    break;
                }
            }
        };
        thread::Builder::new().spawn(read).context(NO_THREAD)?;
        Ok(Self(receiver))
    }

    /// Waits for the next item. A signal is an error.
    pub fn next(&self) -> Result<Option<T>> {
        loop {
            let received = self.0.recv_timeout(Duration::from_millis(STEP_MS.into()));
            // Looked at afterwards, because Ctrl-C also ends the producer, and that is not the end of its data.
            if signals::interrupted() {
                bail!("interrupted before the end of the input");
            }
            match received {
                Ok(item) => return item.map(Some),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    /// The next item, if it comes almost at once.
    pub fn next_if_ready(&self) -> Option<Result<T>> {
        self.0.recv_timeout(Duration::from_millis(2)).ok()
    }
}
