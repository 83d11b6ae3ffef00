//! `azconn run`: steps in, one JSON line each, and an answer out for each.

mod answer;
mod calls;
mod handles;
mod session;
mod steps;

pub use steps::is_action;

use crate::{
    account::Account,
    args::JobArgs,
    io::{
        Exit,
        input::{self, Feed},
        output, report, signals, spelling,
    },
};
use answer::Answer;
use anyhow::Result;
use azconn::{Cause, Error, Kind, settings::Fields};
use session::Session;

/// Room for a 64 MiB object in base64.
const MAX_LINE: u64 = 96 << 20;

pub fn run(account: &Account, arguments: &JobArgs) -> Result<()> {
    spelling::for_jobs();
    let source = input::open(arguments.job.as_deref().unwrap_or("-".as_ref()))?;
    let mut session = Session::new(account, arguments)?;
    signals::catch()?;
    let lines = Feed::new(input::lines(source, MAX_LINE), 0)?;
    let ran = run_steps(&mut session, &lines, arguments.keep_going);
    let is_cleaned_up = session.close();
    if ran? && is_cleaned_up { Ok(()) } else { Err(Exit::after_error().into()) }
}

/// Returns whether all of the work was done.
fn run_steps(session: &mut Session, lines: &Feed<(u64, Vec<u8>)>, keep_going: bool) -> Result<bool> {
    let mut all_done = true;
    while let Some((number, line)) = next_line(lines)? {
        if line.trim_ascii_start().starts_with(b"#") {
            continue;
        }
        let ran = Fields::from_json_line(&line).and_then(|mut step| steps::run(session, &mut step));
        let mut answer = ran.unwrap_or_else(Answer::from).with_problems(session.take_problems());
        if let Some(denial) = answer.error.as_mut().filter(|error| error.cause == Cause::DeniedByHost) {
            denial.message += " (with --dir, or --read-dir to read only)";
        }
        let error = answer.error.clone();
        session.may_have_meant_another |= error.is_some();
        // A mistake in the step itself is best found by its line.
        if let Some(mistake) = answer.error.take_if(|error| error.kind == Kind::BadOptionValue) {
            answer.error = Some(mistake.context(format!("line {number}")));
        }
        output::json(&answer.into_json())?;

        let Some(error) = error else { continue };
        // Objects that a clean-up left behind are only a warning, but still work left undone.
        all_done &= error.is_warning() && error.kind != Kind::Delete;
        if !error.is_warning() && !keep_going {
            report::error(format_args!("the job stopped at line {number}: {error}"));
            break;
        }
    }
    Ok(all_done)
}

fn next_line(lines: &Feed<(u64, Vec<u8>)>) -> Result<Option<(u64, Vec<u8>)>> {
    let read = lines.next();
    // The driver is waiting for an answer to the line that could not be read.
    if let Err(error) = &read
        && !signals::interrupted()
    {
        output::json(&Answer::from(Error::invalid(format!("{error:#}"))).into_json())?;
    }
    read
}
