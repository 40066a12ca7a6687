//! The part of the pipeline for steps that have state: it cuts batches where their inputs change, and hands their
//! alerts to the sinks that take those.

use arrow_array::RecordBatch;
use geosluice_parse::Origin;

use super::Pipeline;
use crate::error::{Doing, Result};
use crate::runtime::alerts::{ALERT_BATCH_ROWS, AlertBatch, AlertLayout, Raised};
use crate::runtime::envelope::{Channel, Envelopes};
use crate::runtime::events::Events;
use crate::runtime::parcel::Manifest;
use crate::runtime::position::Partition;
use crate::runtime::sink::{SinkIndex, Stream};
use crate::runtime::state::{Keeper, Scope, Scoping, Stateful, TickAlerts};
use crate::runtime::step::Step;

pub(super) fn stateful(steps: &mut [Box<dyn Step>]) -> Vec<&mut dyn Stateful> {
    steps
        .iter_mut()
        .filter_map(|step| step.stateful())
        .collect()
}

/// The start of a batch: records of one partition, between which no input takes effect.
pub(super) struct Run<'a> {
    pub events: Events<'a>,
    /// The rest of the batch.
    pub rest: Option<Events<'a>>,
    /// The alerts of the ticks that come before it.
    pub ticks: Vec<TickAlerts>,
    pub partition: Partition,
}

impl Pipeline {
    /// For a feed with steps that have state. `alerts` is `None` if they raise none.
    pub fn keeping_state(mut self, keeper: Keeper, alerts: Option<AlertLayout>) -> Self {
        self.keeper = Some(keeper);
        self.alert_layout = alerts;
        self
    }

