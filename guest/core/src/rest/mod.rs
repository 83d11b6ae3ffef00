//! Azure's REST conventions, common to queues and objects: endpoints, requests, replies and XML.
//!
//! These are values and plain functions. [`crate::client`] sends them.

mod endpoint;
mod reply;
mod request;
pub mod xml;

pub use endpoint::{Api, AzureHost, Endpoint, ONELAKE_ACCOUNT, ONELAKE_DOMAIN};
pub use reply::{Reply, check_advances, garbled, rfc3339, timestamp};
pub(crate) use request::{Body, Lane, Request, Target, check_name, encode_path, encode_segment, push_query};
