//! Reading messages into the caller's memory.

use super::{
    Codec, Drain, Queue,
    api::{MAX_BATCH, Messages},
    choice::Choice,
    lease::ById,
    plan::Plan,
    source::Report,
};
use crate::error::{Cause, Error, Kind, Result, refuse_given, within};
use azconn_wit::{GetOptions, Message, QueueSummary, ReadOptions, Receipt, StopReason};
use std::collections::BTreeSet;

const DEFAULT_BUDGET: u32 = 16 << 20;
const MAX_BUDGET: u32 = 64 << 20;

impl Queue {
    pub async fn get(self, options: GetOptions) -> Result<Report> {
        let budget = within("byte-budget", options.byte_budget, 1, MAX_BUDGET)?.unwrap_or(DEFAULT_BUDGET);
        let (wants_all, deletes) = (options.all == Some(true), options.delete == Some(true));
        let plan = Plan::for_drain(&ReadOptions {
            max: options.max.or((!wants_all).then_some(MAX_BATCH.into())),
            visibility: options.visibility,
            batch: options.batch,
            encoding: options.encoding,
            charset: options.charset,
            keep: Some(!deletes),
            release: options.release,
            conditions: options.conditions,
            pattern: options.pattern,
            older_than: options.older_than,
            ..ReadOptions::default()
        })?;
        let name = self.name.clone();
        let mut report = Drain::collect(self, plan, budget as usize).await?;

        // The messages show again, so each further call would give the same ones.
        if wants_all
            && options.release == Some(true)
            && report.summary.stop_reason == Some(StopReason::BudgetReached)
        {
            let message = format!(
                "queue {name:?} holds more than the {budget} bytes that this call may return; \
                 raise `byte-budget`, or use `start-drain` with `keep` and `release`"
            );
            return Err(Error::new(Kind::Read, Cause::TooLarge, message));
        }
        // A message that is being deleted is forgotten once its lease is lost, and may then come again.
        if deletes && report.summary.received > report.summary.deleted {
            let mut seen = BTreeSet::new();
            report.messages.retain(|message| seen.insert((message.id.clone(), message.body().to_vec())));
        }
        let mut receipts = NewestReceipts::default();
        receipts.extend(std::mem::take(&mut report.receipts));
        for message in &mut report.messages {
            receipts.apply(message);
        }
        Ok(report)
    }

    pub async fn peek(&self, options: &GetOptions) -> Result<Report> {
        let max = options.max.unwrap_or(MAX_BATCH.into());
        if options.all == Some(true) || !(1..=MAX_BATCH.into()).contains(&max) {
            return Err(Error::invalid(
                "a peek shows 1 to 32 messages, because Azure has no way to look past the first 32; \
                 to see them all, use `get-messages` with `all` and `release`",
            ));
        }
        let given = [
            ("visibility", options.visibility.is_some()),
            ("delete", options.delete == Some(true)),
            ("release", options.release == Some(true)),
            ("batch", options.batch.is_some()),
            ("byte-budget", options.byte_budget.is_some()),
        ];
        refuse_given(&given, "a peek is one request that changes nothing")?;
        let codec = Codec::new(options.encoding, options.charset.as_deref())?;

        let choice =
            Choice::new(options.conditions.as_deref(), options.pattern.as_deref(), options.older_than)?;

        let asked = if choice.is_some() { MAX_BATCH } else { max as u32 };
        let Messages { mut stored, at } = self.look(asked).await?;
        let may_be_more = stored.len() == asked as usize;
        if let Some(choice) = choice {
            stored.retain(|message| choice.accepts(&message.text, &codec, at.since(message.inserted)));
        }
        let reason =
            if may_be_more || stored.len() as u64 > max { StopReason::MaxReached } else { StopReason::Empty };
        let summary = QueueSummary { stop_reason: Some(reason), ..QueueSummary::default() };
        let mut report = Report { summary, ..Report::default() };
        for mut message in stored.into_iter().take(max as usize).map(Message::from) {
            match codec.decode(&mut message) {
                Ok(()) => report.messages.push(message),
                Err(error) => report.errors.push(error.about(message.id)),
            }
        }
        Ok(report)
    }
}

/// The receipts that have replaced those in messages given earlier.
#[derive(Default)]
pub struct NewestReceipts(ById<(String, Option<String>)>);

impl NewestReceipts {
    /// Takes the receipts of a batch.
    pub fn extend(&mut self, receipts: Vec<Receipt>) {
        for Receipt { id, pop_receipt, next_visible_time } in receipts {
            self.0.insert(id.into(), (pop_receipt, next_visible_time));
        }
    }

    /// Brings a message's receipt up to date. Call it in the order in which the messages were given.
    pub fn apply(&mut self, message: &mut Message) {
        if let Some((receipt, next_visible_time)) = self.0.remove(message.id.as_str()) {
            (message.pop_receipt, message.next_visible_time) = (Some(receipt), next_visible_time);
        }
    }
}
