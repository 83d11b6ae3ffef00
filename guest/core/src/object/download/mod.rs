//! The download flow: checked ranges of one version, in parallel, and then the delete if it was asked for.
//!
//! The bytes go to the caller ([`in_order`]), to a file of their own ([`to_file`]), or to the end of one ([`append`]).

mod append;
mod in_order;
mod part;
mod range;
mod source;
mod stored_md5;
mod to_file;
mod with_time;

pub use in_order::Download;
pub(super) use range::Checksum;
pub use range::parse_content_range;
pub(super) use with_time::Listed;

use super::{Address, Location, Objects, Transfer, transfer::Meter};
use crate::{
    disk::Place,
    error::{Cause, Error, Kind, Result, refuse_given},
};
use append::Append;
use azconn_wit::{FetchedObject, GetObjectOptions};
use in_order::InOrder;
use std::rc::Rc;
use to_file::ToFile;

/// One object to be fetched.
pub(super) struct Get {
    objects: Objects,
    location: Location,
    /// The version, if a listing has given one. Otherwise it is the newest.
    etag: Option<String>,
    /// Its size, if a listing has given one. That only chooses the first request.
    listed_size: Option<u64>,
    offset: u64,
    limit: u64,
    delete: bool,
    ignore_md5: bool,
}

/// A call's result is copied several times on its way to the caller.
const MAX_IN_MEMORY: u64 = 64 << 20;

impl Objects {
    pub async fn get(&self, options: &GetObjectOptions) -> Result<FetchedObject> {
        if options.file.is_some() {
            let object = self.start_get(options)?.complete().await?;
            return Ok(FetchedObject { object, ..FetchedObject::default() });
        }
        let mut ranges = InOrder::open(&Get::without_file(self, options)?).await?;
        if ranges.source.length > MAX_IN_MEMORY {
            let message = "the object is over the 64 MiB that one call returns; give `file` or `limit`, or use `open-download`";
            return Err(Error::new(Kind::Read, Cause::TooLarge, message));
        }
        let mut bytes = Vec::with_capacity(ranges.source.length as usize);
        while let Some(chunk) = ranges.next().await? {
            bytes.extend_from_slice(&chunk);
        }
        let error = ranges.source.delete_if_asked().await.err().map(Into::into);
        Ok(FetchedObject { object: ranges.source.object.clone(), bytes: Some(bytes), error })
    }

    pub fn start_get(&self, options: &GetObjectOptions) -> Result<Transfer> {
        let get = Get::new(self, options)?;
        let path = options.file.as_ref();
        let path = path
            .ok_or_else(|| Error::invalid("a get in steps needs `file`; give one, or use `open-download`"))?;
        let place = Place::new(&*self.client.effects, path, Kind::Read)?;
        let (overwrite, meter) = (options.overwrite == Some(true), Rc::<Meter>::default());
        if options.append == Some(true) {
            refuse_given(&[("overwrite", overwrite)], "`append` keeps what the file holds")?;
            let append = Append::new(place, meter.clone())?;
            return Ok(Transfer::start(self, meter, None, async move { append.download(&get).await }));
        }
        let to_file = ToFile::new(place, overwrite, meter.clone())?;
        Ok(Transfer::start(self, meter, None, async move { to_file.download(&get).await }))
    }

    pub async fn open_download(&self, options: &GetObjectOptions) -> Result<Download> {
        let reason = "a download gives its content in chunks, and `get-object` writes a file";
        refuse_given(&[("file", options.file.is_some())], reason)?;
        Ok(Download::new(InOrder::open(&Get::without_file(self, options)?).await?))
    }
}

impl Get {
    fn new(objects: &Objects, options: &GetObjectOptions) -> Result<Self> {
        if options.delete == Some(true) {
            let given = [("offset", options.offset.is_some_and(|offset| offset > 0))];
            refuse_given(&given, "`delete` needs a copy of the whole object")?;
        }
        let address = Address {
            url: options.url.as_deref(),
            container: options.container.as_deref(),
            name: ("name", &options.name),
            service: options.service,
        };
        Ok(Self {
            objects: objects.clone(),
            location: address.resolve(&objects.client.settings)?.checked()?,
            etag: None,
            listed_size: None,
            offset: options.offset.unwrap_or(0),
            limit: options.limit.unwrap_or(u64::MAX),
            delete: options.delete == Some(true),
            ignore_md5: options.ignore_md5 == Some(true),
        })
    }

    fn without_file(objects: &Objects, options: &GetObjectOptions) -> Result<Self> {
        let given =
            [("overwrite", options.overwrite == Some(true)), ("append", options.append == Some(true))];
        refuse_given(&given, "no file is being written")?;
        Self::new(objects, options)
    }
}

fn changed(location: &Location) -> Error {
    changed_meanwhile().context(location.subject())
}

fn changed_meanwhile() -> Error {
    Error::new(
        Kind::Read,
        Cause::Changed,
        "the object changed as it was being read; run again for the new version",
    )
}
