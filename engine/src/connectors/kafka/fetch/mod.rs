//! Fetches the messages of assigned partitions into parcels.
//!
//! | Fetcher | How | When |
//! |---|---|---|
//! | [`direct`] | The reader's thread talks to the brokers, and walks their batches into slabs | By default |
//! | [`queued`] | librdkafka fetches on threads of its own, and makes an object of each message | Where the other cannot |
//!
//! Either way, librdkafka holds the assignment, since it is the group's member.

mod choice;
mod cursor;
mod direct;
mod queued;

use std::time::Duration;

pub use self::choice::{FetcherChoice, FetcherSetting};
use crate::error::Result;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::Partition;
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;

pub trait Fetcher {
    /// Adds partitions to the client's assignment. One that has no start gets it from a later `seek`.
    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()>;

    /// Moves within assigned partitions. What had been fetched of them is dropped.
    fn seek(&mut self, starts: &[Start]) -> Result<()>;

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()>;

    /// Does what is due on the network, without waiting. Call it often, also while no parcel is free.
    fn serve(&mut self) {}

    /// As [`Source::fill`](crate::runtime::source::Source::fill).
    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill>;

    /// Whether a partition cannot be fetched, and has not been for some seconds. If so, it warns.
    ///
    /// Only a fetcher with connections of its own needs this. The feed's monitor watches librdkafka's.
    fn is_stalled(&mut self) -> bool {
        false
    }

    /// The first offset that no parcel has had, if the partition has a start.
    fn next_offset(&self, partition: &Partition) -> Option<i64>;

    /// Waits until something has arrived, the doorbell is rung, or `pause` is over.
    fn wait(&self, pause: Duration);
}
