//! Starts the lanes of a Kafka feed, and watches them until the feed is done.
//!
//! A lane that finds a fault which its client cannot get past ends with `Error::Restart`. All lanes then commit what
//! they have read, the positions are checked against the cluster, and new lanes start with new clients.

use std::sync::Arc;
use std::time::Duration;

use core_affinity::CoreId;

use super::consumer::{GroupConsumer, LaneClient};
use super::emitter::KafkaEmitter;
use super::last_seen::LastSeen;
use super::monitor::Monitor;
use super::rivals::ClientTag;
use super::shared::Shared;
use super::start_offsets::StartOffsets;
use super::{KafkaSourceSettings, Pinning, Topics, keying, safeguards};
use crate::connectors::kafka::fetch::FetcherChoice;
use crate::connectors::kafka::state::{KafkaStateStore, StateTopic};
use crate::connectors::sink::{ConnectedSink, own_positions};
use crate::connectors::source::{Feed, Resources, usual_policy};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::lane::Lane;
use crate::runtime::observer::{Observer, Trouble};
use crate::runtime::state::StateStore;
use crate::settings::Bound;
use crate::support::cores;
use crate::support::stop::Stop;

const TICK: Duration = Duration::from_millis(100);
const RESTART_PAUSE_MAX: Duration = Duration::from_secs(5);

/// A feed that has been checked against its cluster and its sinks, and has not joined its group yet.
pub struct Supervisor<'a> {
    settings: &'a KafkaSourceSettings,
    feed: &'a dyn Feed,
    resources: &'a Resources<'a>,
    sinks: Vec<ConnectedSink>,
    tag: Arc<ClientTag>,
    offsets: Arc<StartOffsets>,
    fetcher: FetcherChoice,
    /// One for each lane.
    lane_cores: Vec<LaneCores>,
}

#[derive(Clone, Copy, Default)]
struct LaneCores {
    reader: Option<CoreId>,
    worker: Option<CoreId>,
}

/// Lanes that are ready to start, each with its client.
struct OpenLanes {
    shared: Arc<Shared>,
    lanes: Vec<(Lane, LaneClient)>,
}

