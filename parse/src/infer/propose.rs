//! Proposes the geometry and the tags from the names of the columns.

use crate::definition::{Field, Tag, Type};
use crate::settings::GeometrySettings;

/// Names of an x and of its y, the likeliest first.
const AXES: [(&[&str], &[&str]); 3] = [
    (
        &[
            "longitude",
            "lon",
            "lng",
            "long",
            "longitud",
            "laenge",
            "länge",
        ],
        &["latitude", "lat", "latitud", "breite"],
    ),
    (&["x"], &["y"]),
    (&["easting"], &["northing"]),
];
const TRACKS: [&str; 12] = [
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

/// A name's words in lower case: `location-long` and `locationLong` have two.
fn words(name: &str) -> Vec<String> {
    let characters: Vec<_> = name.chars().collect();
    let runs = characters.chunk_by(|a, b| {
        a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_lowercase() && b.is_uppercase())
    });
    let words = runs.filter(|run| run[0].is_alphanumeric());
    words
        .map(|word| {
            word.iter()
                .flat_map(|character| character.to_lowercase())
                .collect()
        })
        .collect()
}

/// The first field that is one of `names`, or else has one as a word.
fn find<'a>(fields: &'a [Field], names: &[&str]) -> Option<&'a Field> {
    let numbers = || fields.iter().filter(|field| field.kind.is_number());
    let is_one = |word: &String| names.contains(&&**word);
    numbers()
        .find(|field| is_one(&words(&field.name).concat()))
        .or_else(|| numbers().find(|field| words(&field.name).iter().any(is_one)))
}

fn make_axes_double(fields: &mut [Field], prefix: &str, geometry: &GeometrySettings) {
    for field in fields {
        let name = format!("{prefix}{}", field.name);
        if let Type::Struct(members) = &mut field.kind {
            make_axes_double(members, &format!("{name}."), geometry);
        } else if [&geometry.x, &geometry.y].contains(&&Some(name)) {
            field.kind = Type::Double;
        }
    }
}

/// Tags `fields`, and fills in `geometry` if it is unset.
pub fn propose(fields: &mut [Field], geometry: &mut GeometrySettings) {
    if geometry.x.is_none()
        && geometry.field.is_none()
        && fields.iter().all(|field| field.kind != Type::Geometry)
    {
        let among = |fields: &[Field]| {
            AXES.iter().find_map(|(x, y)| {
                Some((find(fields, x)?.name.clone(), find(fields, y)?.name.clone()))
            })
        };
        let within = |outer: &Field| {
            let Type::Struct(members) = &outer.kind else {
                return None;
            };
            among(members)
                .map(|(x, y)| (format!("{}.{x}", outer.name), format!("{}.{y}", outer.name)))
        };
        let pair = among(fields).or_else(|| fields.iter().find_map(within));
        (geometry.x, geometry.y) = pair.filter(|(x, y)| x != y).unzip();
    }
    make_axes_double(fields, "", geometry);
    let track = TRACKS.iter().find_map(|name| {
        fields
            .iter()
            .position(|field| words(&field.name).concat() == *name)
    });
    let first = |kind: Type| fields.iter().position(|field| field.kind == kind);
    let shape = first(Type::Geometry).filter(|_| geometry.x.is_none() && geometry.field.is_none());
    for (tag, column) in [
        (Tag::TrackId, track),
        (Tag::TimeStart, first(Type::Timestamp)),
        (Tag::Geometry, shape),
    ] {
        if let Some(column) = column.filter(|_| fields.iter().all(|field| field.tag != Some(tag))) {
            fields[column].tag.get_or_insert(tag);
        }
    }
}
