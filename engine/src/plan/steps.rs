//! Decides which steps the events take, and which of those all sinks share.
//!
//! Each sink gets what it would get alone: the events after `[[steps]]`, in its own spatial reference, then the feed's
//! `select`, then its own `where` and `select`. Where all sinks agree up to their `where`, that much is done once.
//!
//! A sink of alerts gets them in its own spatial reference, and then its own `where` and `select`.
//!
//! With no `[[steps]]`, the decoder transforms to the reference that all sinks want. With them it transforms only as
//! `[geometry]` says, so that no sink changes what a step sees.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use geosluice_parse::FormatType;
use geosluice_parse::geometry::Reference;

use super::{Plan, SinkPlan};
use crate::connectors::postgis;
use crate::error::Result;
use crate::runtime::alerts::AlertLayout;
use crate::runtime::sink::Stream;
use crate::runtime::step::Step;
use crate::settings::{OutputFormat, Section};
use crate::steps::drop_empty::DropEmpty;
use crate::steps::filter::Filter;
use crate::steps::reproject::Reproject;
use crate::steps::select::Select;
use crate::steps::settings::StepContext;

/// Steps in order.
pub struct Chain {
    pub steps: Vec<Box<dyn Step>>,
    /// The columns after the last.
    pub schema: SchemaRef,
}

impl Chain {
    fn starting_with(schema: &SchemaRef) -> Self {
        Self {
            steps: Vec::new(),
            schema: Arc::clone(schema),
        }
    }

    fn push(&mut self, step: Box<dyn Step>) {
        self.schema = Arc::clone(step.schema());
        self.steps.push(step);
    }
}

/// One lane's steps.
pub struct Chains {
    pub shared: Chain,
    /// One for each sink.
    pub by_sink: Vec<Chain>,
    /// `None` if no step raises alerts.
    pub alerts: Option<AlertLayout>,
}

/// The spatial reference that a sink wants.
pub(super) struct Transform {
    /// With none, each geometry stays in its own.
    target: Option<String>,
    /// The table whose `transform_to` says so, or could.
    pub section: Section,
}

impl Plan {
    /// Fails if the definition or a step is faulty.
    pub fn build_steps(&self) -> Result<Chains> {
        let mut shared = Chain::starting_with(self.decoding.decoder()?.schema());
        let decoder_target = self.decoding.settings.geometry.transform_to.as_deref();
        for (index, step) in self.steps.iter().enumerate() {
            let mut context = self.step_context(&step.name, &step.section, decoder_target);
            let later_steps = &self.steps[index + 1..];
            context.precedes_tracks = later_steps.iter().any(|later| later.settings.has_tracks());
            shared.push(step.settings.build(&context, &shared.schema)?);
        }
        let alerts = self.alert_layout(&mut shared.steps)?;
        let forks_early = self.sinks_differ_in_transform() || self.sinks_differ_on_empty_messages();
        if let Some(sink) = self.event_sinks().next().filter(|_| !forks_early) {
            self.push_transform_and_select(&mut shared, sink)?;
        }
        let mut by_sink = Vec::new();
        for sink in &self.sinks {
            let mut chain = Chain::starting_with(&shared.schema);
            if let Some(alerts) = alerts
                .as_ref()
                .filter(|_| sink.label.stream == Stream::Alerts)
            {
                chain = Chain::starting_with(&alerts.schema);
                self.push_transform(&mut chain, sink)?;
            } else if forks_early {
                if self.sinks_differ_on_empty_messages() && !sink.keeps_empty() {
                    let is_text = self.decoding.format().kind() == FormatType::Text;
                    chain.push(Box::new(DropEmpty::new(&chain.schema, is_text)));
                }
                self.push_transform_and_select(&mut chain, sink)?;
            }
            let target = self.transform_of(sink).target;
            if let Some(condition) = &sink.keys.condition {
                let context = self.step_context("where", &sink.section, target.as_deref());
                let filter = Filter::new(&context, condition, &chain.schema);
                chain.push(Box::new(
                    filter.map_err(|error| self.with_stream_advice(sink, error))?,
                ));
            }
            if let Some(list) = &sink.keys.select {
                let context = self.step_context("select", &sink.section, target.as_deref());
                let select = Select::new(&context, list, &chain.schema);
                chain.push(Box::new(
                    select.map_err(|error| self.with_stream_advice(sink, error))?,
                ));
            }
            by_sink.push(chain);
        }
        Ok(Chains {
            shared,
            by_sink,
            alerts,
        })
    }

