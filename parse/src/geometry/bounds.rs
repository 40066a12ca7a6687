//! Computes bounding boxes in x and y. A box includes its edges.

use super::Position;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub min: [f64; 2],
    pub max: [f64; 2],
}

impl Bounds {
    pub fn of(positions: &[Position]) -> Self {
        Self::around(positions.iter().map(|&[x, y, _]| [x, y]))
    }

    pub fn around(points: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut bounds = Self {
            min: [f64::INFINITY; 2],
            max: [f64::NEG_INFINITY; 2],
        };
        for point in points {
            for (axis, coordinate) in point.into_iter().enumerate() {
                bounds.min[axis] = bounds.min[axis].min(coordinate);
                bounds.max[axis] = bounds.max[axis].max(coordinate);
            }
        }
        bounds
    }

    pub fn widened(self, margin: f64) -> Self {
        Self {
            min: self.min.map(|edge| edge - margin),
            max: self.max.map(|edge| edge + margin),
        }
    }

    pub fn contains(&self, point: [f64; 2]) -> bool {
        (0..2).all(|axis| self.min[axis] <= point[axis] && point[axis] <= self.max[axis])
    }

    pub fn contains_box(&self, other: &Self) -> bool {
        self.contains(other.min) && self.contains(other.max)
    }
}
