//! Faults that strike what a test describes, wherever that falls among the other calls.

use super::{Attempt, DiskCall, Fault, World};
use std::{cell::Cell, rc::Rc};

/// A scripted fault. A script fails unless each of its traps has struck.
pub struct Trap {
    fault: Fault,
    left: Cell<usize>,
    strikes: Cell<usize>,
}

type RequestPattern = Box<dyn Fn(&Attempt) -> bool>;
type DiskPattern = Box<dyn Fn(DiskCall, &str) -> bool>;

#[derive(Default)]
pub(super) struct Script {
    requests: Vec<(Rc<Trap>, RequestPattern)>,
    disk: Vec<(Rc<Trap>, DiskPattern)>,
}

impl Trap {
    /// For a trap that strikes until it is lifted.
    pub const ALWAYS: usize = usize::MAX;

    fn new(fault: Fault, times: usize) -> Rc<Self> {
        Rc::new(Self { fault, left: times.into(), strikes: Cell::default() })
    }

    /// How often it has struck.
    pub fn strikes(&self) -> usize {
        self.strikes.get()
    }

    /// Makes it strike no more.
    pub fn lift(&self) {
        self.left.set(0);
    }

    fn is_set(&self) -> bool {
        self.left.get() > 0
    }

    fn strike(&self) -> Fault {
        self.left.update(|left| left - 1);
        self.strikes.update(|strikes| strikes + 1);
        self.fault
    }
}

impl Script {
    pub fn request_fault(&self, attempt: &Attempt) -> Option<Fault> {
        let (trap, _) = self.requests.iter().find(|(trap, matches)| trap.is_set() && matches(attempt))?;
        Some(trap.strike())
    }

    pub fn disk_fault(&self, call: DiskCall, path: &str) -> Option<Fault> {
        let (trap, _) = self.disk.iter().find(|(trap, matches)| trap.is_set() && matches(call, path))?;
        Some(trap.strike())
    }
}

impl World {
    /// Has a fault strike the next `times` requests that match.
    pub fn spoil(
        &self,
        fault: Fault,
        times: usize,
        matches: impl Fn(&Attempt) -> bool + 'static,
    ) -> Rc<Trap> {
        let trap = Trap::new(fault, times);
        self.script.borrow_mut().requests.push((trap.clone(), Box::new(matches)));
        trap
    }

    /// Has a fault strike the next disk call that matches. A kill or a power cut comes just before it.
    pub fn spoil_disk(&self, fault: Fault, matches: impl Fn(DiskCall, &str) -> bool + 'static) -> Rc<Trap> {
        let trap = Trap::new(fault, 1);
        self.script.borrow_mut().disk.push((trap.clone(), Box::new(matches)));
        trap
    }

    pub(crate) fn check_traps_struck(&self) {
        let script = self.script.borrow();
        let traps =
            script.requests.iter().map(|(trap, _)| trap).chain(script.disk.iter().map(|(trap, _)| trap));
        for trap in traps {
            check!(trap.strikes() > 0, "the scripted {:?} never struck", trap.fault);
        }
    }
}
