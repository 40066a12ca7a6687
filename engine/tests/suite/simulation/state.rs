//! A fake step with state, a timer and a table, and a fake store for its logs.
//!
//! Each of the step's alerts has a number, and a digest of all that has led to it. So a sink shows whether it has lost
//! or repeated one, and whether two owners have seen different histories.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use geosluice::runtime::alerts::AlertLayout;
use geosluice::runtime::events::Events;
use geosluice::runtime::position::Partition;
use geosluice::runtime::state::{LogUpdate, Scope, StateStore, Stateful, StepTable, StoredLog};
use geosluice::runtime::step::{Applied, Step};
use geosluice::{Error, Result};
use serde::{Deserialize, Serialize};

use super::sink::partition_of;
use super::world::{Fate, SharedWorld, fate};

/// Stands for the offset in an alert that a tick has raised.
pub const SILENCE: i64 = -1;

/// Its number, the digests before and after it, and the offset of its record.
pub type Alert = [i64; 4];

pub fn alert_layout() -> AlertLayout {
    let fields = ["number", "before", "after", "offset"];
    let fields = fields.map(|name| Field::new(name, DataType::Int64, true));
    AlertLayout {
        schema: Arc::new(Schema::new(fields.to_vec())),
        to_text: |_, _| Vec::new(),
    }
}

fn to_batch(alerts: &[Alert]) -> RecordBatch {
    let column = |index: usize| {
        let values = alerts.iter().map(|alert| alert[index]);
        Arc::new(Int64Array::from_iter_values(values)) as ArrayRef
    };
    RecordBatch::try_new(alert_layout().schema, (0..4).map(column).collect()).unwrap()
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Memory {
    events: usize,
    alerts: i64,
    digest: i64,
    /// Whether a tick is to raise an alert, as it does once after each event.
    is_armed: bool,
    /// How many snapshots there have been since the last full one.
    changes: usize,
}

impl Memory {
    fn raise(&mut self, offset: i64, cause: impl Hash) -> Alert {
        let mut hasher = DefaultHasher::new();
        (self.digest, offset, cause).hash(&mut hasher);
        let alert = [self.alerts, self.digest, hasher.finish() as i64, offset];
        self.alerts += 1;
        self.digest = alert[2];
        alert
    }
}

struct Version(String);

impl StepTable for Version {
    fn digest(&self) -> &str {
        &self.0
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.clone().into()
    }
}

/// Raises an alert for each event, and one for the silence after it.
pub struct Chain {
    schema: SchemaRef,
    world: SharedWorld,
    /// Whether it fails the test if it misses an event or sees one twice.
    checks_count: bool,
    memories: BTreeMap<Partition, Memory>,
    scope: Scope,
}

impl Chain {
    pub fn new(world: &SharedWorld, schema: &SchemaRef, checks_count: bool) -> Self {
        Self {
            schema: Arc::clone(schema),
            world: Arc::clone(world),
            checks_count,
            memories: BTreeMap::new(),
            scope: Scope::for_replay(),
        }
    }
}

impl Step for Chain {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let world = self.world.lock().unwrap();
        let mut alerts = Vec::new();
        for row in 0..events.len() {
            let (partition, offset) = partition_of(events, row);
            let Some(home) = &self.scope.partition else {
                assert!(!self.checks_count, "the step has not begun");
                return Ok(Applied::Done);
            };
            assert_eq!(*home, partition);
            let earlier = world.logs[&partition].ids_before(offset);
            let readable = earlier.filter(|&id| fate(id, 0) != Fate::Unreadable);
            let memory = self.memories.entry(partition).or_default();
            assert!(!self.checks_count || memory.events == readable.count());
            memory.events += 1;
            memory.is_armed = true;
            let table = self.scope.table.as_ref().unwrap().digest();
            alerts.push(memory.raise(offset, (table, self.scope.ceiling)));
        }
        events.raise(to_batch(&alerts), &Vec::from_iter(0..alerts.len() as u32));
        Ok(Applied::Done)
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        Some(self)
    }
}

impl Stateful for Chain {
    fn key(&self) -> &str {
        "chain"
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        let version = self.world.lock().unwrap().now / 7000;
        Some(Arc::new(Version(version.to_string())))
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        Ok(Some(Arc::new(Version(
            String::from_utf8(bytes.into()).unwrap(),
        ))))
    }

    fn set_scope(&mut self, scope: Scope) {
        self.scope = scope;
    }

    fn is_due(&self, partition: &Partition, _: i64) -> bool {
        self.memories
            .get(partition)
            .is_some_and(|memory| memory.is_armed)
    }