impl<'a> Supervisor<'a> {
    pub fn prepare(
        settings: &'a KafkaSourceSettings,
        feed: &'a dyn Feed,
        resources: &'a Resources<'a>,
    ) -> Result<Self> {
        let context = feed.context();
        let sinks = feed.connect_sinks(resources.stop)?;
        let topics = Topics::look_up(context)?;
        let fetcher = FetcherChoice::new(settings.fetcher, context, &topics.cluster.settings)?;
        feed.check_rejects()?;
        let tag = ClientTag::new(context, &sinks)?;
        let last_seen = Arc::new(LastSeen::load(context, &topics, feed.sink_outlines()?)?);
        let offsets = find_start(settings, feed, &sinks, &tag, topics, last_seen)?;
        keying::check(feed, &offsets, &sinks, &fetcher)?;
        let now = jiff::Timestamp::now().as_millisecond();
        if matches!(settings.end, Some(Bound::Time(millis)) if millis > now) {
            log::warn(format_args!(
                "{}: source.end is in the future, so this run stops at the current end of the topics",
                context.name
            ));
        }

        let partitions = offsets.topics.partitions.len();
        let mut lanes = resources.lanes;
        if settings.consumers.is_none() {
            lanes = lanes.min(partitions);
        } else if lanes > partitions {
            log::warn(format_args!(
                "{}: {lanes} consumers for {partitions} partitions: {} will be idle",
                context.name,
                lanes - partitions
            ));
        }
        let mut lane_cores = vec![LaneCores::default(); lanes];
        if is_pinned(settings.pin, &fetcher, resources) {
            for cores in &mut lane_cores {
                cores.reader = resources.cores.take();
                cores.worker = resources.cores.take();
            }
        }
        Ok(Self {
            settings,
            feed,
            resources,
            sinks,
            tag: Arc::new(tag),
            offsets: Arc::new(offsets),
            fetcher,
            lane_cores,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let mut lanes = self.open_lanes()?;
        loop {
            let reason = match self.run_lanes(lanes) {
                Err(Error::Restart(reason)) => reason,
                outcome => return outcome,
            };
            let name = &self.feed.context().name;
            log::info(format_args!("{name}: {reason}; checking the offsets"));
            // The fetcher may have changed.
            if !is_pinned(self.settings.pin, &self.fetcher, self.resources) {
                self.lane_cores.fill(LaneCores::default());
            }
            // Of two feeds that joined one group at once and both left it, one must come back first.
            let pause = Duration::from_millis(fastrand::u64(100..1500));
            self.resources.stop.sleep(pause);
            match self.reopen_lanes()? {
                Some(reopened) => lanes = reopened,
                None if self.offsets.ends.is_some() => return Err(Error::unfinished()),
                None => return Ok(()),
            }
        }
    }

    /// Tries until it succeeds or fails for good. Returns `None` if a stop came first.
    fn reopen_lanes(&mut self) -> Result<Option<OpenLanes>> {
        let Resources { metrics, stop, .. } = self.resources;
        let mut pause = TICK;
        while !stop.is_requested() {
            let outcome = self.find_start_again().and_then(|()| self.open_lanes());
            let Err(Error::Transient(reason)) = outcome else {
                metrics.clear_trouble(Trouble::Failing(0));
                return outcome.map(Some);
            };
            metrics.retrying(&reason, None);
            metrics.set_trouble(Trouble::Failing(0), None);
            stop.sleep(pause);
            pause = (2 * pause).min(RESTART_PAUSE_MAX);
        }
        Ok(None)
    }

    fn find_start_again(&mut self) -> Result<()> {
        let Topics { cluster, names, .. } = &self.offsets.topics;
        // librdkafka ignores the leaders of a recreated topic, as their epochs are lower than those it knows.
        cluster.replace_client()?;
        let topics = Topics::on_cluster(cluster, names)?;
        let last_seen = Arc::clone(&self.offsets.last_seen);
        let mut offsets = find_start(
            self.settings,
            self.feed,
            &self.sinks,
            &self.tag,
            topics,
            last_seen,
        )?;
        offsets.limit_ends(&self.offsets);
        self.offsets = Arc::new(offsets);
        Ok(())
    }

    /// The clients are made here, before any thread is pinned, since their threads inherit the affinity of their maker.
    fn open_lanes(&self) -> Result<OpenLanes> {
        let context = self.feed.context();
        let metrics = self.resources.metrics;
        let shared = Arc::new(Shared {
            offsets: Arc::clone(&self.offsets),
            tag: Arc::clone(&self.tag),
            was_in_group_first: Default::default(),
            fetcher: self.fetcher.clone(),
            metrics: Arc::clone(metrics),
            stop: Stop::default(),
            partitions: Default::default(),
            supervisor: std::thread::current(),
        });
        let client_settings = &self.offsets.topics.cluster.settings;
        let memory = self.resources.memory / self.lane_cores.len();
        let topics = &self.offsets.topics;
        let state_topic = StateTopic::new(context, &topics.cluster, &topics.partitions)?;
        let open_store = |topic| Box::new(KafkaStateStore::new(topic)) as Box<dyn StateStore>;
        let mut lanes = Vec::new();
        for (number, cores) in self.lane_cores.iter().enumerate() {
            let decoder = self.feed.decoding().message_decoder()?;
            let lane = Lane {
                number,
                policy: usual_policy(context, &self.sinks),
                emitter: Box::new(KafkaEmitter::new(&shared, decoder)),
                pipeline: self.feed.open_pipeline(
                    &self.sinks,
                    metrics,
                    state_topic.as_ref().map(open_store),
                )?,
                observer: Arc::clone(metrics) as Arc<dyn Observer>,
                memory,
                worker_core: cores.worker,
            };
            let client =
                LaneClient::new(client_settings, &context.name, &self.tag, number, memory)?;
            lanes.push((lane, client));
        }
        Ok(OpenLanes { shared, lanes })
    }

    /// Runs until the feed is finished or stopped, or any lane ends.
    fn run_lanes(&self, open_lanes: OpenLanes) -> Result<()> {
        let OpenLanes { shared, lanes } = open_lanes;
        let (outcome_sender, outcomes) = crossbeam_channel::bounded(lanes.len());
        for (lane, client) in lanes {
            let shared = Arc::clone(&shared);
            let outcome_sender = outcome_sender.clone();
            let name = format!("reader-{}", lane.number);
            cores::spawn(name, self.lane_cores[lane.number].reader, move || {
                let outcome = run_lane(lane, client, &shared);
                let _ = outcome_sender.send(outcome);
                shared.supervisor.unpark();
            });
        }
        drop(outcome_sender);

        let stop = self.resources.stop;
        let mut monitor = Monitor::new(&shared, &self.sinks);
        let mut failures = Vec::new();
        while outcomes.is_empty() && !stop.is_requested() && !monitor.is_finished() {
            std::thread::park_timeout(TICK);
            if let Err(failure) = monitor.check() {
                failures.push(failure);
                break;
            }
        }
        shared.metrics.health.set_ready(false);
        shared.stop.request();
        failures.extend(outcomes.iter().filter_map(Result::err));
        self.offsets.last_seen.save();

        let (restarts, others): (Vec<_>, Vec<_>) = failures
            .into_iter()
            .partition(|failure| matches!(failure, Error::Restart(_)));
        // Any other failure will come again after the restart, unless it was only a consequence.
        if let Some(restart) = restarts.into_iter().next()
            && !stop.is_requested()
        {
            return Err(restart);
        }
        if let Some(failure) = others.into_iter().next() {
            return Err(failure);
        }
        if self.offsets.ends.is_some() && !monitor.is_finished() {
            return Err(Error::unfinished());
        }
        Ok(())
    }
}

fn is_pinned(setting: Pinning, fetcher: &FetcherChoice, resources: &Resources) -> bool {
    // librdkafka fetches on a third thread.
    let busy_threads = if fetcher.is_direct() { 2 } else { 3 };
    match setting {
        Pinning::Auto => resources.cores.are_enough(busy_threads),
        Pinning::Always => true,
        Pinning::Never => false,
    }
}

fn run_lane(lane: Lane, client: LaneClient, shared: &Shared) -> Result<()> {
    let mut consumer = GroupConsumer::join(shared, lane.number, &client)?;
    let outcome = lane.run(&mut consumer, &shared.stop);
    consumer.leave();
    outcome
}

/// Finds where the sinks stand, and fails if the feed must not start there.
fn find_start(
    settings: &KafkaSourceSettings,
    feed: &dyn Feed,
    sinks: &[ConnectedSink],
    tag: &ClientTag,
    topics: Topics,
    last_seen: Arc<LastSeen>,
) -> Result<StartOffsets> {
    let context = feed.context();
    tag.refuse_rival(context, &topics)?;
    let stored = safeguards::read_stored(sinks)?;
    let offsets = StartOffsets::new(
        settings,
        context,
        topics,
        last_seen,
        &own_positions(&stored),
    )?;
    safeguards::check_start(&offsets, sinks, &stored)?;
    safeguards::announce_new_sinks(&offsets, &stored);
    Ok(offsets)
}
