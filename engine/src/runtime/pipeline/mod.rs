//! Takes decoded batches through the feed's steps, and then through each sink's own steps into that sink.
//!
//! ```text
//!                            ┌─▶ skip what it has ─▶ its steps ─▶ sink
//! decoder ─▶ the feed's steps┤
//!                            └─▶ skip what it has ─▶ its steps ─▶ sink
//! ```
//!
//! Alerts leave the steps that raise them, and take the same way to the sinks that are for alerts.
//!
//! A record that is refused before the fork is a reject for all sinks. One that is refused after it is a reject that
//! names its sink, and the other sinks still get it. Rejects are durable before any position moves past them.

mod commit;
mod halt;
mod rejecting;
mod tracking;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use geosluice_parse::Decoded;

pub use self::commit::Claimed;
use super::alerts::AlertLayout;
use super::events::{Events, one_for_each_record};
use super::observer::{Observer, Tally};
use super::parcel::{Manifest, Parcel, ParcelDecoder};
use super::passes::Pass;
use super::position::{Partition, Position};
use super::progress::Progress;
use super::rejects::{RejectRecord, RejectStore};
use super::sink::{PositionStore, Sink, SinkIndex, SinkLabel, Stream};
use super::state::Keeper;
use super::step::{Passage, Step};
use crate::error::{Error, Result};

/// One lane's steps, sinks and rejects.
pub struct Pipeline {
    steps: Vec<Box<dyn Step>>,
    /// Only a feed with steps that have state has one.
    keeper: Option<Keeper>,
    alert_layout: Option<AlertLayout>,
    outputs: Vec<Output>,
    rejects: Box<dyn RejectStore>,
    observer: Arc<dyn Observer>,
    options: Options,
    progress: Progress,
    /// Marks the rejects and positions that are made until the next abort.
    pass: Pass,
    active_sink: ActiveSink,
    /// While this is set, rejects go here and not to their store.
    held_rejects: Option<Vec<RejectRecord>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// The first reject ends the feed, and nothing after it is delivered.
    pub stops_at_reject: bool,
    /// The source's positions mean nothing after this run, as MQTT's do. No sink or reject stores them.
    pub has_volatile_positions: bool,
}

/// One sink, with what belongs to it alone.
pub struct Output {
    label: SinkLabel,
    store: PositionStore,
    steps: Vec<Box<dyn Step>>,
    sink: Box<dyn Sink>,
    tally: Tally,
    /// Entries for the replay journal, which the sink's next commit takes along.
    replayed: Vec<String>,
}

impl Output {
    pub fn new(
        label: SinkLabel,
        store: PositionStore,
        steps: Vec<Box<dyn Step>>,
        sink: Box<dyn Sink>,
    ) -> Self {
        Self {
            label,
            store,
            steps,
            sink,
            tally: Tally::default(),
            replayed: Vec::new(),
        }
    }
}

/// Whether more may be delivered.
#[must_use]
#[derive(Debug)]
pub enum Flow {
    Continue,
    /// What has been delivered so far is to be committed, and then the lane is to end with this error.
    Halt(Error),
}

impl Flow {
    /// For a command that has no lane to drain.
    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Continue => Ok(()),
            Self::Halt(cause) => Err(cause),
        }
    }
}

/// The sink that the worker is calling, or whose call has failed. The reader asks this to name the sink at fault.
#[derive(Debug, Clone, Default)]
pub struct ActiveSink(
    /// The sink's index plus one, or 0 for none.
    Arc<AtomicUsize>,
);

impl ActiveSink {
    pub fn get(&self) -> Option<SinkIndex> {
        self.0.load(Ordering::Relaxed).checked_sub(1)
    }

    fn set(&self, sink: Option<SinkIndex>) {
        let value = sink.map_or(0, |sink| sink + 1);
        self.0.store(value, Ordering::Relaxed);
    }
}

impl Pipeline {
    pub fn new(
        steps: Vec<Box<dyn Step>>,
        outputs: Vec<Output>,
        rejects: Box<dyn RejectStore>,
        observer: Arc<dyn Observer>,
        options: Options,
    ) -> Self {
        let position_stores = outputs.iter().map(|output| {
            let store = if options.has_volatile_positions {
                PositionStore::Source
            } else {
                output.store
            };
            (output.label.id.clone(), store)
        });
        Self {
            progress: Progress::new(position_stores),
            steps,
            keeper: None,
            alert_layout: None,
            outputs,
            rejects,
            observer,
            options,
            pass: Pass::random(),
            active_sink: ActiveSink::default(),
            held_rejects: None,
        }
    }

