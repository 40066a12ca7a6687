//! The functions. Each checks its call once, and returns the node that computes it.
//!
//! A new function is one such piece of code, one line in [`FUNCTIONS`], and its row in the manual's table.

mod arrays;
mod bytes;
mod degrees;
mod nulls;
mod numbers;
mod patterns;
mod places;
mod regex;
mod round;
mod text;
mod times;

use super::call::{Call, Checked};
use super::mistake::{Mistake, Place, unknown_name};
use super::node::Node;
use super::options::Options;

type Function = fn(Call) -> Checked;

const FUNCTIONS: &[(&str, Function)] = &[
    ("coalesce", nulls::coalesce),
    ("ifnull", nulls::coalesce),
    ("nvl", nulls::coalesce),
    ("nullif", nulls::nullif),
    ("if", nulls::if_else),
    ("isnull", nulls::is_null),
    ("isnotnull", nulls::is_not_null),
    ("greatest", nulls::greatest),
    ("least", nulls::least),
    ("abs", numbers::abs),
    ("sign", numbers::sign),
    ("round", round::round),
    ("floor", round::floor),
    ("ceil", round::ceil),
    ("ceiling", round::ceil),
    ("mod", numbers::remainder),
    ("pmod", numbers::positive_remainder),
    ("sqrt", |call| numbers::of_one(call, f64::sqrt)),
    ("pow", |call| numbers::of_two(call, f64::powf)),
    ("power", |call| numbers::of_two(call, f64::powf)),
    ("exp", |call| numbers::of_one(call, f64::exp)),
    ("ln", |call| numbers::logarithm(call, f64::ln)),
    ("log10", |call| numbers::logarithm(call, f64::log10)),
    ("pi", numbers::pi),
    ("sin", |call| numbers::of_one(call, f64::sin)),
    ("cos", |call| numbers::of_one(call, f64::cos)),
    ("tan", |call| numbers::of_one(call, f64::tan)),
    ("asin", |call| numbers::of_one(call, f64::asin)),
    ("acos", |call| numbers::of_one(call, f64::acos)),
    ("atan", |call| numbers::of_one(call, f64::atan)),
    ("atan2", |call| numbers::of_two(call, numbers::atan2)),
    ("radians", |call| numbers::of_one(call, f64::to_radians)),
    ("degrees", |call| numbers::of_one(call, f64::to_degrees)),
    ("shiftleft", |call| numbers::shift(call, i64::wrapping_shl)),
    ("shiftright", |call| numbers::shift(call, i64::wrapping_shr)),
    ("length", text::length),
    ("upper", text::upper),
    ("lower", text::lower),
    ("trim", |call| text::trim(call, text::Side::Both)),
    ("ltrim", |call| text::trim(call, text::Side::Start)),
    ("rtrim", |call| text::trim(call, text::Side::End)),
    ("substring", text::substring),
    ("substr", text::substring),
    ("left", text::left),
    ("right", text::right),
    ("concat", text::concat),
    ("concat_ws", text::concat_ws),
    ("replace", text::replace),
    ("split_part", text::split_part),
    ("lpad", |call| text::pad(call, text::Side::Start)),
    ("rpad", |call| text::pad(call, text::Side::End)),
    ("startswith", |call| {
        text::test(call, |text, part| text.starts_with(part))
    }),
    ("endswith", |call| {
        text::test(call, |text, part| text.ends_with(part))
    }),
    ("contains", |call| {
        text::test(call, |text, part| text.contains(part))
    }),
    ("instr", text::instr),
    ("like", patterns::like),
    ("ilike", patterns::like),
    ("rlike", patterns::rlike),
    ("split", patterns::split),
    ("regexp_extract", patterns::regexp_extract),
    ("regexp_replace", patterns::regexp_replace),
    ("sha2", bytes::sha2),
    ("sha2_with_secret", bytes::sha2_with_secret),
    ("decode", bytes::decode),
    ("to_timestamp", times::to_timestamp),
    ("try_to_timestamp", times::to_timestamp),
    ("to_date", times::to_date),
    ("timestamp_seconds", times::timestamp_seconds),
    ("timestamp_millis", |call| times::of_count(call, 1000)),
    ("timestamp_micros", |call| times::of_count(call, 1)),
    ("unix_seconds", |call| times::count(call, 1_000_000)),
    ("unix_millis", |call| times::count(call, 1000)),
    ("unix_micros", |call| times::count(call, 1)),
    ("date_trunc", times::date_trunc),
    ("datediff", times::datediff),
    ("year", |call| {
        times::part_of_date(call, |[year, _, _]| year)
    }),
    ("month", |call| {
        times::part_of_date(call, |[_, month, _]| month)
    }),
    ("day", |call| times::part_of_date(call, |[_, _, day]| day)),
    ("hour", times::part_of_clock::<3600, 24>),
    ("minute", times::part_of_clock::<60, 60>),
    ("second", times::part_of_clock::<1, 60>),
    ("dayofweek", times::dayofweek),
    ("from_utc_timestamp", times::from_utc_timestamp),
    ("to_utc_timestamp", times::to_utc_timestamp),
    ("array", arrays::array),
    ("size", arrays::size),
    ("element_at", arrays::element_at),
    ("try_element_at", arrays::element_at),
    ("array_contains", arrays::array_contains),
    ("array_join", arrays::array_join),
    ("ST_Point", places::point),
    ("ST_X", |call| places::coordinate(call, 0)),
    ("ST_Y", |call| places::coordinate(call, 1)),
    ("ST_DistanceSpheroid", places::distance),
    ("ST_GeoHash", places::geohash),
    ("parse_degrees", degrees::parse_degrees),
    ("nmea_degrees", degrees::nmea_degrees),
];

/// Spark's functions whose results change from one reading of a record to the next.
const UNREPEATABLE: [&str; 9] = [
    "current_date",
    "current_timestamp",
    "localtimestamp",
    "monotonically_increasing_id",
    "now",
    "rand",
    "randn",
    "random",
    "uuid",
];

pub fn names() -> Vec<&'static str> {
    FUNCTIONS.iter().map(|(name, _)| *name).collect()
}

pub fn call(name: &str, place: Place, arguments: Vec<Node>, options: &Options) -> Checked {
    let found = FUNCTIONS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    let Some((name, function)) = found else {
        let message =
            why_unrepeatable(name).unwrap_or_else(|| unknown_name("function", name, &names()));
        return Err(Mistake::new(place, message));
    };
    let mut node = function(Call {
        name,
        place,
        arguments,
        options,
    })?;
    node.place = place;
    Ok(node)
}

pub fn why_unrepeatable(name: &str) -> Option<String> {
    let name = UNREPEATABLE
        .iter()
        .find(|known| known.eq_ignore_ascii_case(name))?;
    Some(format!(
        "`{name}` is not supported, because a record must give the same result each time it is \
         read; use kafka_timestamp or kafka_offset, which do not change"
    ))
}
