//! What an upload stores, as a series of blocks.

use crate::{
    error::{Cause, Error, Kind, Result},
    object::crc64::Crc64,
    rest::Body,
};
use futures_util::future::{LocalBoxFuture, ready};
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ops::Range,
    rc::Rc,
};

/// Large enough that a request's own cost is small, and small enough to hold several in memory.
pub const BLOCK: usize = 4 << 20;
/// Azure's limit for one object.
pub const MAX_BLOCKS: u32 = 50_000;
/// The most of a stream that is gathered in memory to go in one request.
const MAX_GATHERED: usize = 16 << 20;

pub struct Block {
    pub body: Body,
    pub crc: u64,
    pub is_last: bool,
}

impl Block {
    pub fn in_memory(bytes: Rc<Vec<u8>>, range: Range<usize>, is_last: bool) -> Self {
        Self { crc: Crc64::of(&bytes[range.clone()]), body: Body::Memory(bytes, range), is_last }
    }

    pub fn whole(bytes: Vec<u8>) -> Self {
        let all = 0..bytes.len();
        Self::in_memory(Rc::new(bytes), all, true)
    }

    pub fn len(&self) -> u64 {
        self.body.len()
    }

    /// The memory that it takes until the service has it.
    pub fn held_bytes(&self) -> usize {
        if let Body::Memory(_, range) = &self.body { range.len() } else { 0 }
    }
}

/// How a protocol wants the content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Blocks,
    /// As one block, if the content can do that.
    Whole,
}

pub type NextBlock<'a> = LocalBoxFuture<'a, Result<Block>>;

pub trait Content {
    /// If it is known at the start.
    fn size(&self) -> Option<u64>;
    /// Only empty content gives an empty block.
    fn next(&self, cut: Cut) -> NextBlock<'_>;
    /// Starts again. It is called only before [`Self::accepted`].
    fn rewind(&self);
    /// The service has a block of this length.
    fn accepted(&self, _length: u64) {}
    /// Fails if the blocks given so far may not belong together.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
    /// Whether its end may only mean that whatever produced it has failed.
    fn may_be_cut_short(&self) -> bool {
        false
    }
}

/// Content that is all in memory.
pub struct Bytes {
    bytes: Rc<Vec<u8>>,
    given: Cell<usize>,
}

impl Bytes {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: Rc::new(bytes), given: Cell::new(0) }
    }
}

impl Content for Bytes {
    fn size(&self) -> Option<u64> {
        Some(self.bytes.len() as u64)
    }

    fn next(&self, cut: Cut) -> NextBlock<'_> {
        let (start, size) = (self.given.get(), self.bytes.len());
        let end = if cut == Cut::Whole { size } else { size.min(start + BLOCK) };
        self.given.set(end);
        Box::pin(ready(Ok(Block::in_memory(self.bytes.clone(), start..end, end == size))))
    }

    fn rewind(&self) {
        self.given.set(0);
    }
}

/// Cuts bytes that can be read only once, and whose number is unknown, into blocks.
#[derive(Default)]
pub struct Cutter(RefCell<CutterState>);

#[derive(Default)]
struct CutterState {
    /// Each with the offset up to which it has been taken.
    chunks: VecDeque<(Rc<Vec<u8>>, usize)>,
    filling: Vec<u8>,
    blocks: u32,
    /// The blocks given, until one is accepted. They are all in flight, so they cost no more memory here.
    given: Vec<Rc<Vec<u8>>>,
    is_accepted: bool,
}

impl Cutter {
    pub fn push(&self, chunk: Vec<u8>) {
        if !chunk.is_empty() {
            self.0.borrow_mut().chunks.push_back((Rc::new(chunk), 0));
        }
    }

    /// Whether all that was pushed is in a block, or in the one being filled.
    pub fn is_hungry(&self) -> bool {
        self.0.borrow().chunks.is_empty()
    }

    /// The next block, or `None` if that needs more bytes.
    pub fn cut(&self, cut: Cut, has_ended: bool) -> Option<Result<Block>> {
        let state = &mut *self.0.borrow_mut();
        let size = match (cut, state.blocks) {
            (Cut::Whole, _) => MAX_GATHERED,
            // Blocks grow, to fit over 500 GiB into Azure's 50,000.
            (_, ..10_000) => BLOCK,
            (_, ..25_000) => 2 * BLOCK,
            (_, ..MAX_BLOCKS) => 4 * BLOCK,
            _ => {
                let message = "a stream is limited to 546 GiB; upload from a file";
                return Some(Err(Error::new(Kind::Write, Cause::TooLarge, message)));
            }
        };
        state.fill(size);
        // A full block waits for one more byte, because a lone block can go in a single request.
        let is_last = state.chunks.is_empty();
        if is_last && !has_ended {
            return None;
        }
        let bytes = Rc::new(std::mem::take(&mut state.filling));
        if !state.is_accepted {
            state.given.push(bytes.clone());
        }
        state.blocks += 1;
        let all = 0..bytes.len();
        Some(Ok(Block::in_memory(bytes, all, is_last)))
    }

    pub fn rewind(&self) {
        let state = &mut *self.0.borrow_mut();
        state.given.push(Rc::new(std::mem::take(&mut state.filling)));
        for bytes in state.given.drain(..).rev().filter(|bytes| !bytes.is_empty()) {
            state.chunks.push_front((bytes, 0));
        }
        state.blocks = 0;
    }

    pub fn accepted(&self) {
        let mut state = self.0.borrow_mut();
        state.is_accepted = true;
        state.given.clear();
    }
}

impl CutterState {
    fn fill(&mut self, size: usize) {
        // Most content is far shorter than a block, so only later blocks get their room at once.
        if self.blocks > 0 {
            self.filling.reserve_exact(size - self.filling.len());
        }
        while self.filling.len() < size
            && let Some((chunk, taken)) = self.chunks.front_mut()
        {
            let end = chunk.len().min(*taken + size - self.filling.len());
            self.filling.extend_from_slice(&chunk[*taken..end]);
            *taken = end;
            self.chunks.pop_front_if(|(chunk, taken)| *taken == chunk.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut_to_the_end(cutter: &Cutter, cut: Cut) -> Vec<Vec<u8>> {
        let mut blocks = Vec::new();
        loop {
            let block = cutter.cut(cut, true).unwrap().unwrap();
            let Body::Memory(bytes, _) = block.body else { panic!("a cutter's blocks are in memory") };
            blocks.push(bytes.to_vec());
            if block.is_last {
                return blocks;
            }
        }
    }

    #[test]
    fn a_full_block_waits_to_learn_whether_it_is_the_last() {
        let cutter = Cutter::default();
        cutter.push(vec![1; BLOCK]);
        assert!(cutter.cut(Cut::Blocks, false).is_none() && cutter.is_hungry());
        assert_eq!(cut_to_the_end(&cutter, Cut::Blocks).len(), 1);
    }

    #[test]
    fn a_rewind_gives_every_byte_again_in_order() {
        let bytes: Vec<u8> = (0..2 * BLOCK + 9).map(|index| (index % 251) as u8).collect();
        let cutter = Cutter::default();
        cutter.push(bytes[..BLOCK + 5].to_vec());
        assert!(cutter.cut(Cut::Blocks, false).is_some() && cutter.cut(Cut::Blocks, false).is_none());
        cutter.push(bytes[BLOCK + 5..].to_vec());
        cutter.rewind();
        assert!(cut_to_the_end(&cutter, Cut::Blocks).concat() == bytes);
        cutter.rewind();
        assert!(cut_to_the_end(&cutter, Cut::Whole) == [bytes]);
    }
}
