//! Measures shapes in the plane, for tests of the code that cuts them.

use geosluice_parse::geometry::{GeometryType, Position, Shape};

pub fn polygons(shape: &Shape) -> &[Shape] {
    if shape.kind == GeometryType::Polygon {
        std::slice::from_ref(shape)
    } else {
        &shape.parts
    }
}

/// Twice the area of the triangle. It is positive if `c` lies to the left of the line from `a` to `b`.
fn side(a: Position, b: Position, c: Position) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

pub fn area(shape: &Shape) -> f64 {
    let of_ring = |ring: &Shape| {
        let triangle = |edge: &[Position]| side(ring.positions[0], edge[0], edge[1]) / 2.0;
        ring.positions.windows(2).map(triangle).sum::<f64>().abs()
    };
    let of_polygon = |polygon: &Shape| {
        of_ring(&polygon.parts[0]) - polygon.parts[1..].iter().map(of_ring).sum::<f64>()
    };
    polygons(shape).iter().map(of_polygon).sum()
}

/// How many of the shape's polygons hold the place.
pub fn covers(shape: &Shape, x: f64, y: f64) -> usize {
    let holds = |ring: &Shape| {
        let passes_east = |edge: &&[Position]| {
            let rises = edge[1][1] > y;
            (edge[0][1] > y) != rises && (side(edge[0], edge[1], [x, y, 0.0]) > 0.0) == rises
        };
        ring.positions.windows(2).filter(passes_east).count() % 2 == 1
    };
    let covers =
        |polygon: &&Shape| holds(&polygon.parts[0]) && !polygon.parts[1..].iter().any(holds);
    polygons(shape).iter().filter(covers).count()
}

/// Every ring is closed, in range and passes no vertex twice, and no two edges cross.
pub fn assert_valid(shape: &Shape) {
    let rings = polygons(shape).iter().flat_map(|polygon| &polygon.parts);
    let mut edges = Vec::new();
    for ring in rings {
        let (last, others) = ring.positions.split_last().unwrap();
        assert!(others.len() >= 3 && last[..2] == others[0][..2], "{ring:?}");
        for (at, position) in others.iter().enumerate() {
            assert!(position[0].abs() <= 180.0, "{ring:?}");
            assert!(
                others[..at].iter().all(|other| other[..2] != position[..2]),
                "{ring:?}"
            );
        }
        edges.extend(ring.positions.windows(2));
    }
    let divides =
        |a: &[Position], b: &[Position]| side(a[0], a[1], b[0]) * side(a[0], a[1], b[1]) < 0.0;
    for (at, a) in edges.iter().enumerate() {
        assert!(
            !edges[..at].iter().any(|b| divides(a, b) && divides(b, a)),
            "{shape:?}"
        );
    }
}

pub fn length(shape: &Shape) -> f64 {
    let of_edge = |edge: &[Position]| (edge[1][0] - edge[0][0]).hypot(edge[1][1] - edge[0][1]);
    shape.positions.windows(2).map(of_edge).sum::<f64>()
        + shape.parts.iter().map(length).sum::<f64>()
}
