//! Turning the stored text into the body.

use super::Stage;
use crate::queue::{
    Codec,
    delivery::{Delivery, Verdict},
};
use futures_util::future::LocalBoxFuture;

pub struct Decode(pub Codec);

impl Stage for Decode {
    fn apply<'a>(&'a self, deliveries: &'a mut [Delivery]) -> LocalBoxFuture<'a, Vec<Option<Verdict>>> {
        let decode =
            |delivery: &mut Delivery| self.0.decode(&mut delivery.message).err().map(Verdict::Undeliverable);
        Box::pin(async move { deliveries.iter_mut().map(decode).collect() })
    }
}
