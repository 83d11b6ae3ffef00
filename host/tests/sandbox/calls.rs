//! Calls overlap, work goes on between them, and they come in a blocking and an async form.

use crate::account::{Account, QUEUE, Rule, now, wait_until};
use azconn::*;
use futures_util::{FutureExt, future::try_join_all};
use std::{
    fs,
    net::TcpListener,
    sync::{Arc, Mutex, mpsc},
    thread,
};
use tempfile::TempDir;

fn hello() -> GetObjectOptions {
    GetObjectOptions { name: "hello".into(), ..Default::default() }
}

#[test]
fn a_stalled_call_holds_up_no_other() {
    let account = Account::with(3);
    let connection = account.connect();
    account.set_rule("GET", Rule::Hold, 1);
    thread::scope(|scope| {
        let stalled = scope.spawn(|| connection.get_object(&hello()));
        wait_until(|| account.state().held == 1);
        assert_eq!(connection.count_messages(QUEUE).unwrap(), 3);
        assert!(!stalled.is_finished());
        account.let_go();
        assert_eq!(stalled.join().unwrap().unwrap().bytes.unwrap(), b"hello");
    });
}

#[test]
fn each_of_many_threads_gets_its_own_answers() {
    let connection = Account::with(0).connect();
    thread::scope(|scope| {
        for thread in 0..8 {
            let connection = &connection;
            scope.spawn(move || {
                for round in 0..50 {
                    let name = format!("{thread}-{round}");
                    let put = PutOptions { name: Some(name.clone()), ..Default::default() };
                    assert_eq!(connection.put_object(&put, &Payload::text(&name)).unwrap().name, name);
                }
            });
        }
    });
}

#[test]
fn leases_are_renewed_between_calls() {
    let account = Account::with(1);
    let options = ReadOptions { visibility: Some(4), ..Default::default() };
    let reader = account.connect().open_queue(QUEUE, &options).unwrap();
    let id = reader.next(1, 20_000).unwrap().messages.remove(0).id;

    let first_lease_ends = account.messages(QUEUE)[0].visible;
    wait_until(|| now() > first_lease_ends);
    assert_eq!(account.visible(), 0);
    reader.ack(&[id]).unwrap();
    assert!(account.messages(QUEUE).is_empty());
}

#[test]
fn async_calls_overlap_on_an_executor_that_is_not_tokio() {
    let account = Account::with(2);
    account.set_rule("GET", Rule::Hold, 3);
    let server = account.clone();
    thread::spawn(move || {
        wait_until(|| server.state().held == 3);
        server.let_go();
    });
    pollster::block_on(async {
        let host = Host::new().unwrap();
        let connection = host.connect_async(&account.settings, &Sandbox::default()).await.unwrap();
        let counts = try_join_all((0..3).map(|_| connection.count_messages(QUEUE))).await;
        assert_eq!(counts.unwrap(), [2, 2, 2]);
        connection.disconnect().await.unwrap();
    });
}

#[test]
fn an_abandoned_call_leaves_the_connection_usable() {
    let account = Account::with(1);
    let connection = account.connect();
    account.set_rule("GET", Rule::Hold, 1);
    assert!(connection.as_async().get_object(&hello()).now_or_never().is_none());
    wait_until(|| account.state().held == 1);
    account.let_go();
    assert_eq!(connection.count_messages(QUEUE).unwrap(), 1);
}

#[test]
fn a_call_can_be_given_as_a_value() {
    let account = Account::with(0);
    let call = Call::PutMessages((QUEUE.into(), vec![Payload::text("a"); 3], SendOptions::default()));
    let summary = SendSummary::try_from(account.connect().call(call).unwrap()).unwrap();
    assert_eq!((summary.sent, account.visible()), (3, 3));
}

#[test]
fn a_url_is_located() {
    let account = Account::with(0);
    let url = format!("{}/box/a%20b", account.settings.config.blob_endpoint.as_ref().unwrap());
    let location = account.connect().locate(&url).unwrap();
    assert_eq!((location.container.unwrap(), location.name.unwrap()), ("box".into(), "a b".into()));
}

#[test]
fn errors_spell_options_as_rust_does() {
    let options = ReadOptions { max_attempts: Some(0), ..Default::default() };
    let error = Account::with(0).connect().open_queue(QUEUE, &options).err().unwrap();
    assert!(error.message.contains("`max_attempts`"), "{error}");

    let mut account = Account::with(0);
    account.settings.config.max_retries = Some(u32::MAX);
    let error = Host::new().unwrap().connect(&account.settings, &Sandbox::default()).err().unwrap();
    assert!(error.message.contains("`max_retries`"), "{error}");
}

#[test]
fn events_reach_both_the_callback_and_the_list() {
    let account = Account::with(0);
    let connection = account.connect();
    let retry_once = || {
        account.set_rule("GET", Rule::Refuse(503), 1);
        connection.count_messages(QUEUE).unwrap();
    };
    retry_once();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let ear = heard.clone();
    connection.on_event(move |event| ear.lock().unwrap().push(event.clone()));
    retry_once();

    let events = connection.events();
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Retry(_))).count(), 2);
    assert_eq!(events, *heard.lock().unwrap());
    assert_eq!(connection.events(), []);
}

#[test]
fn a_callback_that_waits_for_its_connection_or_panics_does_no_harm() {
    let account = Account::with(0);
    let connection = account.connect();
    let (own, (sender, refusals)) = (connection.clone(), mpsc::channel());
    connection.on_event(move |_| {
        sender.send(own.count_messages(QUEUE)).unwrap();
        panic!("the callback's own fault");
    });
    account.set_rule("GET", Rule::Refuse(503), 1);
    assert_eq!(connection.count_messages(QUEUE).unwrap(), 0);
    assert_eq!(refusals.recv().unwrap().unwrap_err().cause, Cause::Invalid);
    connection.disconnect().unwrap();
}

#[test]
fn a_handshake_that_never_ends_counts_as_never_sent() {
    // It accepts connections, as the kernel does for any listener, and says nothing.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut account = Account::with(0);
    let config = &mut account.settings.config;
    config.queue_endpoint = Some(format!("https://{}/devstoreaccount1", silent.local_addr().unwrap()));
    (config.timeout, config.max_retries) = (Some(8), Some(0));

    let once = SendOptions { retry: Some(false), ..Default::default() };
    let error = account.connect().put_message(QUEUE, &Payload::text("a"), &once).unwrap_err();
    assert_eq!(error.cause, Cause::Unavailable, "{error}");
}

#[test]
fn a_folder_that_is_missing_is_a_fault_of_the_disk() {
    let (account, folder) = (Account::with(0), TempDir::new().unwrap());
    let sandbox = Sandbox::default().write_dir(folder.path().join("missing"));
    assert_eq!(Host::new().unwrap().connect(&account.settings, &sandbox).err().unwrap().cause, Cause::Disk);
}

#[test]
fn a_drain_goes_on_while_its_caller_is_away() {
    let (account, folder) = (Account::with(100), TempDir::new().unwrap());
    let file = folder.path().join("archive.jsonl");
    let archive = Destination { file: Some(file.display().to_string()), ..Default::default() };
    let connection = account.connect_in(&Sandbox::default().write_dir(folder.path()));
    let mut drain = connection.start_drain(QUEUE, &archive, &ReadOptions::default()).unwrap();
    drain.advance(1).unwrap();
    wait_until(|| account.messages(QUEUE).is_empty());
    assert_eq!(fs::read_to_string(file).unwrap().lines().count(), 100);
}
