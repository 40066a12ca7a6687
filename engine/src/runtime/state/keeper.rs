//! Keeps one lane's steps, their inputs and their logs in step, for each partition that the lane has claimed.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;

use super::entry::sequence_of;
use super::history::{History, Input};
use super::start::{Scoping, Timeline, Wanted};
use super::stateful::{Scope, Stateful};
use super::store::StateStore;
use super::writer::Appender;
use crate::error::Result;
use crate::runtime::position::{Mark, Partition, Position};
use crate::runtime::progress::Claim;

/// The least time between two snapshots of a Kafka partition, in milliseconds. A new owner reads about this much again.
const SNAPSHOT_INTERVAL: u64 = 3000;

/// Gives the time in Unix milliseconds.
pub type WallClock = Box<dyn Fn() -> i64 + Send>;

/// What the reader knows at a checkpoint.
#[derive(Debug, Default)]
pub struct SnapshotHints {
    /// The lowest positions that the source has saved since the last checkpoint.
    pub saved: BTreeMap<Partition, Mark>,
    /// The lane is about to stop, or to give partitions up.
    pub is_draining: bool,
}

/// What one tick has raised.
pub struct TickAlerts {
    pub mark: Mark,
    pub batches: Vec<RecordBatch>,
}

/// Each method takes the lane's steps that have state.
pub struct Keeper {
    /// With none, the state lasts only as long as the process, as that of `parse` does.
    store: Option<Box<dyn StateStore>>,
    scoping: Scoping,
    clock: WallClock,
    /// Tells this run's offsets from those of another, in a [`Scoping::Session`].
    session: u64,
    /// The maps are keyed by the partition that the state belongs to.
    histories: BTreeMap<Partition, History>,
    before_trial: BTreeMap<Partition, History>,
    timelines: BTreeMap<Partition, Timeline>,
    /// See [`Wanted::doubted_horizon`].
    doubted_horizons: BTreeMap<Partition, i64>,
}

type Steps<'a, 'b> = &'a mut [&'b mut dyn Stateful];

impl Keeper {
    pub fn new(store: Option<Box<dyn StateStore>>, scoping: Scoping, clock: WallClock) -> Self {
        Self {
            store,
            scoping,
            clock,
            session: fastrand::u64(..),
            histories: BTreeMap::new(),
            before_trial: BTreeMap::new(),
            timelines: BTreeMap::new(),
            doubted_horizons: BTreeMap::new(),
        }
    }

    pub fn scoping(&self) -> Scoping {
        self.scoping
    }

    /// The partition that all state belongs to, unless the scoping is by partition.
    pub fn whole_feed() -> Partition {
        Partition::new("", 0)
    }

    /// The partition whose state the records of `partition` belong to.
    fn home(&self, partition: &Partition) -> Partition {
        match self.scoping {
            Scoping::Partition => partition.clone(),
            Scoping::Feed | Scoping::Session => Self::whole_feed(),
        }
    }

    /// Call this before the sinks' positions are read.
    pub fn fence(&mut self, partitions: &[Partition]) -> Result<()> {
        let mut homes: Vec<_> = partitions
            .iter()
            .map(|partition| self.home(partition))
            .collect();
        if self.scoping == Scoping::Feed {
            homes.retain(|home| !self.timelines.contains_key(home));
        }
        match &mut self.store {
            Some(store) if !homes.is_empty() => store.fence(&homes),
            _ => Ok(()),
        }
    }

    /// Gives the steps their state for a claimed partition, whose sinks stand at `lowest` or further.
    ///
    /// Returns where to read from, and what to tell the user if that is not the usual.
    pub fn start(
        &mut self,
        steps: Steps,
        claim: &Claim,
        lowest: &Position,
    ) -> Result<(Mark, Option<&'static str>)> {
        let partition = &claim.partition;
        let home = self.home(partition);
        let mut starts = claim.sinks.iter();
        let former_name =
            starts.find_map(|start| Some(&*start.forwarding.as_ref()?.partition.topic));
        // The files of a feed share one state. One that has nothing new must leave it as it is, but for a new name.
        let has_nothing_new = self.scoping == Scoping::Feed && claim.end == Some(lowest.next);
        if has_nothing_new && !self.is_last_file(former_name)? {
            return Ok((lowest.mark(), None));
        }
        let Some(store) = self.store.as_deref_mut() else {
            return Ok((lowest.mark(), None));
        };
        let sequence = match self.scoping {
            Scoping::Partition => lowest.topic_id.clone(),
            Scoping::Feed => partition.topic.to_string(),
            Scoping::Session => format!("{:016x}", self.session),
        };
        let mut wanted = Wanted {
            home: &home,
            partition,
            scoping: self.scoping,
            sequence,
            lowest: lowest.mark(),
            available: claim.available.clone(),
            former_sequence: former_name,
            doubted_horizon: self.doubted_horizons.entry(home.clone()).or_default(),
        };
        let earlier = self
            .timelines
            .remove(&home)
            .zip(self.histories.remove(&home));
        let mut started = match earlier.filter(|_| self.scoping == Scoping::Feed) {
            Some((timeline, history)) => {
                wanted.carry_over(store, steps, history, timeline.writer)?
            }
            None => wanted.load(store, steps)?,
        };
        started.timeline.snapshot_at = (self.clock)();
        let sinks = claim.sinks.iter().map(|start| start.position.mark());
        started.history.delivered_ticks = sinks.filter(|mark| mark.tick != 0).collect();
        let mark = started.timeline.snapshot_mark;
        self.histories.insert(home.clone(), started.history);
        self.timelines.insert(home, started.timeline);
        Ok((mark, started.warning))
    }

