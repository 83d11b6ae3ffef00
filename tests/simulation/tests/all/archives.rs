//! Archives and folders, among failed syncs, crashes and other writers.

use crate::{ARCHIVE, archive_job, drain, queue_of, seconds};
use azconn_simulation::{
    queues::{Job, Ledger, Sink},
    script,
    world::{DiskCall, Fault, Platform, Process, Survival, World},
};
use azconn_wit::{Cause, Config, Encoding, Format, IfExists, QueueSummary, ReadOptions};
use std::{cell::Cell, rc::Rc, time::Duration};

fn contents(world: &World, path: &str) -> Vec<u8> {
    world.disk.borrow().read(path).unwrap().to_vec()
}

fn is_archives_sync(call: DiskCall, path: &str) -> bool {
    call == DiskCall::Sync && path == ARCHIVE
}

#[test]
fn a_new_folders_ancestors_are_synced_even_if_a_killed_run_made_them() {
    script(|world| {
        world.disk.borrow_mut().survival = Survival::Nothing;
        let job =
            Job::new(world, queue_of(world, 3), Sink::Folder("/data/a/b/c".into(), IfExists::DoNotSave));
        world.spoil_disk(Fault::Kill, |call, _| call == DiskCall::SyncDirectory);
        assert!(drain(world, &job).is_none());
        assert_eq!(world.disk.borrow().list("/data/a/b"), ["c"]);
        world.settle();

        assert_eq!(drain(world, &job).unwrap().unwrap().deleted, 3);
        world.cut_power();
        job.inspect(world);
        assert_eq!(world.disk.borrow().list("/data/a/b/c").len(), 3);
    });
}

fn records_whose_sync_failed_are_taken_back(format: Format) {
    script(|world| {
        let (job, _) = archive_job(world, format, 2);
        drain(world, &job).unwrap().unwrap();
        let before = contents(world, ARCHIVE);
        job.ledger.produce(world, None);

        world.spoil_disk(Fault::FailedSync, is_archives_sync);
        assert_eq!(drain(world, &job).unwrap().unwrap_err().cause, Cause::Disk);
        assert_eq!(contents(world, ARCHIVE), before);
        assert_eq!(job.ledger.queued(world).len(), 1);

        world.settle();
        assert_eq!(drain(world, &job).unwrap().unwrap().deleted, 1);
        world.cut_power();
        job.inspect(world);
        assert!(!contents(world, ARCHIVE).contains(&0));
    });
}

#[test]
fn csv_rows_whose_sync_failed_are_taken_back() {
    records_whose_sync_failed_are_taken_back(Format::Csv);
}

#[test]
fn json_lines_whose_sync_failed_are_taken_back() {
    records_whose_sync_failed_are_taken_back(Format::Jsonl);
}

#[test]
fn the_line_end_given_to_someone_elses_line_outlasts_a_failed_sync() {
    script(|world| {
        let (job, _) = archive_job(world, Format::Jsonl, 1);
        drain(world, &job).unwrap().unwrap();
        world.disk.borrow_mut().plant_at_end(ARCHIVE, b"notes with no line end", world.now());
        job.ledger.produce(world, None);
        world.spoil_disk(Fault::FailedSync, is_archives_sync);
        drain(world, &job).unwrap().unwrap_err();

        world.settle();
        assert_eq!(drain(world, &job).unwrap().unwrap().deleted, 1);
        world.cut_power();
        job.inspect(world);
    });
}

#[test]
fn zeros_that_a_power_cut_left_in_place_of_the_header_are_cut_off() {
    script(|world| {
        world.disk.borrow_mut().survival = Survival::Zeros;
        let (job, archive) = archive_job(world, Format::Csv, 3);
        world.spoil_disk(Fault::PowerCut, is_archives_sync);
        assert!(drain(world, &job).is_none());
        let zeros = contents(world, ARCHIVE);
        assert!(!zeros.is_empty() && zeros.iter().all(|byte| *byte == 0));

        world.settle();
        assert_eq!(drain(world, &job).unwrap().unwrap().deleted, 3);
        let file = contents(world, ARCHIVE);
        assert!(file.starts_with(b"id,text,") && !file.contains(&0), "{}", file.escape_ascii());
        assert_eq!(contents(world, &archive.cuts()[0]), zeros);
    });
}

