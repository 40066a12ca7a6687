//! Sorts Esri's flat list of rings into polygons. A clockwise ring is an outer one, and the others are holes.

use super::shape::signed_area;
use super::{Kind, Position, Shape};
use crate::value::Misfit;

/// Finding each hole's polygon is quadratic at worst. This much takes about a second.
const STEPS_MAX: usize = 300_000_000;

fn bounds(ring: &Shape) -> [f64; 4] {
    let widen =
        |[a, b, c, d]: [f64; 4], &[x, y, _]: &Position| [a.min(x), b.min(y), c.min(-x), d.min(-y)];
    ring.positions.iter().fold([f64::INFINITY; 4], widen)
}

fn contains(ring: &Shape, [x, y]: [f64; 2]) -> bool {
    let crosses = |edge: &&[Position]| {
        let [x0, y0, _] = edge[0];
        let [x1, y1, _] = edge[1];
        (y0 > y) != (y1 > y) && x < x0 + (y - y0) / (y1 - y0) * (x1 - x0)
    };
    ring.positions.windows(2).filter(crosses).count() % 2 == 1
}

pub(super) fn polygons(rings: Vec<Shape>) -> Result<Vec<Shape>, Misfit> {
    let (outers, holes): (Vec<_>, Vec<_>) = rings
        .into_iter()
        .partition(|ring| signed_area(&ring.positions) < 0.0);
    let mut smallest_first: Vec<_> = outers
        .iter()
        .enumerate()
        .map(|(index, ring)| (-signed_area(&ring.positions), index, bounds(ring)))
        .collect();
    smallest_first.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut polygons: Vec<_> = outers
        .into_iter()
        .map(|ring| Shape::of_parts(Kind::Polygon, vec![ring]))
        .collect();
    let mut steps = 0;
    for hole in holes {
        // A hole may touch its outer ring in a corner, but not along an edge.
        let probe = hole
            .positions
            .first_chunk()
            .map(|[a, b]| [a[0].midpoint(b[0]), a[1].midpoint(b[1])]);
        let inner = bounds(&hole);
        let home = smallest_first.iter().find(|(_, index, outer)| {
            let ring = &polygons[*index].parts[0];
            let is_around = outer.iter().zip(inner).all(|(&a, b)| a <= b);
            steps += if is_around { ring.positions.len() } else { 1 };
            is_around && probe.is_some_and(|probe| contains(ring, probe))
        });
        match home {
            _ if steps > STEPS_MAX => {
                return Err("has too many rings to sort into polygons; send it as GeoJSON or WKT");
            }
            Some(&(_, index, _)) => polygons[index].parts.push(hole),
            // Many senders ignore the direction.
            None => {
                smallest_first.push((0.0, polygons.len(), inner));
                polygons.push(Shape::of_parts(Kind::Polygon, vec![hole]));
            }
        }
    }
    Ok(polygons)
}