    /// Adds what comes between `[[steps]]` and a sink's own steps: its transformation, and the feed's `select`.
    fn push_transform_and_select(&self, chain: &mut Chain, sink: &SinkPlan) -> Result<()> {
        self.push_transform(chain, sink)?;
        if let Some(list) = &self.select {
            let target = self.transform_of(sink).target;
            let context = self.step_context("select", &self.context().file, target.as_deref());
            chain.push(Box::new(Select::new(&context, list, &chain.schema)?));
        }
        Ok(())
    }

    fn push_transform(&self, chain: &mut Chain, sink: &SinkPlan) -> Result<()> {
        let settings = &self.decoding.settings;
        let transform = self.transform_of(sink);
        if settings.defers_cuts || transform.target != settings.geometry.transform_to {
            let target = transform.target.as_deref();
            let skips_shift = settings.geometry.skip_datum_shift == Some(true);
            let step = Reproject::new(&transform.section, target, skips_shift, &chain.schema)?;
            chain.push(Box::new(step));
        }
        Ok(())
    }

    /// A `target` that is no spatial reference has been refused before a step could need it.
    fn step_context<'a>(
        &'a self,
        name: &'a str,
        section: &'a Section,
        target: Option<&str>,
    ) -> StepContext<'a> {
        StepContext {
            name,
            section,
            decoding: &self.decoding,
            target: target.and_then(|text| Reference::parse(text).ok()),
            tables: &self.tables,
            tracking: &self.tracking,
            precedes_tracks: false,
            open_query: postgis::open_query,
        }
    }

    /// Has the decoder do what all sinks want, and keep what any sink wants. Call it whenever the sinks change.
    pub(super) fn fit_decoder_to_sinks(&mut self) {
        let mut transform = self.transform_of(&self.sinks[0]);
        if !self.steps.is_empty() {
            transform = Transform {
                target: self.transform_to.clone(),
                section: self.context().file.table("geometry"),
            };
        } else if self.sinks_differ_in_transform() {
            transform.target = None;
        }
        let is_transformed_later = |sink| self.transform_of(sink).target.is_some();
        let defers_cuts = transform.target.is_none() && self.sinks.iter().any(is_transformed_later);
        self.decoding.settings.defers_cuts = defers_cuts;
        self.decoding.settings.geometry.transform_to = transform.target;
        self.decoding.transform_section = transform.section;
        self.decoding.settings.keeps_empty = self.sinks.iter().any(SinkPlan::keeps_empty);
    }

    /// The feed's own `geometry.transform_to`.
    pub fn stated_transform(&self) -> Option<String> {
        self.transform_to.clone()
    }

    pub(super) fn transform_of(&self, sink: &SinkPlan) -> Transform {
        let geometry = self.context().file.table("geometry");
        if sink.keys.format == Some(OutputFormat::Geojson) {
            return Transform {
                target: Some("4326".into()),
                section: geometry,
            };
        }
        match &sink.keys.transform_to {
            Some(own) => Transform {
                target: Some(own.clone()),
                section: sink.section.clone(),
            },
            None => Transform {
                target: self.transform_to.clone(),
                section: geometry,
            },
        }
    }

    fn sinks_differ_in_transform(&self) -> bool {
        let mut targets = self
            .event_sinks()
            .map(|sink| self.transform_of(sink).target);
        let first = targets.next();
        targets.any(|target| Some(target) != first)
    }

    fn event_sinks(&self) -> impl Iterator<Item = &SinkPlan> {
        self.sinks
            .iter()
            .filter(|sink| sink.label.stream == Stream::Events)
    }

    /// Only the formats that take a message whole keep an empty one for some sinks alone.
    fn sinks_differ_on_empty_messages(&self) -> bool {
        let format = self.decoding.format();
        format.kind().is_whole_message()
            && format.keep_empty != Some(true)
            && self.sinks.iter().any(SinkPlan::keeps_empty)
            && !self.event_sinks().all(SinkPlan::keeps_empty)
    }
}
