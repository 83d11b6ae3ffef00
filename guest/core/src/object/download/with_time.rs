//! Getting one object of a folder, with its modification time.
//!
//! One that comes in a single reply has nothing to resume, so it needs no log and no lock.

use super::{Get, part, source::Source, to_file::ToFile};
use crate::{
    disk::{Lock, Place},
    effects::{DiskError, DiskResult, File, Open},
    error::{Kind, Result},
    object::{
        Location, Objects,
        transfer::Meter,
        tree::{SMALL_FILE, mtime},
    },
};
use azconn_wit::GetObjectOptions;
use std::{rc::Rc, time::Duration};

/// An object that a listing has shown.
pub struct Listed {
    pub location: Location,
    pub size: u64,
    pub overwrite: bool,
    pub ignore_md5: bool,
}

impl Objects {
    /// Gives the file's size. Its name is durable once the caller has synced its directory.
    pub(in crate::object) async fn get_with_time(
        &self,
        listed: Listed,
        place: Place,
        meter: Rc<Meter>,
    ) -> Result<u64> {
        let Listed { location: Location { service, container, name }, size, overwrite, ignore_md5 } = listed;
        let options = GetObjectOptions {
            name,
            container: Some(container.0),
            service: Some(service),
            ignore_md5: Some(ignore_md5),
            ..GetObjectOptions::default()
        };
        let get = Get { listed_size: Some(size), ..Get::new(self, &options)? };
        if size <= SMALL_FILE {
            let _held = self.client.budget.reserve(size as usize);
            if let Some(size) = get_in_one_reply(&get, &place, overwrite).await? {
                return Ok(size);
            }
        }
        // The listing may be out of date, and the full flow must begin with a range.
        let get = Get { listed_size: None, ..get };
        Ok(ToFile::new(place, overwrite, meter)?.with_time().download(&get).await?.size)
    }

    /// Removes what a download left beside its file, if it was killed just after publishing that.
    pub(in crate::object) async fn tidy_up_beside(&self, place: &Place) {
        if place.side_file("lock").exists() == Ok(true)
            && let Ok(_lock) = Lock::take(place)
        {
            part::remove_left(&self.client, place, &part::read_log(place).unwrap_or_default()).await;
        }
    }
}

/// `None` if it takes the full flow after all.
async fn get_in_one_reply(get: &Get, place: &Place, overwrite: bool) -> Result<Option<u64>> {
    let (source, bytes) = Source::open(get).await?;
    if bytes.len() as u64 != source.length {
        return Ok(None);
    }
    if let Some(mut md5) = source.stored_md5() {
        md5.update(&bytes);
        md5.check()?;
    }
    let draft = place.side_file("new");
    let file = match draft.open(Open::CreateNew) {
        // A killed run left it, or another is writing it. The full flow has side files that are safe from both.
        Err(DiskError::Exists) => {
            let _ = draft.remove();
            return Ok(None);
        }
        opened => opened.map_err(|error| place.error(Kind::Read, error))?,
    };
    let published = fill(&*file, &bytes, mtime::of(&source.object))
        .and_then(|()| draft.check_holds(&*file))
        .and_then(|()| draft.publish_as(place, overwrite));
    if let Err(error) = published {
        draft.remove_if_holding(&*file);
        return Err(place.error(Kind::Read, error));
    }
    Ok(Some(source.length))
}

fn fill(file: &dyn File, bytes: &[u8], modified: Option<Duration>) -> DiskResult<()> {
    file.write_at(0, bytes)?;
    part::restore_time(file, modified)?;
    file.sync()
}
