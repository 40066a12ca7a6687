//! The fields without which an event has no geometry, track or time.

use crate::definition::{Field, Tag, Type};
use crate::format::kura;
use crate::settings::{FormatType, Settings};

/// A field that records must have a member for.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    /// As the feed file names it, such as `position.lon`.
    pub field: String,
    /// The key or tag that needs it.
    pub by: String,
    /// Its place on each level of the definition.
    pub(crate) path: Vec<usize>,
}

/// None for a format without members, and none that has a default.
pub(crate) fn needs(settings: &Settings) -> Vec<Need> {
    let kind = settings.format.kind();
    if !kind.has_members() {
        return Vec::new();
    }
    let geometry = &settings.geometry;
    let fields = &settings.definition.fields;
    let keys = [
        ("geometry.x", &geometry.x),
        ("geometry.y", &geometry.y),
        ("geometry.z", &geometry.z),
        ("geometry.field", &geometry.field),
        ("geometry.spatial_reference", &geometry.spatial_reference),
    ];
    let mut wanted: Vec<_> = keys
        .into_iter()
        .filter_map(|(key, name)| Some((name.as_ref()?, key.to_owned())))
        .collect();
    for field in fields {
        if let Some(tag) = field.tag {
            wanted.push((&field.name, format!("the tag {}", tag.name())));
        }
    }
    let is_located = geometry.x.is_some()
        || geometry.field.is_some()
        || fields.iter().any(|field| field.tag == Some(Tag::Geometry));
    if !is_located && let Some(field) = fields.iter().find(|field| field.kind == Type::Geometry) {
        wanted.push((&field.name, "the geometry".to_owned()));
    }

    let mut needs: Vec<Need> = Vec::new();
    for (name, by) in wanted {
        let Some((path, field)) = settings.definition.find(name) else {
            continue;
        };
        let is_known = needs.iter().any(|need| need.path == path);
        if !is_known && field.default.is_none() && !is_optional_in(kind, field) {
            let field = name.clone();
            needs.push(Need { field, by, path });
        }
    }
    needs
}

/// Whether the format itself names the field, so that its absence is no misspelling.
fn is_optional_in(kind: FormatType, field: &Field) -> bool {
    let is_shape = field.name == "geometry" || field.tag == Some(Tag::Geometry);
    match kind {
        FormatType::Geojson | FormatType::Esrijson => is_shape,
        FormatType::Kura => {
            field.name == "geometry" || kura::fields().iter().any(|own| own.name == field.name)
        }
        _ => false,
    }
}
