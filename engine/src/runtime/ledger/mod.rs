//! Decides when a lane reads, when each sink commits, and when partitions are given up.
//!
//! The ledger has no I/O and no clock. It is told what has happened and when, and [`Ledger::poll`] says what to do.
//! It knows no offsets either: the worker's [`Progress`](super::progress::Progress) has those.
//! The [glossary](crate::runtime#glossary) explains claims, checkpoints and epochs.
//!
//! # States
//!
//! ```text
//!            ┌──── claimed ─── Claiming ◀─── retry time has come ───┐
//!            ▼                    ▲                                 │
//!          Ready ─ an assignment ─┘                               Failed ◀── any state, after a failure
//!          ▲   │                                                             or a missed deadline
//! committed│   │ a sink is due
//!          │   ▼
//!        Committing
//! ```
//!
//! Assignments, revocations and the stop are *changes*. They wait in a queue, each with a deadline. While one waits,
//! nothing is read, and every sink that has uncommitted work commits it. That is *draining*.
//!
//! # Invariants
//!
//! 1. The worker has at most one claim or checkpoint of the present epoch to answer.
//! 2. Entering `Failed` starts a new epoch. Work and answers of an earlier epoch mean nothing, and every partition is
//!    claimed again before anything is read.
//! 3. The source is only ever given positions that the sinks have committed, and one set at a time.
//! 4. Nothing is read until every start is saved. Otherwise a start such as `latest` would move with a crash.
//! 5. A change is answered once the lane has drained, has nothing left to commit, or is past its deadline.
//! 6. Where sinks commit the source's positions in their transactions, the source is never given any. A late answer
//!    to that could overwrite the positions of a newer transaction.

mod action;
#[cfg(test)]
mod tests;
mod timer;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

pub use self::action::{Action, Epoch, Policy, SinkPolicy};
use self::timer::CommitTimer;
use super::position::{FeedPositions, Partition};
use super::progress::Start;
use super::sink::SinkIndex;

const RETRY_FIRST: Duration = Duration::from_millis(100);
const RETRY_MAX: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Ready,
    Claiming,
    Committing(SinkIndex),
    Failed { retry_at: Duration },
}

#[derive(Debug)]
enum Change {
    Assign(Vec<Partition>),
    Revoke(Vec<Partition>),
    Lose(Vec<Partition>),
    Stop,
}

#[derive(Debug)]
struct QueuedChange {
    change: Change,
    deadline: Duration,
}

#[derive(Debug)]
pub struct Ledger {
    policy: Policy,
    state: State,
    epoch: Epoch,
    owned: BTreeSet<Partition>,
    changes: VecDeque<QueuedChange>,
    /// One for each sink.
    timers: Vec<CommitTimer>,
    /// When the worker was last handed a parcel.
    read_at: Duration,
    /// A claim has found a start that is not saved, and it has not been saved since.
    has_unsaved_start: bool,
    /// Committed positions that the source has not confirmed.
    unacknowledged: FeedPositions,
    /// Those that it has been given, while its answer is awaited.
    acknowledging: Option<FeedPositions>,
    /// The source is given no positions before this time.
    acknowledge_at: Duration,
    backoff: Duration,
    actions: VecDeque<Action>,
}

