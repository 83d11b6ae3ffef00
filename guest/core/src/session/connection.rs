//! A connection's life, from connect to disconnect.

use super::{answers, check, resources::Resources};
use crate::{
    client::Client,
    config::Settings,
    effects::Effects,
    error::{Error, Kind, Result},
    object::Objects,
    queue::Queue,
};
use azconn_wit::{Config, Destination, Summary};
use futures_util::future::{join, join_all};
use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
};

pub struct Connection {
    pub client: Rc<Client>,
    pub resources: Resources,
    objects: Objects,
    /// The second account, if `set-source` has given one.
    source: OnceCell<Objects>,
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
        let (resources, source, is_disconnecting) = Default::default();
        Ok(Self { objects: Objects::new(client.clone()), client, resources, source, is_disconnecting })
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

    pub async fn set_source(&self, config: &Config) -> Result<()> {
        let settings =
            Settings::resolve(config).map_err(|error| error.during(Kind::Open).context("the source"))?;
        let client = self.client()?.beside(settings);
        if config.verify == Some(true) {
            check::verify(&client).await?;
        }
        let is_taken = |_| Error::invalid("this connection has a source already; connect again for another");
        self.source.set(Objects::new(client)).map_err(is_taken)
    }

    /// The account that a copy or a move takes from.
    pub fn origin(&self, from_source: Option<bool>) -> Result<&Objects> {
        let own = self.objects()?;
        if from_source != Some(true) {
            return Ok(own);
        }
        let missing =
            || Error::invalid("this connection has no source; use `set-source`, or leave out `from-source`");
        self.source.get().ok_or_else(missing)
    }

    pub fn queue_to_drain(&self, name: &str, destination: &Destination) -> Result<Queue> {
        Queue::new(self.origin(destination.from_source)?.client().clone(), name)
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
        if let Some(source) = self.source.get() {
            source.client().closed.set(true);
        }
        answers::cleaned_up(summary, left_behind)
    }
}
