//! Unpacking an archive if it is gzipped, a little at a time, and refusing one that is a bomb.

use crate::error::{Cause, Error, Kind, Result};
use flate2::write::MultiGzDecoder;
use std::io::Write;

const MAGIC: [u8; 2] = [0x1F, 0x8B];
/// Deflate expands at most 1,032 times, so one step gives about 1 MiB at most.
const STEP: usize = 1024;
const ENOUGH_OUTPUT: usize = 256 << 10;
/// Records have ids and times, which keep even an archive of equal bodies under this ratio.
const MAX_RATIO: u64 = 700;
/// Below this, unpacking costs too little to matter.
const HARMLESS_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Gunzip {
    decoder: Option<MultiGzDecoder<Vec<u8>>>,
    input: Vec<u8>,
    /// How much of `input` has been taken.
    position: usize,
    packed: u64,
    unpacked: u64,
}

impl Gunzip {
    /// Takes the next bytes, once `next` has given all that it can.
    pub fn feed(&mut self, bytes: Vec<u8>) {
        if self.packed == 0 && bytes.starts_with(&MAGIC) {
            self.decoder = Some(MultiGzDecoder::new(Vec::new()));
        }
        (self.input, self.position) = (bytes, 0);
    }

    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let rest = &self.input[self.position..];
        if rest.is_empty() {
            return Ok(None);
        }
        let (taken, output) = match &mut self.decoder {
            Some(decoder) => unpack(decoder, rest)?,
            None => {
                let piece = &rest[..rest.len().min(ENOUGH_OUTPUT)];
                (piece.len(), piece.to_vec())
            }
        };
        self.position += taken;
        self.packed += taken as u64;
        self.unpacked += output.len() as u64;
        if self.unpacked > HARMLESS_BYTES.max(self.packed * MAX_RATIO) {
            let message =
                format!("it unpacks to over {MAX_RATIO} times its size; if that is right, gunzip it first");
            return Err(Error::new(Kind::Read, Cause::TooLarge, message));
        }
        Ok(Some(output))
    }

    /// Gives the last bytes, and fails if the checksum is missing or wrong.
    pub fn finish(&mut self) -> Result<Vec<u8>> {
        match self.decoder.take() {
            Some(decoder) => decoder.finish().map_err(|_| damaged()),
            None => Ok(Vec::new()),
        }
    }
}

/// Gives how much of `input` it took, and what came of that.
fn unpack(decoder: &mut MultiGzDecoder<Vec<u8>>, input: &[u8]) -> Result<(usize, Vec<u8>)> {
    let mut taken = 0;
    for step in input.chunks(STEP) {
        decoder.write_all(step).map_err(|_| damaged())?;
        taken += step.len();
        if decoder.get_ref().len() >= ENOUGH_OUTPUT {
            break;
        }
    }
    Ok((taken, std::mem::take(decoder.get_mut())))
}

fn damaged() -> Error {
    Error::new(Kind::Read, Cause::Corrupt, "its gzip is damaged or cut short; use another copy")
}