    pub fn active_sink(&self) -> ActiveSink {
        self.active_sink.clone()
    }

    /// Calls one sink. If that fails, the error and [`ActiveSink`] say which sink it was.
    pub fn call_sink<T>(
        &mut self,
        sink: SinkIndex,
        call: impl FnOnce(&mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let output = &mut self.outputs[sink];
        self.active_sink.set(Some(sink));
        let result = call(&mut *output.sink).map_err(|error| output.label.blame(error))?;
        self.active_sink.set(None);
        Ok(result)
    }

    /// The records that a sink has taken, or that a filter has kept from it, since its last commit.
    pub fn settled_records(&self, sink: SinkIndex) -> u64 {
        let tally = &self.outputs[sink].tally;
        tally.events + tally.filtered_by_feed + tally.filtered_by_sink
    }

    /// Delivers a parcel of whole messages, and moves the reading past it.
    pub fn deliver(
        &mut self,
        decoder: &mut dyn ParcelDecoder,
        parcel: &mut Parcel,
    ) -> Result<Flow> {
        for (partition, position) in &parcel.advances {
            // The claim that follows this failure checks every sink's position against the log.
            if self
                .progress
                .meets_new_leader_while_ahead(partition, position)
            {
                return Err(Error::Transient(format!(
                    "{partition} has a new leader while one sink is ahead of another, so their positions must be checked"
                )));
            }
        }
        for partition in parcel.pauses.drain(..) {
            if let Some(keeper) = &mut self.keeper
                && let Some(read) = self.progress.read(&partition)
            {
                keeper.pause(&partition, read.next);
            }
        }
        let mut flow = Flow::Continue;
        if !parcel.values.is_empty() {
            self.begin_parcel(&parcel.manifest, parcel.values.message_bytes())?;
            if self.options.stops_at_reject {
                flow = self.on_trial(|pipeline| pipeline.cut_at_first_reject(decoder, parcel))?;
            }
            decoder.decode(parcel, &mut |decoded, manifest| {
                self.distribute(decoded, manifest, u64::MAX)
            })?;
        }
        for (partition, position) in parcel.advances.drain(..) {
            self.progress.set_read(&partition, position);
            self.after_records(&partition, None)?;
        }
        if matches!(flow, Flow::Continue) {
            for (partition, time) in parcel.silences.drain(..) {
                self.after_records(&partition, Some(time))?;
            }
        }
        Ok(flow)
    }

    /// Call this before [`Self::deliver_batch`], for each piece of a file that is read.
    pub fn begin_parcel(&mut self, manifest: &Manifest, bytes: usize) -> Result<()> {
        self.observer.read(bytes);
        let own_steps = self
            .outputs
            .iter_mut()
            .filter(|output| output.label.stream == Stream::Events)
            .flat_map(|output| &mut output.steps);
        for step in self.steps.iter_mut().chain(own_steps) {
            step.begin_parcel(&manifest.envelopes)?;
        }
        Ok(())
    }

    /// Delivers a batch of the one long message that is a file. The caller then moves the reading with
    /// [`Self::set_read`].
    ///
    /// Also returns the number of the last record that was delivered or rejected, or 0.
    pub fn deliver_batch(&mut self, decoded: &Decoded, manifest: &Manifest) -> Result<(Flow, u64)> {
        if self.options.stops_at_reject
            && let Some(first) =
                self.on_trial(|pipeline| pipeline.first_reject(decoded, manifest))?
        {
            let last_record = first.reject.record - 1;
            self.distribute(decoded, manifest, last_record)?;
            return Ok((Flow::Halt(self.halt_error(first, manifest)), last_record));
        }
        self.distribute(decoded, manifest, u64::MAX)?;
        Ok((Flow::Continue, decoded.last_record()))
    }

    /// The offset of the next record that is to be delivered.
    pub fn read_offset(&self, partition: &Partition) -> Option<i64> {
        Some(self.progress.read(partition)?.next)
    }

    /// Notes that every record before `position` has been delivered.
    pub fn set_read(&mut self, partition: &Partition, position: Position) {
        self.progress.set_read(partition, position);
    }

    /// Hands a batch to the sinks and the rejects, up to and including the record whose number is `last_record`.
    fn distribute(
        &mut self,
        decoded: &Decoded,
        manifest: &Manifest,
        last_record: u64,
    ) -> Result<()> {
        let mut events = Events::new(decoded, manifest);
        if last_record < decoded.last_record() {
            let origins = events.origins().iter();
            events.filter(origins.map(|origin| origin.record <= last_record).collect());
        }
        let mut rejects: Vec<_> = decoded.rejects().collect();
        self.observer.decoded((events.len() + rejects.len()) as u64);
        let mut filtered = 0;
        let mut rest = Some(events);
        while let Some(events) = rest {
            let run = self.begin_run(events);
            rest = run.rest;
            self.write_ticks(&run.partition, run.ticks)?;
            let mut passage = Passage::new(run.events);
            let mut raised = Vec::new();
            while let Some(mut events) = passage.next_piece(&mut self.steps)? {
                rejects.extend(events.take_rejects());
                raised.extend(events.take_raised());
                filtered += events.filtered();
                if passage.is_finished() && rest.is_none() {
                    rejects.retain(|reject| reject.record <= last_record);
                    let rejects = one_for_each_record(std::mem::take(&mut rejects));
                    self.reject(rejects, manifest, None)?;
                }
                self.fork(&events)?;
            }
            self.write_raised(&raised, manifest)?;
        }
        for sink in self.recipients(manifest) {
            // These counts have no offsets, so a sink that may have counted their records before does not count them.
            if !self.progress.is_ahead(sink) {
                let tally = &mut self.outputs[sink].tally;
                tally.filtered_by_feed += filtered;
                tally.blank_records += decoded.skipped.blank;
                tally.header_records += decoded.skipped.header;
                tally.other_records += decoded.skipped.other;
            }
        }
        self.rejects.flush()
    }

    /// Hands events that have taken the feed's steps to each sink.
    fn fork(&mut self, events: &Events) -> Result<()> {
        let manifest = events.manifest();
        let mut most_taken = 0;
        for sink in self.recipients(manifest) {
            let lacked = self.lacked_by(sink, events);
            let taken = match self.outputs[sink].label.stream {
                Stream::Events => self.write(sink, lacked)?,
                Stream::Alerts => {
                    let count = lacked.len() as u64;
                    self.outputs[sink].tally.events_beside_alerts += count;
                    count
                }
            };
            most_taken = most_taken.max(taken);
        }
        if !events.is_empty() {
            self.observer
                .delivered(events.columns(), most_taken, manifest.read_at);
        }
        Ok(())
    }

    /// Returns how many rows the sink took.
    fn write(&mut self, sink: SinkIndex, events: Events) -> Result<u64> {
        let manifest = events.manifest();
        let mut passage = Passage::new(events);
        let mut all_taken = 0;
        while let Some(mut own) = passage.next_piece(&mut self.outputs[sink].steps)? {
            if !own.is_empty() {
                let refusals = self.call_sink(sink, |writer| writer.write(&own))?;
                own.refuse(refusals);
            }
            let taken = own.len() as u64;
            let tally = &mut self.outputs[sink].tally;
            tally.events += taken;
            tally.filtered_by_sink += own.filtered();
            self.observer.written(sink, taken);
            self.reject(own.take_rejects(), manifest, Some(sink))?;
            all_taken += taken;
        }
        Ok(all_taken)
    }

    /// The rows that a sink lacks, before its own steps.
    fn lacked_by<'a>(&self, sink: SinkIndex, events: &'a Events) -> Events<'a> {
        let mut own = events.branch();
        if self.progress.is_ahead(sink) {
            let manifest = events.manifest();
            let is_needed = events.origins().iter().map(|origin| {
                let place = manifest.place(origin.message as usize, origin.record);
                self.is_needed(sink, &place)
            });
            own.filter(is_needed.collect());
        }
        own
    }

    /// Whether a sink lacks the record at `place`.
    fn is_needed(&self, sink: SinkIndex, place: &Option<(Partition, i64)>) -> bool {
        match place {
            Some((partition, offset)) => self.progress.needs(sink, partition, *offset),
            None => true,
        }
    }

    /// The sinks that a parcel is for.
    fn recipients(&self, manifest: &Manifest) -> std::ops::Range<SinkIndex> {
        match manifest.only_for {
            Some(sink) => sink..sink + 1,
            None => 0..self.outputs.len(),
        }
    }
}
