//! Runs a feed on its sample, and keeps the events in memory.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;
use geosluice_parse::Tag;
use geosluice_parse::schema::{primary_geometry, tagged};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::connectors::sink::{Destination, SinkConnector, SinkContext};
use crate::connectors::source::SourceSample;
use crate::error::{Doing, Result};
use crate::observe::metrics::Metrics;
use crate::plan::Plan;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::sink::{Checkpoint, Commit, Sink};
use crate::support::stop::Stop;

/// One message may hold any number of records.
const EVENTS_KEPT_MAX: usize = 5000;

#[derive(Default)]
struct Collected {
    batches: Vec<RecordBatch>,
    kept: usize,
    located: usize,
}

/// It has no settings, so one type is all three stages of the sink.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Collected>>);

impl SinkConnector for Collector {
    fn connect(
        &self,
        _: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        self.0.lock().unwrap().batches = vec![RecordBatch::new_empty(Arc::clone(schema))];
        Ok(Arc::new(self.clone()))
    }
}

impl Destination for Collector {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(self.clone()))
    }

    fn identity(&self) -> Result<String> {
        Ok("memory".into())
    }
}

impl Sink for Collector {
    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let batch = events.columns();
        let mut collected = self.0.lock().unwrap();
        if let Some(index) = primary_geometry(batch.schema_ref()) {
            collected.located += batch.num_rows() - batch.column(index).null_count();
        }
        let count = batch.num_rows().min(EVENTS_KEPT_MAX - collected.kept);
        if count > 0 {
            collected.kept += count;
            collected.batches.push(batch.slice(0, count));
        }
        Ok(Refusals::new())
    }

    fn refusals(&mut self, _: &Events) -> Result<Refusals> {
        Ok(Refusals::new())
    }

    fn commit(&mut self, _: &Checkpoint) -> Result<Commit> {
        Ok(Commit::Done)
    }
}

fn run(
    plan: &Plan,
    sample: &mut dyn SourceSample,
    metrics: Option<&Arc<Metrics>>,
) -> Result<Collected> {
    let collector = Collector::default();
    let mut plan = plan.clone();
    plan.sinks[0].connector = Arc::new(collector.clone());
    let mut pipeline = plan.open_trial(metrics)?;
    sample.deliver(&plan.decoding, &mut pipeline)?;
    pipeline.finish()?;
    Ok(std::mem::take(&mut collector.0.lock().unwrap()))
}

/// The first events that a plan with one sink makes of the sample. Nothing is logged.
pub fn sampled_events(plan: &Plan, sample: &mut dyn SourceSample) -> Result<RecordBatch> {
    let batches = run(plan, sample, None)?.batches;
    arrow_select::concat::concat_batches(batches[0].schema_ref(), &batches).or_fail("the sample")
}

/// Says what a plan with one sink makes of the sample. The first rejects are logged.
pub fn report(plan: &Plan, sample: &mut dyn SourceSample) -> Result<String> {
    let metrics = plan.new_metrics();
    let Collected {
        located, batches, ..
    } = run(plan, sample, Some(&metrics))?;
    let mut report = format!(
        "on its sample, this feed gives {} events, {located} of them located, and {} rejects",
        metrics.events(),
        metrics.rejects()
    );
    let left_out = metrics.other_records() + metrics.filtered_records();
    if left_out > 0 {
        report += &format!("; {left_out} records are skipped or filtered out");
    }
    // A count of another epoch, or a day taken for a month, shows here.
    if let Some((first, last)) = days_spanned(&batches) {
        report += &format!("; the event times are from {first} to {last}");
    }
    Ok(report)
}

fn days_spanned(batches: &[RecordBatch]) -> Option<(Date, Date)> {
    let index = tagged(batches[0].schema_ref(), Tag::TimeStart)?;
    let columns = batches.iter().filter_map(|batch| {
        batch
            .column(index)
            .as_primitive_opt::<TimestampMicrosecondType>()
    });
    let times: Vec<i64> = columns.flatten().flatten().collect();
    let day = |micros: &i64| {
        Some(
            TimeZone::UTC
                .to_datetime(Timestamp::from_microsecond(*micros).ok()?)
                .date(),
        )
    };
    Some((day(times.iter().min()?)?, day(times.iter().max()?)?))
}
