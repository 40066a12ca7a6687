//! What a kind of sink provides.
//!
//! A sink has three stages. Its settings are a [`SinkConnector`]. Once the events' columns are known, that connects
//! to a [`Destination`], which all lanes share. Each lane then opens its own [`Sink`] to write with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow_schema::SchemaRef;

use crate::decode::Decoding;
use crate::error::Result;
use crate::runtime::ledger::SinkPolicy;
use crate::runtime::position::Positions;
use crate::runtime::sink::{PositionStore, Sink, SinkLabel};
use crate::settings::{Connection, FeedContext, OutputFormat, Section};
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

/// The settings of one sink.
pub trait SinkConnector: Send + Sync {
    /// Where it writes, as the feed file says it and with no secret. The id of the sink is made from this.
    fn target(&self) -> String {
        String::new()
    }

    /// The full address of the place that keeps its rows, with no secret. It is `None` if no place does.
    fn address(&self, _context: &SinkContext) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether it stores its positions with its rows.
    fn stores_positions(&self) -> bool {
        false
    }

    /// Whether a lane spends most of its time waiting for this sink. Such a lane needs one core, and not two.
    fn is_mostly_waited_for(&self) -> bool {
        false
    }

    /// Whether it passes whole messages on, with no need to decode them. `is_default` says that nothing else in the
    /// feed file asks for decoding.
    fn is_route(&self, _is_default: bool) -> bool {
        false
    }

    /// Its own keys for reaching Kafka, if that is where it writes.
    fn kafka_connection(&self, _section: &Section) -> Option<Connection> {
        None
    }

    /// For `status`: reads what it holds beside its rows. It changes nothing, and needs no definition.
    fn inspect(&self, _context: &SinkContext) -> Result<SinkInspection> {
        Ok(SinkInspection::empty())
    }

    /// Checks the settings against the columns and the server, and changes nothing yet.
    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        stop: &Stop,
    ) -> Result<Arc<dyn Destination>>;
}

/// What a sink holds beside its rows.
pub struct SinkInspection {
    /// `None` unless it stores positions.
    pub stored: Option<StoredPositions>,
    /// The replay journal, if the sink keeps it. A login may lack the right to read it, which matters only once there
    /// are rejects.
    pub journal: Result<Option<Vec<String>>>,
}

impl SinkInspection {
    /// That of a sink which holds nothing but its rows.
    pub fn empty() -> Self {
        Self {
            stored: None,
            journal: Ok(None),
        }
    }
}

/// What a sink may need to know beyond its own settings.
pub struct SinkContext<'a> {
    pub feed: &'a FeedContext,
    pub decoding: &'a Decoding,
    pub label: &'a SinkLabel,
    /// Its own table in the feed file.
    pub section: Section,
    /// The table whose `transform_to` gives its geometry a spatial reference.
    pub transform_section: Section,
    pub format: Option<OutputFormat>,
    pub guard_formulas: Option<bool>,
    /// See [`SinkConnector::is_route`].
    pub is_route: bool,
    /// The part of `--memory` that each of its writers may count on, in bytes.
    pub memory: usize,
}

/// The place that a sink writes to.
pub trait Destination: Send + Sync {
    fn open(&self) -> Result<Box<dyn Sink>>;

    /// For `check`: tries what connecting has not, and changes nothing.
    fn check(&self) -> Result<()> {
        self.stored_positions()?;
        Ok(())
    }

    /// A text that is the same for all replicas of a feed, however they reach this destination, and that differs for
    /// any other destination.
    fn identity(&self) -> Result<String>;

    /// Tells whether two sinks of one feed write to the same place, however each names it. They do if one's text
    /// starts with the other's. It changes nothing.
    fn place(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// What an error calls it, such as "table `ships`".
    fn description(&self) -> String {
        "sink".into()
    }

    fn position_store(&self) -> PositionStore {
        PositionStore::Source
    }

    /// `None` unless it stores positions. Changes nothing.
    fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        Ok(None)
    }

    /// `asked` is the sink's `commit_interval`.
    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(1))
    }
}

/// What a destination that stores positions knows of the feeds that fill it.
#[derive(Clone, Default)]
pub struct StoredPositions {
    pub own: Positions,
    /// By the name of their feed.
    pub others: BTreeMap<String, Positions>,
    /// The table that `own` was for has been dropped.
    pub is_replaced: bool,
}

/// One sink of a feed, checked against its destination.
#[derive(Clone)]
pub struct ConnectedSink {
    pub label: SinkLabel,
    pub destination: Arc<dyn Destination>,
    pub commit_interval: Duration,
}

impl ConnectedSink {
    pub fn policy(&self) -> SinkPolicy {
        SinkPolicy {
            interval: self.commit_interval,
            store: self.destination.position_store(),
        }
    }

    pub fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        retry_briefly(|| self.destination.stored_positions())
            .map_err(|error| self.label.blame(error))
    }

    pub fn open(&self) -> Result<Box<dyn Sink>> {
        self.destination
            .open()
            .map_err(|error| self.label.blame(error))
    }
}

/// The feed's own positions in each sink. They are empty for a sink that stores none.
pub fn own_positions(stored: &[Option<StoredPositions>]) -> Vec<Positions> {
    let own = |stored: &Option<StoredPositions>| match stored {
        Some(stored) => stored.own.clone(),
        None => Positions::new(),
    };
    stored.iter().map(own).collect()
}

/// Whether some sink leaves its positions to the state file.
pub fn needs_state_file(sinks: &[ConnectedSink]) -> bool {
    let is_kept_by_source =
        |sink: &ConnectedSink| sink.destination.position_store() != PositionStore::Sink;
    sinks.iter().any(is_kept_by_source)
}
