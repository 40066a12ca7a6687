//! One lane's tracks of one step. It shows the step each event that may change a track, and keeps all others away.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Schema, SchemaRef};
use geosluice_parse::schema;

use super::alerts::{AlertBuilder, Raiser, alert_schema};
use super::columns::{DAY_MICROS, EventColumns, Layout, Needs};
use super::fix::{Fix, Stamp};
use super::rule::Rule;
use super::table::{Slot, Table, Track};
use super::timing::Timing;
use super::{cells, snapshot};
use crate::encode::{Column, json};
use crate::error::{Error, Result};
use crate::observe::metrics::{TrackCounts, Untracked};
use crate::runtime::events::Events;
use crate::runtime::position::Partition;
use crate::runtime::state::{DAMAGED, Scope, Stateful, StepTable};
use crate::steps::settings::StepContext;
use crate::steps::tracking::{Observation, Tracking, Watch};
use crate::support::prefetch::prefetch;

/// Stands for the slot of an event that has no track.
const NO_SLOT: Slot = Slot::MAX;
/// How many rows ahead a track is fetched from memory.
const LOOKAHEAD: usize = 16;

pub struct Tracker<R: Rule> {
    timing: Timing<R>,
    name: String,
    key: String,
    layout: Layout,
    track_id: FieldRef,
    /// The names and types of the alerts' fields, by which a snapshot tells whether its own are the same.
    alert_fields: String,
    raises_alerts: bool,
    alerts: AlertBuilder,
    tracking: Tracking,
    counts: Arc<TrackCounts>,
    /// How many tracks of this lane `counts` has been told of.
    counted_tracks: usize,
    watch: Arc<Watch>,
    tables: BTreeMap<Partition, Table<R::State>>,
    scope: Scope,
    is_on_trial: bool,
    /// For each row of the batch: the hash of its track's id, and the slot that the track most likely has.
    guesses: Vec<(u64, Slot)>,
    observations: Vec<Observation>,
}

impl<R: Rule> Tracker<R> {
    /// `events` are the columns that the alerts may show.
    pub fn new(rule: R, context: &StepContext, events: &Schema, needs: Needs) -> Result<Self> {
        let layout = Layout::new(context, events, needs)?;
        let track_id = Arc::clone(layout.track_id(events));
        let fields = layout.alert_fields(events);
        let geometry = layout.geometry(events).map(AsRef::as_ref);
        let tracking = context.tracking;
        Ok(Self {
            timing: Timing {
                rule,
                forget: tracking.forget.millis(),
            },
            name: context.name.to_owned(),
            key: format!(
                "{} {} by {}",
                R::TYPE,
                context.name,
                schema::kind(&track_id)
            ),
            alert_fields: cells::describe(&fields),
            raises_alerts: needs.alerts,
            alerts: AlertBuilder::new(context.name, alert_schema(&track_id, geometry, &fields)),
            layout,
            track_id,
            tracking: tracking.clone(),
            counts: tracking
                .counts
                .of_step(&context.decoding.context.name, context.name),
            counted_tracks: 0,
            watch: tracking.watch(context.name),
            tables: BTreeMap::new(),
            scope: Scope::for_replay(),
            is_on_trial: false,
            guesses: Vec::new(),
            observations: Vec::new(),
        })
    }

    /// The version of the step's table that holds for the next batch. With none, the newest does.
    pub fn table_in_effect(&self) -> Option<Arc<dyn StepTable>> {
        self.scope.table.clone()
    }

    pub fn columns(&self, events: &RecordBatch) -> EventColumns {
        self.layout.columns(events)
    }

