//! What can go wrong, for a call and for a store.

use std::time::Duration;
use std::{fmt, io};

/// Why a job did not run, or did not run to its end. Losing an election is not an error.
///
/// ```
/// use elect_runtime::{Elector, Error};
///
/// let error = Elector::builder().url("localhost:6379").build().unwrap_err();
/// assert!(matches!(error, Error::Config { .. }));
/// assert!(error.to_string().contains("redis://"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The elector cannot be set up. The body did not run.
    #[non_exhaustive]
    Config {
        /// What is wrong, and what to change.
        reason: String,
    },
    /// The key or the options are not valid. The body did not run.
    #[non_exhaustive]
    InvalidJob {
        /// What is wrong, and what to change.
        reason: String,
    },
    /// The store could not be reached, or refused the request. The body did not run.
    #[non_exhaustive]
    Store {
        /// The store's address and what went wrong, never with a password.
        reason: String,
        /// The kind of failure.
        cause: Cause,
    },
    /// The run was cancelled because it could not keep its lease.
    #[non_exhaustive]
    LeaseLost {
        /// The job's key.
        key: String,
    },
    /// The run was cancelled because it reached its `timeout`.
    #[non_exhaustive]
    TimedOut {
        /// The job's key.
        key: String,
        /// The job's `timeout`.
        after: Duration,
    },
    /// Shutdown cut the run short, made its body [return early](crate::Run::is_stopping), or ended the
    /// wait for a `once` job.
    #[non_exhaustive]
    Shutdown {
        /// The job's key.
        key: String,
    },
    /// The body of a `once` job [handed it over](crate::Run::hand_over), so it has not succeeded.
    #[non_exhaustive]
    HandedOver {
        /// The job's key.
        key: String,
    },
    /// The body panicked in a call that [`schedule`](crate::schedule) made. In any other call the
    /// panic goes on.
    #[non_exhaustive]
    Panicked {
        /// The job's key.
        key: String,
    },
    /// An operator named a key that has no record.
    #[non_exhaustive]
    UnknownJob {
        /// The key, as given.
        key: String,
        /// Where it was looked for.
        namespace: String,
    },
    /// An operator's order, or a [checkpoint](crate::Run::checkpoint), was refused. Nothing has changed.
    #[non_exhaustive]
    Refused {
        /// The job's key.
        key: String,
        /// Why, and what to do instead.
        reason: String,
    },
}

impl Error {
    pub(crate) fn config(reason: impl Into<String>) -> Self {
        Self::Config { reason: reason.into() }
    }

    pub(crate) fn invalid_job(reason: impl Into<String>) -> Self {
        Self::InvalidJob { reason: reason.into() }
    }

    pub(crate) fn refused(key: &str, reason: impl Into<String>) -> Self {
        Self::Refused { key: key.to_owned(), reason: reason.into() }
    }

    pub(crate) fn unknown_job(key: &str, namespace: &str) -> Self {
        Self::UnknownJob { key: key.to_owned(), namespace: namespace.to_owned() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config { reason } => write!(f, "invalid set-up: {reason}"),
            Self::InvalidJob { reason } => write!(f, "invalid job: {reason}"),
            Self::Store { reason, .. } => write!(f, "store error: {reason}"),
            Self::LeaseLost { key } => write!(f, "`{key}` lost its lease and was cancelled"),
            Self::TimedOut { key, after } => write!(f, "`{key}` timed out after {after:?}"),
            Self::Shutdown { key } => write!(f, "`{key}` was cancelled by shutdown"),
            Self::HandedOver { key } => write!(f, "`{key}` was handed over before it was done"),
            Self::Panicked { key } => write!(f, "`{key}` panicked"),
            Self::Refused { key, reason } => write!(f, "refused for `{key}`: {reason}"),
            Self::UnknownJob { key, namespace } => write!(
                f,
                "no job has the key `{key}` in the namespace `{namespace}`: `elect list` names the jobs"
            ),
        }
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(StoreError { cause, reason }: StoreError) -> Self {
        Self::Store { reason, cause }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        // Not `Interrupted` for a cancelled run: callers retry that kind without a word.
        let kind = match error {
            Error::Config { .. } | Error::InvalidJob { .. } | Error::Refused { .. } => {
                io::ErrorKind::InvalidInput
            }
            Error::TimedOut { .. } => io::ErrorKind::TimedOut,
            Error::UnknownJob { .. } => io::ErrorKind::NotFound,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// Why a store did not serve a request, from [`Error::Store`](crate::Error::Store).
///
/// ```
/// use elect_runtime::Cause;
///
/// fn needs_a_person(cause: Cause) -> bool {
///     matches!(cause, Cause::Login | Cause::Permission | Cause::Certificate)
/// }
/// assert!(!needs_a_person(Cause::Unreachable));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// No server was ready for the request, so it had no effect.
    Unreachable,
    /// The request was sent, and its answer came too late or never. It may have had its effect.
    NoAnswer,
    /// The user name or password is wrong or missing.
    Login,
    /// The user lacks a right.
    Permission,
    /// A TLS certificate was not accepted.
    Certificate,
    /// The server takes no writes, as on a replica.
    ReadOnly,
    /// The server is out of memory or disk space.
    Full,
    /// Too few replicas confirmed the write, which the primary may have.
    Replicas,
    /// The server is not of the kind that the URL says, or cannot do what elections need.
    Unsupported,
    /// This job's record is another program's, damaged, or from a newer release.
    Record,
    /// Anything else. The request may have had its effect.
    Other,
}

impl Cause {
    /// Whether asking again is useless until someone mends the set-up.
    pub(crate) fn is_lasting(self) -> bool {
        use Cause::{Certificate, Login, Permission, Record, Unsupported};
        matches!(self, Login | Permission | Certificate | Unsupported | Record)
    }

    /// Whether a swap that failed this way may have been written, or may yet be.
    pub(crate) fn leaves_doubt(self) -> bool {
        matches!(self, Self::NoAnswer | Self::Replicas | Self::Other)
    }
}

/// A request that a [`Store`](crate::Store) could not serve.
///
/// ```
/// use elect_runtime::Cause;
/// use elect_runtime::store::StoreError;
///
/// let error = StoreError::new(Cause::Unreachable, "db:5432 refused the connection");
/// assert_eq!(error.cause(), Cause::Unreachable);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreError {
    pub(crate) cause: Cause,
    pub(crate) reason: String,
}

impl StoreError {
    /// `reason` is shown to people, so it must hold no password. If in doubt, use [`Cause::Other`].
    pub fn new(cause: Cause, reason: impl fmt::Display) -> Self {
        Self { cause, reason: reason.to_string() }
    }

    /// The kind of failure.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    pub(crate) fn forced_outage() -> Self {
        Self::new(Cause::Unreachable, "the test forced an outage")
    }

    pub(crate) fn foreign_record() -> Self {
        Self::new(
            Cause::Record,
            "the key holds a value of another type than elect's records (WRONGTYPE): use another key or namespace",
        )
    }

    pub(crate) fn damaged_record(cause: impl fmt::Display) -> Self {
        let remedy = "delete it while the job is not running";
        Self::new(Cause::Record, format_args!("the record is damaged ({cause}): {remedy}"))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for StoreError {}
