//! `blob list` and `blob stat`.

use crate::{
    args::{FormatArg, OutputFormat},
    io::listing::{self, Listing, Row},
};
use anyhow::Result;
use azconn::{Connection, ListOptions, ObjectAddress, ObjectInfo};
use indicatif::{HumanBytes, HumanCount};

/// The name goes last, being of any length.
const TABLE_COLUMNS: &[&str] = &["size", "last_modified", "name"];
const ALL_COLUMNS: &[&str] = &[
    "container",
    "name",
    "size",
    "etag",
    "last_modified",
    "content_type",
    "content_encoding",
    "content_md5",
    "blob_type",
    "tier",
    "lease_state",
];

pub fn list(connection: &Connection, prefix: ObjectAddress, format: FormatArg) -> Result<()> {
    let ObjectAddress { container, name, service, .. } = prefix;
    let mut options = ListOptions { container, prefix: Some(name), service, ..ListOptions::default() };
    let format = listing::format_or_default(format.format);
    let columns = if format == OutputFormat::Table { TABLE_COLUMNS } else { ALL_COLUMNS };
    let mut page = connection.list_objects(&options)?;
    let listing = Listing::start(format, columns)?;
    loop {
        listing.page(&page.objects, |object| row(object, columns))?;
        if page.next.is_none() {
            return Ok(());
        }
        options.marker = page.next;
        page = connection.list_objects(&options)?;
    }
}

pub fn stat(object: &ObjectInfo, format: FormatArg) -> Result<()> {
    let format = listing::format_or_default(format.format);
    if format != OutputFormat::Table {
        let listing = Listing::start(format, ALL_COLUMNS)?;
        return listing.page(std::slice::from_ref(object), |object| row(object, ALL_COLUMNS));
    }
    let mut rows: Vec<Row> = Vec::new();
    for (column, value) in ALL_COLUMNS.iter().zip(row(object, ALL_COLUMNS)) {
        let value = match *column {
            "size" => format!("{} ({} bytes)", HumanBytes(object.size), HumanCount(object.size)).into(),
            _ if value.is_empty() => "-".into(),
            _ => value,
        };
        rows.push(vec![(*column).into(), value]);
    }
    for (name, value) in &object.metadata {
        rows.push(vec!["metadata".into(), format!("{name}={value}").into()]);
    }
    listing::table(&[], rows.into_iter(), None)
}

fn row<'a>(object: &'a ObjectInfo, columns: &[&str]) -> Row<'a> {
    let cell = |column: &&str| {
        let text = match *column {
            "size" => return object.size.to_string().into(),
            "container" => Some(&object.container),
            "name" => Some(&object.name),
            "etag" => Some(&object.etag),
            "last_modified" => object.last_modified.as_ref(),
            "content_type" => object.content_type.as_ref(),
            "content_encoding" => object.content_encoding.as_ref(),
            "content_md5" => object.content_md5.as_ref(),
            "blob_type" => object.blob_type.as_ref(),
            "tier" => object.tier.as_ref(),
            "lease_state" => object.lease_state.as_ref(),
            _ => None,
        };
        text.map_or("", String::as_str).into()
    };
    columns.iter().map(cell).collect()
}
