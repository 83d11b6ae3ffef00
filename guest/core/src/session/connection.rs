//! A connection's life, from connect to disconnect.

use super::{answers, check, resources::Resources};
use crate::{
    client::Client,
    config::Settings,
    effects::Effects,
    error::{Kind, Result},
    object::Objects,
    queue::Queue,
};
use azconn_wit::{Config, Summary};
use futures_util::future::{join, join_all};
use std::{cell::Cell, rc::Rc};

pub struct Connection {
    pub client: Rc<Client>,
    pub resources: Resources,
    objects: Objects,
    /// Set before the clean-up, which still makes requests.
    is_disconnecting: Cell<bool>,
}

impl Connection {
    pub async fn open(effects: Rc<dyn Effects>, config: &Config) -> Result<Self> {
        let settings = Settings::resolve(config).map_err(|error| error.during(Kind::Open))?;
        let client = Client::new(effects, settings);
        if config.verify == Some(true) {
            check::verify(&client).await?;
        }
        let (resources, is_disconnecting) = Default::default();
        Ok(Self { objects: Objects::new(client.clone()), client, resources, is_disconnecting })
    }

    pub fn client(&self) -> Result<&Rc<Client>> {
        if self.is_disconnecting.get() {
            return Err(azconn_wit::Error::closed().into());
        }
        Ok(&self.client)
    }

    pub fn queue(&self, name: &str) -> Result<Queue> {
        Queue::new(self.client()?.clone(), name)
    }

    pub fn objects(&self) -> Result<&Objects> {
        self.client().map(|_| &self.objects)
    }

    pub async fn renew_due_leases(&self) {
        for reader in self.resources.readers() {
            reader.renew_due().await;
        }
    }

    /// Ends the open work in good order, and then cleans up.
    pub async fn disconnect(&self) -> azconn_wit::Result<Summary> {
        if self.is_disconnecting.replace(true) {
            return Err(azconn_wit::Error::already_disconnected());
        }
        let (readers, drains) = (self.resources.readers(), self.resources.drains());
        drains.iter().for_each(|drain| drain.stop());
        join(
            join_all(readers.iter().map(|reader| reader.end())),
            join_all(drains.iter().map(|drain| drain.ended())),
        )
        .await;
        self.resources.cancel_transfers().await;
        let (summary, left_behind) = self.objects.clean_up().await;
        self.client.closed.set(true);
        answers::cleaned_up(summary, left_behind)
    }
}
