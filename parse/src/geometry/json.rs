//! Reads GeoJSON and Esri JSON geometries.

use serde_json::Value;

use super::read::{MALFORMED, point};
use super::{Kind, Position, Reference, Shape, ShapeReader, rings};
use crate::value::Misfit;

pub(super) fn read(
    text: &str,
    reader: &ShapeReader,
    is_measured: bool,
) -> Result<(Shape, Option<Reference>), Misfit> {
    let value: Value = serde_json::from_str(text).map_err(|_| MALFORMED)?;
    let is_esri = ["x", "points", "paths", "rings", "xmin"]
        .iter()
        .any(|key| value.get(key).is_some());
    let shape = match is_esri {
        true => Coordinates {
            reader,
            is_third_m: (is_measured || value["hasM"] == true) && value["hasZ"] != true,
        }
        .esri(&value)?,
        false
            if value
                .get("curvePaths")
                .or(value.get("curveRings"))
                .is_some() =>
        {
            return Err("has curves, which no output holds; have the sender densify them");
        }
        false => Coordinates {
            reader,
            is_third_m: false,
        }
        .geojson(&value, 0)?,
    };
    Ok((
        shape,
        Reference::from_json(value.get("spatialReference").unwrap_or(&value["crs"]))?,
    ))
}

impl Reference {
    /// From Esri's `spatialReference` or GeoJSON's `crs`.
    pub(crate) fn from_json(value: &Value) -> Result<Option<Self>, Misfit> {
        const UNKNOWN: Misfit = "has an unknown spatial reference";
        let places = [
            &value["latestWkid"],
            &value["wkid"],
            &value["wkt"],
            &value["wkt2"],
            &value["properties"]["name"],
            &value["properties"]["code"],
        ];
        match places
            .into_iter()
            .find(|place| !place.is_null())
            .unwrap_or(value)
        {
            Value::Null => Ok(None),
            Value::Object(members) if members.values().all(Value::is_null) => Ok(None),
            Value::String(text) => Self::parse(text).map(Some).map_err(|_| UNKNOWN),
            other => Self::parse(&other.to_string())
                .map(Some)
                .map_err(|_| UNKNOWN),
        }
    }
}

struct Coordinates<'a> {
    reader: &'a ShapeReader,
    is_third_m: bool,
}

fn each<T>(array: &Value, item: impl Fn(&Value) -> Result<T, Misfit>) -> Result<Vec<T>, Misfit> {
    array
        .as_array()
        .ok_or(MALFORMED)?
        .iter()
        .map(item)
        .collect()
}

/// Esri writes a missing number as null or "NaN".
fn number(value: &Value) -> Result<f64, Misfit> {
    value
        .as_f64()
        .or((value.is_null() || value == "NaN").then_some(f64::NAN))
        .ok_or(MALFORMED)
}

impl Coordinates<'_> {
    fn position(&self, value: &Value) -> Result<Position, Misfit> {
        self.reader.position(&each(value, number)?, self.is_third_m)
    }

    fn shape(&self, kind: Kind, value: &Value) -> Result<Shape, Misfit> {
        Ok(match kind.part() {
            Some(part) => Shape::of_parts(kind, each(value, |value| self.shape(part, value))?),
            None if kind == Kind::Point && value.get(0).is_some() => point(self.position(value)?),
            None => Shape::of_positions(kind, each(value, |value| self.position(value))?),
        })
    }

    fn geojson(&self, value: &Value, depth: usize) -> Result<Shape, Misfit> {
        match value["type"]
            .as_str()
            .and_then(Kind::named)
            .ok_or(MALFORMED)?
        {
            kind @ Kind::GeometryCollection => {
                let depth = self.reader.deeper(depth)?;
                Ok(Shape::of_parts(
                    kind,
                    each(&value["geometries"], |part| self.geojson(part, depth))?,
                ))
            }
            kind => self.shape(kind, &value["coordinates"]),
        }
    }

    fn esri(&self, value: &Value) -> Result<Shape, Misfit> {
        let numbers = |keys: [&str; 4]| {
            keys.iter()
                .map(|key| number(&value[key]))
                .collect::<Result<Vec<_>, _>>()
        };
        if let Some(points) = value.get("points") {
            self.shape(Kind::MultiPoint, points)
        } else if let Some(paths) = value.get("paths") {
            self.shape(Kind::MultiLineString, paths).map(single_if_one)
        } else if let Some(rings) = value.get("rings") {
            let polygons = rings::polygons(self.shape(Kind::Polygon, rings)?.parts)?;
            Ok(single_if_one(Shape::of_parts(Kind::MultiPolygon, polygons)))
        } else if number(value.get("x").unwrap_or(&value["xmin"]))?.is_nan() {
            Ok(Shape::of_positions(Kind::Point, Vec::new()))
        } else if value.get("x").is_some() {
            self.reader
                .position(&numbers(["x", "y", "z", "m"])?, false)
                .map(point)
        } else {
            let edges = numbers(["xmin", "ymin", "xmax", "ymax"])?;
            let corners = [(0, 1), (2, 1), (2, 3), (0, 3), (0, 1)].into_iter();
            let ring = corners
                .map(|(x, y)| self.reader.position(&[edges[x], edges[y]], false))
                .collect::<Result<_, _>>()?;
            Ok(Shape::of_parts(
                Kind::Polygon,
                vec![Shape::of_positions(Kind::LineString, ring)],
            ))
        }
    }
}

fn single_if_one(mut shape: Shape) -> Shape {
    if shape.parts.len() == 1 {
        shape.parts.remove(0)
    } else {
        shape
    }
}
