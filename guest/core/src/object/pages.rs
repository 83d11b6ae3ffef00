//! Reading all that lies below a prefix, a page at a time. Only the blob endpoint lists metadata.

use super::{Location, Objects, adls, blob};
use crate::{
    error::{Cause, Error, Kind, Result},
    rest::{Reply, check_advances},
    time::Timestamp,
};
use azconn_wit::ObjectInfo;

pub struct Pages<'a> {
    objects: &'a Objects,
    prefix: &'a Location,
    /// Of the next page.
    pub marker: Option<String>,
    has_ended: bool,
}

/// Every name starts with the prefix.
#[derive(Default)]
pub struct Page {
    pub files: Vec<ObjectInfo>,
    /// ADLS directories, and the empty objects that stand for folders elsewhere.
    pub directories: Vec<ObjectInfo>,
    /// By the service's clock, or ours if it did not say.
    pub at: Timestamp,
}

impl<'a> Pages<'a> {
    pub fn new(objects: &'a Objects, prefix: &'a Location) -> Self {
        Self { objects, prefix, marker: None, has_ended: false }
    }

    pub async fn next(&mut self) -> Result<Option<Page>> {
        if self.has_ended {
            return Ok(None);
        }
        let (client, Location { container, name: prefix, .. }) = (&self.objects.client, self.prefix);
        let read = |reply: Reply| {
            let at = reply.date().unwrap_or_else(|| client.effects.wall_clock()).into();
            let mut page = Page { at, ..Page::default() };
            let next = blob::walk_list(&container.0, &reply.body, &mut |object, is_directory| {
                if !object.name.starts_with(prefix) || adls::is_temporary(&object.name) {
                    return;
                }
                // Some tools mark a folder by an empty object whose name ends in a slash.
                if is_directory || object.size == 0 && object.name.ends_with('/') {
                    page.directories.push(object);
                } else {
                    page.files.push(object);
                }
            })?;
            Ok((page, next))
        };
        let request = blob::list(container, prefix).optional_query("marker", self.marker.as_ref());
        let (page, next) = client.fetch(&request, read).await?;
        check_advances(&self.marker, &next)?;
        (self.has_ended, self.marker) = (next.is_none(), next);
        Ok(Some(page))
    }
}

/// A prefix that holds nothing was probably mistyped. A whole container may well be empty.
pub fn check_found(prefix: &Location, has_objects: bool) -> Result<()> {
    if has_objects || prefix.name.is_empty() {
        return Ok(());
    }
    let message = format!("there is no object below {:?}; check it against a listing", prefix.label());
    Err(Error::new(Kind::Read, Cause::NotFound, message))
}
