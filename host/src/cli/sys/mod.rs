//! Everything that the command line asks of one kind of operating system.

mod unix;

pub use unix::*;
