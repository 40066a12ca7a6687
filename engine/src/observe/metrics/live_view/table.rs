//! A hash table of the tracks on the map.
//!
//! Parsing a batch pushes the table out of the cache, and a library's table gives no way to fetch an entry ahead of its
//! use. That wait was half of the page's cost to a feed.

use super::rows::RowRef;
use crate::support::prefetch::prefetch;

const SLOTS_MIN: usize = 64;
/// With so many, a track is nearly always in the first slot that is tried.
const SLOTS_FOR_A_TRACK: usize = 3;
/// How many rows ahead a slot is fetched.
const PREFETCH_DISTANCE: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Track {
    /// It is odd. A free slot has 0.
    pub key: u64,
    /// The latest time that was not in the future, or `i64::MIN`.
    pub time: i64,
    pub received: i64,
    pub row: RowRef,
}

pub struct TrackTable {
    /// Their number is a power of two.
    slots: Vec<Track>,
    len: usize,
}

impl Default for TrackTable {
    fn default() -> Self {
        Self::with_room_for(0)
    }
}

#[inline]
fn first_slot(slots: &[Track], key: u64) -> usize {
    (key >> 32) as usize & (slots.len() - 1)
}

/// The slot that has the key, or else the free one where it belongs.
#[inline]
fn slot_of(slots: &mut [Track], key: u64) -> &mut Track {
    let mut index = first_slot(slots, key);
    while slots[index].key != key && slots[index].key != 0 {
        index = (index + 1) & (slots.len() - 1);
    }
    &mut slots[index]
}

impl TrackTable {
    fn with_room_for(tracks: usize) -> Self {
        let slots = (SLOTS_FOR_A_TRACK * tracks).next_power_of_two();
        Self {
            slots: vec![Track::default(); slots.max(SLOTS_MIN)],
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Calls `visit` with the index of each key, and with its track if there is one.
    #[inline]
    pub fn visit(&mut self, keys: &[u64], mut visit: impl FnMut(usize, Option<&mut Track>)) {
        let slots = self.slots.as_mut_slice();
        for (index, &key) in keys.iter().enumerate() {
            if let Some(&later) = keys.get(index + PREFETCH_DISTANCE) {
                prefetch(&slots[first_slot(slots, later)]);
            }
            let slot = slot_of(slots, key);
            visit(index, (slot.key == key).then_some(slot));
        }
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut Track> {
        Some(slot_of(&mut self.slots, key)).filter(|slot| slot.key == key)
    }

    /// Its key must be new.
    pub fn insert(&mut self, track: Track) {
        if SLOTS_FOR_A_TRACK * (self.len + 1) > self.slots.len() {
            self.rebuild(self.len + 1, |_| true);
        }
        *slot_of(&mut self.slots, track.key) = track;
        self.len += 1;
    }

    pub fn retain(&mut self, stays: impl FnMut(&Track) -> bool) {
        self.rebuild(self.len, stays);
    }

    fn rebuild(&mut self, room: usize, mut stays: impl FnMut(&Track) -> bool) {
        let old = std::mem::replace(self, Self::with_room_for(room));
        for track in old.iter() {
            if stays(track) {
                self.insert(*track);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Track> {
        self.slots.iter().filter(|slot| slot.key != 0)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut RowRef> {
        let tracks = self.slots.iter_mut().filter(|slot| slot.key != 0);
        tracks.map(|track| &mut track.row)
    }
}
