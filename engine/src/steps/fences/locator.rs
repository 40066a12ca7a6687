//! One lane's way to ask a set of fences about events, which may be in any spatial reference.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, BinaryArray};
use arrow_buffer::OffsetBuffer;
use geosluice_parse::geometry::Reference;

use super::curve::Curve;
use super::earth::{Earth, in_space};
use super::grid::{Cell, GROUP_LEN, sort_from};
use super::map::Map;
use super::part::Part;
use super::plane::{Point, Segment};
use super::search::{Search, push_reaching};
use super::{FenceIndex, FenceSet, Holdings};
use crate::observe::metrics::TableStatus;
use crate::steps::expression::Budget;

/// Stands for an event that the grids do not look up together with others.
const NOWHERE: Point = [f64::NAN; 2];
/// What a fence that holds an event takes besides its id: an index and an offset.
const BYTES_PER_HOLDING: usize = 8;

pub struct Locator {
    skips_datum_shift: bool,
    /// These two are for the reference of the last set that was asked.
    map: Map,
    search: Search,
    /// Where it counts the events that it has seen.
    status: Option<Arc<TableStatus>>,
    /// These two are only kept for their memory.
    found: Vec<FenceIndex>,
    way: Vec<Segment>,
}

impl Locator {
    pub fn new(skips_datum_shift: bool) -> Self {
        Self {
            skips_datum_shift,
            map: Map::new(Reference::WGS84, skips_datum_shift),
            search: Search::new(Earth::new(Reference::WGS84)),
            status: None,
            found: Vec::new(),
            way: Vec::new(),
        }
    }

    pub(super) fn counting_in(mut self, status: Arc<TableStatus>) -> Self {
        self.status = Some(status);
        self
    }

    #[inline]
    fn adapt_to(&mut self, fences: &FenceSet) {
        let reference = fences.reference();
        if reference != self.map.reference {
            self.map = Map::new(reference, self.skips_datum_shift);
            self.search = Search::new(Earth::new(reference));
        }
    }

    /// The fences that hold each event. Gives `None` if their ids would take too much memory, but never for one row.
    pub fn holdings(&mut self, fences: &FenceSet, geometries: &BinaryArray) -> Option<Holdings> {
        self.adapt_to(fences);
        let row_count = geometries.len();
        let bytes_max = Budget::for_rows(row_count).bytes_left();
        let mut rows = Rows::new(row_count, bytes_max / BYTES_PER_HOLDING);
        for start in (0..row_count).step_by(GROUP_LEN) {
            let group = start..row_count.min(start + GROUP_LEN);
            self.locate_group(fences, geometries, group, &mut rows)?;
        }
        if !fits(&rows.fences, fences, bytes_max) {
            return None;
        }
        let holdings = Holdings {
            offsets: OffsetBuffer::new(rows.offsets.into()),
            fences: rows.fences,
            nulls: geometries.nulls().cloned(),
        };
        if let Some(status) = &self.status {
            status.note_matches(row_count, holdings.held_count());
        }
        Some(holdings)
    }

    fn locate_group(
        &mut self,
        fences: &FenceSet,
        geometries: &BinaryArray,
        group: Range<usize>,
        rows: &mut Rows,
    ) -> Option<()> {
        let points = &self.points(geometries, group.clone())[..group.len()];
        let mut cells = [Cell::EMPTY; GROUP_LEN];
        fences.areas.find_cells(points, &mut cells);
        let mut nearby = None;
        if !fences.surroundings.is_empty() {
            nearby = Some(self.find_nearby(fences, points, rows.len_max)?);
        }
        for (index, (row, &point)) in group.zip(points).enumerate() {
            let out = &mut rows.fences;
            let start = out.len();
            if point[0].is_nan() {
                self.locate_alone(fences, geometries, row, out);
            } else {
                fences.areas.holding_in(cells[index], point, out);
            }
            if let Some(nearby) = &nearby
                && let candidates @ [_, ..] = nearby.candidates.of(index)
            {
                let curve = Curve::point(point, in_space(nearby.degrees[index]));
                push_reaching(fences, candidates, &curve, &mut self.search.earth, out);
                sort_from(start, out);
            }
            rows.end_row()?;
        }
        Some(())
    }

    /// Where a group's events are on the map. Any that is more or less than one plain point is `NOWHERE`.
    fn points(&mut self, geometries: &BinaryArray, group: Range<usize>) -> [Point; GROUP_LEN] {
        let mut points = [NOWHERE; GROUP_LEN];
        for (row, slot) in group.zip(&mut points) {
            if geometries.is_valid(row)
                && let Some(point) = self.map.point(geometries.value(row))
                && !self.search.is_on_seam(point)
            {
                *slot = point;
            }
        }
        points
    }

