//! One attempt at a request, as checks and scripts see it.

use super::{Fault, process::Signal};
use azconn_fake::{Endpoint, Message};
use bytes::Bytes;
use http::Response;
use std::{
    cell::{Cell, OnceCell},
    time::Duration,
};

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Takes messages.
    Receive,
    /// Hides a message for longer.
    Renew,
    /// Shows a message at once.
    Release,
    /// Deletes a message.
    Delete,
    /// Adds a message.
    Put,
    /// Counts a queue's messages.
    Count,
    /// Any call on the blob or dfs endpoint.
    Object,
    /// A login, or the creation of a queue.
    Other,
}

impl Operation {
    fn of(endpoint: Endpoint, method: &str, target: &str) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let has = |parameter| query.split('&').any(|found| found == parameter);
        match (endpoint, method) {
            (Endpoint::Blob | Endpoint::Dfs, _) => Self::Object,
            (Endpoint::Identity, _) => Self::Other,
            _ if has("comp=metadata") => Self::Count,
            _ if !path.contains("/messages") => Self::Other,
            (_, "GET") => Self::Receive,
            (_, "POST") => Self::Put,
            (_, "DELETE") => Self::Delete,
            _ if has("visibilitytimeout=0") => Self::Release,
            _ => Self::Renew,
        }
    }
}

/// A request, and what became of it.
pub struct Attempt {
    /// What it is for.
    pub operation: Operation,
    /// Where it goes.
    pub endpoint: Endpoint,
    /// In capitals.
    pub method: &'static str,
    /// The path and the query.
    pub target: String,
    /// What goes wrong with it.
    pub fault: Option<Fault>,
    /// The message that it names, as the service held it when the request took effect.
    pub found: OnceCell<Message>,
    /// When it took effect.
    pub served_at: Cell<Duration>,
    /// The service's own reply, if the request reached it.
    pub reply: OnceCell<Response<Bytes>>,
    /// The core has read the whole of that reply, undamaged.
    pub was_heard: Cell<bool>,
    /// What reaches the core. `None` is a broken connection.
    pub(super) answer: OnceCell<Option<Response<Bytes>>>,
    pub(super) answered: Signal,
}

impl Attempt {
    pub(super) fn new(endpoint: Endpoint, method: &'static str, target: String) -> Self {
        let operation = Operation::of(endpoint, method, &target);
        let (fault, found, served_at, reply, was_heard, answer, answered) = Default::default();
        Self {
            operation,
            endpoint,
            method,
            target,
            fault,
            found,
            served_at,
            reply,
            was_heard,
            answer,
            answered,
        }
    }

    /// The service's own status, if the request reached it.
    pub fn status(&self) -> Option<u16> {
        self.reply.get().map(|reply| reply.status().as_u16())
    }

    /// Whether it has this method, and the service gave it this status.
    pub fn had(&self, method: &str, status: u16) -> bool {
        self.method == method && self.status() == Some(status)
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A parameter of the query, still escaped.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let (_, query) = self.target.split_once('?')?;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The queue or the container.
    pub fn parent(&self) -> &str {
        self.path().split('/').nth(1).unwrap_or_default()
    }

    /// The id of the message that it names.
    pub fn message_id(&self) -> Option<&str> {
        self.path().split_once("/messages/").map(|(_, id)| id)
    }

    /// The message that it deleted from this queue, as that was at the moment.
    pub fn deleted_from(&self, queue: &str) -> Option<&Message> {
        self.found.get().filter(|_| self.had("DELETE", 204) && self.parent() == queue)
    }

    /// The id and the escaped text of each message that the service gave in reply.
    pub fn received(&self) -> Vec<(&str, &str)> {
        let reply = self.reply.get().filter(|_| self.operation == Operation::Receive);
        let xml = reply.and_then(|reply| str::from_utf8(reply.body()).ok()).unwrap_or_default();
        let messages = xml.split("<MessageId>").skip(1);
        messages
            .filter_map(|rest| Some((up_to_tag(rest), up_to_tag(rest.split_once("<MessageText>")?.1))))
            .collect()
    }
}

fn up_to_tag(xml: &str) -> &str {
    xml.split('<').next().unwrap_or_default()
}
