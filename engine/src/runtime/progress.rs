//! How far a lane's worker has read each partition, and how far each sink has committed it.
//!
//! The worker takes parcels and checkpoints strictly in order. So at a checkpoint, a sink has been given exactly the
//! records between its committed position and the position that has been read.
//!
//! A sink may be *ahead* of the reading: after a restart, the lane reads from the lowest position of all sinks. Such a
//! sink skips the records that it has, and its position stays until the reading has caught up.

use std::collections::BTreeMap;
use std::ops::Range;

use super::passes::Pass;
use super::position::{FeedPosition, FeedPositions, Mark, Partition, Position, SinkId};
use super::sink::{PositionStore, PositionUpdate, SinkIndex};

/// Where the sinks stand in a partition that a lane has claimed.
#[derive(Debug, Clone)]
pub struct Claim {
    pub partition: Partition,
    /// One for each sink.
    pub sinks: Vec<SinkStart>,
    /// What the source holds, if anything.
    pub in_source: Option<FeedPosition>,
    /// The offset at which a bounded run ends.
    pub end: Option<i64>,
    /// The offsets that the source can still give, as far as it knows.
    pub available: Range<i64>,
}

/// Where one sink starts in a claimed partition.
#[derive(Debug, Clone, Default)]
pub struct SinkStart {
    pub position: Position,
    /// What the sink stores itself, if anything.
    pub stored: Option<Mark>,
    /// Whether a restart would find this very position. If not, it is committed before anything is read.
    pub is_saved: bool,
    /// Another position that the sink commits together with this one: that of a file's former name.
    pub forwarding: Option<PositionUpdate>,
}

/// Where a claimed partition is to be read from, and up to where.
#[derive(Debug, Clone, PartialEq)]
pub struct Start {
    pub partition: Partition,
    pub position: Position,
    pub end: Option<i64>,
}

/// What a claim or a commit means for the positions that the source keeps.
#[derive(Debug, Default)]
pub struct SourcePositions {
    /// The source has these.
    pub saved: FeedPositions,
    /// The source has yet to get these.
    pub unsaved: FeedPositions,
}

/// The positions of one sink's checkpoint. Pass it to [`Progress::committed`] once the sink has committed.
pub struct PendingCommit {
    sink: SinkIndex,
    /// The sink's new position in each partition in which it has moved.
    moves: Vec<(Partition, Position)>,
    /// For a sink that stores its positions.
    pub updates: Vec<PositionUpdate>,
    /// For a sink that commits the source's positions.
    pub source_positions: FeedPositions,
}

impl PendingCommit {
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.source_positions.is_empty()
    }
}

/// One worker's offsets, for each partition that its lane has claimed.
pub struct Progress {
    sink_ids: Vec<SinkId>,
    stores: Vec<PositionStore>,
    partitions: BTreeMap<Partition, PartitionProgress>,
}

struct PartitionProgress {
    /// Every record before this has been delivered.
    read: Position,
    sinks: Vec<SinkProgress>,
    /// What the source holds, or has been handed to save.
    in_source: Option<FeedPosition>,
}

struct SinkProgress {
    committed: SinkStart,
    /// Whether a record that the sink was due has been rejected since its last commit.
    has_rejects: bool,
}

impl Progress {
    /// Takes each sink's id, and who keeps its positions.
    pub fn new(sinks: impl IntoIterator<Item = (SinkId, PositionStore)>) -> Self {
        let (sink_ids, stores) = sinks.into_iter().unzip();
        Self {
            sink_ids,
            stores,
            partitions: BTreeMap::new(),
        }
    }

