//! Finds the latest event of each track, among all events that it is given.
//!
//! The latest is the one with the latest time, or the last to arrive among equals. An event from the future is taken
//! when it arrives, but its time is not remembered, so one wrong clock reading cannot freeze a track.
//!
//! When it is full, the tracks that it has stay, and new ones get the places of those that have fallen silent.

use arrow_array::RecordBatch;

use super::TRACKS_MAX;
use super::keys::Keyed;
use super::rows::{RowRef, RowStore};
use super::table::{Track, TrackTable};

/// Past this, as with large polygons, fewer tracks are kept.
const BYTES_MAX: usize = 16 << 20;
/// How far a sender's clock may be ahead of ours.
const CLOCK_TOLERANCE_MICROS: i64 = 5_000_000;
const SILENT_AFTER_MICROS: i64 = 600_000_000;
/// Looking for silent tracks visits them all, so it is done once in so many rows, and once a second.
const EVICTION_ROWS: usize = 16_384;

impl Track {
    /// Takes an event, unless it is late. Returns the row that it replaces.
    #[inline]
    fn advance(&mut self, row: RowRef, time: i64, now: i64) -> Option<RowRef> {
        if time < self.time {
            return None;
        }
        if time <= now + CLOCK_TOLERANCE_MICROS {
            self.time = time;
        }
        self.received = now;
        Some(std::mem::replace(&mut self.row, row))
    }

    fn last_heard(&self) -> i64 {
        if self.time == i64::MIN {
            self.received
        } else {
            self.time
        }
    }
}

/// The rows of one batch that are the latest of their tracks.
pub struct ShownRows {
    pub columns: RecordBatch,
    /// Each with the time of its arrival, in microseconds.
    pub rows: Vec<(usize, i64)>,
}

pub struct TrackIndex {
    tracks: TrackTable,
    store: RowStore,
    tracks_max: usize,
    is_capped: bool,
    rows_until_eviction: usize,
}

impl Default for TrackIndex {
    fn default() -> Self {
        Self {
            tracks: TrackTable::default(),
            store: RowStore::default(),
            tracks_max: TRACKS_MAX,
            is_capped: false,
            rows_until_eviction: 0,
        }
    }
}

impl TrackIndex {
    pub fn add(&mut self, keyed: &Keyed, now: i64) {
        if self.is_capped && self.rows_until_eviction == 0 {
            // In a backlog, silence is measured against the events that are being read.
            let last_time = keyed.times.last().copied().unwrap_or(now);
            self.evict_heard_before(last_time.min(now).saturating_sub(SILENT_AFTER_MICROS));
        }
        self.rows_until_eviction = self.rows_until_eviction.saturating_sub(keyed.keys.len());

        let batch = self.store.hold(keyed.events);
        let unknown = self.advance_known(keyed, batch, now);
        if self.tracks.len() == self.tracks_max {
            self.is_capped |= !unknown.is_empty();
        } else {
            for row in unknown {
                self.admit(keyed, RowRef { batch, row }, now);
            }
        }
        self.store.sweep();
        if self.store.needs_packing() {
            self.pack();
        }
    }

    /// Returns the rows whose tracks are not in the table.
    fn advance_known(&mut self, keyed: &Keyed, batch: u32, now: i64) -> Vec<u32> {
        let times = &keyed.times[..keyed.keys.len()];
        let unlocated = keyed.unlocated;
        let mut references = self.store.references();
        let mut unknown = Vec::new();
        let mut taken = 0;
        self.tracks.visit(&keyed.keys, |index, track| {
            let row = index as u32;
            if unlocated.is_some_and(|nulls| nulls.is_null(index)) {
                return;
            }
            let Some(track) = track else {
                return unknown.push(row);
            };
            if let Some(replaced) = track.advance(RowRef { batch, row }, times[index], now) {
                references.release(replaced);
                taken += 1;
            }
        });
        references.add(batch, taken);
        unknown
    }

    /// For an event whose track was unknown before its batch.
    fn admit(&mut self, keyed: &Keyed, row: RowRef, now: i64) {
        let key = keyed.keys[row.row as usize];
        let time = keyed.times[row.row as usize];
        let mut references = self.store.references();
        if let Some(track) = self.tracks.get_mut(key) {
            if let Some(replaced) = track.advance(row, time, now) {
                references.add(row.batch, 1);
                references.release(replaced);
            }
        } else if self.tracks.len() < self.tracks_max {
            let mut track = Track {
                key,
                time: i64::MIN,
                ..Track::default()
            };
            track.advance(row, time, now);
            self.tracks.insert(track);
            references.add(row.batch, 1);
        } else {
            self.is_capped = true;
        }
    }

    pub fn allow_eviction(&mut self) {
        self.rows_until_eviction = 0;
    }

    fn evict_heard_before(&mut self, time: i64) {
        self.rows_until_eviction = EVICTION_ROWS;
        let stays = |track: &Track| track.last_heard() >= time;
        if self.tracks.len() == self.tracks_max && !self.tracks.iter().all(stays) {
            self.retain(stays);
        }
    }

    fn retain(&mut self, mut stays: impl FnMut(&Track) -> bool) {
        let mut references = self.store.references();
        self.tracks.retain(|track| {
            let is_kept = stays(track);
            if !is_kept {
                references.release(track.row);
            }
            is_kept
        });
        self.store.sweep();
    }

    fn pack(&mut self) {
        self.store.pack(self.tracks.rows_mut(), false);
        if self.store.bytes() > BYTES_MAX {
            self.store.pack(self.tracks.rows_mut(), true);
        }
        while self.store.bytes() > BYTES_MAX && self.tracks.len() > 1 {
            self.tracks_max = self.tracks.len() / 2;
            self.is_capped = true;
            let mut places = 0..self.tracks_max;
            self.retain(|_| places.next().is_some());
            self.store.pack(self.tracks.rows_mut(), true);
        }
    }

    pub fn clear(&mut self) {
        self.retain(|_| false);
    }

    pub fn is_capped(&self) -> bool {
        self.is_capped
    }

    pub fn rows(&self) -> Vec<ShownRows> {
        let mut by_batch = vec![Vec::new(); self.store.batches().count()];
        for track in self.tracks.iter() {
            by_batch[track.row.batch as usize].push((track.row.row as usize, track.received));
        }
        let mut shown = Vec::new();
        for (columns, rows) in self.store.batches().zip(by_batch) {
            if let Some(columns) = columns.cloned() {
                shown.push(ShownRows { columns, rows });
            }
        }
        shown
    }
}
