//! A connection: the thread that runs its guest, and the calls that reach it.
//!
//! A call from [`blocking`] waits for the same one in [`aio`], both of which `calls` defines. That posts it
//! to the `link`. The `driver` takes it from there into the guest, and sends back the answer.

pub mod aio;
pub mod blocking;
mod calls;
mod driver;
mod events;
mod lifetime;
mod link;
mod seat;
mod spelling;

pub use lifetime::Dropping;
pub use spelling::in_rust;
