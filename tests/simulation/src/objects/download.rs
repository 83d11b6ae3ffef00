//! Downloads: a copy is one whole version, and only a version that was copied is deleted.

use super::{CONTAINER, FILE, NAME, Versions, any_config, etag, finish_or_cancel, store};
use crate::world::{Attempt, Fault, Host, Process, World};
use azconn_wit::{Call, Cause, Config, FetchedObject, GetObjectOptions, ObjectInfo, Result};
use bytes::Bytes;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

const STRANGER: &[u8] = b"someone else's file";

/// The object, as its writers made it.
struct Source {
    options: GetObjectOptions,
    versions: Versions,
    by_etag: RefCell<BTreeMap<String, Bytes>>,
    latest: RefCell<Bytes>,
}

impl Source {
    fn new(world: &World, file: Option<&str>, ranged_share: f64) -> Rc<Self> {
        let options = GetObjectOptions {
            name: NAME.into(),
            file: file.map(str::to_owned),
            overwrite: file.map(|_| world.chance(0.5)),
            delete: Some(world.chance(0.5)),
            ..GetObjectOptions::default()
        };
        world.log(|| format!("{options:?}"));
        let (by_etag, latest) = Default::default();
        Rc::new(Self { options, versions: Versions::new(world, ranged_share), by_etag, latest })
    }

    fn write(&self, world: &World) {
        let content = self.versions.create(world);
        self.by_etag.borrow_mut().insert(store(world, NAME, content.clone()), content.clone());
        self.latest.replace(content);
    }

    fn check_copy(&self, object: &ObjectInfo, copy: Option<&[u8]>) {
        let is_whole = copy == Some(&self.by_etag.borrow()[object.etag.trim_matches('"')]);
        check!(is_whole, "a copy is not the version that it claims to be: {object:?}");
    }

    /// Downloads to the file, and says whether that finished.
    fn save(&self, host: &Host, is_shared: bool) -> Result<bool> {
        let Some(object) = finish_or_cancel(host, Call::StartGet(self.options.clone()))? else {
            return Ok(false);
        };
        let disk = host.process.world.disk.borrow();
        let file = disk.read_durable(FILE);
        // Two downloads that may overwrite can replace each other's file.
        let is_the_others = is_shared
            && self.options.overwrite == Some(true)
            && file.is_some_and(|file| self.versions.contains(file));
        if !is_the_others {
            self.check_copy(&object, file);
        }
        Ok(true)
    }

    /// Runs `get`, which says whether it finished, with rival writers about.
    fn runs(self: &Rc<Self>, world: &Rc<World>, get: impl Fn(&Host) -> Result<bool>, inspect: impl Fn()) {
        let config = any_config(world);
        self.write(world);
        let program = |process: &Process| {
            let source = self.clone();
            world.rival(Fault::RivalWriter, move |world| source.write(world));
            let (before, had_file) = (etag(world, NAME), world.disk.borrow().read(FILE).is_some());
            let outcome = get(&process.connect_anyhow(config.clone()));
            world.log(|| format!("{outcome:?}"));
            let deletes = self.options.delete == Some(true);
            check!(deletes || etag(world, NAME).is_some(), "the object was deleted without leave");
            let is_excused = match outcome.as_ref().map_err(|error| error.cause) {
                Ok(_) => !deletes || etag(world, NAME).is_none(),
                Err(Cause::NotFound) => before.is_none(),
                Err(Cause::AlreadyExists) => had_file && self.options.overwrite == Some(false),
                Err(_) => false,
            };
            check!(is_excused || !process.is_calm, "a calm get did not finish: {outcome:?}");
        };
        world.runs(program, inspect);
    }
}

fn is_delete(attempt: &Attempt) -> bool {
    attempt.had("DELETE", 202) || attempt.had("DELETE", 200)
}

pub fn to_file(world: &Rc<World>) {
    save(world, false);
}

/// A second process downloads the object to the same file.
pub fn two_writers(world: &Rc<World>) {
    save(world, true);
}

