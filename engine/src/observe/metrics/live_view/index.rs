//! Finds the latest event of each track, among all events that it is given.
//!
//! The latest is the one with the latest time, or the last to arrive among equals. An event from the future is taken
//! when it arrives, but its time is not remembered, so one wrong clock reading cannot freeze a track.
//!
//! When it is full, the tracks that it has stay, and new ones get the places of those that have fallen silent.

use arrow_array::RecordBatch;
use hashbrown::HashTable;

use super::TRACKS_MAX;
use super::keys::Keyed;
use super::rows::{RowRef, RowStore};

/// Past this, as with large polygons, fewer tracks are kept.
const BYTES_MAX: usize = 16 << 20;
/// How far a sender's clock may be ahead of ours.
const CLOCK_TOLERANCE_MICROS: i64 = 5_000_000;
const SILENT_AFTER_MICROS: i64 = 600_000_000;
/// Looking for silent tracks visits them all, so it is done once in so many rows, and once a second.
const EVICTION_ROWS: usize = 4096;

struct Track {
    key: u64,
    /// The latest time that was not in the future, or `i64::MIN`.
    time: i64,
    received: i64,
    row: RowRef,
}

impl Track {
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
    tracks: HashTable<Track>,
    store: RowStore,
    tracks_max: usize,
    is_capped: bool,
    rows_until_eviction: usize,
}

impl Default for TrackIndex {
    fn default() -> Self {
        Self {
            tracks: HashTable::new(),
            store: RowStore::default(),
            tracks_max: TRACKS_MAX,
            is_capped: false,
            rows_until_eviction: 0,
        }
    }
}

impl TrackIndex {
    pub fn add(&mut self, keyed: &Keyed, now: i64) {
        let horizon = now + CLOCK_TOLERANCE_MICROS;
        if self.is_capped && self.rows_until_eviction == 0 {
            // In a backlog, silence is measured against the events that are being read.
            let last_time = keyed.times.last().copied().unwrap_or(now);
            self.evict_heard_before(last_time.min(now).saturating_sub(SILENT_AFTER_MICROS));
        }
        self.rows_until_eviction = self.rows_until_eviction.saturating_sub(keyed.keys.len());

        let batch = self.store.hold(keyed.events);
        let mut taken = 0;
        for (row, (&key, &time)) in (0..).zip(keyed.keys.iter().zip(keyed.times.iter())) {
            if keyed
                .unlocated
                .is_some_and(|nulls| nulls.is_null(row as usize))
            {
                continue;
            }
            let row = RowRef { batch, row };
            let trusted_time = if time <= horizon { time } else { i64::MIN };
            if let Some(track) = self.tracks.find_mut(key, |track| track.key == key) {
                if time >= track.time {
                    self.store.release(track.row);
                    track.row = row;
                    track.time = track.time.max(trusted_time);
                    track.received = now;
                    taken += 1;
                }
            } else if self.tracks.len() < self.tracks_max {
                let track = Track {
                    key,
                    time: trusted_time,
                    received: now,
                    row,
                };
                self.tracks.insert_unique(key, track, |track| track.key);
                taken += 1;
            } else {
                self.is_capped = true;
            }
        }
        self.store.add_references(batch, taken);
        self.store.sweep();
        if self.store.needs_packing() {
            self.pack();
        }
    }

    pub fn allow_eviction(&mut self) {
        self.rows_until_eviction = 0;
    }

    fn evict_heard_before(&mut self, time: i64) {
        self.rows_until_eviction = EVICTION_ROWS;
        if self.tracks.len() == self.tracks_max {
            self.retain(|track| track.last_heard() >= time);
        }
    }

    fn retain(&mut self, mut stays: impl FnMut(&Track) -> bool) {
        for gone in self.tracks.extract_if(|track| !stays(track)) {
            self.store.release(gone.row);
        }
        self.store.sweep();
    }

    fn pack(&mut self) {
        self.store
            .pack(self.tracks.iter_mut().map(|track| &mut track.row), false);
        if self.store.bytes() > BYTES_MAX {
            self.store
                .pack(self.tracks.iter_mut().map(|track| &mut track.row), true);
        }
        while self.store.bytes() > BYTES_MAX && self.tracks.len() > 1 {
            self.tracks_max = self.tracks.len() / 2;
            self.is_capped = true;
            let mut places = 0..self.tracks_max;
            self.retain(|_| places.next().is_some());
            self.store
                .pack(self.tracks.iter_mut().map(|track| &mut track.row), true);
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
        for track in &self.tracks {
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