    /// Starts a partition anew. Returns the lowest position of its sinks.
    pub fn claim(&mut self, claim: Claim) -> Position {
        let earlier = self.partitions.remove(&claim.partition);
        let mut sinks = Vec::new();
        for (sink, mut start) in claim.sinks.into_iter().enumerate() {
            // The source may lag behind a sink whose positions it keeps. Going back to it would repeat records.
            if let Some(earlier) = &earlier
                && self.stores[sink] == PositionStore::Source
            {
                let known = &earlier.sinks[sink].committed;
                // Under a new leader the log may have been cut, and only the source's position was checked for that.
                let is_same_log = known.position.leader_epoch == start.position.leader_epoch;
                let is_further = known.position.mark() > start.position.mark();
                if start.is_saved && known.is_saved && is_same_log && is_further {
                    start.position = known.position.clone();
                }
            }
            sinks.push(SinkProgress {
                committed: start,
                has_rejects: false,
            });
        }
        let positions = sinks.iter().map(|sink| &sink.committed.position);
        let lowest = positions.min_by_key(|position| position.mark());
        let lowest = lowest.expect("a feed has a sink").clone();
        let progress = PartitionProgress {
            read: lowest.clone(),
            sinks,
            in_source: claim.in_source,
        };
        self.partitions.insert(claim.partition, progress);
        lowest
    }

    pub fn release(&mut self, partition: &Partition) {
        self.partitions.remove(partition);
    }

    /// Notes that every record before `position` has been delivered, and none after it.
    pub fn set_read(&mut self, partition: &Partition, position: Position) {
        if let Some(progress) = self.partitions.get_mut(partition) {
            let is_at_same_offset = position.next == progress.read.next;
            let tick = if is_at_same_offset {
                progress.read.tick
            } else {
                0
            };
            progress.read = Position { tick, ..position };
        }
    }

    /// Has the reading begin at `mark`, which is not past the lowest position.
    pub fn rewind(&mut self, partition: &Partition, mark: Mark) -> Position {
        let read = &mut self
            .partitions
            .get_mut(partition)
            .expect("it is claimed")
            .read;
        read.next = mark.next;
        read.tick = mark.tick;
        read.clone()
    }

    /// Notes that the alerts of a tick have been delivered.
    pub fn note_tick(&mut self, partition: &Partition, mark: Mark) {
        if let Some(progress) = self.partitions.get_mut(partition)
            && progress.read.next == mark.next
        {
            progress.read.tick = mark.tick;
        }
    }

    pub fn read(&self, partition: &Partition) -> Option<&Position> {
        Some(&self.partitions.get(partition)?.read)
    }

    /// Whether the sink has committed records that the lane has yet to read. If not, it needs every record that comes.
    pub fn is_ahead(&self, sink: SinkIndex) -> bool {
        let mut partitions = self.partitions.values();
        partitions.any(|progress| progress.committed(sink).next > progress.read.next)
    }

    /// Whether `position` has a later leader epoch than that of a sink which is ahead of the reading.
    ///
    /// The new leader may have truncated the log, and written other records at offsets that the sink would skip.
    pub fn meets_new_leader_while_ahead(&self, partition: &Partition, position: &Position) -> bool {
        let Some(progress) = self.partitions.get(partition) else {
            return false;
        };
        (0..self.stores.len()).any(|sink| {
            let committed = progress.committed(sink);
            let is_ahead = committed.next > progress.read.next;
            is_ahead
                && committed.leader_epoch.is_some()
                && position.leader_epoch > committed.leader_epoch
        })
    }

    /// Whether the sink has yet to commit the record at `offset`.
    pub fn needs(&self, sink: SinkIndex, partition: &Partition, offset: i64) -> bool {
        let progress = self.partitions.get(partition);
        progress.is_none_or(|progress| offset >= progress.committed(sink).next)
    }

    /// Whether the sink has yet to commit the alerts of the tick at `mark`.
    pub fn needs_tick(&self, sink: SinkIndex, partition: &Partition, mark: Mark) -> bool {
        let progress = self.partitions.get(partition);
        progress.is_none_or(|progress| mark > progress.committed(sink).mark())
    }

    pub fn note_reject(&mut self, sink: SinkIndex, partition: &Partition) {
        if let Some(progress) = self.partitions.get_mut(partition) {
            progress.sinks[sink].has_rejects = true;
        }
    }

