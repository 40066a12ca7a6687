//! Finds a track that alternates between partitions, which shows that the topic is not keyed by track.
//!
//! Partitions are read in no particular order, so only times can tell that from a track that has moved once. For each
//! partition, it keeps the span of the events' times and that of the messages' timestamps. A track alternates if one
//! partition has an event in the midst of another's, and both have had its messages at the same time.
//!
//! It watches a bounded share of the tracks, chosen by their hashes so that all lanes watch the same.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::runtime::position::Partition;

const TRACKS_MAX: usize = 1024;

/// An event of a watched track.
#[derive(Clone, Copy)]
pub struct Observation {
    pub row: usize,
    pub hash: u64,
    pub time: i64,
    pub timestamp: i64,
}

#[derive(Clone, Copy)]
struct Span {
    first: i64,
    last: i64,
}

impl Span {
    fn at(time: i64) -> Self {
        Self {
            first: time,
            last: time,
        }
    }

    fn extend(&mut self, time: i64) {
        self.first = self.first.min(time);
        self.last = self.last.max(time);
    }

    fn surrounds_an_end_of(self, other: Self) -> bool {
        let is_within = |time| self.first < time && time < self.last;
        is_within(other.first) || is_within(other.last)
    }
}

/// One track in one partition.
struct Stay {
    partition: Partition,
    times: Span,
    timestamps: Span,
}

impl Stay {
    fn alternates_with(&self, other: &Self) -> bool {
        let is_interleaved = self.times.surrounds_an_end_of(other.times)
            || other.times.surrounds_an_end_of(self.times);
        let is_simultaneous = self.timestamps.first <= other.timestamps.last
            && other.timestamps.first <= self.timestamps.last;
        is_interleaved && is_simultaneous
    }
}

pub struct Watch {
    /// The tracks whose hashes are at most this are watched.
    threshold: AtomicU64,
    stays: Mutex<HashMap<u64, Vec<Stay>, foldhash::fast::RandomState>>,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            threshold: AtomicU64::new(u64::MAX),
            stays: Mutex::default(),
        }
    }
}

impl Watch {
    pub fn threshold(&self) -> u64 {
        self.threshold.load(Relaxed)
    }

    /// Returns the row of an event whose track alternates, and the other partition.
    pub fn observe(
        &self,
        partition: &Partition,
        events: &[Observation],
    ) -> Option<(usize, Partition)> {
        let mut tracks = self.stays.lock().unwrap();
        for event in events {
            if event.hash > self.threshold() {
                continue;
            }
            let stays = tracks.entry(event.hash).or_default();
            let own = stay_in(stays, partition, event);
            stays[own].times.extend(event.time);
            stays[own].timestamps.extend(event.timestamp);
            for (index, other) in stays.iter().enumerate() {
                if index != own && other.alternates_with(&stays[own]) {
                    return Some((event.row, other.partition.clone()));
                }
            }
            if tracks.len() > TRACKS_MAX {
                let threshold = self.threshold() / 2;
                self.threshold.store(threshold, Relaxed);
                tracks.retain(|&hash, _| hash <= threshold);
            }
        }
        None
    }
}

/// The index of the stay in this partition. If there is none, it begins with `event`.
fn stay_in(stays: &mut Vec<Stay>, partition: &Partition, event: &Observation) -> usize {
    if let Some(index) = stays.iter().position(|stay| stay.partition == *partition) {
        return index;
    }
    stays.push(Stay {
        partition: partition.clone(),
        times: Span::at(event.time),
        timestamps: Span::at(event.timestamp),
    });
    stays.len() - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each event is a partition, a time and a timestamp.
    fn alternates(events: &[(i32, i64, i64)]) -> bool {
        let watch = Watch::default();
        events.iter().any(|&(partition, time, timestamp)| {
            let event = Observation {
                row: 0,
                hash: 7,
                time,
                timestamp,
            };
            watch
                .observe(&Partition::new("t", partition), &[event])
                .is_some()
        })
    }

    #[test]
    fn a_track_alternates_in_whichever_order_its_partitions_are_read() {
        assert!(alternates(&[(0, 1, 1), (1, 2, 2), (0, 3, 3)]));
        assert!(alternates(&[(0, 1, 9), (0, 3, 9), (1, 2, 9)]));
    }

    #[test]
    fn a_track_may_move_once_and_upload_old_fixes_afterwards() {
        assert!(!alternates(&[(1, 3, 3), (0, 1, 1), (1, 4, 4), (0, 2, 2)]));
        assert!(!alternates(&[(0, 1, 1), (0, 3, 3), (1, 2, 4), (1, 5, 5)]));
    }
}
