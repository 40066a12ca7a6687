//! Finds out how a sample writes its degrees, and gives the expression that reads them.

use geosluice_parse::Type;

use super::leaf::{Leaf, number};
use super::words::is_among;

/// How a point is made of its fields.
pub enum Reading {
    /// They are numbers that need no change.
    Degrees,
    /// By this expression. The note says what was assumed.
    Computed(String, Option<String>),
    /// They are in a spatial reference that only the user knows.
    Projected,
    /// The sample does not settle it, for this reason.
    Unclear(String),
}

fn computed(x: &str, y: &str, note: Option<String>) -> Reading {
    Reading::Computed(format!("ST_Point({x}, {y})"), note)
}

/// The size that most values stay within. Zero often stands for no fix, and says nothing.
fn usual_size(numbers: &[f64]) -> f64 {
    let mut sizes: Vec<_> = numbers
        .iter()
        .map(|number| number.abs())
        .filter(|&size| size > 0.0)
        .collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() * 3 / 4).copied().unwrap_or(0.0)
}

/// Reads two fields that are named as longitude and latitude. `others` may hold their hemispheres.
///
/// Returns `None` if they hold no coordinates at all.
pub fn of_degrees(lon: &Leaf, lat: &Leaf, others: &[Leaf]) -> Option<Reading> {
    let Some(lons) = lon.numbers() else {
        return of_texts(lon, lat);
    };
    let Some(lats) = lat.numbers() else {
        return of_texts(lon, lat);
    };
    let lon_size = usual_size(&lons);
    let lat_size = usual_size(&lats);
    let are_degrees = lat_size <= 90.0 && lon_size <= 180.0;
    let have_minutes = lons
        .iter()
        .chain(&lats)
        .all(|number| (0.0..60.0).contains(&(number % 100.0)));
    let may_be_nmea = have_minutes && lat_size <= 9000.0 && lon_size <= 18000.0;
    let east_west = hemisphere_of(lon, "e w east west", others);
    let north_south = hemisphere_of(lat, "n s north south", others);

    if east_west.is_some() || north_south.is_some() {
        if are_degrees {
            return Some(computed(
                &signed(lon, east_west, 'W'),
                &signed(lat, north_south, 'S'),
                None,
            ));
        }
        if let (Some(east_west), Some(north_south)) = (east_west, north_south)
            && may_be_nmea
        {
            let nmea = |axis: &Leaf, side: &Leaf| {
                format!("nmea_degrees({}, {})", axis.sql_number(), letter(side))
            };
            return Some(computed(
                &nmea(lon, east_west),
                &nmea(lat, north_south),
                None,
            ));
        }
        return Some(Reading::Unclear("the values are not in degrees".into()));
    }
    if are_degrees && let Some(reading) = of_stated_units(lon, lat) {
        return Some(reading);
    }
    // Longitudes may also run from 0 to 360.
    let are_eastward = lat_size <= 90.0 && lons.iter().all(|lon| (0.0..=360.0).contains(lon));
    if are_degrees || are_eastward {
        return Some(Reading::Degrees);
    }
    if lat_size <= 180.0 && lon_size <= 90.0 {
        return Some(Reading::Unclear(
            "the longitude and latitude seem to be swapped".into(),
        ));
    }
    if may_be_nmea {
        return Some(Reading::Unclear(
            "the values look like NMEA degrees and minutes, but no fields give their hemispheres"
                .into(),
        ));
    }
    if lons.iter().chain(&lats).any(|number| number.fract() != 0.0) {
        return Some(Reading::Projected);
    }
    Some(of_counts(lon, lat, lon_size.max(2.0 * lat_size)))
}

/// Reads a longitude and a latitude that do not both hold numbers.
fn of_texts(lon: &Leaf, lat: &Leaf) -> Option<Reading> {
    let has_no_values = lon.texts().chain(lat.texts()).next().is_none();
    if has_no_values && !lon.kind.is_nested() && !lat.kind.is_nested() {
        return Some(Reading::Degrees);
    }
    let parsed = |leaf: &Leaf| format!("parse_degrees(nullif({}, ''))", leaf.sql());
    let are_text = lon.mostly(is_degrees_text) && lat.mostly(is_degrees_text);
    if !are_text && lon.kind == Type::String {
        return Some(Reading::Unclear(
            "the fields contain text that is not a number".into(),
        ));
    }
    are_text.then(|| computed(&parsed(lon), &parsed(lat), None))
}

