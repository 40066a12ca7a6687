//! Finds what could be an event's position among the fields of a sample, and ranks the candidates.

use geosluice_parse::Type;

use super::choice::{Choice, choose};
use super::coordinates::{self, Reading};
use super::leaf::Leaf;
use super::words::Words;

const LONGITUDES: &str = "longitude lon lng long longitud longitudine laenge länge lengtegraad";
const LATITUDES: &str = "latitude lat latitud latitudine breite breedtegraad";

/// Words for the place where the thing itself is.
const HERE: &str = "position pos location loc gps gnss fix current coordinates coordinate coords coord geo geometry geom \
                    point shape latlng latlon latlong lonlat lnglat geolocation geopoint";

/// Words that say nothing of whose place it is.
const FILLERS: &str =
    "deg degree degrees decimal dd wgs wgs84 84 value val e5 e6 e7 i rad radians the wkt";

/// Words for another place, or for no place at all.
pub const ELSEWHERE: &str = "destination dest dst target goal to end dropoff drop origin orig from start pickup home base depot \
                         gateway gateways gw rx receiver tower cell previous prev before old next waypoint waypoints wpt \
                         look camera planned route fence geofence bbox bounds min max delta diff error err accuracy std sigma \
                         acceleration accelerometer accel acc gyro gyroscope mag magnetometer velocity";

/// How surely a candidate is the event's own position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Elsewhere,
    /// It is named only as x and y, as many things are.
    Axes,
    Unknown,
    Here,
    /// Its name says nothing but that it is a position.
    Plain,
}

pub enum Form<'a> {
    /// A field of the type geometry.
    Shape(&'a Leaf),
    Axes(&'a Leaf, &'a Leaf, Reading),
    Pair(&'a Leaf, Reading),
}

pub struct Candidate<'a> {
    pub form: Form<'a>,
    pub standing: Standing,
}

impl Candidate<'_> {
    pub fn leaves(&self) -> Vec<&Leaf> {
        match self.form {
            Form::Shape(leaf) | Form::Pair(leaf, _) => vec![leaf],
            Form::Axes(x, y, _) => vec![x, y],
        }
    }

    pub fn name(&self) -> String {
        let names: Vec<_> = self.leaves().into_iter().map(Leaf::dotted).collect();
        names.join("` and `")
    }

    /// One that can be read beats one that cannot, and a shape says more than the same place in numbers.
    fn rank(&self) -> (bool, Standing, u8) {
        let (is_readable, detail) = match &self.form {
            Form::Shape(_) => (true, 2),
            Form::Axes(.., reading) | Form::Pair(_, reading) => (
                matches!(reading, Reading::Degrees | Reading::Computed(..)),
                u8::from(matches!(self.form, Form::Axes(..))),
            ),
        };
        let has_values = self.leaves()[0].texts().next().is_some();
        (is_readable && has_values, self.standing, detail)
    }

    fn has_same_values(&self, other: &Self) -> bool {
        let values = |candidate: &Self| -> Vec<_> {
            candidate
                .leaves()
                .into_iter()
                .map(|leaf| leaf.values.clone())
                .collect()
        };
        values(self) == values(other)
    }
}

/// Whether the field for x is named like a latitude, and the field for y like a longitude.
pub fn are_named_as_swapped(x: &str, y: &str) -> bool {
    let is_named = |name: &str, axis: &str, other_axis: &str| {
        let own_name = name.rsplit('.').next().unwrap_or(name);
        let words = Words::of(&[own_name.to_owned()]);
        words.has_any(axis) && !words.has_any(other_axis)
    };
    is_named(x, LATITUDES, LONGITUDES) && is_named(y, LONGITUDES, LATITUDES)
}

/// The best of the candidates that are not elsewhere.
pub fn choose_position(mut candidates: Vec<Candidate>) -> Choice<Candidate> {
    candidates.retain(|candidate| candidate.standing != Standing::Elsewhere);
    choose(candidates, Candidate::rank, Candidate::has_same_values)
}

pub fn candidates(leaves: &[Leaf]) -> Vec<Candidate<'_>> {
    let mut found = Vec::new();
    for (x, y, others) in named_pairs(leaves, LONGITUDES, LATITUDES) {
        if let Some(reading) = coordinates::of_degrees(x, y, leaves) {
            let form = Form::Axes(x, y, reading);
            found.push(Candidate {
                form,
                standing: standing(&others),
            });
        }
    }
    for (x, y, others) in named_pairs(leaves, "x easting", "y northing") {
        if let Some(reading) = coordinates::of_plane(x, y) {
            found.push(Candidate {
                form: Form::Axes(x, y, reading),
                standing: standing(&others).min(Standing::Axes),
            });
        }
    }
    for leaf in leaves {
        let words = leaf.words();
        let is_named_pair = leaf.own_words().has_any(HERE)
            || (leaf.own_words().are_all(FILLERS) && words.has_any(HERE))
            || (words.has_any(LATITUDES) && words.has_any(LONGITUDES));
        let form = if leaf.kind == Type::Geometry {
            Some(Form::Shape(leaf))
        } else if is_named_pair {
            coordinates::of_pair(leaf).map(|reading| Form::Pair(leaf, reading))
        } else {
            None
        };
        let standing = match standing(&words) {
            // A shape needs no name to show that it is one.
            Standing::Unknown | Standing::Here
                if leaf.kind == Type::Geometry && words.has_any(HERE) =>
            {
                Standing::Plain
            }
            standing => standing,
        };
        found.extend(form.map(|form| Candidate { form, standing }));
    }
    found
}

/// The leaves whose names differ only in the word for their axis, with the words that they share.
fn named_pairs<'a>(leaves: &'a [Leaf], xs: &str, ys: &str) -> Vec<(&'a Leaf, &'a Leaf, Words)> {
    const SIDES: &str = "n s e w north south east west";
    const PREFIXES: &str = "gps pos geo dest start end";
    let with_axis = |list: &str| -> Vec<_> {
        let others = |leaf: &'a Leaf| {
            Some((
                leaf,
                leaf.words().without_one_of(list, PREFIXES)?.without(SIDES),
            ))
        };
        leaves.iter().filter_map(others).collect()
    };
    let y_leaves = with_axis(ys);
    let mut pairs = Vec::new();
    for (x, others) in with_axis(xs) {
        if let Some((y, _)) = y_leaves.iter().find(|(_, y_others)| *y_others == others) {
            pairs.push((x, *y, others));
        }
    }
    pairs
}

/// `words` are those of the name that do not name an axis.
fn standing(words: &Words) -> Standing {
    if words.has_any(ELSEWHERE) {
        Standing::Elsewhere
    } else if words.are_all(FILLERS) {
        Standing::Plain
    } else if words.has_any(HERE) {
        Standing::Here
    } else {
        Standing::Unknown
    }
}
