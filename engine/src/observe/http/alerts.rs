//! Writes a feed's latest alerts as JSON, for the status page.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use geosluice_parse::geometry::Globe;
use serde_json::{Value, json};

use super::tracks::{millis, value_text};
use crate::encode::{Column, Values};

const ALERTS_MAX: usize = 30;

/// The newest first. `batches` are in that order too.
pub fn to_json(batches: &[RecordBatch], globe: &mut Globe) -> Vec<Value> {
    let mut alerts = Vec::new();
    let mut ids = HashSet::new();
    for batch in batches {
        let columns = Column::all(batch);
        let column = |name: &str| {
            let found = columns.iter().find(|column| column.name == name);
            found.expect("all alerts have this column")
        };
        for row in (0..batch.num_rows()).rev() {
            let text = |name| value_text(column(name), row);
            if !ids.insert(text("id")) {
                continue;
            }
            let geometry = column("geometry");
            let position = match geometry.values {
                Values::Geometry(values, _) if !geometry.is_null(row) => {
                    globe.find(values.value(row))
                }
                _ => None,
            };
            alerts.push(json!({
                "step": text("step"),
                "alert": text("alert"),
                "track_id": text("track_id"),
                "fence": text("fence"),
                "time": millis(column("time"), row),
                "position": position,
            }));
            if alerts.len() == ALERTS_MAX {
                return alerts;
            }
        }
    }
    alerts
}
