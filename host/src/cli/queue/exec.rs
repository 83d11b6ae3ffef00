//! `queue drain --exec`: a handler that runs a shell command, and reads its exit status as the verdict.

use super::{Queue, tally};
use crate::{
    account::Account,
    address,
    args::HandlerArgs,
    io::{report, signals},
    sys::{self, ProcessGroups, Script},
};
use anyhow::{Context, Result};
use azconn::{Cause, Error, Handling, Kind, Message, ReadOptions, Verdict};
use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    process::{Command, ExitStatus},
    sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    thread,
    time::Duration,
};

/// Between looks at the other commands, while waiting for one of them to end.
const PAUSE: Duration = Duration::from_millis(20);
/// What azconn itself takes of the limit on processes, which counts threads too.
const OWN_PROCESSES: u64 = 8;
/// A thread, a shell and a short pipeline.
const PROCESSES_PER_COMMAND: u64 = 4;

pub fn drain(
    account: &Account,
    queue: &str,
    script: &str,
    arguments: &HandlerArgs,
    options: ReadOptions,
) -> Result<()> {
    let script = Script::new(script)?;
    let mut account = account.at(queue);
    // Here it counts commands, and not requests.
    let handlers = account.settings.config.concurrency.take().map(within_process_limit);
    let queue = Queue::open(&account, queue)?;
    let poison_queue = arguments.poison_queue.as_ref().map(|name| address::queue(&queue.connection, name));
    let options = ReadOptions {
        max_attempts: arguments.max_attempts,
        max_deliveries: arguments.max_deliveries,
        poison_queue: poison_queue.transpose()?,
        ..options
    };
    let handler = Handler {
        script,
        queue: &queue.name,
        variables: account.variables_for_commands()?,
        has_one_attempt: options.max_attempts == Some(1),
        groups: ProcessGroups::new().context("/bin/sh, which --exec needs, could not be started")?,
        running: AtomicU32::new(0),
        has_run: AtomicBool::new(false),
    };
    tally::consume(&options, handlers, |consuming| {
        queue.connection.consume(&queue.name, &options, consuming, |message| handler.handle(message))
    })
}

/// A shell that cannot fork fails, and its message would take the blame.
fn within_process_limit(wanted: u32) -> u32 {
    let Some(limit) = sys::process_limit() else { return wanted };
    let room = (limit.saturating_sub(OWN_PROCESSES) / PROCESSES_PER_COMMAND).max(1);
    if room >= wanted.into() {
        return wanted;
    }
    report::warning(format_args!(
        "the limit of {limit} processes leaves room for {room} commands at once, not {wanted}; raise it with ulimit -u"
    ));
    room as u32
}

struct Handler<'a> {
    script: Script,
    queue: &'a str,
    variables: Vec<(&'static str, OsString)>,
    has_one_attempt: bool,
    groups: ProcessGroups,
    running: AtomicU32,
    /// Some run has shown that the shell can find the command.
    has_run: AtomicBool,
}

impl Handler<'_> {
    fn handle(&self, message: &Message) -> Handling {
        match self.run(message) {
            Ok(status) if status.success() => Verdict::Handled.into(),
            Ok(status) if sys::could_not_run(status) && !self.has_ever_run() => self.give_up(message, status),
            // A service manager signals the commands along with their worker, and perhaps first.
            Ok(status) if sys::was_killed(status) && signals::interrupted_soon() => Verdict::Untried.into(),
            Ok(status) => failed(status).into(),
            Err(error) => {
                let remedy = "lower --concurrency, or raise the limit on processes (ulimit -u)";
                let text = format!("the command could not be started: {error}; {remedy}");
                Verdict::Untried.and_stop(Error::new(Kind::Write, Cause::Unavailable, text))
            }
        }
    }

    /// Stops the worker, since a mistyped command would otherwise poison the whole queue.
    ///
    /// The fault may lie in this one message, so it fails: a restart then gets past it, and in time it is
    /// poisoned. But a typing mistake alone must not poison it.
    fn give_up(&self, message: &Message, status: ExitStatus) -> Handling {
        let would_poison_at_once = self.has_one_attempt && message.dequeue_count == 1;
        let verdict = if would_poison_at_once { Verdict::Untried } else { failed(status) };
        verdict.and_stop(Error::invalid(format!(
            "the shell could not find or run the command ({status}); check --exec"
        )))
    }

    /// Waits for the runs that are under way, until one of them can tell.
    fn has_ever_run(&self) -> bool {
        while self.running.load(SeqCst) > 0 && !self.has_run.load(SeqCst) {
            thread::sleep(PAUSE);
        }
        self.has_run.load(SeqCst)
    }

    fn run(&self, message: &Message) -> io::Result<ExitStatus> {
        loop {
            self.running.fetch_add(1, SeqCst);
            let ended = self.groups.run(&mut self.command(message), message.body());
            if ended.as_ref().is_ok_and(|status| !sys::could_not_run(*status)) {
                self.has_run.store(true, SeqCst);
            }
            let others = self.running.fetch_sub(1, SeqCst) - 1;
            match ended {
                // At the limit on processes, there is room again when another command ends.
                Err(error) if error.kind() == ErrorKind::WouldBlock && others > 0 => thread::sleep(PAUSE),
                ended => return ended,
            }
        }
    }

    fn command(&self, message: &Message) -> Command {
        let mut command = self.script.command();
        command
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .env("AZCONN_QUEUE", self.queue)
            .env("AZCONN_MESSAGE_ID", &message.id)
            .env("AZCONN_INSERTION_TIME", &message.insertion_time)
            .env("AZCONN_EXPIRATION_TIME", &message.expiration_time)
            .env("AZCONN_NEXT_VISIBLE_TIME", message.next_visible_time.as_deref().unwrap_or_default())
            .env("AZCONN_DEQUEUE_COUNT", message.dequeue_count.to_string())
            .env("AZCONN_POP_RECEIPT", message.pop_receipt.as_deref().unwrap_or_default());
        command
    }
}

fn failed(status: ExitStatus) -> Verdict {
    Verdict::Failed(format!("the command ended with {status}"))
}
