//! Holds a geometry of any of OGC's seven simple kinds as a tree of parts and positions.
//!
//! The parsers build this tree, and anything that changes a geometry works on it. Columns hold
//! geometries as WKB instead.

use crate::value::ValueError;

/// x, y and z. A position with no height has a NaN there.
pub type Position = [f64; 3];

/// The type of a geometry, numbered as in WKB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GeometryType {
    Point = 1,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    GeometryCollection,
}

impl GeometryType {
    pub const ALL: [Self; 7] = [
        Self::Point,
        Self::LineString,
        Self::Polygon,
        Self::MultiPoint,
        Self::MultiLineString,
        Self::MultiPolygon,
        Self::GeometryCollection,
    ];

    /// Its name as GeoJSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "Point",
            Self::LineString => "LineString",
            Self::Polygon => "Polygon",
            Self::MultiPoint => "MultiPoint",
            Self::MultiLineString => "MultiLineString",
            Self::MultiPolygon => "MultiPolygon",
            Self::GeometryCollection => "GeometryCollection",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
    }

    /// The kind of its parts. A polygon's rings count as lines.
    ///
    /// It is `None` for a point or a line, which has no parts, and for a collection, which has any.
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
    pub kind: GeometryType,
    pub positions: Vec<Position>,
    pub parts: Vec<Shape>,
}

impl Shape {
    pub fn of_positions(kind: GeometryType, positions: Vec<Position>) -> Self {
        Self {
            kind,
            positions,
            parts: Vec::new(),
        }
    }

    pub fn of_parts(kind: GeometryType, parts: Vec<Self>) -> Self {
        Self {
            kind,
            positions: Vec::new(),
            parts,
        }
    }

    pub(super) fn point(position: Position) -> Self {
        Self::of_positions(GeometryType::Point, vec![position])
    }

    /// The part itself if there is only one, and otherwise all parts in a shape of the kind
    /// `multi`.
    pub(super) fn of_one_or_more(multi: GeometryType, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Self::of_parts(multi, parts)
        }
    }

    pub(super) fn empty() -> Self {
        Self::of_positions(GeometryType::Point, Vec::new())
    }

    pub fn first_position(&self) -> Option<Position> {
        self.positions
            .first()
            .copied()
            .or_else(|| self.parts.iter().find_map(Self::first_position))
    }

    pub(super) fn any_position(&self, test: &impl Fn(&Position) -> bool) -> bool {
        self.positions.iter().any(test) || self.parts.iter().any(|part| part.any_position(test))
    }

    pub fn has_z(&self) -> bool {
        self.first_position().is_some_and(|[.., z]| !z.is_nan())
    }

    /// Calls `visit` with every position, until it fails.
    pub fn try_each<E>(
        &mut self,
        visit: &mut impl FnMut(&mut Position) -> Result<(), E>,
    ) -> Result<(), E> {
        for position in &mut self.positions {
            visit(position)?;
        }
        for part in &mut self.parts {
            part.try_each(visit)?;
        }
        Ok(())
    }

    /// Makes the outer ring of each polygon run one way, and its holes the other way.
    pub fn wind(&mut self, outer_clockwise: bool) {
        if self.kind != GeometryType::Polygon {
            for part in &mut self.parts {
                part.wind(outer_clockwise);
            }
            return;
        }
        for (index, ring) in self.parts.iter_mut().enumerate() {
            let is_outer = index == 0;
            let should_be_clockwise = is_outer == outer_clockwise;
            let is_clockwise = signed_area(&ring.positions) < 0.0;
            if is_clockwise != should_be_clockwise {
                ring.positions.reverse();
            }
        }
    }

    /// Checks that every sink can store it. `has_z` says whether all positions need a height.
    pub(super) fn check(&self, has_z: bool) -> Result<(), ValueError> {
        let differs_in_height = |position: &Position| position[2].is_nan() == has_z;
        if self.positions.iter().any(differs_in_height) {
            return Err("mixes points with and without a Z value");
        }
        if self.kind == GeometryType::LineString && self.positions.len() < 2 {
            return Err("has a line with fewer than two points");
        }
        if self.first_position().is_none() {
            return Err("has an empty part");
        }
        if self.kind == GeometryType::Polygon && !self.parts.iter().all(Self::is_closed_ring) {
            return Err("has a ring that is not closed, or that has fewer than four points");
        }
        for part in &self.parts {
            part.check(has_z)?;
        }
        Ok(())
    }

    fn is_closed_ring(&self) -> bool {
        match self.positions[..] {
            [first, _, _, .., last] => first[..2] == last[..2],
            _ => false,
        }
    }
}

/// Twice the area of a ring, by the shoelace formula. It is negative if the ring runs clockwise.
pub(super) fn signed_area(ring: &[Position]) -> f64 {
    // Measuring from the first vertex keeps the products small, and so precise.
    let [origin_x, origin_y, _] = ring.first().copied().unwrap_or_default();
    let cross_product = |edge: &[Position]| {
        let [x0, y0, _] = edge[0];
        let [x1, y1, _] = edge[1];
        (x0 - origin_x) * (y1 - origin_y) - (x1 - origin_x) * (y0 - origin_y)
    };
    ring.windows(2).map(cross_product).sum()
}
