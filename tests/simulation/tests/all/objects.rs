//! Uploads, downloads and cleaning up.

use crate::seconds;
use azconn_simulation::{
    objects::{CONTAINER, FILE, NAME, config, etag, refuse_blob_writes, store},
    script,
    world::{Attempt, DiskCall, Fault, Platform, Process, Trap, World},
};
use azconn_wit::{
    Call, Cause, Config, FetchedObject, GetObjectOptions, ObjectInfo, Payload, PutOptions, Result, Service,
    Summary,
};
use std::{cell::Cell, rc::Rc};

const CONTENT: &[u8] = b"the only copy";
const STRANGER: &[u8] = b"someone else's file";

fn put(name: &str) -> Call {
    let options = PutOptions { name: Some(name.into()), ..PutOptions::default() };
    Call::PutObject((options, Payload::bytes(CONTENT)))
}

fn stored(world: &World) -> Option<Vec<u8>> {
    world.service.borrow().blob(CONTAINER, NAME).map(|blob| blob.content.to_bytes().to_vec())
}

/// Downloads the object and deletes it.
fn take_in(process: &Process) -> Result<FetchedObject> {
    let options = GetObjectOptions {
        name: NAME.into(),
        file: Some(FILE.into()),
        delete: Some(true),
        ..Default::default()
    };
    process.connect(config(&process.world, Service::Blob)).call(Call::GetObject(options))
}

/// The same, in a process of its own. Gives `None` if that crashes.
fn take(world: &Rc<World>) -> Option<Result<FetchedObject>> {
    world.run(take_in)
}

fn is_parts_sync(call: DiskCall, path: &str) -> bool {
    call == DiskCall::Sync && path.ends_with(".azconn-part")
}

#[test]
fn a_download_does_not_resume_from_data_whose_sync_failed() {
    script(|world| {
        store(world, NAME, CONTENT.into());
        world.spoil_disk(Fault::FailedSync, is_parts_sync);
        assert_eq!(take(world).unwrap().unwrap_err().cause, Cause::Disk);
        assert_eq!(world.disk.borrow().litter(), [""; 0]);

        take(world).unwrap().unwrap();
        world.cut_power();
        assert_eq!((world.disk.borrow().read(FILE), etag(world, NAME)), (Some(CONTENT), None));
    });
}

fn assert_refused_tidily(world: &Rc<World>) {
    assert_eq!(take(world).unwrap().unwrap_err().cause, Cause::AlreadyExists);
    assert_eq!(world.disk.borrow().litter(), [""; 0]);
    assert_eq!((world.disk.borrow().read(FILE), stored(world).as_deref()), (Some(STRANGER), Some(CONTENT)));
}

#[test]
fn a_download_that_finds_its_name_taken_at_the_end_leaves_no_part_file() {
    script(|world| {
        store(world, NAME, CONTENT.into());
        world.before_disk_calls(|process, call, path| {
            if is_parts_sync(call, path) {
                process.world.disk.borrow_mut().plant(FILE, STRANGER, process.world.now());
            }
        });
        assert_refused_tidily(world);
    });
}

#[test]
fn a_download_that_finds_its_name_taken_removes_a_killed_runs_part_file() {
    script(|world| {
        store(world, NAME, CONTENT.into());
        world.spoil_disk(Fault::Kill, is_parts_sync);
        assert!(take(world).is_none());
        assert!(world.disk.borrow().litter().iter().any(|path| path.ends_with(".azconn-part")));
        world.disk.borrow_mut().plant(FILE, STRANGER, world.now());
        assert_refused_tidily(world);
    });
}

/// The reply to the last request is lost, its repeat is refused, and nothing can show whose the object is.
fn assert_outcome_is_unknown(world: &Rc<World>, service: Service, is_last: fn(&Attempt) -> bool) {
    let config = config(world, service);
    let lost_reply = world.spoil(Fault::ResetAfterEffect, 1, is_last);
    world.spoil(Fault::Unreachable, Trap::ALWAYS, move |attempt| {
        attempt.method == "HEAD" && lost_reply.strikes() > 0
    });
    let error =
        world.run(|process| process.connect(config).call::<ObjectInfo>(put(NAME))).unwrap().unwrap_err();
    assert_eq!((error.cause, stored(world).as_deref()), (Cause::OutcomeUnknown, Some(CONTENT)));
}

