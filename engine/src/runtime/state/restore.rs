//! Finds in a stored log the snapshot to go on from, loads the steps from it, and gives the inputs that follow.

use std::collections::{BTreeMap, VecDeque};

use super::entry::{Entry, Head, Snapshot, damaged, unpack};
use super::history::{History, InEffect, Input, Placed, SharedTable, digest};
use super::stateful::Stateful;
use super::store::StoredLog;
use super::writer::{LogWriter, stored_size};
use crate::error::Result;
use crate::runtime::position::{Mark, Partition};

pub struct LogReader<'a> {
    pub head: Head,
    stored: &'a StoredLog,
    /// Each with its compressed bytes.
    entries: Vec<(Entry, &'a [u8])>,
    /// The snapshots whose parents are all there, by their numbers. Each has the index of its entry.
    snapshots: BTreeMap<u64, (Snapshot, usize)>,
    next_number: u64,
    /// The tables that have been made, by their digests.
    tables: BTreeMap<String, SharedTable>,
}

impl<'a> LogReader<'a> {
    pub fn new(stored: &'a StoredLog) -> Result<Self> {
        let mut reader = Self {
            head: Head::from_bytes(&stored.head)?,
            stored,
            entries: Vec::new(),
            snapshots: BTreeMap::new(),
            next_number: 0,
            tables: BTreeMap::new(),
        };
        for (index, bytes) in stored.entries.iter().enumerate() {
            let (entry, packed) = Entry::from_bytes(bytes)?;
            if let Entry::Snapshot(snapshot) = &entry {
                reader.next_number = snapshot.number + 1;
                let is_known =
                    |parent| parent < snapshot.number && reader.snapshots.contains_key(&parent);
                if snapshot.parent.is_none_or(is_known) && snapshot.entries <= index {
                    let found = (snapshot.clone(), index);
                    reader.snapshots.insert(snapshot.number, found);
                }
            }
            reader.entries.push((entry, packed));
        }
        if reader.snapshots.is_empty() {
            return Err(damaged());
        }
        Ok(reader)
    }

    /// The newest snapshot that is not past `mark`.
    pub fn find(&self, mark: Mark) -> Option<Snapshot> {
        for (snapshot, _) in self.snapshots.values().rev() {
            if snapshot.mark <= mark {
                return Some(snapshot.clone());
            }
            if snapshot.is_start {
                break;
            }
        }
        None
    }

    pub fn newest(&self) -> Snapshot {
        let (snapshot, _) = self
            .snapshots
            .values()
            .next_back()
            .expect("a log without one is damaged");
        snapshot.clone()
    }

    /// Gives the steps their state as of `snapshot`. What is logged of other steps is left out.
    pub fn restore(
        mut self,
        snapshot: &Snapshot,
        partition: &Partition,
        steps: &mut [&mut dyn Stateful],
    ) -> Result<(History, LogWriter)> {
        let chain = self.chain_to(snapshot);
        let mut in_effect = InEffect {
            ceiling: snapshot.in_effect.ceiling,
            last_tick: snapshot.in_effect.last_tick,
            steps: BTreeMap::new(),
        };
        for step in steps.iter_mut() {
            if let Some(digest) = snapshot.in_effect.steps.get(step.key()) {
                in_effect
                    .steps
                    .insert(step.key().to_owned(), self.table(&**step, digest)?);
                self.load_step(&mut **step, &chain, partition)?;
            }
        }
        let mut writer = self.writer_after(&chain, partition);
        writer.steps_with_tables = in_effect.steps.keys().cloned().collect();
        // A removed step's pieces must not come back with a later step of its name, and a table must be in the log.
        let is_as_logged = |(key, logged): (&String, &Option<String>)| {
            in_effect.steps.get(key).map(digest) == Some(logged.as_deref())
        };
        if !snapshot.in_effect.steps.iter().all(is_as_logged) {
            writer.parent = None;
        }
        let history = History {
            pending: self.inputs_after(snapshot, steps)?,
            frontier: self.head.horizon,
            in_effect,
            ..History::default()
        };
        Ok((history, writer))
    }

    /// The snapshots from a full one to `last`, each with the index of its entry.
    fn chain_to(&self, last: &Snapshot) -> Vec<(Snapshot, usize)> {
        let mut chain = Vec::new();
        let mut next = Some(last.number);
        while let Some(number) = next {
            let link = self.snapshots[&number].clone();
            next = link.0.parent;
            chain.push(link);
        }
        chain.reverse();
        chain
    }

    fn load_step(
        &self,
        step: &mut dyn Stateful,
        chain: &[(Snapshot, usize)],
        partition: &Partition,
    ) -> Result<()> {
        for (snapshot, index) in chain {
            for (entry, packed) in &self.entries[index - snapshot.entries..*index] {
                if matches!(entry, Entry::Piece { step: key } if key == step.key()) {
                    step.load(partition, &unpack(packed)?)?;
                }
            }
        }
        Ok(())
    }

    fn writer_after(&self, chain: &[(Snapshot, usize)], partition: &Partition) -> LogWriter {
        let (full, full_index) = &chain[0];
        let first_entry = full_index - full.entries;
        let size_of = |entries: &[Vec<u8>]| entries.iter().map(|entry| stored_size(entry)).sum();
        let mut writer = LogWriter::new(partition.clone(), self.head.clone(), self.entries.len());
        writer.full_snapshots.push_back((full.mark, first_entry));
        writer.parent = chain.last().map(|(last, _)| last.number);
        writer.next_number = self.next_number;
        writer.full_bytes = size_of(&self.stored.entries[first_entry..=*full_index]);
        writer.later_bytes = size_of(&self.stored.entries[full_index + 1..]);
        writer
    }

    fn inputs_after(
        &mut self,
        snapshot: &Snapshot,
        steps: &[&mut dyn Stateful],
    ) -> Result<VecDeque<Placed<SharedTable>>> {
        let (_, index) = self.snapshots[&snapshot.number];
        let mut logged = Vec::new();
        for (entry, _) in &self.entries[index..] {
            if let Entry::Inputs { inputs } = entry {
                logged.extend(inputs.iter().cloned());
            }
        }
        let mut pending = VecDeque::new();
        for Placed { offset, input } in logged {
            let input = match input {
                Input::Tick(time) => Input::Tick(time),
                Input::Ceiling(time) => Input::Ceiling(time),
                Input::Pause => Input::Pause,
                Input::Step(key, digest) => {
                    let Some(step) = steps.iter().find(|step| step.key() == key) else {
                        continue;
                    };
                    Input::Step(key, self.table(&**step, &digest)?)
                }
            };
            pending.push_back(Placed { offset, input });
        }
        Ok(pending)
    }

    /// The table in the log, unless the step's own is the same or the step cannot use that one.
    fn table(
        &mut self,
        step: &dyn Stateful,
        digest: &Option<String>,
    ) -> Result<Option<SharedTable>> {
        let Some(digest) = digest else {
            return Ok(None);
        };
        let newest = step.newest_table().filter(|table| table.digest() == digest);
        if let Some(known) = newest.or(self.tables.get(digest).cloned()) {
            return Ok(Some(known));
        }
        let is_wanted =
            |entry: &Entry| matches!(entry, Entry::Table { digest: own } if own == digest);
        let mut table = None;
        if let Some((_, packed)) = self.entries.iter().find(|(entry, _)| is_wanted(entry)) {
            table = step.read_table(&unpack(packed)?)?;
        }
        let table = table.or_else(|| step.newest_table()).ok_or_else(damaged)?;
        self.tables.insert(digest.clone(), table.clone());
        Ok(Some(table))
    }
}
