//! The request that makes an object appear: its conditions, and what a lost reply means.

use super::{Put, staging::Staging};
use crate::{
    client::Failure,
    error::{Cause, Code, Kind, Result},
    object::blob,
    rest::{Reply, Request, rfc3339},
};

/// A protocol's last request, as yet without conditions.
pub struct Publication {
    pub request: Request,
    /// The ETag that the object will have, if the reply may leave it out.
    pub etag: Option<String>,
}

pub struct Version {
    pub etag: String,
    pub last_modified: Option<String>,
}

/// What may be under the name for the publication to go through.
enum Condition {
    Nothing,
    Version(String),
    Anything,
}

impl Put {
    pub(super) async fn publish(
        &self,
        staging: &dyn Staging<'_>,
        mut publication: Publication,
    ) -> Result<Version> {
        let condition = if self.overwrite { Condition::Anything } else { Condition::Nothing };
        self.publish_if(condition, staging, &mut publication).await
    }

    /// Publishes an empty stream only in place of no object or an empty one. A program that
    /// fails before its first byte gives such a stream, and must not cost a good object.
    pub(super) async fn publish_over_nothing(
        &self,
        staging: &dyn Staging<'_>,
        mut publication: Publication,
    ) -> Result<Version> {
        match self.publish_if(Condition::Nothing, staging, &mut publication).await {
            Err(error) if error.cause == Cause::AlreadyExists => {}
            published => return published,
        }
        let read = |reply: Reply| {
            let size = reply.number("content-length")?;
            blob::check_is_file(&reply, size)?;
            Ok((size, blob::etag(&reply)?))
        };
        match self.client().fetch(&staging.look(), read).await {
            Ok((0, etag)) => self.publish_if(Condition::Version(etag), staging, &mut publication).await,
            Ok((size, _)) => Err(self.error(
                Cause::AlreadyExists,
                format!(
                    "the stream was empty, so the object's {size} bytes were kept; \
                     check what produced it, or put an empty file to empty the object"
                ),
            )),
            Err(Failure { mut error, .. }) => {
                // No other protocol would help, so this must not look like a refusal of this one.
                if error.cause == Cause::NotAuthorised {
                    error.cause = Cause::AlreadyExists;
                }
                Err(error.during(Kind::Write).context("the stream was empty, so what has its name was kept"))
            }
        }
    }

    async fn publish_if(
        &self,
        condition: Condition,
        staging: &dyn Staging<'_>,
        Publication { request, etag }: &mut Publication,
    ) -> Result<Version> {
        request.headers.retain(|(name, _)| name != "if-none-match");
        match &condition {
            Condition::Nothing => request.headers.push(("if-none-match".into(), "*".into())),
            Condition::Version(etag) => request.headers.push(("if-match".into(), etag.as_str().into())),
            Condition::Anything => {}
        }
        let read = |reply: Reply| {
            let etag = blob::etag(&reply).or_else(|error| etag.clone().ok_or(error))?;
            Ok(Version {
                etag,
                last_modified: reply.header("last-modified").and_then(|date| rfc3339(date).ok()),
            })
        };
        let failure = match self.client().fetch(request, read).await {
            Ok(version) => return Ok(version),
            Err(failure) => failure,
        };
        match (self.find_own_write(staging, failure).await, condition) {
            (Ok(reply), _) => read(reply),
            (Err(error), Condition::Nothing)
                if error.code() == Code::ConditionNotMet && error.cause == Cause::Changed =>
            {
                Err(self.already_exists())
            }
            (Err(error), _) => Err(error),
        }
    }

    /// After a last request that failed, looks whether an unanswered attempt stored the object all the same.
    async fn find_own_write(&self, staging: &dyn Staging<'_>, failure: Failure) -> Result<Reply> {
        let Failure { error, may_have_applied: true } = failure else { return Err(failure.error) };
        // A refusal is final. After silence the attempt may still land, and the service may be gone.
        let refused = error.status.is_some_and(|status| status < 500);
        let look = Request { max_retries: if refused { u32::MAX } else { 1 }, ..staging.look() };
        let doubt = match self.client().send(&look).await {
            Ok(reply) if staging.is_own_write(&reply) => return Ok(reply),
            Err(unseen) if refused && unseen.error.cause != Cause::NotFound => unseen.error,
            _ if refused => return Err(error),
            _ => error,
        };
        Err(doubt
            .because(Cause::OutcomeUnknown)
            .context("the outcome is unknown, so it may have been stored"))
    }
}
