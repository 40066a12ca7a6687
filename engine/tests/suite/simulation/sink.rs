//! A fake sink of any kind of guarantee, and a fake store of rejects.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use geosluice::runtime::events::{Events, KeptLineage, Refusals};
use geosluice::runtime::position::{Partition, Positions};
use geosluice::runtime::rejects::{RejectRecord, RejectStore};
use geosluice::runtime::sink::{
    Checkpoint, Commit, LateRefusals, PositionStore, Sink, SinkIndex, Stream,
};
use geosluice::{Error, Result};
use geosluice_parse::{Cause, Fault};

use super::state::Alert;
use super::world::{Fate, SharedWorld, World, fate};

pub fn ids<'a>(events: &'a Events) -> &'a [i64] {
    events
        .columns()
        .column(0)
        .as_primitive::<Int64Type>()
        .values()
}

pub fn partition_of(events: &Events, row: usize) -> (Partition, i64) {
    events.envelope(row).place().unwrap()
}

pub struct FakeSink {
    world: SharedWorld,
    index: SinkIndex,
    /// The fault that the checks must catch: it commits its positions without its rows.
    loses_rows: bool,
    written: Vec<Row>,
    alerts: Vec<(Partition, Alert)>,
}

struct Row {
    partition: Partition,
    id: i64,
    /// Its batch, and its index there.
    lineage: (Arc<KeptLineage>, usize),
}

fn fault() -> Fault {
    Fault::new(Cause::Sink, "it is refused")
}

impl FakeSink {
    pub fn new(world: &SharedWorld, index: SinkIndex, loses_rows: bool) -> Self {
        Self {
            world: Arc::clone(world),
            index,
            loses_rows,
            written: Vec::new(),
            alerts: Vec::new(),
        }
    }

    /// As a table finds the rows that break a constraint only when it is to store them.
    fn refuse_late(&mut self) -> Vec<LateRefusals> {
        let is_refused = |row: &mut Row| fate(row.id, self.index) == Fate::RefusedAtCommit;
        let mut batches: Vec<LateRefusals> = Vec::new();
        for row in self.written.extract_if(.., is_refused) {
            let (lineage, index) = row.lineage;
            match batches.last_mut() {
                Some(last) if Arc::ptr_eq(&last.lineage, &lineage) => {
                    last.rows.push((index, fault()))
                }
                _ => batches.push(LateRefusals {
                    lineage,
                    rows: vec![(index, fault())],
                }),
            }
        }
        batches
    }

    /// Returns whether the positions were still this lane's to move.
    fn move_positions(&self, world: &mut World, checkpoint: &Checkpoint) -> bool {
        let destination = &mut world.destinations[self.index];
        match destination.store {
            PositionStore::Source => true,
            PositionStore::Transaction => {
                let member = checkpoint
                    .membership
                    .as_ref()
                    .unwrap()
                    .downcast_ref()
                    .unwrap();
                world.commit_to_group(*member, &checkpoint.source_positions)
            }
            PositionStore::Sink => {
                let stored = &mut destination.stored;
                let mut updates = checkpoint.updates.iter();
                if updates.any(|update| {
                    stored.get(&update.partition).map(|own| own.mark()) != update.from
                }) {
                    return false;
                }
                for update in &checkpoint.updates {
                    stored.insert(update.partition.clone(), update.to.clone());
                }
                true
            }
        }
    }
}

impl Sink for FakeSink {
    fn claim(&mut self) -> Result<Positions> {
        let world = self.world.lock().unwrap();
        world.may_fail()?;
        Ok(world.destinations[self.index].stored.clone())
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        self.world.lock().unwrap().may_fail()?;
        if self.world.lock().unwrap().destinations[self.index].stream == Stream::Alerts {
            for row in 0..events.len() {
                let value = |index| {
                    events
                        .columns()
                        .column(index)
                        .as_primitive::<Int64Type>()
                        .value(row)
                };
                self.alerts
                    .push((partition_of(events, row).0, std::array::from_fn(value)));
            }
            return Ok(Refusals::new());
        }
        let lineage = events.keep_lineage();
        for (row, &id) in ids(events).iter().enumerate() {
            if fate(id, self.index) != Fate::RefusedAtWrite {
                let (partition, _) = partition_of(events, row);
                let lineage = (Arc::clone(&lineage), row);
                self.written.push(Row {
                    partition,
                    id,
                    lineage,
                });
            }
        }
        self.refusals(events)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        let rows = ids(events).iter().enumerate();
        let refused = rows.filter(|&(_, &id)| fate(id, self.index) == Fate::RefusedAtWrite);
        Ok(refused.map(|(row, _)| (row, fault())).collect())
    }

    /// A commit that is reported as failed may have happened all the same.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        let refused = self.refuse_late();
        if !refused.is_empty() {
            return Ok(Commit::Refused(refused));
        }
        let world = Arc::clone(&self.world);
        let world = &mut *world.lock().unwrap();
        if world.is_faulty && world.rng.bool() {
            world.may_fail()?;
        }
        if !self.move_positions(world, checkpoint) {
            return Err(Error::fenced());
        }
        for row in self.written.drain(..) {
            if !self.loses_rows {
                let rows = world.destinations[self.index].rows.entry(row.partition);
                rows.or_default().push(row.id);
            }
        }
        for (partition, alert) in self.alerts.drain(..) {
            let alerts = world.destinations[self.index].alerts.entry(partition);
            alerts.or_default().push(alert);
        }
        world.may_fail()?;
        Ok(Commit::Done)
    }

    fn abort(&mut self) {
        self.written.clear();
        self.alerts.clear();
    }
}

pub struct FakeRejects {
    world: SharedWorld,
    /// A kill loses these.
    unsynced: Vec<(i64, Option<SinkIndex>)>,
}

impl FakeRejects {
    pub fn new(world: &SharedWorld) -> Self {
        Self {
            world: Arc::clone(world),
            unsynced: Vec::new(),
        }
    }
}

impl RejectStore for FakeRejects {
    /// The id is read from the original bytes, so a reject with those of another record fails the checks.
    fn write(&mut self, reject: &RejectRecord) -> Result<()> {
        let id = reject
            .raw
            .as_ref()
            .unwrap()
            .trim_end_matches('?')
            .parse()
            .unwrap();
        let sink = reject.sink.as_ref().map(|name| name.parse().unwrap());
        self.unsynced.push((id, sink));
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.world
            .lock()
            .unwrap()
            .rejects
            .extend(self.unsynced.drain(..));
        Ok(())
    }
}
