//! Lanes against a fake group, sink and clock. Faults are injected, then stop, and then progress is demanded.

mod lane;
mod world;

use std::time::Duration;

use fastrand::Rng;
use geosluice::sink::Keeper;

use self::lane::Lane;
use self::world::{Verdict, World};

const SEEDS: u64 = 10_000;
const FAULTY_STEPS: u32 = 600;
const STEPS_MAX: u32 = 30_000;
const STEP: Duration = Duration::from_millis(10);

struct Simulation {
    rng: Rng,
    world: World,
    lanes: Vec<Lane>,
    members: u64,
    is_eager: bool,
    /// Nodes only join and leave cleanly, so nothing may be repeated.
    is_gentle: bool,
    commits_early: bool,
    now: Duration,
}

impl Simulation {
    fn run(seed: u64, commits_early: bool) -> Verdict {
        let mut rng = Rng::with_seed(seed);
        let world = World::new(
            [Keeper::Group, Keeper::Sink, Keeper::Transaction][rng.usize(..3)],
            rng.i32(1..5),
        );
        let is_eager = rng.bool();
        let is_gentle = rng.u8(..4) == 0;
        let mut this = Self {
            rng,
            world,
            lanes: Vec::new(),
            members: 0,
            is_eager,
            is_gentle,
            commits_early,
            now: Duration::ZERO,
        };
        for step in 0..STEPS_MAX {
            this.step(step < FAULTY_STEPS);
            if step % 8 == 0 || this.world.is_done() {
                this.world
                    .check(this.world.keeper == Keeper::Group && !is_gentle)?;
            }
            if this.world.is_done() {
                return Ok(());
            }
        }
        Err(format!("no progress: {:?}", this.world.in_group))
    }

    fn step(&mut self, has_faults: bool) {
        self.now += STEP;
        self.lanes.retain(|lane| !lane.has_exited);
        if self.lanes.is_empty() || has_faults && self.lanes.len() < 3 && self.rng.u8(..40) == 0 {
            self.members += 1;
            let drain_timeout = if self.is_gentle {
                Duration::from_secs(3600)
            } else {
                STEP * self.rng.u32(5..200)
            };
            self.lanes.push(Lane::new(
                self.world.keeper,
                self.members,
                drain_timeout,
                self.commits_early,
            ));
        }
        let chosen = self.rng.usize(..self.lanes.len());
        let lane = &mut self.lanes[chosen];
        let is_rough = has_faults && !self.is_gentle;
        let is_faulty = is_rough && self.rng.u8(..10) == 0;
        match self.rng.u8(..150) {
            _ if lane.frozen_until > self.now => {}
            0 if has_faults => {
                lane.is_stopping = true;
                lane.ledger.stop(self.now);
            }
            1 if is_rough => lane.has_exited = true,
            2 | 3 if is_rough => {
                (lane.is_evicted, lane.frozen_until) = (true, self.now + STEP * self.rng.u32(..100))
            }
            ..60 => lane.step_reader(&mut self.world, &mut self.rng, self.now),
            60..110 => lane.step_worker(&mut self.world, &mut self.rng, is_faulty),
            110..130 => lane.step_mirror(&mut self.world, &mut self.rng, is_faulty, self.now),
            _ => self.tell(chosen),
        }
        let is_member = |member: u64| {
            self.lanes
                .iter()
                .any(|lane| lane.member == member && !lane.is_evicted && !lane.has_exited)
        };
        self.world.owners.retain(|_, owner| is_member(*owner));
    }

    /// The group's next word to one lane.
    fn tell(&mut self, chosen: usize) {
        let members: Vec<_> = self
            .lanes
            .iter()
            .filter(|lane| !lane.is_evicted)
            .map(|lane| lane.member)
            .collect();
        let lane = &mut self.lanes[chosen];
        let world = &mut self.world;
        let held: Vec<_> = lane
            .fetching
            .iter()
            .map(|(partition, _)| partition.clone())
            .collect();
        let is_due = |partition: &geosluice::runtime::position::Partition| {
            members[partition.index as usize % members.len()] == lane.member
        };
        if lane.is_asked || lane.is_stopping && !lane.is_evicted {
            return;
        } else if lane.is_evicted && held.is_empty() {
            self.members += 1;
            (lane.member, lane.is_evicted) = (self.members, false);
            return;
        } else if lane.is_evicted {
            lane.ledger.revoked(held, true, self.now);
        } else if held.iter().any(|partition| !is_due(partition)) {
            let revoked = held
                .into_iter()
                .filter(|partition| self.is_eager || !is_due(partition))
                .collect();
            lane.ledger.revoked(revoked, false, self.now);
        } else {
            let free: Vec<_> = world
                .partitions
                .iter()
                .filter(|at| is_due(at) && !world.owners.contains_key(at))
                .cloned()
                .collect();
            if free.is_empty() {
                return;
            }
            world.owners.extend(
                free.iter()
                    .map(|partition| (partition.clone(), lane.member)),
            );
            lane.ledger.assigned(free, self.now);
        }
        lane.is_asked = true;
    }
}

#[test]
fn no_seed_loses_a_record_breaks_the_order_or_stalls() {
    (0..SEEDS).for_each(|seed| assert_eq!(Simulation::run(seed, false), Ok(()), "seed {seed}"));
}

#[test]
fn an_early_commit_is_caught() {
    let caught = (0..100).filter(|&seed| {
        Simulation::run(seed, true).is_err_and(|why| why.contains("past what is durable"))
    });
    assert!(caught.count() >= 10);
}

#[test]
fn a_later_success_does_not_commit_past_a_refused_batch() {
    let mut world = World::new(Keeper::Group, 1);
    let mut rng = Rng::with_seed(1);
    let mut lane = Lane::new(Keeper::Group, 1, Duration::from_secs(60), false);
    world.owners.insert(world.partitions[0].clone(), 1);
    lane.ledger
        .assigned(world.partitions.clone(), Duration::ZERO);
    let mut batches = 0;
    for now in (0..1000).map(|step| STEP * step) {
        (0..3).for_each(|_| lane.step_reader(&mut world, &mut rng, now));
        batches += u32::from(lane.is_about_to_write());
        let is_second = batches == 2 && lane.is_about_to_write();
        lane.step_worker(&mut world, &mut rng, is_second);
        lane.step_mirror(&mut world, &mut rng, false, now);
        world.check(false).unwrap();
    }
    assert!(world.is_done() && lane.ledger.epoch() == 1);
}
