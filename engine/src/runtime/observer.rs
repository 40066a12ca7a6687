//! What a lane tells of its work, for the log, the metrics and the health checks.

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use geosluice_parse::Cause;

use super::position::Partition;
use super::rejects::RejectRecord;
use super::sink::SinkIndex;

/// All lanes of a feed share one observer. No method may wait for long. By default each does nothing.
pub trait Observer: Send + Sync {
    fn read(&self, _bytes: usize) {}

    /// Records have left the decoder, as events or as rejects.
    fn decoded(&self, _records: u64) {}

    /// Alerts are about to be offered to a sink. With several sinks for alerts, each is told more than once.
    fn alerted(&self, _alerts: &RecordBatch) {}

    /// A batch has been offered to the sinks. `taken` is the most events that any one of them took.
    fn delivered(&self, _events: &RecordBatch, _taken: u64, _read_at: Instant) {}

    /// A sink has taken events, which now wait for its commit.
    fn written(&self, _sink: SinkIndex, _events: u64) {}

    /// `refused_by` is `None` if the record has reached no sink.
    fn rejected(&self, _reject: RejectRecord, _cause: Cause, _refused_by: Option<SinkIndex>) {}

    fn committed(&self, _sink: SinkIndex, _tally: &Tally, _took: Duration) {}

    /// Events that a sink had taken will not be committed.
    fn dropped(&self, _sink: SinkIndex, _events: u64) {}

    /// Delivery has failed, and will be tried again. `sink` is the one at fault, if one is.
    fn retrying(&self, _reason: &str, _sink: Option<SinkIndex>) {}

    /// The steps' state for a partition is not the one that it should be.
    fn state_warning(&self, _partition: &Partition, _warning: &str) {}

    /// The source has refused positions, which will be offered again.
    fn unacknowledged(&self, _reason: &str) {}

    /// A trouble goes on, or begins now. `sink` is the one at fault, if one is.
    fn set_trouble(&self, _trouble: Trouble, _sink: Option<SinkIndex>) {}

    fn clear_trouble(&self, _trouble: Trouble) {}
}

pub struct Unobserved;

impl Observer for Unobserved {}

/// What keeps a feed from making progress. A variant's number is that of the lane which has the trouble.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    SourceUnreachable,
    TopicDeleted,
    /// The source answers, but not the fetches of one of this lane's partitions.
    Unfetched(usize),
    /// The worker has work, and has not replied since the last health check.
    Stalled(usize),
    /// Delivery has failed, and is being tried again.
    Failing(usize),
    /// The source does not take the positions.
    Unacknowledged(usize),
}

/// A count for each [`Cause`].
pub type CountsByCause = [u64; Cause::ALL.len()];

/// What has become of the records that were meant for one sink, since its last commit.
#[derive(Debug, Default)]
pub struct Tally {
    /// The rows that it has taken: events or alerts.
    pub events: u64,
    /// For a sink of alerts, the events that have passed the feed's steps.
    pub events_beside_alerts: u64,
    /// Records that were rejected before they reached any sink.
    pub rejects: CountsByCause,
    /// Records that this sink, or one of its own steps, has refused.
    pub refusals: CountsByCause,
    /// Events that the feed's steps have dropped.
    pub filtered_by_feed: u64,
    /// Events that this sink's `where` has dropped.
    pub filtered_by_sink: u64,
    pub blank_records: u64,
    pub header_records: u64,
    pub other_records: u64,
}

impl Tally {
    pub fn has_rejects(&self) -> bool {
        let mut counts = self.rejects.iter().chain(&self.refusals);
        counts.any(|&count| count > 0)
    }
}
