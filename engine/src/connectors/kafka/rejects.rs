//! Stores rejects as JSON messages in a dead-letter topic.
//!
//! A reject that is too large for the topic is shortened, not dropped.

use rdkafka::producer::BaseRecord;

use crate::connectors::kafka::client::{ClientSettings, Cluster, Producer, TargetTopics};
use crate::error::Result;
use crate::runtime::rejects::{RejectRecord, RejectStore};
use crate::support::retry::retry_through_failover;

pub struct RejectTopic {
    topic: String,
    feed: String,
    targets: TargetTopics,
    producer: Producer,
    record_bytes_max: usize,
}

impl RejectTopic {
    pub fn open(topic: &str, settings: ClientSettings, feed: &str) -> Result<Self> {
        let targets = TargetTopics::new(Cluster::connect(&settings)?);
        let record_bytes_max = retry_through_failover(|| targets.limits(topic))?.record_bytes_max();
        let producer = targets.producer(feed)?;
        Ok(Self {
            topic: topic.to_owned(),
            feed: feed.to_owned(),
            targets,
            producer,
            record_bytes_max,
        })
    }

    /// A producer that has failed may refuse everything from then on.
    fn replace_producer_on_error(&mut self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            self.producer = self.targets.producer(&self.feed)?;
        }
        outcome
    }
}

/// The reject as JSON of at most `bytes_max` bytes.
fn json_within(record: &RejectRecord, bytes_max: usize) -> Vec<u8> {
    let whole = record.to_json();
    if whole.len() <= bytes_max {
        return whole;
    }
    // Other rejects may depend on this one for their key or header row.
    if record.envelope_id.is_some() || record.header_row_id.is_some() {
        let holder = record.without_bytes().to_json();
        if holder.len() <= bytes_max {
            return holder;
        }
    }
    // An escape in JSON takes up to six bytes for one, and 4 KiB are left for the other fields.
    record.cut_to(bytes_max.saturating_sub(4096) / 6).to_json()
}

impl RejectStore for RejectTopic {
    fn write(&mut self, record: &RejectRecord) -> Result<()> {
        // A compacted topic keeps one message a key. An uncommitted reject must not replace the committed one of its record.
        let mut key = record.journal_entry() + record.replay_of.as_deref().unwrap_or_default();
        // Nor must one sink's reject replace another's.
        if let Some(sink_id) = &record.sink_id {
            key = format!("{key}/{sink_id}");
        }
        let value = json_within(record, self.record_bytes_max.saturating_sub(key.len()));
        let sent = self.producer.send(
            BaseRecord::to(&self.topic)
                .key(key.as_bytes())
                .payload(&value[..]),
        );
        self.replace_producer_on_error(sent)
    }

    fn flush(&mut self) -> Result<()> {
        self.replace_producer_on_error(self.producer.poll_deliveries())
    }

    fn sync(&mut self) -> Result<()> {
        self.replace_producer_on_error(self.producer.flush())
    }
}
