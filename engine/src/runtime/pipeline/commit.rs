//! The part of the pipeline that moves positions: it claims partitions, commits one sink, and aborts all sinks.
//!
//! A claim finds where each sink is to go on. A commit makes the steps' inputs and the rejects durable first, and
//! then one sink's rows and positions, so that no position moves past a record that is stored nowhere.
//! The [glossary](crate::runtime#glossary) explains these words.

use std::collections::HashSet;
use std::time::Instant;

use super::Pipeline;
use super::tracking::stateful;
use crate::error::Result;
use crate::runtime::passes::Pass;
use crate::runtime::position::{Partition, Positions};
use crate::runtime::progress::{Claim, SourcePositions, Start};
use crate::runtime::sink::{Checkpoint, Commit, LateRefusals, Membership, SinkIndex};
use crate::runtime::state::SnapshotHints;

/// In a replay, a sink commits early once this many journal entries wait for it.
const JOURNAL_ENTRIES_MAX: usize = 20_000;

/// What a claim has found.
#[derive(Debug)]
pub struct Claimed {
    /// Where to read each partition from.
    pub starts: Vec<Start>,
    /// The sinks that must commit their first positions before anything is read. Otherwise a start such as `latest`
    /// would move with a crash.
    pub unsaved_starts: Vec<SinkIndex>,
    pub positions: SourcePositions,
}

impl Pipeline {
    /// Readies every sink for these partitions, and returns the positions that each stores.
    pub fn claim_sinks(&mut self, partitions: &[Partition]) -> Result<Vec<Positions>> {
        if let Some(keeper) = &mut self.keeper {
            keeper.fence(partitions)?;
        }
        let sinks = 0..self.outputs.len();
        sinks
            .map(|sink| self.call_sink(sink, |writer| writer.claim()))
            .collect()
    }

    /// Starts each claimed partition at the lowest offset that a sink needs, or at the snapshot of the steps before it.
    pub fn start_partitions(&mut self, claims: Vec<Claim>) -> Result<Claimed> {
        let mut starts = Vec::new();
        let mut partitions = Vec::new();
        for claim in claims {
            let partition = claim.partition.clone();
            let end = claim.end;
            let mut position = self.progress.claim(claim.clone());
            if let Some(keeper) = &mut self.keeper {
                let (mark, warning) =
                    keeper.start(&mut stateful(&mut self.steps), &claim, &position)?;
                if let Some(warning) = warning {
                    self.observer.state_warning(&partition, warning);
                }
                position = self.progress.rewind(&partition, mark);
            }
            partitions.push(partition.clone());
            starts.push(Start {
                partition,
                position,
                end,
            });
        }
        Ok(Claimed {
            starts,
            unsaved_starts: self.progress.sinks_with_unsaved_starts(),
            positions: self.progress.compare_with_source(&partitions),
        })
    }

    /// Forgets partitions that the lane has given up.
    pub fn release(&mut self, partitions: &[Partition]) {
        for partition in partitions {
            self.progress.release(partition);
            if let Some(keeper) = &mut self.keeper {
                keeper.release(&mut stateful(&mut self.steps), partition);
            }
        }
    }

    /// The sinks that have gathered enough to commit before their intervals are up.
    pub fn due_sinks(&self) -> Vec<SinkIndex> {
        let is_due = |&sink: &SinkIndex| {
            let output = &self.outputs[sink];
            output.sink.is_due() || output.replayed.len() >= JOURNAL_ENTRIES_MAX
        };
        (0..self.outputs.len()).filter(is_due).collect()
    }

    /// Adds an entry to the replay journal, which the sink's next commit takes along.
    pub fn add_journal_entry(&mut self, sink: SinkIndex, entry: String) {
        self.outputs[sink].replayed.push(entry);
    }

