//! What the runtime asks of a sink. Every sink has the shape that exactly-once delivery needs.
//!
//! A sink is *claimed*, is given batches to *write*, and then either *commits* them together with its positions, or
//! *aborts*. After any error it is aborted, and is claimed again before it writes.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::events::{Events, KeptLineage, Refusals};
pub use super::position::SinkIndex;
use super::position::{FeedPositions, Mark, Partition, Position, Positions, SinkId};
use crate::error::{Error, Result};

/// The most sinks that a feed may have. The positions of this many always fit in the metadata of a Kafka offset.
pub const SINKS_MAX: usize = 32;

/// One lane's writer.
pub trait Sink: Send {
    /// Finishes or undoes what an earlier owner left, and returns the positions that the sink stores.
    fn claim(&mut self) -> Result<Positions> {
        Ok(Positions::new())
    }

    /// Takes the events, other than those that it returns as refused.
    fn write(&mut self, events: &Events) -> Result<Refusals>;

    /// What `write` would refuse. It writes nothing.
    fn refusals(&mut self, events: &Events) -> Result<Refusals>;

    /// Whether it has gathered enough to commit before its interval is up.
    fn is_due(&self) -> bool {
        false
    }

    /// Makes all that was written durable and moves the positions, or does neither.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit>;

    /// Drops all that was written since the last commit.
    fn abort(&mut self) {}

    /// The entries of the replay journal, if the sink keeps that with its rows. After this call, the sink takes no
    /// commit that would repeat the work of another replay.
    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Sets the positions that the sink stores, whatever they were.
    fn seek(&mut self, _positions: &Positions) -> Result<()> {
        Ok(())
    }
}

/// The outcome of a commit that did not fail.
#[must_use]
pub enum Commit {
    Done,
    /// Nothing is committed yet, and the sink has dropped these rows. Once their rejects are durable, it is asked
    /// to commit the rest.
    Refused(Vec<LateRefusals>),
}

/// Rows of one batch that a sink had taken, and then could not commit.
pub struct LateRefusals {
    /// From [`Events::keep_lineage`].
    pub lineage: Arc<KeptLineage>,
    pub rows: Refusals,
}

/// What a sink commits together with everything that was written since its last commit.
#[derive(Default)]
pub struct Checkpoint {
    /// The sink's own new positions, if it stores positions.
    pub updates: Vec<PositionUpdate>,
    /// The positions of all sinks, if this one commits them to the source in its own transaction.
    pub source_positions: FeedPositions,
    /// Proves to the source, in that transaction, that the lane still owns the partitions.
    pub membership: Option<Membership>,
    /// Entries for the replay journal.
    pub replayed: Vec<String>,
    /// Whether the source will forget the records once they are committed. If not, no sink need wait for them.
    pub will_be_acknowledged: bool,
}

/// A source's proof of membership. Only a sink of the same connector knows its type.
pub type Membership = Arc<dyn Any + Send + Sync>;

/// One partition's new position.
#[derive(Debug, Clone, PartialEq)]
pub struct PositionUpdate {
    pub partition: Partition,
    /// What the sink is expected to hold. Any other means that another owner has moved it.
    pub from: Option<Mark>,
    pub to: Position,
}

/// Who makes a sink's positions durable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PositionStore {
    /// The source, after the sink has committed. Delivery is at least once.
    Source,
    /// The sink, with its rows. The source gets a copy, for monitoring.
    Sink,
    /// The source, within the sink's own transaction.
    Transaction,
}

/// How a sink is known to users, and in what is stored.
#[derive(Debug, Clone)]
pub struct SinkLabel {
    /// The NAME of `[sinks.NAME]`, or the type of a `[sink]`.
    pub name: String,
    pub id: SinkId,
    /// Whether the user has given it that name.
    pub is_named: bool,
    /// Whether the feed has no other sink. Errors and the log then need not name it.
    pub is_only: bool,
    pub stream: Stream,
}

/// Which rows a sink takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    #[default]
    Events,
    Alerts,
}

impl SinkLabel {
    /// Prefixes an error with the sink that it is about. An error in the settings names its key already.
    pub fn blame(&self, error: Error) -> Error {
        if self.is_only || matches!(error, Error::Config(_)) {
            return error;
        }
        error.prefixed(self)
    }
}

impl fmt::Display for SinkLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_only {
            write!(f, "the sink")
        } else {
            write!(f, "the sink `{}`", self.name)
        }
    }
}
