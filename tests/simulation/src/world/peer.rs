//! A second process, which runs between any two steps of the first.
//!
//! Disk calls block, so to stop in the middle of a flow it needs a stack of its own.

use super::{Fault, Process, World};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::{cell::Cell, ptr::NonNull, rc::Rc};

pub(super) type Peer = Coroutine<(), (), ()>;

/// The way back from the peer's stack, for as long as the peer lives.
#[derive(Default)]
pub(super) struct Exit(Cell<Option<NonNull<Yielder<(), ()>>>>);

impl Exit {
    pub fn is_peer(&self) -> bool {
        self.0.get().is_some()
    }

    /// Lets the world go on until its next event has happened.
    #[allow(unsafe_code)]
    pub fn suspend(&self) {
        let yielder = self.0.get().expect("only a living peer suspends");
        // SAFETY: the yielder lives as long as the coroutine's body, whose `Door` clears this pointer
        // however it ends. Only that body and the core under it take steps, so this is the peer's stack.
        unsafe { yielder.as_ref() }.suspend(());
    }
}

struct Door<'a>(&'a Exit);

impl Drop for Door<'_> {
    fn drop(&mut self) {
        self.0.0.set(None);
    }
}

impl World {
    /// Starts a second process on the same machine. The present run lasts until it too has ended.
    pub fn start_peer(self: &Rc<Self>, program: impl FnOnce(&Process) + 'static) {
        self.record(Fault::SecondProcess);
        let process = Process::new(self, "peer", false);
        self.peer.replace(Some(Coroutine::new(move |yielder, ()| {
            let door = Door(&process.state.exit);
            door.0.0.set(Some(NonNull::from(yielder)));
            process.live(program);
        })));
        self.resume_peer();
    }

    /// Whether a second process is running.
    pub fn has_peer(&self) -> bool {
        self.peer.borrow().is_some()
    }

    pub(super) fn resume_peer(&self) {
        if let Some(mut peer) = self.peer.take()
            && peer.resume(()) == CoroutineResult::Yield(())
        {
            self.peer.replace(Some(peer));
        }
    }
}
