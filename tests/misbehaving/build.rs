//! Joins the real WIT types to the two functions that a host calls.

use azconn_wit::{TYPES, WIT};
use std::{env, error::Error, fs, path::Path};

const CONNECTOR: &str = "
interface connector {
  use types.{config, error};
  connect: func(config: config) -> result<connection, error>;
  resource connection;
}
interface concurrent";

fn main() -> Result<(), Box<dyn Error>> {
    let (types, _) = WIT.split_once("\ninterface connector").ok_or("the WIT has no connector")?;
    let (_, concurrent) = WIT.split_once("\ninterface concurrent").ok_or("the WIT has no concurrent")?;
    let wit = [types, CONNECTOR, concurrent].concat();
    let with: String = TYPES.iter().map(|(wit, rust)| format!("{wit:?}: azconn_wit::{rust},")).collect();
    let bindings = format!("wit_bindgen::generate!({{ inline: {wit:?}, with: {{ {with} }} }});");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("bindings.rs"), bindings)?)
}
