use super::{
    Budget,
    limiter::Limiter,
    retry::{Retries, Setback},
    window::{Shape, Window},
};
use crate::{
    effects::Fault,
    error::Kind,
    rest::{Api, Lane, Reply, Request, Target},
};
use futures_util::FutureExt;
use std::{pin::pin, time::Duration};

const TIMEOUT: Duration = Duration::from_secs(90);

#[test]
fn the_cap_covers_all_lanes_and_serves_them_in_order() {
    let limiter = Limiter::new(Some(1), TIMEOUT);
    let first = limiter.acquire(Lane::Upload).now_or_never().unwrap();
    let (mut second, mut third) = (pin!(limiter.acquire(Lane::Download)), pin!(limiter.acquire(Lane::Small)));
    assert!(second.as_mut().now_or_never().is_none() && third.as_mut().now_or_never().is_none());
    drop(first);
    assert!(third.as_mut().now_or_never().is_none());
    drop(second.now_or_never().unwrap());
    assert!(third.now_or_never().is_some());
}

#[test]
fn a_request_that_is_dropped_gives_up_its_place() {
    let limiter = Limiter::new(Some(1), TIMEOUT);
    let first = limiter.acquire(Lane::Small).now_or_never().unwrap();
    assert!(limiter.acquire(Lane::Small).now_or_never().is_none());
    let mut admitted_unseen = Box::pin(limiter.acquire(Lane::Small));
    assert!(admitted_unseen.as_mut().now_or_never().is_none());
    drop((first, admitted_unseen));
    assert!(limiter.acquire(Lane::Small).now_or_never().is_some());
}

#[test]
fn a_full_lane_does_not_hold_up_another() {
    let limiter = Limiter::new(None, TIMEOUT);
    let blocks: Vec<_> = std::iter::from_fn(|| limiter.acquire(Lane::Upload).now_or_never()).collect();
    assert_eq!(blocks.len(), limiter.window(Lane::Upload));
    assert!(limiter.acquire(Lane::Small).now_or_never().is_some());
}

#[test]
fn a_request_that_backs_off_is_replaced_unless_order_was_asked_for() {
    for (concurrency, expected) in [(8, 9), (1, 1)] {
        let limiter = Limiter::new(Some(concurrency), TIMEOUT);
        let _backing_off = limiter.back_off(Lane::Small);
        assert_eq!(limiter.fan_out(Lane::Small), expected);
    }
}

/// Sends a window of requests in each of 2,000 round trips of 10 ms. Gives those accepted and refused.
fn run_window(mut is_refused: impl FnMut(usize) -> bool) -> (usize, usize) {
    let mut window = Window::new(Shape { initial: 32, ceiling: 256, growth: 1.0 }, TIMEOUT);
    let (round_trip, mut accepted, mut refused) = (Duration::from_millis(10), 0, 0);
    for round in 0..2000 {
        for position in 0..window.limit() {
            if is_refused(position) {
                refused += 1;
                window.refused(round_trip * round);
            } else {
                accepted += 1;
                window.succeeded(round_trip * round, round_trip, 1);
            }
        }
    }
    (accepted, refused)
}

#[test]
fn the_window_settles_at_what_a_throttle_accepts() {
    for capacity in [2, 20, 200] {
        let (accepted, refused) = run_window(|position| position >= capacity);
        assert!(accepted * 100 >= 2000 * capacity * 95, "{capacity}: {accepted} accepted");
        assert!(refused * 100 <= accepted * 3, "{capacity}: {refused} refused");
    }
}

#[test]
fn patience_follows_the_slowest_recent_reply() {
    let mut window = Window::new(Shape { initial: 32, ceiling: 256, growth: 1.0 }, TIMEOUT);
    let mut patience_after = |replies: u32, milliseconds: u64| {
        for _ in 0..replies {
            window.succeeded(Duration::ZERO, Duration::from_millis(milliseconds), 1);
        }
        window.least_patience()
    };
    assert_eq!(patience_after(1, 4000), Duration::from_secs(12));
    assert!(patience_after(32, 10) > Duration::from_secs(10));
    assert!(patience_after(2000, 10) < Duration::from_millis(100));
    assert_eq!(patience_after(1, 60_000), TIMEOUT);
}