    /// Whether the file of this name is the one that has changed the state last.
    fn is_last_file(&mut self, name: Option<&str>) -> Result<bool> {
        let Some((name, store)) = name.zip(self.store.as_mut()) else {
            return Ok(false);
        };
        let home = Self::whole_feed();
        if let Some(timeline) = self.timelines.get(&home) {
            return Ok(timeline.writer.head.sequence == name);
        }
        let last = store.read(&home)?.and_then(|log| sequence_of(&log.head));
        Ok(last.as_deref() == Some(name))
    }

    /// Drops the state of a partition that the lane has given up, unless the next partition goes on with it.
    pub fn release(&mut self, steps: Steps, partition: &Partition) {
        if self.scoping == Scoping::Partition {
            self.forget(steps, partition);
        }
    }

    /// Drops all state, since the sinks have dropped what it led to.
    pub fn abort(&mut self, steps: Steps) {
        for home in Vec::from_iter(self.histories.keys().cloned()) {
            self.forget(steps, &home);
        }
    }

    fn forget(&mut self, steps: Steps, home: &Partition) {
        self.histories.remove(home);
        self.timelines.remove(home);
        for step in steps {
            step.release(home);
        }
        if let Some(store) = &mut self.store {
            store.release(home);
        }
    }

    /// Readies the steps for records of `partition` from `offset` on.
    ///
    /// Returns the alerts of the ticks that come before them, and the offset before which it must be called again.
    pub fn before_records(
        &mut self,
        steps: Steps,
        partition: &Partition,
        offset: i64,
    ) -> (Vec<TickAlerts>, i64) {
        let home = self.home(partition);
        let history = self.histories.entry(home.clone()).or_default();
        let mut ticks = take_effect(history, steps, &home, offset);
        if history.is_open_at(offset) {
            let tables = steps.iter().map(|step| (step.key(), step.newest_table()));
            history.catch_up(offset, (self.clock)(), tables);
            ticks.extend(take_effect(history, steps, &home, offset));
        }
        let timeline = self.timelines.get(&home);
        let is_repeat = timeline.is_some_and(|timeline| offset < timeline.writer.head.horizon);
        for step in steps {
            let table = history.in_effect.steps.get(step.key());
            step.set_scope(Scope {
                partition: table.map(|_| home.clone()),
                table: table.cloned().flatten(),
                ceiling: history.in_effect.ceiling,
                is_repeat,
            });
        }
        if timeline.is_none() {
            history.unlogged.clear();
        }
        (ticks, history.next_change(offset))
    }

    /// The time from now until the record at `next`, or until a tick, is not to count as silence.
    pub fn pause(&mut self, partition: &Partition, next: i64) {
        let home = self.home(partition);
        if let Some(history) = self.histories.get_mut(&home) {
            history.pause(next);
        }
    }

    /// Notes that a record at `offset` has been read. More of its message may follow, so no input may come before it.
    pub fn note_read(&mut self, partition: &Partition, offset: i64) {
        let home = self.home(partition);
        if let Some(history) = self.histories.get_mut(&home) {
            history.frontier = history.frontier.max(offset + 1);
        }
    }

