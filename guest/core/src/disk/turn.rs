//! Taking turns at a file, with no help from the host.
//!
//! Whoever creates the side file has the turn, and removes it a few disk calls later, with no
//! await between. One that stays for seconds was left by a crash, and the next writer removes it.

use super::Place;
use crate::effects::{DiskError, DiskResult, Effects, File, Open};
use std::{rc::Rc, time::Duration};

/// A holder checks its turn before each change. To do harm it must freeze for this long between the two.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(100);

pub struct Turn {
    place: Place,
    file: Rc<dyn File>,
}

impl Turn {
    /// `None` if the directory takes no new file.
    pub async fn take(effects: &dyn Effects, target: &Place) -> DiskResult<Option<Self>> {
        let place = target.side_file("turn");
        let (mut holder, mut held_since, mut pause) = (None, effects.now(), FIRST_PAUSE);
        loop {
            match place.open(Open::CreateNew) {
                Ok(file) => return Ok(Some(Self { place, file })),
                Err(DiskError::Exists) => {}
                Err(DiskError::Full) => return Err(DiskError::Full),
                Err(_) => return Ok(None),
            }
            let seen = place.identity().ok().zip(place.stat().ok());
            if seen != holder {
                (holder, held_since, pause) = (seen, effects.now(), FIRST_PAUSE);
            } else if effects.now() - held_since >= ABANDONED_AFTER {
                match place.remove() {
                    Ok(()) | Err(DiskError::NotFound) => holder = None,
                    Err(error) => return Err(error),
                }
            }
            effects.sleep_until(effects.now() + pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// Fails if we were so slow that another writer took us for dead.
    pub fn check(&self) -> DiskResult<()> {
        self.place.check_holds(&*self.file)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.place.remove_if_holding(&*self.file);
    }
}
