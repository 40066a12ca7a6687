//! The step `motion`: it adds the distance, time, speed and heading from each track's previous fix.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use geographiclib_rs::{Geodesic, InverseGeodesic};
use geosluice_parse::geometry::{BatchReprojector, Globe, Reference, wkb};
use geosluice_parse::schema;
use serde::Deserialize;

use super::expression::find_field;
use super::settings::{StepContext, StepSettings};
use super::tracks::{Fix, Needs, Raiser, Reader, Remembered, Rule, Tracker, Writer};
use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::state::Stateful;
use crate::runtime::step::{Applied, Step};
use crate::settings::Section;

/// What follows the step's name in the names of its fields.
const SUFFIXES: [&str; 4] = ["distance", "seconds", "speed", "heading"];

/// A value for each of the suffixes.
type Measures = [Option<f64>; SUFFIXES.len()];

#[derive(Deserialize)]
pub struct MotionSettings {}

impl StepSettings for MotionSettings {
    fn check(&self, _: &Section) -> Result<()> {
        Ok(())
    }

    fn has_tracks(&self) -> bool {
        true
    }

    fn build(&self, context: &StepContext, events: &SchemaRef) -> Result<Box<dyn Step>> {
        let needs = Needs {
            geometry: true,
            alerts: false,
        };
        let tracker = Tracker::new(MotionRule(Geodesic::wgs84()), context, events, needs)?;
        let skips_shift = context.decoding.settings.geometry.skip_datum_shift == Some(true);
        // Without a way to WGS 84, every result would be null.
        let geometry = events.project(schema::primary_geometry(events).as_slice());
        let wgs84 = Reference::WGS84.to_string();
        BatchReprojector::new(
            &geometry.expect("it has the column"),
            Some(&wgs84),
            skips_shift,
        )
        .map_err(|why| context.section.error("", why))?;

        let mut fields = events.fields().to_vec();
        for suffix in SUFFIXES {
            let name = format!("{}_{suffix}", context.name);
            if find_field(&fields, &name).is_some() {
                let message =
                    format!("the events have a field `{name}` already; give the step another name");
                return Err(context.section.error("name", message));
            }
            fields.push(Arc::new(Field::new(name, DataType::Float64, true)));
        }
        Ok(Box::new(Motion {
            schema: Arc::new(Schema::new(fields)),
            globe: Globe::new(skips_shift),
            tracker,
        }))
    }
}

/// A longitude and a latitude on WGS 84.
#[derive(Clone, Copy, Default)]
struct Place([f64; 2]);

impl Remembered for Place {
    fn write(&self, out: &mut Writer) {
        out.float(self.0[0]);
        out.float(self.0[1]);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        Some(Self([input.float()?, input.float()?]))
    }
}

struct MotionRule(Geodesic);

impl Rule for MotionRule {
    type State = Place;

    const TYPE: &str = "motion";
}

impl MotionRule {
    fn measure(&self, from: Place, to: Place, micros: i64) -> Measures {
        let Place([from_longitude, from_latitude]) = from;
        let Place([to_longitude, to_latitude]) = to;
        let (distance, azimuth, _, _): (f64, f64, f64, f64) =
            self.0
                .inverse(from_latitude, from_longitude, to_latitude, to_longitude);
        let seconds = micros as f64 / 1e6;
        let speed = Some(distance / seconds).filter(|_| micros > 0);
        let heading = Some((azimuth + 360.0) % 360.0).filter(|_| distance > 0.0);
        [Some(distance), Some(seconds), speed, heading]
    }
}

struct Motion {
    schema: SchemaRef,
    globe: Globe,
    tracker: Tracker<MotionRule>,
}

impl Motion {
    /// Only a point has a place.
    fn place_of(&mut self, geometry: Option<&[u8]>) -> Option<Place> {
        let (position, reference) = wkb::as_point(geometry?)?;
        self.globe.place(position, reference).ok().map(Place)
    }
}

impl Step for Motion {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let columns = self.tracker.columns(events.columns());
        let rows = 0..events.len();
        let places: Vec<_> = rows
            .map(|row| self.place_of(columns.geometry(row)))
            .collect();
        let mut measures = vec![Measures::default(); events.len()];
        let take = |rule: &MotionRule, fix: Fix, last: &mut Place, _: &mut Raiser| {
            let place = places[fix.row].expect("only rows with a place are of use");
            if let Some(previous) = fix.previous {
                measures[fix.row] = rule.measure(*last, place, fix.stamp.time - previous.time);
            }
            *last = place;
        };
        self.tracker
            .for_each_fix(events, &columns, |row| places[row].is_some(), take)?;

        let mut all = events.columns().columns().to_vec();
        for index in 0..SUFFIXES.len() {
            let values = Float64Array::from_iter(measures.iter().map(|row| row[index]));
            all.push(Arc::new(values) as ArrayRef);
        }
        let all = RecordBatch::try_new(Arc::clone(&self.schema), all);
        events.set_columns(all.expect("each column has the type of its field"));
        Ok(Applied::Done)
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        Some(&mut self.tracker)
    }
}
