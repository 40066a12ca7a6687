//! Lines that may go round the globe any number of times.
//!
//! Think of copies of the map laid side by side. Sheet `n` reaches from `360 n - 180` to `360 n + 180`, and an edge
//! is straight across them.

use super::TOLERANCE;
use crate::geometry::{Kind, Position, Shape};

/// The antimeridian belongs to the sheet east of it, so x is at least -180 and less than 180.
#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub position: Position,
    pub sheet: i32,
}

impl Vertex {
    /// The position on the sheet where it is nearest to `longitude`.
    pub fn near(mut position: Position, longitude: f64) -> Self {
        // A vertex that misses the antimeridian by a rounding error would leave a sliver on the other side.
        if position[0].abs() > 180.0 - TOLERANCE {
            position[0] = -180.0;
        }
        let sheet = ((longitude - position[0]) / 360.0).round() as i32;
        Self { position, sheet }
    }

    pub fn longitude(self) -> f64 {
        self.position[0] + 360.0 * f64::from(self.sheet)
    }

    fn is_on_antimeridian(self) -> bool {
        self.position[0] == -180.0
    }

    /// Its position on its own sheet, or on the east edge of the one before.
    pub fn on(self, sheet: i32) -> Position {
        let [x, y, z] = self.position;
        [if sheet == self.sheet { x } else { 180.0 }, y, z]
    }
}

/// The part of an edge that lies on one sheet.
pub(super) struct Piece {
    pub sheet: i32,
    pub from: Position,
    pub to: Position,
}

pub(super) fn runs_along_antimeridian(from: Vertex, to: Vertex) -> bool {
    from.is_on_antimeridian() && to.is_on_antimeridian() && from.sheet == to.sheet
}

/// An edge's pieces in order. One that runs along the antimeridian has none.
pub(super) fn pieces(from: Vertex, to: Vertex) -> impl Iterator<Item = Piece> {
    let is_eastward = (from.sheet, from.position[0]) <= (to.sheet, to.position[0]);
    // Both directions must give the very same crossings.
    let (west, east) = if is_eastward { (from, to) } else { (to, from) };
    let last = east.sheet - i32::from(east.is_on_antimeridian());
    (0..=last - west.sheet).map(move |index| {
        let sheet = if is_eastward {
            west.sheet + index
        } else {
            last - index
        };
        let start = if sheet == west.sheet {
            west
        } else {
            crossing(west, east, sheet)
        };
        let end = if sheet == last {
            east
        } else {
            crossing(west, east, sheet + 1)
        };
        let (from, to) = if is_eastward {
            (start, end)
        } else {
            (end, start)
        };
        Piece {
            sheet,
            from: from.on(sheet),
            to: to.on(sheet),
        }
    })
}

/// Where an edge enters `sheet` from the west.
fn crossing(west: Vertex, east: Vertex, sheet: i32) -> Vertex {
    let from_west =
        |x: f64, sheet: i32| x + 360.0 * f64::from(sheet - west.sheet) - west.position[0];
    let share = from_west(-180.0, sheet) / from_west(east.position[0], east.sheet);
    let between = |axis: usize| {
        let start = west.position[axis];
        let end = east.position[axis];
        let value = start * (1.0 - share) + end * share;
        // Rounding must not take it past the ends. `clamp` would panic where there is no height.
        value.max(start.min(end)).min(start.max(end))
    };
    Vertex {
        position: [-180.0, between(1), between(2)],
        sheet,
    }
}

/// It has at least two vertices once it is built.
#[derive(Default)]
pub(super) struct Path {
    pub vertices: Vec<Vertex>,
}

impl Path {
    /// Adds a position that lies about `eastward` degrees from the last one.
    pub fn push(&mut self, position: Position, eastward: f64) {
        let last = self.vertices.last();
        let start = last.map_or(position[0], |last| last.longitude());
        self.vertices.push(Vertex::near(position, start + eastward));
    }

    pub fn edges(&self) -> impl Iterator<Item = (Vertex, Vertex)> {
        self.vertices.windows(2).map(|edge| (edge[0], edge[1]))
    }

    /// How often a ring goes eastward round a pole.
    pub fn turns(&self) -> i32 {
        self.vertices[self.vertices.len() - 1].sheet - self.vertices[0].sheet
    }

    /// One line for each stretch that stays on a sheet.
    pub fn lines(&self) -> Vec<Shape> {
        let start = self.vertices[0];
        let first_piece = self.edges().flat_map(|(from, to)| pieces(from, to)).next();
        let mut sheet = first_piece.map_or(start.sheet - 1, |piece| piece.sheet);
        let mut lines = Vec::new();
        let mut line = vec![start.on(sheet)];
        for (from, to) in self.edges() {
            if runs_along_antimeridian(from, to) {
                line.push(to.on(sheet));
            }
            for piece in pieces(from, to) {
                if piece.sheet != sheet {
                    lines.push(Shape::of_positions(Kind::LineString, line));
                    line = vec![piece.from];
                    sheet = piece.sheet;
                }
                line.push(piece.to);
            }
        }
        lines.push(Shape::of_positions(Kind::LineString, line));
        lines
    }
}
