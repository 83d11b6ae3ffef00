//! How a queue is doing.

use super::{Queue, api::MAX_BATCH};
use crate::error::{Code, Result};
use azconn_wit::QueueStat;
use futures_util::future::join;

impl Queue {
    pub async fn stat(&self) -> Result<QueueStat> {
        // Looking comes first, because that clears expired messages out of the count.
        let first = self.look(MAX_BATCH).await?;
        let (count, poison_count) = join(self.count(), self.count_poison()).await;
        // Azure's order is only roughly first in, first out.
        let oldest = first.stored.iter().map(|message| message.inserted).min();
        Ok(QueueStat {
            queue: self.name.to_string(),
            count: count?,
            oldest_insertion_time: oldest.map(|time| time.to_string()),
            oldest_age_seconds: oldest.map(|time| first.at.since(time).as_secs()),
            poison_count: poison_count?,
        })
    }

    async fn count_poison(&self) -> Result<Option<u64>> {
        let Ok(poison) = self.poison_queue() else { return Ok(None) };
        match poison.count().await {
            Ok(count) => Ok(Some(count)),
            Err(error) if error.code() == Code::QueueNotFound => Ok(Some(0)),
            // A SAS for one queue does not reach another.
            Err(error) if error.status == Some(403) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
