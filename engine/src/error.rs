//! The error type for operations that fail. Its variant tells the caller whether to retry or stop.
//!
//! Bad data is not an error but a reject, and a bug is a panic.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The call or the configuration is wrong.
    #[error("{0}")]
    Config(String),
    /// The feed cannot go on.
    #[error("{0}")]
    Failed(String),
    /// The same work may succeed later.
    #[error("{0}")]
    Transient(String),
    /// A Kafka feed must check its positions, and go on with new clients.
    #[error("{0}")]
    Restart(String),
}

impl Error {
    /// A sink refuses a commit, because its stored positions are no longer those that this lane read.
    pub fn fenced() -> Self {
        Self::Transient(
            "another consumer has moved the stored position, so this consumer's uncommitted \
             work is discarded"
                .into(),
        )
    }

    /// A sink refuses a replay's commit, because another replay has added to its journal.
    pub fn replayed_meanwhile() -> Self {
        Self::Failed(
            "another replay wrote to the sink at the same time; run this replay again".into(),
        )
    }

    /// A command was stopped before it had read all of its input.
    pub fn unfinished() -> Self {
        Self::Failed(
            "stopped before the end of the input; run the command again to continue".into(),
        )
    }

    /// The same kind of error, with the message `subject: message`.
    pub fn prefixed(self, subject: impl Display) -> Self {
        match self {
            Self::Config(message) => Self::Config(format!("{subject}: {message}")),
            Self::Failed(message) => Self::Failed(format!("{subject}: {message}")),
            Self::Transient(message) => Self::Transient(format!("{subject}: {message}")),
            Self::Restart(message) => Self::Restart(format!("{subject}: {message}")),
        }
    }

    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::Config(_)) {
            2
        } else {
            1
        }
    }
}

/// Converts a library's error into an [`Error`] with the message `doing: error`.
pub trait Doing<T> {
    /// Makes an [`Error::Config`].
    fn or_config(self, doing: impl Display) -> Result<T>;
    /// Makes an [`Error::Failed`].
    fn or_fail(self, doing: impl Display) -> Result<T>;
    /// Makes an [`Error::Transient`].
    fn or_retry(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Doing<T> for std::result::Result<T, E> {
    fn or_config(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::Config(format!("{doing}: {error}")))
    }

    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::Failed(format!("{doing}: {error}")))
    }

    fn or_retry(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::Transient(format!("{doing}: {error}")))
    }
}
