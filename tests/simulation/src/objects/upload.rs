//! Uploads: at every moment the object is wholly old or wholly new, and the result says which.

use super::{BLOCK, CONTAINER, FILE, NAME, Versions, any_config, etag, finish_or_cancel, store};
use crate::world::{Attempt, Fault, Host, Process, World};
use azconn_wit::{Call, Cause, ObjectInfo, Payload, PutOptions, Result, Summary};
use bytes::Bytes;
use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

/// Gives `None` if the caller cancels.
type Send = fn(&Host, PutOptions, &Bytes) -> Result<Option<ObjectInfo>>;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Bytes,
    File,
    Stream,
}

#[derive(Default)]
struct History {
    current: Option<String>,
    /// What the core stored, by ETag.
    stored: BTreeMap<String, Bytes>,
}

pub fn bytes(world: &Rc<World>) {
    run(world, Origin::Bytes, |host, options, content| {
        finish_or_cancel(host, Call::StartPut((options, Payload::bytes(content.to_vec()))))
    });
}

pub fn file(world: &Rc<World>) {
    run(world, Origin::File, |host, options, _| {
        let options = PutOptions { file: Some(FILE.into()), ..options };
        finish_or_cancel(host, Call::StartPut((options, Payload::default())))
    });
}

pub fn chunks(world: &Rc<World>) {
    run(world, Origin::Stream, |host, options, content| {
        let (world, upload) = (&host.process.world, host.call(Call::OpenUpload(options))?);
        for chunk in content.chunks(world.pick(&[content.len() / 3 + 1, BLOCK])) {
            // A careless caller goes on after an error, which must not leave a hole.
            let _ = host.call::<()>(Call::UploadWrite((upload, chunk.to_vec())));
            if world.chance(0.2) {
                let _ = host.call::<()>(Call::UploadFlush(upload));
                host.idle(world.up_to(200.0));
            }
        }
        if !host.process.is_calm && world.chance(0.1) {
            return host.call(Call::UploadCancel(upload)).map(|()| None);
        }
        host.call(Call::UploadFinish(upload)).map(Some)
    });
}

fn run(world: &Rc<World>, origin: Origin, send: Send) {
    let from_file = origin == Origin::File;
    let (config, overwrite) = (any_config(world), world.chance(0.6));
    let versions = Rc::new(Versions::new(world, 0.02));
    let current = world.chance(0.3).then(|| store(world, NAME, "old".into()));
    let history = Rc::new(RefCell::new(History { current, ..History::default() }));

    let (seen, known) = (history.clone(), versions.clone());
    world.watch(move |world, _| {
        let (mut history, service) = (seen.borrow_mut(), world.service.borrow());
        let blob = service.blob(CONTAINER, NAME);
        if blob.map(|blob| &blob.etag) == history.current.as_ref() {
            return;
        }
        check!(overwrite || history.current.is_none(), "an object was replaced without leave");
        let Some(blob) = blob else { crate::world::violation("the object was deleted".into()) };
        let content = blob.content.to_bytes();
        check!(known.contains(&content), "the object is neither old nor new: {} bytes", content.len());
        history.current = Some(blob.etag.clone());
        history.stored.insert(blob.etag.clone(), content);
    });

    let program = |process: &Process| {
        let content = versions.create(world);
        let (seen, known) = (history.clone(), versions.clone());
        world.rival(Fault::RivalWriter, move |world| {
            seen.borrow_mut().current = Some(store(world, NAME, "rival".into()))
        });
        if from_file {
            world.disk.borrow_mut().plant(FILE, &content, world.now());
            world.rival(Fault::RivalFileWriter, move |world| {
                world.disk.borrow_mut().plant(FILE, &known.create(world), world.now());
            });
        }
        let (existed, earlier_litter) = (etag(world, NAME).is_some(), temporaries(world));
        let old_size = world.service.borrow().blob(CONTAINER, NAME).map_or(0, |blob| blob.content.size());
        let would_empty_it = origin == Origin::Stream && content.is_empty() && old_size > 0;
        let host = process.connect_anyhow(config.clone());
        let options =
            PutOptions { name: Some(NAME.into()), overwrite: Some(overwrite), ..PutOptions::default() };
        let outcome = send(&host, options, &content);
        world.log(|| format!("{outcome:?}"));
        match &outcome {
            Ok(Some(object)) => {
                let stored = history.borrow().stored.get(object.etag.trim_matches('"')).cloned();
                let is_true =
                    |stored: Bytes| stored.len() as u64 == object.size && (from_file || stored == content);
                check!(stored.is_some_and(is_true), "a put succeeded that stored something else: {object:?}");
            }
            Err(error) if matches!(error.cause, Cause::AlreadyExists | Cause::NotFound) => {
                let is_own = |attempt: &Attempt| {
                    let theirs =
                        attempt.reply.get().and_then(|reply| reply.headers().get("etag")?.to_str().ok());
                    attempt.had("PUT", 201)
                        && theirs.map(|etag| etag.trim_matches('"')) == etag(world, NAME).as_deref()
                };
                let met_itself = etag(world, NAME).is_some() && process.count(is_own) > 0;
                check!(!met_itself, "a put that was stored is reported as refused: {error}");
            }
            _ => {}
        }
        let _ = host.call::<Summary>(Call::Disconnect);
        if process.is_calm {
            let expected = (existed && !overwrite || would_empty_it).then_some(Cause::AlreadyExists);
            check!(
                outcome.as_ref().err().map(|error| error.cause) == expected,
                "a calm put failed: {outcome:?}"
            );
            check!(temporaries(world) == earlier_litter, "a calm put left a temporary file");
        }
    };
    world.runs(program, || {});
}

fn temporaries(world: &World) -> usize {
    world.service.borrow().containers[CONTAINER].blobs.keys().filter(|name| name.contains(".azconn-")).count()
}
