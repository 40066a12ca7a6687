//! Finds the tracks whose deadlines may have passed.
//!
//! Nearly every event puts a deadline off, so that must cost nothing. Only a lower bound is kept, for each block of
//! slots. When it passes, the block is looked through and gets a new bound.

use std::collections::BTreeSet;
use std::ops::Range;

const BLOCK_LEN: usize = 64;
pub const NEVER: i64 = i64::MAX;

pub struct Timers {
    bounds: Vec<i64>,
    /// Each block that has a bound, by that bound.
    queue: BTreeSet<(i64, usize)>,
    earliest: i64,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            bounds: Vec::new(),
            queue: BTreeSet::new(),
            earliest: NEVER,
        }
    }
}

impl Timers {
    /// Call this whenever the track in `slot` may have an earlier deadline than before.
    #[inline]
    pub fn set(&mut self, slot: usize, deadline: i64) {
        let block = slot / BLOCK_LEN;
        if self.bounds.get(block).is_none_or(|&bound| deadline < bound) {
            self.lower(block, deadline);
        }
    }

    #[cold]
    fn lower(&mut self, block: usize, deadline: i64) {
        if block >= self.bounds.len() {
            self.bounds.resize(block + 1, NEVER);
        }
        self.queue.remove(&(self.bounds[block], block));
        self.bounds[block] = deadline;
        self.queue.insert((deadline, block));
        self.earliest = self.earliest.min(deadline);
    }

    /// Whether some deadline may be before `now`.
    #[inline]
    pub fn is_due(&self, now: i64) -> bool {
        self.earliest < now
    }

    /// Slots of which some may have a deadline before `now`. The caller must set the deadlines of all again.
    pub fn take_due(&mut self, now: i64) -> Option<Range<usize>> {
        if !self.is_due(now) {
            return None;
        }
        let (_, block) = self.queue.pop_first()?;
        self.bounds[block] = NEVER;
        self.earliest = self.queue.first().map_or(NEVER, |&(bound, _)| bound);
        Some(block * BLOCK_LEN..(block + 1) * BLOCK_LEN)
    }
}
