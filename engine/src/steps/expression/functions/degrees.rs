//! Reads coordinates as people and GPS receivers write them. Empty text is null, as a receiver with no fix sends it.

use super::super::call::Parameter::{Double, Text};
use super::super::call::{Call, Checked};
use super::super::kind::Kind;
use super::super::mistake::shortened;
use super::super::outcome::{NoValue, Outcome, fault};
use super::super::spelling;

/// The marks after degrees, minutes and seconds. Where one starts as another does, the longer is first.
const MARKS: [&[&str]; 3] = [
    &["°", "º", "˚", "deg", ":"],
    &["'", "′", "’", "´", ":"],
    &["''", "′′", "’’", "\"", "″", "”"],
];

#[derive(Clone, Copy)]
struct Hemisphere {
    sign: f64,
    degrees_max: f64,
}

impl Hemisphere {
    /// A longitude may run from 0 to 360.
    const EAST: Self = Self::new(1.0, 360.0);

    const fn new(sign: f64, degrees_max: f64) -> Self {
        Self { sign, degrees_max }
    }

    fn named(letter: char) -> Option<Self> {
        match letter.to_ascii_uppercase() {
            'N' => Some(Self::new(1.0, 90.0)),
            'S' => Some(Self::new(-1.0, 90.0)),
            'E' => Some(Self::EAST),
            'W' => Some(Self::new(-1.0, 180.0)),
            _ => None,
        }
    }

    fn signed(self, degrees: f64) -> Option<f64> {
        // Adding zero turns -0.0 into 0.0.
        (0.0..=self.degrees_max)
            .contains(&degrees)
            .then_some(self.sign * degrees + 0.0)
    }
}

fn stated(text: &str) -> Outcome<&str> {
    Some(text.trim())
        .filter(|text| !text.is_empty())
        .ok_or(NoValue::Null)
}

pub fn parse_degrees(call: Call) -> Checked {
    Ok(call.expect(&[Text])?.rows().double(|row| {
        let text = stated(row.text(0))?;
        read_degrees(text).ok_or_else(|| {
            fault(format!(
                "{:?} is not a longitude or latitude such as 70.5W or 8°30'15\"E",
                shortened(text)
            ))
        })
    }))
}

/// It has a sign, or a hemisphere before or after it, but only one of those.
fn read_degrees(text: &str) -> Option<f64> {
    let mut characters = text.chars();
    let first = characters.next()?;
    if let Some(hemisphere) = Hemisphere::named(first) {
        return hemisphere.signed(magnitude(characters.as_str(), true)?);
    }
    if let Some(hemisphere) = characters.next_back().and_then(Hemisphere::named) {
        return hemisphere.signed(magnitude(&text[..text.len() - 1], true)?);
    }
    if let Some(rest) = text.strip_prefix(['-', '−']) {
        return Hemisphere::named('W')?.signed(magnitude(rest, false)?);
    }
    Hemisphere::EAST.signed(magnitude(text.strip_prefix('+').unwrap_or(text), false)?)
}

/// Reads degrees, then perhaps minutes, then perhaps seconds. Only the last may have a fraction.
fn magnitude(text: &str, has_hemisphere: bool) -> Option<f64> {
    // With nothing to show that it is one angle, `8,47` may be a pair of them.
    let takes_comma = has_hemisphere || text.contains('°');
    let mut rest = text.trim();
    let mut degrees = 0.0;
    for (marks, per_degree) in MARKS.iter().zip([1.0, 60.0, 3600.0]) {
        let is_in_number = |c: char| c.is_ascii_digit() || c == '.' || (c == ',' && takes_comma);
        let (number, after) = rest.split_at(rest.find(|c| !is_in_number(c)).unwrap_or(rest.len()));
        let value: f64 = number.replace(',', ".").parse().ok()?;
        if per_degree > 1.0 && value >= 60.0 {
            return None;
        }
        degrees += value / per_degree;

        rest = after.trim_start();
        let after_mark = marks.iter().find_map(|mark| rest.strip_prefix(mark));
        rest = after_mark.unwrap_or(rest).trim_start();
        if rest.is_empty() {
            return Some(degrees);
        }
        if number.contains(['.', ',']) {
            return None;
        }
    }
    None
}

/// NMEA 0183 writes 47 degrees and 15.5 minutes as 4715.5. With its leading zeros, that may have been read as text.
pub fn nmea_degrees(call: Call) -> Checked {
    let is_text = call.kind(0) == Some(Kind::Text);
    let rows = call
        .expect(&[if is_text { Text } else { Double }, Text])?
        .rows();
    Ok(rows.double(move |row| {
        let number = if is_text {
            let text = stated(row.text(0))?;
            spelling::read_double(text)
                .ok_or_else(|| fault(format!("{:?} is not a number", shortened(text))))?
        } else {
            row.double(0)
        };
        let letter = stated(row.text(1))?;
        let hemisphere = letter.parse().ok().and_then(Hemisphere::named);
        let hemisphere = hemisphere
            .ok_or_else(|| fault(format!("{:?} is not N, S, E or W", shortened(letter))))?;
        let minutes = number % 100.0;
        let degrees = hemisphere.signed((number - minutes) / 100.0 + minutes / 60.0);
        let degrees = degrees.filter(|_| minutes < 60.0);
        degrees.ok_or_else(|| {
            fault(format!(
                "{number:?} {letter} is not degrees and minutes, as in 4715.5 N"
            ))
        })
    }))
}
