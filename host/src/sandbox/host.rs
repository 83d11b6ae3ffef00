//! The compiled component, from which each connection gets an instance of its own.

use super::{Grants, Sandbox, embedded, files, instance::Blueprint, state::State, watchdog};
use crate::{
    Connection, Settings, aio,
    connection::{Dropping, in_rust},
    lock,
    network::Egress,
    runtime,
};
use azconn_wit::{Cause, Error, Kind, Result};
use std::sync::Mutex;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime_wasi::p2::bindings::filesystem::preopens;

/// The loaded component. It is cheap to clone, and each connection gets an instance of its own.
#[derive(Clone)]
pub struct Host {
    linked: InstancePre<State>,
}

impl Host {
    /// Loads the embedded component, which was compiled with this program.
    pub fn new() -> Result<Self> {
        // Its code runs where it lies, so there can be only one of it.
        static EMBEDDED: Mutex<Option<Host>> = Mutex::new(None);
        match &mut *lock(&EMBEDDED) {
            Some(host) => Ok(host.clone()),
            empty => Ok(empty.insert(Self::load(embedded::load())?).clone()),
        }
    }

    /// Compiles another build of the component. It gets no more trust than the embedded one.
    pub fn with_component(wasm: &[u8]) -> Result<Self> {
        Self::load(embedded::compile(wasm))
    }

    /// Checks the settings, and starts an instance. Sends nothing unless `verify` is set.
    pub fn connect(&self, settings: &Settings, sandbox: &Sandbox) -> Result<Connection> {
        let blueprint = self.blueprint(settings, None, sandbox)?;
        runtime::block_on(aio::Connection::open(blueprint, Dropping::Waits)).map(Connection)
    }

    /// [`connect`](Self::connect), for async code.
    pub async fn connect_async(&self, settings: &Settings, sandbox: &Sandbox) -> Result<aio::Connection> {
        aio::Connection::open(self.blueprint(settings, None, sandbox)?, Dropping::Returns).await
    }

    /// [`connect`](Self::connect), with a second account for calls with `from_source`. The two share a proxy.
    pub fn connect_with_source(
        &self,
        settings: &Settings,
        source: &Settings,
        sandbox: &Sandbox,
    ) -> Result<Connection> {
        let blueprint = self.blueprint(settings, Some(source), sandbox)?;
        let connection = Connection(runtime::block_on(aio::Connection::open(blueprint, Dropping::Waits))?);
        connection.set_source(&source.config).map(|()| connection)
    }

    fn blueprint(
        &self,
        settings: &Settings,
        source: Option<&Settings>,
        sandbox: &Sandbox,
    ) -> Result<Blueprint> {
        // The origins are worked out here, so that the guest never chooses its own.
        let resolve = |settings: &Settings| {
            azconn_core::config::Settings::resolve(&settings.config)
                .map_err(|error| in_rust(error.during(Kind::Open).into()))
        };
        let resolved = resolve(settings)?;
        let second = source.map(resolve).transpose().map_err(|error| error.context("the source"))?;
        let proxy = shared("proxy", settings.proxy.as_deref(), source.and_then(|it| it.proxy.as_deref()))?;
        let second_file = second.as_ref().and_then(|second| second.credential.token_file());
        let token_file = shared("federated_token_file", resolved.credential.token_file(), second_file)?;
        tracing::info!("authenticating with {}", resolved.credential.auth().name());
        let egress = Egress::new(&resolved, second.as_ref(), proxy).map_err(in_rust)?;
        let mut grants = Grants::new(sandbox).map_err(in_rust)?;
        if let Some(path) = token_file {
            grants.add_credential(path)?;
        }
        let (linked, sandbox, config) = (self.linked.clone(), sandbox.clone(), settings.config.clone());
        Ok(Blueprint { linked, egress, grants, sandbox, config })
    }

    fn load(component: wasmtime::Result<Component>) -> Result<Self> {
        let linked = component.and_then(|component| link(&component)).map_err(|error| {
            let message = format!("the component could not be loaded: {error:#}");
            Error::new(Kind::Open, Cause::DeniedByHost, message)
        })?;
        runtime::shared()?.spawn(watchdog::tick(linked.engine().weak()));
        Ok(Self { linked })
    }
}

/// A setting of which an instance has only one, whichever of its two accounts gives it.
fn shared<'a>(name: &str, own: Option<&'a str>, of_source: Option<&'a str>) -> Result<Option<&'a str>> {
    if own.zip(of_source).is_some_and(|(own, of_source)| own != of_source) {
        return Err(Error::invalid(format!("the two accounts differ in `{name}`; give both the same")));
    }
    Ok(own.or(of_source))
}

fn link(component: &Component) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    preopens::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    files::add_to_linker(&mut linker)?;
    linker.instantiate_pre(component)
}
