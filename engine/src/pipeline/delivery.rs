//! Decodes messages, and hands each record to the sink or to the rejects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::{Cause, Decoded, Reject};

use super::{Projection, Reading};
use crate::config::Feed;
use crate::error::{Error, Result};
use crate::observe::log::Throttle;
use crate::observe::metrics::{Metrics, Tally};
use crate::rejects::{Keeper, Record, Recorder};
use crate::runtime::envelope::Envelopes;
use crate::runtime::parcel::Parcel;
use crate::runtime::passes::Pass;
use crate::runtime::position::Partition;
use crate::sink::{Batch, Checkpoint, Sink};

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
    /// For each topic or file that the feed has positions in: the topic's id, or the name of the file's position.
    pub source_ids: BTreeMap<String, String>,
    stops_at_reject: bool,
    /// After a stop at a reject: how many messages of the parcel, or records of the file, came before it. The sink has
    /// all of those and nothing else, so they can be committed.
    pub stopped_at: Option<usize>,
    pass: Pass,
    /// What has been done since the last commit.
    pub uncommitted: Tally,
    partitions_with_rejects: BTreeSet<Partition>,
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
        let schema = projection
            .as_ref()
            .map_or(reading.decoder.schema(), Projection::schema);
        metrics.schema.get_or_init(|| Arc::clone(schema));
        let outlet = Outlet {
            name,
            projection,
            sink,
            rejects,
            metrics: Arc::clone(metrics),
            warnings: Throttle::default(),
            is_from_file: false,
            record_number: None,
            source_ids: BTreeMap::new(),
            stops_at_reject: feed.rejects.stop,
            stopped_at: None,
            pass: Pass::random(),
            uncommitted: Tally::default(),
            partitions_with_rejects: BTreeSet::new(),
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
        if let Some(projection) = &mut self.projection {
            projection.read_keys(&parcel.envelopes)?;
        }
        let stopper = if self.stops_at_reject {
            self.first_reject_of_parcel(reading, parcel)?
        } else {
            None
        };
        if let Some(reject) = &stopper {
            parcel.values.truncate(reject.message);
        }
        reading.decode(&mut parcel.values, &parcel.envelopes, |mut decoded| {
            self.project(&mut decoded, &parcel.envelopes);
            self.take(&decoded, &parcel.envelopes, parcel.read_at)
        })?;
        let Some(reject) = stopper else { return Ok(()) };
        self.stopped_at = Some(reject.message);
        self.reject([reject].into_iter(), &parcel.envelopes)
    }

    /// Takes a batch of the one message that is a file.
    pub fn take_from_file(
        &mut self,
        mut decoded: Decoded,
        envelopes: &Envelopes,
        read_at: Instant,
    ) -> Result<()> {
        self.project(&mut decoded, envelopes);
        let stopper = if self.stops_at_reject {
            self.first_reject(&decoded, envelopes)?
        } else {
            None
        };
        let Some(reject) = stopper else {
            return self.take(&decoded, envelopes, read_at);
        };
        let rows = decoded
            .origins
            .partition_point(|origin| origin.record < reject.record);
        self.write(
            &Batch {
                events: &decoded.events.slice(0, rows),
                decoded: &decoded,
                envelopes,
            },
            read_at,
        )?;
        self.stopped_at = Some(reject.record as usize - 1);
        self.reject([reject].into_iter(), envelopes)
    }

    fn project(&self, decoded: &mut Decoded, envelopes: &Envelopes) {
        if let Some(projection) = &self.projection {
            projection.apply(decoded, envelopes);
        }
    }

    /// A message may span batches, and no sink can take a row back, so this decodes the parcel without writing it.
    fn first_reject_of_parcel(
        &mut self,
        reading: &mut Reading,
        parcel: &mut Parcel,
    ) -> Result<Option<Reject>> {
        let mut first = None;
        reading.decode(&mut parcel.values, &parcel.envelopes, |mut decoded| {
            self.project(&mut decoded, &parcel.envelopes);
            let found = self.first_reject(&decoded, &parcel.envelopes)?;
            first = earlier(first.take(), found);
            Ok(())
        })?;
        Ok(first)
    }

    fn first_reject(&mut self, decoded: &Decoded, envelopes: &Envelopes) -> Result<Option<Reject>> {
        let refusals = self.sink.refusals(&Batch {
            events: &decoded.events,
            decoded,
            envelopes,
        })?;
        let refused = refusals
            .into_iter()
            .next()
            .map(|(row, fault)| decoded.reject_event(row, fault));
        Ok(earlier(decoded.rejects().next(), refused))
    }

    fn take(&mut self, decoded: &Decoded, envelopes: &Envelopes, read_at: Instant) -> Result<()> {
        self.uncommitted.blank_records += decoded.skipped.blank;
        self.uncommitted.header_records += decoded.skipped.header;
        self.reject(decoded.rejects(), envelopes)?;
        self.write(
            &Batch {
                events: &decoded.events,
                decoded,
                envelopes,
            },
            read_at,
        )?;
        self.rejects.flush()
    }

    fn write(&mut self, batch: &Batch, read_at: Instant) -> Result<()> {
        if batch.events.num_rows() == 0 {
            return Ok(());
        }
        let refused = self.sink.write(batch)?;
        let events = (batch.events.num_rows() - refused.len()) as u64;
        self.uncommitted.events += events;
        self.metrics.written(events, read_at);
        self.metrics.showcase.offer(batch.events);
        let rejects = refused
            .into_iter()
            .map(|(row, fault)| batch.decoded.reject_event(row, fault));
        self.reject(rejects, batch.envelopes)
    }

    fn reject(
        &mut self,
        rejects: impl Iterator<Item = Reject>,
        envelopes: &Envelopes,
    ) -> Result<()> {
        let mut recorder = Recorder::new(envelopes, self.is_from_file);
        for mut reject in rejects {
            let cause = reject.fault.cause;
            if let Some(first) = self.record_number {
                reject.record = first + reject.message as u64;
            }
            let mut record = recorder.record(reject);
            if self.stops_at_reject {
                return Err(Error::Failed(format!(
                    "stopped, as rejects.stop asks, at {record}"
                )));
            }
            self.stamp(&mut record);
            self.rejects.keep(&record)?;
            self.metrics
                .showcase
                .offer_reject(|| serde_json::json!(record.cut_to(300)));
            self.uncommitted.rejects[cause as usize] += 1;
            self.warnings
                .warn(cause, format_args!("{}rejected {record}", self.name));
        }
        Ok(())
    }

    /// Ties a reject to this pass, by which a replay tells whether its record has been read again since.
    fn stamp(&mut self, record: &mut Record) {
        let Some(source_id) = self.source_ids.get(record.source()) else {
            return;
        };
        record.pass = Some(self.pass);
        record.source_id = Some(source_id.clone()).filter(|id| !id.is_empty());
        self.partitions_with_rejects
            .extend(record.place().map(|(partition, _)| partition));
    }

    /// Rejects are made durable first, as the sink's commit may move the position.
    pub fn commit(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let began = Instant::now();
        for update in &mut checkpoint.updates {
            let has_rejects = self.partitions_with_rejects.contains(&update.partition);
            update
                .to
                .passes
                .record(update.first..update.to.next, self.pass, has_rejects);
        }
        self.rejects.sync()?;
        self.sink.commit(checkpoint)?;
        self.partitions_with_rejects.clear();
        self.metrics
            .committed(&std::mem::take(&mut self.uncommitted));
        self.metrics.commit_time.record(began.elapsed(), 1);
        Ok(())
    }

    /// Drops all that is not committed. What follows is read in a new pass.
    pub fn abort(&mut self) {
        self.sink.abort();
        self.metrics.aborted(&std::mem::take(&mut self.uncommitted));
        self.partitions_with_rejects.clear();
        self.pass = Pass::random();
    }
}

fn earlier(one: Option<Reject>, other: Option<Reject>) -> Option<Reject> {
    one.into_iter()
        .chain(other)
        .min_by_key(|reject| (reject.message, reject.record))
}