#[test]
fn a_blob_put_that_may_have_met_itself_is_not_called_refused() {
    script(|world| assert_outcome_is_unknown(world, Service::Blob, |attempt| attempt.method == "PUT"));
}

#[test]
fn an_adls_put_that_may_have_met_itself_is_not_called_refused() {
    script(|world| {
        refuse_blob_writes(world);
        assert_outcome_is_unknown(world, Service::Adls, is_rename);
    });
}

fn is_rename(attempt: &Attempt) -> bool {
    attempt.parameter("mode") == Some("legacy")
}

#[test]
fn a_late_create_cannot_put_an_empty_adls_file_in_place() {
    script(|world| {
        let config = config(world, Service::Adls);
        refuse_blob_writes(world);
        world.spoil(Fault::StallBeforeEffect, 1, |attempt| attempt.parameter("resource") == Some("file"));
        world.before_requests(|world, attempt| {
            if is_rename(attempt) {
                world.revive_stalled();
            }
        });
        world.run(|process| {
            let outcome = process.connect(config).call::<ObjectInfo>(put(NAME));
            let is_late = |attempt: &Attempt| {
                attempt.fault == Some(Fault::StallBeforeEffect) && attempt.status().is_some()
            };
            assert_eq!(process.count(is_late), 1);
            assert_eq!(stored(world).as_deref(), outcome.ok().map(|_| CONTENT));
        });
    });
}

#[test]
fn the_deletes_of_an_unanswered_batch_are_counted() {
    script(|world| {
        let config = Config { delete_objects_when_finished: Some(true), ..config(world, Service::Blob) };
        world.spoil(Fault::ResetAfterEffect, 1, |attempt| attempt.parameter("comp") == Some("batch"));
        world.run(|process| {
            let host = process.connect(config);
            for name in ["a", "b", "c"] {
                host.call::<ObjectInfo>(put(name)).unwrap();
            }
            assert_eq!(host.call::<Summary>(Call::Disconnect).unwrap().deleted_objects, 3);
        });
        assert!(world.service.borrow().containers[CONTAINER].blobs.is_empty());
    });
}

#[test]
fn a_download_that_takes_over_does_not_trust_data_whose_sync_failed() {
    script(|world| {
        world.disk.borrow_mut().platform = Platform::Plain;
        store(world, NAME, CONTENT.into());
        let (failed, has_started) = (world.spoil_disk(Fault::FailedSync, is_parts_sync), Cell::new(false));
        // The second download comes and goes before the first can discard its part file.
        world.before_disk_calls(move |process, call, _| {
            if call == DiskCall::Look && failed.strikes() > 0 && !has_started.replace(true) {
                process.world.start_peer(|peer| _ = take_in(peer).unwrap());
                process.step(seconds(3));
            }
        });
        take(world).unwrap().unwrap_err();
        world.cut_power();
        assert_eq!((world.disk.borrow().read(FILE), etag(world, NAME)), (Some(CONTENT), None));
    });
}

#[test]
fn a_download_that_cannot_go_on_clears_side_files_that_name_no_object() {
    for role in ["lock", "turn", "part", "resume"] {
        script(|world| {
            let leave = || {
                world.disk.borrow_mut().plant(&format!("/data/.report.bin.azconn-{role}"), b"", world.now())
            };
            leave();
            assert_eq!(take(world).unwrap().unwrap_err().cause, Cause::NotFound);
            assert_eq!(world.disk.borrow().litter(), [""; 0]);

            leave();
            store(world, NAME, CONTENT.into());
            world.disk.borrow_mut().plant(FILE, STRANGER, world.now());
            assert_refused_tidily(world);
        });
    }
}
