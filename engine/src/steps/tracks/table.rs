//! One step's tracks in one partition, with their timers and a note of which have changed since the last snapshot.
//!
//! A track keeps its *slot* while a batch is under way. One that is forgotten, or that has had no valid event, is
//! *vacant* until [`Table::sweep`] frees its slot.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::clock::Clock;
use super::fix::Stamp;
use super::key::Key;
use super::rule::Remembered;
use super::timers::{NEVER, Timers};

pub type Slot = u32;

#[derive(Clone)]
pub struct Track<State> {
    pub key: Key,
    /// These two are of its last event.
    pub time: i64,
    pub repeat: u32,
    /// The partition's clock at that event.
    pub seen_at: i64,
    pub state: State,
    pub is_vacant: bool,
    /// Whether its slot is in `Table::changed`.
    is_changed: bool,
}

impl<State: Default> Track<State> {
    fn vacant(key: &[u8]) -> Self {
        Self {
            key: Key::new(key),
            time: 0,
            repeat: 0,
            seen_at: 0,
            state: State::default(),
            is_vacant: true,
            is_changed: false,
        }
    }

    #[inline]
    pub fn last(&self) -> Stamp {
        Stamp {
            time: self.time,
            repeat: self.repeat,
        }
    }
}

pub struct Table<State> {
    hasher: RandomState,
    index: HashTable<Slot>,
    tracks: Vec<Track<State>>,
    free_slots: Vec<Slot>,
    /// Slots that may be vacant.
    unswept: Vec<Slot>,
    pub clock: Clock,
    pub timers: Timers,
    /// Since the last snapshot: the slots that have changed, and the tracks that were forgotten.
    changed: Vec<Slot>,
    forgotten: Vec<Key>,
    trial: Option<Trial<State>>,
}

/// What takes a trial back.
struct Trial<State> {
    clock: Clock,
    /// Each track as it was before a change, in order.
    originals: Vec<(Slot, Track<State>)>,
}

impl<State: Remembered> Table<State> {
    pub fn new(hasher: RandomState) -> Self {
        Self {
            hasher,
            index: HashTable::new(),
            tracks: Vec::new(),
            free_slots: Vec::new(),
            unswept: Vec::new(),
            clock: Clock::default(),
            timers: Timers::default(),
            changed: Vec::new(),
            forgotten: Vec::new(),
            trial: None,
        }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> &Track<State> {
        &self.tracks[slot as usize]
    }

    /// A slot that is most likely that of the track with this hash. It is found without reading any track.
    #[inline]
    pub fn guess_slot(&self, hash: u64) -> Option<Slot> {
        self.index.find(hash, |_| true).copied()
    }

    /// A track that is new gets a vacant slot.
    pub fn slot_of(&mut self, key: &[u8], hash: u64) -> Slot {
        if let Some(&slot) = self.index.find(hash, |&slot| self.get(slot).key.is(key)) {
            return slot;
        }
        let slot = match self.free_slots.pop() {
            Some(slot) => {
                self.tracks[slot as usize].key = Key::new(key);
                slot
            }
            None => {
                self.tracks.push(Track::vacant(key));
                self.tracks.len() as Slot - 1
            }
        };
        let rehash = |&slot: &Slot| {
            self.hasher
                .hash_one(self.tracks[slot as usize].key.as_bytes())
        };
        self.index.insert_unique(hash, slot, rehash);
        self.unswept.push(slot);
        slot
    }

    #[inline]
    pub fn change(&mut self, slot: Slot) -> &mut Track<State> {
        let track = &mut self.tracks[slot as usize];
        if !track.is_changed {
            track.is_changed = true;
            self.changed.push(slot);
        }
        if let Some(trial) = &mut self.trial {
            trial.originals.push((slot, track.clone()));
        }
        track
    }

    pub fn forget(&mut self, slot: Slot) {
        let track = self.change(slot);
        track.is_vacant = true;
        track.state = State::default();
        self.unswept.push(slot);
    }

    /// Frees the vacant slots.
    pub fn sweep(&mut self) {
        if self.trial.is_some() {
            return;
        }
        while let Some(slot) = self.unswept.pop() {
            let track = &mut self.tracks[slot as usize];
            if !track.is_vacant {
                continue;
            }
            let hash = self.hasher.hash_one(track.key.as_bytes());
            // A slot may be listed twice.
            if let Ok(entry) = self.index.find_entry(hash, |&other| other == slot) {
                entry.remove();
                self.free_slots.push(slot);
                let key = std::mem::replace(&mut track.key, Key::new(&[]));
                if track.is_changed {
                    self.forgotten.push(key);
                }
            }
        }
    }

    /// The slots whose `deadline` is before now, the longest silent first. Their timers must be set again.
    pub fn take_due(&mut self, deadline: impl Fn(&Track<State>) -> i64) -> Vec<Slot> {
        let mut due = Vec::new();
        while let Some(slots) = self.timers.take_due(self.clock.now) {
            let mut earliest = NEVER;
            for slot in slots.start..slots.end.min(self.tracks.len()) {
                let track = &self.tracks[slot];
                if track.is_vacant {
                    continue;
                }
                if deadline(track) < self.clock.now {
                    due.push(slot as Slot);
                } else {
                    earliest = earliest.min(deadline(track));
                }
            }
            self.timers.set(slots.start, earliest);
        }
        // Slots differ between owners, so they must not decide the order.
        due.sort_unstable_by_key(|&slot| (self.get(slot).seen_at, self.get(slot).key.as_bytes()));
        due
    }

    /// The tracks that were forgotten since the last snapshot, and those that a snapshot must hold now.
    pub fn changes(&self, is_full: bool) -> (&[Key], Box<dyn Iterator<Item = &Track<State>> + '_>) {
        let is_present = |track: &&Track<State>| !track.is_vacant;
        if is_full {
            return (&[], Box::new(self.tracks.iter().filter(is_present)));
        }
        let changed = self.changed.iter().map(|&slot| self.get(slot));
        (&self.forgotten, Box::new(changed.filter(is_present)))
    }

    /// What it holds now is what the log has.
    pub fn clear_changes(&mut self) {
        for slot in self.changed.drain(..) {
            self.tracks[slot as usize].is_changed = false;
        }
        self.forgotten = Vec::new();
    }

    pub fn begin_trial(&mut self) {
        self.trial = Some(Trial {
            clock: self.clock,
            originals: Vec::new(),
        });
    }

    pub fn end_trial(&mut self, deadline: impl Fn(&Track<State>) -> i64) {
        let Some(trial) = self.trial.take() else {
            return;
        };
        self.clock = trial.clock;
        for (slot, track) in trial.originals.into_iter().rev() {
            if !track.is_vacant {
                self.timers.set(slot as usize, deadline(&track));
            }
            self.tracks[slot as usize] = track;
        }
        self.sweep();
    }
}
