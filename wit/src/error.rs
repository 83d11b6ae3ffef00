//! Building and showing the WIT's `error`.

use crate::{Cause, Error, Kind, Level, redact};
use std::fmt;

/// A result with the WIT's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error whose message has passed [`redact`].
    pub fn new(kind: Kind, cause: Cause, message: impl Into<String>) -> Self {
        Self { kind, cause, level: Level::Error, message: redact(&message.into()), ..Self::default() }
    }

    /// What a call on a disconnected connection gets.
    pub fn closed() -> Self {
        Self::new(Kind::Open, Cause::Closed, "the connection is closed; connect again")
    }

    /// What a second `disconnect` gets.
    pub fn already_disconnected() -> Self {
        Self::new(Kind::Close, Cause::Closed, "the connection was already disconnected").warning()
    }

    pub(crate) fn wrong_answer() -> Self {
        Self::new(
            Kind::Open,
            Cause::Corrupt,
            "the component gave an answer of the wrong type; use another build",
        )
    }

    /// A mistake in the caller's options.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::BadOptionValue, Cause::Invalid, message)
    }

    /// The same, as a warning.
    pub fn warning(self) -> Self {
        Self { level: Level::Warning, ..self }
    }

    /// Whether it reports work that is done or needless.
    pub fn is_warning(&self) -> bool {
        self.level == Level::Warning
    }

    /// The same, for another action.
    pub fn during(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Adds a message id or an object name that it concerns.
    pub fn about(mut self, subject: impl Into<String>) -> Self {
        self.subjects.push(redact(&subject.into()));
        self
    }

    /// Puts what was going on before the message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: redact(&format!("{context}: {}", self.message)), ..self }
    }

    /// Whether Azure answered with this error code.
    pub fn has_code(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        let Some(status) = self.status else { return Ok(()) };
        write!(f, " (HTTP {status}")?;
        if let Some(code) = &self.code {
            write!(f, " {code}")?;
        }
        if let Some(id) = &self.request_id {
            write!(f, ", request {id}")?;
        }
        f.write_str(")")
    }
}

impl std::error::Error for Error {}