    /// Every record before `next` has been read. With `silent_at`, there was no further one at that time.
    pub fn after_records(
        &mut self,
        steps: Steps,
        partition: &Partition,
        next: i64,
        silent_at: Option<i64>,
    ) -> Vec<TickAlerts> {
        let home = self.home(partition);
        let Some(history) = self.histories.get_mut(&home) else {
            return Vec::new();
        };
        history.frontier = history.frontier.max(next);
        let mut ticks = take_effect(history, steps, &home, next);
        if history.is_open_at(next) {
            history.add_delivered_ticks(next);
            ticks.extend(take_effect(history, steps, &home, next));
        }
        if let Some(now) = silent_at
            && history.is_open_at(next)
            && now > history.in_effect.last_tick
        {
            // An idle feed should write nothing, so a tick that raises nothing waits for the next record.
            history.silent_at = Some(now);
            if steps.iter().any(|step| step.is_due(&home, now)) {
                history.silent_at = None;
                history.add(next, Input::Tick(now));
                ticks.extend(take_effect(history, steps, &home, next));
            }
        }
        ticks
    }

    /// Logs all that the results so far depend on. `read` gives how far a partition has been read.
    pub fn before_commit(
        &mut self,
        steps: Steps,
        hints: &SnapshotHints,
        read: impl Fn(&Partition) -> Option<Mark>,
    ) -> Result<()> {
        let Some(store) = self.store.as_deref_mut() else {
            return Ok(());
        };
        let now = (self.clock)();
        let appender = &mut Appender::new(store);
        for (home, timeline) in &mut self.timelines {
            let Some(read) = read(&timeline.partition) else {
                continue;
            };
            if let Some(&saved) = hints.saved.get(&timeline.partition) {
                timeline.saved = saved;
            }
            let history = self.histories.get_mut(home).expect("it was started");
            timeline.has_new_inputs |= !history.unlogged.is_empty();
            let writer = &mut timeline.writer;
            writer.head.horizon = writer.head.horizon.max(read.next);
            writer.log_inputs(appender, history)?;

            let has_changed = timeline.has_new_inputs || read != timeline.snapshot_mark;
            // Only Kafka can always give records again. There, a snapshot is of no use until the sinks have passed it.
            let is_time = self.scoping != Scoping::Partition
                || hints.is_draining
                || (timeline.saved >= timeline.snapshot_mark
                    && now.abs_diff(timeline.snapshot_at) >= SNAPSHOT_INTERVAL);
            if has_changed && is_time && history.pending.is_empty() {
                writer.log_snapshot(appender, steps, &history.in_effect, read, false)?;
                timeline.snapshot_mark = read;
                timeline.snapshot_at = now;
                timeline.has_new_inputs = false;
            }
        }
        self.sync()
    }

    /// `lowest` gives how far all sinks have committed a partition. The next run has no other way to know it, if the
    /// source's positions do not last.
    pub fn after_commit(&mut self, lowest: impl Fn(&Partition) -> Option<Mark>) -> Result<()> {
        if self.scoping != Scoping::Session {
            return Ok(());
        }
        for timeline in self.timelines.values_mut() {
            timeline.writer.head.committed = lowest(&timeline.partition);
        }
        self.sync()
    }

    fn sync(&mut self) -> Result<()> {
        let timelines = self.timelines.values_mut();
        let updates: Vec<_> = timelines
            .filter_map(|timeline| timeline.writer.update(timeline.saved))
            .collect();
        match &mut self.store {
            Some(store) if !updates.is_empty() => store.sync(&updates),
            _ => Ok(()),
        }
    }

    /// All that happens until [`Self::end_trial`] is then taken back.
    pub fn begin_trial(&mut self, steps: Steps) {
        self.before_trial = self.histories.clone();
        for step in steps {
            step.begin_trial();
        }
    }

    pub fn end_trial(&mut self, steps: Steps) {
        self.histories = std::mem::take(&mut self.before_trial);
        for step in steps {
            step.end_trial();
        }
    }
}

/// Gives the steps the inputs that come before the record at `offset`.
fn take_effect(
    history: &mut History,
    steps: Steps,
    home: &Partition,
    offset: i64,
) -> Vec<TickAlerts> {
    let mut ticks = Vec::new();
    while let Some(placed) = history.next_before(offset) {
        let begun = steps
            .iter_mut()
            .filter(|step| history.in_effect.steps.contains_key(step.key()));
        match placed.input {
            Input::Tick(now) => {
                let batches: Vec<_> = begun.flat_map(|step| step.tick(home, now)).collect();
                let mark = Mark {
                    next: placed.offset,
                    tick: now,
                };
                if !batches.is_empty() {
                    ticks.push(TickAlerts { mark, batches });
                }
            }
            Input::Pause => begun.for_each(|step| step.pause_clock(home)),
            Input::Ceiling(_) | Input::Step(..) => {}
        }
    }
    ticks
}
