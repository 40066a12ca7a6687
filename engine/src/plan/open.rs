//! Connects a plan's sinks and opens its pipelines, when its source asks for them.

use std::sync::Arc;

use geosluice_parse::infer::Sample;

use super::steps::Chains;
use super::{Plan, RejectsPlan};
use crate::connectors::null::NullSink;
use crate::connectors::sink::ConnectedSink;
use crate::connectors::source::{Feed, SinkOutline};
use crate::decode::Decoding;
use crate::error::Result;
use crate::observe::metrics::Metrics;
use crate::runtime::observer::{Observer, Unobserved};
use crate::runtime::pipeline::{Options, Output, Pipeline};
use crate::runtime::state::StateStore;
use crate::settings::FeedContext;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

impl Feed for Plan {
    fn context(&self) -> &FeedContext {
        &self.decoding.context
    }

    fn decoding(&self) -> &Decoding {
        &self.decoding
    }

    fn sink_outlines(&self) -> Result<Vec<SinkOutline>> {
        let mut outlines = Vec::new();
        for sink in &self.sinks {
            let address = sink.connector.address(&self.sink_context(sink))?;
            outlines.push(SinkOutline {
                label: sink.label.clone(),
                address,
                stores_positions: sink.connector.stores_positions(),
            });
        }
        Ok(outlines)
    }

    fn prepare_inference(&self) -> Result<()> {
        self.check_definition_can_be_saved()?;
        self.decoding.check_inference()
    }

    fn infer_and_save(&mut self, sample: &Sample) -> Result<bool> {
        let Some(inferred) = self.decoding.infer(sample)? else {
            return Ok(false);
        };
        self.save_definition(&inferred)?;
        Ok(true)
    }

    fn connect_sinks(&self, stop: &Stop) -> Result<Vec<ConnectedSink>> {
        let chains = self.build_steps()?;
        let mut connected = Vec::new();
        for (sink, chain) in self.sinks.iter().zip(&chains.by_sink) {
            let destination = sink
                .connector
                .connect(&self.sink_context(sink), &chain.schema, stop)
                .map_err(|error| sink.label.blame(error))?;
            let asked_interval = sink.keys.commit_interval.map(|span| span.0);
            connected.push(ConnectedSink {
                label: sink.label.clone(),
                commit_interval: destination.commit_interval(asked_interval),
                destination,
            });
        }
        self.check_places_differ(&connected)?;
        Ok(connected)
    }

    fn check_rejects(&self) -> Result<()> {
        self.open_rejects()?;
        Ok(())
    }

    fn open_pipeline(
        &self,
        sinks: &[ConnectedSink],
        metrics: &Arc<Metrics>,
        state: Option<Box<dyn StateStore>>,
    ) -> Result<Pipeline> {
        let chains = self.build_steps()?;
        metrics
            .schema
            .get_or_init(|| Arc::clone(&chains.shared.schema));
        self.assemble(
            chains,
            sinks,
            Arc::clone(metrics) as Arc<dyn Observer>,
            state,
        )
    }

    fn open_dry_pipeline(&self) -> Result<Pipeline> {
        let mut plan = self.clone();
        plan.discard_events();
        plan.open_trial(None)
    }
}

impl Plan {
    /// Opens a pipeline that keeps no rejects and no state. Without `metrics`, nothing that it does is counted or logged.
    pub fn open_trial(&mut self, metrics: Option<&Arc<Metrics>>) -> Result<Pipeline> {
        self.rejects = RejectsPlan::Nowhere;
        self.stops_at_reject = false;
        self.tracking.counts = Default::default();
        let sinks = self.connect_sinks(&Stop::default())?;
        match metrics {
            Some(metrics) => self.open_pipeline(&sinks, metrics, None),
            None => self.assemble(self.build_steps()?, &sinks, Arc::new(Unobserved), None),
        }
    }

    /// Has every sink drop its events, after its own steps, and keeps no rejects. That lets a sample be tried.
    pub fn discard_events(&mut self) {
        self.rejects = RejectsPlan::Nowhere;
        self.stops_at_reject = false;
        for sink in &mut self.sinks {
            sink.connector = Arc::new(NullSink::default());
        }
    }

    fn assemble(
        &self,
        chains: Chains,
        sinks: &[ConnectedSink],
        observer: Arc<dyn Observer>,
        state: Option<Box<dyn StateStore>>,
    ) -> Result<Pipeline> {
        let mut outputs = Vec::new();
        for (sink, chain) in sinks.iter().zip(chains.by_sink) {
            let store = sink.destination.position_store();
            outputs.push(Output::new(
                sink.label.clone(),
                store,
                chain.steps,
                sink.open()?,
            ));
        }
        let options = Options {
            stops_at_reject: self.stops_at_reject,
            has_volatile_positions: self.decoding.context.source.is_mqtt,
        };
        let rejects = self.open_rejects()?;
        let pipeline = Pipeline::new(chains.shared.steps, outputs, rejects, observer, options);
        if self.context().has_tracks {
            return Ok(pipeline.keeping_state(self.keeper(state), chains.alerts));
        }
        Ok(pipeline)
    }

    /// Two sinks in one place would share one position, or write every row twice.
    fn check_places_differ(&self, connected: &[ConnectedSink]) -> Result<()> {
        if connected.len() == 1 {
            return Ok(());
        }
        let mut earlier: Vec<(String, &ConnectedSink)> = Vec::new();
        for (sink, plan) in connected.iter().zip(&self.sinks) {
            let place = retry_briefly(|| sink.destination.place());
            let Some(place) = place.map_err(|error| sink.label.blame(error))? else {
                continue;
            };
            for (other_place, other) in &earlier {
                if place.starts_with(other_place) || other_place.starts_with(&place) {
                    let message = format!(
                        "{} writes to the same place; give each its own",
                        other.label
                    );
                    return Err(plan.section.error("", message));
                }
            }
            earlier.push((place, sink));
        }
        Ok(())
    }
}
