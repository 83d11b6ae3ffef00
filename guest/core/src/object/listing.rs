//! Listing objects and containers.

use super::{Address, Location, Objects, adls, blob};
use crate::{
    error::{Cause, Code, Error, Kind, Result},
    rest::{Api, Reply, check_advances},
};
use azconn_wit::{ListOptions, NamePage, ObjectInfo, ObjectPage, Service};

impl Objects {
    pub async fn list(&self, options: &ListOptions) -> Result<ObjectPage> {
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("prefix", options.prefix.as_deref().unwrap_or_default()),
            service: options.service,
        };
        let prefix = address.resolve(&self.client.settings)?;
        // The dfs API lists a directory, and cannot filter by part of a name.
        let is_directory = prefix.name.is_empty() || prefix.name.ends_with('/');
        let mut page = match prefix.service {
            Service::Adls if is_directory => self.list_directory(&prefix, options.marker.as_ref()).await?,
            _ => self.list_blobs(&prefix, options.marker.as_ref()).await?,
        };
        // Asked for a directory, the dfs API also gives a file of that name.
        page.objects
            .retain(|object| object.name.starts_with(&prefix.name) && !adls::is_temporary(&object.name));
        check_advances(&options.marker, &page.next).map(|()| page)
    }

    pub async fn list_containers(&self, marker: Option<String>) -> Result<NamePage> {
        self.client.list_account(Api::Blob, marker).await
    }

    /// The object or directory marker that has exactly this name.
    pub(super) async fn find_listed(&self, location: &Location) -> Result<ObjectInfo> {
        let read_first = |reply: Reply| {
            let mut first = None;
            let next = blob::walk_list(&location.container.0, &reply.body, &mut |object, _| {
                first.get_or_insert(object);
            })?;
            Ok((first, next))
        };
        let mut marker = None;
        loop {
            // A name comes before all the others that start with it.
            let request = blob::list(&location.container, &location.name).query("maxresults", 1);
            match self.client.fetch(&request.optional_query("marker", marker.as_ref()), read_first).await? {
                (Some(object), _) if object.name == location.name => return Ok(object),
                (None, next @ Some(_)) => marker = check_advances(&marker, &next).map(|()| next)?,
                _ => break,
            }
        }
        let mut error = Error::new(
            Kind::Read,
            Cause::NotFound,
            "no object has exactly this name; check it against a listing",
        );
        error.code = Some(format!("{:?}", Code::BlobNotFound));
        Err(error.context(location.subject()))
    }

    async fn list_blobs(&self, prefix: &Location, marker: Option<&String>) -> Result<ObjectPage> {
        let request = blob::list(&prefix.container, &prefix.name).optional_query("marker", marker);
        Ok(self.client.fetch(&request, |reply| blob::parse_list(&prefix.container.0, &reply.body)).await?)
    }

    async fn list_directory(&self, prefix: &Location, marker: Option<&String>) -> Result<ObjectPage> {
        let request = adls::list(&prefix.container, prefix.name.trim_end_matches('/'), marker);
        match self.client.fetch(&request, |reply| adls::parse_list(&prefix.container.0, &reply)).await {
            Err(failure) if failure.error.code() == Code::PathNotFound => Ok(ObjectPage::default()),
            page => Ok(page?),
        }
    }
}
