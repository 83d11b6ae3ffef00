//! The component that `build.rs` put in this program, as machine code and as WebAssembly.

use super::variant::Variant;
use crate::sys;
use wasmtime::{Engine, component::Component};

/// Starts on a page, so that its code can run where it lies.
#[cfg_attr(target_arch = "x86_64", repr(C, align(4096)))]
#[cfg_attr(not(target_arch = "x86_64"), repr(C, align(65536)))]
struct Paged<Bytes: ?Sized>(Bytes);

static FAST: &Paged<[u8]> = &Paged(*include_bytes!(concat!(env!("OUT_DIR"), "/fast.cwasm")));
static FRUGAL: &Paged<[u8]> = &Paged(*include_bytes!(concat!(env!("OUT_DIR"), "/frugal.cwasm")));
static WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/azconn.wasm"));

/// The variants that fit this process's limits, best first.
fn usable_variants() -> &'static [Variant] {
    if sys::has_tight_limits() { &[Variant::Frugal] } else { &[Variant::Fast, Variant::Frugal] }
}

/// Compiles only if this processor can run none of the embedded code.
pub fn load() -> wasmtime::Result<Component> {
    for &variant in usable_variants() {
        match load_code(variant) {
            Ok(component) => return Ok(component),
            Err(error) => tracing::info!("the {variant:?} machine code cannot run here: {error:#}"),
        }
    }
    tracing::info!("compiling the component");
    compile(WASM)
}

/// Compiles any build of the component for this processor.
pub fn compile(wasm: &[u8]) -> wasmtime::Result<Component> {
    Component::new(&Engine::new(&usable_variants()[0].config())?, wasm)
}

#[allow(unsafe_code)]
fn load_code(variant: Variant) -> wasmtime::Result<Component> {
    let code = match variant {
        Variant::Fast => &FAST.0,
        Variant::Frugal => &FRUGAL.0,
    };
    if let Some(in_place) = sys::code_in_place() {
        let engine = Engine::new(variant.config().with_custom_code_memory(Some(in_place)))?;
        // SAFETY: `build.rs` had wasmtime make these bytes, which last for ever and are never written.
        if let Ok(component) = unsafe { Component::deserialize_raw(&engine, code.into()) } {
            return Ok(component);
        }
    }
    let engine = Engine::new(&variant.config())?;
    // SAFETY: `build.rs` had wasmtime make these bytes.
    unsafe { Component::deserialize(&engine, code) }
}
