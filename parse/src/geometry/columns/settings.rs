//! Checks a feed's `[geometry]` settings, and finds the fields that they name.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::Field;

use crate::definition::{Definition, Tag, Type};
use crate::geometry::reproject::Reprojector;
use crate::geometry::{Reference, geometry_field};
use crate::metadata;
use crate::settings::{SettingError, Settings};

/// Where a field stands among the columns of a batch.
pub(super) struct FieldPath {
    /// The index of its column, and then that of its member in each struct around it.
    pub indexes: Vec<usize>,
    /// What a fault calls it.
    pub name: String,
}

impl FieldPath {
    pub fn column_in<'a>(&self, columns: &'a [ArrayRef]) -> &'a ArrayRef {
        let mut column = &columns[self.indexes[0]];
        for &member in &self.indexes[1..] {
            column = column.as_struct().column(member);
        }
        column
    }
}

/// What `geometry.spatial_reference` says of the data's coordinates.
pub(super) struct SourceReference {
    /// It applies where neither the value nor `field` states a reference.
    pub default: Reference,
    /// The field that holds each record's reference.
    pub field: Option<FieldPath>,
}

pub(super) fn source_reference(settings: &Settings) -> Result<SourceReference, SettingError> {
    const KEY: &str = "spatial_reference";

    let mut source = SourceReference {
        default: Reference::WGS84,
        field: None,
    };
    let Some(text) = &settings.geometry.spatial_reference else {
        return Ok(source);
    };
    match Reference::parse(text) {
        Ok(reference) => source.default = reference,
        Err(_) if settings.definition.find(text).is_some() => {
            let is_allowed = |kind: &Type| kind.is_number() || *kind == Type::String;
            source.field = Some(find_field(settings, KEY, text, is_allowed, "string")?);
        }
        Err(why) => return Err(error(KEY, format!("{why}, or the name of a field"))),
    }
    Ok(source)
}

/// Fails if `geometry.transform_to` cannot be reached from the reference `source`.
pub(super) fn reprojector(
    settings: &Settings,
    source: Reference,
) -> Result<Reprojector, SettingError> {
    let geometry = &settings.geometry;
    let mut target = None;
    if let Some(text) = &geometry.transform_to {
        target = Some(Reference::parse(text).map_err(|why| error("transform_to", why))?);
    }
    let mut reprojector = Reprojector::new(target, geometry.skip_datum_shift == Some(true));
    if let Some(Err(why)) = reprojector.for_source(source).route {
        return Err(error("transform_to", why));
    }
    Ok(reprojector)
}

/// The fields for x, y and perhaps z, or none if the feed builds no point.
pub(super) fn point_axes(settings: &Settings) -> Result<Vec<FieldPath>, SettingError> {
    let geometry = &settings.geometry;
    if geometry.x.is_none() && geometry.y.is_none() && geometry.z.is_none() {
        return Ok(Vec::new());
    }
    if geometry.x.is_none() || geometry.y.is_none() {
        let missing = if geometry.x.is_none() { "x" } else { "y" };
        return Err(error(missing, "a point needs both x and y"));
    }
    if geometry.field.is_some() {
        return Err(error("field", "set either x and y, or field, not both"));
    }
    if geometry.order.is_some() {
        let message = "this key applies only to a coordinate pair in one field; with x and y, \
                       set x to the longitude field";
        return Err(error("order", message));
    }

    let mut axes = Vec::new();
    for (key, name) in [("x", &geometry.x), ("y", &geometry.y), ("z", &geometry.z)] {
        if let Some(name) = name {
            axes.push(find_field(settings, key, name, Type::is_number, "double")?);
        }
    }
    Ok(axes)
}

/// Gives each geometry field its reference and its tag in `fields`, and returns where they are.
///
/// The tag `Geometry` marks the event's own location. That is the built point if there is one,
/// or else `geometry.field`, or else the field that the definition tags.
pub(super) fn mark_geometry_fields(
    settings: &Settings,
    reference: Reference,
    builds_point: bool,
    fields: &mut [Field],
) -> Result<Vec<FieldPath>, SettingError> {
    let mut chosen_column = None;
    if let Some(name) = &settings.geometry.field {
        let is_geometry = |kind: &Type| *kind == Type::Geometry;
        let path = find_field(settings, "field", name, is_geometry, "geometry")?;
        chosen_column = Some(path.indexes[0]);
    }

    let mut paths = Vec::new();
    for (column, field) in settings.definition.fields.iter().enumerate() {
        if field.kind != Type::Geometry {
            continue;
        }
        let is_chosen = match chosen_column {
            Some(chosen) => chosen == column,
            None => field.tag == Some(Tag::Geometry),
        };
        let tag = match field.tag {
            _ if is_chosen && !builds_point => Some(Tag::Geometry),
            Some(Tag::Geometry) => None,
            other => other,
        };
        fields[column] = metadata::with_tag(geometry_field(&field.name, reference), tag);
        paths.push(FieldPath {
            indexes: vec![column],
            name: field.name.clone(),
        });
    }
    Ok(paths)
}

pub(super) fn add_point_field(
    reference: Reference,
    axis_count: usize,
    fields: &mut Vec<Field>,
) -> Result<(), SettingError> {
    if fields.iter().any(|field| field.name() == "geometry") {
        let message = "the point built from x and y is named `geometry`, but a field already \
                       has that name; rename the field";
        return Err(error("x", message));
    }
    let point = metadata::with_points(geometry_field("geometry", reference), axis_count);
    fields.push(metadata::with_tag(point, Some(Tag::Geometry)));
    Ok(())
}

/// The first names of the struct that the dotted `name` points into, or else of the definition.
fn names_beside(definition: &Definition, name: &str) -> Vec<String> {
    let mut prefix = String::new();
    let mut fields = &definition.fields[..];
    if let Some((outer, _)) = name.rsplit_once('.')
        && let Some((_, field)) = definition.find(outer)
        && let Type::Struct(members) = &field.kind
    {
        prefix = format!("{outer}.");
        fields = members;
    }
    let dotted = fields.iter().map(|field| format!("{prefix}{}", field.name));
    dotted.take(30).collect()
}

/// Finds the field `name`, which is the value of the setting `key`.
fn find_field(
    settings: &Settings,
    key: &str,
    name: &str,
    is_allowed_type: fn(&Type) -> bool,
    suggested_type: &str,
) -> Result<FieldPath, SettingError> {
    let Some((indexes, field)) = settings.definition.find(name) else {
        let known = names_beside(&settings.definition, name).join(", ");
        let message = format!("the definition has no field `{name}`; it has {known}");
        return Err(error(key, message));
    };
    if !is_allowed_type(&field.kind) {
        let actual_type = &field.kind;
        let message = format!("`{name}` is a {actual_type}; give it the type {suggested_type}");
        return Err(error(key, message));
    }
    // A nested field goes by its whole dotted path.
    let is_nested = indexes.len() > 1;
    let name = if is_nested { name } else { &field.name };
    Ok(FieldPath {
        indexes,
        name: name.to_owned(),
    })
}

fn error(key: &str, message: impl Into<String>) -> SettingError {
    SettingError::new(format!("geometry.{key}"), message)
}
