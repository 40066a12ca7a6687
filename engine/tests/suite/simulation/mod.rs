//! Runs the real reader, worker, ledger and pipeline against a fake group, fake sinks and a fake clock.
//!
//! A seed chooses the sinks, the kind of run, and which thread of which node moves next. Faults are injected for a
//! while and then stop, and then progress is demanded. The world is checked from outside throughout.

mod sink;
mod source;
mod state;
mod steps;
mod world;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use geosluice::Error;
use geosluice::runtime::lane::{Lane, Reader, Turn, Worker};
use geosluice::runtime::ledger::{Policy, SinkPolicy};
use geosluice::runtime::observer::Unobserved;
use geosluice::runtime::pipeline::{Options, Output, Pipeline};
use geosluice::runtime::position::{Partition, SinkId};
use geosluice::runtime::sink::{PositionStore, SinkLabel, Stream};
use geosluice::runtime::source::SourceEvent;
use geosluice::runtime::state::{Keeper, Scoping};
use geosluice::runtime::step::Step;

use self::sink::{FakeRejects, FakeSink};
use self::source::{FakeEmitter, FakeSource, IdDecoder};
use self::state::{Chain, FakeStore, alert_layout};
use self::steps::Reshape;
use self::world::{Destination, LOG_LEN, Log, SharedWorld, World};

const SEEDS: u64 = 10_000;
const FAULTY_STEPS: u32 = 600;
const STEPS_MAX: u32 = 30_000;
const STEP: Duration = Duration::from_millis(10);
const NEVER: Duration = Duration::from_secs(3600);

/// What a seed has chosen.
#[derive(Debug, Clone)]
struct Scenario {
    sinks: Vec<(PositionStore, Duration)>,
    /// Whether a step has state.
    has_state: bool,
    /// The sinks from this one on take its alerts.
    first_alert_sink: usize,
    partitions: i32,
    /// A rebalance takes all partitions from a member, and not only those that move.
    is_eager: bool,
    /// Nodes only join and leave cleanly, so no sink may get a record twice.
    is_gentle: bool,
    end: Option<i64>,
    /// The step at which a new leader cuts the first partition's log.
    truncates_at: Option<u32>,
    /// The first sink has many records already, and the others are being backfilled.
    is_backfill: bool,
    sinks_lose_rows: bool,
}

impl Scenario {
    fn choose(rng: &mut Rng) -> Self {
        let stores = [
            PositionStore::Source,
            PositionStore::Sink,
            PositionStore::Transaction,
        ];
        let is_gentle = rng.u8(..4) == 0;
        let is_bounded = rng.u8(..4) == 0;
        let is_truncated = !is_gentle && rng.u8(..3) == 0;
        let mut sinks = Vec::new();
        for _ in 0..rng.usize(1..=4) {
            // A bounded run must not wait for any interval at its end.
            let interval = if is_bounded && rng.bool() {
                NEVER
            } else {
                STEP * rng.u32(1..100)
            };
            sinks.push((stores[rng.usize(..3)], interval));
        }
        let has_state = rng.u8(..4) > 0;
        let is_backfill = rng.u8(..3) == 0;
        // After a truncation, no chain of alerts is right.
        let mut first_alert_sink = sinks.len();
        if has_state && !is_truncated {
            first_alert_sink = rng.usize(usize::from(is_backfill)..=sinks.len());
        }
        Self {
            sinks,
            has_state,
            first_alert_sink,
            partitions: rng.i32(1..5),
            is_eager: rng.bool(),
            is_gentle,
            end: is_bounded.then(|| rng.i64(LOG_LEN - 6..LOG_LEN)),
            truncates_at: is_truncated.then(|| rng.u32(..FAULTY_STEPS / 2)),
            is_backfill,
            sinks_lose_rows: false,
        }
    }

    fn stream_of(&self, sink: usize) -> Stream {
        if sink < self.first_alert_sink {
            return Stream::Events;
        }
        Stream::Alerts
    }

    fn make_world(&self, mut rng: Rng) -> World {
        let partitions: Vec<_> = (0..self.partitions)
            .map(|index| Partition::new("t", index))
            .collect();
        let destination = |(index, &(store, _)): (usize, _)| Destination {
            id: SinkId::of(&index.to_string()),
            store,
            stored: BTreeMap::new(),
            rows: BTreeMap::new(),
            stream: self.stream_of(index),
            alerts: BTreeMap::new(),
        };
        let mut world = World {
            logs: partitions
                .iter()
                .map(|partition| (partition.clone(), Log::new(&mut rng)))
                .collect(),
            rng,
            is_faulty: false,
            end: self.end,
            owners: BTreeMap::new(),
            in_group: BTreeMap::new(),
            destinations: self.sinks.iter().enumerate().map(destination).collect(),
            rejects: Default::default(),
            state_logs: BTreeMap::new(),
            dropped_entries: 0,
            now: 0,
        };
        if self.is_backfill {
            for partition in &partitions {
                world.deliver_beforehand(0, partition, LOG_LEN - 6);
            }
        }
        world
    }
}

