//! Adds inputs and snapshots to one partition's log, and knows which of its entries can go.
//!
//! A snapshot holds the changes since the one before. Once the log has grown by as much as its last full snapshot,
//! the next is full again. So what is written stays in proportion to what changes, and the log to the state.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use super::entry::{Entry, Head, Snapshot};
use super::history::{History, InEffect, Input, Placed, SharedTable, digest};
use super::stateful::Stateful;
use super::store::{LogUpdate, StateStore};
use crate::error::Result;
use crate::runtime::position::{Mark, Partition};

/// A log may always grow by this much before a full snapshot.
const GROWTH_MIN: usize = 16 << 10;
/// What a store takes for an entry beside its bytes.
const ENTRY_OVERHEAD: usize = 100;

/// A store, for one round of appends. The logs of a lane mostly get the same tables, which are then compressed once.
pub struct Appender<'a> {
    store: &'a mut dyn StateStore,
    /// The entry of each table, by its digest.
    tables: BTreeMap<String, Rc<Vec<u8>>>,
}

impl<'a> Appender<'a> {
    pub fn new(store: &'a mut dyn StateStore) -> Self {
        Self {
            store,
            tables: BTreeMap::new(),
        }
    }
}

pub struct LogWriter {
    pub partition: Partition,
    pub head: Head,
    /// The head that this writer has synced, unless entries have been added since.
    synced_head: Option<Head>,
    /// How many entries the log has.
    pub len: usize,
    /// The full snapshots whose predecessors are still there, each with the index of its first entry.
    pub full_snapshots: VecDeque<(Mark, usize)>,
    /// The snapshot that the steps' changes are counted from. With none, the next must be full.
    pub parent: Option<u64>,
    pub next_number: u64,
    /// The size of the last full snapshot, and of all entries after it.
    pub full_bytes: usize,
    pub later_bytes: usize,
    /// The steps whose table is counted in `full_bytes`.
    pub steps_with_tables: BTreeSet<String>,
}

pub fn stored_size(entry: &[u8]) -> usize {
    entry.len() + ENTRY_OVERHEAD
}

impl LogWriter {
    /// For a log that has `len` entries.
    pub fn new(partition: Partition, head: Head, len: usize) -> Self {
        Self {
            partition,
            head,
            synced_head: None,
            len,
            full_snapshots: VecDeque::new(),
            parent: None,
            next_number: 0,
            full_bytes: 0,
            later_bytes: 0,
            steps_with_tables: BTreeSet::new(),
        }
    }

    fn append(&mut self, appender: &mut Appender, entry: &[u8]) -> Result<()> {
        self.len += 1;
        self.later_bytes += stored_size(entry);
        self.synced_head = None;
        appender.store.append(&self.partition, entry)
    }

    /// Returns the table's digest.
    fn append_table(
        &mut self,
        appender: &mut Appender,
        table: &Option<SharedTable>,
    ) -> Result<Option<String>> {
        let Some(table) = table else {
            return Ok(None);
        };
        let digest = table.digest().to_owned();
        let entry = appender.tables.entry(digest.clone()).or_insert_with(|| {
            let digest = digest.clone();
            Rc::new(Entry::Table { digest }.to_bytes(&table.to_bytes()))
        });
        let entry = Rc::clone(entry);
        self.append(appender, &entry)?;
        Ok(Some(digest))
    }

    pub fn log_inputs(&mut self, appender: &mut Appender, history: &mut History) -> Result<()> {
        if history.unlogged.is_empty() {
            return Ok(());
        }
        let mut inputs = Vec::new();
        for Placed { offset, input } in history.unlogged.drain(..) {
            let input = match input {
                Input::Tick(time) => Input::Tick(time),
                Input::Ceiling(time) => Input::Ceiling(time),
                Input::Pause => Input::Pause,
                Input::Step(key, table) => {
                    let bytes_before = self.later_bytes;
                    let digest = self.append_table(appender, &table)?;
                    // A full snapshot would have a step's first table too, so that is no reason to write one.
                    if self.steps_with_tables.insert(key.clone()) {
                        self.full_bytes += self.later_bytes - bytes_before;
                        self.later_bytes = bytes_before;
                    }
                    Input::Step(key, digest)
                }
            };
            inputs.push(Placed { offset, input });
        }
        self.append(appender, &Entry::Inputs { inputs }.to_bytes(&[]))
    }

    /// Saves the steps, which stand at `mark`. Every input must be logged and in effect.
    pub fn log_snapshot(
        &mut self,
        appender: &mut Appender,
        steps: &mut [&mut dyn Stateful],
        in_effect: &InEffect<SharedTable>,
        mark: Mark,
        is_start: bool,
    ) -> Result<()> {
        if self.later_bytes > self.full_bytes.max(GROWTH_MIN) {
            self.parent = None;
        }
        let is_full = self.parent.is_none();
        let first_entry = self.len;
        let bytes_before = self.later_bytes;
        let mut digests = BTreeMap::new();
        for step in steps {
            let key = step.key().to_owned();
            let Some(table) = in_effect.steps.get(&key) else {
                continue;
            };
            if is_full {
                self.append_table(appender, table)?;
            }
            let partition = self.partition.clone();
            step.save(&partition, is_full, &mut |piece| {
                self.append(
                    appender,
                    &Entry::Piece { step: key.clone() }.to_bytes(piece),
                )
            })?;
            digests.insert(key, digest(table).map(str::to_owned));
        }
        let snapshot = Snapshot {
            number: self.next_number,
            parent: self.parent,
            entries: self.len - first_entry,
            mark,
            is_start,
            in_effect: InEffect {
                ceiling: in_effect.ceiling,
                last_tick: in_effect.last_tick,
                steps: digests,
            },
        };
        self.append(appender, &Entry::Snapshot(snapshot).to_bytes(&[]))?;
        self.parent = Some(self.next_number);
        self.next_number += 1;
        if is_full {
            self.full_snapshots.push_back((mark, first_entry));
            self.full_bytes = self.later_bytes - bytes_before;
            self.later_bytes = 0;
        }
        if is_start {
            // Nobody will go back before a start, whatever the positions are.
            for (mark, _) in &mut self.full_snapshots {
                *mark = Mark::default();
            }
        }
        Ok(())
    }

    /// What to sync, if anything has changed. No restart will go back before `saved`.
    pub fn update(&mut self, saved: Mark) -> Option<LogUpdate> {
        let mut dropped = 0;
        while let Some(&(mark, first_entry)) = self.full_snapshots.front()
            && mark <= saved
        {
            dropped = first_entry;
            self.full_snapshots.pop_front();
        }
        self.len -= dropped;
        for (_, first_entry) in &mut self.full_snapshots {
            *first_entry -= dropped;
        }
        if dropped == 0 && self.synced_head.as_ref() == Some(&self.head) {
            return None;
        }
        self.synced_head = Some(self.head.clone());
        Some(LogUpdate {
            partition: self.partition.clone(),
            head: self.head.to_bytes(),
            dropped,
        })
    }
}
