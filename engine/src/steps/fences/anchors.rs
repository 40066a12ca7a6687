//! One vertex of each part of each fence. It shows which fences lie wholly within an event's polygon.

use super::FenceIndex;
use super::plane::{Bounds, Point, edges, side};

/// In the order of y.
pub struct Anchors(Vec<(Point, FenceIndex)>);

impl Anchors {
    pub fn new(mut anchors: Vec<(Point, FenceIndex)>) -> Self {
        anchors.sort_by(|a, b| a.0[1].total_cmp(&b.0[1]));
        Self(anchors)
    }

    /// Appends the fences that have an anchor within the rings. One on a ring may count or not.
    pub fn within(&self, rings: &[Vec<Point>], out: &mut Vec<FenceIndex>) {
        let bounds = Bounds::of_points(rings.iter().flatten());
        let level = &self.0[rows_between(&self.0, bounds.min[1], bounds.max[1])];
        let in_box = level.iter().filter(|(point, _)| bounds.contains(*point));
        let candidates: Vec<_> = in_box.copied().collect();
        let mut is_inside = vec![false; candidates.len()];
        for [from, to] in rings.iter().flat_map(|ring| edges(ring)) {
            let [bottom, top] = if from[1] < to[1] {
                [from, to]
            } else {
                [to, from]
            };
            for index in rows_between(&candidates, bottom[1], top[1]) {
                is_inside[index] ^= side(bottom, top, candidates[index].0) > 0.0;
            }
        }
        let inside = (0..candidates.len()).filter(|&index| is_inside[index]);
        out.extend(inside.map(|index| candidates[index].1));
    }
}

/// The anchors from `bottom` up to, but not at, `top`.
fn rows_between(anchors: &[(Point, FenceIndex)], bottom: f64, top: f64) -> std::ops::Range<usize> {
    let count_below = |y: f64| anchors.partition_point(|(point, _)| point[1] < y);
    count_below(bottom)..count_below(top)
}
