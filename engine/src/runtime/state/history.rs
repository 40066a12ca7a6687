//! The inputs of one partition: which are in effect, which are logged and yet to come, and which to add. It has no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stateful::StepTable;
use crate::runtime::position::Mark;

/// The ceiling is raised to this far past the wall clock, in milliseconds, so that it need not be logged often.
const CEILING_LEAD: i64 = 5000;
/// It is raised once it is less than this far past the wall clock, since producers' clocks differ a little from ours.
const CEILING_LEAD_MIN: i64 = 1000;

pub type SharedTable = Arc<dyn StepTable>;

/// Something other than a record that steps depend on. In the log, a `Table` is its digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input<Table> {
    /// The partition had no further record at this time.
    Tick(i64),
    /// See [`Scope::ceiling`](super::Scope::ceiling).
    Ceiling(i64),
    /// See [`Stateful::pause_clock`](super::Stateful::pause_clock).
    Pause,
    /// The step with this key begins to remember, or goes on with another table.
    Step(String, Option<Table>),
}

/// An input that takes effect before the record at `offset`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placed<Table> {
    pub offset: i64,
    pub input: Input<Table>,
}

/// What the inputs so far have settled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InEffect<Table> {
    pub ceiling: i64,
    pub last_tick: i64,
    /// The steps that have begun, by their keys.
    pub steps: BTreeMap<String, Option<Table>>,
}

impl<Table> Default for InEffect<Table> {
    fn default() -> Self {
        Self {
            ceiling: 0,
            last_tick: 0,
            steps: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Default)]
pub struct History {
    pub in_effect: InEffect<SharedTable>,
    /// Inputs that have yet to take effect, in order.
    pub pending: VecDeque<Placed<SharedTable>>,
    /// Inputs that the log has yet to get. They are the last of all.
    pub unlogged: Vec<Placed<SharedTable>>,
    /// The first offset at which a new input may take effect. Records before it have been read, here or elsewhere.
    pub frontier: i64,
    /// A time at which the partition was silent, and nothing was due. It becomes a tick before the next record.
    pub silent_at: Option<i64>,
    /// The ticks that the sinks stood at when the partition was claimed. A state that is rebuilt, as for a backfill,
    /// must have them too, or their alerts would come again at a later tick.
    pub delivered_ticks: BTreeSet<Mark>,
}

impl History {
    /// Whether new inputs may take effect before the record at `offset`.
    pub fn is_open_at(&self, offset: i64) -> bool {
        self.pending.is_empty() && offset >= self.frontier
    }

    pub fn add(&mut self, offset: i64, input: Input<SharedTable>) {
        let placed = Placed { offset, input };
        self.unlogged.push(placed.clone());
        self.pending.push_back(placed);
    }

    /// Adds those of the delivered ticks before the record at `offset` that it has not had.
    pub fn add_delivered_ticks(&mut self, offset: i64) {
        while let Some(&mark) = self.delivered_ticks.first()
            && mark.next <= offset
        {
            self.delivered_ticks.remove(&mark);
            if mark.tick > self.in_effect.last_tick {
                self.add(mark.next, Input::Tick(mark.tick));
            }
        }
    }

    pub fn pause(&mut self, offset: i64) {
        // Before the frontier, the log has the pauses.
        if offset < self.frontier || self.pending.iter().any(|placed| placed.offset > offset) {
            return;
        }
        if let Some(time) = self.silent_at.take() {
            self.add(offset, Input::Tick(time));
        }
        self.add(offset, Input::Pause);
    }

    /// Adds what must be settled before new records. `steps` has each step's key and newest table.
    pub fn catch_up<'a>(
        &mut self,
        offset: i64,
        now: i64,
        steps: impl Iterator<Item = (&'a str, Option<SharedTable>)>,
    ) {
        self.add_delivered_ticks(offset);
        if let Some(time) = self.silent_at.take() {
            self.add(offset, Input::Tick(time));
        }
        if self.in_effect.ceiling < now + CEILING_LEAD_MIN {
            self.add(offset, Input::Ceiling(now + CEILING_LEAD));
        }
        for (key, newest) in steps {
            let in_effect = self.in_effect.steps.get(key);
            if in_effect.is_none_or(|table| digest(table) != digest(&newest)) {
                self.add(offset, Input::Step(key.to_owned(), newest));
            }
        }
    }

    /// Puts the next input into effect, if it comes before the record at `offset`.
    pub fn next_before(&mut self, offset: i64) -> Option<Placed<SharedTable>> {
        if self.pending.front()?.offset > offset {
            return None;
        }
        let placed = self.pending.pop_front()?;
        match &placed.input {
            Input::Tick(time) => self.in_effect.last_tick = *time,
            Input::Ceiling(time) => self.in_effect.ceiling = *time,
            Input::Pause => {}
            Input::Step(key, table) => {
                self.in_effect.steps.insert(key.clone(), table.clone());
            }
        }
        Some(placed)
    }

    /// The first offset after `offset` before which an input takes effect, or a new one may have to.
    pub fn next_change(&self, offset: i64) -> i64 {
        match self.pending.front() {
            Some(placed) => placed.offset,
            None if offset < self.frontier => self.frontier,
            None => self
                .delivered_ticks
                .first()
                .map_or(i64::MAX, |mark| mark.next),
        }
    }
}

pub fn digest(table: &Option<SharedTable>) -> Option<&str> {
    table.as_deref().map(StepTable::digest)
}
