//! One lane's way to ask a set of fences about events, which may be in any spatial reference.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, BinaryArray};
use arrow_buffer::OffsetBuffer;
use geosluice_parse::geometry::Reference;

use super::earth::Earth;
use super::grid::{Cell, GROUP_LEN, sort_from};
use super::map::Map;
use super::part::Part;
use super::plane::{Point, Segment};
use super::search::Search;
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
        let mut rows = Rows {
            offsets: Vec::with_capacity(row_count + 1),
            fences: Vec::with_capacity(row_count + 1),
            len_max: bytes_max / BYTES_PER_HOLDING,
        };
        rows.end_row()?;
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
        let mut points = [NOWHERE; GROUP_LEN];
        let points = &mut points[..group.len()];
        for (row, slot) in group.clone().zip(points.iter_mut()) {
            if geometries.is_valid(row)
                && let Some(point) = self.map.point(geometries.value(row))
                && !self.search.is_on_seam(point)
            {
                *slot = point;
            }
        }
        let mut cells = [Cell::EMPTY; GROUP_LEN];
        fences.areas.find_cells(points, &mut cells);
        let surroundings = self.find_surroundings(fences, points);
        for (index, (row, &point)) in group.zip(points.iter()).enumerate() {
            let start = rows.fences.len();
            if point[0].is_nan() {
                self.locate_alone(fences, geometries, row, &mut rows.fences);
            } else {
                fences
                    .areas
                    .holding_in(cells[index], point, &mut rows.fences);
            }
            if let Some(Surroundings { degrees, cells }) = &surroundings
                && cells[index] != Cell::EMPTY
            {
                let out = &mut rows.fences;
                self.search
                    .reaching_in(fences, cells[index], point, degrees[index], out);
                sort_from(start, out);
            }
            rows.end_row()?;
        }
        Some(())
    }

    /// Gives nothing if no fence has a radius.
    fn find_surroundings(&mut self, fences: &FenceSet, points: &[Point]) -> Option<Surroundings> {
        if fences.surroundings.is_empty() {
            return None;
        }
        let mut degrees = [NOWHERE; GROUP_LEN];
        for (slot, &point) in degrees.iter_mut().zip(points) {
            if !point[0].is_nan() {
                *slot = self.search.earth.degrees(point).unwrap_or(NOWHERE);
            }
        }
        let mut cells = [Cell::EMPTY; GROUP_LEN];
        fences
            .surroundings
            .find_cells(&degrees[..points.len()], &mut cells);
        Some(Surroundings { degrees, cells })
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
        let (Some(from), Some(to)) = (self.map.point(from), self.map.point(to)) else {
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

/// A group's points in degrees, and their cells among the fences' surroundings.
struct Surroundings {
    degrees: [Point; GROUP_LEN],
    cells: [Cell; GROUP_LEN],
}

/// The holdings of a batch, while they are found.
struct Rows {
    offsets: Vec<i32>,
    fences: Vec<FenceIndex>,
    len_max: usize,
}

impl Rows {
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
