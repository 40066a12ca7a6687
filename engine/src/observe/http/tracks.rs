//! Keeps the latest sampled event of each track, for the map on the status page.
//!
//! A track is the series of events with one track id, such as the reports of one vehicle. The
//! number of tracks and the size of each are bounded.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use geosluice_parse::geometry::Globe;
use geosluice_parse::{Tag, schema};
use serde::Serialize;

use crate::encode::{Column, Values, json};

const TRACKS_MAX: usize = 5000;
/// Once an event's values are this long together, its remaining fields are left out.
const TRACK_BYTES_MAX: usize = 2000;
const VALUE_BYTES_MAX: usize = 300;

#[derive(Serialize)]
struct LatestEvent {
    id: String,
    /// Longitude and latitude.
    position: [f64; 2],
    /// The fields as text, since a browser would round a long number.
    values: Vec<Option<String>>,
    /// The event's own time in microseconds, or `i64::MIN` if it has none.
    #[serde(skip)]
    time: i64,
    /// The value of `Tracks::events_seen` when the event came.
    #[serde(skip)]
    sequence: u64,
}

#[derive(Default)]
pub struct Tracks {
    by_id: HashMap<String, LatestEvent>,
    globe: Globe,
    events_seen: u64,
}

/// A value as text, cut short if it is long. `None` for a null.
fn value_text(column: &Column, row: usize, buffer: &mut Vec<u8>) -> Option<String> {
    if column.is_null(row) {
        return None;
    }
    buffer.clear();
    json::text(column, row, buffer);
    let shown_len = buffer.len().min(VALUE_BYTES_MAX);
    let mut text = String::from_utf8_lossy(&buffer[..shown_len]).into_owned();
    if shown_len < buffer.len() {
        text.push('…');
    }
    Some(text)
}

/// The first values of a row, as many as fit in `TRACK_BYTES_MAX`.
fn row_texts(columns: &[Column], row: usize, buffer: &mut Vec<u8>) -> Vec<Option<String>> {
    /// Even a null takes room.
    const VALUE_OVERHEAD_BYTES: usize = 8;
    let mut values = Vec::new();
    let mut bytes = 0;
    for column in columns {
        let value = value_text(column, row, buffer);
        bytes += VALUE_OVERHEAD_BYTES + value.as_ref().map_or(0, String::len);
        if bytes >= TRACK_BYTES_MAX {
            break;
        }
        values.push(value);
    }
    values
}

fn event_time(times: Option<&Column>, row: usize) -> i64 {
    if let Some(times) = times
        && !times.is_null(row)
        && let Values::Timestamp(micros) = times.values
    {
        return micros[row];
    }
    i64::MIN
}

impl Tracks {
    /// Takes each event that has a position, unless its track already has one with a later time.
    /// An event with no track id is a track of its own.
    pub fn update(&mut self, events: &RecordBatch) {
        let columns = Column::all(events);
        let Some(geometry_index) = schema::primary_geometry(events.schema_ref()) else {
            return;
        };
        let geometry_column = &columns[geometry_index];
        let Values::Geometry(geometries, _) = geometry_column.values else {
            return;
        };
        let tagged = |tag| schema::tagged(events.schema_ref(), tag).map(|index| &columns[index]);
        let ids = tagged(Tag::TrackId);
        let times = tagged(Tag::TimeStart);
        let mut buffer = Vec::new();
        for row in 0..events.num_rows() {
            if geometry_column.is_null(row) {
                continue;
            }
            self.events_seen += 1;
            let id = ids
                .and_then(|ids| value_text(ids, row, &mut buffer))
                .unwrap_or_else(|| format!("#{}", self.events_seen));
            let time = event_time(times, row);
            let is_outdated = self.by_id.get(&id).is_some_and(|known| known.time > time);
            if is_outdated {
                continue;
            }
            let Some(position) = self.globe.find(geometries.value(row)) else {
                continue;
            };
            let latest = LatestEvent {
                id: id.clone(),
                position,
                values: row_texts(&columns, row, &mut buffer),
                time,
                sequence: self.events_seen,
            };
            self.by_id.insert(id, latest);
        }
    }

    /// Keeps the `TRACKS_MAX` tracks that were updated last.
    pub fn forget_oldest(&mut self) {
        if self.by_id.len() <= TRACKS_MAX {
            return;
        }
        let excess = self.by_id.len() - TRACKS_MAX;
        let mut sequences: Vec<_> = self.by_id.values().map(|event| event.sequence).collect();
        let (_, last_to_forget, _) = sequences.select_nth_unstable(excess - 1);
        self.by_id
            .retain(|_, event| event.sequence > *last_to_forget);
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.by_id.values().collect::<Vec<_>>()).expect("tracks are JSON")
    }
}