fn save(world: &Rc<World>, has_peer: bool) {
    let source = Source::new(world, Some(FILE), 0.4);
    let overwrite = source.options.overwrite == Some(true);
    let was_planted = Rc::new(Cell::new(false));
    let planted = was_planted.clone();
    let plant = move |world: &Rc<World>| {
        let mut disk = world.disk.borrow_mut();
        // Without links, nothing can refuse a name at the very moment of taking it.
        if disk.read(FILE).is_none() && disk.has_links {
            disk.plant(FILE, STRANGER, world.now());
            planted.set(true);
        }
    };
    if world.chance(if overwrite { 0.6 } else { 0.05 }) {
        plant(world);
    }
    let watched = source.clone();
    world.watch(move |world, attempt| {
        if is_delete(attempt) {
            let is_safe = world.disk.borrow().holds(FILE, &watched.latest.borrow());
            check!(is_safe, "a deleted object has no durable copy");
        }
    });
    let get = |host: &Host| {
        if world.chance(0.3) {
            world.rival(Fault::RivalFileWriter, plant.clone());
        }
        if has_peer && !host.process.is_calm {
            let source = source.clone();
            world.start_peer(move |peer| {
                peer.step(peer.world.up_to(peer.world.pick(&[0.001, 0.1, 3.0])));
                let config = Config { container: Some(CONTAINER.into()), ..Config::default() };
                let outcome = source.save(&peer.connect_anyhow(config), true);
                peer.log(|| format!("{outcome:?}"));
            });
        }
        source.save(host, has_peer && !host.process.is_calm)
    };
    source.runs(world, get, || {
        let disk = world.disk.borrow();
        let is_sound = match disk.read(FILE) {
            None => !was_planted.get() && etag(world, NAME).is_some(),
            Some(STRANGER) => true,
            Some(file) => source.versions.contains(file) && (overwrite || !was_planted.get()),
        };
        check!(is_sound, "the file is neither old nor new");
    });
    let litter = world.disk.borrow().litter();
    check!(litter.is_empty(), "the rerun left litter: {litter:?}");
}

pub fn bytes(world: &Rc<World>) {
    let source = Source::new(world, None, 0.15);
    let (watched, deleted) = (source.clone(), Rc::new(RefCell::new(Vec::new())));
    let noted = deleted.clone();
    world.watch(move |world, attempt| {
        if attempt.method == "DELETE" && etag(world, NAME).is_none() {
            noted.borrow_mut().push(watched.latest.borrow().clone());
        }
    });
    let get = |host: &Host| {
        let fetched = host.call::<FetchedObject>(Call::GetObject(source.options.clone()));
        let copy = fetched.as_ref().ok().and_then(|fetched| fetched.bytes.as_deref());
        let was_returned = || deleted.borrow().iter().any(|content| Some(&content[..]) == copy);
        check!(host.process.count(is_delete) == 0 || was_returned(), "a deleted object was not returned");
        let fetched = fetched?;
        source.check_copy(&fetched.object, fetched.bytes.as_deref());
        fetched.error.map_or(Ok(true), Err)
    };
    source.runs(world, get, || {});
}

pub fn chunks(world: &Rc<World>) {
    let source = Source::new(world, None, 0.15);
    let copies: Rc<RefCell<Vec<Vec<u8>>>> = Rc::default();
    let (watched, kept) = (source.clone(), copies.clone());
    world.watch(move |world, _| {
        let was_copied = || kept.borrow().iter().any(|copy| *copy == *watched.latest.borrow());
        check!(etag(world, NAME).is_some() || was_copied(), "a deleted object was never copied");
    });
    let get = |host: &Host| {
        let (download, mut copy) = (host.call(Call::OpenDownload(source.options.clone()))?, Vec::new());
        // A careless caller reads on after an error, and finishes too.
        for _ in 0..2 {
            while let Ok(chunk) = host.call::<Option<Vec<u8>>>(Call::DownloadRead(download)) {
                let Some(chunk) = chunk else {
                    source.check_copy(&host.call(Call::DownloadInfo(download))?, Some(&copy));
                    copies.borrow_mut().push(copy);
                    return host.call(Call::DownloadFinish(download)).map(|()| true);
                };
                copy.extend(chunk);
                host.idle(world.up_to(world.pick(&[0.01, 200.0])));
            }
        }
        host.call(Call::DownloadFinish(download)).map(|()| false)
    };
    source.runs(world, get, || {});
}
