//! Where a connection's driver rests while no thread is running it.

use super::driver::Driver;
use crate::lock;
use std::{
    mem,
    sync::{Condvar, Mutex, PoisonError},
    thread::{self, ThreadId},
};

#[derive(Default)]
pub struct Seat {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
enum State {
    #[default]
    Connecting,
    Resting(Box<Driver>),
    RunningOn(ThreadId),
    Ended,
}

impl Seat {
    /// Gives the driver to this thread, unless another has it.
    pub fn try_take(&self) -> Option<Box<Driver>> {
        lock(&self.state).take()
    }

    /// Waits until the driver is resting although it `has_work`. Gives none once the connection has ended.
    pub fn take_when(&self, has_work: impl Fn(&Driver) -> bool) -> Option<Box<Driver>> {
        let must_wait = |state: &mut State| match state {
            State::Resting(driver) => !has_work(driver),
            State::Connecting | State::RunningOn(_) => true,
            State::Ended => false,
        };
        self.changed.wait_while(lock(&self.state), must_wait).unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Wakes the connection's thread only if there is work, since that costs as much as a small call.
    pub fn put_back(&self, driver: Box<Driver>, has_work: impl Fn(&Driver) -> bool) {
        let mut state = lock(&self.state);
        if has_work(&driver) {
            self.changed.notify_one();
        }
        *state = State::Resting(driver);
    }

    /// Says that there is new work. A thread that is running the driver will find it by itself.
    pub fn wake(&self) {
        if matches!(*lock(&self.state), State::Resting(_)) {
            self.changed.notify_one();
        }
    }

    pub fn end(&self) {
        *lock(&self.state) = State::Ended;
        self.changed.notify_one();
    }

    /// Whether this thread is running the driver, and so cannot wait for it.
    pub fn is_taken_here(&self) -> bool {
        matches!(*lock(&self.state), State::RunningOn(thread) if thread == thread::current().id())
    }
}

impl State {
    fn take(&mut self) -> Option<Box<Driver>> {
        match mem::replace(self, Self::RunningOn(thread::current().id())) {
            Self::Resting(driver) => Some(driver),
            other => {
                *self = other;
                None
            }
        }
    }
}
