//! What is done with a message between its receive and its sink.

mod choose;
mod decode;
mod delivery_limit;

use super::{
    delivery::{Delivery, Verdict},
    plan::Plan,
};
use choose::Choose;
use decode::Decode;
use delivery_limit::DeliveryLimit;
use futures_util::future::LocalBoxFuture;

/// Leases are renewed while a stage works, so it may take its time.
pub trait Stage {
    /// Gives a verdict, or `None`, for each delivery. Those with none go on, with any changes made to them.
    fn apply<'a>(&'a self, deliveries: &'a mut [Delivery]) -> LocalBoxFuture<'a, Vec<Option<Verdict>>>;

    /// Whether it will let no more through, so that the run can end.
    fn is_satisfied(&self) -> bool {
        false
    }
}

/// The stages that a plan asks for, in order.
pub fn stages(plan: &Plan) -> Vec<Box<dyn Stage>> {
    let mut stages: Vec<Box<dyn Stage>> = Vec::new();
    if let Some(choice) = plan.choice.clone() {
        stages.push(Box::new(Choose {
            choice,
            codec: plan.codec,
            left: plan.max.unwrap_or(u64::MAX).into(),
        }));
    }
    if let Some(most) = plan.poison.as_ref().and_then(|rules| rules.max_deliveries) {
        stages.push(Box::new(DeliveryLimit(most)));
    }
    if !plan.codec.is_plain() && !plan.delivers_stored_text {
        stages.push(Box::new(Decode(plan.codec)));
    }
    stages
}
