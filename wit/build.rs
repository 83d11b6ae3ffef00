//! Turns the types of `storage.wit` into Rust, once, for the guest, the host and JSON.
//!
//! The stock generators each make their own copy of these types, with no
//! `Default`, no control over JSON names, and a `Debug` that prints secrets.

use heck::{ToSnakeCase, ToUpperCamelCase};
use std::{env, error::Error, fmt::Write, fs, path::Path};
use wit_parser::{Docs, Enum, Record, Resolve, Type, TypeDefKind, Variant};

const WASMTIME: &str = r#"#[cfg_attr(feature = "wasmtime", derive(wasmtime::component::ComponentType, wasmtime::component::Lift, wasmtime::component::Lower))]"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=storage.wit");
    let mut resolve = Resolve::new();
    let package = resolve.push_file("storage.wit")?;
    let package = &resolve.packages[package];
    let version = package.name.version.as_ref().ok_or("no package version")?;
    let mut out = format!("/// The version of the WIT package.\npub const VERSION: &str = \"{version}\";\n");

    let mut names = Vec::new();
    for interface in ["types", "concurrent"] {
        for (wit_name, id) in &resolve.interfaces[package.interfaces[interface]].types {
            let name = wit_name.to_upper_camel_case();
            let definition = &resolve.types[*id];
            // A `use` of another interface's type.
            if matches!(definition.kind, TypeDefKind::Type(Type::Id(_))) {
                continue;
            }
            out += &docs(&definition.docs, &format!("The WIT's `{wit_name}`."));
            match &definition.kind {
                TypeDefKind::Record(record) => write_record(&mut out, &resolve, &name, record)?,
                TypeDefKind::Enum(cases) => write_enum(&mut out, &name, cases)?,
                TypeDefKind::Variant(cases) => write_variant(&mut out, &resolve, &name, cases)?,
                TypeDefKind::Type(alias) => {
                    writeln!(out, "pub type {name} = {};", rust_type(&resolve, alias))?
                }
                other => return Err(format!("{name}: {} is not supported", other.as_str()).into()),
            }
            names.push((format!("azconn:storage/{interface}@{version}/{wit_name}"), name));
        }
    }
    writeln!(
        out,
        "/// Each type's full name in WIT, and its name in Rust.\npub const TYPES: &[(&str, &str)] = &{names:?};"
    )?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("types.rs"), out)?)
}

fn write_record(out: &mut String, resolve: &Resolve, name: &str, record: &Record) -> std::fmt::Result {
    let mut fields = String::new();
    let mut json_names = Vec::new();
    let mut shown = String::new();
    for field in &record.fields {
        let rust = rust_type(resolve, &field.ty);
        let rust_name = field.name.to_snake_case();
        let is_bytes = rust.contains("Vec<u8>");
        let json_name = if is_bytes { "base64".to_owned() } else { rust_name.clone() };
        fields += &docs(&field.docs, &format!("The WIT's `{}`.", field.name));
        fields += &component(&format!("name = {:?}", field.name));
        writeln!(fields, "#[serde(rename = {json_name:?})]")?;
        if rust.starts_with("Option") {
            fields += "#[serde(default, skip_serializing_if = \"Option::is_none\")]\n";
        }
        if is_bytes {
            fields += "#[serde(with = \"json::bytes\")]\n";
        } else if rust.contains("Vec<(String, String)>") {
            fields += "#[serde(with = \"json::pairs\")]\n";
        } else if rust == "Vec<(String, u64)>" {
            fields += "#[serde(default, skip_serializing_if = \"Vec::is_empty\", with = \"json::counts\")]\n";
        }
        writeln!(fields, "pub {rust_name}: {rust},")?;
        json_names.push(json_name);
        if !rust.contains("Secret") {
            write!(shown, ".field({rust_name:?}, &self.{rust_name})")?;
        }
    }
    writeln!(
        out,
        "#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)] {WASMTIME} {kind}
        pub struct {name} {{ {fields} }}
        impl Record for {name} {{ const FIELDS: &[&str] = &{json_names:?}; }}",
        kind = component("record"),
    )?;
    // Any text of a configuration could be a secret that was pasted in the wrong place.
    let finish = if name == "Config" { ".finish_non_exhaustive()".to_owned() } else { shown + ".finish()" };
    writeln!(
        out,
        "impl std::fmt::Debug for {name} {{
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {{ f.debug_struct({name:?}){finish} }}
        }}"
    )
}

