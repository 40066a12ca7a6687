//! Stores rejects, the records that did not become events, and counts them for the sinks that will lack them.

use geosluice_parse::Reject;

use super::Pipeline;
use super::halt::FirstReject;
use crate::error::Result;
use crate::runtime::parcel::{Manifest, ReplayedReject};
use crate::runtime::position::Partition;
use crate::runtime::rejects::{Recorder, RejectRecord};
use crate::runtime::sink::SinkIndex;

impl Pipeline {
    /// Stores rejects of one parcel. `refused_by` is the sink that has refused them, or `None` if no sink gets them.
    pub(super) fn reject(
        &mut self,
        rejects: Vec<Reject>,
        manifest: &Manifest,
        refused_by: Option<SinkIndex>,
    ) -> Result<()> {
        if rejects.is_empty() {
            return Ok(());
        }
        let mut recorder = Recorder::new(manifest);
        for reject in rejects {
            let place = manifest.place(reject.message, reject.record);
            let mut lacking = match refused_by {
                Some(sink) => vec![sink],
                None => self.recipients(manifest).collect(),
            };
            lacking.retain(|&sink| self.is_needed(sink, &place));
            if lacking.is_empty() {
                continue;
            }
            // With `rejects.stop`, a trial run finds rejects before delivery. Only one refused at a commit gets here.
            if self.options.stops_at_reject {
                let sink = refused_by;
                return Err(self.halt_error(FirstReject { reject, sink }, manifest));
            }

            let cause = reject.fault.cause;
            let mut record = recorder.record(reject);
            match refused_by {
                Some(sink) => record.set_sink(&self.outputs[sink].label),
                None => {
                    let ahead = self
                        .recipients(manifest)
                        .filter(|sink| !lacking.contains(sink));
                    record.not_for = ahead
                        .map(|sink| self.outputs[sink].label.id.clone())
                        .collect();
                }
            }
            if let Some((partition, _)) = &place {
                self.stamp(&mut record, partition, &lacking);
            }
            match &mut self.held_rejects {
                Some(held) => held.push(record.clone()),
                None => self.rejects.write(&record)?,
            }
            for sink in lacking {
                let tally = &mut self.outputs[sink].tally;
                match refused_by {
                    Some(_) => tally.refusals[cause as usize] += 1,
                    None => tally.rejects[cause as usize] += 1,
                }
            }
            self.observer.rejected(record, cause, refused_by);
        }
        Ok(())
    }

    /// Ties a reject to this pass, by which a replay tells whether its record has been read again since.
    fn stamp(&mut self, record: &mut RejectRecord, partition: &Partition, lacking: &[SinkIndex]) {
        let Some(read) = self.progress.read(partition) else {
            return;
        };
        if self.options.has_volatile_positions {
            return;
        }
        record.set_pass(self.pass, partition, &read.topic_id);
        for &sink in lacking {
            self.progress.note_reject(sink, partition);
        }
    }

    /// Runs `deliver`, and returns the rejects that it makes in place of storing them.
    ///
    /// A replay needs this, since a record that fails again is stored already.
    pub fn holding_rejects(
        &mut self,
        deliver: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Vec<RejectRecord>> {
        self.held_rejects = Some(Vec::new());
        let outcome = deliver(self);
        let held = self.held_rejects.take().unwrap_or_default();
        outcome.map(|()| held)
    }

    /// Stores the `parts`: the records that are still bad in a replayed message whose other records were delivered.
    /// The journal is about to list the `whole` as delivered, so they would otherwise be lost.
    ///
    /// Returns the journal entry that makes them count.
    pub fn store_parts(
        &mut self,
        sink: SinkIndex,
        whole: &ReplayedReject,
        parts: Vec<RejectRecord>,
    ) -> Result<String> {
        // If this attempt is never committed, the random suffix tells its parts from those of the next.
        let attempt = format!("{}#{:08x}", whole.journal_entry, fastrand::u32(..));
        let label = &self.outputs[sink].label;
        for mut part in parts {
            part.replay_of = Some(attempt.clone());
            // Each sink's journal knows only its own attempts.
            if !label.is_only {
                part.set_sink(label);
            }
            // A part of a file's reject is numbered from that reject's start, so no position in the file can judge it.
            if whole.is_from_topic {
                part.pass = whole.pass;
                part.source_id.clone_from(&whole.source_id);
            }
            self.rejects.write(&part)?;
        }
        Ok(attempt)
    }
}