/// What the lane asks.
impl Ledger {
    pub fn new(policy: Policy) -> Self {
        Self {
            timers: policy.sinks.iter().map(CommitTimer::new).collect(),
            policy,
            state: State::Ready,
            epoch: 0,
            owned: BTreeSet::new(),
            changes: VecDeque::new(),
            read_at: Duration::ZERO,
            has_unsaved_start: false,
            unacknowledged: FeedPositions::new(),
            acknowledging: None,
            acknowledge_at: Duration::ZERO,
            backoff: RETRY_FIRST,
            actions: VecDeque::new(),
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Whether parcels may be handed to the worker now.
    pub fn is_reading(&self) -> bool {
        matches!(self.state, State::Ready | State::Committing(_))
            && self.changes.is_empty()
            && self.actions.is_empty()
            && !self.has_unsaved_start
    }

    /// Whether a stop or a revocation waits.
    pub fn is_leaving(&self) -> bool {
        let mut changes = self.changes.iter();
        changes.any(|queued| matches!(queued.change, Change::Revoke(_) | Change::Stop))
    }

    pub fn awaits_worker(&self) -> bool {
        matches!(self.state, State::Claiming | State::Committing(_))
    }

    /// Whether every sink has committed all that was read.
    pub fn is_committed(&self) -> bool {
        match self.state {
            State::Ready => !self.has_uncommitted_work(),
            State::Failed { .. } => self.owned.is_empty(),
            State::Claiming | State::Committing(_) => false,
        }
    }

    /// Whether all that was read is committed, and the source knows it.
    pub fn is_settled(&self) -> bool {
        self.is_committed() && self.is_acknowledged()
    }

    /// When `poll` should be called again, if nothing happens before.
    pub fn wake_at(&self) -> Option<Duration> {
        if self.state != State::Ready {
            return None;
        }
        let sinks = 0..self.timers.len();
        sinks.filter_map(|sink| self.commit_at(sink)).min()
    }

    /// The next thing to do. Call it until it returns `None`.
    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        if self.actions.is_empty() {
            self.answer_change(now);
        }
        // Another owner has the lost partitions, so nothing may be claimed, committed or acknowledged.
        let has_lost = matches!(self.next_change(), Some(Change::Lose(_)));
        if self.actions.is_empty() && !has_lost {
            self.order_worker(now);
            self.order_acknowledgement(now);
        }
        self.actions.pop_front()
    }
}

/// What the lane tells.
impl Ledger {
    pub fn assigned(&mut self, partitions: Vec<Partition>, now: Duration) {
        self.queue(Change::Assign(partitions), now);
    }

    pub fn revoked(&mut self, partitions: Vec<Partition>, now: Duration) {
        self.queue(Change::Revoke(partitions), now);
    }

    pub fn lost(&mut self, partitions: Vec<Partition>, now: Duration) {
        self.queue(Change::Lose(partitions), now);
    }

    /// A stop drains the lane as a revocation does. Its deadline runs from `since`.
    pub fn stop(&mut self, since: Duration) {
        let is_stop = |queued: &QueuedChange| matches!(queued.change, Change::Stop);
        if !self.changes.iter().any(is_stop) {
            self.queue(Change::Stop, since);
        }
    }

    /// The worker has been handed a parcel.
    pub fn read(&mut self, now: Duration) {
        self.read_at = now;
        for timer in &mut self.timers {
            timer.add_work();
        }
    }

    /// Nothing more will be read for now, so no sink should wait for its interval.
    pub fn exhausted(&mut self) {
        for timer in &mut self.timers {
            timer.make_due();
        }
    }

    /// A sink has gathered enough for a checkpoint.
    pub fn due(&mut self, epoch: Epoch, sink: SinkIndex) {
        // A sink that is committing said so before its checkpoint.
        if epoch == self.epoch && self.state != State::Committing(sink) {
            self.timers[sink].make_due();
        }
    }

    /// Answers [`Action::Claim`].
    ///
    /// `unsaved_starts` lists the sinks that have yet to commit a start. `unsaved` holds the positions that differ
    /// from what the source has.
    pub fn claimed(
        &mut self,
        epoch: Epoch,
        starts: Vec<Start>,
        unsaved_starts: &[SinkIndex],
        unsaved: FeedPositions,
    ) {
        if epoch != self.epoch || self.state != State::Claiming {
            return;
        }
        self.state = State::Ready;
        for &sink in unsaved_starts {
            self.timers[sink].add_work();
            self.has_unsaved_start = true;
        }
        self.tell_source(unsaved);

        let (known, new): (Vec<_>, Vec<_>) = starts
            .into_iter()
            .partition(|start| self.owned.contains(&start.partition));
        // An assignment that came while the claim was under way needs a claim of its own.
        if let Some(Change::Assign(partitions)) = self.next_change()
            && partitions.len() == new.len()
        {
            let partitions = partitions.clone();
            self.changes.pop_front();
            self.owned.extend(partitions.iter().cloned());
            self.actions.push_back(Action::Assign(partitions, new));
        }
        if !known.is_empty() {
            self.actions.push_back(Action::Seek(known));
        }
    }

