//! The box around some places.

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

    pub fn around(places: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut bounds = Self {
            min: [f64::INFINITY; 2],
            max: [f64::NEG_INFINITY; 2],
        };
        for place in places {
            bounds.min = [0, 1].map(|axis| bounds.min[axis].min(place[axis]));
            bounds.max = [0, 1].map(|axis| bounds.max[axis].max(place[axis]));
        }
        bounds
    }

    pub fn widened(self, margin: f64) -> Self {
        Self {
            min: self.min.map(|edge| edge - margin),
            max: self.max.map(|edge| edge + margin),
        }
    }

    pub fn contains(&self, place: [f64; 2]) -> bool {
        (0..2).all(|axis| self.min[axis] <= place[axis] && place[axis] <= self.max[axis])
    }

    pub fn holds(&self, other: &Self) -> bool {
        self.contains(other.min) && self.contains(other.max)
    }
}
