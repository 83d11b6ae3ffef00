//! Objects: blobs, and the files of ADLS Gen2.
//!
//! [`blob`], [`adls`], [`batch`] and [`resume`] are formats, with no I/O. Over them lie one upload
//! flow, whose protocols are in `upload/staging`, and one download flow with three destinations.
//!
//! Each flow is a plain async function, `Put::store` or `ToFile::download`, that shares the
//! connection's limiter and budget with any number of others. A `Transfer` runs one as a task.

pub mod adls;
pub mod batch;
pub mod blob;
mod change;
mod cleanup;
pub mod crc64;
mod download;
mod level;
mod link;
mod listing;
mod location;
mod pages;
mod properties;
mod removal;
pub mod resume;
mod transfer;
pub(crate) mod tree;
mod upload;

pub(crate) use download::Download;
pub use download::parse_content_range;
pub(crate) use transfer::Transfer;
pub(crate) use tree::FolderTransfer;
pub(crate) use upload::Upload;
pub use upload::block_size;

use crate::{
    client::{Client, Failure},
    disk,
    effects::{DiskResult, File},
    error::{Cause, Code, Error, Kind, Result, refuse_given},
    rest::{Api, Lane, Reply},
};
use azconn_wit::{ObjectAddress, ObjectInfo, Service};
use base64::prelude::*;
use cleanup::Ledger;
use download::Checksum;
use location::{Address, Container, Location};
use md5::{Digest, Md5};
use std::{
    cell::{Cell, RefCell},
    ops::Range,
    rc::Rc,
};
use upload::Route;

/// A long read of a file lets the connection's other work in after this many bytes.
const BYTES_PER_PAUSE: u64 = 16 << 20;

/// A connection's object operations.
#[derive(Clone)]
pub(crate) struct Objects {
    client: Rc<Client>,
    ledger: Rc<RefCell<Ledger>>,
    /// What the endpoint has been seen to give for a range.
    checksum: Rc<Cell<Option<Checksum>>>,
    /// Which endpoint has been seen to take ADLS files.
    route: Rc<Cell<Route>>,
}

impl Objects {
    pub fn new(client: Rc<Client>) -> Self {
        Self { client, ledger: Rc::default(), checksum: Rc::default(), route: Rc::default() }
    }

    pub fn client(&self) -> &Rc<Client> {
        &self.client
    }

    pub async fn stat(&self, address: &ObjectAddress) -> Result<ObjectInfo> {
        refuse_given(
            &[("with-snapshots", address.with_snapshots == Some(true))],
            "only a delete takes snapshots",
        )?;
        let location = self.locate(address)?;
        let etag = self.pin(&location, address.etag.as_deref(), Kind::Read).await?;
        self.head(&location, etag.as_deref()).await
    }

    pub async fn delete(&self, address: &ObjectAddress) -> Result<()> {
        let location = self.locate(address)?;
        let etag = self.pin(&location, address.etag.as_deref(), Kind::Delete).await?;
        self.remove(&location, etag.as_deref(), address.with_snapshots == Some(true)).await
    }

    /// An ADLS file system is a container, so this and the next serve both APIs.
    pub async fn create_container(&self, name: &str) -> Result<()> {
        let request = blob::container(&self.container(name)?, "PUT", Kind::Write).expect(&[201]);
        match self.client.send(&request).await {
            Err(failure) if failure.error.code() != Code::ContainerAlreadyExists => Err(failure.error),
            _ => Ok(()),
        }
    }

    pub async fn delete_container(&self, name: &str) -> Result<()> {
        let request = blob::container(&self.container(name)?, "DELETE", Kind::Delete).expect(&[202]);
        self.client.delete(&request).await
    }

    async fn head(&self, location: &Location, etag: Option<&str>) -> Result<ObjectInfo> {
        Ok(self.head_with_reply(location, etag).await?.0)
    }

