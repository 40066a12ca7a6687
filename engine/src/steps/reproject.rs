//! Moves the geometry of events to another spatial reference, for a sink that wants another than the other sinks.
//!
//! Where all sinks want the same, the decoder does this as it builds each geometry, which saves a pass.

use arrow_schema::SchemaRef;
use geosluice_parse::geometry::BatchReprojector;

use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::step::{Applied, Step};
use crate::settings::Section;

pub struct Reproject(BatchReprojector);

impl Reproject {
    /// `target` is the value of `transform_to` in `section`. With none, it only cuts shapes at longitude 180.
    pub fn new(
        section: &Section,
        target: Option<&str>,
        skips_datum_shift: bool,
        schema: &SchemaRef,
    ) -> Result<Self> {
        BatchReprojector::new(schema, target, skips_datum_shift)
            .map(Self)
            .map_err(|why| section.error("transform_to", why))
    }
}

impl Step for Reproject {
    fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let mut refusals = Vec::new();
        events.set_columns(self.0.apply(events.columns(), &mut refusals));
        events.refuse(refusals);
        Ok(Applied::Done)
    }
}
