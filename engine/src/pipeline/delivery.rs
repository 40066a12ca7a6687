//! Decodes messages, and hands each record to the sink or to the rejects.

use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::{Cause, Decoded, Reject};

use super::{Projection, Reading};
use crate::config::Feed;
use crate::envelope::Envelopes;
use crate::error::{Error, Result};
use crate::log::Throttle;
use crate::metrics::Metrics;
use crate::rejects::{Keeper, Record};
use crate::sink::{Batch, Checkpoint, Sink};
use crate::source::Parcel;

pub struct Delivery {
    pub reading: Reading,
    pub outlet: Outlet,
}

/// The half of a delivery that takes decoded batches.
pub struct Outlet {
    name: String,
    projection: Option<Projection>,
    pub sink: Box<dyn Sink>,
    rejects: Box<dyn Keeper>,
    pub metrics: Arc<Metrics>,
    warnings: Throttle<Cause>,
    /// Envelopes name files, not topics.
    pub is_from_file: bool,
    /// The number that the first record had in its message or file, where each comes as a message of its own.
    pub record_number: Option<u64>,
    stops_at_reject: bool,
    /// The last message of which the sink has an event.
    last_written: Option<usize>,
    /// After a stop at a reject: the first message that the sink has nothing of, if it has all before.
    pub stopped_at: Option<usize>,
}

impl Delivery {
    pub fn new(
        feed: &Feed,
        sink: Box<dyn Sink>,
        rejects: Box<dyn Keeper>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self> {
        let name = if feed.name.is_empty() {
            String::new()
        } else {
            format!("{}: ", feed.name)
        };
        let reading = Reading::of_values(feed)?;
        let projection = Projection::new(feed, reading.decoder.schema())?;
        metrics.schema.get_or_init(|| {
            Arc::clone(
                projection
                    .as_ref()
                    .map_or(reading.decoder.schema(), Projection::schema),
            )
        });
        let outlet = Outlet {
            name,
            projection,
            sink,
            rejects,
            metrics: Arc::clone(metrics),
            warnings: Throttle::default(),
            is_from_file: false,
            record_number: None,
            stops_at_reject: feed.rejects.stop,
            last_written: None,
            stopped_at: None,
        };
        Ok(Self { reading, outlet })
    }

    pub fn deliver(&mut self, parcel: &mut Parcel) -> Result<()> {
        self.outlet.deliver(&mut self.reading, parcel)
    }
}

impl Outlet {
    pub fn deliver(&mut self, reading: &mut Reading, parcel: &mut Parcel) -> Result<()> {
        self.metrics.bytes.add(parcel.values.message_bytes() as u64);
        self.last_written = None;
        if let Some(projection) = &mut self.projection {
            projection.read_keys(&parcel.envelopes)?;
        }
        reading.decode(&mut parcel.values, &parcel.envelopes, |decoded| {
            self.take(decoded, &parcel.envelopes, parcel.read_at)
        })
    }

    pub fn take(
        &mut self,
        mut decoded: Decoded,
        envelopes: &Envelopes,
        read_at: Instant,
    ) -> Result<()> {
        self.projection
            .iter()
            .for_each(|projection| projection.apply(&mut decoded, envelopes));
        let decoded = &decoded;
        self.metrics.blank_records.add(decoded.skipped.blank);
        self.metrics.header_records.add(decoded.skipped.header);
        let mut batch = Batch {
            events: &decoded.events,
            decoded,
            envelopes,
        };
        if let Some(first) = self
            .stops_at_reject
            .then(|| decoded.rejects().next())
            .flatten()
        {
            let before = decoded.events.slice(
                0,
                decoded
                    .origins
                    .partition_point(|origin| (origin.message as usize) < first.message),
            );
            batch.events = &before;
            self.write(&batch, read_at)?;
            self.stopped_at = (self.last_written < Some(first.message)).then_some(first.message);
            return self.reject(first, envelopes);
        }
        decoded
            .rejects()
            .try_for_each(|reject| self.reject(reject, envelopes))?;
        self.write(&batch, read_at)?;
        self.rejects.flush()
    }

    fn write(&mut self, batch: &Batch, read_at: Instant) -> Result<()> {
        let Some(last) = batch.events.num_rows().checked_sub(1) else {
            return Ok(());
        };
        let refused = self.sink.write(batch)?;
        self.metrics.showcase.offer(batch.events);
        self.last_written = Some(batch.decoded.origins[last].message as usize);
        self.metrics
            .delivered((last + 1 - refused.len()) as u64, read_at);
        refused.into_iter().try_for_each(|(row, fault)| {
            self.reject(batch.decoded.reject_event(row, fault), batch.envelopes)
        })
    }

    fn reject(&mut self, mut reject: Reject, envelopes: &Envelopes) -> Result<()> {
        let (cause, envelope) = (reject.fault.cause, envelopes.get(reject.message));
        reject.record = self
            .record_number
            .map_or(reject.record, |first| first + reject.message as u64);
        let record = Record::new(reject, envelope, self.is_from_file);
        if self.stops_at_reject {
            return Err(Error::Failed(format!(
                "stopped, as rejects.stop asks, at {record}"
            )));
        }
        self.rejects.keep(&record)?;
        self.metrics
            .showcase
            .offer_reject(|| serde_json::json!(record.cut_to(300)));
        self.metrics.rejects[cause as usize].add(1);
        self.warnings
            .warn(cause, format_args!("{}rejected {record}", self.name));
        Ok(())
    }

    /// Rejects are made durable first, as the sink's commit may move the position.
    pub fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let began = Instant::now();
        self.rejects.sync()?;
        self.sink.commit(checkpoint)?;
        self.metrics.commit_time.record(began.elapsed(), 1);
        self.metrics.commits.add(1);
        Ok(())
    }
}
