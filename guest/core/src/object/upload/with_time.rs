//! Putting one file of a folder, with what a later sync compares.

use super::{
    Put,
    content::{Bytes, Content},
    file,
};
use crate::{
    disk::Place,
    effects::{DiskResult, File, Open, Stat},
    error::{Kind, Result},
    object::{
        Objects,
        transfer::Meter,
        tree::{SMALL_FILE, mtime},
    },
};
use azconn_wit::PutOptions;
use std::rc::Rc;

impl Objects {
    /// Stores the file with its modification time and, if asked, its MD5. Gives its size.
    pub(in crate::object) async fn put_with_time(
        &self,
        mut options: PutOptions,
        place: Place,
        with_md5: bool,
        meter: Rc<Meter>,
    ) -> Result<u64> {
        let disk_error = |error| place.error(Kind::Write, error);
        let file = place.open(Open::Read).map_err(disk_error)?;
        // The content fails if the file changes from here on, so the time and the hash are those of what is stored.
        let at_start = file.stat().map_err(disk_error)?;
        let md5 =
            if with_md5 { Some(self.md5_of(&*file, at_start.size).await.map_err(disk_error)?) } else { None };
        let content: Rc<dyn Content> = match read_if_small(&*file, &at_start).map_err(disk_error)? {
            Some(bytes) => {
                // Hundreds are in flight, and each has a socket already.
                drop(file);
                Rc::new(Bytes::new(bytes))
            }
            None => file::from_open(self, &place, file, at_start, options.growing == Some(true))
                .map_err(disk_error)?,
        };
        drop(place);
        options
            .metadata
            .get_or_insert_default()
            .push((mtime::KEY.to_owned(), mtime::write(at_start.modified)));
        let mut put = Put { meter, ..Put::new(self, &options, None)? };
        put.properties.md5 = md5.filter(|_| content.size() == Some(at_start.size));
        Ok(put.store(&*content).await?.size)
    }
}

/// All of a small file, if it is at rest and as long as it says.
fn read_if_small(file: &dyn File, at_start: &Stat) -> DiskResult<Option<Vec<u8>>> {
    if at_start.size > SMALL_FILE {
        return Ok(None);
    }
    let bytes = file.read_at(0, at_start.size as usize + 1)?;
    Ok((bytes.len() as u64 == at_start.size && file.stat()? == *at_start).then_some(bytes))
}