#[test]
fn a_torn_tail_is_kept_in_the_file_that_the_warning_names() {
    for (format, tail) in [(Format::Jsonl, r#"{"id":"torn","text":"ha"#), (Format::Csv, r#""torn","ha"#)] {
        script(|world| {
            let (job, archive) = archive_job(world, format, 2);
            drain(world, &job).unwrap().unwrap();
            world.disk.borrow_mut().plant_at_end(ARCHIVE, tail.as_bytes(), world.now());
            job.ledger.produce(world, None);

            let warnings = drain(world, &job).unwrap().unwrap().warnings.unwrap();
            world.cut_power();
            job.inspect(world);
            let [kept_in] = &archive.cuts()[..] else { panic!("{:?}", archive.cuts()) };
            assert_eq!(contents(world, kept_in), tail.as_bytes());
            assert!(warnings.iter().any(|warning| warning.contains(kept_in)), "{warnings:?}");
        });
    }
}

#[test]
fn a_stray_quote_in_someone_elses_row_does_not_swallow_the_next_records() {
    for row in ["a 5\" disk,checked\r\n", "a 5\" disk,checked", r#""torn","ha"notes","checked""#] {
        script(|world| {
            let (job, _) = archive_job(world, Format::Csv, 2);
            drain(world, &job).unwrap().unwrap();
            world.disk.borrow_mut().plant_at_end(ARCHIVE, row.as_bytes(), world.now());
            job.ledger.produce(world, None);
            assert_eq!(drain(world, &job).unwrap().unwrap().deleted, 1);
            job.inspect(world);
        });
    }
}

#[test]
fn two_drains_to_one_archive_both_finish_without_locks() {
    for platform in [Platform::Plain, Platform::Shim] {
        script(|world| {
            world.disk.borrow_mut().platform = platform;
            let (first, _) = archive_job(world, world.pick(&[Format::Jsonl, Format::Csv]), 30);
            let second =
                Job::new(world, Ledger::new(world, "refunds", Encoding::Plain, 30), first.sink.clone());
            let options = ReadOptions { batch: Some(1), read_ahead: Some(0), ..ReadOptions::default() };
            let calls = (first.drain(&options), second.drain(&options));
            world.run(|process| {
                world.start_peer(|peer| {
                    _ = peer.connect(Config::default()).call::<QueueSummary>(calls.1).unwrap()
                });
                process.connect(Config::default()).call::<QueueSummary>(calls.0).unwrap();
            });
            assert_eq!(world.disk.borrow().litter(), [""; 0]);
            world.cut_power();
            for job in [first, second] {
                assert_eq!(job.ledger.gone(world).len(), 30);
                job.inspect(world);
            }
        });
    }
}

/// A job for another queue and the same archive, on a host with no locks.
fn second_job(world: &World, first: &Job) -> Rc<Job> {
    world.disk.borrow_mut().platform = Platform::Plain;
    Job::new(world, Ledger::new(world, "refunds", Encoding::Plain, 3), first.sink.clone())
}

fn start_second_drain(process: &Process, job: &Job) {
    let call = job.drain(&ReadOptions::default());
    process.world.start_peer(|peer| _ = peer.connect(Config::default()).call::<QueueSummary>(call));
}

#[test]
fn a_slow_writer_that_is_taken_for_dead_cannot_cut_its_successors_records() {
    script(|world| {
        let (first, _) = archive_job(world, Format::Jsonl, 2);
        drain(world, &first).unwrap().unwrap();
        world.disk.borrow_mut().plant_at_end(ARCHIVE, br#"{"id":"torn"#, world.now());
        let (second, has_frozen) = (second_job(world, &first), Rc::new(Cell::new(false)));
        let (job, frozen) = (second.clone(), has_frozen.clone());
        world.before_disk_calls(move |process, call, path| match call {
            _ if process.is_peer() => {}
            // Its turn is nearly 5 s old when it checks that it still has it, and it then stands still.
            DiskCall::Sync if path != ARCHIVE => {
                start_second_drain(process, &job);
                process.step(Duration::from_millis(4800));
            }
            DiskCall::Truncate(_) if path == ARCHIVE => {
                process.step(seconds(4));
                frozen.set(true);
            }
            _ => {}
        });
        drain(world, &first);
        assert!(has_frozen.get() && second.ledger.queued(world).is_empty());
        second.inspect(world);
    });
}

#[test]
fn records_whose_sync_failed_leave_no_hole_before_another_writers() {
    script(|world| {
        let (first, _) = archive_job(world, Format::Jsonl, 3);
        let (second, syncs) = (second_job(world, &first), Cell::new(0));
        world.spoil_disk(Fault::FailedSync, is_archives_sync);
        // The second drain appends during the first one's sync, and learns of the failure last.
        world.before_disk_calls(move |process, call, path| {
            if is_archives_sync(call, path) {
                match syncs.replace(syncs.get() + 1) {
                    0 => {
                        start_second_drain(process, &second);
                        process.step(seconds(2));
                    }
                    1 => process.step(seconds(4)),
                    _ => {}
                }
            }
        });
        drain(world, &first).unwrap().unwrap_err();
        assert!(!contents(world, ARCHIVE).is_empty());

        world.settle();
        assert_eq!(drain(world, &first).unwrap().unwrap().deleted, 3);
        world.cut_power();
        assert!(!contents(world, ARCHIVE).contains(&0));
    });
}