    /// Calls `take` with each event that may change its track, in order, and adds the alerts to `events`.
    ///
    /// A row for which `is_of_use` is false changes nothing, as if it had not come.
    #[inline]
    pub fn for_each_fix(
        &mut self,
        events: &mut Events,
        columns: &EventColumns,
        is_of_use: impl Fn(usize) -> bool,
        mut take: impl FnMut(&R, Fix, &mut R::State, &mut Raiser),
    ) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut untracked = [0; Untracked::ALL.len()];
        let Some(partition) = self.scope.partition.clone() else {
            self.counts
                .add_untracked(Untracked::Late, events.len() as u64);
            return Ok(());
        };
        let mut table = self.take_table(&partition);
        self.guess_slots(&table, columns, events.len());
        let ceiling = self.scope.ceiling;
        let watched_max = self.watch.threshold();
        for row in 0..events.len() {
            if let Some(&(_, slot)) = self.guesses.get(row + LOOKAHEAD)
                && slot != NO_SLOT
            {
                let track = table.get(slot);
                prefetch(&track.key);
                prefetch(&track.state);
                prefetch(&track.is_vacant);
            }
            let timestamp = events
                .envelope(row)
                .timestamp()
                .filter(|&time| time <= ceiling);
            if let Some(timestamp) = timestamp {
                table.clock.advance(timestamp);
                if table.timers.is_due(table.clock.now) {
                    self.timing.expire(&mut table, &mut self.alerts, row);
                }
            }
            let Some((track_id, time)) = columns.track_id(row).zip(columns.time(row)) else {
                untracked[Untracked::Incomplete as usize] += 1;
                continue;
            };
            if time > timestamp.unwrap_or(ceiling) * 1000 + DAY_MICROS {
                untracked[Untracked::Future as usize] += 1;
                continue;
            }
            if !is_of_use(row) {
                continue;
            }
            let (hash, mut slot) = self.guesses[row];
            if slot == NO_SLOT || !table.get(slot).key.is(track_id) {
                slot = table.slot_of(track_id, hash);
            }
            let track = table.get(slot);
            let previous = Some(track.last()).filter(|_| !track.is_vacant);
            let repeat = match previous {
                Some(previous) if time < previous.time => {
                    untracked[Untracked::Late as usize] += 1;
                    continue;
                }
                Some(previous) if time == previous.time => previous.repeat.wrapping_add(1),
                _ => 0,
            };

            let now = table.clock.now;
            let track = table.change(slot);
            track.is_vacant = false;
            track.time = time;
            track.repeat = repeat;
            track.seen_at = now;
            let fix = Fix {
                row,
                stamp: Stamp { time, repeat },
                previous,
            };
            let mut alerts = Raiser {
                builder: &mut self.alerts,
                track_id,
                row,
            };
            take(&self.timing.rule, fix, &mut track.state, &mut alerts);
            let deadline = self.timing.deadline(track);
            table.timers.set(slot as usize, deadline);
            if hash <= watched_max {
                let timestamp = timestamp.unwrap_or(ceiling);
                self.observations.push(Observation {
                    row,
                    hash,
                    time,
                    timestamp,
                });
            }
        }
        table.sweep();
        self.tables.insert(partition.clone(), table);
        self.end_batch(events, columns, &partition, untracked)
    }

    fn take_table(&mut self, partition: &Partition) -> Table<R::State> {
        self.tables.remove(partition).unwrap_or_else(|| {
            let mut table = Table::new(self.tracking.hasher.clone());
            if self.is_on_trial {
                table.begin_trial();
            }
            table
        })
    }

    /// This is a pass of its own, so that its waits for memory overlap, and so that tracks can be fetched ahead.
    fn guess_slots(&mut self, table: &Table<R::State>, columns: &EventColumns, rows: usize) {
        self.guesses.clear();
        self.guesses.extend((0..rows).map(|row| {
            let hash = table.hash(columns.track_id(row).unwrap_or_default());
            (hash, table.guess_slot(hash).unwrap_or(NO_SLOT))
        }));
    }

    fn end_batch(
        &mut self,
        events: &mut Events,
        columns: &EventColumns,
        partition: &Partition,
        untracked: [u64; Untracked::ALL.len()],
    ) -> Result<()> {
        for (alerts, rows) in self.alerts.finish() {
            events.raise(alerts, &rows);
        }
        let mut alternating = None;
        if !self.is_on_trial && events.envelope(0).partition().is_some() {
            alternating = self.watch.observe(partition, &self.observations);
        }
        self.observations.clear();
        if let Some((row, other)) = alternating {
            return Err(self.not_keyed(columns.track_id(row), partition, &other));
        }
        if self.is_on_trial {
            return Ok(());
        }
        if !self.scope.is_repeat {
            for reason in Untracked::ALL {
                self.counts
                    .add_untracked(reason, untracked[reason as usize]);
            }
        }
        self.count_tracks();
        if self.counts.tracks() > self.tracking.limit {
            return Err(Error::Failed(format!(
                "the step `{}` has more than {} tracks; check that `{}` identifies a track and \
                 not a single message, and if it does, raise tracks.limit or lower tracks.forget",
                self.name,
                self.tracking.limit,
                self.track_id.name()
            )));
        }
        Ok(())
    }

    fn count_tracks(&mut self) {
        let tracks = self.tables.values().map(Table::len).sum();
        self.counts.replace_tracks(self.counted_tracks, tracks);
        self.counted_tracks = tracks;
    }

    fn not_keyed(&self, track_id: Option<&[u8]>, one: &Partition, other: &Partition) -> Error {
        let column = cells::to_column(self.track_id.data_type(), &[track_id]);
        let mut id = Vec::new();
        json::text(&Column::new(&self.track_id, &column), 0, &mut id);
        let key = format!("`{}`", self.track_id.name().replace('`', "``"));
        Error::Failed(format!(
            "the topic is not keyed by track: {:.100?} alternates between {one} and {other}, \
             but the step `{}` needs each track in one partition. Have the producer use {key} \
             as the message key, and seek past the messages that were sent without it. Or \
             re-key the topic with the feed below. That feed does not copy a backlog in time \
             order, so some of those events will count as late. Start this feed, and read from \
             the topic that it writes:\n\n{}{}\n",
            String::from_utf8_lossy(&id),
            self.name,
            self.tracking.rekeying_feed,
            serde_json::Value::from(&*key),
        ))
    }
}

