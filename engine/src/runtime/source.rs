//! What the runtime asks of a source.
//!
//! A source has two halves, one on each thread of a lane. The [`Source`] fetches bytes into parcels, and must stay
//! responsive whatever the sinks do. The [`Emitter`] does all that may wait, or that needs a decoder.

use std::task::Waker;
use std::time::Duration;

use super::parcel::Parcel;
use super::pipeline::{Flow, Pipeline};
use super::position::{FeedPositions, Partition, Positions};
use super::progress::{Claim, Start};
use super::sink::{Checkpoint, Membership, SinkIndex};
use crate::error::Result;
use crate::support::wake;

/// The half of a source that runs on the reader's thread.
pub trait Source {
    /// Blocks until it may have something new, its [waker](Self::waker) is used, or `pause` is over.
    ///
    /// A source that has threads of its own keeps this, and has them unpark the reader's.
    fn wait(&mut self, pause: Duration) {
        std::thread::park_timeout(pause);
    }

    /// Ends the present or the next [wait](Self::wait). This is called on the reader's thread.
    fn waker(&self) -> Waker {
        wake::unparker()
    }

    /// The next thing that it has to say, if any. This is called even while nothing is read.
    fn next_event(&mut self) -> Result<Option<SourceEvent>>;

    /// Moves waiting messages into an empty parcel, without waiting for more.
    ///
    /// What is in the parcel is delivered even if this fails.
    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill>;

    /// Answers [`SourceEvent::Assigned`]. A partition that has no start gets one from a later `seek`.
    fn assign(&mut self, _partitions: &[Partition], starts: &[Start]) -> Result<()> {
        self.seek(starts)
    }

    /// Goes back in assigned partitions, after uncommitted work was dropped.
    fn seek(&mut self, starts: &[Start]) -> Result<()>;

    /// Answers [`SourceEvent::Revoked`].
    fn unassign(&mut self, _partitions: &[Partition]) -> Result<()> {
        Ok(())
    }

    /// Saves positions that the sinks have committed, and answers with [`SourceEvent::Acknowledged`].
    fn acknowledge(&mut self, positions: &FeedPositions);

    /// Is told of positions that are durable, so that a restart would go on from them.
    fn note_saved(&mut self, _positions: &FeedPositions) {}

    /// What a sink needs in order to commit the source's positions in a transaction.
    fn membership(&mut self) -> Result<Option<Membership>> {
        Ok(None)
    }

    /// Is called once `fill` is exhausted, and all that it gave is committed and acknowledged.
    ///
    /// Returns whether the source has a new event because of that.
    fn finish_assignment(&mut self) -> bool {
        false
    }

    /// Is called when the feed is to stop, and again until it returns `true` or time is up.
    ///
    /// `is_failing` says that delivery has failed, and is being tried again.
    fn try_stop(&mut self, _is_failing: bool) -> bool {
        true
    }
}

#[derive(Debug)]
pub enum SourceEvent {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
    /// The partitions have another owner already, so nothing more may be committed for them.
    Lost(Vec<Partition>),
    /// The answer to [`Source::acknowledge`]. After a transient error it is tried again.
    Acknowledged(Result<()>),
    /// There will be no further assignment.
    Ended,
}

/// What is left after [`Source::fill`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// More messages may be waiting.
    More,
    /// Nothing is waiting, but more may come.
    Idle,
    /// The assigned partitions have been read to their ends.
    Exhausted,
}

/// The half of a source that runs on the worker's thread.
pub trait Emitter: Send {
    /// Finds where each sink stands in the partitions. `stored` has the positions that each sink stores itself.
    fn locate(&mut self, partitions: &[Partition], stored: &[Positions]) -> Result<Vec<Claim>>;

    /// Decodes a parcel into the pipeline.
    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow>;

    /// An error keeps the sink from committing what has been emitted.
    fn before_commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn after_commit(&mut self, _sink: SinkIndex, _checkpoint: &Checkpoint) -> Result<()> {
        Ok(())
    }
}
