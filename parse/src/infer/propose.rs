//! Proposes a feed's geometry and tags from the names and types of its fields.
//!
//! A geometry or a tag that the user has chosen stays as it is.

use crate::definition::{Field, Tag, Type};
use crate::settings::GeometrySettings;

/// The names that the two coordinates of a point go by.
struct AxisNames {
    x: &'static [&'static str],
    y: &'static [&'static str],
}

/// The likeliest come first.
const AXIS_NAMES: [AxisNames; 3] = [
    AxisNames {
        x: &[
            "longitude",
            "lon",
            "lng",
            "long",
            "longitud",
            "laenge",
            "länge",
        ],
        y: &["latitude", "lat", "latitud", "breite"],
    },
    AxisNames {
        x: &["x"],
        y: &["y"],
    },
    AxisNames {
        x: &["easting"],
        y: &["northing"],
    },
];

/// The likeliest come first. They are written in lower case, with nothing between their words.
const TRACK_ID_NAMES: [&str; 12] = [
    "trackid",
    "mmsi",
    "icao24",
    "vehicleid",
    "vesselid",
    "deviceid",
    "sensorid",
    "flightid",
    "individuallocalidentifier",
    "imei",
    "callsign",
    "id",
];

/// Tags `fields`, and fills in `geometry` if it is unset.
pub fn propose(fields: &mut [Field], geometry: &mut GeometrySettings) {
    let has_geometry_field = first_of_type(fields, Type::Geometry).is_some();
    if is_unset(geometry) && !has_geometry_field {
        propose_point(fields, geometry);
    }
    make_coordinates_double(fields, "", geometry);

    if let Some(column) = find_track_id(fields) {
        propose_tag(fields, column, Tag::TrackId);
    }
    if let Some(column) = first_of_type(fields, Type::Timestamp) {
        propose_tag(fields, column, Tag::TimeStart);
    }
    if is_unset(geometry)
        && let Some(column) = first_of_type(fields, Type::Geometry)
    {
        propose_tag(fields, column, Tag::Geometry);
    }
}

fn is_unset(geometry: &GeometrySettings) -> bool {
    geometry.x.is_none() && geometry.field.is_none()
}

fn first_of_type(fields: &[Field], kind: Type) -> Option<usize> {
    fields.iter().position(|field| field.kind == kind)
}

/// A tag goes on one field at most, and a field keeps the tag that it has.
fn propose_tag(fields: &mut [Field], column: usize, tag: Tag) {
    let is_in_use = fields.iter().any(|field| field.tag == Some(tag));
    if !is_in_use && fields[column].tag.is_none() {
        fields[column].tag = Some(tag);
    }
}

fn find_track_id(fields: &[Field]) -> Option<usize> {
    TRACK_ID_NAMES.iter().find_map(|name| {
        fields
            .iter()
            .position(|field| words(&field.name).concat() == *name)
    })
}

fn propose_point(fields: &[Field], geometry: &mut GeometrySettings) {
    match find_coordinates(fields).or_else(|| find_nested_coordinates(fields)) {
        // A name such as `lat_lon` matches both.
        Some((x, y)) if x != y => {
            geometry.x = Some(x);
            geometry.y = Some(y);
        }
        // A y with no x is of no use.
        _ => geometry.y = None,
    }
}

/// The names of the fields for x and y.
fn find_coordinates(fields: &[Field]) -> Option<(String, String)> {
    for names in &AXIS_NAMES {
        if let Some(x) = find_number_named(fields, names.x)
            && let Some(y) = find_number_named(fields, names.y)
        {
            return Some((x.name.clone(), y.name.clone()));
        }
    }
    None
}

/// The dotted paths of x and y, in the first struct that has both.
fn find_nested_coordinates(fields: &[Field]) -> Option<(String, String)> {
    for field in fields {
        if let Type::Struct(members) = &field.kind
            && let Some((x, y)) = find_coordinates(members)
        {
            let outer = &field.name;
            return Some((format!("{outer}.{x}"), format!("{outer}.{y}")));
        }
    }
    None
}

/// The first numeric field whose name is one of `names`, or else has one of them as a word.
fn find_number_named<'a>(fields: &'a [Field], names: &[&str]) -> Option<&'a Field> {
    let numbers = || fields.iter().filter(|field| field.kind.is_number());
    let is_wanted = |word: &String| names.contains(&word.as_str());
    numbers()
        .find(|field| is_wanted(&words(&field.name).concat()))
        .or_else(|| numbers().find(|field| words(&field.name).iter().any(is_wanted)))
}

/// Coordinates that happen to be whole in the sample will not stay so.
fn make_coordinates_double(fields: &mut [Field], prefix: &str, geometry: &GeometrySettings) {
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        if let Type::Struct(members) = &mut field.kind {
            make_coordinates_double(members, &format!("{path}."), geometry);
        } else if geometry.x.as_ref() == Some(&path) || geometry.y.as_ref() == Some(&path) {
            field.kind = Type::Double;
        }
    }
}

/// Splits a name into its words, in lower case.
fn words(name: &str) -> Vec<String> {
    let is_same_word = |a: &char, b: &char| {
        let is_camel_case_step = a.is_lowercase() && b.is_uppercase();
        a.is_alphanumeric() && b.is_alphanumeric() && !is_camel_case_step
    };
    let characters: Vec<_> = name.chars().collect();
    let mut words = Vec::new();
    for run in characters.chunk_by(is_same_word) {
        if run[0].is_alphanumeric() {
            words.push(
                run.iter()
                    .flat_map(|letter| letter.to_lowercase())
                    .collect(),
            );
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_at_punctuation_and_at_capitals() {
        assert_eq!(words("location-long"), ["location", "long"]);
        assert_eq!(words("locationLong"), ["location", "long"]);
        assert_eq!(words("GPS__LAT"), ["gps", "lat"]);
    }
}
