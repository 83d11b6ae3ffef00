//! Stopping a message that keeps coming with no verdict, as one does whose handling kills the worker.

use super::Stage;
use crate::queue::delivery::{Delivery, Verdict};
use futures_util::future::LocalBoxFuture;

pub struct DeliveryLimit(pub u32);

impl Stage for DeliveryLimit {
    fn apply<'a>(&'a self, deliveries: &'a mut [Delivery]) -> LocalBoxFuture<'a, Vec<Option<Verdict>>> {
        let judge = |delivery: &Delivery| {
            let count = delivery.ticket.dequeue_count();
            let reason = || format!("it has been received {count} times, and `max-deliveries` is {}", self.0);
            (count > self.0).then(|| Verdict::Condemned(reason()))
        };
        Box::pin(async move { deliveries.iter().map(judge).collect() })
    }
}