/// One process, with one lane.
struct Node {
    reader: Reader,
    worker: Worker,
    source: FakeSource,
    /// The group has given it up, though it may not know yet.
    is_evicted: bool,
    is_stopping: bool,
    has_exited: bool,
    frozen_until: Duration,
}

struct Simulation {
    rng: Rng,
    scenario: Scenario,
    world: SharedWorld,
    nodes: Vec<Node>,
    /// How many members the group has ever had.
    members: u64,
    now: Duration,
}

impl Simulation {
    fn new(scenario: Scenario, mut rng: Rng) -> Self {
        Self {
            world: Arc::new(Mutex::new(scenario.make_world(rng.fork()))),
            rng,
            scenario,
            nodes: Vec::new(),
            members: 0,
            now: Duration::ZERO,
        }
    }

    fn run(&mut self) -> Result<(), String> {
        for step in 0..STEPS_MAX {
            if self.scenario.truncates_at == Some(step) {
                let mut world = self.world.lock().unwrap();
                let log = world.logs.values_mut().next().unwrap();
                log.truncate(self.rng.i64(0..LOG_LEN));
            }
            self.step(step < FAULTY_STEPS)?;
            let world = self.world.lock().unwrap();
            let is_done = world.is_done() && Some(step) >= self.scenario.truncates_at;
            if is_done || step % 8 == 0 {
                world.check(!self.scenario.is_gentle)?;
            }
            if is_done {
                return Ok(());
            }
        }
        Err(format!(
            "no progress: {:?}",
            self.world.lock().unwrap().in_group
        ))
    }

    fn start_node(&mut self) {
        let decoder = IdDecoder::new();
        let schema = decoder.0.schema();
        let mut steps: Vec<Box<dyn Step>> = Vec::new();
        if self.scenario.has_state {
            let starts_midway = self.scenario.is_backfill && self.scenario.sinks.len() == 1;
            let checks_count = self.scenario.truncates_at.is_none() && !starts_midway;
            steps.push(Box::new(Chain::new(&self.world, schema, checks_count)));
        }
        steps.push(Box::new(Reshape(Arc::clone(schema))));
        let mut outputs = Vec::new();
        let mut sinks = Vec::new();
        for (index, &(store, interval)) in self.scenario.sinks.iter().enumerate() {
            let label = SinkLabel {
                name: index.to_string(),
                id: SinkId::of(&index.to_string()),
                is_named: true,
                is_only: false,
                stream: self.scenario.stream_of(index),
            };
            let sink = FakeSink::new(&self.world, index, self.scenario.sinks_lose_rows);
            outputs.push(Output::new(label, store, Vec::new(), Box::new(sink)));
            sinks.push(SinkPolicy { interval, store });
        }
        let rejects = Box::new(FakeRejects::new(&self.world));
        let mut pipeline = Pipeline::new(
            steps,
            outputs,
            rejects,
            Arc::new(Unobserved),
            Options::default(),
        );
        if self.scenario.has_state {
            let world = Arc::clone(&self.world);
            let clock = Box::new(move || world.lock().unwrap().now);
            let store = Box::new(FakeStore::new(&self.world));
            let keeper = Keeper::new(Some(store), Scoping::Partition, clock);
            pipeline = pipeline.keeping_state(keeper, Some(alert_layout()));
        }
        let lane = Lane {
            number: 0,
            policy: Policy {
                sinks,
                drain_timeout: if self.scenario.is_gentle {
                    NEVER
                } else {
                    STEP * self.rng.u32(5..200)
                },
                commit_after_silence: None,
                can_retry: true,
                has_state: self.scenario.has_state,
            },
            pipeline,
            emitter: Box::new(FakeEmitter::new(&self.world, decoder)),
            observer: Arc::new(Unobserved),
            memory: usize::MAX,
            worker_core: None,
        };
        let (reader, worker) = lane.split(std::task::Waker::noop().clone());
        self.members += 1;
        self.nodes.push(Node {
            reader,
            worker,
            source: FakeSource::new(&self.world, self.members),
            is_evicted: false,
            is_stopping: false,
            has_exited: false,
            frozen_until: Duration::ZERO,
        });
    }

