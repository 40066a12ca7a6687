//! Where events go. Every sink has the shape that exactly-once delivery needs.

mod columns;
mod geoparquet;
mod kafka;
mod null;
mod postgis;
mod stdout;

use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use geosluice_parse::{Decoded, Fault};
use rdkafka::consumer::ConsumerGroupMetadata;

use crate::config::{Feed, OutputFormat, SinkType};
use crate::envelope::{Envelope, Envelopes};
use crate::error::Result;
use crate::position::{Move, Partition, Positions, TopicIds};
use crate::stop::Stop;

/// The positions that a commit moves, together with everything written since the last one.
#[derive(Default)]
pub struct Checkpoint {
    pub moves: Vec<Move>,
    pub topic_ids: Arc<TopicIds>,
    /// Proves to a broker that the committer still owns the partitions.
    pub member: Option<Arc<ConsumerGroupMetadata>>,
    /// Nothing more will be read.
    pub is_last: bool,
    /// The source will forget these records, though no position moves.
    pub is_acknowledged: bool,
}

impl Checkpoint {
    fn topic_id(&self, partition: &Partition) -> &str {
        self.topic_ids
            .get(&partition.topic)
            .map_or("", String::as_str)
    }
}

/// Events, and the messages that they came from.
pub struct Batch<'a> {
    pub events: &'a RecordBatch,
    pub decoded: &'a Decoded<'a>,
    pub envelopes: &'a Envelopes,
}

impl Batch<'_> {
    pub fn envelope(&self, row: usize) -> Envelope<'_> {
        self.envelopes
            .get(self.decoded.origins[row].message as usize)
    }
}

/// Events that a sink can never take, by row.
pub type Refused = Vec<(usize, Fault)>;

/// One lane's writer. After any error it is aborted, and claims again before it writes.
pub trait Sink: Send {
    /// Finishes or undoes what an earlier owner left, and returns the positions that the sink holds.
    fn claim(&mut self, _partitions: &[Partition]) -> Result<Positions> {
        Ok(Positions::new())
    }

    fn write(&mut self, batch: &Batch) -> Result<Refused>;

    /// Whether it has gathered enough to commit before the interval is up.
    fn is_due(&self) -> bool {
        false
    }

    /// Makes all that was written durable and moves the positions, or does neither.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()>;

    fn abort(&mut self) {}
}

/// Who keeps a feed's positions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Keeper {
    /// The consumer group, after the sink has committed.
    Group,
    /// The sink, with its data. The group gets a copy, for monitoring.
    Sink,
    /// The consumer group, within the sink's own transaction.
    Transaction,
}

/// A feed's destination, which all its lanes share.
pub trait Destination: Send + Sync {
    fn open(&self) -> Result<Box<dyn Sink>>;

    /// For `check`: tries what making it has not, and changes nothing.
    fn check(&self) -> Result<()> {
        self.positions().map(drop)
    }

    fn keeper(&self) -> Keeper {
        Keeper::Group
    }

    /// The positions that it holds for this feed. Changes nothing.
    fn positions(&self) -> Result<Positions> {
        Ok(Positions::new())
    }

    /// `asked` is the feed's own.
    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(1))
    }
}

pub fn destination(feed: &Feed, schema: &SchemaRef, stop: &Stop) -> Result<Arc<dyn Destination>> {
    let format = feed.sink.format.unwrap_or_default();
    Ok(
        match (
            feed.sink.kind,
            format.notation(feed.sink.guard_formulas != Some(false)),
        ) {
            (SinkType::Kafka, _) => Arc::new(kafka::Kafka::new(feed, schema)?),
            (SinkType::Geoparquet, _) => Arc::new(geoparquet::Folder::new(feed, schema)?),
            (SinkType::Postgis, _) => Arc::new(postgis::Database::new(feed, schema)?),
            (SinkType::Stdout, Some(notation)) => {
                Arc::new(stdout::Stdout::new(notation, schema, stop))
            }
            (SinkType::Stdout, None) if format != OutputFormat::Null => {
                return Err(feed.document.error(
                    "sink.format",
                    "standard output takes json, geojson, esrijson, csv or null",
                ));
            }
            _ => Arc::new(null::Null),
        },
    )
}