    /// Commits all that one sink has been given, together with its positions.
    ///
    /// Returns which positions the source has or still lacks, and what the sink has committed beside its rows.
    pub fn commit(
        &mut self,
        sink: SinkIndex,
        membership: Option<Membership>,
        hints: &SnapshotHints,
    ) -> Result<(SourcePositions, Checkpoint)> {
        let began = Instant::now();
        if let Some(keeper) = &mut self.keeper {
            let read = |partition: &Partition| Some(self.progress.read(partition)?.mark());
            keeper.before_commit(&mut stateful(&mut self.steps), hints, read)?;
        }
        loop {
            // A sink may refuse rows as late as its commit. Those become rejects, and a position records whether its
            // offsets had any, so the positions are prepared again for each attempt.
            let mut pending = self.progress.prepare_commit(sink, self.pass);
            let output = &self.outputs[sink];
            let has_work = !pending.is_empty()
                || output.tally.events > 0
                || output.tally.has_rejects()
                || !output.replayed.is_empty();
            let checkpoint = Checkpoint {
                updates: std::mem::take(&mut pending.updates),
                source_positions: pending.source_positions.clone(),
                membership: membership.clone(),
                replayed: output.replayed.clone(),
                will_be_acknowledged: true,
            };
            self.rejects.sync()?;
            if has_work {
                match self.call_sink(sink, |writer| writer.commit(&checkpoint))? {
                    Commit::Done => self.count_commit(sink, began),
                    Commit::Refused(batches) => {
                        self.reject_late_refusals(sink, batches)?;
                        continue;
                    }
                }
            }
            let positions = self.progress.committed(pending);
            if let Some(keeper) = &mut self.keeper {
                keeper.after_commit(|partition| self.progress.lowest(partition))?;
            }
            return Ok((positions, checkpoint));
        }
    }

    /// Commits every sink, for a command such as `parse` that saves no positions. Since no source will forget the
    /// records, standard output need not wait until they have been read.
    pub fn finish(&mut self) -> Result<()> {
        let began = Instant::now();
        for sink in 0..self.outputs.len() {
            let checkpoint = Checkpoint::default();
            while let Commit::Refused(batches) =
                self.call_sink(sink, |writer| writer.commit(&checkpoint))?
            {
                self.reject_late_refusals(sink, batches)?;
            }
            self.count_commit(sink, began);
        }
        self.rejects.sync()
    }

    fn count_commit(&mut self, sink: SinkIndex, began: Instant) {
        let output = &mut self.outputs[sink];
        output.replayed.clear();
        let tally = std::mem::take(&mut output.tally);
        self.observer.committed(sink, &tally, began.elapsed());
    }

    /// Makes rejects of rows that a sink took at their write and refused at its commit.
    fn reject_late_refusals(&mut self, sink: SinkIndex, batches: Vec<LateRefusals>) -> Result<()> {
        let mut undelivered = HashSet::new();
        for LateRefusals { lineage, rows } in batches {
            let count = rows.len() as u64;
            self.outputs[sink].tally.events -= count;
            self.observer.dropped(sink, count);
            let manifest = lineage.manifest();
            let reject =
                |pipeline: &mut Self| pipeline.reject(lineage.rejects(rows), manifest, Some(sink));
            let Some(whole) = &manifest.replayed else {
                reject(self)?;
                continue;
            };
            // A replayed record that fails again is stored already. One from within a replayed message is not.
            let parts = self.holding_rejects(reject)?;
            if parts.iter().any(|part| part.identity() == whole.identity) {
                undelivered.insert(whole.journal_entry.clone());
            } else {
                let attempt = self.store_parts(sink, whole, parts)?;
                self.add_journal_entry(sink, attempt);
            }
        }
        let entries = &mut self.outputs[sink].replayed;
        entries.retain(|entry| !undelivered.contains(entry));
        Ok(())
    }

    /// Drops all that is not committed. Those records will be read again, so a new pass begins, which tells their
    /// new rejects from any that are stored already.
    pub fn abort(&mut self) {
        for (sink, output) in self.outputs.iter_mut().enumerate() {
            self.active_sink.set(Some(sink));
            output.sink.abort();
            output.replayed.clear();
            let tally = std::mem::take(&mut output.tally);
            self.observer.dropped(sink, tally.events);
        }
        self.active_sink.set(None);
        self.pass = Pass::random();
        if let Some(keeper) = &mut self.keeper {
            keeper.abort(&mut stateful(&mut self.steps));
        }
    }
}