/// Reads radians, and degrees west or south, if the names or the units say so.
fn of_stated_units(lon: &Leaf, lat: &Leaf) -> Option<Reading> {
    let expression = |axis: &Leaf, negative_side: &str| {
        if axis.states("rad radians") {
            return Some(format!("degrees({})", axis.sql_number()));
        }
        // Some writers name the side and give the sign as well.
        let is_unsigned = !axis.texts().any(|text| text.starts_with('-'));
        (axis.states(negative_side) && is_unsigned).then(|| format!("-{}", axis.sql_number()))
    };
    let x = expression(lon, "w west");
    let y = expression(lat, "s south");
    if x.is_none() && y.is_none() {
        return None;
    }
    Some(computed(
        &x.unwrap_or(lon.sql_number()),
        &y.unwrap_or(lat.sql_number()),
        None,
    ))
}

/// Reads whole numbers that count fractions of a degree. At most half a turn is `size`.
fn of_counts(lon: &Leaf, lat: &Leaf, size: f64) -> Reading {
    const SEMICIRCLES_PER_DEGREE: f64 = (1u64 << 31) as f64 / 180.0;
    let words = lat.words();
    let mut note = None;
    let per_degree = if words.has_any("e7 i") {
        1e7
    } else if words.has_any("e6 micro microdegrees") {
        1e6
    } else if words.has_any("e5") {
        1e5
    } else if words.has_any("semicircles") {
        SEMICIRCLES_PER_DEGREE
    } else if size > 180e6 && lon.own_words().joined() != "positionlong" {
        // They are too large for millionths, and not named as Garmin's semicircles are.
        note = Some(format!(
            "assuming that `{}` and `{}` are in degrees times ten million",
            lon.dotted(),
            lat.dotted()
        ));
        1e7
    } else {
        return Reading::Unclear(
            "the values are in fractions of a degree, but the sample does not show the scale"
                .into(),
        );
    };
    if size > 180.0 * per_degree {
        return Reading::Projected;
    }
    let scaled = |leaf: &Leaf| format!("{} / {per_degree}", leaf.sql_number());
    computed(&scaled(lon), &scaled(lat), note)
}

/// Reads two fields that are named as x and y.
pub fn of_plane(x: &Leaf, y: &Leaf) -> Option<Reading> {
    let xs = x.numbers()?;
    let ys = y.numbers()?;
    if usual_size(&xs) > 180.0 || usual_size(&ys) > 90.0 {
        return Some(Reading::Projected);
    }
    // As degrees, such values would be in the Gulf of Guinea.
    let is_around_zero = |numbers: &[f64]| {
        let changes_sign = numbers.iter().any(|&number| number < 0.0)
            && numbers.iter().any(|&number| number > 0.0);
        usual_size(numbers) < if changes_sign { 20.0 } else { 1.0 }
    };
    if is_around_zero(&xs) && is_around_zero(&ys) {
        return Some(Reading::Unclear(
            "the values stay close to zero, so they look like sensor readings".into(),
        ));
    }
    Some(Reading::Degrees)
}

/// Such as `70.5W`, `S 33 30.5` or `8°30'00"`.
fn is_degrees_text(text: &str) -> bool {
    const SIDES: [char; 4] = ['N', 'S', 'E', 'W'];
    let has_mark = text.contains('°') || text.starts_with(SIDES) || text.ends_with(SIDES);
    has_mark && text.contains(|character: char| character.is_ascii_digit())
}

/// The field that holds the hemisphere of `axis`: one that is named after it, or that follows it.
fn hemisphere_of<'a>(axis: &Leaf, sides: &str, others: &'a [Leaf]) -> Option<&'a Leaf> {
    let index = others.iter().position(|leaf| leaf.path == axis.path)?;
    let axis_words = axis.own_words();
    let belongs = |(place, leaf): &(usize, &Leaf)| {
        let words = leaf.own_words();
        let is_named_after = words
            .iter()
            .any(|word| axis_words.joined().starts_with(word) && word.len() >= 3);
        let is_named_so = words.has_any("hemisphere hemi hem")
            || is_among(&words.joined(), "ns ew nsindicator ewindicator");
        let is_next = *place == index + 1 && !words.has_any("wind heading course bearing travel");
        leaf.parent() == axis.parent()
            && (is_named_after || is_named_so || is_next)
            && leaf.mostly(|text| is_among(&text.to_lowercase(), sides))
    };
    others
        .iter()
        .enumerate()
        .find(belongs)
        .map(|(_, leaf)| leaf)
}

