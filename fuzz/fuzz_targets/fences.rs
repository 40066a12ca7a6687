//! Sets of fences, from their stored form and from shapes on a small lattice.
//!
//! The input is read as both. On the lattice, edges often touch and coincide, and the index must agree with a test of
//! every edge. A set must also come back from its stored form.
#![no_main]

// By their paths, since the whole engine would need librdkafka built once more.
#[path = "../../engine/src/support"]
mod support {
    pub mod huge_pages;
    pub mod prefetch;
}

#[allow(dead_code, unused_imports)]
#[path = "../../engine/src/steps/fences"]
mod fences {
    mod anchors;
    mod curve;
    pub mod earth;
    mod grid;
    mod ids;
    mod outline;
    pub mod part;
    pub mod plane;
    pub mod search;
    pub mod set;
    mod space;
    mod stored;
    mod validity;

    pub use self::set::FenceSet;
    pub type FenceIndex = u32;
}

use fences::earth::Earth;
use fences::part::Part;
use fences::plane::{Point, is_on, segments_touch, side};
use fences::search::Search;
use fences::set::{Feature, FenceSet};
use geosluice_parse::geometry::{GeometryType, Reference, Shape};

/// These bytes end a fence and a ring. Any other is a vertex.
const END_OF_FENCE: u8 = 0xFF;
const END_OF_RING: u8 = 0xFE;

fn vertex(byte: u8) -> Point {
    [f64::from(byte >> 4) * 0.3, f64::from(byte & 15) - 8.0]
}

fn ring(bytes: &[u8]) -> Shape {
    let closed = bytes.iter().chain(bytes.first()).map(|&byte| vertex(byte));
    let positions = closed.map(|[x, y]| [x, y, f64::NAN]);
    Shape::of_positions(GeometryType::LineString, positions.collect())
}

fn polygon(bytes: &[u8]) -> Shape {
    let rings = bytes.split(|&byte| byte == END_OF_RING).map(ring);
    Shape::of_parts(GeometryType::Polygon, rings.collect())
}

fn holds(polygon: &Part, point: Point) -> bool {
    let is_right_of_point = |&[from, to]: &[Point; 2]| {
        let is_rising = to[1] > point[1];
        (from[1] > point[1]) != is_rising && (side(from, to, point) > 0.0) == is_rising
    };
    polygon.segments().any(|edge| is_on(edge, point))
        || polygon.segments().filter(is_right_of_point).count() % 2 == 1
}

fn found(set: &FenceSet, path: Vec<Point>) -> Vec<u32> {
    let event = Part {
        is_polygon: false,
        radius: 0.0,
        paths: vec![path],
    };
    let mut fences = Vec::new();
    Search::new(Earth::new(set.reference())).intersecting(set, &[event], &mut fences);
    fences
}

fn compare_on_lattice(input: &[u8]) {
    let mut features = Vec::new();
    let mut polygons = Vec::new();
    for shape in input.split(|&byte| byte == END_OF_FENCE).map(polygon) {
        if let Some(part) = Part::all_of(&shape, 0.0).pop()
            && part.check(true).is_ok()
        {
            let id = format!("{:04}", polygons.len());
            let radius = 0.0;
            features.push(Feature { id, shape, radius });
            polygons.push(part);
        }
    }
    let set = FenceSet::new(Reference::WGS84, features).unwrap();
    let restored = FenceSet::from_bytes(&set.to_bytes()).unwrap();
    assert_eq!(restored.digest(), set.digest());

    let expected = |test: &dyn Fn(&Part) -> bool| -> Vec<u32> {
        let passing = (0..).zip(&polygons).filter(|(_, polygon)| test(polygon));
        passing.map(|(index, _)| index).collect()
    };
    for pair in input.windows(2).take(64) {
        let line = [vertex(pair[0]), vertex(pair[1])];
        let middle = [0, 1].map(|axis| line[0][axis].midpoint(line[1][axis]));
        let holds_middle = |polygon: &Part| holds(polygon, middle);
        assert_eq!(found(&set, vec![middle]), expected(&holds_middle));
        let meets_line = |polygon: &Part| {
            holds(polygon, line[0]) || polygon.segments().any(|edge| segments_touch(edge, line))
        };
        assert_eq!(found(&set, line.to_vec()), expected(&meets_line));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match FenceSet::from_bytes(input) {
        Ok(set) => assert!(found(&set, vec![[0.0, 0.0], [1.0, 1.0]]).is_sorted()),
        Err(_) => compare_on_lattice(input),
    }
});
