//! GeoJSON and Esri JSON features.

use super::collection::{self, Inherited, Members};
use super::fill::Object;
use super::scanner::{Halt, Scanner, Step};
use crate::column::row::{Row, RowBuilder};
use crate::geometry::Reference;
use crate::reject::{Cause, Fault};
use crate::settings::Settings;
use crate::slab::Cell;

pub(super) enum Found<'a> {
    Feature,
    /// The scanner stands at its features. With what stood before them.
    Collection(Members<'a>),
}

pub(super) struct Features {
    /// The column of the shape.
    shape: Option<usize>,

    /// From the collection that is open.
    pub inherited: Inherited,
    /// The label of the reference that a geometry has if nothing states one.
    pub feed_label: String,
}

impl Features {
    pub fn new(settings: &Settings, shape: Option<usize>) -> Self {
        let stated = settings.geometry.spatial_reference.as_deref();
        let reference = stated.and_then(|text| Reference::parse(text).ok());
        Self {
            shape,

            inherited: Inherited::default(),
            feed_label: collection::label_of(reference.unwrap_or(Reference::WGS84)),
        }
    }

    pub fn read<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        properties: &mut Object,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Step<Found<'a>> {
        let mut shape = None;
        let mut id = None;
        let mut members = Members::default();
        let mut is_feature = false;
        let mut has_more = scanner.open(b'}')?;
        while has_more {
            let name = scanner.string()?;
            scanner.expect(b':')?;
            let name = &scanner.text[name.range];
            let first = scanner.peek()?;
            is_feature |= matches!(name, b"properties" | b"attributes" | b"geometry");
            match name {
                b"features" if first == b'[' => return Ok(Found::Collection(members)),
                b"properties" | b"attributes" if first == b'{' => {
                    properties.fill(scanner, builder, row)?
                }
                b"properties" | b"attributes"
                    if !matches!(&scanner.text[scanner.value()?], b"null" | b"[]") =>
                {
                    return Err(Halt::Malformed);
                }
                b"properties" | b"attributes" => {}
                b"geometry" => shape = Some(scanner.value()?),
                b"id" => id = Some(*scanner).zip(Some(scanner.value()?)),
                _ => members.note(name, &scanner.text[scanner.value()?]),
            }
            has_more = scanner.more(b'}')?;
        }
        if !is_feature {
            builder.note(|| {
                Fault::new(
                    Cause::Schema,
                    "the object is no feature and no collection; check format.type and format.root",
                )
            });
        }
        let id_field = properties
            .names
            .field("id")
            .filter(|found| !row.is_filled(found.field));
        if let Some(((mut scanner, _), found)) = id.zip(id_field)
            && builder.claim(row, found, "id")
        {
            properties.fill_field(found.field, &mut scanner, builder, row)?;
        }
        if let Some((range, field)) = shape.zip(self.shape) {
            let geometry = &scanner.text[range.clone()];
            let cell = if geometry == b"null" {
                Some(Cell::NULL)
            } else if members == Members::default() {
                self.inherited.cell(geometry, builder)
            } else {
                self.inherited.with(&members).cell(geometry, builder)
            };
            let cell = cell.unwrap_or(Cell::new(range.start, range.end));
            row.columns[field].pending.push(cell);
        }
        Ok(Found::Feature)
    }
}
