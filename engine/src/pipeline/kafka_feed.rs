//! Starts the lanes of a Kafka feed, and watches them until the feed is done.

use std::sync::Arc;
use std::time::Duration;

use super::Delivery;
use super::reader::{Lane, Shared};
use super::survey::Survey;
use crate::config::{Bound, Feed, SinkType};
use crate::cores::{self, Cores};
use crate::error::{Error, Result};
use crate::kafka::patiently;
use crate::ledger::Policy;
use crate::metrics::Metrics;
use crate::sink::{Destination, Keeper};
use crate::source::kafka::{self, Plan, Topics};
use crate::stop::Stop;
use crate::{log, rejects};

const TICK: Duration = Duration::from_millis(100);

/// A feed that has been checked against its cluster and its sink, and has not joined its group yet.
pub struct KafkaFeed {
    feed: Feed,
    destination: Arc<dyn Destination>,
    plan: Plan,
    lanes: usize,
}

#[derive(PartialEq)]
pub enum Ending {
    Done,
    /// A topic was made anew, and the feed is to go on with it.
    Again,
}

impl KafkaFeed {
    /// `feeds` is how many share the process.
    pub fn lanes_wanted(feed: &Feed, feeds: usize) -> usize {
        // A lane to PostGIS mostly waits, and the database gives each connection one core.
        let cores_each = if feed.sink.kind == SinkType::Postgis {
            1
        } else {
            2
        };
        feed.source.consumers.map_or(
            (Cores::usable() / cores_each / feeds).clamp(1, 8),
            |count| count.get().into(),
        )
    }

    pub fn prepare(feed: Feed, lanes: usize, stop: &Stop) -> Result<Self> {
        let destination = super::destination(&feed, stop)?;
        let topics = Topics::look_up(&feed)?;
        rejects::open(&feed)?;
        let stored = patiently(|| destination.positions())?;
        let plan = Plan::new(&feed, topics, &stored)?;
        if plan.losses.are_fatal {
            patiently(|| plan.resolve(&plan.topics.partitions, &stored))?;
        }
        plan.topics.remember(&feed);
        let has_read = || {
            plan.topics
                .cluster
                .committed(&plan.topics.partitions)
                .is_ok_and(|saved| saved.values().any(|at| at.next > 0))
        };
        if destination.keeper() == Keeper::Sink && stored.is_empty() && has_read() {
            log::info(format_args!(
                "{}: this sink is new, and starts where the group stands; --from-start also gives it what came before",
                feed.name
            ));
        }
        if matches!(feed.source.end, Some(Bound::Time(millis)) if millis > jiff::Timestamp::now().as_millisecond())
        {
            log::warn(format_args!(
                "{}: source.end has not come yet, so this run ends with what is there now",
                feed.name
            ));
        }
        let partitions = plan.topics.partitions.len();
        let lanes = if feed.source.consumers.is_some() {
            lanes
        } else {
            lanes.min(partitions)
        };
        if lanes > partitions {
            let idle = lanes - partitions;
            log::warn(format_args!(
                "{}: {lanes} consumers for {partitions} partitions: {idle} will be idle",
                feed.name
            ));
        }
        Ok(Self {
            feed,
            destination,
            plan,
            lanes,
        })
    }

    /// `memory` is the feed's share of `--memory`.
    pub fn run(
        self,
        metrics: &Arc<Metrics>,
        stop: &Stop,
        cores: &Cores,
        memory: usize,
    ) -> Result<Ending> {
        let Self {
            feed,
            destination,
            plan,
            lanes,
        } = self;
        // Clients are made here, as their threads would inherit a lane's one core.
        let lane = |number| {
            let delivery =
                Delivery::new(&feed, destination.open()?, rejects::open(&feed)?, metrics)?;
            let consumer = kafka::consumer(
                &plan.topics.cluster.settings,
                &feed.name,
                number,
                memory / lanes,
            )?;
            Ok((
                cores.take(feed.source.pin),
                Lane {
                    number,
                    consumer,
                    delivery,
                    worker_core: cores.take(feed.source.pin),
                },
            ))
        };
        let lanes = (0..lanes).map(lane).collect::<Result<Vec<_>>>()?;
        let policy = Policy {
            interval: destination.commit_interval(feed.sink.commit_interval.map(|span| span.0)),
            drain_timeout: feed.source.drain_timeout(),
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
        let mut survey = Survey::new(&shared, &*destination);
        let mut verdict = Ok(None);
        while outcomes.is_empty()
            && !stop.is_requested()
            && !survey.is_finished()
            && matches!(verdict, Ok(None))
        {
            std::thread::park_timeout(TICK);
            verdict = survey.look_around();
        }
        metrics.health.set_ready(false);
        shared.stop.request();
        let drained = outcomes
            .iter()
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<()>>();
        match verdict? {
            Some(ending) => Ok(ending),
            None if drained.is_err() || shared.plan.ends.is_none() || survey.is_finished() => {
                drained.map(|()| Ending::Done)
            }
            None => Err(Error::Failed(
                "stopped before its end; run it again to go on".into(),
            )),
        }
    }
}
