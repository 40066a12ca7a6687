//! Starts the lanes of a Kafka feed, and watches them until the feed is done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::reader::{Lane, Shared};
use super::{Cores, Delivery, Stop, cores};
use crate::config::Feed;
use crate::error::{Error, Result};
use crate::kafka::{ClientSettings, Cluster};
use crate::ledger::Policy;
use crate::metrics::Metrics;
use crate::position::Partition;
use crate::sink::{self, Destination, Keeper};
use crate::source::kafka::{self, Plan};
use crate::{log, rejects};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(100);
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);

/// A feed that has been checked against its cluster and its sink, and has not joined its group yet.
pub struct KafkaFeed {
    feed: Feed,
    destination: Arc<dyn Destination>,
    plan: Plan,
    pub lanes: usize,
}

/// A cluster that has only just started, or made a topic, answers some questions with "not yet".
pub fn patiently<T>(mut ask: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(12);
    loop {
        match ask() {
            Err(Error::Transient(_)) if Instant::now() < deadline => std::thread::sleep(2 * TICK),
            answer => return answer,
        }
    }
}

impl KafkaFeed {
    /// `feeds` is how many share the process.
    pub fn prepare(feed: Feed, feeds: usize) -> Result<Self> {
        if feed.source.topics.is_empty() {
            return Err(feed.document.error("source.topics", "name a topic, such as topics = [\"positions\"]"));
        }
        let settings = ClientSettings::for_source(&feed)?;
        let destination = sink::destination(&feed, feed.decoder()?.schema())?;
        rejects::open(&feed)?;
        let cluster = Arc::new(Cluster::connect(&settings)?);
        let plan = patiently(|| Plan::new(&feed, Arc::clone(&cluster), &destination.positions()?))?;
        let partitions = plan.partitions.len();
        let lanes = feed
            .source
            .consumers
            .map_or((Cores::usable() / 2 / feeds).clamp(1, partitions.clamp(1, 8)), |n| n.get().into());
        if lanes > partitions {
            let idle = lanes - partitions;
            log::warn(format_args!(
                "{}: {lanes} consumers for {partitions} partitions: {idle} will be idle",
                feed.name
            ));
        }
        Ok(Self { feed, destination, plan, lanes })
    }

    /// `lane_memory` is each lane's share of `--memory`.
    pub fn run(self, metrics: &Arc<Metrics>, stop: &Stop, cores: &Cores, lane_memory: usize) -> Result<()> {
        let Self { feed, destination, plan, lanes } = self;
        // Clients are made here, as their threads would inherit a lane's one core.
        let lane = |number| {
            let delivery = Delivery::new(&feed, destination.open()?, rejects::open(&feed)?, metrics)?;
            let consumer = kafka::consumer(&plan.cluster.settings, &feed.name, number, lane_memory)?;
            Ok((
                cores.take(feed.source.pin),
                Lane { number, consumer, delivery, worker_core: cores.take(feed.source.pin) },
            ))
        };
        let lanes = (0..lanes).map(lane).collect::<Result<Vec<_>>>()?;
        let policy = Policy {
            interval: feed.sink.commit_interval.map_or(destination.commit_interval(), |span| span.0),
            drain_timeout: feed.source.drain_timeout.map_or(DRAIN_TIMEOUT, |span| span.0),
            stores: destination.keeper() == Keeper::Sink,
            mirrors: destination.keeper() != Keeper::Transaction,
        };
        let shared = Arc::new(Shared {
            name: feed.name.clone(),
            topics: feed.source.topics.clone(),
            metrics: Arc::clone(metrics),
            stop: Stop::default(),
            saved: Default::default(),
            supervisor: std::thread::current(),
            warnings: Default::default(),
            plan,
            policy,
        });
        let (done, outcomes) = crossbeam_channel::bounded(lanes.len());
        for (core, lane) in lanes {
            let (shared, done) = (Arc::clone(&shared), done.clone());
            cores::spawn(format!("reader-{}", lane.number), core, move || {
                let _ = done.send(lane.run(&shared));
                shared.supervisor.unpark();
            });
        }
        drop(done);
        let mut unfinished = shared.plan.partitions.clone();
        let mut surveyed_at = Instant::now();
        while outcomes.is_empty() && !stop.is_requested() && !is_finished(&shared, &mut unfinished) {
            std::thread::park_timeout(TICK);
            if surveyed_at.elapsed() >= SURVEY_INTERVAL {
                surveyed_at = Instant::now();
                survey(&shared, &*destination, &mut unfinished);
            }
        }
        shared.stop.request();
        outcomes.iter().collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
        match shared.plan.ends.is_none() || is_finished(&shared, &mut unfinished) {
            true => Ok(()),
            false => Err(Error::Failed("stopped before its end; run it again to go on".into())),
        }
    }
}

/// Whether a bounded run's saved positions have all reached their ends.
fn is_finished(shared: &Shared, unfinished: &mut Vec<Partition>) -> bool {
    let (Some(ends), saved) = (&shared.plan.ends, shared.saved.lock().unwrap()) else { return false };
    unfinished.retain(|partition| {
        saved.get(partition).and_then(|standing| standing.saved).is_none_or(|at| at < ends[partition])
    });
    unfinished.is_empty()
}

/// Looks at what other nodes have finished. A failure here only delays the answer.
fn survey(shared: &Shared, destination: &dyn Destination, unfinished: &mut Vec<Partition>) {
    let plan = &shared.plan;
    plan.cluster.serve_events();
    let saved = shared.saved.lock().unwrap().clone();
    let is_elsewhere = |partition: &&Partition| saved.get(partition).is_none_or(|standing| standing.lane.is_none());
    let elsewhere: Vec<_> = unfinished.iter().filter(is_elsewhere).cloned().collect();
    if plan.ends.is_some() && !elsewhere.is_empty() {
        let starts = destination.positions().and_then(|stored| plan.resolve(&elsewhere, &stored)).unwrap_or_default();
        for start in starts.iter().filter(|start| start.is_saved && Some(start.next) >= start.end) {
            unfinished.retain(|partition| *partition != start.partition);
        }
    }
}
