//! Starts the lanes of a Kafka feed, and watches them until the feed is done.
//!
//! A lane that finds a fault which its client cannot get past ends with `Error::Restart`. All lanes then commit what
//! they have read, the positions are checked against the cluster, and new lanes start with new clients.

use std::sync::Arc;
use std::time::Duration;

use super::reader::Lane;
use super::shared::Shared;
use super::survey::Survey;
use super::{Delivery, retrying, safeguards};
use crate::config::{Bound, Feed, SinkType};
use crate::connectors::kafka::source::{self, Badge, Memory, Plan, Topics};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::rejects;
use crate::runtime::ledger::Policy;
use crate::sink::{Destination, Keeper, stored_positions};
use crate::support::cores::{self, Cores};
use crate::support::retry::{retry_briefly, retry_through_failover};
use crate::support::stop::Stop;

const TICK: Duration = Duration::from_millis(100);

/// A feed that has been checked against its cluster and its sink, and has not joined its group yet.
pub struct KafkaFeed {
    feed: Feed,
    destination: Arc<dyn Destination>,
    badge: Arc<Badge>,
    plan: Arc<Plan>,
    lanes: usize,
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
        let by_cores = (Cores::usable() / cores_each / feeds).clamp(1, 8);
        feed.source
            .consumers
            .map_or(by_cores, |count| count.get().into())
    }

    pub fn prepare(feed: Feed, lanes: usize, stop: &Stop) -> Result<Self> {
        let destination = super::destination(&feed, stop)?;
        let topics = Topics::look_up(&feed)?;
        rejects::open(&feed)?;
        let badge = Badge::new(&retry_briefly(|| destination.identity())?, &topics.names);
        let memory = safeguards::load_memory(&feed, &topics)?;
        let plan = make_plan(&feed, &*destination, &badge, topics, memory)?;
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
            badge: Arc::new(badge),
            plan: Arc::new(plan),
            lanes,
        })
    }

    /// `memory` is the feed's share of `--memory`.
    pub fn run(
        mut self,
        metrics: &Arc<Metrics>,
        stop: &Stop,
        cores: &Cores,
        memory: usize,
    ) -> Result<()> {
        let name = self.feed.name.clone();
        let pin = self.feed.source.pin;
        let lane_cores: Vec<_> = (0..self.lanes)
            .map(|_| [cores.take(pin), cores.take(pin)])
            .collect();
        let mut lanes = self.open_lanes(metrics, &lane_cores, memory)?;
        loop {
            match self.run_lanes(lanes, metrics, stop) {
                Err(Error::Restart(reason)) => {
                    log::info(format_args!("{name}: {reason}; checking the positions"))
                }
                outcome => return outcome,
            }
            // Of two feeds that joined one group at once and both left it, one must come back first.
            stop.sleep(Duration::from_millis(fastrand::u64(100..1500)));
            let reopen = || {
                self.plan_again()?;
                self.open_lanes(metrics, &lane_cores, memory)
            };
            match retrying(&name, metrics, stop, reopen)? {
                Some(reopened) => lanes = reopened,
                None if self.plan.ends.is_some() => return Err(Error::unfinished()),
                None => return Ok(()),
            }
        }
    }

    fn plan_again(&mut self) -> Result<()> {
        let Topics { cluster, names, .. } = &self.plan.topics;
        // librdkafka ignores the leaders of a recreated topic, as their epochs are lower than those it knows.
        cluster.replace_client()?;
        let topics = Topics::on(cluster, names)?;
        let memory = Arc::clone(&self.plan.memory);
        let mut plan = make_plan(&self.feed, &*self.destination, &self.badge, topics, memory)?;
        plan.limit_ends(&self.plan);
        self.plan = Arc::new(plan);
        Ok(())
    }

    fn open_lanes(
        &self,
        metrics: &Arc<Metrics>,
        lane_cores: &[[Option<core_affinity::CoreId>; 2]],
        memory: usize,
    ) -> Result<Vec<Lane>> {
        let Self { feed, badge, .. } = self;
        let topics = &self.plan.topics;
        let settings = &topics.cluster.settings;
        let mut lanes = Vec::new();
        for (number, &[reader_core, worker_core]) in lane_cores.iter().enumerate() {
            let mut delivery = Delivery::new(
                feed,
                self.destination.open()?,
                rejects::open(feed)?,
                metrics,
            )?;
            for topic in &topics.names {
                delivery
                    .outlet
                    .source_ids
                    .insert(topic.clone(), topics.id_of(topic).to_owned());
            }
            lanes.push(Lane {
                number,
                delivery,
                consumer: source::consumer(
                    settings,
                    &feed.name,
                    badge,
                    number,
                    memory / self.lanes,
                )?,
                reader_core,
                worker_core,
            });
        }
        Ok(lanes)
    }

    fn policy(&self) -> Policy {
        let keeper = self.destination.keeper();
        Policy {
            interval: self
                .destination
                .commit_interval(self.feed.sink.commit_interval.map(|span| span.0)),
            drain_timeout: self.feed.source.drain_timeout(),
            stores: keeper == Keeper::Sink,
            mirrors: keeper != Keeper::Transaction,
        }
    }

    fn run_lanes(&self, lanes: Vec<Lane>, metrics: &Arc<Metrics>, stop: &Stop) -> Result<()> {
        let shared = Arc::new(Shared {
            name: self.feed.name.clone(),
            plan: Arc::clone(&self.plan),
            badge: Arc::clone(&self.badge),
            has_read_alone: Default::default(),
            policy: self.policy(),
            metrics: Arc::clone(metrics),
            stop: Stop::default(),
            saved: Default::default(),
            supervisor: std::thread::current(),
            warnings: Default::default(),
        });
        let (outcome_sender, outcomes) = crossbeam_channel::bounded(lanes.len());
        for lane in lanes {
            let shared = Arc::clone(&shared);
            let outcome_sender = outcome_sender.clone();
            cores::spawn(
                format!("reader-{}", lane.number),
                lane.reader_core,
                move || {
                    let _ = outcome_sender.send(lane.run(&shared));
                    shared.supervisor.unpark();
                },
            );
        }
        drop(outcome_sender);

        let mut survey = Survey::new(&shared, &*self.destination);
        let mut failures = Vec::new();
        while outcomes.is_empty()
            && failures.is_empty()
            && !stop.is_requested()
            && !survey.is_finished()
        {
            std::thread::park_timeout(TICK);
            failures.extend(survey.look_around().err());
        }
        metrics.health.set_ready(false);
        shared.stop.request();
        failures.extend(outcomes.iter().filter_map(Result::err));
        self.plan.memory.save();

        // Another failure will come again after the restart, unless it was only a consequence.
        failures.sort_by_key(|failure| !matches!(failure, Error::Restart(_)));
        if stop.is_requested() {
            failures.retain(|failure| !matches!(failure, Error::Restart(_)));
        }
        match failures.into_iter().next() {
            Some(failure) => Err(failure),
            None if self.plan.ends.is_none() || survey.is_finished() => Ok(()),
            None => Err(Error::unfinished()),
        }
    }
}

