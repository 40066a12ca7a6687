//! Stops at the first reject, as `rejects.stop` asks.
//!
//! No sink can take a row back, so the records are first tried without being written. Then those before the first
//! reject are delivered, and can be committed.

use geosluice_parse::{Decoded, Reject};

use super::{Flow, Pipeline};
use crate::error::{Error, Result};
use crate::runtime::events::Events;
use crate::runtime::parcel::{Manifest, Parcel, ParcelDecoder};
use crate::runtime::rejects::Recorder;
use crate::runtime::sink::{SinkIndex, Stream};
use crate::runtime::step::Passage;

pub(super) struct FirstReject {
    pub reject: Reject,
    /// The sink that would refuse it, if it would come that far.
    pub sink: Option<SinkIndex>,
}

impl FirstReject {
    fn order(&self) -> (usize, u64) {
        (self.reject.message, self.reject.record)
    }
}

impl Pipeline {
    /// Takes the first message that has a reject, and all after it, out of the parcel and its advances.
    pub(super) fn cut_at_first_reject(
        &mut self,
        decoder: &mut dyn ParcelDecoder,
        parcel: &mut Parcel,
    ) -> Result<Flow> {
        let mut first_of_each_batch = Vec::new();
        decoder.decode(parcel, &mut |decoded, manifest| {
            first_of_each_batch.extend(self.first_reject(decoded, manifest)?);
            Ok(())
        })?;
        let Some(first) = first_of_each_batch
            .into_iter()
            .min_by_key(FirstReject::order)
        else {
            return Ok(Flow::Continue);
        };

        for message in first.reject.message..parcel.values.len() {
            let Some((partition, offset)) = parcel.manifest.place(message, 1) else {
                continue;
            };
            for (advanced, position) in &mut parcel.advances {
                if *advanced == partition {
                    position.next = position.next.min(offset);
                }
            }
        }
        parcel.values.truncate(first.reject.message);
        Ok(Flow::Halt(self.halt_error(first, &parcel.manifest)))
    }

    /// The first record of a batch that some sink lacks and would not get.
    pub(super) fn first_reject(
        &mut self,
        decoded: &Decoded,
        manifest: &Manifest,
    ) -> Result<Option<FirstReject>> {
        let mut rejects: Vec<_> = decoded.rejects().collect();
        let mut found = Vec::new();
        let mut rest = Some(Events::new(decoded, manifest));
        while let Some(events) = rest {
            let run = self.begin_run(events);
            rest = run.rest;
            let mut passage = Passage::new(run.events);
            while let Some(mut events) = passage.next_piece(&mut self.steps)? {
                rejects.extend(events.take_rejects());
                for sink in self.recipients(manifest) {
                    found.extend(self.first_refusal(sink, &events)?);
                }
            }
        }
        for reject in rejects {
            let place = manifest.place(reject.message, reject.record);
            let mut sinks = self.recipients(manifest);
            if sinks.any(|sink| self.is_needed(sink, &place)) {
                found.push(FirstReject { reject, sink: None });
            }
        }
        Ok(found.into_iter().min_by_key(FirstReject::order))
    }

    /// The first of these events that a sink, or one of its own steps, would refuse.
    fn first_refusal(&mut self, sink: SinkIndex, events: &Events) -> Result<Option<FirstReject>> {
        if self.outputs[sink].label.stream == Stream::Alerts {
            return Ok(None);
        }
        let mut passage = Passage::new(self.lacked_by(sink, events));
        let mut rejects = Vec::new();
        while let Some(mut own) = passage.next_piece(&mut self.outputs[sink].steps)? {
            let refusals = self.call_sink(sink, |writer| writer.refusals(&own))?;
            own.refuse(refusals);
            rejects.extend(own.take_rejects());
        }
        let sink = Some(sink);
        let found = rejects
            .into_iter()
            .map(|reject| FirstReject { reject, sink });
        Ok(found.min_by_key(FirstReject::order))
    }

    pub(super) fn halt_error(&self, first: FirstReject, manifest: &Manifest) -> Error {
        let record = Recorder::new(manifest).record(first.reject);
        let error = Error::Failed(format!("stopped, as rejects.stop asks, at {record}"));
        match first.sink {
            Some(sink) => self.outputs[sink].label.blame(error),
            None => error,
        }
    }
}
