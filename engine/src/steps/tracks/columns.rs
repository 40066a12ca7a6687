//! Finds the columns that say whose an event is, and when and where it was.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{Array, BinaryArray, RecordBatch, TimestampMicrosecondArray};
use arrow_schema::{FieldRef, Schema};
use geosluice_parse::{Tag, schema};

use super::cells::{Cell, Cells};
use super::sighting::Sighting;
use crate::error::Result;
use crate::steps::expression::find_field;
use crate::steps::settings::StepContext;

pub const DAY_MICROS: i64 = 86_400_000_000;

/// What a step needs of its events, beyond a track and a time.
#[derive(Clone, Copy)]
pub struct Needs {
    pub geometry: bool,
    /// Whether it raises alerts, which show the geometry and the listed fields.
    pub alerts: bool,
}

/// The indexes of those columns.
pub struct Layout {
    track_id: usize,
    time: usize,
    geometry: Option<usize>,
    alert_fields: Vec<usize>,
}

/// Those columns of one batch.
pub struct EventColumns {
    track_ids: Cells,
    times: TimestampMicrosecondArray,
    geometries: Option<BinaryArray>,
    alert_fields: Vec<Cells>,
}

impl Layout {
    pub fn new(context: &StepContext, events: &Schema, needs: Needs) -> Result<Self> {
        let tagged = |tag: Tag, example: &str| {
            schema::tagged(events, tag).ok_or_else(|| {
                let tag = tag.name();
                let message = format!(
                    "this step keeps state for each track, so a field needs the tag {tag}; tag \
                     one in the definition, as in {{ {example}, tag = \"{tag}\" }}, or in a \
                     compute step before this one"
                );
                context.section.error("", message)
            })
        };
        let mut layout = Self {
            track_id: tagged(Tag::TrackId, "name = \"mmsi\", type = \"string\"")?,
            time: tagged(Tag::TimeStart, "name = \"time\", type = \"timestamp\"")?,
            geometry: schema::primary_geometry(events),
            alert_fields: Vec::new(),
        };
        if needs.geometry && layout.geometry.is_none() {
            let message = "the events have no geometry; name its fields in [geometry], or compute one before this step";
            return Err(context.section.error("", message));
        }
        if needs.alerts {
            for name in &context.tracking.alert_fields {
                layout
                    .alert_fields
                    .extend(find_field(events.fields(), name));
            }
            layout.alert_fields.dedup();
        }
        Ok(layout)
    }

    pub fn track_id<'a>(&self, events: &'a Schema) -> &'a FieldRef {
        &events.fields()[self.track_id]
    }

    pub fn geometry<'a>(&self, events: &'a Schema) -> Option<&'a FieldRef> {
        Some(&events.fields()[self.geometry?])
    }

    pub fn alert_fields(&self, events: &Schema) -> Vec<FieldRef> {
        let field = |&index: &usize| Arc::clone(&events.fields()[index]);
        self.alert_fields.iter().map(field).collect()
    }

    pub fn columns(&self, batch: &RecordBatch) -> EventColumns {
        let times = batch.column(self.time);
        let times = match times.as_primitive_opt::<Date32Type>() {
            Some(days) => days.unary(|day| i64::from(day).saturating_mul(DAY_MICROS)),
            None => times.as_primitive::<TimestampMicrosecondType>().clone(),
        };
        let cells = |&index: &usize| Cells::of(batch.column(index));
        EventColumns {
            track_ids: cells(&self.track_id),
            times,
            geometries: self
                .geometry
                .map(|index| batch.column(index).as_binary().clone()),
            alert_fields: self.alert_fields.iter().map(cells).collect(),
        }
    }
}

impl EventColumns {
    /// An empty id is none, or all events that lack one would form one track.
    #[inline]
    pub fn track_id(&self, row: usize) -> Cell<'_> {
        self.track_ids.get(row).filter(|id| !id.is_empty())
    }

    /// In Unix microseconds.
    #[inline]
    pub fn time(&self, row: usize) -> Option<i64> {
        Some(self.times.value(row)).filter(|_| self.times.is_valid(row))
    }

    #[inline]
    pub fn geometry(&self, row: usize) -> Cell<'_> {
        let geometries = self.geometries.as_ref()?;
        Some(geometries.value(row)).filter(|_| geometries.is_valid(row))
    }

    #[inline]
    pub fn update(&self, sighting: &mut Sighting, row: usize) {
        sighting.set(self.geometry(row), &self.alert_fields, row);
    }

    pub fn sighting(&self, row: usize) -> Sighting {
        Sighting::new(self.geometry(row), &self.alert_fields, row)
    }
}
