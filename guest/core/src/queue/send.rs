//! Putting and updating messages.

use super::{
    Codec, Queue,
    api::{MAX_VISIBILITY, NEVER_EXPIRES, Terms},
};
use crate::{
    client::Step,
    error::{Error, Result, refuse_given, within},
    rest::Lane,
};
use azconn_wit::{Payload, Receipt, SendOptions, SendSummary, SentMessage, UpdateOptions};

const DEFAULT_TTL: i32 = 604_800;

impl Queue {
    pub async fn put(&self, payload: Payload, options: &SendOptions) -> Result<SentMessage> {
        let (codec, terms) = check(options)?;
        self.store(&codec.encode(payload)?, terms).await
    }

    /// Stops at the first failure, which it gives beside the counts.
    pub async fn put_all(
        &self,
        payloads: Vec<Payload>,
        options: &SendOptions,
    ) -> Result<(SendSummary, Option<Error>)> {
        let (codec, terms) = check(options)?;
        let encode = |(index, payload)| {
            codec.encode(payload).map_err(|error| error.context(format!("payload {index}")))
        };
        let texts = payloads.into_iter().enumerate().map(encode).collect::<Result<Vec<_>>>()?;

        let mut waiting = (0u32..).zip(texts).peekable();
        let mut sending = self.client.pool(Lane::Small);
        let (mut summary, mut failure) = (SendSummary::default(), None);
        loop {
            match sending.step(failure.is_none() && waiting.peek().is_some()).await {
                Step::Room => {
                    while sending.has_room()
                        && let Some((index, text)) = waiting.next()
                    {
                        sending.push(async move { (index, self.store(&text, terms).await) });
                    }
                }
                Step::Ended((_, Ok(sent))) => {
                    summary.sent += 1;
                    summary.maybe_duplicated += u64::from(sent.maybe_duplicated);
                }
                Step::Ended((index, Err(error))) => {
                    summary.unsent.push(index);
                    failure.get_or_insert(error);
                }
                Step::Idle => break,
            }
        }
        summary.unsent.sort_unstable();
        summary.unsent.extend(waiting.map(|(index, _)| index));
        Ok((summary, failure))
    }

    pub async fn update_message(
        &self,
        id: &str,
        receipt: &str,
        payload: Payload,
        options: &UpdateOptions,
    ) -> Result<Receipt> {
        let visibility = within("visibility", options.visibility, 0, MAX_VISIBILITY)?.unwrap_or(0);
        let codec = Codec::new(options.encoding, options.charset.as_deref())?;
        let text = if payload.text.is_some() || payload.bytes.is_some() {
            Some(codec.encode(payload)?)
        } else {
            refuse_given(&[("properties", payload.properties.is_some())], "a message has no properties")?;
            None
        };
        Ok(self.update(id, receipt, visibility, text.as_deref(), None).await?.into_receipt(id))
    }
}

fn check(options: &SendOptions) -> Result<(Codec, Terms)> {
    let delay = within("delay", options.delay, 0, MAX_VISIBILITY)?;
    let ttl = options.ttl.unwrap_or(DEFAULT_TTL);
    if ttl != NEVER_EXPIRES && i64::from(ttl) <= i64::from(delay.unwrap_or(0)) {
        return Err(Error::invalid(
            "the ttl must be longer than the delay and above 0, or -1 to never expire",
        ));
    }
    let terms = Terms { ttl: options.ttl, delay, repeatable: options.retry.unwrap_or(true) };
    Ok((Codec::new(options.encoding, options.charset.as_deref())?, terms))
}
