//! What the library asks of the operating system beyond `std`.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub use unix::*;
