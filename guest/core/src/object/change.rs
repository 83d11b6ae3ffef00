//! Changing an object's content type, metadata and tier.
//!
//! Azure's calls replace all the properties, or all the metadata. So each sends back what it does
//! not change, and holds only for the version that this was read from.

use super::{
    Location, Objects, blob,
    properties::{CONTENT_HEADERS, checked_content_type, checked_metadata, tier_name},
};
use crate::{
    client::Failure,
    error::{Cause, Error, Kind, Result, refuse_given},
    rest::{Api, Reply, Request},
};
use azconn_wit::{ObjectAddress, ObjectChanges, ObjectInfo};

const METADATA_HEADER: &str = "x-ms-meta-";
/// With these a SAS makes Azure answer with other properties than the stored ones.
const SAS_OVERRIDES: [&str; 5] = ["rscc", "rscd", "rsce", "rscl", "rsct"];

impl Objects {
    pub async fn change(&self, address: &ObjectAddress, changes: &ObjectChanges) -> Result<ObjectInfo> {
        let snapshots = [("with-snapshots", address.with_snapshots == Some(true))];
        refuse_given(&snapshots, "only a delete takes snapshots")?;
        let content_type = changes.content_type.as_deref().map(checked_content_type).transpose()?;
        let metadata = checked_metadata(changes.metadata.as_deref().unwrap_or_default())?;
        if content_type.is_none() && metadata.is_empty() && changes.tier.is_none() {
            return Err(Error::invalid("there is nothing to set; give `tier`, `content-type` or `metadata`"));
        }
        if let Some(sas) = self.client.settings.credential.sas()
            && SAS_OVERRIDES.iter().any(|name| sas.get(name).is_some())
        {
            let reason = "this SAS hides the stored properties behind its own, so they could not be kept";
            refuse_given(&[("content-type", content_type.is_some())], reason)?;
        }
        let location = self.locate(address)?;
        let etag = self.pin(&location, address.etag.as_deref(), Kind::Write).await?;
        let (object, stored) = self.head_with_reply(&location, etag.as_deref()).await?;

        let mut requests = Vec::new();
        if let Some(content_type) = content_type {
            requests.push(set_content_type(&location, &stored, &content_type));
        }
        if !metadata.is_empty() {
            requests.push(set_metadata(&location, &stored, metadata));
        }
        let (mut etag, mut is_begun) = (object.etag, false);
        let partly =
            |error: Error, is_begun| if is_begun { error.context("only a part was set") } else { error };
        for request in requests {
            etag = self.change_version(request, &etag).await.map_err(|error| partly(error, is_begun))?;
            is_begun = true;
        }
        // Last, since an archived object takes no other change. This call has no conditions, and clears nothing.
        if let Some(tier) = changes.tier {
            let request = set(&location, "tier").header("x-ms-access-tier", tier_name(tier));
            let sent = self.client.send(&request.expect(&[200, 202])).await;
            sent.map_err(|failure| partly(failure.error, is_begun))?;
        }
        self.head(&location, None).await
    }

    /// Gives the new ETag.
    async fn change_version(&self, request: Request, etag: &str) -> Result<String> {
        let request = request.header("if-match", etag);
        match self.client.fetch(&request, |reply| blob::etag(&reply)).await {
            Err(Failure { mut error, may_have_applied: true }) if error.cause == Cause::Changed => {
                error.message = "a reply was lost, so the change may have been made; run it again".to_owned();
                Err(error.because(Cause::OutcomeUnknown).context(&request.subject))
            }
            changed => Ok(changed?),
        }
    }
}

fn set(location: &Location, what: &str) -> Request {
    location.request(Api::Blob, "PUT", Kind::Write).query("comp", what)
}

fn set_content_type(location: &Location, stored: &Reply, content_type: &str) -> Request {
    let mut request = set(location, "properties")
        .header("x-ms-blob-content-type", content_type)
        .optional_header("x-ms-blob-content-md5", stored.header("content-md5"));
    for (read_as, written_as) in CONTENT_HEADERS {
        request = request.optional_header(written_as, stored.header(read_as));
    }
    request
}

/// An empty value removes its entry.
fn set_metadata(location: &Location, stored: &Reply, changes: Vec<(String, String)>) -> Request {
    let mut request = set(location, "metadata");
    for (header, value) in &stored.headers {
        let header = header.to_ascii_lowercase();
        let name = header.strip_prefix(METADATA_HEADER);
        if name.is_some_and(|name| changes.iter().all(|(changed, _)| changed != name)) {
            request.headers.push((header, value.clone()));
        }
    }
    for (name, value) in changes.into_iter().filter(|(_, value)| !value.is_empty()) {
        request = request.header(format!("{METADATA_HEADER}{name}"), value);
    }
    request
}
