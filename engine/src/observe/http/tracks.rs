//! Writes the latest event of each track as JSON, for the map on the status page. The size of each is bounded.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use geosluice_parse::geometry::{Globe, wkb};
use geosluice_parse::{Tag, schema};
use serde::Serialize;

use crate::encode::{Column, Values, json};
use crate::observe::drawing::Drawing;
use crate::observe::metrics::ShownRows;

/// Once an event's values are this long together, its remaining fields are left out.
const TRACK_BYTES_MAX: usize = 2000;
const VALUE_BYTES_MAX: usize = 300;
/// The lines and polygons of all tracks share so many vertices.
const VERTICES_MAX: usize = 50_000;

#[derive(Serialize)]
struct LatestEvent {
    /// An event with no track id has `#` and a number.
    id: String,
    /// Longitude and latitude: of a point, or of the first vertex.
    position: [f64; 2],
    /// The fields as text, since a browser would round a long number.
    values: Vec<Option<String>>,
    /// The event's own time, in Unix milliseconds.
    time: Option<i64>,
    /// When this process read it.
    received: i64,
    /// Only for what is not a point.
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<Drawing>,
}

/// A value as text, cut short if it is long. `None` for a null.
pub fn value_text(column: &Column, row: usize) -> Option<String> {
    if column.is_null(row) {
        return None;
    }
    if let Values::Geometry(geometries, _) = column.values
        && geometries.value(row).len() > VALUE_BYTES_MAX
    {
        let (kind, _) = wkb::kind(geometries.value(row));
        return Some(format!("{} (…)", kind.name().to_uppercase()));
    }
    let mut bytes = Vec::new();
    json::text(column, row, &mut bytes);
    let shown_len = bytes.len().min(VALUE_BYTES_MAX);
    let mut text = String::from_utf8_lossy(&bytes[..shown_len]).into_owned();
    if shown_len < bytes.len() {
        text.push('…');
    }
    Some(text)
}

pub fn millis(times: &Column, row: usize) -> Option<i64> {
    match times.values {
        Values::Timestamp(micros) if !times.is_null(row) => Some(micros[row].div_euclid(1000)),
        _ => None,
    }
}

/// The first values of a row, as many as fit in `TRACK_BYTES_MAX`.
fn row_texts(columns: &[Column], row: usize) -> Vec<Option<String>> {
    /// Even a null takes room.
    const VALUE_OVERHEAD_BYTES: usize = 8;
    let mut values = Vec::new();
    let mut bytes = 0;
    for column in columns {
        let value = value_text(column, row);
        bytes += VALUE_OVERHEAD_BYTES + value.as_ref().map_or(0, String::len);
        if bytes >= TRACK_BYTES_MAX {
            break;
        }
        values.push(value);
    }
    values
}

pub fn to_json(batches: &[ShownRows], globe: &mut Globe) -> String {
    let count: usize = batches.iter().map(|batch| batch.rows.len()).sum();
    let allowance = VERTICES_MAX / count.max(1);
    let mut tracks = Vec::new();
    for batch in batches {
        describe_rows(batch, allowance, globe, &mut tracks);
    }
    serde_json::to_string(&tracks).expect("tracks are JSON")
}

/// An event that has no place on the globe is left out.
fn describe_rows(
    batch: &ShownRows,
    allowance: usize,
    globe: &mut Globe,
    tracks: &mut Vec<LatestEvent>,
) {
    let fields = batch.columns.schema_ref();
    let columns = Column::all(&batch.columns);
    let geometry = schema::primary_geometry(fields).map(|index| &columns[index].values);
    let Some(Values::Geometry(geometries, _)) = geometry else {
        return;
    };
    let ids = schema::tagged(fields, Tag::TrackId).map(|index| &columns[index]);
    let times = schema::tagged(fields, Tag::TimeStart).map(|index| &columns[index]);
    for &(row, received) in &batch.rows {
        let value = geometries.value(row);
        let Some(position) = globe.find(value) else {
            continue;
        };
        let mut shape = None;
        if wkb::as_point(value).is_none() {
            let (whole, reference) = wkb::read(value);
            shape = Some(Drawing::of_shape(globe, &whole, reference, allowance));
        }
        let id = ids.and_then(|ids| value_text(ids, row));
        tracks.push(LatestEvent {
            id: id.unwrap_or_else(|| nameless_id(value, received)),
            position,
            values: row_texts(&columns, row),
            time: times.and_then(|times| millis(times, row)),
            received: received / 1000,
            shape,
        });
    }
}

/// It stays the same while the event is shown, so that the event can be chosen.
fn nameless_id(geometry: &[u8], received: i64) -> String {
    let hash = FixedState::default().hash_one((geometry, received));
    format!("#{}", hash % 1_000_000_000_000)
}
