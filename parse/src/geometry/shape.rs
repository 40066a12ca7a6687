//! A geometry of any kind.

use crate::value::Misfit;

/// x, y and z. A position with no height has a NaN there.
pub type Position = [f64; 3];

/// Numbered as in WKB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Point = 1,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    GeometryCollection,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Point,
        Self::LineString,
        Self::Polygon,
        Self::MultiPoint,
        Self::MultiLineString,
        Self::MultiPolygon,
        Self::GeometryCollection,
    ];

    /// As GeoJSON spells it.
    pub fn name(self) -> &'static str {
        [
            "Point",
            "LineString",
            "Polygon",
            "MultiPoint",
            "MultiLineString",
            "MultiPolygon",
            "GeometryCollection",
        ][self as usize - 1]
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// What it is made of, unless that is positions or may be anything. A polygon's rings are lines.
    pub fn part(self) -> Option<Self> {
        match self {
            Self::MultiPoint => Some(Self::Point),
            Self::Polygon | Self::MultiLineString => Some(Self::LineString),
            Self::MultiPolygon => Some(Self::Polygon),
            _ => None,
        }
    }
}

/// Points and lines have positions, and all other kinds have parts.
#[derive(Debug, Clone)]
pub struct Shape {
    pub kind: Kind,
    pub positions: Vec<Position>,
    pub parts: Vec<Shape>,
}

impl Shape {
    pub fn of_positions(kind: Kind, positions: Vec<Position>) -> Self {
        Self {
            kind,
            positions,
            parts: Vec::new(),
        }
    }

    pub fn of_parts(kind: Kind, parts: Vec<Self>) -> Self {
        Self {
            kind,
            positions: Vec::new(),
            parts,
        }
    }

    /// The one part itself, or else all of them as a `multi`.
    pub(super) fn of_one_or_more(multi: Kind, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Self::of_parts(multi, parts)
        }
    }

    pub(super) fn empty() -> Self {
        Self::of_positions(Kind::Point, Vec::new())
    }

    pub fn first_position(&self) -> Option<Position> {
        self.positions
            .first()
            .copied()
            .or_else(|| self.parts.iter().find_map(Self::first_position))
    }

    pub(super) fn any(&self, test: &impl Fn(&Position) -> bool) -> bool {
        self.positions.iter().any(test) || self.parts.iter().any(|part| part.any(test))
    }

    pub fn has_z(&self) -> bool {
        self.first_position().is_some_and(|[.., z]| !z.is_nan())
    }

    pub fn try_each<E>(
        &mut self,
        visit: &mut impl FnMut(&mut Position) -> Result<(), E>,
    ) -> Result<(), E> {
        self.positions.iter_mut().try_for_each(&mut *visit)?;
        self.parts
            .iter_mut()
            .try_for_each(|part| part.try_each(visit))
    }

    /// Turns outer rings one way and holes the other.
    pub fn wind(&mut self, outer_clockwise: bool) {
        for (index, part) in self.parts.iter_mut().enumerate() {
            if self.kind != Kind::Polygon {
                part.wind(outer_clockwise);
            } else if (signed_area(&part.positions) < 0.0) != ((index == 0) == outer_clockwise) {
                part.positions.reverse();
            }
        }
    }

    /// Holds it to what every sink can store.
    pub(super) fn check(&self, has_z: bool) -> Result<(), Misfit> {
        let is_open = |ring: &Self| !matches!(ring.positions[..], [first, _, _, .., last] if first[..2] == last[..2]);
        if self.positions.iter().any(|[.., z]| z.is_nan() == has_z) {
            Err("has positions with and without a height")
        } else if self.kind == Kind::LineString && self.positions.len() < 2 {
            Err("has a line of under two positions")
        } else if self.first_position().is_none() {
            Err("has an empty part")
        } else if self.kind == Kind::Polygon && self.parts.iter().any(is_open) {
            Err("has a ring that is not closed, or has under four positions")
        } else {
            self.parts.iter().try_for_each(|part| part.check(has_z))
        }
    }
}

/// Twice the area, negative if the ring runs clockwise.
pub(super) fn signed_area(ring: &[Position]) -> f64 {
    let [x, y, _] = ring.first().copied().unwrap_or_default();
    ring.windows(2)
        .map(|edge| (edge[0][0] - x) * (edge[1][1] - y) - (edge[1][0] - x) * (edge[0][1] - y))
        .sum()
}
