//! Reads a geometry that is a JSON object: GeoJSON, Esri JSON, or Debezium's `{wkb, srid}`.
//!
//! The object's members show which it is. Esri JSON is handed on to `esri`.

use serde_json::Value;

use super::json_values::{number, read_array};
use super::rules::{MALFORMED, UNKNOWN_REFERENCE, reference_of_srid};
use super::{GeometryType, Position, Reference, Shape, ShapeRules, esri, wkb_input};
use crate::value::ValueError;

/// Returns the shape, and its reference if it states one.
pub(super) fn read(
    text: &str,
    rules: &ShapeRules,
) -> Result<(Shape, Option<Reference>), ValueError> {
    let value: Value = serde_json::from_str(text).map_err(|_| MALFORMED)?;
    // Debezium's point has x and y too, but only its WKB has the height.
    if let Some(wkb) = value["wkb"].as_str() {
        let (shape, reference_in_wkb) = wkb_input::read_text(wkb, rules)?;
        let reference = wkb_input::merge_references(reference_in_wkb, own_reference(&value)?)?;
        return Ok((shape, reference));
    }
    let shape = if esri::is_esri(&value) {
        esri::read(&value, rules)?
    } else if value.get("wkb") == Some(&Value::Null) && value.get("type").is_none() {
        Shape::empty()
    } else {
        geojson(&value, rules, 0)?
    };
    Ok((shape, own_reference(&value)?))
}

fn own_reference(geometry: &Value) -> Result<Option<Reference>, ValueError> {
    for key in ["spatialReference", "crs"] {
        if let Some(reference) = Reference::from_json(&geometry[key])? {
            return Ok(Some(reference));
        }
    }
    match &geometry["srid"] {
        Value::Null => Ok(None),
        Value::String(srid) => reference_of_srid(srid),
        srid => reference_of_srid(&srid.to_string()),
    }
}

impl Reference {
    /// Reads Esri's `spatialReference` or GeoJSON's `crs`, which may also be a bare name.
    pub(crate) fn from_json(value: &Value) -> Result<Option<Self>, ValueError> {
        let candidates = [
            &value["latestWkid"],
            &value["wkid"],
            &value["wkt"],
            &value["wkt2"],
            &value["properties"]["name"],
            &value["properties"]["code"],
        ];
        let stated = candidates
            .into_iter()
            .find(|candidate| !candidate.is_null());
        let parsed = match stated.unwrap_or(value) {
            Value::Null => return Ok(None),
            Value::Object(members) if members.values().all(Value::is_null) => return Ok(None),
            Value::String(text) => Self::parse(text),
            other => Self::parse(&other.to_string()),
        };
        parsed.map(Some).map_err(|_| UNKNOWN_REFERENCE)
    }
}

fn geojson(value: &Value, rules: &ShapeRules, depth: usize) -> Result<Shape, ValueError> {
    let kind = value["type"].as_str().and_then(GeometryType::named);
    let kind = kind.ok_or(MALFORMED)?;
    if kind != GeometryType::GeometryCollection {
        return coordinates(kind, &value["coordinates"], rules);
    }
    let depth = rules.nest(depth)?;
    let parts = read_array(&value["geometries"], |part| geojson(part, rules, depth))?;
    Ok(Shape::of_parts(kind, parts))
}

fn coordinates(kind: GeometryType, value: &Value, rules: &ShapeRules) -> Result<Shape, ValueError> {
    if let Some(part) = kind.part() {
        let parts = read_array(value, |value| coordinates(part, value, rules))?;
        Ok(Shape::of_parts(kind, parts))
    } else if kind == GeometryType::Point && value.get(0).is_some() {
        Ok(Shape::point(position(value, rules)?))
    } else {
        // A point whose coordinates are `[]` also comes here, and is empty.
        let positions = read_array(value, |value| position(value, rules))?;
        Ok(Shape::of_positions(kind, positions))
    }
}

fn position(value: &Value, rules: &ShapeRules) -> Result<Position, ValueError> {
    rules.position(&read_array(value, number)?, false)
}
