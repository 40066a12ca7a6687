//! Fake steps: one that drops and adds rows, and one that has state.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use geosluice::Result;
use geosluice::runtime::events::Events;
use geosluice::runtime::position::Partition;
use geosluice::runtime::step::{Applied, Step, StepProgress};

use super::sink::{ids, partition_of};
use super::world::{Fate, SharedWorld, fate};

/// Drops some records and doubles others, as their fates say.
pub struct Reshape(pub SchemaRef);

impl Step for Reshape {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let is_kept = ids(events).iter().map(|&id| fate(id, 0) != Fate::Dropped);
        events.filter(is_kept.collect());
        let mut rows = Vec::new();
        for (row, &id) in (0..).zip(ids(events)) {
            rows.push(row);
            if id % 7 == 0 {
                rows.push(row);
            }
        }
        events.take(&rows);
        Ok(Applied::Done)
    }
}

/// Counts each partition's events, and fails the test if it misses one or sees one twice.
///
/// It saves its count at checkpoints, as a step that remembers tracks must.
pub struct Count {
    schema: SchemaRef,
    world: SharedWorld,
    partitions: BTreeMap<Partition, CountState>,
}

struct CountState {
    /// The offset that the state was restored for, with the count there.
    restored: (i64, i64),
    /// The offsets of the events since.
    offsets: Vec<i64>,
}

impl Count {
    pub fn new(world: &SharedWorld, schema: &SchemaRef) -> Self {
        Self {
            schema: Arc::clone(schema),
            world: Arc::clone(world),
            partitions: BTreeMap::new(),
        }
    }
}

impl Step for Count {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let world = self.world.lock().unwrap();
        for row in 0..events.len() {
            let (partition, offset) = partition_of(events, row);
            let state = self.partitions.get_mut(&partition).unwrap();
            let earlier = world.logs[&partition].ids_before(offset);
            let readable = earlier.filter(|&id| fate(id, 0) != Fate::Unreadable);
            assert_eq!(
                state.restored.1 + state.offsets.len() as i64,
                readable.count() as i64
            );
            state.offsets.push(offset);
        }
        Ok(Applied::Done)
    }

    fn restore(&mut self, partition: &Partition, lowest: i64) -> Result<i64> {
        let world = self.world.lock().unwrap();
        let saved = world.snapshots.get(partition).copied();
        // The group may lag behind a sink whose positions it keeps, and so behind the snapshot.
        let restored = saved
            .filter(|&(offset, _)| offset <= lowest)
            .unwrap_or((0, 0));
        let offsets = Vec::new();
        self.partitions
            .insert(partition.clone(), CountState { restored, offsets });
        Ok(restored.0)
    }

    fn checkpoint(&mut self, partitions: &[StepProgress]) -> Result<()> {
        let mut world = self.world.lock().unwrap();
        for progress in partitions {
            let state = &self.partitions[&progress.partition];
            let offset = progress.lowest.min(progress.read);
            let since = state.offsets.iter().filter(|&&seen| seen < offset).count();
            let snapshot = (offset, state.restored.1 + since as i64);
            world.snapshots.insert(progress.partition.clone(), snapshot);
        }
        Ok(())
    }

    fn release(&mut self, partition: &Partition) {
        self.partitions.remove(partition);
    }
}
