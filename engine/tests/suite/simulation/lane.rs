//! A reader and a worker around the real ledger, each moved one step at a time.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use geosluice::runtime::ledger::{Action, Epoch, Ledger, Policy, Start};
use geosluice::runtime::position::{Move, Offsets, Partition};
use geosluice::sink::Keeper;

use super::world::{LOG_END, World};

enum Order {
    Claim(Vec<Partition>),
    Deliver(Vec<(Partition, i64)>),
    Commit(Vec<Move>),
    Abort,
}

enum Reply {
    Claimed(Vec<Partition>, Offsets),
    Committed,
    Failed,
}

pub struct Lane {
    pub ledger: Ledger,
    pub member: u64,
    /// What the client has been assigned, and where it fetches.
    pub fetching: Vec<(Partition, Option<i64>)>,
    /// The group waits for an answer.
    pub is_asked: bool,
    pub is_evicted: bool,
    pub is_stopping: bool,
    pub has_exited: bool,
    pub frozen_until: Duration,
    /// The fault that the checks must catch: it takes a checkpoint for done as soon as it is ordered.
    pub commits_early: bool,
    orders: VecDeque<(Epoch, u64, Order)>,
    replies: VecDeque<(Epoch, Reply)>,
    mirror: Option<(u64, Offsets)>,
    written: Vec<(Partition, i64)>,
    worker_epoch: Epoch,
}

impl Lane {
    pub fn new(keeper: Keeper, member: u64, drain_timeout: Duration, commits_early: bool) -> Self {
        let stores = keeper == Keeper::Sink;
        let mirrors = keeper != Keeper::Transaction;
        let ledger = Ledger::new(Policy {
            interval: Duration::from_millis(200),
            drain_timeout,
            stores,
            mirrors,
        });
        let (fetching, is_asked, is_evicted, is_stopping, has_exited, frozen_until) =
            Default::default();
        let (orders, replies, mirror, written, worker_epoch) = Default::default();
        Self {
            ledger,
            member,
            fetching,
            is_asked,
            is_evicted,
            is_stopping,
            has_exited,
            frozen_until,
            commits_early,
            orders,
            replies,
            mirror,
            written,
            worker_epoch,
        }
    }

    pub fn step_reader(&mut self, world: &mut World, rng: &mut Rng, now: Duration) {
        if let Some((epoch, reply)) = self.replies.pop_front() {
            self.hear(epoch, reply, world, now);
        }
        while let Some(action) = self.ledger.poll(now).filter(|_| !self.has_exited) {
            self.act(action, world);
        }
        if self.ledger.is_reading()
            && !self.has_exited
            && self.orders.len() < 4
            && !self.fetching.is_empty()
        {
            let chosen = rng.usize(..self.fetching.len());
            let (partition, Some(next)) = &mut self.fetching[chosen] else {
                return;
            };
            let fetched = *next..LOG_END.min(*next + rng.i64(1..4));
            let wanted = self.ledger.wanted(partition).unwrap();
            let taken: Vec<_> = fetched
                .clone()
                .filter(|at| wanted.contains(at))
                .map(|at| (partition.clone(), at))
                .collect();
            *next = fetched.end;
            if !taken.is_empty() {
                self.ledger.advance(partition, fetched.end);
                self.orders
                    .push_back((self.ledger.epoch(), self.member, Order::Deliver(taken)));
            }
        }
    }

    fn hear(&mut self, epoch: Epoch, reply: Reply, world: &World, now: Duration) {
        match reply {
            Reply::Claimed(partitions, stored) => {
                let start = |partition: Partition| {
                    let stored = stored.get(&partition).copied();
                    let in_group = world.in_group.get(&partition).copied();
                    let saved = stored.or(in_group);
                    Start {
                        partition,
                        next: saved.unwrap_or(0),
                        end: None,
                        stored,
                        in_group,
                        is_saved: saved.is_some(),
                    }
                };
                self.ledger
                    .claimed(epoch, partitions.into_iter().map(start).collect());
            }
            Reply::Committed if self.commits_early => {}
            Reply::Committed => self.ledger.committed(epoch),
            Reply::Failed => self.ledger.failed(epoch, now),
        }
    }

    fn act(&mut self, action: Action, world: &mut World) {
        match action {
            Action::Claim(epoch, partitions) => {
                self.orders
                    .push_back((epoch, self.member, Order::Claim(partitions)))
            }
            Action::Checkpoint(epoch, moves) => {
                self.orders
                    .push_back((epoch, self.member, Order::Commit(moves)));
                if self.commits_early {
                    self.ledger.committed(epoch);
                }
            }
            Action::Abort(epoch) => {
                self.worker_epoch = self.worker_epoch.max(epoch);
                self.orders.push_back((epoch, self.member, Order::Abort));
            }
            Action::Mirror(offsets) => self.mirror = Some((self.member, offsets)),
            Action::Assign(starts) => {
                self.fetching.extend(starts);
                self.is_asked = false;
            }
            Action::Seek(offsets) => {
                self.fetching.iter_mut().for_each(|(partition, next)| {
                    *next = offsets.get(partition).copied().or(*next)
                });
            }
            Action::Unassign(partitions) => {
                self.fetching
                    .retain(|(partition, _)| !partitions.contains(partition));
                world.owners.retain(|partition, owner| {
                    *owner != self.member || !partitions.contains(partition)
                });
                self.is_asked = false;
            }
            Action::Exit { .. } => self.has_exited = true,
        }
    }

    pub fn is_about_to_write(&self) -> bool {
        matches!(self.orders.front(), Some((.., Order::Deliver(_))))
    }

    /// A faulty commit may have happened all the same.
    pub fn step_worker(&mut self, world: &mut World, rng: &mut Rng, is_faulty: bool) {
        let Some((epoch, member, order)) = self.orders.pop_front() else {
            return;
        };
        let reply = match order {
            Order::Abort => return self.written.clear(),
            _ if epoch < self.worker_epoch => return,
            Order::Commit(moves) if !is_faulty || rng.bool() => {
                let is_taken = world.commit(member, &moves, &std::mem::take(&mut self.written));
                if is_taken && !is_faulty {
                    Reply::Committed
                } else {
                    Reply::Failed
                }
            }
            _ if is_faulty => Reply::Failed,
            Order::Claim(partitions) => Reply::Claimed(partitions, world.stored.clone()),
            Order::Deliver(records) => return self.written.extend(records),
            Order::Commit(_) => unreachable!(),
        };
        if matches!(reply, Reply::Failed) {
            self.worker_epoch = epoch + 1;
        }
        self.replies.push_back((epoch, reply));
    }

    pub fn step_mirror(
        &mut self,
        world: &mut World,
        rng: &mut Rng,
        is_faulty: bool,
        now: Duration,
    ) {
        if let Some((member, offsets)) = self.mirror.take() {
            let is_taken = (!is_faulty || rng.bool()) && world.mirror(member, &offsets);
            self.ledger.mirrored(is_taken && !is_faulty, now);
        }
    }
}