    pub fn sinks_with_unsaved_starts(&self) -> Vec<SinkIndex> {
        let has_unsaved_start = |&sink: &SinkIndex| {
            let mut partitions = self.partitions.values();
            partitions.any(|progress| !progress.sinks[sink].committed.is_saved)
        };
        (0..self.stores.len()).filter(has_unsaved_start).collect()
    }

    /// How far every sink has committed.
    pub fn lowest(&self, partition: &Partition) -> Option<Mark> {
        let sinks = self.partitions.get(partition)?.sinks.iter();
        sinks.map(|sink| sink.committed.position.mark()).min()
    }

    /// The positions that a sink would have if it committed now. `pass` is the lane's present reading.
    pub fn prepare_commit(&self, sink: SinkIndex, pass: Pass) -> PendingCommit {
        let mut pending = PendingCommit {
            sink,
            moves: Vec::new(),
            updates: Vec::new(),
            source_positions: FeedPositions::new(),
        };
        for (partition, progress) in &self.partitions {
            let committed = &progress.sinks[sink].committed;
            let position = progress.position_after_commit(sink, pass);
            let has_moved = !committed.is_saved || position != committed.position;
            if self.stores[sink] == PositionStore::Transaction {
                let all = self.feed_position(progress, Some((sink, &position)));
                if has_moved || progress.in_source.as_ref() != Some(&all) {
                    pending.source_positions.insert(partition.clone(), all);
                }
            }
            if !has_moved {
                continue;
            }
            if self.stores[sink] == PositionStore::Sink {
                pending.updates.push(PositionUpdate {
                    partition: partition.clone(),
                    from: committed.stored,
                    to: position.clone(),
                });
                pending.updates.extend(committed.forwarding.clone());
            }
            pending.moves.push((partition.clone(), position));
        }
        pending
    }

    /// Moves the sink to the positions that it has now committed.
    pub fn committed(&mut self, pending: PendingCommit) -> SourcePositions {
        let mut started = Vec::new();
        for (partition, position) in pending.moves {
            let progress = self.partitions.get_mut(&partition);
            let sink = &mut progress.expect("it was prepared").sinks[pending.sink];
            if !sink.committed.is_saved {
                started.push(partition);
            }
            *sink = SinkProgress {
                committed: SinkStart {
                    stored: Some(position.mark()),
                    position,
                    is_saved: true,
                    forwarding: None,
                },
                has_rejects: false,
            };
        }
        for (partition, position) in &pending.source_positions {
            let progress = self.partitions.get_mut(partition);
            progress.expect("it was prepared").in_source = Some(position.clone());
        }
        // A new sink may start just where the source stands. No acknowledgement would then say that this is saved.
        let mut positions = self.compare_with_source(&started);
        positions.saved.extend(pending.source_positions);
        positions
    }

    /// Finds the positions that the source lacks, and which of those of the newly `started` partitions it has.
    pub fn compare_with_source(&mut self, started: &[Partition]) -> SourcePositions {
        let mut found = SourcePositions::default();
        for (partition, progress) in &self.partitions {
            // The source must not vouch for a start that a sink has yet to commit.
            if progress.sinks.iter().any(|sink| !sink.committed.is_saved) {
                continue;
            }
            let position = self.feed_position(progress, None);
            if progress.in_source.as_ref() != Some(&position) {
                found.unsaved.insert(partition.clone(), position);
            } else if started.contains(partition) {
                found.saved.insert(partition.clone(), position);
            }
        }
        // The ledger retries an acknowledgement by itself, so these count as handed over. With a transactional sink
        // nothing is acknowledged, and they stay unsaved until its next commit carries them.
        if !self.stores.contains(&PositionStore::Transaction) {
            for (partition, position) in &found.unsaved {
                let progress = self.partitions.get_mut(partition);
                progress.expect("it was just seen").in_source = Some(position.clone());
            }
        }
        found
    }

