//! The Queue service's operations, one request each.

use crate::{
    client::{Client, Failure},
    error::{Code, Error, Kind, Result},
    rest::{Api, Lane, Reply, Request, Target, check_name, encode_segment, garbled, timestamp, xml},
    time::Timestamp,
};
use azconn_wit::{Message, NamePage, Receipt, SentMessage};
use std::{rc::Rc, time::Duration};

/// The most messages that one request can give.
pub const MAX_BATCH: u32 = 32;
/// The longest that a message can be hidden, in seconds: a week.
pub const MAX_VISIBILITY: u32 = 604_800;
/// As a time to live.
pub const NEVER_EXPIRES: i32 = -1;

/// A count that only adds to a report is not worth waiting long for.
const ESTIMATE_RETRIES: u32 = 3;
/// A count, or a receive with a short lease, is tried again after this long.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Queue {
    pub client: Rc<Client>,
    pub name: Rc<str>,
    subject: Rc<str>,
}

/// A message as the service has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    /// The service's id for it.
    pub id: String,
    /// Not decoded.
    pub text: String,
    /// When it was put.
    pub inserted: Timestamp,
    /// When its time to live ends.
    pub expires: Timestamp,
    /// How often it has been received.
    pub dequeue_count: u32,
    /// Absent after a peek.
    pub hold: Option<Hold>,
}

/// Proof of holding a message. Every receive and update replaces it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hold {
    /// The pop receipt.
    pub receipt: String,
    /// When the message shows again.
    pub next_visible: Option<Timestamp>,
}

/// The reply to a receive or a peek.
pub(super) struct Messages {
    pub stored: Vec<Stored>,
    /// By the service's clock, or ours if it did not say.
    pub at: Timestamp,
}

/// How a message is stored.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub ttl: Option<i32>,
    pub delay: Option<u32>,
    pub repeatable: bool,
}

impl From<Stored> for Message {
    fn from(stored: Stored) -> Self {
        let (pop_receipt, next_visible) = stored.hold.map(|hold| (hold.receipt, hold.next_visible)).unzip();
        Self {
            id: stored.id,
            text: Some(stored.text),
            insertion_time: stored.inserted.to_string(),
            expiration_time: stored.expires.to_string(),
            next_visible_time: next_visible.flatten().map(|time| time.to_string()),
            dequeue_count: stored.dequeue_count,
            pop_receipt,
            ..Self::default()
        }
    }
}

impl Hold {
    pub(super) fn into_receipt(self, id: &str) -> Receipt {
        let next_visible_time = self.next_visible.map(|time| time.to_string());
        Receipt { id: id.to_owned(), pop_receipt: self.receipt, next_visible_time }
    }
}

impl Queue {
    pub fn new(client: Rc<Client>, name: &str) -> Result<Self> {
        check_name("queue", name)?;
        client.settings.endpoint(Api::Queue)?;
        Ok(Self { client, name: name.into(), subject: format!("queue {name:?}").into() })
    }

    /// The one that goes with this queue, unless the caller names another.
    pub(super) fn poison_queue(&self) -> Result<Self> {
        Self::new(self.client.clone(), &format!("{}-poison", self.name))
    }

