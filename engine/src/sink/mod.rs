//! Where events go. Every sink has the shape that exactly-once delivery needs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use geosluice_parse::{Decoded, Fault};
use rdkafka::consumer::ConsumerGroupMetadata;

use crate::config::{Feed, OutputFormat, SinkType};
use crate::connectors::{geoparquet, kafka, null, postgis, stdout};
use crate::error::Result;
use crate::runtime::envelope::{Envelope, Envelopes};
use crate::runtime::position::{Partition, Position, Positions};
use crate::support::stop::Stop;

/// The positions that a commit moves, together with everything written since the last one.
#[derive(Default)]
pub struct Checkpoint {
    pub updates: Vec<Update>,
    /// Proves to a broker that the committer still owns the partitions.
    pub member: Option<Arc<ConsumerGroupMetadata>>,
    /// Entries for the replay journal, if the sink keeps one.
    pub replayed: Vec<String>,
    /// The source will forget these records, though no position moves.
    pub is_acknowledged: bool,
}

/// One partition's new position.
#[derive(Clone)]
pub struct Update {
    pub partition: Partition,
    /// The offset that the sink must hold now, or else another owner has moved it.
    pub from: Option<i64>,
    pub to: Position,
    /// The first offset that has been read since the last commit.
    pub first: i64,
}

impl Update {
    /// One for which nothing was read.
    pub fn new(partition: &Partition, from: Option<i64>, to: Position) -> Self {
        Self {
            partition: partition.clone(),
            from,
            first: to.next,
            to,
        }
    }
}

/// What a sink that keeps positions knows of the feeds that fill it.
#[derive(Default)]
pub struct Holdings {
    pub own: Positions,
    /// By the name of their feed.
    pub others: BTreeMap<String, Positions>,
    /// The table that `own` was for has been dropped.
    pub is_replaced: bool,
}

/// The feed's own positions in its sink. They are empty if the sink keeps none.
pub fn stored_positions(holdings: Option<&Holdings>) -> Positions {
    holdings
        .map(|holdings| holdings.own.clone())
        .unwrap_or_default()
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

    /// What `write` would refuse. It writes nothing.
    fn refusals(&mut self, batch: &Batch) -> Result<Refused>;

    /// Whether it has gathered enough to commit before the interval is up.
    fn is_due(&self) -> bool {
        false
    }

    /// Makes all that was written durable and moves the positions, or does neither.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()>;

    fn abort(&mut self) {}

    /// The entries of the replay journal that it keeps with its rows, if it does. After this call, the sink takes no
    /// commit that would repeat the work of another replay.
    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Sets the positions that the sink holds, whatever they were.
    fn seek(&mut self, _positions: &Positions) -> Result<()> {
        Ok(())
    }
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
        self.holdings().map(drop)
    }

    /// The same for all replicas of a feed, however they reach this destination, and for no other.
    fn identity(&self) -> Result<String>;

    fn keeper(&self) -> Keeper {
        Keeper::Group
    }

    /// `None` unless it keeps positions. Changes nothing.
    fn holdings(&self) -> Result<Option<Holdings>> {
        Ok(None)
    }

    /// `asked` is the feed's own.
    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(1))
    }
}

/// Where the feed file says that its rows are kept, if they are. It holds no secret.
pub fn address(feed: &Feed) -> Result<Option<String>> {
    let sink = &feed.sink;
    Ok(match sink.kind {
        SinkType::Kafka => {
            let topics = sink
                .topic
                .clone()
                .unwrap_or_else(|| sink.topic_rules.join("\n"));
            Some(format!("kafka:{}/{topics}", sink.brokers.join(",")))
        }
        SinkType::Geoparquet => {
            let path = feed.document.resolve(sink.path.clone().unwrap_or_default());
            Some(format!(
                "geoparquet:{}",
                std::path::absolute(&path).unwrap_or(path).display()
            ))
        }
        SinkType::Postgis => Some(format!("postgis:{}", postgis::address(feed)?)),
        SinkType::Stdout | SinkType::Null => None,
    })
}

pub fn destination(feed: &Feed, schema: &SchemaRef, stop: &Stop) -> Result<Arc<dyn Destination>> {
    let format = feed.sink.format.unwrap_or_default();
    Ok(
        match (
            feed.sink.kind,
            format.notation(feed.sink.guard_formulas != Some(false)),
        ) {
            (SinkType::Kafka, _) => Arc::new(kafka::sink::Kafka::new(feed, schema)?),
            (SinkType::Geoparquet, _) => Arc::new(geoparquet::Folder::new(feed, schema)?),
            (SinkType::Postgis, _) => Arc::new(postgis::Database::new(feed, schema)?),
            (SinkType::Stdout, Some(notation)) => {
                Arc::new(stdout::Stdout::new(feed, notation, schema, stop))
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
