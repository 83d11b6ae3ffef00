//! Carrying out one step. There is an action for each of the WIT's functions.

use super::{
    answer::Answer,
    calls::{CALLS, Step},
    handles::{self, Handle, Resource},
    session::{DEFAULT, Session},
};
use crate::{
    blob::{folder, transfer::complete},
    io::{STEP_MS, signals},
    queue::restore,
};
use azconn::{
    Batch, Call, Cause, Connection, Drain, Error, FolderTransfer, Kind, QueueSummary, Result, Settings,
    redact,
    settings::{Fields, unknown},
};
use azconn_core::config::url::is_url;
use serde_json::json;

/// Those that the job itself answers.
const SESSION_ACTIONS: [&str; 3] = ["connect", "disconnect", "events"];

fn actions() -> impl Iterator<Item = &'static str> {
    SESSION_ACTIONS.into_iter().chain(CALLS.iter().map(|(action, _)| *action)).chain(handles::ACTIONS)
}

pub fn is_action(name: &str) -> bool {
    actions().any(|action| action == name)
}

pub fn run(session: &mut Session, fields: &mut Fields) -> Result<Answer> {
    let action = fields.required::<String>("action")?.trim().to_lowercase().replace('_', "-");
    let named = connection_name(fields)?;
    let name = named.as_deref().unwrap_or(DEFAULT);
    match action.as_str() {
        "connect" => {
            let (settings, profile) = (Settings::from_fields(fields)?, fields.optional("profile")?);
            let source = session.source(fields.optional("from_profile")?, fields.optional("from_url")?)?;
            fields.finish()?;
            session.connect(name, settings, profile, source.as_ref()).map(Answer::of)
        }
        "disconnect" => {
            fields.finish()?;
            session.disconnect(name).map(Answer::of)
        }
        "events" => {
            fields.finish()?;
            Ok(Answer::of(json!({ "events": session.take_events(name)? })))
        }
        action if handles::ACTIONS.contains(&action) => {
            let handle = handle_name(fields)?;
            session.handle(&handle, named.as_deref())?.run(action, fields)
        }
        action => on_connection(session, named.as_deref(), action, fields),
    }
}

/// Settings in this field would pass for a name, and the steps would act on the environment's account.
fn connection_name(fields: &mut Fields) -> Result<Option<String>> {
    let looks_like_settings = |name: &String| {
        name.contains('=') || name.contains(".core.") || is_url(name) || redact(name) != *name
    };
    let name = fields.optional("connection")?;
    if name.as_ref().is_some_and(looks_like_settings) {
        return Err(Error::invalid(
            "connection is a name that you choose, and this looks like a setting; give it to a connect step as connection_string, url, key, sas or token",
        ));
    }
    Ok(name)
}

fn handle_name(fields: &mut Fields) -> Result<String> {
    Ok(fields.optional("handle")?.unwrap_or_else(|| DEFAULT.to_owned()))
}

fn on_connection(
    session: &mut Session,
    named: Option<&str>,
    action: &str,
    fields: &mut Fields,
) -> Result<Answer> {
    let Some((_, read)) = CALLS.iter().find(|(known, _)| *known == action) else {
        return Err(unknown("action", action, &Vec::from_iter(actions())));
    };
    let url: Option<String> = fields.optional("url")?;
    let (connection, owner) = session.connection_for(named, url.as_deref())?;
    let opens = action.starts_with("open-") || action.starts_with("start-");
    let handle = if opens { Some(handle_name(fields)?) } else { None };
    let call = Step { fields, url, connection: &connection }.read(*read)?;

    let Some(handle) = handle else { return call_to_its_end(&connection, call) };
    // First, since what the name holds may have the very file that the new one needs.
    session.make_room_for(&handle)?;
    session.keep(handle, Handle::new(Resource::open(&connection, call)?, owner));
    Ok(Answer::default())
}

/// Drains and transfers of files go in steps, so that a signal can stop them.
fn call_to_its_end(connection: &Connection, call: Call) -> Result<Answer> {
    match call {
        Call::DrainQueue((_, _, options)) if options.keep == Some(true) => Err(Error::invalid(
            "drain-queue gives no messages, so it does not take keep; use start-drain or get-messages",
        )),
        Call::DrainQueue((queue, destination, options)) => {
            Ok(drain(connection.start_drain(&queue, &destination, &options)?))
        }
        Call::RestoreQueue((queue, options)) => {
            restore::follow(&connection.start_restore(&queue, &options)?).map(Answer::of)
        }
        Call::PutObject((options, payload)) => {
            complete(connection.start_put(&options, &payload)?).map(Answer::of)
        }
        Call::GetObject(options) if options.file.is_some() => {
            complete(connection.start_get(&options)?).map(Answer::of)
        }
        Call::PutFolder(options) => move_folder(&connection.start_put_folder(&options)?),
        Call::GetFolder(options) => move_folder(&connection.start_get_folder(&options)?),
        Call::CopyObject(options) => complete(connection.start_copy(&options)?).map(Answer::of),
        Call::CopyFolder(options) => move_folder(&connection.start_copy_folder(&options)?),
        Call::DeleteFolder(options) => move_folder(&connection.start_delete_folder(&options)?),
        call => connection.call(call).map(Answer::from),
    }
}

/// Answers with the summary and its warnings, the first error, and any further ones as problems.
fn drain(mut drain: Drain) -> Answer {
    let (mut problems, mut summary) = (Vec::new(), QueueSummary::default());
    loop {
        if signals::interrupted() {
            drain.stop();
        }
        match drain.advance(STEP_MS) {
            Ok(Batch { problems: new, summary: counts, done, .. }) => {
                problems.extend(new);
                summary = counts;
                if done {
                    break;
                }
            }
            Err(error) => {
                problems.push(error);
                break;
            }
        }
    }
    if signals::interrupted() {
        problems.push(Error::new(
            Kind::Close,
            Cause::Closed,
            "interrupted; run it again to complete the drain",
        ));
    }
    let (warnings, errors): (Vec<_>, Vec<_>) = problems.into_iter().partition(Error::is_warning);
    if !warnings.is_empty() {
        summary.warnings = Some(warnings.iter().map(Error::to_string).collect());
    }
    let mut errors = errors.into_iter();
    let first = errors.next().map(|error| Error { done: summary.counts(), ..error });
    Answer::of(summary).with_error(first).with_problems(errors.collect())
}

/// Answers with the summary, what a dry run would do, every problem, and one error that stands for them all.
fn move_folder(transfer: &FolderTransfer) -> Result<Answer> {
    let (mut planned, mut problems) = (Vec::new(), Vec::new());
    let summary = loop {
        let mut progress = folder::advance(transfer)?;
        planned.append(&mut progress.planned);
        problems.append(&mut progress.problems);
        if progress.done {
            break progress.summary;
        }
    };
    let errors = || problems.iter().filter(|problem| !problem.is_warning());
    let subjects = errors().flat_map(|error| error.subjects.clone()).collect();
    let error = errors().next().map(|first| summary.failure(first.clone(), subjects));
    let mut fields = serde_json::json!(summary);
    if !planned.is_empty() {
        fields["planned"] = serde_json::json!(planned);
    }
    Ok(Answer::of(fields).with_error(error).with_problems(problems))
}
