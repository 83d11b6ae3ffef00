//! CRC-64/NVME at several times the speed of a table, with no carry-less multiply, which wasm lacks.
//!
//! The CRC's polynomial divides the sum of x^e for e in {0, 76, 155, 341, 570, 675, 715,
//! 732, 747, 924}, and so divides that sum's 128th power too. Dividing by that power needs
//! only XORs of whole 16-byte words, and leaves a 924-word remainder with the same CRC.

use base64::prelude::*;
use crc::{CRC_64_NVME, Crc, Table};
use wide::u8x16;

const WORD: usize = 16;
/// How many words back lie those that are XORed into each word.
const TAPS: [usize; 9] = [177, 192, 209, 249, 354, 583, 769, 848, 924];
const SPAN: usize = TAPS[8] * WORD;
/// Bytes divided in one turn of the loop.
const STRIDE: usize = 8 * WORD;
const CAPACITY: usize = 3 * SPAN;

static TABLE: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_NVME);

/// The checksum of the bytes so far.
#[derive(Default)]
pub struct Crc64 {
    /// The input that is not yet divided: all of it while it is short, and then less than a stride.
    pending: Vec<u8>,
    /// Holds the end of the quotient, up to `end`, once dividing has begun.
    quotient: Vec<u8>,
    end: usize,
}

impl Crc64 {
    /// The checksum of one slice.
    pub fn of(bytes: &[u8]) -> u64 {
        let mut crc = Self::default();
        crc.update(bytes);
        crc.finish()
    }

    /// Takes in more bytes.
    pub fn update(&mut self, input: &[u8]) {
        if self.quotient.is_empty() && self.pending.len() + input.len() <= 2 * SPAN {
            return self.pending.extend_from_slice(input);
        }
        let mut head = std::mem::take(&mut self.pending);
        let filling = head.len().max(1).next_multiple_of(STRIDE) - head.len();
        let (first, rest) = input.split_at(filling.min(input.len()));
        head.extend_from_slice(first);
        if self.quotient.is_empty() {
            (self.quotient, self.end) = (vec![0; CAPACITY], SPAN);
            // Inverting the first eight bytes stands for the CRC's initial value.
            head[..8].iter_mut().for_each(|byte| *byte = !*byte);
        }
        for part in [&head, rest] {
            let (strides, left) = part.as_chunks();
            self.divide(strides);
            self.pending.extend_from_slice(left);
        }
    }

    fn divide(&mut self, strides: &[[u8; STRIDE]]) {
        let (quotient, mut end) = (&mut self.quotient[..], self.end);
        for stride in strides {
            if end + STRIDE > CAPACITY {
                quotient.copy_within(end - SPAN..end, 0);
                end = SPAN;
            }
            let window: &mut [u8; SPAN + STRIDE] =
                quotient[end - SPAN..].first_chunk_mut().expect("a stride fits");
            // Written out, so that every load has a constant offset at any optimisation level.
            macro_rules! words {
                ($($index:literal)*) => { $(divide_word::<{ $index * WORD }>(window, stride);)* };
            }
            words!(0 1 2 3 4 5 6 7);
            end += STRIDE;
        }
        self.end = end;
    }

    /// The checksum of all that was taken in.
    pub fn finish(self) -> u64 {
        if self.quotient.is_empty() {
            return TABLE.checksum(&self.pending);
        }
        // The last words are the remainder, which must not be divided further: take back what they gave each other.
        let (words, _) = self.quotient[self.end - SPAN..self.end].as_chunks::<WORD>();
        let mut remainder = words.to_vec();
        for tap in TAPS {
            for (word, given) in remainder[tap..].iter_mut().zip(words) {
                *word = (u8x16::from_array(*word) ^ u8x16::from_array(*given)).to_array();
            }
        }
        let mut digest = TABLE.digest_with_initial(0);
        digest.update(remainder.as_flattened());
        digest.update(&self.pending);
        digest.finalize()
    }
}

#[inline(always)]
fn divide_word<const AT: usize>(window: &mut [u8; SPAN + STRIDE], stride: &[u8; STRIDE]) {
    let load = |bytes: &[u8]| u8x16::from_array(*bytes.first_chunk().expect("a word fits"));
    macro_rules! taps {
        ($($index:literal)*) => { load(&stride[AT..]) $(^ load(&window[SPAN + AT - TAPS[$index] * WORD..]))* };
    }
    let word = taps!(0 1 2 3 4 5 6 7 8);
    window[SPAN + AT..][..WORD].copy_from_slice(&word.to_array());
}

/// As `x-ms-content-crc64` spells it.
pub fn header_value(crc: u64) -> String {
    BASE64_STANDARD.encode(crc.to_le_bytes())
}
