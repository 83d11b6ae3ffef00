//! Letting through only the messages that the caller chose, up to its `max`.

use super::Stage;
use crate::queue::{
    Codec,
    choice::Choice,
    delivery::{Delivery, Verdict},
};
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;

pub struct Choose {
    pub choice: Choice,
    pub codec: Codec,
    /// How many more are wanted.
    pub left: Cell<u64>,
}

impl Choose {
    fn judge(&self, delivery: &Delivery) -> Option<Verdict> {
        if self.is_satisfied() {
            return Some(Verdict::Returned);
        }
        let stored = delivery.message.text.as_deref().unwrap_or_default();
        if !self.choice.accepts(stored, &self.codec, delivery.age) {
            return Some(Verdict::NotChosen);
        }
        self.left.set(self.left.get() - 1);
        None
    }
}

impl Stage for Choose {
    fn apply<'a>(&'a self, deliveries: &'a mut [Delivery]) -> LocalBoxFuture<'a, Vec<Option<Verdict>>> {
        Box::pin(async move { deliveries.iter().map(|delivery| self.judge(delivery)).collect() })
    }

    fn is_satisfied(&self) -> bool {
        self.left.get() == 0
    }
}
