//! Whole-number coordinates for a grid.
//!
//! The lattice's step is a power of two. So the corner of every cell is a double, and no rounding can put a point into
//! a cell that does not contain it.

use super::super::plane::{Bounds, Point};

/// Steps from the lattice's origin, in x and y.
pub type Spot = [u64; 2];

/// The largest coordinate has this many bits, so that the far corner of the lattice still fits a double's 53.
const PRECISION: i32 = 49;

pub struct Lattice {
    /// No area reaches beyond them.
    pub bounds: Bounds,
    /// It has two to this power of steps on each side.
    pub bits: u32,
    steps_per_unit: f64,
    step: f64,
    origin: [i64; 2],
}

/// A square of the lattice, without its top and its right side.
#[derive(Clone, Copy)]
pub struct Square {
    pub corner: Spot,
    /// It has two to this power of steps on each side.
    pub bits: u32,
}

impl Lattice {
    pub fn new(bounds: Bounds) -> Self {
        let is_empty = bounds.min[0] > bounds.max[0];
        let corners = if is_empty {
            [[0.0; 2]; 2]
        } else {
            [bounds.min, bounds.max]
        };
        let magnitudes = corners.as_flattened().iter().map(|value| value.abs());
        let exponent = (magnitudes.fold(1.0, f64::max) as u64).ilog2() as i32 + 1;
        let steps_per_unit = (1_u64 << (PRECISION - exponent)) as f64;
        let mut lattice = Self {
            bounds,
            bits: 0,
            steps_per_unit,
            step: 1.0 / steps_per_unit,
            origin: corners[0].map(|value| floor(value * steps_per_unit)),
        };
        let [width, height] = lattice.spot(corners[1]);
        lattice.bits = (width | height | 1).ilog2() + 1;
        lattice
    }

    pub fn whole(&self) -> Square {
        Square {
            corner: [0, 0],
            bits: self.bits,
        }
    }

    /// It means nothing for a point outside the bounds.
    #[inline]
    pub fn spot(&self, point: Point) -> Spot {
        [0, 1].map(|axis| {
            floor(point[axis] * self.steps_per_unit).wrapping_sub(self.origin[axis]) as u64
        })
    }

    /// The spot within the bounds that is nearest to a point.
    #[inline]
    pub fn nearest_spot(&self, point: Point) -> Spot {
        let Bounds { min, max } = self.bounds;
        self.spot([0, 1].map(|axis| point[axis].max(min[axis]).min(max[axis])))
    }

    #[inline]
    pub fn point(&self, spot: Spot) -> Point {
        [0, 1].map(|axis| (spot[axis] as i64 + self.origin[axis]) as f64 * self.step)
    }

    #[inline]
    pub fn bounds_of(&self, square: Square) -> Bounds {
        Bounds {
            min: self.point(square.corner),
            max: self.point(square.corner.map(|steps| steps + (1 << square.bits))),
        }
    }
}

impl Square {
    /// Row by row, from the bottom.
    pub fn quarters(self) -> [Self; 4] {
        let bits = self.bits - 1;
        let [x, y] = self.corner;
        [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[column, row]| Self {
            corner: [x + (column << bits), y + (row << bits)],
            bits,
        })
    }
}

/// `f64::floor` is a call to the C library on plain x86-64.
#[inline]
fn floor(value: f64) -> i64 {
    let truncated = value as i64;
    truncated.wrapping_sub(i64::from(truncated as f64 > value))
}