#[test]
fn the_window_stays_open_under_refusals_that_it_does_not_cause() {
    for one_in in [5, 10, 50] {
        let mut count = 0;
        let (accepted, refused) = run_window(|_| {
            count += 1;
            count % one_in == 0
        });
        assert!((accepted + refused) * 100 >= 2000 * 256 * 90, "one in {one_in}: {accepted} accepted");
    }
}

#[test]
fn the_budget_comes_back_when_a_reservation_is_dropped() {
    let budget = Budget::default();
    let all = budget.reserve(1 << 30);
    assert!(!budget.has_room_for(1));
    drop(all);
    assert!(budget.has_room_for(1 << 20));
}

fn request() -> Request {
    Request::new(Target::Storage(Api::Queue), "DELETE", "/q".to_owned(), "q".into(), Kind::Delete)
}

fn status(status: u16, headers: &[(&str, &str)]) -> Setback {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    Setback::Status(Reply { status, headers, ..Reply::default() })
}

/// The pauses that follow the same setback again and again.
fn pauses(request: &Request, setback: &Setback, answered: bool) -> Vec<Duration> {
    let mut retries = Retries::new(request, 10, TIMEOUT);
    std::iter::from_fn(|| retries.pause(setback, answered, 0)).collect()
}

#[test]
fn each_setback_is_repeated_as_often_as_it_is_worth() {
    let refused = || Setback::Network(Fault::Unreachable("refused".to_owned()));
    let cases = [
        (status(503, &[]), true, 10),
        (status(404, &[]), true, 0),
        (status(400, &[("x-ms-error-code", "Crc64Mismatch")]), true, 4),
        (Setback::Stalled, true, 2),
        (refused(), true, 10),
        (refused(), false, 4),
        (Setback::Network(Fault::Denied), true, 0),
    ];
    for (setback, answered, expected) in cases {
        assert_eq!(pauses(&request(), &setback, answered).len(), expected, "{}", setback.reason());
    }
}

#[test]
fn pauses_double_up_to_a_limit_and_follow_a_hint() {
    let milliseconds: Vec<_> =
        pauses(&request(), &status(503, &[]), true).iter().map(Duration::as_millis).collect();
    assert_eq!(milliseconds, [50, 100, 200, 400, 800, 1600, 3200, 5000, 5000, 5000]);
    assert_eq!(pauses(&request(), &status(429, &[("retry-after", "7")]), true)[0], Duration::from_secs(7));
}

#[test]
fn a_request_that_may_have_applied_is_repeated_only_if_that_is_safe() {
    let once = Request { repeatable: false, ..request() };
    assert!(pauses(&once, &Setback::Stalled, true).is_empty());
    assert!(pauses(&once, &status(503, &[]), true).is_empty());
    assert_eq!(pauses(&once, &status(503, &[("x-ms-error-code", "ServerBusy")]), true).len(), 10);
}

#[test]
fn a_short_patience_doubles_until_it_is_the_timeout() {
    let hurried = Request { patience: Some(Duration::from_secs(20)), ..request() };
    let mut retries = Retries::new(&hurried, 10, TIMEOUT);
    let mut waits = vec![retries.patience().as_secs()];
    while retries.pause(&Setback::Stalled, true, 0).is_some() {
        waits.push(retries.patience().as_secs());
    }
    assert_eq!(waits, [20, 40, 80, 90, 90, 90]);
    assert_eq!(
        Retries::new(&hurried, 0, TIMEOUT).patience(),
        TIMEOUT,
        "the only attempt gets the whole timeout"
    );
}
