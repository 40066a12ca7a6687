//! Decides which steps the events take, and which of those all sinks share.
//!
//! Each sink gets what it would get alone: the events in its own spatial reference, then the feed's `select`, then its
//! own. Where all sinks agree up to their own `select`, that much is done once, and the decoder does the reprojection.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use geosluice_parse::FormatType;

use super::{Plan, SinkPlan};
use crate::error::Result;
use crate::runtime::step::Step;
use crate::settings::{OutputFormat, Section};
use crate::steps::drop_empty::DropEmpty;
use crate::steps::reproject::Reproject;
use crate::steps::select::Select;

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

    fn push(&mut self, step: impl Step + 'static) {
        self.schema = Arc::clone(step.schema());
        self.steps.push(Box::new(step));
    }
}

/// One lane's steps.
pub struct Chains {
    pub shared: Chain,
    /// One for each sink.
    pub by_sink: Vec<Chain>,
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
        let forks_early = self.sinks_differ_in_transform() || self.sinks_differ_on_empty_messages();
        if !forks_early {
            self.push_select(&mut shared, &self.context().file, &self.select)?;
        }
        let mut by_sink = Vec::new();
        for sink in &self.sinks {
            let mut chain = Chain::starting_with(&shared.schema);
            if self.sinks_differ_on_empty_messages() && !sink.keeps_empty() {
                let is_text = self.decoding.format().kind() == FormatType::Text;
                chain.push(DropEmpty::new(&chain.schema, is_text));
            }
            if self.sinks_differ_in_transform() {
                let transform = self.transform_of(sink);
                let target = transform.target.as_deref();
                let skips_shift = self.decoding.settings.geometry.skip_datum_shift == Some(true);
                chain.push(Reproject::new(
                    &transform.section,
                    target,
                    skips_shift,
                    &chain.schema,
                )?);
            }
            if forks_early {
                self.push_select(&mut chain, &self.context().file, &self.select)?;
            }
            self.push_select(&mut chain, &sink.section, &sink.keys.select)?;
            by_sink.push(chain);
        }
        Ok(Chains { shared, by_sink })
    }

    fn push_select(
        &self,
        chain: &mut Chain,
        section: &Section,
        list: &Option<String>,
    ) -> Result<()> {
        if let Some(list) = list {
            chain.push(Select::new(section, list, &self.decoding, &chain.schema)?);
        }
        Ok(())
    }

    /// Has the decoder do what all sinks want, and keep what any sink wants. Call it whenever the sinks change.
    pub(super) fn fit_decoder_to_sinks(&mut self) {
        let mut transform = self.transform_of(&self.sinks[0]);
        if self.sinks_differ_in_transform() {
            transform.target = None;
        }
        self.decoding.settings.defers_cuts = self.sinks_differ_in_transform();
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
        let first = self.transform_of(&self.sinks[0]).target;
        self.sinks
            .iter()
            .any(|sink| self.transform_of(sink).target != first)
    }

    /// Only the formats that take a message whole can keep an empty one.
    fn sinks_differ_on_empty_messages(&self) -> bool {
        let kind = self.decoding.format().kind();
        let takes_whole_messages = matches!(kind, FormatType::Text | FormatType::Binary);
        takes_whole_messages
            && self.sinks.iter().any(SinkPlan::keeps_empty)
            && !self.sinks.iter().all(SinkPlan::keeps_empty)
    }
}
