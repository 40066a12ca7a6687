//! Stored rejects as a source. Once the user has fixed the feed, this sends each rejected record through it
//! again, once to each sink that still lacks it.
//!
//! The feed's positions stay where they are. In their place, each sink commits the entries of a [`journal`].

mod audit;
mod emitter;
mod journal;
mod judge;
mod local_journal;
mod outstanding;
mod sink_replay;
mod source;

use std::sync::{Arc, Mutex};

use geosluice_parse::avro::Schema;

pub use self::audit::{Audit, AuditSummary, SinkEvidence};
use self::emitter::ReplayEmitter;
pub use self::outstanding::{CauseCount, Outstanding};
use self::sink_replay::SinkReplay;
pub use self::source::ReadLines;
use self::source::ReplaySource;
use super::source::{Feed, SourceConnector, usual_policy};
use crate::error::Result;
use crate::observe::metrics::Metrics;
use crate::runtime::lane::Lane;
use crate::runtime::observer::Observer;
use crate::support::stop::Stop;

/// Where the rejects come from.
pub struct ReplayInput {
    /// What the log calls it.
    pub name: String,
    pub read_lines: ReadLines,
    /// Finds the schema of an Avro container file by its path, if the file is still there.
    pub find_container_schema: FindContainerSchema,
}

pub type FindContainerSchema = Box<dyn Fn(&str) -> Option<Arc<Schema>> + Send>;

/// What has become of the rejects that gave no event.
#[derive(Debug, Default)]
pub struct ReplaySummary {
    /// Lines that are no rejects, that are incomplete, or that name a sink which the feed does not have.
    pub unusable: u64,
    /// One for each sink.
    pub sinks: Vec<SkipCounts>,
    /// What is left. A record that has failed again counts under its new cause.
    pub outstanding: Outstanding,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct SkipCounts {
    /// It cannot be replayed, as when only its start is kept.
    pub impossible: u64,
    /// A replay has seen it before.
    pub repeated: u64,
    /// The feed has read it again.
    pub superseded: u64,
    /// The feed has not committed it, and may read it again.
    pub pending: u64,
}

/// `feed_source` is the feed's own source, which is only asked for positions.
pub fn run(
    feed: &dyn Feed,
    feed_source: &Arc<dyn SourceConnector>,
    input: ReplayInput,
    metrics: &Arc<Metrics>,
    stop: &Stop,
) -> Result<ReplaySummary> {
    let context = feed.context();
    let sinks = feed.connect_sinks(stop)?;
    let mut pipeline = feed.open_pipeline(&sinks, metrics, None)?;
    let mut replays = Vec::new();
    for (index, sink) in sinks.iter().enumerate() {
        replays.push(SinkReplay::open(
            context,
            feed_source,
            index,
            sink,
            &mut pipeline,
        )?);
    }
    let summary = Arc::new(Mutex::new(ReplaySummary::default()));
    let emitter = ReplayEmitter::new(
        feed.decoding(),
        input.name,
        input.find_container_schema,
        replays,
        &summary,
    )?;

    let mut policy = usual_policy(context, &sinks);
    // Standard input cannot be read again. Running the replay again is safe.
    policy.can_retry = false;
    let lane = Lane {
        number: 0,
        policy,
        emitter: Box::new(emitter),
        pipeline,
        observer: Arc::clone(metrics) as Arc<dyn Observer>,
        // A replay has the process to itself.
        memory: usize::MAX,
        worker_core: None,
    };
    lane.run(&mut ReplaySource::start(input.read_lines), stop)?;
    let summary = std::mem::take(&mut *summary.lock().unwrap());
    Ok(summary)
}
