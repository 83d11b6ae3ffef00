//! Running a connection's open work side by side, on one thread and with no runtime.
//!
//! The component runs only during calls. Whatever outlives a call is a [`Task`], and every
//! call polls them all, so no reader's renewal waits for a call on that very reader.

mod set;
mod signal;
mod task;

pub use set::FutureSet;
pub use signal::Signal;
pub use task::{Task, Tasks};
