//! What the application tells `consume`, and what its handlers answer.

use azconn_wit::{Error, QueueSummary, Result};
use std::{
    any::Any,
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

/// As many as a connection can have requests in flight.
const MAX_HANDLERS: u32 = 1024;

/// How [`consume`](crate::Connection::consume) runs its handlers.
#[derive(Clone, Default)]
pub struct ConsumeOptions {
    /// How many run at once, from 1 to 1,024. Default: 1.
    pub handlers: Option<u32>,
    /// Ends the run from outside. A run with `follow` ends no other way, unless it fails.
    pub stop: StopToken,
    /// Hears how the run is going.
    pub on_progress: Option<OnProgress>,
}

/// Takes the counts so far, and each warning or error once. Its last call has the final summary.
///
/// No message is taken or answered while it runs.
pub type OnProgress = Arc<dyn Fn(&QueueSummary, &[Error]) + Send + Sync>;

impl ConsumeOptions {
    pub(super) fn slots(&self) -> Result<usize> {
        match self.handlers.unwrap_or(1) {
            slots @ 1..=MAX_HANDLERS => Ok(slots as usize),
            other => Err(Error::invalid(format!("`handlers` must be from 1 to {MAX_HANDLERS}, not {other}"))),
        }
    }
}

/// Asks a run to end. Handlers that have started finish and their verdicts count; other messages are released.
///
/// Its clones are one token. It can be made from a flag that a signal handler sets.
#[derive(Clone, Debug, Default)]
pub struct StopToken(Arc<AtomicBool>);

impl StopToken {
    /// Asks, and returns at once.
    pub fn stop(&self) {
        self.0.store(true, SeqCst);
    }

    /// Whether anyone has asked.
    pub fn is_stopped(&self) -> bool {
        self.0.load(SeqCst)
    }
}

impl From<Arc<AtomicBool>> for StopToken {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

/// What is to become of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is deleted.
    Handled,
    /// It comes back after a growing delay, or moves to the poison queue. The reason becomes a warning.
    Failed(String),
    /// It is released at once, and no failure is counted.
    Untried,
}

impl Verdict {
    /// This verdict for the message, and then an end to the whole run, which fails with `error`.
    pub fn and_stop(self, error: Error) -> Handling {
        Handling { verdict: self, stop: Some(error) }
    }
}

/// A handler's answer. It may return this, a [`Verdict`], `()`, or any `Result<(), E>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Handling {
    /// What is to become of the message.
    pub verdict: Verdict,
    /// Ends the run with this error, once the other handlers have finished.
    pub stop: Option<Error>,
}

impl Handling {
    pub(super) fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Verdict::Failed(format!("the handler panicked: {}", text.unwrap_or("no message"))).into()
    }
}

impl From<Verdict> for Handling {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, stop: None }
    }
}

impl From<()> for Handling {
    fn from((): ()) -> Self {
        Verdict::Handled.into()
    }
}

impl<E: Display> From<Result<(), E>> for Handling {
    fn from(result: Result<(), E>) -> Self {
        match result {
            Ok(()) => Verdict::Handled.into(),
            Err(error) => Verdict::Failed(format!("{error:#}")).into(),
        }
    }
}