    /// Both APIs are read through the blob endpoint, as Microsoft's SDKs do: only it gives range checksums.
    async fn head_with_reply(&self, location: &Location, etag: Option<&str>) -> Result<(ObjectInfo, Reply)> {
        let request = location.request(Api::Blob, "HEAD", Kind::Read).optional_header("if-match", etag);
        let parse = |reply: Reply| {
            let size = reply.number("content-length")?;
            Ok((blob::parse_properties(&location.container.0, &location.name, size, &reply)?, reply))
        };
        Ok(self.client.fetch(&request, parse).await?)
    }

    async fn remove(&self, location: &Location, etag: Option<&str>, with_snapshots: bool) -> Result<()> {
        // The dfs API knows neither snapshots nor odd names.
        let request = if with_snapshots || location.oddity().is_some() {
            Location { service: Service::Blob, ..location.clone() }.delete_request()
        } else {
            location.delete_request()
        };
        let request = request
            .optional_header("if-match", etag)
            .optional_header("x-ms-delete-snapshots", with_snapshots.then_some("include"))
            .paced(Lane::Small, 1);
        if let Err(Failure { mut error, may_have_applied }) = self.client.send(&request).await {
            // Azurite says "changed" of an object that is gone.
            if error.cause == Cause::Changed
                && let Err(gone) = self.head(location, None).await
                && gone.cause == Cause::NotFound
            {
                error = gone.during(Kind::Delete);
            }
            // Our own unanswered attempt may be why it is gone.
            if error.cause != Cause::NotFound || !may_have_applied {
                return Err(error);
            }
        }
        self.ledger.borrow_mut().uploaded.remove(location);
        Ok(())
    }

    /// The ETag that a call on an existing object must carry, if any.
    ///
    /// Azure may take an odd name for another, such as `a.` for `a`. So the name must be in a
    /// listing, and the call is tied to the version that is listed.
    async fn pin(&self, location: &Location, given: Option<&str>, kind: Kind) -> Result<Option<String>> {
        if let Some(etag) = given {
            if etag.is_empty() || !etag.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::invalid("`etag` is malformed; give it as a stat or listing showed it"));
            }
            return Ok(Some(blob::quoted(etag)));
        }
        let Some(oddity) = location.oddity() else { return Ok(None) };
        match self.find_listed(location).await.map_err(|error| error.during(kind)) {
            Ok(object) => Ok(Some(object.etag)),
            Err(error) if error.cause != Cause::NotAuthorised => Err(error),
            // Reading a near namesake destroys nothing.
            Err(_) if kind == Kind::Read && !location.may_lead_elsewhere() => Ok(None),
            Err(error) => Err(error.context(format!(
                "the name {:?} {oddity}, so it needs its `etag` or a listing that shows it",
                location.name
            ))),
        }
    }

    /// As [`disk::scan`], for a range that may be long.
    async fn scan(
        &self,
        file: &dyn File,
        range: Range<u64>,
        mut visit: impl FnMut(&[u8]),
    ) -> DiskResult<u64> {
        let mut offset = range.start;
        while offset < range.end {
            // At multiples, so that many short ranges in a row pause too.
            let end = range.end.min((offset + 1).next_multiple_of(BYTES_PER_PAUSE));
            offset += disk::scan(file, offset, end - offset, &mut visit)?;
            if offset < end {
                break;
            }
            if offset.is_multiple_of(BYTES_PER_PAUSE) {
                self.client.yield_now().await;
            }
        }
        Ok(offset - range.start)
    }

    /// The MD5 of a file's first bytes, as Azure writes one.
    async fn md5_of(&self, file: &dyn File, length: u64) -> DiskResult<String> {
        let mut md5 = Md5::new();
        self.scan(file, 0..length, |chunk| md5.update(chunk)).await?;
        Ok(BASE64_STANDARD.encode(md5.finalize()))
    }

    fn container(&self, name: &str) -> Result<Container> {
        Container::new(name, &self.client.settings)
    }

    fn locate(&self, address: &ObjectAddress) -> Result<Location> {
        let address = Address {
            url: address.url.as_deref(),
            container: address.container.as_deref(),
            name: ("name", &address.name),
            service: address.service,
        };
        address.resolve(&self.client.settings)?.checked()
    }
}
