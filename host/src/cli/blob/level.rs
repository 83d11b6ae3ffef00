//! `blob list --one-level`.

use crate::{
    args::FormatArg,
    io::{
        listing::{self, Listing, Row},
        report,
    },
};
use anyhow::Result;
use azconn::{Connection, FolderTotal, LevelPage, ListOptions, ObjectAddress};
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use serde_json::json;

const COLUMNS: &[&str] = &["kind", "objects", "size", "last_modified", "name"];

#[derive(Serialize)]
struct Entry {
    kind: &'static str,
    name: String,
    objects: u64,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
}

pub fn list(connection: &Connection, prefix: ObjectAddress, format: FormatArg) -> Result<()> {
    let ObjectAddress { container, name, service, .. } = prefix;
    let mut options = ListOptions { container, prefix: Some(name), service, ..ListOptions::default() };
    let mut page = connection.list_level(&options)?;
    let listing = Listing::start(listing::format_or_default(format.format), COLUMNS)?;
    let (mut objects, mut size) = (0, 0u64);
    loop {
        options.marker = page.next.take();
        let entries = entries(page);
        listing.page(&entries, row)?;
        for entry in entries {
            (objects, size) = (objects + entry.objects, size.saturating_add(entry.size));
        }
        if options.marker.is_none() {
            break;
        }
        page = connection.list_level(&options)?;
    }
    report::summary(
        format_args!("{} objects: {}", HumanCount(objects), HumanBytes(size)),
        &json!({ "objects": objects, "size": size }),
    );
    Ok(())
}

fn entries(page: LevelPage) -> Vec<Entry> {
    let folders = page.folders.into_iter().map(|FolderTotal { name, objects, size }| Entry {
        kind: "folder",
        name,
        objects,
        size,
        last_modified: None,
    });
    let objects = page.objects.into_iter().map(|object| Entry {
        kind: "object",
        name: object.name,
        objects: 1,
        size: object.size,
        last_modified: object.last_modified,
    });
    let mut entries = Vec::from_iter(folders.chain(objects));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

fn row(entry: &Entry) -> Row<'_> {
    vec![
        entry.kind.into(),
        entry.objects.to_string().into(),
        entry.size.to_string().into(),
        entry.last_modified.as_deref().unwrap_or_default().into(),
        entry.name.as_str().into(),
    ]
}
