//! Moving many files at once.
//!
//! Small files and large ones go side by side, each kind in its own lane of the limiter, so that
//! the round trips of the one hide behind the bytes of the other.

use super::{
    SMALL_FILE,
    backlog::{Backlog, Item},
    job::Job,
};
use crate::{
    client::Step,
    error::Result,
    object::{transfer::Meter, upload::BLOCK},
    rest::Lane,
};
use azconn_wit::FolderAction;
use futures_util::future::try_join;
use std::rc::Rc;

/// Each holds up to four descriptors, and has several requests of its own.
const MAX_LARGE_FILES: usize = 32;

/// The files that are to be moved.
#[derive(Default)]
pub struct Moves {
    small: Backlog,
    large: Backlog,
    files: u64,
    bytes: u64,
}

impl Moves {
    pub fn add(&mut self, name: &str, size: u64) {
        let backlog = if size <= SMALL_FILE { &mut self.small } else { &mut self.large };
        backlog.push(name, size, "");
        self.files += 1;
        self.bytes = self.bytes.saturating_add(size);
    }

    pub fn is_empty(&self) -> bool {
        self.files == 0
    }

    pub async fn tell(self, job: &Job, action: FolderAction) {
        job.tally.expect(self.files, self.bytes);
        for Item { name, size, .. } in self.small.chain(self.large) {
            job.tally.transferred(size);
            job.tell_of(action, name, size).await;
        }
    }

    /// `move_one` gives the file's size. `lane` is that of the large files.
    pub async fn run(
        self,
        job: &Job,
        lane: Lane,
        move_one: &impl AsyncFn(&Item, Rc<Meter>) -> Result<u64>,
    ) -> Result<()> {
        job.tally.expect(self.files, self.bytes);
        let small = run_lane(job, self.small, Lane::Small, move_one);
        try_join(small, run_lane(job, self.large, lane, move_one)).await.map(drop)
    }
}

async fn run_lane(
    job: &Job,
    mut backlog: Backlog,
    lane: Lane,
    move_one: &impl AsyncFn(&Item, Rc<Meter>) -> Result<u64>,
) -> Result<()> {
    let client = &job.objects.client;
    let (mut pool, mut running, mut next) = (client.pool(lane), 0, backlog.next());
    loop {
        let may_start = |item: &Item| {
            // A file that goes in one request is in memory until then.
            let held = if item.size <= BLOCK as u64 { item.size as usize } else { 0 };
            let is_under_cap = lane == Lane::Small || running < MAX_LARGE_FILES;
            running == 0 || is_under_cap && client.budget.has_room_for(held)
        };
        match pool.step(next.as_ref().is_some_and(may_start)).await {
            Step::Room => {
                let Some(item) = std::mem::replace(&mut next, backlog.next()) else { continue };
                let meter = Rc::<Meter>::default();
                if lane != Lane::Small {
                    job.tally.watch(&meter);
                }
                running += 1;
                pool.push(async move {
                    let moved = move_one(&item, meter).await;
                    if moved.is_err() {
                        // Here, since the requests in flight must go on while this waits.
                        job.pace().await;
                    }
                    (item.name, moved)
                });
            }
            Step::Ended((name, moved)) => {
                running -= 1;
                match moved {
                    Ok(size) => job.tally.transferred(size),
                    Err(error) => job.tally.fail_or_give_up(&name, error)?,
                }
            }
            Step::Idle => return Ok(()),
        }
    }
}
