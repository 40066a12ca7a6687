//! Decodes messages, and hands each record to the sink or to the rejects.

use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::{Cause, Decoded, Decoder, Reject};

use crate::config::Feed;
use crate::error::Result;
use crate::log::Throttle;
use crate::metrics::Metrics;
use crate::rejects::{Keeper, Record};
use crate::sink::{Checkpoint, Sink};
use crate::source::{Envelopes, Parcel};

pub struct Delivery {
    pub decoder: Decoder,
    pub outlet: Outlet,
}

/// The half of a delivery that takes decoded batches.
pub struct Outlet {
    name: String,
    pub sink: Box<dyn Sink>,
    rejects: Box<dyn Keeper>,
    pub metrics: Arc<Metrics>,
    warnings: Throttle<Cause>,
    /// Envelopes name files, not topics.
    pub is_from_file: bool,
}

impl Delivery {
    pub fn new(feed: &Feed, sink: Box<dyn Sink>, rejects: Box<dyn Keeper>, metrics: &Arc<Metrics>) -> Result<Self> {
        let name = if feed.name.is_empty() { String::new() } else { format!("{}: ", feed.name) };
        let outlet = Outlet {
            name,
            sink,
            rejects,
            metrics: Arc::clone(metrics),
            warnings: Throttle::default(),
            is_from_file: false,
        };
        Ok(Self { decoder: feed.decoder()?, outlet })
    }

    pub fn deliver(&mut self, parcel: &mut Parcel) -> Result<()> {
        self.outlet.metrics.bytes.add(parcel.values.message_bytes() as u64);
        self.decoder.decode(&mut parcel.values, |decoded| self.outlet.take(&decoded, &parcel.envelopes, parcel.read_at))
    }
}

impl Outlet {
    pub fn take(&mut self, decoded: &Decoded, envelopes: &Envelopes, read_at: Instant) -> Result<()> {
        self.metrics.blank_records.add(decoded.skipped.blank);
        self.metrics.header_records.add(decoded.skipped.header);
        decoded.rejects().try_for_each(|reject| self.reject(reject, envelopes))?;
        if decoded.events.num_rows() > 0 {
            let refused = self.sink.write(&decoded.events)?;
            self.metrics.delivered((decoded.events.num_rows() - refused.len()) as u64, read_at);
            refused
                .into_iter()
                .try_for_each(|(row, fault)| self.reject(decoded.reject_event(row, fault), envelopes))?;
        }
        self.rejects.flush()
    }

    fn reject(&mut self, reject: Reject, envelopes: &Envelopes) -> Result<()> {
        let (cause, envelope) = (reject.fault.cause, envelopes.get(reject.message));
        let record = Record::new(reject, envelope, self.is_from_file);
        self.rejects.keep(&record)?;
        self.metrics.rejects[cause as usize].add(1);
        self.warnings.warn(cause, format_args!("{}rejected {record}", self.name));
        Ok(())
    }

    /// Rejects are made durable first, as the sink's commit may move the position.
    pub fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.rejects.sync()?;
        self.sink.commit(checkpoint)?;
        self.metrics.commits.add(1);
        Ok(())
    }
}
