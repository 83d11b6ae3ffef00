//! Running a handler for each message.

use crate::account::{Account, QUEUE, Rule, now, wait_until};
use azconn::*;
use futures_util::future::{Either, select};
use std::{
    future::pending,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

fn handlers(count: u32) -> ConsumeOptions {
    ConsumeOptions { handlers: Some(count), ..Default::default() }
}

fn consume<H: Into<Handling>>(
    account: &Account,
    options: &ConsumeOptions,
    handler: impl Fn(&Message) -> H + Sync,
) -> Result<QueueSummary> {
    account.connect().consume(QUEUE, &ReadOptions::default(), options, handler)
}

fn number(message: &Message) -> usize {
    message.text.as_ref().unwrap().parse().unwrap()
}

fn texts(account: &Account, queue: &str) -> Vec<String> {
    let mut texts = Vec::from_iter(account.messages(queue).into_iter().map(|message| message.text));
    texts.sort();
    texts
}

/// The last summary, and every problem.
type Heard = Arc<Mutex<(QueueSummary, Vec<Error>)>>;

/// Options that collect what `on_progress` hears.
fn listening() -> (ConsumeOptions, Heard) {
    let heard = Arc::new(Mutex::new((QueueSummary::default(), Vec::new())));
    let ear = heard.clone();
    let on_progress: OnProgress = Arc::new(move |summary, problems| {
        let mut heard = ear.lock().unwrap();
        heard.0 = summary.clone();
        heard.1.extend_from_slice(problems);
    });
    (ConsumeOptions { on_progress: Some(on_progress), ..Default::default() }, heard)
}

#[test]
fn each_message_is_handled_once_and_deleted() {
    let (account, seen) = (Account::with(300), Mutex::new(Vec::new()));
    let summary =
        consume(&account, &handlers(8), |message| seen.lock().unwrap().push(number(message))).unwrap();

    let mut seen = seen.into_inner().unwrap();
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..300));
    assert_eq!(
        (summary.deleted, summary.stop_reason, summary.warnings),
        (300, Some(StopReason::Empty), None)
    );
    assert!(account.messages(QUEUE).is_empty());
}

#[test]
fn as_many_messages_are_taken_as_there_are_handlers() {
    let (account, options, running) = (Account::with(20), handlers(4), AtomicUsize::new(0));
    thread::scope(|scope| {
        let run = scope.spawn(|| {
            consume(&account, &options, |_| {
                running.fetch_add(1, SeqCst);
                wait_until(|| options.stop.is_stopped());
            })
        });
        wait_until(|| running.load(SeqCst) == 4);
        options.stop.stop();
        let summary = run.join().unwrap().unwrap();
        assert_eq!((summary.deleted, summary.stop_reason), (4, Some(StopReason::Interrupted)));
    });
    let counts = Vec::from_iter(account.messages(QUEUE).iter().map(|message| message.dequeue_count));
    assert_eq!(counts, [0; 16]);
}

#[test]
fn a_failure_or_a_panic_concerns_its_own_message() {
    let account = Account::with(10);
    let once = ReadOptions { max_attempts: Some(1), ..Default::default() };
    let summary = account.connect().consume(QUEUE, &once, &handlers(1), |message| match number(message) {
        3 => Err("no such customer"),
        5 => panic!("the handler's own fault"),
        _ => Ok(()),
    });

    let summary = summary.unwrap();
    assert_eq!((summary.failed, summary.poisoned), (2, 2));
    assert_eq!(texts(&account, "orders-poison"), ["3", "5"]);
    assert!(account.messages(QUEUE).is_empty());
    let warnings = summary.warnings.unwrap().join("\n");
    assert!(warnings.contains("failed on attempt 1: no such customer"), "{warnings}");
    assert!(warnings.contains("panicked: the handler's own fault"), "{warnings}");
}

#[test]
fn a_handler_can_stop_the_run_with_each_verdict() {
    let cases = [(Verdict::Handled, 7, 7), (Verdict::Untried, 8, 8), (Verdict::Failed("bad".into()), 8, 7)];
    for (verdict, left, visible) in cases {
        let (account, (options, heard)) = (Account::with(10), listening());
        let error = consume(&account, &options, |message| match number(message) {
            2 => verdict.clone().and_stop(Error::invalid("the database is gone")),
            _ => Verdict::Handled.into(),
        });

        let error = error.unwrap_err();
        assert_eq!(error.message, "the database is gone");
        assert!(error.done.contains(&("deleted".to_owned(), 10 - left as u64)), "{error:?}");
        assert_eq!((account.messages(QUEUE).len(), account.visible()), (left, visible), "{verdict:?}");
        let (summary, problems) = &*heard.lock().unwrap();
        assert_eq!(summary.stop_reason, Some(StopReason::Failed));
        assert_eq!(problems.iter().filter(|problem| !problem.is_warning()).count(), 1);
    }
}

#[test]
fn a_stalled_delete_does_not_idle_the_handlers() {
    let account = Account::with(20);
    account.set_rule("DELETE", Rule::Hold, 1);
    thread::scope(|scope| {
        let run = scope.spawn(|| consume(&account, &handlers(1), |_| ()));
        wait_until(|| account.messages(QUEUE).len() <= 1);
        assert_eq!(account.state().held, 1);
        account.let_go();
        assert_eq!(run.join().unwrap().unwrap().deleted, 20);
    });
}

