//! What expressions need to know of their feed.

use geosluice_parse::Limits;
use geosluice_parse::geometry::Reference;

pub struct Options {
    /// No function makes a longer value.
    pub record_bytes: usize,
    /// That of `ST_Point`'s coordinates, unless the call names another.
    pub point_reference: Reference,
    /// That which the events' geometries have been transformed to. A new geometry joins them.
    pub target: Option<Reference>,
    pub skips_datum_shift: bool,
    /// It is never a value of an expression, so no event or fault can show it.
    pub secret: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            record_bytes: Limits::default().record_bytes,
            point_reference: Reference::WGS84,
            target: None,
            skips_datum_shift: false,
            secret: None,
        }
    }
}
