//! Fences: the library against GEOS and pyproj, and the `geofence` step through the real program.

mod distances;
mod files;
mod geos;
mod sizes;
mod step;
mod stored;

use arrow_array::BinaryArray;
use geosluice::steps::fences::{Feature, FenceIndex, FenceSet, Locator};
use geosluice_parse::geometry::{GeometryType, Reference, Shape, wkb};
use serde_json::{Value, json};

use crate::support::*;

/// The lines that an oracle in `engine/tests/python` prints. `FENCE_SEED` makes it generate other cases.
fn oracle(script: &str, arguments: &[&str]) -> Vec<Value> {
    let seed = std::env::var("FENCE_SEED").unwrap_or("1".into());
    json_lines(&output(python(script).args(arguments).arg(seed)))
}

fn unhex(value: &Value) -> Vec<u8> {
    let digits = value.as_str().unwrap();
    let byte_at = |index| u8::from_str_radix(&digits[index..][..2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte_at).collect()
}

fn path(kind: GeometryType, points: &[[f64; 2]]) -> Shape {
    let positions = points.iter().map(|&[x, y]| [x, y, f64::NAN]);
    Shape::of_positions(kind, positions.collect())
}

/// It closes the ring.
fn polygon(points: &[[f64; 2]]) -> Shape {
    let ring = path(GeometryType::LineString, &[points, &points[..1]].concat());
    Shape::of_parts(GeometryType::Polygon, vec![ring])
}

fn rectangle(west: f64, south: f64, east: f64, north: f64) -> Shape {
    polygon(&[[west, south], [east, south], [east, north], [west, north]])
}

fn feature(id: impl ToString, shape: Shape, radius: f64) -> Feature {
    let id = id.to_string();
    Feature { id, shape, radius }
}

fn encoded(shape: &Shape, reference: Reference) -> Vec<u8> {
    let mut value = Vec::new();
    wkb::write(shape, Some(reference), &mut value);
    value
}

fn point(longitude: f64, latitude: f64) -> Vec<u8> {
    let shape = path(GeometryType::Point, &[[longitude, latitude]]);
    encoded(&shape, Reference::WGS84)
}

fn ids(set: &FenceSet, fences: &[FenceIndex]) -> Value {
    fences.iter().map(|&fence| set.id(fence).as_str()).collect()
}

/// For each event, the ids of the fences that hold it.
fn holding(locator: &mut Locator, set: &FenceSet, events: &[Vec<u8>]) -> Vec<Value> {
    let column = BinaryArray::from_iter_values(events);
    let holdings = locator.holdings(set, &column).unwrap();
    let rows = 0..events.len();
    rows.map(|row| ids(set, holdings.of(row))).collect()
}

fn crossed(locator: &mut Locator, set: &FenceSet, from: &[u8], to: &[u8]) -> Value {
    let mut fences = Vec::new();
    locator.crossed(set, from, to, &mut fences);
    ids(set, &fences)
}

/// A feed of points, whose step `zones` has these keys.
fn feed(step: &str) -> String {
    format!("{DEFINITION}[[steps]]\ntype = 'geofence'\nname = 'zones'\n{step}\n")
}

/// A site whose fences are in the file `zones`. `step` has further keys.
fn site_with_fences(step: &str, fences: impl AsRef<[u8]>) -> Site {
    let site = Site::with_feed(&feed(&format!("file = 'zones'\n{step}")));
    site.write("zones", fences);
    site
}

/// Each of `places` is `x,y`.
fn parse(site: &Site, places: &[&str]) -> Ran {
    let records = places.iter().map(|place| format!("1,{place}\n"));
    site.write("input", records.collect::<String>());
    site.run("parse --feed feed.toml input")
}

#[track_caller]
fn zones(site: &Site, places: &[&str]) -> Value {
    let events = parse(site, places).expect(0).events();
    events.iter().map(|event| event["zones"].clone()).collect()
}

/// GeoJSON of one polygon for each id.
fn collection(rings: &[(&str, Value)]) -> String {
    let feature = |(id, ring): &(&str, Value)| {
        let geometry = json!({ "type": "Polygon", "coordinates": [ring] });
        json!({ "type": "Feature", "properties": { "id": id }, "geometry": geometry })
    };
    let features: Vec<_> = rings.iter().map(feature).collect();
    json!({ "type": "FeatureCollection", "features": features }).to_string()
}

fn unit_square() -> Value {
    json!([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
}
