//! The threads of a blocking `consume`, started as they are needed.

use super::{
    Handling, StopToken, Verdict,
    run::{Shortage, Started},
};
use crate::{lock, runtime};
use azconn_wit::Message;
use futures_channel::oneshot;
use futures_util::FutureExt;
use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
};

pub type Handler<'a> = &'a (dyn Fn(&[Message]) -> Handling + Sync);
type Job = (Vec<Message>, oneshot::Sender<Handling>);

/// Dropping it ends the threads.
pub struct Threads<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    jobs: Sender<Job>,
    shared: Arc<Shared<'env>>,
    started: usize,
}

struct Shared<'env> {
    handler: Handler<'env>,
    stop: &'env StopToken,
    jobs: Mutex<Receiver<Job>>,
    unfinished: AtomicUsize,
}

impl<'scope, 'env> Threads<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, handler: Handler<'env>, stop: &'env StopToken) -> Self {
        let (jobs, receiver) = mpsc::channel();
        let shared = Shared { handler, stop, jobs: Mutex::new(receiver), unfinished: AtomicUsize::new(0) };
        Self { scope, jobs, shared: Arc::new(shared), started: 0 }
    }

    pub fn start(&mut self, group: Vec<Message>) -> Started<impl Future<Output = Handling> + use<>> {
        let (reply, handling) = oneshot::channel();
        let unfinished = self.shared.unfinished.fetch_add(1, SeqCst) + 1;
        let mut shortage = None;
        if unfinished > self.started
            && let Err(error) = self.add_thread()
        {
            shortage = Some(Shortage { slots: self.started, error: runtime::no_thread(&error) });
        }
        if self.started > 0 {
            let _ = self.jobs.send((group, reply));
        }
        // A job that no thread could take drops its reply.
        Started { handling: handling.map(|handling| handling.unwrap_or(Verdict::Untried.into())), shortage }
    }

    fn add_thread(&mut self) -> io::Result<()> {
        let shared = self.shared.clone();
        thread::Builder::new()
            .name("azconn-handler".to_owned())
            .spawn_scoped(self.scope, move || shared.work())?;
        self.started += 1;
        Ok(())
    }
}

impl Shared<'_> {
    fn work(&self) {
        while let Some((group, reply)) = self.next_job() {
            let handling = if self.stop.is_stopped() {
                Verdict::Untried.into()
            } else {
                catch_unwind(AssertUnwindSafe(|| (self.handler)(&group))).unwrap_or_else(Handling::of_panic)
            };
            self.unfinished.fetch_sub(1, SeqCst);
            let _ = reply.send(handling);
        }
    }

    fn next_job(&self) -> Option<Job> {
        lock(&self.jobs).recv().ok()
    }
}
