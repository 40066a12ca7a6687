//! The fake topic, consumer group and destinations that all simulated lanes share, and the checks on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use geosluice::runtime::position::{FeedPositions, Partition, Position, Positions, SinkId};
use geosluice::runtime::sink::{PositionStore, SinkIndex, Stream};
use geosluice::{Error, Result};

use super::state::{Alert, SILENCE, SharedLog, check_chain};

pub const LOG_LEN: i64 = 24;

pub type SharedWorld = Arc<Mutex<World>>;

pub struct World {
    pub rng: Rng,
    /// Whether the calls of the present step fail.
    pub is_faulty: bool,
    pub logs: BTreeMap<Partition, Log>,
    /// Where a bounded run ends.
    pub end: Option<i64>,
    /// Which member, by its number, owns each partition.
    pub owners: BTreeMap<Partition, u64>,
    pub in_group: FeedPositions,
    pub destinations: Vec<Destination>,
    /// The durable rejects: each record's id, with the sink that has refused it if one has.
    pub rejects: BTreeSet<(i64, Option<SinkIndex>)>,
    pub state_logs: BTreeMap<Partition, SharedLog>,
    /// How many entries of those have been dropped.
    pub dropped_entries: usize,
    /// The wall clock, in milliseconds.
    pub now: i64,
}

pub struct Log {
    /// The id of the record at each offset. `None` is a transaction marker. Ids rise with time.
    pub ids: Vec<Option<i64>>,
    /// Where a new leader has cut the log, and written other records. Its epoch is 1, and the first leader's 0.
    pub cut: Option<i64>,
}

pub struct Destination {
    pub id: SinkId,
    pub store: PositionStore,
    pub stored: Positions,
    /// The ids of the committed rows, in order.
    pub rows: BTreeMap<Partition, Vec<i64>>,
    pub stream: Stream,
    pub alerts: BTreeMap<Partition, Vec<Alert>>,
}

/// What becomes of a record on its way to one sink. It follows from the record's id.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Unreadable,
    /// A step drops it.
    Dropped,
    RefusedAtWrite,
    RefusedAtCommit,
    /// A step may make two rows of it.
    Rows(usize),
}

pub fn fate(id: i64, sink: SinkIndex) -> Fate {
    let sink = sink as i64;
    if id % 9 == 4 {
        Fate::Unreadable
    } else if id % 11 == 0 {
        Fate::Dropped
    } else if id % 13 == sink {
        Fate::RefusedAtWrite
    } else if id % 17 == sink {
        Fate::RefusedAtCommit
    } else if id % 7 == 0 {
        Fate::Rows(2)
    } else {
        Fate::Rows(1)
    }
}

impl Log {
    pub fn new(rng: &mut Rng) -> Self {
        let id_at = |offset| (rng.u8(..8) > 0).then_some(offset);
        Self {
            ids: (0..LOG_LEN).map(id_at).collect(),
            cut: None,
        }
    }

    pub fn truncate(&mut self, cut: i64) {
        for offset in cut..LOG_LEN {
            self.ids[offset as usize] = Some(100 + offset);
        }
        self.cut = Some(cut);
    }

    pub fn leader_epoch(&self) -> Option<i32> {
        Some(self.cut.is_some().into())
    }

    /// The epoch of the leader that wrote the record at `offset`.
    pub fn epoch_at(&self, offset: i64) -> Option<i32> {
        Some(self.cut.is_some_and(|cut| offset >= cut).into())
    }

    /// How much of the log as it is now lies before a position that may be from before the cut.
    pub fn surviving(&self, position: &Position) -> i64 {
        match self.cut {
            Some(cut) if position.leader_epoch == Some(0) => position.next.min(cut),
            _ => position.next,
        }
    }

    pub fn ids_before(&self, offset: i64) -> impl Iterator<Item = i64> {
        self.ids[..offset as usize].iter().flatten().copied()
    }
}

impl World {
    pub fn may_fail(&self) -> Result<()> {
        if self.is_faulty {
            return Err(Error::Transient("an injected fault".into()));
        }
        Ok(())
    }

    /// Returns whether the group took the positions, which it does only from their owner.
    pub fn commit_to_group(&mut self, member: u64, positions: &FeedPositions) -> bool {
        let mut partitions = positions.keys();
        let is_owner = partitions.all(|partition| self.owners.get(partition) == Some(&member));
        if is_owner {
            self.in_group.extend(positions.clone());
        }
        is_owner
    }

    /// Makes the first `len` offsets of a partition delivered to one sink, as if the others had been added later.
    pub fn deliver_beforehand(&mut self, sink: SinkIndex, partition: &Partition, len: i64) {
        let destination = &mut self.destinations[sink];
        for id in self.logs[partition].ids_before(len) {
            match fate(id, sink) {
                Fate::Rows(count) => {
                    let rows = destination.rows.entry(partition.clone()).or_default();
                    rows.extend(vec![id; count]);
                }
                Fate::Unreadable => _ = self.rejects.insert((id, None)),
                Fate::RefusedAtWrite | Fate::RefusedAtCommit => {
                    _ = self.rejects.insert((id, Some(sink)))
                }
                Fate::Dropped => {}
            }
        }
        let position_at = |next| Position {
            leader_epoch: Some(0),
            ..Position::at(next)
        };
        if destination.store == PositionStore::Sink {
            destination
                .stored
                .insert(partition.clone(), position_at(len));
        }
        let in_group = self
            .in_group
            .entry(partition.clone())
            .or_insert(position_at(0).into());
        in_group
            .by_sink
            .insert(destination.id.clone(), position_at(len));
    }

