//! What a kind of source provides, and what it is given of the rest of its feed.
//!
//! The source leads each command: it knows how to take a sample, how many lanes to start, and what a position means.

use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::infer::Sample;

use super::sink::{ConnectedSink, StoredPositions};
use super::state_log;
use super::status::SourceStatus;
use crate::decode::Decoding;
use crate::error::Result;
use crate::observe::metrics::Metrics;
use crate::runtime::ledger::Policy;
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::Pipeline;
use crate::runtime::position::Positions;
use crate::runtime::sink::{SinkIndex, SinkLabel};
use crate::runtime::state::StateStore;
use crate::settings::{Bound, FeedContext, Section, SourceFacts};
use crate::support::cores::Cores;
use crate::support::stop::Stop;

/// The settings of a feed's source.
pub trait SourceConnector: Send + Sync {
    /// What the rest of the feed needs to know of the source. `section` is the table `[source]`.
    fn facts(&self, section: &Section) -> SourceFacts;

    /// Whether a run ends by itself.
    fn is_bounded(&self) -> bool;

    /// Where `--from-start` moves the feed.
    fn start(&self) -> Bound {
        Bound::Earliest
    }

    /// How many lanes it would start at most. `by_cores` is how many the machine has room for.
    fn lanes_wanted(&self, _by_cores: usize) -> usize {
        1
    }

    /// For `check`: tries the connection, the login and the topics.
    fn check_connection(&self, _feed: &dyn Feed) -> Result<()> {
        Ok(())
    }

    /// For `check`: fails if `run` would refuse to start from the saved positions, or could not save the tracks.
    fn check_positions(&self, feed: &dyn Feed, _sinks: &[ConnectedSink]) -> Result<()> {
        state_log::check(feed.context())
    }

    /// Takes records from where the feed would first start, and changes nothing. It waits up to `wait` for the first.
    fn sample(&self, feed: &dyn Feed, wait: Duration) -> Result<Box<dyn SourceSample>>;

    /// Infers a definition if the feed has none, and runs its lanes until they end.
    fn run(&self, feed: &mut dyn Feed, resources: &Resources) -> Result<()>;

    /// Moves the position of one sink, or else of all. The feed must be stopped.
    fn seek(&self, feed: &mut dyn Feed, to: &Bound, sink: Option<SinkIndex>) -> Result<()>;

    /// Whether it reads files of this machine, whose records [`Self::status`] has to count.
    fn reads_files(&self) -> bool {
        false
    }

    /// For `status`: how far each sink has come. It changes nothing.
    ///
    /// `stored` is `None` for a sink that stores no positions, or that cannot be reached.
    fn status(
        &self,
        _feed: &dyn Feed,
        _stored: &[Option<StoredPositions>],
    ) -> Result<SourceStatus> {
        Ok(SourceStatus::default())
    }

    /// For a replay: the positions that the source keeps for a sink. `topic` is the one that a reject names.
    fn kept_positions(
        &self,
        _context: &FeedContext,
        _sink: &SinkLabel,
        _topic: Option<&str>,
    ) -> Result<Positions> {
        Ok(Positions::new())
    }
}

/// The rest of a feed, as its source sees it. The plan implements this.
pub trait Feed {
    fn context(&self) -> &FeedContext;

    fn decoding(&self) -> &Decoding;

    /// What is known of each sink before it is connected.
    fn sink_outlines(&self) -> Result<Vec<SinkOutline>>;

    /// Fails if an inferred definition could not be used or saved. Call it before waiting long for a sample.
    fn prepare_inference(&self) -> Result<()>;

    /// Returns whether the feed has a definition now. It has none if the sample holds no record.
    fn infer_and_save(&mut self, sample: &Sample) -> Result<bool>;

    /// The feed must have its definition.
    fn connect_sinks(&self, stop: &Stop) -> Result<Vec<ConnectedSink>>;

    /// Fails if the rejects cannot be written.
    fn check_rejects(&self) -> Result<()>;

    /// Opens one lane's steps, sinks and rejects. With no `state`, the steps' tracks are not saved.
    fn open_pipeline(
        &self,
        sinks: &[ConnectedSink],
        metrics: &Arc<Metrics>,
        state: Option<Box<dyn StateStore>>,
    ) -> Result<Pipeline>;

    /// Opens the steps with sinks that keep nothing. Nothing that it does is counted.
    fn open_dry_pipeline(&self) -> Result<Pipeline>;
}

/// What is known of a sink before it is connected.
#[derive(Clone)]
pub struct SinkOutline {
    pub label: SinkLabel,
    /// See [`SinkConnector::address`](super::sink::SinkConnector::address).
    pub address: Option<String>,
    pub stores_positions: bool,
}

/// Some records of a source.
pub trait SourceSample {
    /// As inference takes them.
    fn sample(&self) -> &Sample;

    /// Decodes them into a pipeline. Returns the parser, which knows the members that they had.
    fn deliver(
        &mut self,
        decoding: &Decoding,
        pipeline: &mut Pipeline,
    ) -> Result<geosluice_parse::Decoder>;
}

/// A sample of a source that has whole messages.
pub struct MessageSample {
    sample: Sample,
    parcel: Parcel,
}

impl MessageSample {
    pub fn new(decoding: &Decoding, parcel: Parcel) -> Result<Self> {
        let sample = decoding.sample_of(&parcel);
        Ok(Self { sample, parcel })
    }
}

impl SourceSample for MessageSample {
    fn sample(&self) -> &Sample {
        &self.sample
    }

    fn deliver(
        &mut self,
        decoding: &Decoding,
        pipeline: &mut Pipeline,
    ) -> Result<geosluice_parse::Decoder> {
        let mut decoder = decoding.message_decoder()?;
        pipeline
            .deliver(&mut decoder, &mut self.parcel)?
            .into_result()?;
        Ok(decoder.parser)
    }
}

/// A running feed's share of the process.
pub struct Resources<'a> {
    pub metrics: &'a Arc<Metrics>,
    pub stop: &'a Stop,
    pub cores: &'a Cores,
    /// From [`SourceConnector::lanes_wanted`].
    pub lanes: usize,
    /// Its part of `--memory`, in bytes.
    pub memory: usize,
}

/// The policy of a lane whose source can be read again, and goes on sending while it is not acknowledged.
pub fn usual_policy(context: &FeedContext, sinks: &[ConnectedSink]) -> Policy {
    Policy {
        sinks: sinks.iter().map(ConnectedSink::policy).collect(),
        drain_timeout: context.drain_timeout,
        commit_after_silence: None,
        can_retry: true,
        has_state: context.has_tracks,
    }
}
