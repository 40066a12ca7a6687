//! Decodes the parcels of one file into a pipeline, and counts its records.

use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::{Settings, Stream};

use super::input::Input;
use super::reader::FileReader;
use super::snapshot::Snapshot;
use crate::decode::MessageDecoder;
use crate::error::Result;
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::{Flow, Pipeline};

/// Delivers a file that no position counts, on this thread. It may stop early once it has `enough_records`.
pub fn deliver_file(
    input: Input,
    settings: &Settings,
    decoder: &mut MessageDecoder,
    pipeline: &mut Pipeline,
    enough_records: u64,
) -> Result<()> {
    let mut reader = FileReader::open(input, settings, 0)?;
    let mut file = FileDecoder::new(None, 0);
    let mut parcel = Parcel::default();
    while !parcel.is_last && file.records < enough_records {
        parcel.clear();
        reader.fill(&mut parcel)?;
        parcel.manifest.read_at = Instant::now();
        file.deliver(decoder, &mut parcel, pipeline)?
            .into_result()?;
    }
    Ok(())
}

pub struct FileDecoder {
    /// The file, if positions count its records.
    snapshot: Option<Arc<Snapshot>>,
    /// Carries a text file's unfinished record from one piece to the next.
    stream: Stream,
    /// How many records have been delivered, rejected or left out.
    records: u64,
}

impl FileDecoder {
    /// The first `skipped` records are left out.
    pub fn new(snapshot: Option<Arc<Snapshot>>, skipped: u64) -> Self {
        Self {
            snapshot,
            stream: Stream::after(skipped),
            records: skipped,
        }
    }

    /// Takes the next parcel of a [`FileReader`]. `decoder` must see nothing else until the file's end.
    pub fn deliver(
        &mut self,
        decoder: &mut MessageDecoder,
        parcel: &mut Parcel,
        pipeline: &mut Pipeline,
    ) -> Result<Flow> {
        let Some(first_record) = parcel.manifest.first_record else {
            return self.deliver_text(decoder, parcel, pipeline);
        };
        self.records = first_record - 1 + parcel.values.len() as u64;
        if let Some(file) = &self.snapshot {
            let position = file.position(self.records as i64, parcel.is_last);
            parcel.advances.push((file.partition.clone(), position));
        }
        pipeline.deliver(decoder, parcel)
    }

    fn deliver_text(
        &mut self,
        decoder: &mut MessageDecoder,
        parcel: &Parcel,
        pipeline: &mut Pipeline,
    ) -> Result<Flow> {
        let piece = parcel.values.message(0);
        pipeline.begin_parcel(&parcel.manifest, piece.len())?;
        let mut is_halted = false;
        let outcome = decoder.decode_piece(&mut self.stream, parcel, |decoded| {
            let (flow, last_record) = pipeline.deliver_batch(&decoded, &parcel.manifest)?;
            self.records = self.records.max(last_record);
            // Only an error stops the stream, so a halt travels as one.
            is_halted = matches!(flow, Flow::Halt(_));
            flow.into_result()
        });
        let flow = match outcome {
            Ok(()) => Flow::Continue,
            Err(cause) if is_halted => Flow::Halt(cause),
            Err(error) => return Err(error),
        };
        if let Some(file) = &self.snapshot {
            let is_whole = parcel.is_last && !is_halted;
            pipeline.set_read(
                &file.partition,
                file.position(self.records as i64, is_whole),
            );
        }
        Ok(flow)
    }
}