    /// Readies the steps for as much of the batch as they can take at once.
    pub(super) fn begin_run<'a>(&mut self, events: Events<'a>) -> Run<'a> {
        let mut run = Run {
            events,
            rest: None,
            ticks: Vec::new(),
            partition: Keeper::whole_feed(),
        };
        let Some(keeper) = self.keeper.as_mut().filter(|_| !run.events.is_empty()) else {
            return run;
        };
        let steps = &mut stateful(&mut self.steps);
        let manifest = run.events.manifest();
        if manifest.only_for.is_some() {
            for step in steps {
                step.set_scope(Scope::for_replay());
            }
            return run;
        }

        let mut origins = run.events.origins();
        let first = run.events.envelope(0);
        if keeper.scoping() == Scoping::Partition {
            let is_elsewhere =
                |origin: &Origin| !first.shares_partition_with(origin.message as usize);
            origins = &origins[..origins
                .iter()
                .position(is_elsewhere)
                .unwrap_or(origins.len())];
        }
        let place = |origin: &Origin| manifest.place(origin.message as usize, origin.record);
        // A sample has partitions, though no position counts its records.
        let unnumbered = || Some((first.place()?.0, i64::MAX));
        let (partition, offset) = place(&origins[0])
            .or_else(unnumbered)
            .unwrap_or((Keeper::whole_feed(), i64::MAX));
        let (ticks, next_change) = keeper.before_records(steps, &partition, offset);
        let len = origins
            .partition_point(|origin| place(origin).is_none_or(|(_, own)| own < next_change));
        if let Some((_, last)) = place(&origins[len - 1]) {
            keeper.note_read(&partition, last);
        }
        if len < run.events.len() {
            run.rest = Some(run.events.split_off(len));
        }
        Run {
            ticks,
            partition,
            ..run
        }
    }

    /// Lets the ticks happen that follow what has been read. With `silent_at`, no further record was there at that time.
    pub(super) fn after_records(
        &mut self,
        partition: &Partition,
        silent_at: Option<i64>,
    ) -> Result<()> {
        let Some(keeper) = &mut self.keeper else {
            return Ok(());
        };
        let Some(read) = self.progress.read(partition) else {
            return Ok(());
        };
        let steps = &mut stateful(&mut self.steps);
        let ticks = keeper.after_records(steps, partition, read.next, silent_at);
        self.write_ticks(partition, ticks)
    }

    /// Runs `try_out`, and then takes back all that it has done to the steps' state.
    pub(super) fn on_trial<T>(&mut self, try_out: impl FnOnce(&mut Self) -> T) -> T {
        if let Some(keeper) = &mut self.keeper {
            keeper.begin_trial(&mut stateful(&mut self.steps));
        }
        let outcome = try_out(self);
        if let Some(keeper) = &mut self.keeper {
            keeper.end_trial(&mut stateful(&mut self.steps));
        }
        outcome
    }

    fn alert_sinks(&self) -> Vec<SinkIndex> {
        let takes_alerts = |&sink: &SinkIndex| self.outputs[sink].label.stream == Stream::Alerts;
        (0..self.outputs.len()).filter(takes_alerts).collect()
    }

    pub(super) fn write_ticks(
        &mut self,
        partition: &Partition,
        ticks: Vec<TickAlerts>,
    ) -> Result<()> {
        for TickAlerts { mark, batches } in ticks {
            let layout = self.alert_layout.clone().expect("a step has raised alerts");
            let mut envelopes = Envelopes::default();
            envelopes.set_channel(Channel::Topic(partition.topic.clone()));
            envelopes.push(partition.index, mark.next, mark.tick, None);
            let mut sinks = self.alert_sinks();
            sinks.retain(|&sink| self.progress.needs_tick(sink, partition, mark));
            for columns in batches {
                let causes = std::iter::repeat_n((envelopes.get(0), 1), columns.num_rows());
                let batch = AlertBatch::new(&layout, layout.widen(&columns), causes);
                for &sink in &sinks {
                    self.write_alert_batch(sink, &batch)?;
                }
            }
            self.progress.note_tick(partition, mark);
        }
        Ok(())
    }

    /// Writes what the steps have raised in one run: by record, and then by step.
    pub(super) fn write_raised(&mut self, raised: &[Raised], manifest: &Manifest) -> Result<()> {
        if raised.is_empty() {
            return Ok(());
        }
        let layout = self.alert_layout.clone().expect("a step has raised alerts");
        let batches: Vec<_> = raised
            .iter()
            .map(|own| layout.widen(&own.columns))
            .collect();
        let batches: Vec<&RecordBatch> = batches.iter().collect();
        let origin = |&(batch, row): &(usize, usize)| raised[batch].origins[row];
        let mut rows = Vec::new();
        for (batch, own) in raised.iter().enumerate() {
            rows.extend((0..own.origins.len()).map(|row| (batch, row)));
        }
        rows.sort_by_key(|row| (origin(row).message, origin(row).record));

        for sink in self.alert_sinks() {
            let mut needed = rows.clone();
            if self.progress.is_ahead(sink) {
                needed.retain(|row| {
                    let Origin {
                        message, record, ..
                    } = origin(row);
                    self.is_needed(sink, &manifest.place(message as usize, record))
                });
            }
            for rows in needed.chunks(ALERT_BATCH_ROWS) {
                let columns = arrow_select::interleave::interleave_record_batch(&batches, rows);
                let columns = columns
                    .or_fail("the alerts' fields are too large; list fewer in alerts.fields")?;
                let causes = rows.iter().map(|row| {
                    let message = origin(row).message as usize;
                    let record = manifest.record_number(message, origin(row).record);
                    (manifest.envelopes.get(message), record)
                });
                self.write_alert_batch(sink, &AlertBatch::new(&layout, columns, causes))?;
            }
        }
        Ok(())
    }

    fn write_alert_batch(&mut self, sink: SinkIndex, batch: &AlertBatch) -> Result<()> {
        self.observer.alerted(&batch.columns);
        for step in &mut self.outputs[sink].steps {
            step.begin_parcel(&batch.manifest.envelopes)?;
        }
        self.write(sink, Events::of_alerts(batch))?;
        Ok(())
    }
}