fn make_plan(
    feed: &Feed,
    destination: &dyn Destination,
    badge: &Badge,
    topics: Topics,
    memory: Arc<Memory>,
) -> Result<Plan> {
    refuse_rival(feed, badge, &topics)?;
    let holdings = retry_briefly(|| destination.holdings())?;
    let stored = stored_positions(holdings.as_ref());
    let plan = Plan::new(feed, topics, memory, &stored)?;
    safeguards::check_start(feed, &plan, holdings.as_ref())?;
    if holdings.is_some()
        && stored.is_empty()
        && plan.in_group.values().any(|position| position.next > 0)
    {
        log::info(format_args!(
            "{}: this sink is new, and starts where the group stands; --from-start also gives it what came before",
            feed.name
        ));
    }
    Ok(plan)
}

/// The rival may be this very feed, killed before its sink was changed, so its session gets the time to end.
fn refuse_rival(feed: &Feed, badge: &Badge, topics: &Topics) -> Result<()> {
    let absence = retry_briefly(
        || match retry_through_failover(|| badge.find_rival(topics)) {
            Ok(Some(rival)) => Err(Error::Transient(rival)),
            answer => Ok(answer.map(drop)),
        },
    );
    absence.map_err(|rival| {
        let advice = "Give this feed its own name and source.group_id, or stop the other; \
                      one that was killed counts until its session ends";
        feed.document
            .error("source.group_id", format_args!("{rival}. {advice}"))
    })?
}
