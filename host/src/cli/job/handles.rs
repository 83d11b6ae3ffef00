//! What a step has opened under a handle: the steps on it, and closing it without losing what it has to say.

use super::answer::Answer;
use crate::{
    io::{STEP_MS, signals},
    queue::{restore, tally::summarise},
};
use azconn::{
    Batch, Call, Cause, Connection, Download, Drain, Error, FolderProgress, FolderTransfer, Kind, Payload,
    Progress, Reader, Restore, Result, StopReason, Transfer, Upload, settings::Fields,
};

pub const ACTIONS: [&str; 14] = [
    "next", "ack", "release", "fail", "renew", "close", "advance", "stop", "cancel", "write", "flush",
    "finish", "info", "read",
];

const DEFAULT_ADVANCE_MS: u32 = 1000;

pub enum Resource {
    Reader(Reader),
    /// With whether a stop is how it was meant to end: it follows, or a step has stopped it.
    Drain(Drain, bool),
    Restore(Restore),
    Transfer(Transfer),
    Folder(FolderTransfer),
    Upload(Upload),
    /// With whether `finish` is to delete the object.
    Download(Download, bool),
}

impl Resource {
    pub fn open(connection: &Connection, call: Call) -> Result<Self> {
        Ok(match call {
            Call::OpenQueue((queue, options)) => Self::Reader(connection.open_queue(&queue, &options)?),
            Call::StartDrain((queue, destination, options)) => Self::Drain(
                connection.start_drain(&queue, &destination, &options)?,
                options.follow == Some(true),
            ),
            Call::StartRestore((queue, options)) => {
                Self::Restore(connection.start_restore(&queue, &options)?)
            }
            Call::StartPut((options, payload)) => Self::Transfer(connection.start_put(&options, &payload)?),
            Call::StartGet(options) => Self::Transfer(connection.start_get(&options)?),
            Call::StartPutFolder(options) => Self::Folder(connection.start_put_folder(&options)?),
            Call::StartGetFolder(options) => Self::Folder(connection.start_get_folder(&options)?),
            Call::StartCopy(options) => Self::Transfer(connection.start_copy(&options)?),
            Call::StartCopyFolder(options) => Self::Folder(connection.start_copy_folder(&options)?),
            Call::StartDeleteFolder(options) => Self::Folder(connection.start_delete_folder(&options)?),
            Call::OpenUpload(options) => Self::Upload(connection.open_upload(&options)?),
            Call::OpenDownload(options) => {
                Self::Download(connection.open_download(&options)?, options.delete == Some(true))
            }
            _ => return Err(Error::invalid("this action opens nothing; remove its handle")),
        })
    }
}

pub struct Handle {
    resource: Resource,
    /// The name of its connection, unless its URL gave it one of its own.
    pub owner: Option<String>,
    /// A step has been told how it ended.
    has_ended: bool,
}

impl Handle {
    pub fn new(resource: Resource, owner: Option<String>) -> Self {
        Self { resource, owner, has_ended: false }
    }

    pub fn run(&mut self, action: &str, fields: &mut Fields) -> Result<Answer> {
        let ended = &mut self.has_ended;
        match (&mut self.resource, action) {
            (Resource::Reader(reader), "next") => {
                let max = fields.optional("max")?.unwrap_or(1);
                let wait_ms = wait_ms(fields, 0)?;
                wait(wait_ms, |step_ms| reader.next(max, step_ms), has_news).map(Answer::of_batch)
            }
            (Resource::Reader(reader), "ack") => reader.ack(&ids(fields)?).map(Answer::of),
            (Resource::Reader(reader), "release") => reader.release(&ids(fields)?).map(Answer::of),
            (Resource::Reader(reader), "fail") => reader.fail(&ids(fields)?).map(Answer::of),
            (Resource::Drain(drain, _), "advance") => {
                let batch =
                    wait(wait_ms(fields, DEFAULT_ADVANCE_MS)?, |step_ms| drain.advance(step_ms), has_news);
                *ended |= batch.as_ref().map_or(true, |batch| batch.done);
                batch.map(Answer::of_batch)
            }
            (Resource::Restore(restore), "advance") => {
                let wait_ms = wait_ms(fields, DEFAULT_ADVANCE_MS)?;
                let summary = wait(wait_ms, |step_ms| restore.advance(step_ms), |summary| summary.done);
                *ended |= summary.as_ref().map_or(true, |summary| summary.done);
                summary.map(Answer::of)
            }
            (Resource::Transfer(transfer), "advance") => {
                let wait_ms = wait_ms(fields, DEFAULT_ADVANCE_MS)?;
                let progress = wait(wait_ms, |step_ms| transfer.advance(step_ms), is_complete);
                *ended |= progress.as_ref().map_or(true, is_complete);
                progress.map(Answer::of)
            }
            (Resource::Folder(folder), "advance") => {
                let wait_ms = wait_ms(fields, DEFAULT_ADVANCE_MS)?;
                let progress = wait(wait_ms, |step_ms| folder.advance(step_ms), has_folder_news);
                *ended |= progress.as_ref().map_or(true, |progress| progress.done);
                progress.map(Answer::of_folder)
            }
            (Resource::Upload(upload), "write") => {
                let written = upload.write_owned(chunk(fields)?);
                *ended |= written.is_err();
                written.map(Answer::of)
            }
            _ => self.run_without_fields(action, fields),
        }
    }

