//! Represents a line that may go round the globe any number of times, and splits it at each
//! crossing.
//!
//! Think of copies of the map laid side by side, which are called sheets here. Sheet `n` reaches
//! from longitude `360 n - 180` to `360 n + 180`, and an edge is a straight line across them.
//!
//! ```text
//!          sheet -1        sheet 0         sheet 1
//!     |---------------|---------------|---------------|
//!   -540            -180             180             540
//! ```

use super::TOLERANCE;
use crate::geometry::{GeometryType, Position, Shape};

/// The antimeridian belongs to the sheet east of it, so x is at least -180 and less than 180.
#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub position: Position,
    pub sheet: i32,
}

impl Vertex {
    /// The position on the sheet where it is nearest to `longitude`.
    pub fn near(mut position: Position, longitude: f64) -> Self {
        // A vertex that misses the antimeridian by a rounding error would leave a sliver on the
        // other side.
        if position[0].abs() > 180.0 - TOLERANCE {
            position[0] = -180.0;
        }
        let sheet = ((longitude - position[0]) / 360.0).round() as i32;
        Self { position, sheet }
    }

    /// The longitude across all sheets, which may be far outside -180 to 180.
    pub fn longitude(self) -> f64 {
        self.position[0] + 360.0 * f64::from(self.sheet)
    }

    fn is_on_antimeridian(self) -> bool {
        self.position[0] == -180.0
    }

    /// Its position on `sheet`. That is its own sheet, or for a vertex on the antimeridian also the
    /// one before, on whose east edge it lies.
    pub fn position_on(self, sheet: i32) -> Position {
        if sheet == self.sheet {
            return self.position;
        }
        let [_, y, z] = self.position;
        [180.0, y, z]
    }
}

/// The part of an edge that lies on one sheet.
pub(super) struct EdgePiece {
    pub sheet: i32,
    pub from: Position,
    pub to: Position,
}

pub(super) fn runs_along_antimeridian(from: Vertex, to: Vertex) -> bool {
    from.is_on_antimeridian() && to.is_on_antimeridian() && from.sheet == to.sheet
}

/// An edge's pieces in order. One that runs along the antimeridian has none.
pub(super) fn pieces(from: Vertex, to: Vertex) -> impl Iterator<Item = EdgePiece> {
    let is_eastward = (from.sheet, from.position[0]) <= (to.sheet, to.position[0]);
    // Crossings are computed from the west, so that both directions give the very same ones.
    let west = if is_eastward { from } else { to };
    let east = if is_eastward { to } else { from };
    let last_sheet = east.sheet - i32::from(east.is_on_antimeridian());
    (0..=last_sheet - west.sheet).map(move |index| {
        let sheet = if is_eastward {
            west.sheet + index
        } else {
            last_sheet - index
        };
        let west_end = if sheet == west.sheet {
            west
        } else {
            crossing(west, east, sheet)
        };
        let east_end = if sheet == last_sheet {
            east
        } else {
            crossing(west, east, sheet + 1)
        };
        let mut piece = EdgePiece {
            sheet,
            from: west_end.position_on(sheet),
            to: east_end.position_on(sheet),
        };
        if !is_eastward {
            std::mem::swap(&mut piece.from, &mut piece.to);
        }
        piece
    })
}

/// Where an edge enters `sheet` from the west.
fn crossing(west: Vertex, east: Vertex, sheet: i32) -> Vertex {
    let degrees_from_west =
        |x: f64, sheet: i32| x + 360.0 * f64::from(sheet - west.sheet) - west.position[0];
    let share = degrees_from_west(-180.0, sheet) / degrees_from_west(east.position[0], east.sheet);
    let interpolate = |axis: usize| {
        let start = west.position[axis];
        let end = east.position[axis];
        let value = start * (1.0 - share) + end * share;
        // Rounding must not take it past the ends. `clamp` would panic where there is no height.
        value.max(start.min(end)).min(start.max(end))
    };
    Vertex {
        position: [-180.0, interpolate(1), interpolate(2)],
        sheet,
    }
}

/// A line or a ring across the sheets. It has at least two vertices once it is built.
#[derive(Default)]
pub(super) struct UnwrappedPath {
    pub vertices: Vec<Vertex>,
}

impl UnwrappedPath {
    /// Adds a position that lies about `eastward` degrees from the last one.
    pub fn push(&mut self, position: Position, eastward: f64) {
        let last = self.vertices.last();
        let start = last.map_or(position[0], |last| last.longitude());
        self.vertices.push(Vertex::near(position, start + eastward));
    }

    pub fn edges(&self) -> impl Iterator<Item = (Vertex, Vertex)> {
        self.vertices.windows(2).map(|edge| (edge[0], edge[1]))
    }

    /// How often a ring goes round a pole: positive if eastward, and negative if westward.
    pub fn turns(&self) -> i32 {
        self.vertices[self.vertices.len() - 1].sheet - self.vertices[0].sheet
    }

    /// One line for each stretch that stays on a sheet.
    pub fn split_into_lines(&self) -> Vec<Shape> {
        let start = self.vertices[0];
        let first_piece = self.edges().flat_map(|(from, to)| pieces(from, to)).next();
        // A path with no piece runs along the antimeridian, and is put at 180 rather than -180.
        let mut sheet = first_piece.map_or(start.sheet - 1, |piece| piece.sheet);
        let mut lines = Vec::new();
        let mut line = vec![start.position_on(sheet)];
        for (from, to) in self.edges() {
            if runs_along_antimeridian(from, to) {
                line.push(to.position_on(sheet));
            }
            for piece in pieces(from, to) {
                if piece.sheet != sheet {
                    lines.push(Shape::of_positions(GeometryType::LineString, line));
                    line = vec![piece.from];
                    sheet = piece.sheet;
                }
                line.push(piece.to);
            }
        }
        lines.push(Shape::of_positions(GeometryType::LineString, line));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_where_it_crosses_the_antimeridian() {
        let mut path = UnwrappedPath::default();
        path.push([170.0, 0.0, 0.0], 0.0);
        path.push([-170.0, 10.0, 0.0], 20.0);

        let lines = path.split_into_lines();
        assert_eq!(lines.len(), 2);
        assert_eq!(lines[0].positions, [[170.0, 0.0, 0.0], [180.0, 5.0, 0.0]]);
        assert_eq!(
            lines[1].positions,
            [[-180.0, 5.0, 0.0], [-170.0, 10.0, 0.0]]
        );
    }
}
