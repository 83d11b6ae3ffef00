//! A sync with prune: no file that the source has is ever lost or torn, and the prune comes last.

use super::{CONTAINER, FIRST_RANGE, NOISE, any_config, store};
use crate::world::{DiskCall, Host, Process, World};
use azconn_wit::{Call, FolderOptions, FolderProgress, FolderSummary, Result};
use bytes::Bytes;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

const DIRECTORY: &str = "/data/tree";
const PREFIX: &str = "tree";
const NAMES: [&str; 5] = ["a", "b", "d/c", "d/e/f", "g/h"];
const SURPLUS: [&str; 3] = ["surplus", "d/surplus", "old/deep/surplus"];
/// One is excluded, and the other is a case variant of a source's name.
const SPARED: [&str; 2] = ["d/keep.tmp", "D/C"];

type Start = fn(FolderOptions) -> Call;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Disk,
    Service,
}

impl Side {
    fn write(self, world: &World, name: &str, content: Bytes) {
        match self {
            Self::Disk => {
                world.disk.borrow_mut().plant(&format!("{DIRECTORY}/{name}"), &content, world.now())
            }
            Self::Service => drop(store(world, &format!("{PREFIX}/{name}"), content)),
        }
    }

    fn read(self, world: &World, name: &str) -> Option<Bytes> {
        match self {
            Self::Disk => {
                world.disk.borrow().read(&format!("{DIRECTORY}/{name}")).map(Bytes::copy_from_slice)
            }
            Self::Service => {
                let service = world.service.borrow();
                service.blob(CONTAINER, &format!("{PREFIX}/{name}")).map(|blob| blob.content.to_bytes())
            }
        }
    }
}

struct Trees {
    source: Side,
    target: Side,
    /// What the source has, and what the target had under that name.
    files: BTreeMap<&'static str, (Bytes, Option<Bytes>)>,
}

impl Trees {
    fn plant(world: &World, source: Side, target: Side) -> Self {
        let mut files = BTreeMap::new();
        for (index, name) in NAMES.into_iter().enumerate() {
            let size = if world.chance(0.04) { FIRST_RANGE + 1 } else { world.pick(&[0, 1, 3000]) };
            let new = Bytes::from_static(&NOISE[index..][..size]);
            let old = world.pick(&[None, Some(new.clone()), Some(Bytes::from("an old version"))]);
            source.write(world, name, new.clone());
            if let Some(old) = &old {
                target.write(world, name, old.clone());
            }
            files.insert(name, (new, old));
        }
        for name in SURPLUS.into_iter().chain(SPARED) {
            target.write(world, name, name.into());
        }
        Self { source, target, files }
    }

    fn check_nothing_is_lost(&self, world: &World) {
        for (name, (new, old)) in &self.files {
            check!(self.source.read(world, name).as_ref() == Some(new), "the source's {name} was changed");
            let found = self.target.read(world, name);
            check!(
                found.as_ref() == Some(new) || found == *old,
                "a file of the source is lost or torn: {name}"
            );
        }
        for name in SPARED {
            check!(self.target.read(world, name).is_some(), "{name} was pruned");
        }
    }

    fn has_arrived(&self, world: &World) -> bool {
        self.files.iter().all(|(name, (new, _))| self.target.read(world, name).as_ref() == Some(new))
    }

    fn surplus(&self, world: &World) -> usize {
        SURPLUS.iter().filter(|name| self.target.read(world, name).is_some()).count()
    }
}

pub fn up(world: &Rc<World>) {
    run(world, Side::Disk, Side::Service, Call::PutFolder, Call::StartPutFolder);
}

pub fn down(world: &Rc<World>) {
    run(world, Side::Service, Side::Disk, Call::GetFolder, Call::StartGetFolder);
}

fn run(world: &Rc<World>, source: Side, target: Side, whole: Start, start: Start) {
    let config = any_config(world);
    let trees = Rc::new(Trees::plant(world, source, target));
    let options = FolderOptions {
        directory: DIRECTORY.into(),
        prefix: Some(PREFIX.into()),
        exclude: Some(vec!["*.tmp".into()]),
        sync: Some(true),
        checksum: Some(world.chance(0.3)),
        prune: Some(true),
        ..FolderOptions::default()
    };

    let (watched, surplus) = (trees.clone(), Cell::new(SURPLUS.len()));
    world.watch(move |world, _| {
        watched.check_nothing_is_lost(world);
        let left = watched.surplus(world);
        if target == Side::Service && surplus.replace(left) > left {
            check!(watched.has_arrived(world), "the prune began before every file had arrived");
        }
    });
    let published = Rc::new(RefCell::new(Vec::new()));
    let (watched, noted) = (trees.clone(), published.clone());
    world.before_disk_calls(move |process, call, path| match call {
        DiskCall::Publish => noted.borrow_mut().push(path.to_owned()),
        DiskCall::Remove if path.ends_with("/surplus") => {
            check!(watched.has_arrived(&process.world), "the prune began before every file had arrived");
        }
        _ => {}
    });

    let program = |process: &Process| {
        published.take();
        let host = process.connect_anyhow(config.clone());
        let outcome = if world.chance(0.3) {
            host.call::<FolderSummary>(whole(options.clone())).map(|_| true)
        } else {
            finish_or_cancel(&host, start(options.clone()))
        };
        world.log(|| format!("{outcome:?}"));
        let has_succeeded = outcome == Ok(true);
        check!(has_succeeded || !process.is_calm, "a calm sync did not finish: {outcome:?}");
        if has_succeeded {
            check!(
                trees.has_arrived(world) && trees.surplus(world) == 0,
                "a sync succeeded with work undone"
            );
            let disk = world.disk.borrow();
            for path in published.borrow().iter() {
                check!(disk.read_durable(path) == disk.read(path), "a sync left a file that is not durable");
            }
            check!(!process.is_calm || disk.litter().is_empty(), "a calm sync left {:?}", disk.litter());
        }
    };
    world.runs(program, || trees.check_nothing_is_lost(world));
}

/// Gives `false` if the caller cancels, and otherwise the first error.
fn finish_or_cancel(host: &Host, start: Call) -> Result<bool> {
    let (world, transfer) = (&host.process.world, host.call(start)?);
    let mut first_error = None;
    loop {
        let wait = world.up_to(world.pick(&[0.1, 20.0])).as_millis() as u32;
        let progress: FolderProgress = host.call(Call::FolderTransferAdvance((transfer, wait)))?;
        first_error = first_error.or(progress.problems.into_iter().find(|problem| !problem.is_warning()));
        if progress.done {
            return first_error.map_or(Ok(true), Err);
        }
        if world.is_stormy() && world.chance(0.02) {
            return host.call(Call::FolderTransferCancel(transfer)).map(|()| false);
        }
        host.idle(world.up_to(0.01));
    }
}
