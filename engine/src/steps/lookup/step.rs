//! One lane's copy of a `lookup` step.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::logged::LoggedVersions;
use super::version::Version;
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::state::Stateful;
use crate::runtime::step::{Applied, Step};
use crate::steps::evaluator::Evaluator;
use crate::steps::expression::Expression;
use crate::steps::table::Live;

pub struct Lookup {
    pub schema: SchemaRef,
    pub evaluator: Evaluator,
    pub on: Expression,
    pub table: Arc<Live<Version>>,
    /// Only a step before one with tracks has it.
    pub logged: Option<LoggedVersions>,
}

impl Step for Lookup {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.evaluator.begin_parcel(envelopes)
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let in_effect = self
            .logged
            .as_ref()
            .and_then(|logged| logged.in_effect.clone());
        let table = in_effect.unwrap_or_else(|| self.table.current());
        Ok(self
            .evaluator
            .replace_columns(events, &self.schema, |evaluation| {
                let keys = self.on.evaluate(evaluation)?;
                let added = table.keyed.look_up(&keys)?;
                let mut columns = std::mem::take(&mut evaluation.fields);
                columns.extend(added);
                Ok(columns)
            }))
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        Some(self.logged.as_mut()?)
    }
}