impl<R: Rule> Drop for Tracker<R> {
    fn drop(&mut self) {
        self.counts.replace_tracks(self.counted_tracks, 0);
    }
}

impl<R: Rule> Stateful for Tracker<R> {
    fn key(&self) -> &str {
        &self.key
    }

    fn alert_schema(&self) -> Option<&SchemaRef> {
        Some(self.alerts.schema()).filter(|_| self.raises_alerts)
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        self.timing.rule.newest_table()
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        self.timing.rule.read_table(bytes)
    }

    fn set_scope(&mut self, scope: Scope) {
        self.scope = scope;
    }

    fn is_due(&self, partition: &Partition, now: i64) -> bool {
        self.tables.get(partition).is_some_and(|table| {
            let mut clock = table.clock;
            clock.advance(now);
            // A paused clock needs a tick to go on.
            table.clock.origin.is_none() || table.timers.is_due(clock.now)
        })
    }

    fn tick(&mut self, partition: &Partition, now: i64) -> Vec<RecordBatch> {
        let mut table = self.take_table(partition);
        table.clock.advance(now);
        self.timing.expire(&mut table, &mut self.alerts, 0);
        table.sweep();
        self.tables.insert(partition.clone(), table);
        self.count_tracks();
        self.alerts
            .finish()
            .into_iter()
            .map(|(alerts, _)| alerts)
            .collect()
    }

    fn pause_clock(&mut self, partition: &Partition) {
        if let Some(table) = self.tables.get_mut(partition) {
            table.clock.origin = None;
        }
    }

    fn save(
        &mut self,
        partition: &Partition,
        is_full: bool,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match self.tables.get_mut(partition) {
            Some(table) => snapshot::save(table, &self.alert_fields, is_full, take),
            None => Ok(()),
        }
    }

    fn load(&mut self, partition: &Partition, piece: &[u8]) -> Result<()> {
        let mut table = self.take_table(partition);
        let adopt = |track: &mut Track<R::State>| {
            self.timing.rule.adopt(&mut track.state);
            self.timing.deadline(track)
        };
        let loaded = snapshot::load(&mut table, &self.alert_fields, piece, adopt);
        self.tables.insert(partition.clone(), table);
        self.count_tracks();
        loaded.ok_or_else(|| Error::Failed(DAMAGED.into()))
    }

    fn release(&mut self, partition: &Partition) {
        self.tables.remove(partition);
        self.count_tracks();
    }

    fn begin_trial(&mut self) {
        self.is_on_trial = true;
        self.tables.values_mut().for_each(Table::begin_trial);
    }

    fn end_trial(&mut self) {
        self.is_on_trial = false;
        for table in self.tables.values_mut() {
            table.end_trial(|track| self.timing.deadline(track));
        }
    }
}