    /// Answers [`Action::Checkpoint`]. `unsaved` holds the positions that now differ from what the source has.
    pub fn committed(&mut self, epoch: Epoch, unsaved: FeedPositions) {
        if epoch == self.epoch && matches!(self.state, State::Committing(_)) {
            self.state = State::Ready;
            self.backoff = RETRY_FIRST;
            self.tell_source(unsaved);
        }
    }

    /// A claim, write or commit has failed, or its outcome is unknown.
    pub fn failed(&mut self, epoch: Epoch, now: Duration) {
        if epoch == self.epoch {
            self.abort(now + self.backoff);
            self.backoff = (self.backoff * 2).min(RETRY_MAX);
        }
    }

    /// Answers [`Action::Acknowledge`]. Returns the positions that the source has now saved.
    pub fn acknowledged(&mut self, has_succeeded: bool, now: Duration) -> FeedPositions {
        let mut given = self.acknowledging.take().unwrap_or_default();
        if !has_succeeded {
            self.acknowledge_at = now + RETRY_FIRST;
            return FeedPositions::new();
        }
        // A sink may have committed again meanwhile.
        self.unacknowledged
            .retain(|partition, position| given.get(partition) != Some(position));
        given.retain(|partition, _| self.owned.contains(partition));
        given
    }

    /// Answers [`Action::Acknowledge`] where the source will never take the positions, so that no stop waits for it.
    pub fn give_up_acknowledging(&mut self) {
        self.acknowledging = None;
        self.unacknowledged.clear();
    }
}

/// How it decides.
impl Ledger {
    fn queue(&mut self, change: Change, since: Duration) {
        let deadline = since + self.policy.drain_timeout;
        self.changes.push_back(QueuedChange { change, deadline });
        let can_commit = matches!(self.state, State::Ready | State::Committing(_));
        if self.policy.has_state && self.is_leaving() && can_commit && !self.owned.is_empty() {
            self.timers[0].add_work();
        }
    }

    fn next_change(&self) -> Option<&Change> {
        self.changes.front().map(|queued| &queued.change)
    }

    fn has_uncommitted_work(&self) -> bool {
        self.timers.iter().any(CommitTimer::has_work)
    }

    fn is_acknowledged(&self) -> bool {
        self.acknowledging.is_none() && self.unacknowledged.is_empty()
    }

    /// Has positions reach the source: in the next transaction if there are any, or else as an acknowledgement.
    fn tell_source(&mut self, unsaved: FeedPositions) {
        if unsaved.is_empty() {
            return;
        }
        match self.policy.first_transactional_sink() {
            Some(sink) => self.timers[sink].add_work(),
            None => self.unacknowledged.extend(unsaved),
        }
    }

