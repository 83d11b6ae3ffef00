//! Builds the component, because `cargo install` runs no Makefile, and compiles it to machine code, so
//! that no run has to.

#[path = "src/sandbox/variant.rs"]
mod variant;

use std::{
    env,
    error::Error,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{self, Command},
};
use variant::Variant;
use wasmtime::Engine;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const GUEST_TARGET: &str = "wasm32-wasip2";
const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
/// What the outer build was told is meant for the host.
const HOST_VARIABLES: [&str; 5] = [
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
];

fn main() -> Result<()> {
    let source = Path::new(azconn_component::SOURCE_DIRECTORY);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // The outer build has its own target folder locked.
    let guest_directory = env::var_os("AZCONN_GUEST_TARGET_DIR").map_or(out.join("guest"), PathBuf::from);

    let component = build_component(source, &guest_directory)?;
    for (variant, name) in [(Variant::Fast, "fast.cwasm"), (Variant::Frugal, "frugal.cwasm")] {
        let code = match engine(variant) {
            Ok(engine) => compile(&engine, &component, &guest_directory.join(name))?,
            Err(error) => {
                println!(
                    "cargo::warning=the component will be compiled each time that it is loaded: {error}"
                );
                Vec::new()
            }
        };
        fs::write(out.join(name), code)?;
    }
    fs::write(out.join("azconn.wasm"), component)?;

    // In a package only the first is there, and the others never change.
    for path in [".", "../core/src", "../core/Cargo.toml", "../../wit"].map(|path| source.join(path)) {
        if path.exists() {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
    Ok(())
}

fn build_component(source: &Path, target_directory: &Path) -> Result<Vec<u8>> {
    ensure_target()?;
    let mut cargo = Command::new(env::var("CARGO")?);
    for name in HOST_VARIABLES {
        cargo.env_remove(name);
    }
    cargo
        .current_dir(source)
        .args(["rustc", "--release", "--crate-type", "cdylib", "--config", "wasm.toml", "--target-dir"])
        .arg(target_directory);
    if !cargo.status()?.success() {
        return Err("the component did not build".into());
    }
    Ok(fs::read(target_directory.join(GUEST_TARGET).join("release/azconn_component.wasm"))?)
}

fn ensure_target() -> Result<()> {
    let library = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", GUEST_TARGET])
        .output()?;
    if Path::new(String::from_utf8(library.stdout)?.trim()).exists() {
        return Ok(());
    }
    Err(format!("Rust's {GUEST_TARGET} target is missing; run: rustup target add {GUEST_TARGET}").into())
}

/// A compiler for the program's target, which assumes nothing from the processor that builds it.
fn engine(variant: Variant) -> Result<Engine> {
    let mut config = variant.config();
    config.target(&env::var("TARGET")?)?;
    // Only Windows needs these tables, and registering them slows every start.
    config.native_unwind_info(env::var_os("CARGO_CFG_WINDOWS").is_some());
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        let level = match variant {
            Variant::Fast => "x86-64-v3",
            Variant::Frugal => "x86-64-v2",
        };
        #[allow(unsafe_code)]
        // SAFETY: this engine runs nothing, and the one that loads the code checks the processor first.
        unsafe {
            config.cranelift_flag_enable(level)
        };
    }
    Ok(Engine::new(&config)?)
}

/// Compiles the component, unless another profile's build has left the same code in `kept`.
fn compile(engine: &Engine, component: &[u8], kept: &Path) -> Result<Vec<u8>> {
    let mut hasher = DefaultHasher::new();
    // Even empty code records wasmtime's version and all of its settings.
    (component, engine.precompile_component(EMPTY_COMPONENT)?).hash(&mut hasher);
    let stamp = hasher.finish().to_le_bytes();
    if let Some(code) = fs::read(kept).unwrap_or_default().strip_prefix(&stamp) {
        return Ok(code.to_vec());
    }
    let code = engine.precompile_component(component)?;
    let part = kept.with_extension(process::id().to_string());
    fs::write(&part, [&stamp, &code[..]].concat())?;
    fs::rename(part, kept)?;
    Ok(code)
}