#[test]
fn a_refused_delete_fails_the_run() {
    let account = Account::with(1);
    account.set_rule("DELETE", Rule::Refuse(403), usize::MAX);
    let read = ReadOptions { max: Some(1), ..Default::default() };
    let error = account.connect().consume(QUEUE, &read, &handlers(1), |_| ()).unwrap_err();
    assert_eq!((error.kind, error.cause), (Kind::Delete, Cause::NotAuthorised));
    assert!(error.done.contains(&("delivered".to_owned(), 1)), "{error:?}");
}

#[test]
fn a_refused_renewal_is_heard_of_while_its_handler_runs() {
    let (account, (options, heard)) = (Account::with(1), listening());
    account.set_rule("PUT", Rule::Refuse(403), usize::MAX);
    let read = ReadOptions { visibility: Some(2), max: Some(1), ..Default::default() };
    let heard_in_time = AtomicUsize::new(0);
    let _ = account.connect().consume(QUEUE, &read, &options, |_| {
        wait_until(|| heard.lock().unwrap().1.iter().any(|problem| problem.status == Some(403)));
        heard_in_time.fetch_add(1, SeqCst);
    });
    assert_eq!(heard_in_time.into_inner(), 1);
}

#[test]
fn an_idle_follower_stops_when_asked() {
    let (account, options) = (Account::with(1), handlers(2));
    let follow = ReadOptions { follow: Some(true), ..Default::default() };
    thread::scope(|scope| {
        let run = scope.spawn(|| account.connect().consume(QUEUE, &follow, &options, |_| ()));
        wait_until(|| account.messages(QUEUE).is_empty());
        options.stop.stop();
        assert_eq!(run.join().unwrap().unwrap().stop_reason, Some(StopReason::Interrupted));
    });
}

#[test]
fn a_disconnect_ends_the_run_with_one_error() {
    let (account, (options, heard)) = (Account::with(5), listening());
    let connection = account.connect();
    let outcome = connection.consume(QUEUE, &ReadOptions::default(), &options, |_| {
        connection.disconnect().unwrap();
    });
    assert_eq!(outcome.unwrap_err().cause, Cause::Closed);
    assert_eq!(heard.lock().unwrap().1, [Error::closed()]);
    assert_eq!(account.messages(QUEUE).len(), 5);
}

#[test]
fn a_number_of_handlers_that_is_out_of_range_is_refused() {
    for count in [0, 1025] {
        let error = consume(&Account::with(1), &handlers(count), |_| ()).unwrap_err();
        assert!(error.message.contains("`handlers` must be from 1 to 1024"), "{error}");
    }
}

#[test]
fn groups_are_large_for_small_messages_and_small_for_large_ones() {
    let largest_group = |account: &Account| {
        let largest = AtomicUsize::new(0);
        let read = ReadOptions { read_ahead: Some(1024), ..Default::default() };
        let handler = |group: &[Message]| _ = largest.fetch_max(group.len(), SeqCst);
        account.connect().consume_groups(QUEUE, &read, &handlers(1), handler).unwrap();
        assert!(account.messages(QUEUE).is_empty());
        largest.into_inner()
    };
    assert!((17..=256).contains(&largest_group(&Account::with(2000))));

    let account = Account::with(0);
    for _ in 0..200 {
        account.state().service.put_message(now(), QUEUE, &"x".repeat(64 << 10));
    }
    assert!(largest_group(&account) <= 16);
}

#[test]
fn async_handlers_overlap_and_fail_alone() {
    let account = Account::with(12);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let settings = account.settings.clone();
    let task = runtime.spawn(async move {
        let connection = Host::new().unwrap().connect_async(&settings, &Sandbox::default()).await.unwrap();
        let (read, options) = (ReadOptions { max_attempts: Some(1), ..Default::default() }, handlers(4));
        let all_four = &tokio::sync::Barrier::new(4);
        let handler = |message: Message| async move {
            all_four.wait().await;
            assert_ne!(number(&message), 7, "the handler's own fault");
        };
        connection.consume(QUEUE, &read, &options, handler).await
    });
    assert_eq!(runtime.block_on(task).unwrap().unwrap().failed, 1);
    assert_eq!(texts(&account, "orders-poison"), ["7"]);
    assert!(account.messages(QUEUE).is_empty());
}

#[test]
fn dropping_an_async_run_releases_its_messages() {
    let account = Account::with(3);
    let (connection, read, options) = (account.connect(), ReadOptions::default(), handlers(3));
    let started = tokio::sync::Notify::new();
    let handler = |_| async {
        started.notify_one();
        pending::<()>().await
    };
    pollster::block_on(async {
        let run = pin!(connection.as_async().consume(QUEUE, &read, &options, handler));
        assert!(matches!(select(run, pin!(started.notified())).await, Either::Right(_)));
        assert!(account.visible() < 3);
    });
    assert_eq!(account.visible(), 3);
}
