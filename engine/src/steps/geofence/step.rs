//! One lane's copy of a `geofence` step.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;

use super::logged::{LoggedFences, as_fences};
use super::rule::{Located, VisitRule};
use super::visits::Whereabouts;
use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::state::Stateful;
use crate::runtime::step::{Applied, Step};
use crate::steps::fences::{FenceSet, Fences};
use crate::steps::tracks::{Fix, Raiser, Tracker};

pub struct Geofence {
    pub schema: SchemaRef,
    pub fences: Fences,
    pub memory: Memory,
}

/// What the step remembers.
pub enum Memory {
    Nothing,
    Fences(LoggedFences),
    Tracks(Box<Tracker<VisitRule>>),
}

impl Geofence {
    fn fences_in_effect(&self) -> Arc<FenceSet> {
        let logged = match &self.memory {
            Memory::Nothing => None,
            Memory::Fences(logged) => logged.in_effect.clone(),
            Memory::Tracks(tracker) => tracker.table_in_effect(),
        };
        logged.map_or_else(|| self.fences.live.current(), as_fences)
    }
}

impl Step for Geofence {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let set = self.fences_in_effect();
        let locator = &mut self.fences.locator;
        let geometries = events.columns().column(self.fences.geometry).as_binary();
        let Some(holdings) = locator.holdings(&set, geometries) else {
            return Ok(Applied::TooLarge);
        };
        let mut columns = events.columns().columns().to_vec();
        columns.push(holdings.to_column(&set));
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns);
        events.set_columns(batch.expect("the columns fit the schema"));

        let Memory::Tracks(tracker) = &mut self.memory else {
            return Ok(Applied::Done);
        };
        let columns = tracker.columns(events.columns());
        let take = |rule: &VisitRule, fix: Fix, track: &mut Whereabouts, alerts: &mut Raiser| {
            let event = Located {
                fix,
                columns: &columns,
                fences: &set,
                held: holdings.of(fix.row),
                locator,
            };
            rule.take(event, track, alerts);
        };
        tracker.for_each_fix(
            events,
            &columns,
            |row| columns.geometry(row).is_some(),
            take,
        )?;
        Ok(Applied::Done)
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        match &mut self.memory {
            Memory::Nothing => None,
            Memory::Fences(logged) => Some(logged),
            Memory::Tracks(tracker) => Some(&mut **tracker),
        }
    }
}
