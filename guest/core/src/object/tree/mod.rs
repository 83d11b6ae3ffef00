//! Putting and getting whole folders.
//!
//! A run has three phases. It compares the two sides and notes what is to be done, then moves
//! files with the flows for a single one, and prunes last. A dry run is the first phase alone.
//! Nothing is kept between runs: a file that has arrived compares as equal.

mod backlog;
mod copy;
mod delete;
mod filter;
mod fingerprints;
mod folders;
mod get;
mod job;
mod moves;
pub(super) mod mtime;
mod put;
mod spared;
mod tally;
mod transfer;
mod walk;

pub(crate) use filter::Filter;
pub(crate) use transfer::FolderTransfer;

/// A file up to this size goes in one request, which takes about as long as any other small one.
pub(super) const SMALL_FILE: u64 = 256 << 10;

/// A prefix as a folder, so that `logs` does not take in `logs-old/`.
pub(crate) fn as_folder(prefix: &str) -> String {
    if prefix.is_empty() || prefix.ends_with('/') { prefix.to_owned() } else { format!("{prefix}/") }
}

/// The folders above a path, outermost first.
fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
