//! Reads a GeoJSON or Esri JSON feature into a row.
//!
//! The members of its `properties` or `attributes` fill the fields, and its `geometry` goes to the
//! geometry column as JSON text. An object turns out to be a collection only when its member
//! `features` is reached.

use std::ops::Range;

use super::fill::ObjectReader;
use super::inherited::{self, GeometryMembers, InheritedMembers};
use super::scanner::{ScanError, ScanResult, Scanner};
use crate::column::row::{Row, RowBuilder};
use crate::geometry::Reference;
use crate::reject::{Cause, Fault};
use crate::settings::Settings;
use crate::slab::Cell;

/// What an object turned out to be.
pub(super) enum FoundObject<'a> {
    /// A feature or a plain record, which has been read into the row.
    Record,
    /// A collection, with the members that came before its features. The scanner is at their array.
    Collection(GeometryMembers<'a>),
}

pub(super) struct FeatureReader {
    /// The index of the field that takes the geometry.
    geometry_field: Option<usize>,
    /// What the collection that is open says about its geometries.
    pub inherited: InheritedMembers,
    /// The prefix for the spatial reference that a geometry has if the input states none.
    pub default_srid_prefix: String,
}

impl FeatureReader {
    pub fn new(settings: &Settings, geometry_field: Option<usize>) -> Self {
        let stated = settings.geometry.spatial_reference.as_deref();
        let reference = stated.and_then(|text| Reference::parse(text).ok());
        Self {
            geometry_field,
            inherited: InheritedMembers::default(),
            default_srid_prefix: inherited::srid_prefix(reference.unwrap_or(Reference::WGS84)),
        }
    }

    pub fn read<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        properties: &mut ObjectReader,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> ScanResult<FoundObject<'a>> {
        // These two are pushed last: a property wins over `id`, and later members may affect the
        // geometry.
        let mut geometry = None;
        let mut scanner_at_id = None;
        let mut members = GeometryMembers::default();
        let mut is_feature = false;
        let mut has_next = scanner.enter(b'}')?;
        while has_next {
            let name = scanner.string()?;
            scanner.expect(b':')?;
            let name = &scanner.text[name.range];
            let first = scanner.peek()?;
            is_feature |= matches!(name, b"properties" | b"attributes" | b"geometry");
            match name {
                b"features" if first == b'[' => return Ok(FoundObject::Collection(members)),
                b"properties" | b"attributes" if first == b'{' => {
                    properties.fill(scanner, builder, row)?
                }
                b"properties" | b"attributes" => {
                    let value = &scanner.text[scanner.value()?];
                    if !matches!(value, b"null" | b"[]") {
                        return Err(ScanError::Malformed);
                    }
                }
                b"geometry" => geometry = Some(scanner.value()?),
                b"id" => {
                    scanner_at_id = Some(*scanner);
                    scanner.value()?;
                }
                _ => members.note(name, &scanner.text[scanner.value()?]),
            }
            has_next = scanner.has_next(b'}')?;
        }
        if !is_feature {
            let reason = "the object is neither a feature nor a feature collection; check \
                          format.type and format.root";
            builder.note_fault(|| Fault::new(Cause::Schema, reason));
        }

        if let Some(mut scanner) = scanner_at_id
            && let Some(found) = properties.members.field("id")
            && !row.is_filled(found.field)
            && builder.claim(row, found, "id")
        {
            properties.fill_field(found.field, &mut scanner, builder, row)?;
        }
        if let Some(range) = geometry
            && let Some(field) = self.geometry_field
        {
            let cell = self.geometry_cell(scanner.text, range, &members, builder);
            row.columns[field].pending.push(cell);
        }
        Ok(FoundObject::Record)
    }

    /// The cell of the geometry at `range`, with what its collection and its feature's `members`
    /// say about it.
    #[inline]
    fn geometry_cell(
        &self,
        text: &[u8],
        range: Range<usize>,
        members: &GeometryMembers,
        builder: &mut RowBuilder,
    ) -> Cell {
        let geometry = &text[range.clone()];
        if geometry == b"null" {
            return Cell::NULL;
        }
        let rewritten = if *members == GeometryMembers::default() {
            self.inherited.rewrite(geometry, builder)
        } else {
            self.inherited.with(members).rewrite(geometry, builder)
        };
        rewritten.unwrap_or(Cell::new(range.start, range.end))
    }
}
