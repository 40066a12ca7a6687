//! Failed operations. Bad data is a reject instead, and a bug is a panic.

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
    /// A sink's answer to a checkpoint whose positions are not where the lane left them.
    pub fn fenced() -> Self {
        Self::Transient(
            "another owner has moved the position, so this one's work is dropped".into(),
        )
    }

    pub fn replayed_meanwhile() -> Self {
        Self::Failed("another replay has written to the sink meanwhile; run this one again".into())
    }

    pub fn unfinished() -> Self {
        Self::Failed("stopped before its end; run it again to go on".into())
    }

    /// The same kind of error, with what it is about before its message.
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

/// Says what was being done when a library failed, and what that failure means here.
pub trait Doing<T> {
    fn or_config(self, doing: impl Display) -> Result<T>;
    fn or_fail(self, doing: impl Display) -> Result<T>;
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
