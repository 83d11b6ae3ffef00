//! The guest's environment, memory and time.

use crate::guest::Guest;
use azconn::Sandbox;
use std::{
    env, thread,
    time::{Duration, Instant},
};

const LONG: Duration = Duration::from_secs(20);

#[test]
fn it_sees_no_environment_or_arguments() {
    assert!(env::vars_os().count() > 0);
    assert_eq!(Guest::within(&Sandbox::default()).tries(&["environment"]).unwrap(), 0);
}

#[test]
fn memory_is_capped() {
    let guest = Guest::within(&Sandbox::default().memory_limit(32 << 20));
    guest.tries(&["allocate", "16"]).unwrap();
    assert!(guest.is_stopped(&["allocate", "48"]).contains("memory"));
}

#[test]
fn memory_is_capped_by_default() {
    assert!(Guest::within(&Sandbox::default()).is_stopped(&["allocate", "1100"]).contains("memory"));
}

#[test]
fn spinning_is_stopped_at_the_limit_but_waiting_is_not() {
    let guest = Guest::within(&Sandbox::default().spin_limit(Duration::from_millis(300)));
    guest.tries(&["sleep", "1000"]).unwrap();
    assert!(guest.is_stopped(&["spin"]).contains("computed for too long"));
}

#[test]
fn turns_that_end_at_once_count_as_spinning() {
    let guest = Guest::within(&Sandbox::default().spin_limit(Duration::from_millis(300)));
    assert!(guest.is_stopped(&["never-answer"]).contains("computed for too long"));
}

/// Left alone, either misdeed would last for `LONG`.
#[track_caller]
fn interrupt_during(misdeed: &[&str]) {
    let guest = Guest::within(&Sandbox::default().spin_limit(LONG));
    let interrupter = guest.0.interrupter();
    let started = Instant::now();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(300));
        interrupter.interrupt();
    });
    assert!(guest.is_stopped(misdeed).contains("interrupted"));
    assert!(started.elapsed() < LONG, "the guest ran to its end");
    guest.is_stopped(&["environment"]);
}

#[test]
fn the_interrupter_stops_a_spinning_guest() {
    interrupt_during(&["spin"]);
}

#[test]
fn the_interrupter_stops_a_sleeping_guest() {
    interrupt_during(&["sleep", &LONG.as_millis().to_string()]);
}

#[test]
fn a_crash_ends_one_connection_alone() {
    let [crashed, other] = [(); 2].map(|()| Guest::within(&Sandbox::default()));
    crashed.is_stopped(&["crash"]);
    crashed.is_stopped(&["environment"]);
    assert_eq!(other.tries(&["environment"]).unwrap(), 0);
}