    fn run_without_fields(&mut self, action: &str, fields: &Fields) -> Result<Answer> {
        if matches!(action, "next" | "ack" | "release" | "fail" | "advance" | "write") {
            return Err(wrong_kind(action));
        }
        fields.finish()?;
        let answer = match (&mut self.resource, action) {
            (Resource::Reader(reader), "renew") => reader.renew().map(Answer::of),
            (Resource::Reader(reader), "close") => reader.close().map(Answer::of_batch),
            (Resource::Drain(drain, may_be_stopped), "stop") => {
                *may_be_stopped = true;
                drain.stop();
                Ok(Answer::default())
            }
            (Resource::Restore(restore), "stop") => restore.stop().map(Answer::of),
            (Resource::Transfer(transfer), "cancel") => {
                transfer.cancel();
                Ok(Answer::default())
            }
            (Resource::Folder(folder), "cancel") => folder.cancel().map(Answer::of),
            (Resource::Upload(upload), "flush") => upload.flush().map(Answer::of),
            (Resource::Upload(upload), "finish") => upload.finish().map(Answer::of),
            (Resource::Upload(upload), "cancel") => {
                upload.cancel();
                Ok(Answer::default())
            }
            (Resource::Download(download, _), "info") => download.info().map(Answer::of),
            (Resource::Download(download, _), "read") => {
                download.read().map(|it| azconn::Answer::from(it).into())
            }
            (Resource::Download(download, _), "finish") => download.finish().map(Answer::of),
            _ => return Err(wrong_kind(action)),
        };
        self.has_ended |= matches!(action, "close" | "cancel" | "finish");
        answer
    }

    /// Gives the problems that no step has been told of, and an error for work that is left undone.
    pub fn close(self) -> Vec<Error> {
        if self.has_ended {
            return Vec::new();
        }
        match self.resource {
            Resource::Reader(reader) => {
                reader.close().map_or_else(|error| vec![error], |batch| batch.problems)
            }
            Resource::Drain(drain, may_be_stopped) => close_drain(drain, may_be_stopped),
            Resource::Restore(restore) => match restore.stop().and_then(|()| restore::follow(&restore)) {
                Ok(summary) => {
                    let left = format!("not known to be sent: {}", summary.left.join("; "));
                    Vec::from_iter(summary.error.map(|error| error.context(left)))
                }
                Err(error) => vec![error],
            },
            Resource::Transfer(mut transfer) => match transfer.advance(0) {
                Ok(progress) if is_complete(&progress) => Vec::new(),
                Ok(_) => {
                    transfer.cancel();
                    undone(
                        "the transfer was given up unfinished; advance it until there is an object, or cancel it",
                    )
                }
                Err(error) => vec![error],
            },
            Resource::Folder(folder) => {
                let last = folder.cancel().and_then(|()| folder.advance(0));
                last.map_or_else(|error| vec![error], |progress| progress.problems)
            }
            Resource::Upload(upload) => {
                upload.cancel();
                undone("the upload was not finished, so nothing was stored; add a finish step, or cancel it")
            }
            Resource::Download(_, true) => {
                undone("the download was not finished, so its object was not deleted; add a finish step")
            }
            Resource::Download(_, false) => Vec::new(),
        }
    }
}

fn close_drain(mut drain: Drain, may_be_stopped: bool) -> Vec<Error> {
    drain.stop();
    let mut problems = Vec::new();
    loop {
        match drain.advance(DEFAULT_ADVANCE_MS) {
            Ok(Batch { problems: new, done: false, .. }) => problems.extend(new),
            Ok(Batch { problems: new, summary, done: true, .. }) => {
                problems.extend(new);
                if summary.stop_reason == Some(StopReason::Interrupted) && !may_be_stopped {
                    problems
                        .extend(undone("the drain was stopped before its end; advance it until it is done"));
                }
                summarise(&summary, None);
                return problems;
            }
            Err(error) => {
                problems.push(error);
                return problems;
            }
        }
    }
}

fn undone(message: &str) -> Vec<Error> {
    vec![Error::new(Kind::Close, Cause::Closed, message)]
}

fn wrong_kind(action: &str) -> Error {
    Error::invalid(format!("this kind of handle has no {action}; check the handle's name"))
}

/// The step's last fields.
fn chunk(fields: &mut Fields) -> Result<Vec<u8>> {
    let payload: Payload = fields.record()?;
    fields.finish()?;
    if payload.properties.is_some() {
        return Err(Error::invalid("a write takes no properties; remove them"));
    }
    payload.into_body()?.ok_or_else(|| Error::invalid("text or base64 is missing; add one"))
}

/// The step's last field.
fn ids(fields: &mut Fields) -> Result<Vec<String>> {
    let ids = fields.required("ids")?;
    fields.finish()?;
    Ok(ids)
}

/// The step's last field.
fn wait_ms(fields: &mut Fields, default: u32) -> Result<u32> {
    let wait_ms = fields.optional("wait_ms")?.unwrap_or(default);
    fields.finish()?;
    Ok(wait_ms)
}

fn has_news(batch: &Batch) -> bool {
    batch.done || !batch.messages.is_empty() || !batch.receipts.is_empty() || !batch.problems.is_empty()
}

fn has_folder_news(progress: &FolderProgress) -> bool {
    progress.done || !progress.planned.is_empty() || !progress.problems.is_empty()
}

fn is_complete(progress: &Progress) -> bool {
    progress.object.is_some()
}

/// Waits in short steps, since a long one would hold up a signal.
fn wait<T>(mut left_ms: u32, mut step: impl FnMut(u32) -> Result<T>, is_enough: fn(&T) -> bool) -> Result<T> {
    loop {
        let result = step(left_ms.min(STEP_MS))?;
        left_ms = left_ms.saturating_sub(STEP_MS);
        if left_ms == 0 || is_enough(&result) || signals::interrupted() {
            return Ok(result);
        }
    }
}
