//! The latest sampled position of each track.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use geosluice_parse::geometry::Globe;
use geosluice_parse::{Tag, schema};
use serde::Serialize;

use crate::encode::{Column, Values, json};

const TRACKS_MAX: usize = 5000;
/// A track's fields are cut short once they are this long together.
const TRACK_BYTES_MAX: usize = 2000;
const VALUE_BYTES_MAX: usize = 300;

/// Values are text, since a browser would round a long number.
#[derive(Serialize)]
struct Track {
    id: String,
    position: [f64; 2],
    values: Vec<Option<String>>,
    #[serde(skip)]
    time: i64,
    #[serde(skip)]
    seen: u64,
}

#[derive(Default)]
pub struct Tracks {
    by_id: HashMap<String, Track>,
    globe: Globe,
    seen: u64,
}

fn text(column: &Column, row: usize, buffer: &mut Vec<u8>) -> Option<String> {
    buffer.clear();
    (!column.is_null(row)).then(|| json::text(column, row, buffer))?;
    let ellipsis = if buffer.len() > VALUE_BYTES_MAX {
        "…"
    } else {
        ""
    };
    Some(
        String::from_utf8_lossy(&buffer[..buffer.len().min(VALUE_BYTES_MAX)]).into_owned()
            + ellipsis,
    )
}

impl Tracks {
    /// With no track id, each event is a track of its own.
    pub fn update(&mut self, events: &RecordBatch) {
        let columns = Column::all(events);
        let mut buffer = Vec::new();
        let tagged = |tag| schema::tagged(events.schema_ref(), tag).map(|at| &columns[at]);
        let ids = tagged(Tag::TrackId);
        let times = tagged(Tag::TimeStart);
        let Some(
            shapes @ Column {
                values: Values::Geometry(values, _),
                ..
            },
        ) = schema::primary_geometry(events.schema_ref()).map(|at| &columns[at])
        else {
            return;
        };
        for row in (0..events.num_rows()).filter(|&row| !shapes.is_null(row)) {
            self.seen += 1;
            let id = ids
                .and_then(|ids| text(ids, row, &mut buffer))
                .unwrap_or_else(|| format!("#{}", self.seen));
            let time = match times
                .filter(|times| !times.is_null(row))
                .map(|times| &times.values)
            {
                Some(Values::Timestamp(micros)) => micros[row],
                _ => i64::MIN,
            };
            let is_latest = self.by_id.get(&id).is_none_or(|known| known.time <= time);
            if let Some(position) = is_latest
                .then(|| self.globe.find(values.value(row)))
                .flatten()
            {
                let mut bytes = 0;
                let values = columns
                    .iter()
                    .map(|column| text(column, row, &mut buffer))
                    .take_while(|value| {
                        bytes += 8 + value.as_ref().map_or(0, String::len);
                        bytes < TRACK_BYTES_MAX
                    });
                self.by_id.insert(
                    id.clone(),
                    Track {
                        id,
                        position,
                        values: values.collect(),
                        time,
                        seen: self.seen,
                    },
                );
            }
        }
    }

    pub fn forget_oldest(&mut self) {
        if let Some(excess) = self.by_id.len().checked_sub(TRACKS_MAX + 1) {
            let mut ages: Vec<_> = self.by_id.values().map(|track| track.seen).collect();
            let last_to_go = *ages.select_nth_unstable(excess).1;
            self.by_id.retain(|_, track| track.seen > last_to_go);
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.by_id.values().collect::<Vec<_>>()).expect("tracks are JSON")
    }
}
