//! One lane's copy of a `geofence` step.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;

use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::steps::fences::Fences;

pub struct Geofence {
    pub schema: SchemaRef,
    pub fences: Fences,
}

impl Step for Geofence {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let set = self.fences.live.current();
        let geometries = events.columns().column(self.fences.geometry).as_binary();
        let Some(holdings) = self.fences.locator.holdings(&set, geometries) else {
            return Ok(Applied::TooLarge);
        };
        let mut columns = events.columns().columns().to_vec();
        columns.push(holdings.to_column(&set));
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns);
        events.set_columns(batch.expect("the columns fit the schema"));
        Ok(Applied::Done)
    }
}
