//! What the sandbox refuses a misbehaving component, and what the library promises with the real one.
//!
//! One binary, because each takes long to link.

mod account;
mod calls;
mod consume;
mod files;
mod guest;
mod library;
mod lifetimes;
mod limits;
mod network;
mod server;
