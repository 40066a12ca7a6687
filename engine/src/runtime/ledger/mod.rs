//! Decides when a lane reads, commits and gives partitions up.
//!
//! It has no I/O and no clock: it is told what happened and when, and `poll` says what to do.

mod action;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

pub use self::action::{Action, Epoch, Policy, Start};
use crate::runtime::position::{Move, Offsets, Partition};

const RETRY_FIRST: Duration = Duration::from_millis(100);
const RETRY_MAX: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
struct Track {
    /// The next offset to read.
    next: i64,
    end: Option<i64>,
    /// What the sink itself holds, if it holds positions.
    stored: Option<i64>,
    /// Everything before this is in the sink or the rejects.
    durable: Option<i64>,
    /// What the group has acknowledged.
    mirrored: Option<i64>,
    /// Its start has been saved, so it may be read.
    is_anchored: bool,
}

#[derive(Debug, PartialEq)]
enum Sink {
    Ready,
    Claiming,
    Committing(Vec<Move>),
    /// Uncommitted work was dropped; everything must be claimed again.
    Broken {
        retry_at: Duration,
    },
}

#[derive(Debug)]
enum Change {
    Assign(Vec<Partition>),
    Revoke(Vec<Partition>),
    Lose(Vec<Partition>),
    Stop,
}

#[derive(Debug)]
pub struct Ledger {
    policy: Policy,
    epoch: Epoch,
    tracks: BTreeMap<Partition, Track>,
    /// What the group or the operator has asked for, each with its deadline.
    changes: VecDeque<(Change, Duration)>,
    sink: Sink,
    mirroring: Option<Offsets>,
    mirror_at: Duration,
    checkpoint_at: Option<Duration>,
    backoff: Duration,
    actions: VecDeque<Action>,
}

