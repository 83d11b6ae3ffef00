//! Azure Storage without I/O: no WASI, sockets, files, clock or async runtime.
//!
//! Plain functions resolve a configuration, sign requests and parse replies. The
//! flows above them are `async fn`s over [`effects::Effects`], which the component
//! implements with WASI and the simulation with virtual time. [`Session`] is the way in.
//!
//! Bad input is an error, never a panic. Any await may be the last, so flows
//! commit at the end and delete only what has a durable copy.

#![warn(missing_docs)]

// Each group uses only the groups above it.
pub mod effects;
pub mod time;

pub mod error;

mod events;
mod tasks;

pub mod disk;
pub mod rest;

pub mod auth;

pub mod config;

pub mod client;

pub mod object;

pub mod queue;

mod session;

pub use session::{Session, Turn};
