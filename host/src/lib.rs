//! Azure Storage (Queue, Blob, ADLS Gen2) through a sandboxed WebAssembly component.
//!
//! This crate is the component's host. It supplies HTTP and files, and knows no Azure protocol.
//!
//! ```no_run
//! use azconn::{Destination, Host, Payload, PutOptions, ReadOptions, Sandbox, Settings};
//!
//! let settings = Settings::default().complete(None)?; // from AZURE_STORAGE_*
//! let connection = Host::new()?.connect(&settings, &Sandbox::default().write_dir("."))?;
//! let file = Some("archive.jsonl".to_owned());
//! let archive = Destination { file: file.clone(), ..Default::default() };
//! connection.drain_queue("orders", &archive, &ReadOptions::default())?;
//! let put = PutOptions { container: Some("backups".into()), name: file.clone(), file, ..Default::default() };
//! connection.put_object(&put, &Payload::default())?;
//! connection.disconnect()?;
//! # Ok::<(), azconn::Error>(())
//! ```
//!
//! These calls block, and [`aio`] has the same ones for async code. [`Connection::consume`] runs a
//! handler for each message of a queue.
//!
//! The default feature `cli` builds the `azconn` program. A library does not need it.

#![warn(missing_docs)]

mod connection;
mod consume;
mod network;
mod runtime;
mod sandbox;
pub mod settings;
mod sys;

pub use azconn_wit::*;
pub use connection::{
    aio,
    blocking::{Connection, Download, Drain, FolderTransfer, Reader, Restore, Transfer, Upload},
};
pub use consume::{ConsumeOptions, Handling, OnProgress, StopToken, Verdict};
pub use sandbox::{Host, Interrupter, Sandbox};
pub use settings::Settings;

/// Locks a mutex whose value is sound even if a holder panicked, as all of this crate's are.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
