//! GeoJSON and Esri JSON features, and the collections that hold them.

use super::fill::Object;
use super::scanner::{Halt, Scanner, Step};
use crate::geometry::Reference;
use crate::reject::{Cause, Fault};
use crate::row::{Row, RowBuilder};
use crate::slab::Cell;

pub(super) fn is_reference(name: &str) -> bool {
    name == "crs" || name == "spatialReference"
}

/// What puts a geometry's text into the reference that `json` states.
pub(super) fn label(json: &[u8]) -> Vec<u8> {
    match serde_json::from_slice(json)
        .map_err(|_| "")
        .and_then(|value| Reference::from_json(&value))
    {
        Ok(None) => Vec::new(),
        Ok(Some(reference)) => format!("SRID={reference};").into(),
        Err(_) => b"SRID=unknown;".into(),
    }
}

/// The reference among the members from here on, which start with the features.
pub(super) fn reference_ahead<'a>(scanner: &mut Scanner<'a>) -> Step<Option<&'a [u8]>> {
    scanner.brackets()?;
    while scanner.more(b'}')? {
        let name = scanner.name()?;
        let value = scanner.value()?;
        if is_reference(&name) {
            return Ok(Some(&scanner.text[value]));
        }
    }
    Ok(None)
}

pub(super) enum Found<'a> {
    Feature,
    /// The scanner stands at its features. With the reference before them, and whether a third number is a measure.
    Collection(Option<&'a [u8]>, bool),
}

pub(super) struct Features {
    /// The column of the shape.
    pub shape: Option<usize>,

    /// The collection's.
    pub label: Vec<u8>,
}

impl Features {
    pub fn read<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        properties: &mut Object,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Step<Found<'a>> {
        let mut shape = None;
        let mut id = None;
        let mut reference = None;
        let mut is_feature = false;
        let mut has_m = false;
        let mut has_z = false;
        let mut has_more = scanner.open(b'}')?;
        while has_more {
            let name = scanner.string()?;
            scanner.expect(b':')?;
            let name = &scanner.text[name.range];
            let first = scanner.peek()?;
            is_feature |= matches!(name, b"properties" | b"attributes" | b"geometry");
            match name {
                b"features" if first == b'[' => {
                    return Ok(Found::Collection(reference, has_m && !has_z));
                }
                b"hasM" => has_m = &scanner.text[scanner.value()?] == b"true",
                b"hasZ" => has_z = &scanner.text[scanner.value()?] == b"true",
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
                b"crs" | b"spatialReference" => reference = Some(&scanner.text[scanner.value()?]),
                b"id" => id = Some(*scanner).zip(Some(scanner.value()?)),
                _ => _ = scanner.value()?,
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
            let own = reference.map(label).filter(|label| !label.is_empty());
            row.columns[field]
                .pending
                .push(match own.as_ref().unwrap_or(&self.label) {
                    _ if scanner.text[range.start] == b'n' => Cell::NULL,
                    label if label.is_empty() => Cell::new(range.start, range.end),
                    label => builder.keep(&[label, &scanner.text[range]]),
                });
        }
        Ok(Found::Feature)
    }
}
