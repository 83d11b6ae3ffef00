//! Hands the WIT to wit-bindgen from its crate, since a path would not survive packaging.

use azconn_wit::{TYPES, WIT};
use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let own_type = |(wit, rust): &(_, _)| format!("{wit:?}: azconn_wit::{rust},");
    let with: String = TYPES.iter().map(own_type).collect();
    let bindings = format!("wit_bindgen::generate!({{ inline: {WIT:?}, with: {{ {with} }} }});");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("bindings.rs"), bindings)?)
}
