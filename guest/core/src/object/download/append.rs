//! Adding an object to the end of a file, as a shell's redirection does.

use super::{Get, in_order::InOrder};
use crate::{
    disk::{Lock, Place},
    effects::{DiskError, DiskResult, File, Open},
    error::{Error, Kind, Result},
    object::{Objects, crc64::Crc64, transfer::Meter},
};
use azconn_wit::ObjectInfo;
use std::{ops::Range, rc::Rc};

pub struct Append {
    place: Place,
    file: Rc<dyn File>,
    meter: Rc<Meter>,
    _lock: Lock,
}

impl Append {
    pub fn new(place: Place, meter: Rc<Meter>) -> Result<Self> {
        let open = || {
            // Opening would create a file that is missing.
            if place.stat()?.is_directory() {
                return Err(DiskError::IsDirectory);
            }
            Ok((Lock::take(&place)?, place.open(Open::Write)?))
        };
        let (_lock, file) = open().map_err(|error| place.error(Kind::Read, error))?;
        Ok(Self { place, file, meter, _lock })
    }

    pub async fn download(&self, get: &Get) -> Result<ObjectInfo> {
        let mut ranges = InOrder::open(get).await?;
        let source = ranges.source.clone();
        self.meter.total.set(Some(source.length));
        let start = self.file.stat().map_err(|error| self.error(error))?.size;
        let mut crc = source.is_to_be_deleted().then(Crc64::default);
        while let Some(chunk) = ranges.next().await? {
            self.file.append(&chunk).map_err(|error| self.error(error))?;
            if let Some(crc) = &mut crc {
                crc.update(&chunk);
            }
            self.meter.add(chunk.len() as u64);
        }
        self.file.sync().map_err(|error| self.error(error))?;
        if let Some(crc) = crc {
            let checked =
                self.check_only_copy(&get.objects, start..start + source.length, crc.finish()).await;
            checked.map_err(|error| self.error(error))?;
        }
        self.place.check_holds(&*self.file).map_err(|error| self.error(error))?;
        source.delete_if_asked().await?;
        Ok(source.object.clone())
    }

    /// Others have this file open too. Before it becomes the only copy, it must hold the object and then end.
    async fn check_only_copy(&self, objects: &Objects, range: Range<u64>, expected: u64) -> DiskResult<()> {
        let mut crc = Crc64::default();
        objects.scan(&*self.file, range.clone(), |chunk| crc.update(chunk)).await?;
        if crc.finish() != expected || self.file.stat()?.size != range.end {
            return Err(DiskError::Replaced);
        }
        // The shell may only just have created it.
        self.place.sync_name()
    }

    fn error(&self, error: DiskError) -> Error {
        self.place.error(Kind::Read, error)
    }
}