    /// Gives `None` if there are more than `len_max` candidates.
    fn find_nearby(
        &mut self,
        fences: &FenceSet,
        points: &[Point],
        len_max: usize,
    ) -> Option<Nearby> {
        let on_globe = |&point: &Point| {
            if point[0].is_nan() {
                return NOWHERE;
            }
            self.search.earth.degrees(point).unwrap_or(NOWHERE)
        };
        let degrees: Vec<_> = points.iter().map(on_globe).collect();
        let mut cells = [Cell::EMPTY; GROUP_LEN];
        fences.surroundings.find_cells(&degrees, &mut cells);
        let mut candidates = Rows::new(points.len(), len_max);
        for (&cell, &place) in cells.iter().zip(&degrees) {
            fences
                .surroundings
                .holding_in(cell, place, &mut candidates.fences);
            candidates.end_row()?;
        }
        fences.prefetch_outlines(&candidates.fences);
        Some(Nearby {
            degrees,
            candidates,
        })
    }

    #[cold]
    fn locate_alone(
        &mut self,
        fences: &FenceSet,
        geometries: &BinaryArray,
        row: usize,
        out: &mut Vec<FenceIndex>,
    ) {
        if geometries.is_valid(row) {
            let parts = self.map.parts(geometries.value(row));
            self.search.intersecting(fences, &parts, out);
        }
    }

    /// Whether an event is in a fence, or at most so many metres outside it.
    pub fn is_near(
        &mut self,
        fences: &FenceSet,
        fence: FenceIndex,
        geometry: &[u8],
        metres: f64,
    ) -> bool {
        self.adapt_to(fences);
        let parts = self.map.parts(geometry);
        self.found.clear();
        self.search.intersecting(fences, &parts, &mut self.found);
        if self.found.contains(&fence) {
            return true;
        }
        let is_close = |segment| self.search.is_close(fences, fence, segment, metres);
        metres > 0.0 && parts.iter().flat_map(Part::segments).any(is_close)
    }

    /// Sets `out` to the fences that the short way between two points passes through, and that hold neither end.
    ///
    /// They are sorted. There are none if either event is no point, or is off the fences' map.
    pub fn crossed(
        &mut self,
        fences: &FenceSet,
        from: &[u8],
        to: &[u8],
        out: &mut Vec<FenceIndex>,
    ) {
        self.adapt_to(fences);
        out.clear();
        let Some((from, to)) = self.map.point(from).zip(self.map.point(to)) else {
            return;
        };
        let ends = [from, to];
        self.way.clear();
        self.map
            .short_way(ends, &mut self.search.earth, &mut self.way);
        for &segment in &self.way {
            self.search.touching(fences, segment, out);
        }
        if out.is_empty() {
            return;
        }
        sort_from(0, out);
        self.found.clear();
        for end in ends {
            self.search.holding(fences, end, &mut self.found);
        }
        sort_from(0, &mut self.found);
        out.retain(|fence| self.found.binary_search(fence).is_err());
    }
}

/// A group's points in degrees, and for each the fences whose radius may reach it.
struct Nearby {
    degrees: Vec<Point>,
    candidates: Rows,
}

/// Some fences for each of several events, while they are found.
struct Rows {
    offsets: Vec<i32>,
    fences: Vec<FenceIndex>,
    len_max: usize,
}

impl Rows {
    fn new(row_count: usize, len_max: usize) -> Self {
        let mut offsets = Vec::with_capacity(row_count + 1);
        offsets.push(0);
        Self {
            offsets,
            fences: Vec::with_capacity(row_count + 1),
            len_max,
        }
    }

    #[inline]
    fn of(&self, row: usize) -> &[FenceIndex] {
        &self.fences[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// Gives `None` if there are too many.
    #[inline]
    fn end_row(&mut self) -> Option<()> {
        if self.fences.len() > self.len_max {
            return None;
        }
        self.offsets.push(self.fences.len() as i32);
        Some(())
    }
}

/// Whether the holdings take at most so many bytes as a column.
fn fits(held: &[FenceIndex], fences: &FenceSet, bytes_max: usize) -> bool {
    let ids = &fences.id_texts;
    let bytes_of = |&fence: &FenceIndex| ids.len_of(fence) + BYTES_PER_HOLDING;
    held.len() * (ids.len_max + BYTES_PER_HOLDING) <= bytes_max
        || held.iter().map(bytes_of).sum::<usize>() <= bytes_max
}
