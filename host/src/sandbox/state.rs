//! All that an instance can reach, as wasmtime's WASI wants it.

use super::{Doorbell, Grants, Sandbox, grants::CredentialFile};
use crate::network::Egress;
use azconn_wit::Result;
use wasmtime::{
    StoreLimits, StoreLimitsBuilder,
    component::{Resource, ResourceTable},
};
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    filesystem::{Descriptor, WasiFilesystemView},
    p2::bindings::filesystem::preopens,
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

/// Far more than the component's few thousand, and only 8 MiB.
const MAX_TABLE_ELEMENTS: usize = 1 << 20;

pub struct State {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    egress: Egress,
    table: ResourceTable,
    pub limits: StoreLimits,
    credential: Option<CredentialFile>,
}

impl State {
    pub fn new(egress: Egress, grants: Grants, sandbox: &Sandbox, doorbell: Doorbell) -> Result<Self> {
        // No environment, arguments, output streams or sockets.
        let mut wasi = WasiCtx::builder();
        wasi.stdin(doorbell).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        // The guest never runs on a thread of the network, so its file calls may block.
        wasi.allow_blocking_current_thread(true);
        grants.preopen(&mut wasi)?;
        let limits = StoreLimitsBuilder::new()
            .memory_size(sandbox.memory_limit)
            .memories(1)
            .table_elements(MAX_TABLE_ELEMENTS)
            .trap_on_grow_failure(true);
        Ok(Self {
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            egress,
            table: ResourceTable::new(),
            limits: limits.build(),
            credential: grants.credential,
        })
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        let mut preopens = preopens::Host::get_directories(&mut self.filesystem())?;
        if let Some(credential) = &self.credential
            && let Some(file) = credential.open()
        {
            preopens.push((self.table.push(file)?, credential.name.clone()));
        }
        Ok(preopens)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.egress }
    }
}