    /// The committed positions of all sinks, with that of one sink perhaps `replaced`.
    fn feed_position(
        &self,
        progress: &PartitionProgress,
        replaced: Option<(SinkIndex, &Position)>,
    ) -> FeedPosition {
        let position_of = |sink| match replaced {
            Some((replaced_sink, position)) if replaced_sink == sink => position,
            _ => progress.committed(sink),
        };
        let ids = self.sink_ids.iter().enumerate();
        FeedPosition::of_sinks(ids.map(|(sink, id)| (id, position_of(sink))))
            .expect("a feed has a sink")
    }
}

impl PartitionProgress {
    fn committed(&self, sink: SinkIndex) -> &Position {
        &self.sinks[sink].committed.position
    }

    fn position_after_commit(&self, sink: SinkIndex, pass: Pass) -> Position {
        let committed = self.committed(sink);
        if self.read.mark() < committed.mark() {
            return committed.clone();
        }
        let mut passes = committed.passes.clone();
        let has_rejects = self.sinks[sink].has_rejects;
        passes.record(committed.next..self.read.next, pass, has_rejects);
        Position {
            passes,
            ..self.read.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partition() -> Partition {
        Partition::new("t", 0)
    }

    fn id(sink: SinkIndex) -> SinkId {
        SinkId::of(&sink.to_string())
    }

    fn claim(offsets: &[i64]) -> Claim {
        let start = |&next: &i64| SinkStart {
            position: Position::at(next),
            stored: Some(Position::at(next).mark()),
            is_saved: true,
            forwarding: None,
        };
        Claim {
            partition: partition(),
            sinks: offsets.iter().map(start).collect(),
            in_source: None,
            end: None,
            available: 0..i64::MAX,
        }
    }

    fn progress(stores: &[PositionStore], offsets: &[i64]) -> Progress {
        let sinks = stores.iter().enumerate();
        let mut progress = Progress::new(sinks.map(|(sink, &store)| (id(sink), store)));
        progress.claim(claim(offsets));
        progress
    }

    #[test]
    fn a_sink_that_is_ahead_skips_records_and_stays_until_the_reading_passes_it() {
        let mut progress = progress(&[PositionStore::Sink; 2], &[10, 3]);
        assert_eq!(progress.read(&partition()).unwrap().next, 3);
        assert!(progress.is_ahead(0) && !progress.is_ahead(1));
        assert!(!progress.needs(0, &partition(), 9));
        assert!(progress.needs(0, &partition(), 10));

        progress.set_read(&partition(), Position::at(7));
        assert!(progress.prepare_commit(0, Pass::random()).is_empty());

        progress.set_read(&partition(), Position::at(12));
        let pending = progress.prepare_commit(0, Pass::random());
        assert_eq!(pending.updates[0].from, Some(Position::at(10).mark()));
        assert_eq!(pending.updates[0].to.next, 12);
    }

    #[test]
    fn a_transaction_carries_the_committed_positions_of_the_other_sinks() {
        let stores = [PositionStore::Transaction, PositionStore::Source];
        let mut progress = progress(&stores, &[0, 0]);
        progress.set_read(&partition(), Position::at(4));
        let pending = progress.prepare_commit(1, Pass::random());
        assert_eq!(progress.committed(pending).unsaved.len(), 1);

        progress.set_read(&partition(), Position::at(9));
        let pending = progress.prepare_commit(0, Pass::random());
        let position = &pending.source_positions[&partition()];
        assert_eq!(position.lowest.next, 4);
        assert_eq!(position.of_sink(&id(0)).next, 9);
        assert!(progress.committed(pending).unsaved.is_empty());
    }

    #[test]
    fn a_new_claim_does_not_go_back_to_a_source_that_lags() {
        let mut progress = progress(&[PositionStore::Source], &[0]);
        progress.set_read(&partition(), Position::at(4));
        let pending = progress.prepare_commit(0, Pass::random());
        progress.committed(pending);
        assert_eq!(progress.claim(claim(&[0])).next, 4);

        // Another owner may have had the partition meanwhile, and it may have been moved back on purpose.
        progress.release(&partition());
        assert_eq!(progress.claim(claim(&[0])).next, 0);
    }
}
