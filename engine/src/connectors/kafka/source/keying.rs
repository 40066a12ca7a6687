//! Finds, before a feed with tracks delivers anything, that its topic is not keyed by track.
//!
//! The steps notice that too as they run, but only among the partitions that their own process reads.

use std::time::{Duration, Instant};

use super::safeguards;
use super::start_offsets::StartOffsets;
use crate::connectors::kafka::client::{Client, ClientCallbacks};
use crate::connectors::kafka::fetch::FetcherChoice;
use crate::connectors::sink::{ConnectedSink, own_positions};
use crate::connectors::source::Feed;
use crate::error::{Error, Result};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Partition, Position, Positions};
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;
use crate::support::wake::Doorbell;

const MESSAGES_PER_PARTITION: i64 = 2000;
const SAMPLE_TIME_MAX: Duration = Duration::from_secs(2);
/// It keeps the fetches small, so that every partition soon has its turn.
const FETCHER_MEMORY: usize = 1 << 20;
const TICK: Duration = Duration::from_millis(50);

/// Sends the next messages of each partition through the steps, and drops the results.
pub fn check(
    feed: &dyn Feed,
    offsets: &StartOffsets,
    sinks: &[ConnectedSink],
    choice: &FetcherChoice,
) -> Result<()> {
    if !feed.context().has_tracks || offsets.topics.partitions.len() < 2 {
        return Ok(());
    }
    let stored = own_positions(&safeguards::read_stored(sinks)?);
    match try_sample(feed, offsets, &stored, choice) {
        // The lanes will meet the same trouble, and know what to do about it.
        Err(Error::Transient(_) | Error::Restart(_)) => Ok(()),
        outcome => outcome,
    }
}

fn try_sample(
    feed: &dyn Feed,
    offsets: &StartOffsets,
    stored: &[Positions],
    choice: &FetcherChoice,
) -> Result<()> {
    let starts = find_starts(offsets, stored)?;
    if starts.len() < 2 {
        return Ok(());
    }
    let partitions: Vec<Partition> = starts.iter().map(|start| start.partition.clone()).collect();
    let settings = &offsets.topics.cluster.settings;
    let config = settings.standalone_consumer();
    let client = Client::new(
        settings,
        &config,
        ClientCallbacks::logging_as(choice.feed_name()),
    )?;
    let mut fetcher = choice.open(&client, &config, FETCHER_MEMORY, &Doorbell::new()?)?;
    fetcher.assign(&partitions, &starts)?;
    let mut decoder = feed.decoding().message_decoder()?;
    let mut pipeline = feed.open_dry_pipeline()?;
    let mut parcel = Parcel::default();
    let began = Instant::now();
    while began.elapsed() < SAMPLE_TIME_MAX {
        parcel.clear();
        fetcher.serve();
        // A lane commits the records before a fault of the source, so such a fault must not keep it from starting.
        let filled = fetcher.fill(&mut parcel).unwrap_or(Fill::Exhausted);
        pipeline.deliver(&mut decoder, &mut parcel)?.into_result()?;
        match filled {
            Fill::More => {}
            Fill::Idle => fetcher.wait(TICK),
            Fill::Exhausted => break,
        }
    }
    Ok(())
}

/// What to read of each partition that has messages which some sink lacks.
fn find_starts(offsets: &StartOffsets, stored: &[Positions]) -> Result<Vec<Start>> {
    let partitions = &offsets.topics.partitions;
    let locations = offsets.locate(partitions, stored)?;
    let mut starts = Vec::new();
    for (index, partition) in partitions.iter().enumerate() {
        let positions = locations.by_sink.iter().map(|own| own[index].position.next);
        let next = positions.min().expect("a feed has a sink");
        let last = offsets
            .ends
            .as_ref()
            .and_then(|ends| ends.get(partition).copied());
        let end = last.unwrap_or(locations.available[index].end);
        if next < end {
            starts.push(Start {
                partition: partition.clone(),
                position: Position::at(next),
                end: Some(end.min(next + MESSAGES_PER_PARTITION)),
            });
        }
    }
    Ok(starts)
}
