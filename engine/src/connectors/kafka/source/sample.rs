//! Samples the feed's topics without joining its group, to infer or check a definition.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use geosluice_parse::infer::SAMPLE_RECORDS;

use super::start_offsets::StartOffsets;
use super::{KafkaSourceSettings, Topics, safeguards};
use crate::connectors::kafka::client::{Client, ClientCallbacks, Cluster};
use crate::connectors::kafka::fetch::{Fetcher, FetcherChoice};
use crate::connectors::source::Feed;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::envelope::Envelope;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{FeedPositions, Offsets, Partition, Position};
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;
use crate::support::wake::Doorbell;

/// How long a sample goes on after its first message.
const SAMPLE_TIME: Duration = Duration::from_secs(2);
/// How much longer than it was asked a sample waits for messages that are known to be there.
const FETCH_GRACE: Duration = Duration::from_secs(10);
const SAMPLE_BYTES_MAX: usize = 32 << 20;
/// It keeps the fetches small, so that every partition soon has its turn.
const FETCHER_MEMORY: usize = 1 << 20;
const TICK: Duration = Duration::from_millis(50);

/// Waits for records unless the run is bounded. Returns whether the feed has a definition now.
pub fn infer_definition(
    settings: &KafkaSourceSettings,
    feed: &mut dyn Feed,
    stop: &Stop,
) -> Result<bool> {
    feed.prepare_inference()?;
    let offsets = StartOffsets::load(settings, feed, Topics::look_up(feed.context())?, &[])?;
    safeguards::check_start_unconnected(&offsets)?;
    let from = save_start(&offsets)?;
    let cluster = &offsets.topics.cluster;
    let fetcher = FetcherChoice::new(settings.fetcher, feed.context(), &cluster.settings)?;

    let mut wait = Duration::ZERO;
    loop {
        let parcel = retry_briefly(|| take_sample(cluster, &fetcher, &from, wait, stop))?;
        if stop.is_requested() {
            return Ok(false);
        }
        if feed.infer_and_save(&feed.decoding().sample_of(&parcel))? {
            return Ok(true);
        }
        if offsets.ends.is_some() {
            return Ok(false);
        }
        if wait.is_zero() {
            let name = &feed.context().name;
            log::info(format_args!(
                "{name}: waiting for records to infer the definition from"
            ));
        }
        wait = Duration::from_secs(3600);
    }
}

/// Returns where the feed will start. That is saved, or `latest` would move on while the sample is awaited.
fn save_start(offsets: &StartOffsets) -> Result<Offsets> {
    let mut from = Offsets::new();
    let mut unsaved = FeedPositions::new();
    for located in offsets.locate_all(&[])?.by_sink.into_iter().flatten() {
        let lowest = from.entry(located.partition.clone()).or_insert(i64::MAX);
        *lowest = located.position.next.min(*lowest);
        let has_position = located.saved.is_some() && !located.is_outdated;
        if !has_position && located.losses.is_empty() {
            unsaved.insert(located.partition, located.position.into());
        }
    }
    if !unsaved.is_empty() {
        // The group refuses this while another node runs, which has then saved them itself.
        let _ = offsets.topics.cluster.commit(&unsaved);
    }
    Ok(from)
}

/// The first records at `from`. With nothing there, the last ones before it. With none at all, it waits up to `wait`.
pub fn take_sample(
    cluster: &Cluster,
    choice: &FetcherChoice,
    from: &Offsets,
    wait: Duration,
    stop: &Stop,
) -> Result<Parcel> {
    let partitions: Vec<_> = from.keys().cloned().collect();
    let earliest = cluster.earliest(&partitions)?;
    let latest = cluster.latest(&partitions)?;
    let is_at_end = from
        .iter()
        .all(|(partition, &next)| next >= latest[partition]);
    let step_back = if is_at_end { SAMPLE_RECORDS as i64 } else { 0 };
    let mut sampler = Sampler::default();
    let mut starts = Vec::new();
    for (partition, &next) in from {
        let start = (next.min(latest[partition]) - step_back).max(earliest[partition]);
        if start < latest[partition] {
            sampler.unseen.insert(partition.clone());
        }
        starts.push(Start {
            partition: partition.clone(),
            position: Position::at(start),
            end: None,
        });
    }

    let config = cluster.settings.standalone_consumer();
    let client = Client::new(
        &cluster.settings,
        &config,
        ClientCallbacks::logging_as(choice.feed_name()),
    )?;
    let mut fetcher = choice.open(&client, &config, FETCHER_MEMORY, &Doorbell::new()?)?;
    fetcher.assign(&partitions, &starts)?;
    let began = Instant::now();
    let mut fetched = Parcel::default();
    loop {
        sampler.take_from(&mut *fetcher, &mut fetched)?;
        let has_reached = |(partition, &end)| fetcher.next_offset(partition) >= Some(end);
        let is_time_up = match sampler.first_at {
            Some(first_at) => first_at.elapsed() >= SAMPLE_TIME,
            None if began.elapsed() < wait => false,
            None => latest.iter().all(has_reached) || began.elapsed() > wait + FETCH_GRACE,
        };
        let is_complete = sampler.has_enough() && sampler.unseen.is_empty();
        if is_time_up || is_complete || stop.is_requested() {
            return Ok(sampler.parcel);
        }
    }
}

#[derive(Default)]
struct Sampler {
    parcel: Parcel,
    lines: usize,
    /// The partitions that have messages, and have given none yet. A header may stand first in any.
    unseen: BTreeSet<Partition>,
    first_at: Option<Instant>,
}

impl Sampler {
    fn has_enough(&self) -> bool {
        self.lines > SAMPLE_RECORDS || self.parcel.byte_len() > SAMPLE_BYTES_MAX
    }

    /// Takes the messages that have arrived, or else waits a moment. `fetched` is room to work in.
    fn take_from(&mut self, fetcher: &mut dyn Fetcher, fetched: &mut Parcel) -> Result<()> {
        fetched.clear();
        fetcher.serve();
        let filled = fetcher.fill(fetched);
        for (index, envelope) in fetched.manifest.envelopes.iter().enumerate() {
            self.take(fetched.values.message(index), envelope);
        }
        match filled {
            Ok(Fill::More) => {}
            Ok(Fill::Idle | Fill::Exhausted) => fetcher.wait(TICK),
            // Another try looks the offsets up again, and may have another fetcher.
            Err(Error::Restart(reason)) => return Err(Error::Transient(reason)),
            Err(error) => return Err(error.prefixed("cannot read the topic")),
        }
        Ok(())
    }

    fn take(&mut self, value: &[u8], envelope: Envelope) {
        let text = value.trim_ascii();
        let Some((partition, _)) = envelope.place() else {
            return;
        };
        if text.is_empty() {
            return;
        }
        let is_first = self.unseen.remove(&partition);
        let has_room_for_first = is_first && self.parcel.byte_len() < 2 * SAMPLE_BYTES_MAX;
        if self.has_enough() && !has_room_for_first {
            return;
        }
        self.lines += text.split(|&byte| byte == b'\n').count();
        self.first_at.get_or_insert_with(Instant::now);
        self.parcel.values.push(value);
        self.parcel.manifest.envelopes.push_copy(envelope);
    }
}