    /// With `may_repeat`, a sink whose positions the group keeps may get a record more than once.
    pub fn check(&self, may_repeat: bool) -> Result<(), String> {
        for sink in 0..self.destinations.len() {
            for partition in self.logs.keys() {
                let checked = match self.destinations[sink].stream {
                    Stream::Alerts => self.check_alerts(sink, partition, may_repeat),
                    Stream::Events => self
                        .check_rows(sink, partition, may_repeat)
                        .and_then(|()| self.check_positions(sink, partition)),
                };
                checked.map_err(|why| format!("sink {sink}, {partition}: {why}"))?;
            }
        }
        Ok(())
    }

    fn alerts(&self, sink: SinkIndex, partition: &Partition) -> &[Alert] {
        let alerts = self.destinations[sink].alerts.get(partition);
        alerts.map_or(&[], Vec::as_slice)
    }

    /// The sink's alerts must form a chain, and the same one as those of the other sinks.
    fn check_alerts(
        &self,
        sink: SinkIndex,
        partition: &Partition,
        may_repeat: bool,
    ) -> Result<(), String> {
        let may_repeat = may_repeat && self.destinations[sink].store == PositionStore::Source;
        let chain = check_chain(self.alerts(sink, partition), may_repeat)?;
        for other in 0..sink {
            let others = check_chain(self.alerts(other, partition), true)?;
            if chain.iter().zip(&others).any(|(own, other)| own != other) {
                return Err(format!("its alerts differ from those of sink {other}"));
            }
        }
        Ok(())
    }

    /// Whether a sink of alerts has that of the last event, and that of the silence after it if the run has no end.
    fn has_last_alerts(&self, sink: SinkIndex, partition: &Partition) -> bool {
        let ids = self.logs[partition].ids_before(self.end.unwrap_or(LOG_LEN));
        let last = ids.filter(|&id| fate(id, 0) != Fate::Unreadable).last();
        let mut wanted = Vec::from_iter(last);
        if self.end.is_none() {
            wanted.push(SILENCE);
        }
        let chain = check_chain(self.alerts(sink, partition), true).unwrap_or_default();
        let offsets: Vec<_> = chain.iter().map(|alert| alert[3]).collect();
        self.destinations[sink].stream == Stream::Events || offsets.ends_with(&wanted)
    }

    fn rows(&self, sink: SinkIndex, partition: &Partition) -> &[i64] {
        let rows = self.destinations[sink].rows.get(partition);
        rows.map_or(&[], Vec::as_slice)
    }

    fn check_rows(
        &self,
        sink: SinkIndex,
        partition: &Partition,
        may_repeat: bool,
    ) -> Result<(), String> {
        let rows = self.rows(sink, partition);
        let is_exactly_once = !may_repeat || self.destinations[sink].store != PositionStore::Source;
        if is_exactly_once && !rows.is_sorted() {
            return Err(format!("the rows are out of order: {rows:?}"));
        }
        for same in rows.chunk_by(|one, other| one == other) {
            let is_right = match fate(same[0], sink) {
                Fate::Rows(count) if is_exactly_once => same.len() == count,
                Fate::Rows(count) => same.len() % count == 0,
                _ => false,
            };
            if !is_right {
                return Err(format!(
                    "the record {} is there {} times",
                    same[0],
                    same.len()
                ));
            }
            if self.end.is_some_and(|end| same[0] % 100 >= end) {
                return Err(format!("the record {} is past the end", same[0]));
            }
        }
        Ok(())
    }

    /// Every record before any saved position must be in the sink or among the rejects.
    fn check_positions(&self, sink: SinkIndex, partition: &Partition) -> Result<(), String> {
        let destination = &self.destinations[sink];
        let log = &self.logs[partition];
        let in_group = self
            .in_group
            .get(partition)
            .map(|all| all.of_sink(&destination.id));
        for position in destination
            .stored
            .get(partition)
            .into_iter()
            .chain(in_group)
        {
            for id in log.ids_before(log.surviving(position)) {
                let is_durable = match fate(id, sink) {
                    Fate::Rows(_) => self.rows(sink, partition).contains(&id),
                    Fate::Unreadable => self.rejects.contains(&(id, None)),
                    Fate::RefusedAtWrite | Fate::RefusedAtCommit => {
                        self.rejects.contains(&(id, Some(sink)))
                    }
                    Fate::Dropped => true,
                };
                if !is_durable {
                    return Err(format!(
                        "a position is past what is durable: the record {id} is missing"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Whether the group shows every sink at the end of every log as it is now.
    pub fn is_done(&self) -> bool {
        let end = self.end.unwrap_or(LOG_LEN);
        self.logs.iter().all(|(partition, log)| {
            let Some(in_group) = self.in_group.get(partition) else {
                return false;
            };
            let mut destinations = self.destinations.iter();
            destinations.all(|sink| log.surviving(in_group.of_sink(&sink.id)) == end)
                && (0..self.destinations.len()).all(|sink| self.has_last_alerts(sink, partition))
        })
    }
}
