//! The two ways in which the component is compiled. `build.rs` shares this file, so that both sides agree.

use wasmtime::{Config, WasmFeatures};

/// Room to grow in place, well above the 64 MiB that a drain or a transfer needs.
const FRUGAL_RESERVATION: u64 = 256 << 20;
/// One WebAssembly page, which covers the offsets of nearly every load and store.
const FRUGAL_GUARD: u64 = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Variant {
    /// Reserves 4 GiB of addresses for each connection, in place of checking bounds.
    Fast,
    /// Checks bounds, so that it fits under `ulimit -v`, and runs on older processors.
    Frugal,
}

impl Variant {
    pub fn config(self) -> Config {
        let mut config = Config::new();
        config.epoch_interruption(true).generate_address_map(false).debug_symbols(false);
        // These follow wasmtime's Cargo features unless set, and an application may turn those on.
        let optional = WasmFeatures::GC_TYPES | WasmFeatures::EXCEPTIONS | WasmFeatures::THREADS;
        config.wasm_features(optional, false).concurrency_support(false);
        if let Self::Frugal = self {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(FRUGAL_RESERVATION)
                .memory_guard_size(FRUGAL_GUARD)
                // Sharing the initial memory takes a memory file, which `ulimit -f` also limits.
                .memory_init_cow(false);
        }
        config
    }
}