fn letter(side: &Leaf) -> String {
    format!("nullif(upper(substring(trim({}), 1, 1)), '')", side.sql())
}

/// Without its hemisphere, a value is null.
fn signed(axis: &Leaf, side: Option<&Leaf>, negative: char) -> String {
    let value = axis.sql_number();
    let Some(side) = side else {
        return value;
    };
    let positive = if negative == 'W' { 'E' } else { 'N' };
    format!(
        "CASE {} WHEN '{positive}' THEN {value} WHEN '{negative}' THEN -abs({value}) END",
        letter(side)
    )
}

/// The first two numbers of text such as `8.5,47.2` or `[8.5, 47.2, 400]`.
fn pair(text: &str) -> Option<[f64; 2]> {
    let parts = text
        .trim_matches(['[', ']', '(', ')'])
        .split([',', ' ', ';']);
    let numbers: Vec<_> = parts
        .filter(|part| !part.is_empty())
        .map(number)
        .collect::<Option<_>>()?;
    match numbers[..] {
        [first, second] | [first, second, _] => Some([first, second]),
        _ => None,
    }
}

/// Reads one field that holds both coordinates, as an array or as text.
pub fn of_pair(leaf: &Leaf) -> Option<Reading> {
    // `8,5` is one number with a decimal comma.
    if !leaf.mostly(|text| pair(text).is_some()) || !leaf.texts().any(|text| text.contains('.')) {
        return None;
    }
    let pairs: Vec<_> = leaf.texts().filter_map(pair).collect();
    let axes = [0, 1].map(|axis| pairs.iter().map(|pair| pair[axis]).collect::<Vec<_>>());
    let sizes = [usual_size(&axes[0]), usual_size(&axes[1])];
    if sizes[0].max(sizes[1]) > 180.0 || sizes[0].min(sizes[1]) > 90.0 {
        return Some(Reading::Unclear("the values are not in degrees".into()));
    }
    let item = |axis: usize| {
        if leaf.kind.is_nested() {
            return format!(
                "CAST(try_element_at({}, {}) AS DOUBLE)",
                leaf.sql(),
                axis + 1
            );
        }
        let pattern = "^[^-+.0-9]*([-+.0-9eE]+)[,; ]+([-+.0-9eE]+)";
        format!(
            "CAST(nullif(regexp_extract({}, '{pattern}', {}), '') AS DOUBLE)",
            leaf.sql(),
            axis + 1
        )
    };
    let with_latitude_at = |axis: usize, note| Some(computed(&item(1 - axis), &item(axis), note));
    if let Some(lon_axis) = sizes.iter().position(|&size| size > 90.0) {
        return with_latitude_at(1 - lon_axis, None);
    }
    let name = leaf.words().joined();
    if let (Some(lat), Some(lon)) = (name.rfind("lat"), name.rfind("lon").or(name.rfind("lng"))) {
        return with_latitude_at(usize::from(lat > lon), None);
    }
    let is_polar =
        |numbers: &Vec<f64>| numbers.iter().all(|number| !(-60.0..82.0).contains(number));
    if let [Some(lon_axis), None] | [None, Some(lon_axis)] =
        [0, 1].map(|axis| is_polar(&axes[axis]).then_some(axis))
    {
        let place = if lon_axis == 0 { "second" } else { "first" };
        let note = format!(
            "assuming that the {place} number of `{}` is the latitude, since the other would be \
             near a pole",
            leaf.dotted()
        );
        return with_latitude_at(1 - lon_axis, Some(note));
    }
    if name.ends_with("pointcoordinates")
        || (name.ends_with("coordinates") && leaf.kind.is_nested())
    {
        let note = format!(
            "assuming that `{}` has the longitude first and the latitude second, as in GeoJSON \
             and KML",
            leaf.dotted()
        );
        return with_latitude_at(1, Some(note));
    }
    Some(Reading::Unclear(format!(
        "either number may be the latitude. If the second is, compute the geometry as ST_Point({}, {})",
        item(0),
        item(1)
    )))
}