fn write_variant(out: &mut String, resolve: &Resolve, name: &str, definition: &Variant) -> std::fmt::Result {
    let (mut cases, mut conversions) = (String::new(), String::new());
    for case in &definition.cases {
        let variant = case.name.to_upper_camel_case();
        let payload = case.ty.as_ref().map(|ty| rust_type(resolve, ty));
        cases += &docs(&case.docs, &format!("The WIT's `{}`.", case.name));
        cases += &component(&format!("name = {:?}", case.name));
        match payload {
            Some(payload) => {
                writeln!(cases, "{variant}({payload}),")?;
                writeln!(conversions, "answer!({variant}, {payload});")?;
            }
            None => writeln!(cases, "{variant},")?,
        }
    }
    let derives = match name {
        // A call may hold a token, so it has no `Debug`.
        "Call" => "#[derive(Clone)]",
        _ => "#[derive(Clone, Debug, PartialEq, serde::Serialize)] #[serde(rename_all = \"snake_case\")]",
    };
    writeln!(
        out,
        "{derives} {WASMTIME} {kind} #[allow(clippy::large_enum_variant)] pub enum {name} {{ {cases} }}",
        kind = component("variant"),
    )?;
    if name == "Answer" {
        *out += &conversions;
    }
    Ok(())
}

fn write_enum(out: &mut String, name: &str, definition: &Enum) -> std::fmt::Result {
    let (mut cases, mut all, mut names) = (String::new(), String::new(), Vec::new());
    for case in &definition.cases {
        let variant = case.name.to_upper_camel_case();
        let default = if names.is_empty() { "#[default]" } else { "" };
        let wit_name = component(&format!("name = {:?}", case.name));
        let docs = docs(&case.docs, &format!("The WIT's `{}`.", case.name));
        writeln!(cases, "{docs} {default} {wit_name} {variant},")?;
        write!(all, "Self::{variant},")?;
        names.push(&case.name);
    }
    writeln!(
        out,
        "#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)] {WASMTIME} {kind}
        pub enum {name} {{ {cases} }}
        enumeration!({name}, [{all}], {names:?});",
        kind = component("enum"),
    )
}

fn rust_type(resolve: &Resolve, ty: &Type) -> String {
    let Type::Id(id) = ty else {
        return match ty {
            Type::String => "String".to_owned(),
            primitive => format!("{primitive:?}").to_lowercase().replace('s', "i"),
        };
    };
    let definition = &resolve.types[*id];
    match (&definition.name, &definition.kind) {
        (Some(name), _) => name.to_upper_camel_case(),
        (_, TypeDefKind::Option(inner)) => format!("Option<{}>", rust_type(resolve, inner)),
        (_, TypeDefKind::List(inner)) => format!("Vec<{}>", rust_type(resolve, inner)),
        (_, TypeDefKind::Tuple(tuple)) => {
            let parts: Vec<_> = tuple.types.iter().map(|part| rust_type(resolve, part)).collect();
            format!("({})", parts.join(", "))
        }
        (_, other) => panic!("{} is not supported in the types interface", other.as_str()),
    }
}

fn component(attribute: &str) -> String {
    format!("#[cfg_attr(feature = \"wasmtime\", component({attribute}))] ")
}

fn docs(docs: &Docs, otherwise: &str) -> String {
    let lines = docs.contents.iter().flat_map(|text| text.lines());
    // The parser also hands over the plain comments that title the file's sections.
    let text: String =
        lines.filter(|line| !line.contains("----")).map(|line| format!("/// {line}\n")).collect();
    if text.is_empty() { format!("/// {otherwise}\n") } else { text }
}
