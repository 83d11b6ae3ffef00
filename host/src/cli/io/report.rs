//! Problems, hints, logs and summaries. All of standard error passes the one redaction here.

use super::{Exit, output::escape, progress, spelling};
use anyhow::Result;
use azconn::{Error, redact};
use serde_json::Value;
use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

static IS_QUIET: AtomicBool = AtomicBool::new(false);
static IS_ERRORS_ONLY: AtomicBool = AtomicBool::new(false);

pub fn set_up(verbosity: u8, is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    // Our own lines only: a library's might hold a secret in a form that the redaction does not know.
    let filter = Targets::new().with_target("azconn", level);
    let format = tracing_subscriber::fmt::layer().with_writer(|| Log).with_target(false).without_time();
    tracing_subscriber::registry().with(format).with(filter).init();
}

/// For when standard error shares a file with an object's bytes, which any other line would spoil.
pub fn only_errors() {
    IS_QUIET.store(true, Ordering::Relaxed);
    IS_ERRORS_ONLY.store(true, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

pub fn error(message: impl Display) {
    say(&spelling::spell(&format!("azconn: error: {message}")));
}

pub fn warning(message: impl Display) {
    say_unless_errors_only(&format!("azconn: warning: {message}"));
}

/// Whether a person is reading, and wants hints.
pub fn wants_hints() -> bool {
    !is_quiet() && (io::stdout().is_terminal() || io::stderr().is_terminal())
}

pub fn hint(message: impl Display) {
    say(&format!("azconn: hint: {message}"));
}

/// The closing line: a sentence for a person, and JSON for a program.
pub fn summary(sentence: impl Display, json: &Value) {
    if !is_quiet() {
        say(&if io::stderr().is_terminal() { sentence.to_string() } else { json.to_string() });
    }
}

/// What the argument parser says of a mistake, in several lines.
pub fn usage(text: &str) {
    write(&escape(&redact(text), true));
}

pub fn prompt(question: &str) {
    write(&escape(&redact(question), false));
}

fn say_unless_errors_only(line: &str) {
    if !IS_ERRORS_ONLY.load(Ordering::Relaxed) {
        say(&spelling::spell(line));
    }
}

fn say(line: &str) {
    write(&(escape(&redact(line), false) + "\n"));
}

fn write(text: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = progress::suspend(|| io::stderr().write_all(text.as_bytes()));
}

/// Gets each log line in one write.
struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        say_unless_errors_only(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Prints problems as they come, and remembers the first error.
#[derive(Default)]
pub struct Problems {
    pub first_error: Option<String>,
}

impl Problems {
    pub fn extend<'a>(&mut self, problems: impl IntoIterator<Item = &'a Error>) {
        for problem in problems {
            if problem.is_warning() { warning(problem) } else { self.error(problem) }
        }
    }

    pub fn error(&mut self, message: impl Display) {
        error(&message);
        self.first_error.get_or_insert_with(|| spelling::spell(&message.to_string()));
    }

    pub fn into_result(self) -> Result<()> {
        match self.first_error {
            Some(_) => Err(Exit::after_error().into()),
            None => Ok(()),
        }
    }
}
