//! The step `filter`, and a sink's `where`: they keep the events for which a condition is true.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::evaluator::Evaluator;
use super::expression::{self, Condition};
use super::settings::{StepContext, StepSettings};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::settings::Section;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FilterSettings {
    #[serde(rename = "where")]
    condition: String,
}

impl StepSettings for FilterSettings {
    fn check(&self, section: &Section) -> Result<()> {
        if self.condition.trim().is_empty() {
            let message = "say which events to keep, such as where = \"speed > 0\"";
            return Err(section.error("where", message));
        }
        check(section, Some(&self.condition))
    }

    fn build(&self, context: &StepContext, schema: &SchemaRef) -> Result<Box<dyn Step>> {
        Ok(Box::new(Filter::new(context, &self.condition, schema)?))
    }
}

/// Checks the syntax of a section's `where`.
pub fn check(section: &Section, condition: Option<&str>) -> Result<()> {
    let checked = condition.map_or(Ok(()), expression::check_syntax);
    checked.map_err(|why| section.error("where", why))
}

pub struct Filter {
    /// Its rejects give this as their field.
    name: String,
    schema: SchemaRef,
    evaluator: Evaluator,
    condition: Condition,
}

impl Filter {
    pub fn new(context: &StepContext, condition: &str, schema: &SchemaRef) -> Result<Self> {
        let evaluator = Evaluator::new(context, schema)?;
        let condition = evaluator.compiler.condition(condition);
        Ok(Self {
            name: context.name.to_owned(),
            schema: Arc::clone(schema),
            condition: condition.map_err(|why| context.section.error("where", why))?,
            evaluator,
        })
    }
}

impl Step for Filter {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.evaluator.begin_parcel(envelopes)
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let evaluated = self.evaluator.evaluate(events, |evaluation| {
            self.condition.evaluate(evaluation, &self.name)
        });
        let Ok((wanted, refusals)) = evaluated else {
            return Ok(Applied::TooLarge);
        };
        events.keep_wanted(&wanted, refusals);
        Ok(Applied::Done)
    }
}
