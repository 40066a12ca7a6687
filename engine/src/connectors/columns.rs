//! What the sinks that store tables share: their columns may only be added to, and each has one reference.

use geosluice_parse::geometry::{Reference, wkb};
use geosluice_parse::{Cause, Fault};

/// Each column's name, and its type in words.
pub type Columns = Vec<(String, String)>;

/// Stands before the reference in the type of a geometry column.
pub const GEOMETRY_IN: &str = "geometry in ";

/// The columns to add to those `stored`, or else the difference that cannot be taken.
pub fn additions(stored: &Columns, wanted: &Columns) -> Result<Columns, String> {
    let kind = |columns: &Columns, name: &String| {
        columns
            .iter()
            .find(|(other, _)| other == name)
            .map(|(_, kind)| kind.clone())
    };
    let difference = |(name, old): &(String, String)| match kind(wanted, name) {
        None => Some(format!(
            "`{name}` is stored, but the feed has no such column"
        )),
        Some(new) if is_same_type(old, &new) => None,
        Some(new) => Some(format!(
            "`{name}` is stored as {old}, but the feed has {new}"
        )),
    };
    match stored
        .iter()
        .filter_map(difference)
        .collect::<Vec<_>>()
        .join("; ")
    {
        none if none.is_empty() => Ok(wanted
            .iter()
            .filter(|(name, _)| kind(stored, name).is_none())
            .cloned()
            .collect()),
        differences => Err(format!(
            "{differences}. Columns can only be added. Alter the table, or fill a new place with --from-start and no replay"
        )),
    }
}

/// A reference's name can change with PROJ's database, as when a WKT is found to have a code.
fn is_same_type(stored: &str, wanted: &str) -> bool {
    let reference = |kind: &str| Reference::parse(kind.strip_prefix(GEOMETRY_IN)?).ok();
    stored == wanted || reference(stored).is_some_and(|stored| Some(stored) == reference(wanted))
}

#[inline]
pub fn check_reference(value: &[u8], column: Reference, name: &str) -> Result<(), Fault> {
    match wkb::reference(value) {
        own if own == column => Ok(()),
        own => {
            let reason = format!(
                "the geometry is in {own:.60}, and its column in {column:.60}; set geometry.transform_to"
            );
            Err(Fault::new(Cause::Sink, reason).in_field(name))
        }
    }
}
