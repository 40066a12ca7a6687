//! A fake step that drops and adds rows.

use arrow_schema::SchemaRef;
use geosluice::Result;
use geosluice::runtime::events::Events;
use geosluice::runtime::step::{Applied, Step};

use super::sink::ids;
use super::world::{Fate, fate};

/// Drops some records and doubles others, as their fates say.
pub struct Reshape(pub SchemaRef);

impl Step for Reshape {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let is_kept = ids(events).iter().map(|&id| fate(id, 0) != Fate::Dropped);
        events.filter(is_kept.collect());
        let mut rows = Vec::new();
        for (row, &id) in (0..).zip(ids(events)) {
            rows.push(row);
            if id % 7 == 0 {
                rows.push(row);
            }
        }
        events.take(&rows);
        Ok(Applied::Done)
    }
}
