//! One lane's copy of a `lookup` step.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::keyed::KeyedTable;
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::steps::evaluator::Evaluator;
use crate::steps::expression::Expression;
use crate::steps::table::Live;

pub struct Lookup {
    pub schema: SchemaRef,
    pub evaluator: Evaluator,
    pub on: Expression,
    pub table: Arc<Live<KeyedTable>>,
}

impl Step for Lookup {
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
                let keys = self.on.evaluate(evaluation)?;
                let added = self.table.current().look_up(&keys)?;
                let mut columns = std::mem::take(&mut evaluation.fields);
                columns.extend(added);
                Ok(columns)
            }))
    }
}
