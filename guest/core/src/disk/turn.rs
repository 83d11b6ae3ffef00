//! Taking turns at a file, with no help from the host.
//!
//! Whoever creates the side file has the turn, and removes it a few disk calls later, with no
//! await between. One that stays for seconds was probably left by a crash, and the next writer removes
//! it. Its holder may only be slow, and past its last check, so that writer waits before it begins.

use super::Place;
use crate::effects::{DiskError, DiskResult, Effects, File, Open};
use std::{rc::Rc, time::Duration};

const ABANDONED_AFTER: Duration = Duration::from_secs(5);
/// A holder checks its turn before each change. To do harm it must freeze for this long between the two.
const LONGEST_FREEZE: Duration = Duration::from_secs(5);
/// A holder that waits changes its file this often, so that nobody takes it for dead.
const HEARTBEAT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(100);

pub struct Turn {
    place: Place,
    file: Rc<dyn File>,
}

impl Turn {
    /// `None` if the directory takes no new file.
    pub async fn take(effects: &dyn Effects, target: &Place) -> DiskResult<Option<Self>> {
        let place = Self::place(target);
        let (mut holder, mut held_since, mut pause) = (None, effects.now(), FIRST_PAUSE);
        let mut safe_from = None;
        loop {
            match place.open(Open::CreateNew) {
                Ok(file) => {
                    let turn = Self { place: place.clone(), file };
                    let Some(end) = safe_from else { return Ok(Some(turn)) };
                    turn.hold_until(effects, end).await;
                    if turn.check().is_ok() {
                        return Ok(Some(turn));
                    }
                }
                Err(DiskError::Exists) => {}
                Err(DiskError::Full) => return Err(DiskError::Full),
                Err(_) => return Ok(None),
            }
            let seen = place.identity().ok().zip(place.stat().ok());
            if seen != holder {
                (holder, held_since, pause) = (seen, effects.now(), FIRST_PAUSE);
            } else if effects.now() - held_since >= ABANDONED_AFTER {
                match place.remove() {
                    Ok(()) | Err(DiskError::NotFound) => {}
                    Err(error) => return Err(error),
                }
                (holder, safe_from) = (None, Some(effects.now() + LONGEST_FREEZE));
                // At once, before a third writer, which would not know to wait.
                continue;
            }
            effects.sleep_until(effects.now() + pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// The side file.
    pub fn place(target: &Place) -> Place {
        target.side_file("turn")
    }

    /// Fails if we were so slow that another writer took us for dead.
    pub fn check(&self) -> DiskResult<()> {
        self.place.check_holds(&*self.file)
    }

    async fn hold_until(&self, effects: &dyn Effects, end: Duration) {
        let mut size = 0;
        while effects.now() < end {
            effects.sleep_until(end.min(effects.now() + HEARTBEAT)).await;
            size += 1;
            let _ = self.file.truncate(size);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.place.remove_if_holding(&*self.file);
    }
}