impl Ledger {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            epoch: 0,
            tracks: BTreeMap::new(),
            changes: VecDeque::new(),
            sink: Sink::Ready,
            mirroring: None,
            mirror_at: Duration::ZERO,
            checkpoint_at: None,
            backoff: RETRY_FIRST,
            actions: VecDeque::new(),
        }
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Whether messages may be handed to the worker now.
    pub fn is_reading(&self) -> bool {
        matches!(self.sink, Sink::Ready | Sink::Committing(_))
            && self.changes.is_empty()
            && self.actions.is_empty()
            && self.tracks.values().all(|track| track.is_anchored)
    }

    /// The offsets that are still wanted from a partition.
    pub fn wanted(&self, partition: &Partition) -> Option<Range<i64>> {
        self.tracks
            .get(partition)
            .map(|track| track.next..track.end.unwrap_or(i64::MAX))
    }

    /// Each owned partition, with the position that a restart would find and the next offset to read.
    pub fn saved(&self) -> impl Iterator<Item = (&Partition, Option<i64>, i64)> {
        let saved = |track: &Track| {
            if self.policy.mirrors {
                track.mirrored
            } else {
                track.durable
            }
        };
        self.tracks.iter().map(move |(partition, track)| {
            (
                partition,
                saved(track).filter(|_| track.is_anchored),
                track.next,
            )
        })
    }

    /// Whether everything up to the ends has been read.
    pub fn is_finished(&self) -> bool {
        self.tracks
            .values()
            .all(|track| track.end.is_some_and(|end| track.next >= end))
    }

    pub fn awaits_sink(&self) -> bool {
        matches!(self.sink, Sink::Claiming | Sink::Committing(_))
    }

    /// Whether all that was read is committed.
    pub fn is_settled(&self) -> bool {
        self.tracks.is_empty() || self.sink == Sink::Ready && !self.is_dirty()
    }

    /// When `poll` should be called again, if nothing happens before.
    pub fn wake_at(&self) -> Option<Duration> {
        self.checkpoint_at.filter(|_| self.sink == Sink::Ready)
    }

    pub fn assigned(&mut self, partitions: Vec<Partition>, now: Duration) {
        self.changes
            .push_back((Change::Assign(partitions), now + self.policy.drain_timeout));
    }

    pub fn revoked(&mut self, partitions: Vec<Partition>, is_lost: bool, now: Duration) {
        let change = if is_lost {
            Change::Lose(partitions)
        } else {
            Change::Revoke(partitions)
        };
        self.changes
            .push_back((change, now + self.policy.drain_timeout));
    }

    /// A stop is a revoke of everything.
    pub fn stop(&mut self, now: Duration) {
        if !self.is_stopping() {
            self.changes
                .push_back((Change::Stop, now + self.policy.drain_timeout));
        }
    }

    /// Stops, and takes back what was handed to the worker from `limits` on.
    pub fn halt(&mut self, limits: &Offsets, now: Duration) {
        for (partition, &limit) in limits {
            self.tracks
                .entry(partition.clone())
                .and_modify(|track| track.next = track.next.min(limit));
        }
        if let Sink::Committing(moves) = &mut self.sink {
            Move::limit_all(moves, limits);
        }
        self.stop(now);
    }

    fn is_stopping(&self) -> bool {
        self.changes
            .iter()
            .any(|(change, _)| matches!(change, Change::Stop))
    }

    /// Everything before `next` has been handed to the worker, or does not exist.
    pub fn advance(&mut self, partition: &Partition, next: i64) {
        if let Some(track) = self.tracks.get_mut(partition) {
            track.next = track.next.max(next.min(track.end.unwrap_or(i64::MAX)));
        }
    }

    /// The sink has gathered enough for a checkpoint.
    pub fn due(&mut self, epoch: Epoch) {
        if epoch == self.epoch && self.sink == Sink::Ready {
            self.checkpoint_at = Some(Duration::ZERO);
        }
    }

    pub fn claimed(&mut self, epoch: Epoch, starts: Vec<Start>) {
        if epoch != self.epoch || self.sink != Sink::Claiming {
            return;
        }
        let mut assign = Offsets::new();
        let mut seek = Offsets::new();
        for Start {
            partition,
            next,
            end,
            stored,
            in_group,
            is_saved,
        } in starts
        {
            let earlier = self.tracks.remove(&partition);
            // The group may lag behind a sink that keeps no positions.
            let durable = earlier
                .as_ref()
                .and_then(|track| track.durable)
                .filter(|&at| is_saved && stored.is_none() && at > next);
            let next = durable.unwrap_or(next);
            (if earlier.is_some() {
                &mut seek
            } else {
                &mut assign
            })
            .insert(partition.clone(), next);
            let durable = durable.or(is_saved.then_some(next));
            self.tracks.insert(
                partition,
                Track {
                    next,
                    end,
                    stored,
                    durable,
                    mirrored: in_group,
                    is_anchored: is_saved,
                },
            );
        }
        if self.changes.front().is_some_and(
            |(change, _)| matches!(change, Change::Assign(new) if new.len() == assign.len()),
        ) {
            self.changes.pop_front();
            self.actions.push_back(Action::Assign(
                assign
                    .into_iter()
                    .map(|(key, next)| (key, Some(next)))
                    .collect(),
            ));
        }
        self.actions
            .extend((!seek.is_empty()).then_some(Action::Seek(seek)));
        self.sink = Sink::Ready;
    }

    pub fn committed(&mut self, epoch: Epoch) {
        if epoch != self.epoch {
            return;
        }
        let Sink::Committing(moves) = &self.sink else {
            return;
        };
        for Move {
            partition, next, ..
        } in moves
        {
            let Some(track) = self.tracks.get_mut(partition) else {
                continue;
            };
            track.durable = Some(*next);
            track.stored = self.policy.stores.then_some(*next);
            track.is_anchored |= self.policy.stores || !self.policy.mirrors;
        }
        (self.sink, self.backoff) = (Sink::Ready, RETRY_FIRST);
    }

    /// A claim, write or commit failed, or its outcome is unknown.
    pub fn failed(&mut self, epoch: Epoch, now: Duration) {
        if epoch == self.epoch {
            self.abandon(now + self.backoff);
            self.backoff = (self.backoff * 2).min(RETRY_MAX);
        }
    }

    pub fn mirrored(&mut self, succeeded: bool, now: Duration) {
        for (partition, offset) in self
            .mirroring
            .take()
            .into_iter()
            .flatten()
            .filter(|_| succeeded)
        {
            if let Some(track) = self.tracks.get_mut(&partition) {
                (track.mirrored, track.is_anchored) = (Some(offset), true);
            }
        }
        self.mirror_at = if succeeded { now } else { now + RETRY_FIRST };
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        if self.actions.is_empty() {
            self.serve_change(now);
        }
        if self.actions.is_empty() {
            self.keep_up(now);
        }
        self.actions.pop_front()
    }

    fn serve_change(&mut self, now: Duration) {
        let Some((change, deadline)) = self.changes.front() else {
            return;
        };
        let is_late = now >= *deadline;
        let is_busy = self.awaits_sink() || self.is_dirty();
        let is_mirrored = self.mirroring.is_none() && self.unmirrored().is_empty();
        let (is_ready, must_abandon) = match change {
            Change::Assign(_) => (
                is_late
                    || self.changes.len() > 1
                        && !self.is_dirty()
                        && !matches!(self.sink, Sink::Committing(_)),
                true,
            ),
            // A commit that is still under way must not be sent under the next membership.
            Change::Lose(_) => (is_late || self.mirroring.is_none(), true),
            Change::Revoke(_) | Change::Stop => {
                let has_work = is_busy && self.sink != Sink::Claiming;
                (is_late || !has_work && is_mirrored, is_busy)
            }
        };
        if !is_ready {
            return;
        }
        if must_abandon {
            self.abandon(now);
        }
        let Some((change, _)) = self.changes.pop_front() else {
            return;
        };
        self.actions.push_back(match change {
            // The group must not wait for a stalled sink. The partitions are claimed once it is back.
            Change::Assign(partitions) => {
                self.tracks.extend(
                    partitions
                        .iter()
                        .map(|partition| (partition.clone(), Track::default())),
                );
                Action::Assign(
                    partitions
                        .into_iter()
                        .map(|partition| (partition, None))
                        .collect(),
                )
            }
            Change::Revoke(partitions) | Change::Lose(partitions) => {
                self.tracks
                    .retain(|partition, _| !partitions.contains(partition));
                Action::Unassign(partitions)
            }
            Change::Stop => Action::Exit { in_time: !is_late },
        });
    }

    fn keep_up(&mut self, now: Duration) {
        let change = self.changes.front().map(|(change, _)| change);
        if matches!(change, Some(Change::Lose(_))) {
            return;
        }
        let arriving = if let Some(Change::Assign(partitions)) = change {
            Some(partitions)
        } else {
            None
        };
        let may_claim = change.is_none() && !self.tracks.is_empty() || arriving.is_some();
        match self.sink {
            Sink::Broken { retry_at } if may_claim && now >= retry_at => {
                self.claim(
                    self.tracks
                        .keys()
                        .chain(arriving.into_iter().flatten())
                        .cloned()
                        .collect(),
                );
            }
            Sink::Ready if self.is_dirty() => {
                let is_finished = self.is_finished();
                let is_new = self.tracks.values().any(|track| track.durable.is_none());
                if *self.checkpoint_at.get_or_insert(now + self.policy.interval) <= now
                    || change.is_some()
                    || is_finished
                    || is_new
                {
                    self.checkpoint();
                }
            }
            Sink::Ready => match arriving {
                Some(partitions) => self.claim(partitions.clone()),
                None => self.checkpoint_at = None,
            },
            _ => {}
        }
        if self.mirroring.is_none() && now >= self.mirror_at {
            self.mirroring = Some(self.unmirrored()).filter(|offsets| !offsets.is_empty());
            self.actions
                .extend(self.mirroring.clone().map(Action::Mirror));
        }
    }

    fn claim(&mut self, partitions: Vec<Partition>) {
        self.sink = Sink::Claiming;
        self.actions
            .push_back(Action::Claim(self.epoch, partitions));
    }

    fn checkpoint(&mut self) {
        let moved = self
            .tracks
            .iter()
            .filter(|(_, track)| track.durable != Some(track.next));
        let moves: Vec<_> = moved
            .map(|(partition, track)| Move {
                partition: partition.clone(),
                from: track.stored,
                first: track.durable.unwrap_or(track.next),
                next: track.next,
            })
            .collect();
        (self.sink, self.checkpoint_at) = (Sink::Committing(moves.clone()), None);
        self.actions
            .push_back(Action::Checkpoint(self.epoch, moves));
    }

    fn abandon(&mut self, retry_at: Duration) {
        self.epoch += 1;
        (self.sink, self.checkpoint_at) = (Sink::Broken { retry_at }, None);
        self.actions.push_back(Action::Abort(self.epoch));
    }

    /// Whether work has been read that a checkpoint would commit.
    fn is_dirty(&self) -> bool {
        self.sink == Sink::Ready
            && self
                .tracks
                .values()
                .any(|track| track.durable != Some(track.next))
    }

    fn unmirrored(&self) -> Offsets {
        let behind = self
            .tracks
            .iter()
            .filter(|(_, track)| self.policy.mirrors && track.mirrored != track.durable);
        behind
            .filter_map(|(partition, track)| Some((partition.clone(), track.durable?)))
            .collect()
    }
}
