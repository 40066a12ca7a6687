//! How far each partition has been read into parcels.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Partition, Position};
use crate::runtime::progress::Start;
use crate::runtime::source::Fill;

pub struct Cursor {
    /// The offsets that are yet to be read.
    pub wanted: Range<i64>,
    pub topic_id: String,
    /// A leader epoch whose log held all that has been read.
    pub leader_epoch: Option<i32>,
}

/// The cursors of the partitions whose starts are known.
#[derive(Default)]
pub struct Cursors(BTreeMap<Partition, Cursor>);

impl Cursors {
    pub fn set(&mut self, starts: &[Start]) {
        for start in starts {
            let cursor = Cursor {
                wanted: start.position.next..start.end.unwrap_or(i64::MAX),
                topic_id: start.position.topic_id.clone(),
                leader_epoch: start.position.leader_epoch,
            };
            self.0.insert(start.partition.clone(), cursor);
        }
    }

    pub fn remove(&mut self, partitions: &[Partition]) {
        for partition in partitions {
            self.0.remove(partition);
        }
    }

    pub fn get(&self, partition: &Partition) -> Option<&Cursor> {
        self.0.get(partition)
    }

    pub fn next_offset(&self, partition: &Partition) -> Option<i64> {
        Some(self.get(partition)?.wanted.start)
    }

    /// Moves a cursor up to `next`, and has the parcel say so.
    pub fn advance(
        &mut self,
        partition: &Partition,
        next: i64,
        leader_epoch: Option<i32>,
        parcel: &mut Parcel,
    ) {
        let cursor = self.0.get_mut(partition).expect("it has been read from");
        cursor.leader_epoch = cursor.leader_epoch.max(leader_epoch);
        if next <= cursor.wanted.start {
            return;
        }
        cursor.wanted.start = next;
        let position = Position {
            topic_id: cursor.topic_id.clone(),
            leader_epoch: cursor.leader_epoch,
            ..Position::at(next)
        };
        parcel.advances.push((partition.clone(), position));
    }

    /// What is left when no message waits.
    pub fn when_drained(&self) -> Fill {
        if self.0.values().all(|cursor| cursor.wanted.is_empty()) {
            return Fill::Exhausted;
        }
        Fill::Idle
    }
}