    /// Moves one thread of one node, or does something to that node.
    fn step(&mut self, has_faults: bool) -> Result<(), String> {
        self.now += STEP;
        // The wall clock is faster, so that a short run has many snapshots.
        self.world.lock().unwrap().now += 200;
        self.nodes.retain(|node| !node.has_exited);
        let may_join = has_faults && self.nodes.len() < 3;
        if self.nodes.is_empty() || (may_join && self.rng.u8(..40) == 0) {
            self.start_node();
        }
        let is_rough = has_faults && !self.scenario.is_gentle;
        self.world.lock().unwrap().is_faulty = is_rough && self.rng.u8(..10) == 0;
        let chosen = self.rng.usize(..self.nodes.len());
        let node = &mut self.nodes[chosen];
        match self.rng.u8(..150) {
            _ if node.frozen_until > self.now => {}
            0 if has_faults => {
                node.is_stopping = true;
                node.reader.request_stop(self.now);
            }
            1 if is_rough => node.has_exited = true,
            2 | 3 if is_rough => {
                node.is_evicted = true;
                node.frozen_until = self.now + STEP * self.rng.u32(..100);
            }
            ..60 => match node.reader.step(&mut node.source, self.now) {
                Turn::Busy | Turn::Idle(_) => {}
                Turn::Ended(Err(error @ Error::Failed(_))) if self.scenario.is_gentle => {
                    return Err(error.to_string());
                }
                Turn::Ended(_) => node.has_exited = true,
            },
            60..110 => node.worker.step(),
            110..130 => node.source.finish_acknowledgement(),
            _ => self.rebalance(chosen),
        }
        let members = self.members();
        let owners = &mut self.world.lock().unwrap().owners;
        owners.retain(|_, owner| members.contains(owner));
        Ok(())
    }

    fn members(&self) -> Vec<u64> {
        let alive = self
            .nodes
            .iter()
            .filter(|node| !node.is_evicted && !node.has_exited);
        alive.map(|node| node.source.member).collect()
    }

    /// Has the group say its next word to one node.
    fn rebalance(&mut self, chosen: usize) {
        let members = self.members();
        let node = &mut self.nodes[chosen];
        let source = &mut node.source;
        if source.is_asked || (node.is_stopping && !node.is_evicted) {
            return;
        }
        let mut held: Vec<_> = source.assigned.keys().cloned().collect();
        if node.is_evicted && held.is_empty() {
            self.members += 1;
            source.member = self.members;
            node.is_evicted = false;
            return;
        }
        let member = source.member;
        let is_its_share =
            |partition: &Partition| members[partition.index as usize % members.len()] == member;
        let event = if node.is_evicted {
            SourceEvent::Lost(held)
        } else if !held.iter().all(is_its_share) {
            held.retain(|partition| self.scenario.is_eager || !is_its_share(partition));
            SourceEvent::Revoked(held)
        } else {
            let world = &mut *self.world.lock().unwrap();
            let mut free: Vec<_> = world.logs.keys().cloned().collect();
            free.retain(|partition| {
                is_its_share(partition) && !world.owners.contains_key(partition)
            });
            if free.is_empty() {
                return;
            }
            for partition in &free {
                world.owners.insert(partition.clone(), member);
            }
            SourceEvent::Assigned(free)
        };
        source.events.push_back(event);
        source.is_asked = true;
    }
}

#[test]
fn no_seed_loses_or_repeats_a_record_or_an_alert_breaks_the_order_or_stalls() {
    let mut failures = Vec::new();
    let mut seeds_that_drop_entries = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::choose(&mut rng);
        let mut simulation = Simulation::new(scenario.clone(), rng);
        if let Err(why) = simulation.run() {
            failures.push(format!("seed {seed}: {why}\n{scenario:?}"));
        }
        if simulation.world.lock().unwrap().dropped_entries > 0 {
            seeds_that_drop_entries += 1;
        }
    }
    assert!(
        failures.is_empty(),
        "{} seeds fail, such as {}",
        failures.len(),
        failures[..failures.len().min(5)].join("\n")
    );
    assert!(
        seeds_that_drop_entries > SEEDS / 10,
        "only {seeds_that_drop_entries} seeds shorten a state log"
    );
}

#[test]
fn a_sink_that_commits_positions_without_its_rows_is_caught() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario {
            sinks_lose_rows: true,
            is_backfill: false,
            first_alert_sink: usize::MAX,
            ..Scenario::choose(&mut rng)
        };
        let why = Simulation::new(scenario, rng).run().unwrap_err();
        assert!(why.contains("past what is durable"), "seed {seed}: {why}");
    }
}

#[test]
fn a_later_success_does_not_commit_past_a_failed_batch() {
    let scenario = Scenario {
        sinks: vec![(PositionStore::Source, STEP)],
        has_state: true,
        first_alert_sink: usize::MAX,
        partitions: 1,
        is_eager: false,
        is_gentle: true,
        end: None,
        truncates_at: None,
        is_backfill: false,
        sinks_lose_rows: false,
    };
    // The reader keeps several parcels and a checkpoint queued, and the worker fails exactly one order.
    for failing_order in 0..20 {
        let mut simulation = Simulation::new(scenario.clone(), Rng::with_seed(1));
        simulation.start_node();
        simulation.rebalance(0);
        let node = &mut simulation.nodes[0];
        for order in 0..200 {
            for _ in 0..3 {
                node.reader.step(&mut node.source, STEP * order);
            }
            simulation.world.lock().unwrap().is_faulty = order == failing_order;
            node.worker.step();
            simulation.world.lock().unwrap().is_faulty = false;
            node.source.finish_acknowledgement();
            simulation.world.lock().unwrap().check(true).unwrap();
        }
        assert!(simulation.world.lock().unwrap().is_done());
    }
}
