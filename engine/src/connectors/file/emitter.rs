//! The half of the file source on a [lane's](crate::runtime#glossary) worker thread. It finds each sink's position in
//! the assigned files, and decodes them.

use std::sync::Arc;

use super::assigned::SharedFiles;
use super::decoder::FileDecoder;
use super::resume::{Resumption, first_position};
use super::snapshot::Snapshot;
use crate::connectors::sink::{ConnectedSink, StoredPositions, needs_state_file};
use crate::connectors::state::StateFile;
use crate::decode::{Decoding, MessageDecoder};
use crate::error::Result;
use crate::observe::log;
use crate::runtime::parcel::{Numbering, Parcel};
use crate::runtime::pipeline::{Flow, Pipeline};
use crate::runtime::position::{FeedPositions, Partition, Position, Positions, positions_of_sink};
use crate::runtime::progress::{Claim, SinkStart};
use crate::runtime::sink::SinkIndex;
use crate::runtime::source::Emitter;

pub struct FileEmitter {
    decoding: Decoding,
    sinks: Vec<ConnectedSink>,
    /// What each sink stored when the run began, if it stores positions.
    stored_at_start: Vec<Option<StoredPositions>>,
    assigned: SharedFiles,
    /// The file that is being decoded, with a decoder that has seen nothing else.
    current: Option<(FileDecoder, MessageDecoder)>,
}

impl FileEmitter {
    pub fn new(
        decoding: &Decoding,
        sinks: &[ConnectedSink],
        assigned: &SharedFiles,
    ) -> Result<Self> {
        Ok(Self {
            decoding: decoding.clone(),
            sinks: sinks.to_vec(),
            stored_at_start: sinks
                .iter()
                .map(ConnectedSink::stored_positions)
                .collect::<Result<_>>()?,
            assigned: Arc::clone(assigned),
            current: None,
        })
    }

    /// Where each sink goes on in the file, or `None` for one that has never had it.
    fn find_starts(
        &self,
        file: &Snapshot,
        positions: &[Positions],
    ) -> Result<Vec<Option<SinkStart>>> {
        let mut starts = Vec::new();
        for (sink, connected) in self.sinks.iter().enumerate() {
            let resumption = Resumption {
                decoding: &self.decoding,
                sink: &connected.label,
                file,
            };
            let start = match &self.stored_at_start[sink] {
                Some(at_start) => resumption.find(&positions[sink], &at_start.others),
                None => resumption.find(&positions[sink], &Default::default()),
            };
            starts.push(start.map_err(|error| connected.label.blame(error))?);
        }
        Ok(starts)
    }

    /// Where a sink starts that has never had the file.
    fn first_start(
        &self,
        sink: SinkIndex,
        file: &Snapshot,
        others: &[Option<SinkStart>],
    ) -> SinkStart {
        let stored = &self.stored_at_start[sink];
        let is_new = stored.as_ref().is_none_or(|stored| stored.own.is_empty());
        let position = first_position(file, is_new, others);
        if position.next > 0 {
            log::warn_once(
                self.decoding
                    .context
                    .new_sink_notice(&self.sinks[sink].label),
            );
        }
        SinkStart {
            position,
            ..SinkStart::default()
        }
    }

    /// `positions` are those of each sink. If the file has moved, they are told, so that no other file takes its past.
    fn claim(
        &self,
        partition: &Partition,
        positions: &mut [Positions],
        in_state: &FeedPositions,
    ) -> Result<Claim> {
        let file = Arc::clone(&self.assigned.lock().unwrap().snapshots[partition]);
        let found = self.find_starts(&file, positions)?;
        let mut starts = Vec::new();
        for (sink, start) in found.iter().enumerate() {
            let start = match start {
                Some(start) => start.clone(),
                None => self.first_start(sink, &file, &found),
            };
            if let Some(update) = &start.forwarding {
                positions[sink].insert(update.partition.clone(), update.to.clone());
                let forwarding = &mut self.assigned.lock().unwrap().forwarding;
                forwarding.insert(update.partition.clone(), update.to.clone().into());
            }
            starts.push(start);
        }

        let mut positions = starts.iter().map(|start| &start.position);
        let lowest = positions.clone().map(|position| position.next).min();
        let is_loaded = positions.all(|position: &Position| file.is_whole_at(position));
        if is_loaded {
            log::info(format_args!(
                "{}: {} was loaded before; --from-start loads it again",
                self.decoding.context.name,
                file.path.display()
            ));
        }
        Ok(Claim {
            partition: partition.clone(),
            sinks: starts,
            in_source: in_state.get(partition).cloned(),
            end: if is_loaded { lowest } else { None },
            available: 0..i64::MAX,
        })
    }
}

impl Emitter for FileEmitter {
    fn locate(&mut self, partitions: &[Partition], stored: &[Positions]) -> Result<Vec<Claim>> {
        let mut in_state = FeedPositions::new();
        if needs_state_file(&self.sinks) {
            in_state = StateFile::read(&StateFile::path(&self.decoding.context))?.file_positions();
        }
        let mut positions = stored.to_vec();
        for (sink, connected) in self.sinks.iter().enumerate() {
            if self.stored_at_start[sink].is_none() {
                positions[sink] = positions_of_sink(&in_state, &connected.label.id);
            }
        }
        self.current = None;
        self.assigned.lock().unwrap().forwarding.clear();
        let claim = |partition| self.claim(partition, &mut positions, &in_state);
        partitions.iter().map(claim).collect()
    }

    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow> {
        let (file, decoder) = match &mut self.current {
            Some(current) => current,
            none => {
                let Numbering::ByRecord(partition) = &parcel.manifest.numbering else {
                    unreachable!("the source names the file of each parcel");
                };
                let snapshot = Arc::clone(&self.assigned.lock().unwrap().snapshots[partition]);
                let skipped = pipeline.read_offset(partition).unwrap_or(0);
                let file = FileDecoder::new(Some(snapshot), skipped as u64);
                none.insert((file, self.decoding.message_decoder()?))
            }
        };
        let flow = file.deliver(decoder, parcel, pipeline);
        if parcel.is_last {
            self.current = None;
        }
        flow
    }
}
