//! Reads the arrays and numbers that the coordinates of GeoJSON and Esri JSON are made of.

use serde_json::Value;

use super::rules::MALFORMED;
use crate::value::ValueError;

/// Reads every item of a value that must be an array.
pub(super) fn read_array<T>(
    array: &Value,
    read_item: impl Fn(&Value) -> Result<T, ValueError>,
) -> Result<Vec<T>, ValueError> {
    let items = array.as_array().ok_or(MALFORMED)?;
    items.iter().map(read_item).collect()
}

/// Esri writes a missing number as null or "NaN".
pub(super) fn number(value: &Value) -> Result<f64, ValueError> {
    if value.is_null() || value == "NaN" {
        return Ok(f64::NAN);
    }
    value.as_f64().ok_or(MALFORMED)
}
