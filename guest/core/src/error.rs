//! Work that was left undone, and why.
//!
//! Flows branch on [`Cause`] and [`Code`]. The message is for people: it gives the cause and the
//! remedy, and names an option as the WIT does, between backticks, for each interface to spell.

pub use azconn_wit::{Cause, Kind};

use crate::time::Timestamp;
use azconn_wit::redact;
use std::{
    fmt,
    ops::{Deref, DerefMut},
};

/// A result with the core's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` costs little while things go well.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

/// What an [`Error`] holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The action that failed.
    pub kind: Kind,
    /// What the caller should do about it.
    pub cause: Cause,
    /// The cause and the remedy, for people.
    pub message: String,
    /// The HTTP status, if the service answered.
    pub status: Option<u16>,
    /// The service's error code, as it was sent.
    pub code: Option<String>,
    /// The service's id for the request.
    pub request_id: Option<String>,
    /// The time on the service's clock when it answered.
    pub service_time: Option<Timestamp>,
    /// The message ids or object names concerned.
    pub subjects: Vec<String>,
}

/// Defines [`Code`], whose cases are spelt as Azure spells them.
macro_rules! codes {
    ($($code:ident)*) => {
        /// The service's error codes that a flow acts on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $(#[doc = concat!("Azure's `", stringify!($code), "`.")] $code,)*
            /// Any other code, or none.
            Other,
        }

        impl Code {
            /// The case for a code as Azure sent it.
            pub fn named(name: &str) -> Self {
                match name {
                    $(stringify!($code) => Self::$code,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

codes! {
    AuthenticationFailed FilesystemNotFound
    BlobAlreadyExists BlobNotFound ConditionNotMet ContainerAlreadyExists ContainerNotFound Crc64Mismatch InternalError
    InvalidBlobOrBlock Md5Mismatch OperationTimedOut PathNotFound QueueAlreadyExists QueueNotFound ServerBusy
    BlobApiNotYetSupportedForHierarchicalNamespaceAccounts BlobArchived BlockCountExceedsLimit AuthorizationFailure
}

impl Error {
    /// An error that no reply lies behind.
    pub fn new(kind: Kind, cause: Cause, message: impl Into<String>) -> Self {
        Details { kind, cause, message: message.into(), ..Details::default() }.into()
    }

    /// A mistake in the caller's options.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::BadOptionValue, Cause::Invalid, message)
    }

    /// The same, for another action.
    pub fn during(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// The same, with another cause.
    pub fn because(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    /// Adds a message id or an object name that it concerns.
    pub fn about(mut self, subject: impl Into<String>) -> Self {
        self.subjects.push(subject.into());
        self
    }

    /// Puts what was going on before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// The service's error code.
    pub fn code(&self) -> Code {
        Code::named(self.code.as_deref().unwrap_or_default())
    }

    /// Whether the same request might succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self.cause, Cause::Throttled | Cause::TimedOut | Cause::Unavailable | Cause::Corrupt)
    }

    /// The first of several errors, standing for all of them.
    pub fn combine(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut errors = errors.into_iter();
        let mut first = errors.next()?;
        let mut others = 0;
        for mut error in errors {
            first.subjects.append(&mut error.subjects);
            others += 1;
        }
        if others > 0 {
            first.message += &format!(" (and {others} more problems)");
        }
        Some(first)
    }
}

impl From<Details> for Error {
    fn from(details: Details) -> Self {
        Self(Box::new(details))
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// The only way out of the core, and so the place where secrets are hidden.
impl From<Error> for azconn_wit::Error {
    fn from(error: Error) -> Self {
        let Details { kind, cause, message, status, code, request_id, subjects, .. } = *error.0;
        let subjects = subjects.iter().map(|subject| redact(subject)).collect();
        Self { status, code, request_id, subjects, ..Self::new(kind, cause, message) }
    }
}

impl From<azconn_wit::Error> for Error {
    fn from(error: azconn_wit::Error) -> Self {
        let azconn_wit::Error { kind, cause, message, status, code, request_id, subjects, .. } = error;
        Details { kind, cause, message, status, code, request_id, subjects, service_time: None }.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        azconn_wit::Error::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for Error {}

/// Checks the range of an optional number.
pub fn within(option: &str, value: Option<u32>, least: u32, most: u32) -> Result<Option<u32>> {
    match value {
        Some(value) if !(least..=most).contains(&value) => {
            Err(Error::invalid(format!("`{option}` must be from {least} to {most}, not {value}")))
        }
        value => Ok(value),
    }
}

/// Refuses the first option that was given although it means nothing here.
pub fn refuse_given(options: &[(&str, bool)], reason: &str) -> Result<()> {
    match options.iter().find(|(_, is_given)| *is_given) {
        Some((option, _)) => Err(Error::invalid(format!("{reason}; leave out `{option}`"))),
        None => Ok(()),
    }
}
