//! The protocols by which an upload's blocks wait, unseen, for the request that publishes them.
//!
//! [`blocks`] serves blobs and ADLS files alike. [`dfs`] is for an ADLS user who cannot write
//! through the blob endpoint, and [`route`] finds out whether that is so.

mod blocks;
mod dfs;
mod route;

pub use route::{Route, first_choice};

use super::{
    content::{Block, Cut},
    publish::Publication,
};
use crate::{
    error::{Error, Result},
    rest::{Reply, Request},
};
use futures_util::future::LocalBoxFuture;

type Pending<'a, T> = LocalBoxFuture<'a, Result<T>>;

/// One upload's use of a protocol. Content of one block goes to [`Self::stage_whole`]. Any other
/// takes [`Self::begin`], a [`Self::block_request`] for each block, and [`Self::close`].
pub trait Staging<'put> {
    fn cut(&self) -> Cut;
    fn stage_whole(&self, block: Block) -> Pending<'_, Publication>;
    fn begin(&self) -> Pending<'_, ()>;
    /// Without its body.
    fn block_request(&self, index: u32, offset: u64) -> Request;
    /// Called once every block is staged.
    fn close(&self, blocks: u32, size: u64) -> Pending<'_, Publication>;
    /// Asks for the properties of what has the object's name.
    fn look(&self) -> Request;
    /// Whether the reply to [`Self::look`] shows this very upload.
    fn is_own_write(&self, reply: &Reply) -> bool;
    /// Another way to store what this one failed to with `error`, or else the error to report.
    fn fall_back(&self, error: Error) -> Pending<'_, Box<dyn Staging<'put> + 'put>>;
}
