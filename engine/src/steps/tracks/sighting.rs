//! What an alert shows of an event: its geometry, and the fields that `[alerts]` lists.
//!
//! A track keeps that of its last event, since a timer may raise an alert long after the event has gone.

use geosluice_parse::geometry::Reference;
use geosluice_parse::geometry::wkb::{self, POINT_2D_BYTES};

use super::cells::{self, Cell, Cells};
use super::wire::{Reader, Writer};

#[derive(Clone, Default)]
pub enum Sighting {
    #[default]
    Nothing,
    /// The usual case, which needs no allocation.
    Point(Reference, [f64; 2]),
    /// The cell of the geometry, and then that of each field.
    Cells(Box<[u8]>),
}

#[inline]
fn as_plain_point(geometry: Cell) -> Option<(Reference, [f64; 2])> {
    let geometry: &[u8; POINT_2D_BYTES] = geometry?.try_into().ok()?;
    let ([x, y, _], reference) = wkb::as_point(geometry)?;
    Some((reference, [x, y]))
}

impl Sighting {
    pub fn new(geometry: Cell, fields: &[Cells], row: usize) -> Self {
        match as_plain_point(geometry) {
            Some((reference, place)) if fields.is_empty() => Self::Point(reference, place),
            None if geometry.is_none() && fields.is_empty() => Self::Nothing,
            _ => Self::of_cells(geometry, fields, row),
        }
    }

    /// The same as [`Self::new`]. A point is overwritten in place, since building it aside stalls the processor.
    #[inline]
    pub fn set(&mut self, geometry: Cell, fields: &[Cells], row: usize) {
        if let Self::Point(own_reference, own_place) = self
            && let Some((reference, place)) = as_plain_point(geometry)
            && fields.is_empty()
        {
            *own_reference = reference;
            *own_place = place;
            return;
        }
        *self = Self::new(geometry, fields, row);
    }

    fn of_cells(geometry: Cell, fields: &[Cells], row: usize) -> Self {
        let cells = || std::iter::once(geometry).chain(fields.iter().map(|field| field.get(row)));
        let len = cells().map(|cell| 1 + cell.map_or(0, <[u8]>::len)).sum();
        let mut bytes = Vec::with_capacity(len);
        cells().for_each(|cell| Writer(&mut bytes).cell(cell));
        Self::Cells(bytes.into())
    }

    pub fn with_geometry<T>(&self, take: impl FnOnce(Cell) -> T) -> T {
        match self {
            Self::Nothing => take(None),
            Self::Point(reference, [x, y]) => take(Some(&wkb::point_2d(*x, *y, *reference))),
            Self::Cells(bytes) => take(cells::parts(Some(bytes)).next().flatten()),
        }
    }

    /// Appends the cell of the geometry, and those of the fields if it has any.
    pub fn write_cells(&self, out: &mut Writer) {
        match self {
            Self::Cells(bytes) => out.0.extend_from_slice(bytes),
            _ => self.with_geometry(|geometry| out.cell(geometry)),
        }
    }

    pub fn drop_fields(&mut self) {
        *self = self.with_geometry(|geometry| Self::new(geometry, &[], 0));
    }

    pub fn write(&self, out: &mut Writer) {
        out.flag(matches!(self, Self::Point(..)));
        match self {
            Self::Nothing => out.cell(None),
            Self::Cells(bytes) => out.bytes(bytes),
            Self::Point(reference, [x, y]) => {
                out.count(reference.id() as usize);
                out.float(*x);
                out.float(*y);
            }
        }
    }

    pub fn read(input: &mut Reader) -> Option<Self> {
        if input.flag()? {
            let reference = Reference::from_id(input.count()? as u32);
            return Some(Self::Point(reference, [input.float()?, input.float()?]));
        }
        Some(
            input
                .cell()?
                .map_or(Self::Nothing, |bytes| Self::Cells(bytes.into())),
        )
    }
}
