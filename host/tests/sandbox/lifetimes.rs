//! What keeps a connection alive, and what is freed when it ends.

use crate::account::{Account, CONTAINER, QUEUE, Rule, wait_until};
use azconn::*;
use std::{fs, thread};
use tempfile::TempDir;

fn account_that_cleans_up(messages: usize) -> Account {
    let mut account = Account::with(messages);
    account.settings.config.delete_objects_when_finished = Some(true);
    account
}

fn scratch() -> PutOptions {
    PutOptions { name: Some("scratch".into()), ..Default::default() }
}

fn has_scratch(account: &Account) -> bool {
    account.state().service.blob(CONTAINER, "scratch").is_some()
}

fn in_a_task(work: impl Future<Output = ()> + Send + 'static) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn(work)).unwrap();
}

#[test]
fn a_resource_keeps_its_connection_until_it_is_dropped() {
    let account = account_that_cleans_up(1);
    let connection = account.connect();
    connection.put_object(&scratch(), &Payload::text("a")).unwrap();
    let reader = connection.open_queue(QUEUE, &ReadOptions::default()).unwrap();
    drop(connection);

    assert_eq!(reader.next(1, 20_000).unwrap().messages.len(), 1);
    assert!(has_scratch(&account) && account.visible() == 0);
    drop(reader);
    assert!(!has_scratch(&account) && account.visible() == 1);
}

#[test]
fn the_blocking_types_can_be_used_and_dropped_in_an_async_task() {
    let account = account_that_cleans_up(1);
    let in_task = account.clone();
    in_a_task(async move {
        let connection = in_task.connect();
        connection.put_object(&scratch(), &Payload::text("a")).unwrap();
        // More than a Tokio task may do without yielding.
        for _ in 0..200 {
            connection.count_messages(QUEUE).unwrap();
        }
        let reader = connection.open_queue(QUEUE, &ReadOptions::default()).unwrap();
        assert_eq!(reader.next(1, 20_000).unwrap().messages.len(), 1);
    });
    assert!(!has_scratch(&account) && account.visible() == 1);
}

#[test]
fn dropping_the_async_types_cleans_up_without_waiting() {
    let account = account_that_cleans_up(1);
    let in_task = account.clone();
    in_a_task(async move {
        let host = Host::new().unwrap();
        let connection = host.connect_async(&in_task.settings, &Sandbox::default()).await.unwrap();
        connection.put_object(&scratch(), &Payload::text("a")).await.unwrap();
        let reader = connection.open_queue(QUEUE, &ReadOptions::default()).await.unwrap();
        assert_eq!(reader.next(1, 20_000).await.unwrap().messages.len(), 1);
        in_task.set_rule("PUT", Rule::Hold, 1);
    });
    wait_until(|| account.state().held == 1);
    account.let_go();
    wait_until(|| !has_scratch(&account) && account.visible() == 1);
}

#[test]
fn calls_after_a_disconnect_are_told_so() {
    let connection = Account::with(1).connect();
    let reader = connection.open_queue(QUEUE, &ReadOptions::default()).unwrap();
    connection.disconnect().unwrap();
    assert_eq!(connection.count_messages(QUEUE), Err(Error::closed()));
    assert_eq!(reader.next(1, 0), Err(Error::closed()));
    assert_eq!(connection.clone().disconnect(), Err(Error::already_disconnected()));
}

#[test]
fn a_disconnect_ends_the_calls_under_way() {
    let account = Account::with(0);
    let connection = account.connect();
    account.set_rule("GET", Rule::Hold, usize::MAX);
    thread::scope(|scope| {
        let stalled = scope.spawn(|| connection.count_messages(QUEUE));
        wait_until(|| account.state().held == 1);
        connection.disconnect().unwrap();
        assert_eq!(stalled.join().unwrap().unwrap_err().cause, Cause::Closed);
    });
    account.let_go();
}

#[cfg(target_os = "linux")]
#[test]
fn a_disconnect_frees_the_thread_the_files_and_the_sockets() {
    let (account, folder) = (Account::with(0), TempDir::new().unwrap());
    let open_files = || {
        let targets = fs::read_dir("/proc/self/fd").unwrap().flat_map(|entry| fs::read_link(entry?.path()));
        targets.filter(|target| target.starts_with(folder.path())).count()
    };
    let connection = account.connect_in(&Sandbox::default().write_dir(folder.path()));
    let (sender, threads) = std::sync::mpsc::channel();
    connection.on_event(move |_| sender.send(fs::canonicalize("/proc/thread-self").unwrap()).unwrap());
    account.set_rule("GET", Rule::Refuse(503), 1);
    // An async call is always run by the connection's own thread.
    pollster::block_on(connection.as_async().count_messages(QUEUE)).unwrap();
    let thread = threads.recv().unwrap();
    assert!(thread.exists() && open_files() > 0 && account.state().open_sockets > 0);

    connection.disconnect().unwrap();
    assert_eq!(open_files(), 0);
    wait_until(|| !thread.exists() && account.state().open_sockets == 0);
}

#[test]
fn a_file_belongs_to_one_drain_until_that_is_dropped() {
    let (account, folder) = (Account::with(0), TempDir::new().unwrap());
    let sandbox = Sandbox::default().write_dir(folder.path());
    let file = Some(folder.path().join("archive.jsonl").display().to_string());
    let archive = Destination { file, ..Default::default() };
    let follow = ReadOptions { follow: Some(true), ..Default::default() };
    let (first, second) = (account.connect_in(&sandbox), account.connect_in(&sandbox));

    let mut drain = first.start_drain(QUEUE, &archive, &follow).unwrap();
    drain.advance(1).unwrap();
    let refusal = second.drain_queue(QUEUE, &archive, &ReadOptions::default()).unwrap_err();
    assert_eq!(refusal.cause, Cause::Changed, "{refusal}");
    drop(drain);
    second.drain_queue(QUEUE, &archive, &ReadOptions::default()).unwrap();
}
