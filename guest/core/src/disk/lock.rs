//! Asking the host to turn a second writer away at once.
//!
//! WASI has no locks, but a host may lock any `*.azconn-lock` file as it is opened. That is a
//! courtesy, and no rule depends on it. It is a side file because SMB and Windows enforce
//! locks, and a lock on the file itself would shut out its own holder.

use super::Place;
use crate::effects::{DiskError, DiskResult, File, Open};
use std::rc::Rc;

/// Each failed try means that another holder has just come and gone.
const TRIES: u32 = 3;

/// Dropping it removes the side file.
pub struct Lock(Option<(Place, Rc<dyn File>)>);

impl Lock {
    /// Fails only if the host knows of another holder.
    pub fn take(target: &Place) -> DiskResult<Self> {
        let place = target.side_file("lock");
        for _ in 0..TRIES {
            match place.open(Open::Write) {
                Ok(file) if place.check_holds(&*file).is_ok() => return Ok(Self(Some((place, file)))),
                Ok(_) => {}
                Err(DiskError::Locked) => return Err(DiskError::Locked),
                // If this matters, opening the target will say so.
                Err(_) => break,
            }
        }
        Ok(Self(None))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((place, file)) = &self.0 {
            place.remove_if_holding(&**file);
        }
    }
}
