//! Lists the fields that records should have members for: above all, those that the geometry and the tags depend on.
//!
//! In JSON, Avro and Kura, a field that no member fills is null. A misspelt name would therefore
//! give events with no geometry, track or time, and no error. The decoder uses these lists to report
//! the fields that no record has filled.

use crate::definition::{Field, Tag, Type};
use crate::format::kura;
use crate::settings::{FormatType, Settings};

/// A field that records must have a member for.
#[derive(Debug, Clone, PartialEq)]
pub struct RequiredField {
    /// The name that the feed file uses, such as `position.lon`.
    pub field: String,
    /// The key or tag that needs it.
    pub by: String,
    /// The field's index at each level of nesting.
    pub(crate) path: Vec<usize>,
}

/// A place in the settings that refers to a field by its name.
struct Mention<'a> {
    name: &'a str,
    by: String,
}

/// Returns each needed field once. A field with a default is never missing, so it is left out.
pub(crate) fn needs(settings: &Settings) -> Vec<RequiredField> {
    let kind = settings.format.kind();
    if !kind.has_members() {
        return Vec::new();
    }
    let mut needs: Vec<RequiredField> = Vec::new();
    for Mention { name, by } in mentions(settings) {
        let Some((path, field)) = settings.definition.find(name) else {
            continue;
        };
        let is_listed = needs.iter().any(|need| need.path == path);
        if !is_listed && field.default.is_none() && !is_optional_in(kind, field) {
            needs.push(RequiredField {
                field: name.to_owned(),
                by,
                path,
            });
        }
    }
    needs
}

/// The path of each field that is null unless a member fills it. A struct stands for its own fields.
pub(crate) fn expected_paths(settings: &Settings) -> Vec<Vec<usize>> {
    let kind = settings.format.kind();
    let mut paths = Vec::new();
    for (index, field) in settings.definition.fields.iter().enumerate() {
        if kind.has_members() && !is_optional_in(kind, field) {
            add_paths(field, vec![index], &mut paths);
        }
    }
    paths
}

fn add_paths(field: &Field, path: Vec<usize>, paths: &mut Vec<Vec<usize>>) {
    if let Type::Struct(members) = &field.kind {
        for (index, member) in members.iter().enumerate() {
            add_paths(member, [&path[..], &[index]].concat(), paths);
        }
    } else if field.default.is_none() {
        paths.push(path);
    }
}

fn mentions(settings: &Settings) -> Vec<Mention<'_>> {
    let geometry = &settings.geometry;
    let fields = &settings.definition.fields;
    let keys = [
        ("geometry.x", &geometry.x),
        ("geometry.y", &geometry.y),
        ("geometry.z", &geometry.z),
        ("geometry.field", &geometry.field),
        ("geometry.spatial_reference", &geometry.spatial_reference),
    ];
    let mut mentions = Vec::new();
    for (key, name) in keys {
        if let Some(name) = name {
            mentions.push(Mention {
                name,
                by: key.to_owned(),
            });
        }
    }
    for field in fields {
        if let Some(tag) = field.tag {
            mentions.push(Mention {
                name: &field.name,
                by: format!("the tag {}", tag.name()),
            });
        }
    }

    // If nothing says where the geometry is, the first field of that type holds it.
    let is_located = geometry.x.is_some()
        || geometry.field.is_some()
        || fields.iter().any(|field| field.tag == Some(Tag::Geometry));
    if !is_located && let Some(field) = fields.iter().find(|field| field.kind == Type::Geometry) {
        mentions.push(Mention {
            name: &field.name,
            by: "the geometry".to_owned(),
        });
    }
    mentions
}

/// Whether the format itself defines the field, so that its absence cannot be a misspelling.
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
