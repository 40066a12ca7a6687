//! Rejects as messages in a topic.

use rdkafka::producer::BaseRecord;

use crate::connectors::kafka::client::{ClientSettings, Cluster, Producer, Targets};
use crate::error::Result;
use crate::runtime::rejects::{RejectRecord, RejectStore};
use crate::support::retry::retry_through_failover;

pub struct RejectTopic {
    topic: String,
    feed: String,
    targets: Targets,
    producer: Producer,
    record_bytes_max: usize,
}

impl RejectTopic {
    pub fn open(topic: &str, settings: ClientSettings, feed: &str) -> Result<Self> {
        let targets = Targets::new(Cluster::connect(&settings)?);
        let record_bytes_max = retry_through_failover(|| targets.terms(topic))?.record_bytes_max();
        let producer = Producer::new(&targets.producer_config(), feed)?;
        Ok(Self {
            topic: topic.to_owned(),
            feed: feed.to_owned(),
            targets,
            producer,
            record_bytes_max,
        })
    }

    /// A producer that has failed may refuse everything from then on.
    fn renew_after(&mut self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            self.producer = Producer::new(&self.targets.producer_config(), &self.feed)?;
        }
        outcome
    }
}

/// The reject as JSON of at most `room` bytes.
fn fit(record: &RejectRecord, room: usize) -> Vec<u8> {
    let whole = record.to_json();
    if whole.len() <= room {
        return whole;
    }
    // Other rejects may depend on this one for their key or header row.
    if record.envelope_id.is_some() || record.header_row_id.is_some() {
        let holder = record.without_bytes().to_json();
        if holder.len() <= room {
            return holder;
        }
    }
    // JSON can make six bytes of one.
    record.cut_to(room.saturating_sub(4096) / 6).to_json()
}

impl RejectStore for RejectTopic {
    fn write(&mut self, record: &RejectRecord) -> Result<()> {
        // A compacted topic keeps one message a key. An uncommitted reject must not replace the committed one of its record.
        let mut key = record.journal_entry() + record.replay_of.as_deref().unwrap_or_default();
        // Nor must one sink's reject replace another's.
        if let Some(sink_id) = &record.sink_id {
            key = format!("{key}/{sink_id}");
        }
        let value = fit(record, self.record_bytes_max.saturating_sub(key.len()));
        let sent = self.producer.send(
            BaseRecord::to(&self.topic)
                .key(key.as_bytes())
                .payload(&value[..]),
        );
        self.renew_after(sent)
    }

    fn flush(&mut self) -> Result<()> {
        self.renew_after(self.producer.check())
    }

    fn sync(&mut self) -> Result<()> {
        self.renew_after(self.producer.settle())
    }
}