    fn tick(&mut self, partition: &Partition, now: i64) -> Vec<RecordBatch> {
        let memory = self.memories.entry(partition.clone()).or_default();
        if !std::mem::take(&mut memory.is_armed) {
            return Vec::new();
        }
        vec![to_batch(&[memory.raise(SILENCE, now)])]
    }

    /// The padding makes the log grow, so that it gets full snapshots and drops old entries.
    fn save(
        &mut self,
        partition: &Partition,
        is_full: bool,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let memory = self.memories.entry(partition.clone()).or_default();
        memory.changes = if is_full { 0 } else { memory.changes + 1 };
        let mut piece = serde_json::to_vec(memory).unwrap();
        if memory.digest % 2 == 0 {
            let mut padding = vec![0; 9000];
            fastrand::Rng::with_seed(1).fill(&mut padding);
            piece.extend(padding);
        }
        take(&piece)
    }

    fn load(&mut self, partition: &Partition, piece: &[u8]) -> Result<()> {
        let memory = Memory::deserialize(&mut serde_json::Deserializer::from_slice(piece)).unwrap();
        // The log's first snapshot is from before the step has begun, and has no piece.
        let expected = self
            .memories
            .get(partition)
            .map_or(memory.changes.min(1), |earlier| earlier.changes + 1);
        assert_eq!(
            memory.changes, expected,
            "a snapshot is missing or out of order"
        );
        self.memories.insert(partition.clone(), memory);
        Ok(())
    }

    fn release(&mut self, partition: &Partition) {
        self.memories.remove(partition);
    }
}

/// One partition's log, with the number of its latest claim and of the claim that has written it.
#[derive(Default)]
pub struct SharedLog {
    latest_claim: u64,
    writer: u64,
    log: Option<StoredLog>,
}

/// It behaves as the state topic does: a former owner's sync fails, yet counts until the new owner has synced.
pub struct FakeStore {
    world: SharedWorld,
    /// This lane's claim of each log, and the log as this lane has it.
    logs: BTreeMap<Partition, (u64, StoredLog)>,
}

impl FakeStore {
    pub fn new(world: &SharedWorld) -> Self {
        Self {
            world: Arc::clone(world),
            logs: BTreeMap::new(),
        }
    }
}

impl StateStore for FakeStore {
    fn fence(&mut self, partitions: &[Partition]) -> Result<()> {
        let mut world = self.world.lock().unwrap();
        world.may_fail()?;
        for partition in partitions {
            let shared = world.state_logs.entry(partition.clone()).or_default();
            shared.latest_claim += 1;
            let own = (shared.latest_claim, StoredLog::default());
            self.logs.insert(partition.clone(), own);
        }
        Ok(())
    }

    fn read(&mut self, partition: &Partition) -> Result<Option<StoredLog>> {
        let log = self.world.lock().unwrap().state_logs[partition].log.clone();
        self.logs.get_mut(partition).unwrap().1 = log.clone().unwrap_or_default();
        Ok(log)
    }

    fn append(&mut self, partition: &Partition, entry: &[u8]) -> Result<()> {
        self.logs
            .get_mut(partition)
            .unwrap()
            .1
            .entries
            .push(entry.into());
        Ok(())
    }

    /// A sync that is reported as failed may have happened all the same, for some logs.
    fn sync(&mut self, updates: &[LogUpdate]) -> Result<()> {
        let world = &mut *self.world.lock().unwrap();
        let mut outcome = Ok(());
        for update in updates {
            if world.is_faulty && world.rng.u8(..4) == 0 {
                return world.may_fail();
            }
            let (claim, log) = self.logs.get_mut(&update.partition).unwrap();
            log.head.clone_from(&update.head);
            log.entries.drain(..update.dropped);
            world.dropped_entries += update.dropped;
            let shared = world.state_logs.get_mut(&update.partition).unwrap();
            if *claim >= shared.writer {
                shared.writer = *claim;
                shared.log = Some(log.clone());
            }
            if *claim < shared.latest_claim {
                outcome = Err(Error::fenced());
            }
        }
        outcome
    }
}

/// A sink's alerts must form one chain. With `may_repeat`, it may go back to an earlier link.
pub fn check_chain(alerts: &[Alert], may_repeat: bool) -> Result<Vec<Alert>, String> {
    let mut chain: Vec<Alert> = Vec::new();
    for alert in alerts {
        let [number, before, ..] = *alert;
        if may_repeat && chain.get(number as usize) == Some(alert) {
            continue;
        }
        let last_digest = chain.last().map_or(0, |last| last[2]);
        if number != chain.len() as i64 || before != last_digest {
            return Err(format!(
                "the alert {alert:?} does not follow {:?}",
                chain.last()
            ));
        }
        chain.push(*alert);
    }
    Ok(chain)
}
