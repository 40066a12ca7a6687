//! Builds the columns of the alerts that one step raises.

use std::sync::Arc;

use arrow_array::builder::{
    BinaryBuilder, Float64Builder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use geosluice_parse::geometry::Reference;
use geosluice_parse::{Tag, schema};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::cells;
use super::fix::Stamp;
use super::sighting::Sighting;
use super::wire::Writer;
use crate::runtime::alerts::ALERT_BATCH_ROWS;

/// A batch of alerts is also complete once its cells take this much.
const BATCH_BYTES: usize = 8 << 20;
const TRACK_ID_COLUMN: usize = 3;
const GEOMETRY_COLUMN: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Enter,
    Exit,
    Dwell,
    Cross,
    // Only the four above can be chosen in a feed file.
    #[serde(skip)]
    GapStart,
    #[serde(skip)]
    GapEnd,
    #[serde(skip)]
    IncidentStart,
    #[serde(skip)]
    IncidentEnd,
}

impl AlertKind {
    fn name(self) -> &'static str {
        match self {
            Self::Enter => "enter",
            Self::Exit => "exit",
            Self::Dwell => "dwell",
            Self::Cross => "cross",
            Self::GapStart => "gap_start",
            Self::GapEnd => "gap_end",
            Self::IncidentStart => "incident_start",
            Self::IncidentEnd => "incident_end",
        }
    }
}

pub struct Alert<'a> {
    pub kind: AlertKind,
    pub stamp: Stamp,
    pub fence: Option<&'a str>,
    /// When the visit, gap or incident began, in Unix microseconds, if the alert has a duration.
    pub since: Option<i64>,
    pub sighting: &'a Sighting,
}

/// The columns of alerts. `track_id`, `geometry` and `fields` are columns of the events.
pub fn alert_schema(track_id: &Field, geometry: Option<&Field>, fields: &[FieldRef]) -> SchemaRef {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let geometry = match geometry {
        Some(field) => field.clone().with_name("geometry"),
        None => schema::geometry_field("geometry", Reference::WGS84),
    };
    let mut all = vec![
        text("id"),
        text("step"),
        text("alert"),
        track_id.clone().with_name("track_id"),
        schema::with_tag(Field::new("time", time, true), Some(Tag::TimeStart)),
        text("fence"),
        Field::new("duration", DataType::Float64, true),
        schema::with_tag(geometry.with_nullable(true), Some(Tag::Geometry)),
    ];
    for field in fields {
        all.push(schema::with_tag(
            Field::clone(field).with_nullable(true),
            None,
        ));
    }
    Arc::new(Schema::new(all))
}

pub struct AlertBuilder {
    step: String,
    schema: SchemaRef,
    ids: StringBuilder,
    kinds: StringBuilder,
    times: TimestampMicrosecondBuilder,
    fences: StringBuilder,
    durations: Float64Builder,
    /// For each alert, the cells of its track's id, its geometry and its fields.
    cells: BinaryBuilder,
    /// For each alert, the row that has raised it.
    rows: Vec<u32>,
    complete: Vec<(RecordBatch, Vec<u32>)>,
    scratch: Vec<u8>,
}

/// Raises alerts of one track, at one row.
pub struct Raiser<'a> {
    pub(super) builder: &'a mut AlertBuilder,
    pub(super) track_id: &'a [u8],
    pub(super) row: usize,
}

impl Raiser<'_> {
    pub fn raise(&mut self, alert: Alert) {
        self.builder.push(self.track_id, self.row, &alert);
    }
}

impl AlertBuilder {
    /// `schema` is from [`alert_schema`].
    pub fn new(step: &str, schema: SchemaRef) -> Self {
        Self {
            step: step.to_owned(),
            schema,
            ids: StringBuilder::new(),
            kinds: StringBuilder::new(),
            times: TimestampMicrosecondBuilder::new().with_timezone("UTC"),
            fences: StringBuilder::new(),
            durations: Float64Builder::new(),
            cells: BinaryBuilder::new(),
            rows: Vec::new(),
            complete: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn push(&mut self, track_id: &[u8], row: usize, alert: &Alert) {
        let id = self.id_of(track_id, alert);
        self.ids.append_value(
            id.hyphenated()
                .encode_lower(&mut uuid::Uuid::encode_buffer()),
        );
        self.kinds.append_value(alert.kind.name());
        self.times.append_value(alert.stamp.time);
        self.fences.append_option(alert.fence);
        let seconds = |since| (alert.stamp.time - since) as f64 / 1e6;
        self.durations.append_option(alert.since.map(seconds));
        self.scratch.clear();
        let mut out = Writer(&mut self.scratch);
        out.bytes(track_id);
        alert.sighting.write_cells(&mut out);
        self.cells.append_value(&self.scratch);
        self.rows.push(row as u32);
        let bytes = self.cells.values_slice().len() + self.fences.values_slice().len();
        if self.rows.len() >= ALERT_BATCH_ROWS || bytes >= BATCH_BYTES {
            self.complete_batch();
        }
    }

    /// It depends on no offset, so an alert has the same id whether a timer or an event raises it, and from any source.
    fn id_of(&mut self, track_id: &[u8], alert: &Alert) -> uuid::Uuid {
        self.scratch.clear();
        let mut out = Writer(&mut self.scratch);
        out.bytes(self.step.as_bytes());
        out.bytes(alert.kind.name().as_bytes());
        out.bytes(track_id);
        out.integer(alert.stamp.time);
        out.count(alert.stamp.repeat as usize);
        out.cell(alert.fence.map(str::as_bytes));
        let digest = Sha256::digest(&self.scratch);
        let bytes = *digest.first_chunk().expect("a digest has 32 bytes");
        uuid::Builder::from_custom_bytes(bytes).into_uuid()
    }

    fn complete_batch(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let fields = self.schema.fields();
        let in_cells = std::iter::once(&fields[TRACK_ID_COLUMN]).chain(&fields[GEOMETRY_COLUMN..]);
        let cells = self.cells.finish();
        let in_cells = Fields::from_iter(in_cells.cloned());
        let mut from_cells = cells::to_columns(&in_cells, &Vec::from_iter(&cells));
        let steps = StringArray::from_iter_values(std::iter::repeat_n(&self.step, rows.len()));
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(self.ids.finish()),
            Arc::new(steps),
            Arc::new(self.kinds.finish()),
            from_cells.remove(0),
            Arc::new(self.times.finish()),
            Arc::new(self.fences.finish()),
            Arc::new(self.durations.finish()),
        ];
        columns.extend(from_cells);
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns);
        self.complete
            .push((batch.expect("each column has the type of its field"), rows));
    }

    /// The alerts since the last call, in order. Each batch comes with the rows that have raised its alerts.
    pub fn finish(&mut self) -> Vec<(RecordBatch, Vec<u32>)> {
        if !self.rows.is_empty() {
            self.complete_batch();
        }
        std::mem::take(&mut self.complete)
    }
}