    /// Answers the oldest change, if its time has come.
    fn answer_change(&mut self, now: Duration) {
        let Some(queued) = self.changes.front() else {
            return;
        };
        let is_late = now >= queued.deadline;
        let is_draining = matches!(self.state, State::Committing(_)) || self.has_uncommitted_work();
        let may_answer = match queued.change {
            // Its claim usually answers an assignment. But a change behind it must not wait for a stalled sink.
            Change::Assign(_) => self.changes.len() > 1 && !is_draining,
            // An acknowledgement that is still under way must not be sent under the next membership.
            Change::Lose(_) => self.acknowledging.is_none(),
            Change::Revoke(_) | Change::Stop => !is_draining && self.is_acknowledged(),
        };
        if !may_answer && !is_late {
            return;
        }

        let Some(QueuedChange { change, .. }) = self.changes.pop_front() else {
            return;
        };
        let is_unplanned = matches!(change, Change::Assign(_) | Change::Lose(_));
        if is_unplanned || is_draining || self.state == State::Claiming {
            self.abort(now);
        }
        let answer = match change {
            Change::Assign(partitions) => {
                // They are claimed with all others once the sinks are back.
                self.owned.extend(partitions.iter().cloned());
                Action::Assign(partitions, Vec::new())
            }
            Change::Revoke(partitions) | Change::Lose(partitions) => {
                for partition in &partitions {
                    self.owned.remove(partition);
                    self.unacknowledged.remove(partition);
                }
                Action::Unassign(partitions)
            }
            Change::Stop => Action::Exit {
                in_time: may_answer,
            },
        };
        self.actions.push_back(answer);
    }

    /// Orders a claim or a checkpoint, if the worker is free for one and one is needed.
    fn order_worker(&mut self, now: Duration) {
        let arriving = match self.next_change() {
            Some(Change::Assign(partitions)) => Some(partitions.clone()),
            _ => None,
        };
        match self.state {
            State::Failed { retry_at } => {
                let wants_to_read = self.changes.is_empty() && !self.owned.is_empty();
                if now >= retry_at && (wants_to_read || arriving.is_some()) {
                    let mut partitions = Vec::from_iter(self.owned.iter().cloned());
                    partitions.extend(arriving.unwrap_or_default());
                    self.order_claim(partitions);
                }
            }
            State::Ready if self.has_uncommitted_work() => self.order_checkpoint(now),
            State::Ready => {
                if self.is_acknowledged() || !self.policy.relies_on_acknowledgements() {
                    self.has_unsaved_start = false;
                }
                if let Some(partitions) = arriving {
                    self.order_claim(partitions);
                }
            }
            State::Claiming | State::Committing(_) => {}
        }
    }

    fn order_claim(&mut self, partitions: Vec<Partition>) {
        self.state = State::Claiming;
        self.actions.push_back(Action::Claim(partitions));
    }

    /// Has one sink commit, if any is due.
    fn order_checkpoint(&mut self, now: Duration) {
        for timer in &mut self.timers {
            timer.start(now);
        }
        let with_work = (0..self.timers.len()).filter(|&sink| self.timers[sink].has_work());
        let is_urgent = !self.changes.is_empty() || self.has_unsaved_start;
        let chosen = if is_urgent {
            // Transactions go last, so that they carry the positions of all other sinks.
            with_work.min_by_key(|&sink| self.policy.sinks[sink].is_transactional())
        } else {
            with_work
                .filter(|&sink| self.commit_at(sink) <= Some(now))
                .min_by_key(|&sink| self.commit_at(sink))
        };
        if let Some(sink) = chosen {
            self.timers[sink].reset();
            self.state = State::Committing(sink);
            self.actions.push_back(Action::Checkpoint(sink));
        }
    }

    /// When a sink is to commit, if it has work.
    fn commit_at(&self, sink: SinkIndex) -> Option<Duration> {
        let deadline = self.timers[sink].deadline()?;
        match self.policy.commit_after_silence {
            Some(silence) => Some(deadline.min(self.read_at + silence)),
            None => Some(deadline),
        }
    }

    fn order_acknowledgement(&mut self, now: Duration) {
        let is_free = self.acknowledging.is_none() && now >= self.acknowledge_at;
        if is_free && !self.unacknowledged.is_empty() {
            let positions = self.unacknowledged.clone();
            self.acknowledging = Some(positions.clone());
            self.actions.push_back(Action::Acknowledge(positions));
        }
    }

    /// Drops all uncommitted work, and starts a new epoch.
    fn abort(&mut self, retry_at: Duration) {
        self.epoch += 1;
        self.state = State::Failed { retry_at };
        for timer in &mut self.timers {
            timer.drop_work();
        }
        self.actions.push_back(Action::Abort);
    }
}
