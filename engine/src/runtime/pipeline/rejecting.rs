//! Stores rejects, the records that did not become events, and counts them for the sinks that will lack them.

use geosluice_parse::Reject;

use super::Pipeline;
use super::halt::FirstReject;
use crate::error::Result;
use crate::runtime::parcel::Manifest;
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
            self.observer.rejected(&record, cause);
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

    /// Stores a reject that was held. It is durable before the next commit.
    pub fn store_reject(&mut self, record: &RejectRecord) -> Result<()> {
        self.rejects.write(record)
    }
}