    pub async fn create(&self) -> Result<()> {
        match self.client.send(&self.request("PUT", "", Kind::Write).expect(&[201, 204])).await {
            // It exists, with metadata.
            Err(failure) if failure.error.code() == Code::QueueAlreadyExists => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }

    pub async fn delete(&self) -> Result<()> {
        self.client.delete(&self.request("DELETE", "", Kind::Delete).expect(&[204])).await
    }

    /// Azure clears a long queue in instalments, timing out after each.
    pub async fn clear(&self) -> Result<()> {
        let request = self.request("DELETE", "/messages", Kind::Delete).expect(&[204]);
        let mut before = u64::MAX;
        loop {
            let Err(Failure { error, .. }) = self.client.send(&request).await else { return Ok(()) };
            if error.code() != Code::OperationTimedOut {
                return Err(error);
            }
            let left = self.count().await?;
            if left >= before {
                return Err(error);
            }
            before = left;
        }
    }

    pub async fn count(&self) -> Result<u64> {
        self.count_by(&self.count_request()).await
    }

    /// The count, if it is to be had quickly and with these credentials.
    pub(super) async fn estimate(&self) -> Result<u64> {
        let request =
            Request { max_retries: ESTIMATE_RETRIES, patience: Some(SHORT_PATIENCE), ..self.count_request() };
        self.count_by(&request).await
    }

    fn count_request(&self) -> Request {
        self.request("GET", "", Kind::Read).query("comp", "metadata")
    }

    async fn count_by(&self, request: &Request) -> Result<u64> {
        Ok(self.client.fetch(request, |reply| reply.number("x-ms-approximate-messages-count")).await?)
    }

    pub async fn delete_message(&self, id: &str, receipt: &str) -> Result<()> {
        Ok(self.remove(id, receipt, None).await?)
    }

    pub(super) async fn remove(
        &self,
        id: &str,
        receipt: &str,
        patience: Option<Duration>,
    ) -> Result<(), Failure> {
        let request = self.message_request("DELETE", id, receipt, Kind::Delete)?;
        self.client.send(&Request { needs_headers: false, patience, ..request }).await.map(drop)
    }

    /// Sets when a message shows, and its wire text if one is given.
    pub(super) async fn update(
        &self,
        id: &str,
        receipt: &str,
        visibility: u32,
        text: Option<&str>,
        patience: Option<Duration>,
    ) -> Result<Hold, Failure> {
        let request =
            self.message_request("PUT", id, receipt, Kind::Write)?.query("visibilitytimeout", visibility);
        let body = text.map(|text| message_xml(text).into()).unwrap_or_default();
        let parse = |reply: Reply| {
            Ok(Hold {
                receipt: reply.required("x-ms-popreceipt")?.to_owned(),
                next_visible: reply.header("x-ms-time-next-visible").map(timestamp).transpose()?,
            })
        };
        self.client.fetch(&Request { body, patience, ..request }, parse).await
    }

    pub(super) async fn receive(&self, count: u32, visibility: u32) -> Result<Messages> {
        let request = self.request("GET", "/messages", Kind::Read).query("numofmessages", count);
        let request = request.query("visibilitytimeout", visibility).paced(Lane::Small, 1);
        // After the lease, whatever the request hid is showing again.
        let patience = Some(SHORT_PATIENCE.max(Duration::from_secs(visibility.into())));
        let parse = |reply: Reply| {
            let stored = parse_messages(&reply.body)?;
            if stored.len() > count as usize || stored.iter().any(|message| message.hold.is_none()) {
                return Err(garbled("it has too many messages, or one without a pop receipt"));
            }
            Ok(Messages { stored, at: self.time_of(&reply) })
        };
        Ok(self.client.fetch(&Request { patience, ..request }, parse).await?)
    }

    pub(super) async fn look(&self, count: u32) -> Result<Messages> {
        let request = self
            .request("GET", "/messages", Kind::Read)
            .query("numofmessages", count)
            .query("peekonly", true);
        let parse =
            |reply: Reply| Ok(Messages { stored: parse_messages(&reply.body)?, at: self.time_of(&reply) });
        Ok(self.client.fetch(&request, parse).await?)
    }

    pub(super) async fn store(&self, text: &str, terms: Terms) -> Result<SentMessage> {
        let request =
            self.request("POST", "/messages", Kind::Write).body(message_xml(text).into()).expect(&[201]);
        let request =
            request.optional_query("messagettl", terms.ttl).optional_query("visibilitytimeout", terms.delay);
        let request = Request { needs_headers: false, repeatable: terms.repeatable, ..request };
        Ok(self.client.fetch(&request.paced(Lane::Small, 1), |reply| parse_sent(&reply)).await?)
    }

    fn time_of(&self, reply: &Reply) -> Timestamp {
        reply.date().unwrap_or_else(|| self.client.effects.wall_clock()).into()
    }

    fn message_request(&self, method: &'static str, id: &str, receipt: &str, kind: Kind) -> Result<Request> {
        // An empty id would address all of the messages, and dots would address the queue.
        if id.bytes().all(|byte| byte == b'.') || receipt.is_empty() {
            return Err(Error::invalid("give the message's id and pop receipt, as a get showed them"));
        }
        let mut request = self.request(method, "/messages/", kind);
        request.path.extend(encode_segment(id));
        Ok(request.query("popreceipt", receipt).expect(&[204]).paced(Lane::Small, 1))
    }

    fn request(&self, method: &'static str, rest: &str, kind: Kind) -> Request {
        let mut path = String::with_capacity(128);
        path.extend(["/", &self.name, rest]);
        Request::new(Target::Storage(Api::Queue), method, path, self.subject.clone(), kind)
    }
}

pub(crate) async fn list(
    client: &Rc<Client>,
    search: Option<String>,
    marker: Option<String>,
) -> Result<NamePage> {
    let mut page = client.list_account(Api::Queue, marker).await?;
    let search = search.unwrap_or_default().trim().to_lowercase();
    page.names.retain(|name| name.contains(&search));
    Ok(page)
}

/// A carriage return is escaped too, because an XML parser would turn it into a line feed.
fn message_xml(text: &str) -> Vec<u8> {
    let mut escaped = quick_xml::escape::partial_escape(text);
    if escaped.contains('\r') {
        escaped = escaped.replace('\r', "&#13;").into();
    }
    ["<QueueMessage><MessageText>", &escaped, "</MessageText></QueueMessage>"].concat().into_bytes()
}

/// The messages of a get or a peek.
pub fn parse_messages(document: &[u8]) -> Result<Vec<Stored>> {
    let mut messages = Vec::new();
    let (mut id, mut text, mut receipt, mut dequeue_count) = (None, None, None, 0);
    let (mut inserted, mut expires, mut next_visible) = <(TimeField, TimeField, TimeField)>::default();
    xml::walk(document, "QueueMessagesList", &mut |element| {
        let filled = || Some(element.text.to_owned()).filter(|text| !text.is_empty());
        match element.name {
            "MessageId" => id = filled(),
            "InsertionTime" => inserted.set(element.text)?,
            "ExpirationTime" => expires.set(element.text)?,
            "TimeNextVisible" => next_visible.set(element.text)?,
            "PopReceipt" => receipt = filled(),
            "DequeueCount" => {
                dequeue_count =
                    element.text.parse().map_err(|_| garbled("a dequeue count is not a number"))?;
            }
            "MessageText" => text = Some(element.text.to_owned()),
            "QueueMessage" => {
                let incomplete = || garbled("a message lacks its id, times or text");
                let next_visible = next_visible.value.take();
                messages.push(Stored {
                    id: id.take().ok_or_else(incomplete)?,
                    text: text.take().ok_or_else(incomplete)?,
                    inserted: inserted.value.take().ok_or_else(incomplete)?,
                    expires: expires.value.take().ok_or_else(incomplete)?,
                    dequeue_count: std::mem::take(&mut dequeue_count),
                    hold: receipt.take().map(|receipt| Hold { receipt, next_visible }),
                });
            }
            _ if element.parent == "QueueMessagesList" => {
                return Err(garbled("it lists something other than messages"));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(messages)
}

/// The reply to a put.
pub fn parse_sent(reply: &Reply) -> Result<SentMessage> {
    let mut sent = SentMessage { maybe_duplicated: reply.repeated, ..SentMessage::default() };
    xml::walk(&reply.body, "QueueMessagesList", &mut |element| {
        match element.name {
            "MessageId" => sent.id = element.text.to_owned(),
            "PopReceipt" => sent.pop_receipt = element.text.to_owned(),
            _ => {}
        }
        Ok(())
    })?;
    if sent.id.is_empty() { Err(garbled("it names no message")) } else { Ok(sent) }
}

/// One of a message's times. The messages of a reply mostly share them, so the last is not parsed again.
#[derive(Default)]
struct TimeField {
    value: Option<Timestamp>,
    last: Option<(String, Timestamp)>,
}

impl TimeField {
    fn set(&mut self, date: &str) -> Result<()> {
        let time = match &self.last {
            Some((last, time)) if last == date => *time,
            _ => self.last.insert((date.to_owned(), timestamp(date)?)).1,
        };
        self.value = Some(time);
        Ok(())
    }
}
