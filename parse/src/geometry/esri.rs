//! Reads Esri JSON geometries: points, multipoints, polylines, polygons and envelopes.
//!
//! Esri has one type for single and multiple parts, so the number of parts decides the kind. A
//! polygon is a flat list of rings, which `rings` sorts into outer rings and holes.

use serde_json::Value;

use super::json_values::{number, read_array};
use super::{GeometryType, Position, Quantization, Shape, ShapeRules, rings};
use crate::value::ValueError;

/// A feature set states `hasZ`, `hasM` and `transform` once for all its geometries. The JSON
/// format copies them into each geometry, under a member of this name.
pub(crate) const FEATURE_SET: &str = "featureSet";

pub(super) fn is_esri(value: &Value) -> bool {
    let keys = [
        "x",
        "points",
        "paths",
        "rings",
        "xmin",
        "curvePaths",
        "curveRings",
    ];
    keys.iter().any(|key| value.get(key).is_some())
}

pub(super) fn read(value: &Value, rules: &ShapeRules) -> Result<Shape, ValueError> {
    let feature_set = &value[FEATURE_SET];
    let is_stated = |flag: &str| value[flag] == true || feature_set[flag] == true;
    let transform = [&value["transform"], &feature_set["transform"]]
        .into_iter()
        .find(|transform| !transform.is_null());
    let parser = EsriParser {
        rules,
        is_third_m: is_stated("hasM") && !is_stated("hasZ"),
        quantization: transform.map(Quantization::from_json).transpose()?,
    };
    parser.shape(value)
}

struct EsriParser<'a> {
    rules: &'a ShapeRules,
    /// The last of three numbers is a measure and not a height.
    is_third_m: bool,
    quantization: Option<Quantization>,
}

impl EsriParser<'_> {
    fn shape(&self, value: &Value) -> Result<Shape, ValueError> {
        if let Some(points) = value.get("points") {
            let points = self.positions(points)?.into_iter().map(Shape::point);
            Ok(Shape::of_parts(GeometryType::MultiPoint, points.collect()))
        } else if let Some(paths) = value.get("paths") {
            let lines = self.lines(paths)?;
            Ok(Shape::of_one_or_more(GeometryType::MultiLineString, lines))
        } else if let Some(rings) = value.get("rings") {
            let polygons = rings::polygons(self.lines(rings)?)?;
            Ok(Shape::of_one_or_more(GeometryType::MultiPolygon, polygons))
        } else if value.get("x").is_some() {
            self.point(value)
        } else if value.get("xmin").is_some() {
            self.envelope(value)
        } else {
            Err("has curves, which no output format supports; have the producer densify them")
        }
    }

    fn point(&self, value: &Value) -> Result<Shape, ValueError> {
        if number(&value["x"])?.is_nan() {
            return Ok(Shape::empty());
        }
        Ok(Shape::point(self.position(value, &["x", "y", "z", "m"])?))
    }

    fn envelope(&self, value: &Value) -> Result<Shape, ValueError> {
        if number(&value["xmin"])?.is_nan() {
            return Ok(Shape::empty());
        }
        let first = self.position(value, &["xmin", "ymin"])?;
        let second = self.position(value, &["xmax", "ymin"])?;
        let third = self.position(value, &["xmax", "ymax"])?;
        let fourth = self.position(value, &["xmin", "ymax"])?;
        let ring = Shape::of_positions(
            GeometryType::LineString,
            vec![first, second, third, fourth, first],
        );
        Ok(Shape::of_parts(GeometryType::Polygon, vec![ring]))
    }

    /// The position whose numbers are the members `keys`.
    fn position(&self, value: &Value, keys: &[&str]) -> Result<Position, ValueError> {
        let numbers: Result<Vec<_>, _> = keys.iter().map(|key| number(&value[key])).collect();
        let position = self.rules.position(&numbers?, false)?;
        let mut positions = [position];
        self.dequantize(&mut positions)?;
        Ok(positions[0])
    }

    fn lines(&self, lists: &Value) -> Result<Vec<Shape>, ValueError> {
        read_array(lists, |list| {
            Ok(Shape::of_positions(
                GeometryType::LineString,
                self.positions(list)?,
            ))
        })
    }

    fn positions(&self, list: &Value) -> Result<Vec<Position>, ValueError> {
        let mut positions = read_array(list, |numbers| {
            let numbers = read_array(numbers, number)?;
            self.rules.position(&numbers, self.is_third_m)
        })?;
        self.dequantize(&mut positions)?;
        Ok(positions)
    }

    fn dequantize(&self, positions: &mut [Position]) -> Result<(), ValueError> {
        match &self.quantization {
            Some(quantization) => quantization.apply(positions),
            None => Ok(()),
        }
    }
}
