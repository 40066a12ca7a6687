//! The `select` of a feed or a sink. It gives the events other columns.

use std::sync::Arc;

use arrow_schema::{Fields, Schema, SchemaRef};

use super::evaluator::Evaluator;
use super::expression::{self, Expression};
use super::settings::StepContext;
use crate::error::Result;
use crate::observe::log;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::settings::Section;

/// Checks the syntax of a section's `select`.
pub fn check(section: &Section, list: Option<&str>) -> Result<()> {
    let checked = list.map_or(Ok(()), expression::check_list_syntax);
    checked.map_err(|why| section.error("select", why))
}

pub struct Select {
    schema: SchemaRef,
    evaluator: Evaluator,
    columns: Vec<Expression>,
}

impl Select {
    /// `schema` is that of the events that come in.
    pub fn new(context: &StepContext, list: &str, schema: &SchemaRef) -> Result<Self> {
        let evaluator = Evaluator::new(context, schema)?;
        let columns = evaluator.compiler.select_list(list);
        let columns = columns.map_err(|why| context.section.error("select", why))?;
        for name in evaluator.compiler.scope.passed_over() {
            log::warn_once(format!(
                "{}: `{name}` refers to Kafka's metadata here, not to the record's field; write \
                 value.{name} for the field, or kafka_{name} to silence this warning",
                context.section.key("select")
            ));
        }
        let fields: Fields = columns
            .iter()
            .map(|column| column.field().clone())
            .collect();
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            evaluator,
            columns,
        })
    }
}

impl Step for Select {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.evaluator.begin_parcel(envelopes)
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        Ok(self
            .evaluator
            .replace_columns(events, &self.schema, |evaluation| {
                self.columns
                    .iter_mut()
                    .map(|column| column.evaluate(evaluation))
                    .collect()
            }))
    }
}
