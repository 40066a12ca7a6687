//! Whether a column holds times, and in which order of day and month.

use super::kinds::is_enough;
use crate::definition::{Field, Type};
use crate::settings::Settings;
use crate::value::locale::Locale;
use crate::value::number::Number;
use crate::value::time::TimeReader;

/// The pattern of a date in digits, with or without a time. Unless the year comes first, the day does.
pub(super) fn shape(value: &str) -> Option<String> {
    let runs: Vec<_> = value
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .take(16)
        .collect();
    let [
        first,
        mark @ (b"/" | b"." | b"-"),
        _,
        second_mark,
        third,
        time @ ..,
    ] = &runs[..]
    else {
        return None;
    };
    let date = match (first.len(), third.len()) {
        _ if mark != second_mark => return None,
        (4, 1 | 2) => ["yyyy", "MM", "dd"],
        (1 | 2, 4) => ["dd", "MM", "yyyy"],
        _ => return None,
    };
    let has_half = time.last().is_some_and(|last| {
        [b"AM", b"PM"]
            .iter()
            .any(|half| last.trim_ascii().eq_ignore_ascii_case(*half))
    });
    let mut pattern = date.join(str::from_utf8(mark).ok()?);
    let (steps, rest) = time.as_chunks::<2>();
    for ([mark, _], letters) in
        steps
            .iter()
            .zip([if has_half { "hh" } else { "HH" }, "mm", "ss", "SSS"])
    {
        pattern += str::from_utf8(mark)
            .ok()
            .filter(|mark| [" ", ", ", ":", ".", ","].contains(mark))?;
        pattern += letters;
    }
    match rest {
        [] => Some(pattern),
        [half] if has_half => Some(pattern + if half.len() == 2 { "a" } else { " a" }),
        _ => None,
    }
}

/// The type that a pattern, or none, gives the values, and how many of them it reads.
fn try_pattern(values: &[&str], pattern: Option<&String>, settings: &Settings) -> (usize, Type) {
    let field = Field {
        date_format: pattern.cloned(),
        ..Field::new("", Type::Timestamp)
    };
    let Ok(mut reader) = TimeReader::new(&field, "", settings) else {
        return (0, Type::String);
    };
    // Extra digits are for the user to decide on, and no reason to make text of a time.
    reader.truncate_nanos = true;
    let is_patternless = pattern
        .or(settings.format.date_format.as_ref())
        .is_none_or(|text| text.starts_with("epoch"));
    let is_count = |value: &str| is_patternless && f64::parse(value.as_bytes()).is_ok();
    let read: Vec<_> = values
        .iter()
        .filter(|value| !is_count(value) && reader.timestamp(value.as_bytes()).is_ok())
        .collect();
    let has_clock = field
        .date_format
        .as_ref()
        .or(settings.format.date_format.as_ref())
        .is_some_and(|text| text.contains(['H', 'h', 'k', 'K']));
    let are_dates = !has_clock
        && read
            .iter()
            .all(|value| !value.contains([':', '(']) && reader.date(value.as_bytes()).is_ok());
    (
        read.len(),
        if are_dates {
            Type::Date
        } else {
            Type::Timestamp
        },
    )
}

/// Gives the field a time type if its values have one.
pub(super) fn settle(
    field: &mut Field,
    values: &[&str],
    settings: &Settings,
    notes: &mut Vec<String>,
) -> bool {
    let mut shapes: Vec<_> = values
        .iter()
        .take(20)
        .filter_map(|value| shape(value))
        .collect();
    shapes.sort();
    shapes.dedup();
    // Dates with dots put the day first wherever they are in use.
    let swapped = shapes
        .iter()
        .filter(|shape| shape.starts_with("dd") && !shape.starts_with("dd."));
    let swapped: Vec<_> = swapped
        .map(|shape| format!("MM{}dd{}", &shape[2..3], &shape[5..]))
        .collect();
    let best = |patterns: Vec<Option<&String>>| {
        let tried = patterns
            .into_iter()
            .rev()
            .map(|pattern| (try_pattern(values, pattern, settings), pattern.cloned()));
        tried
            .max_by_key(|((count, _), _)| *count)
            .filter(|((count, _), _)| is_enough(*count, values.len()))
    };
    let stated = best(vec![None]).filter(|_| settings.format.date_format.is_some());
    let month_first = best([None].into_iter().chain(swapped.iter().map(Some)).collect());
    let day_first = best(shapes.iter().map(Some).collect());
    let locale = Locale::of(field, "", settings).ok().flatten();
    let chosen = match (month_first, day_first) {
        _ if stated.is_some() => stated,
        (Some(month), Some(day)) if month.0.0 != day.0.0 && !swapped.is_empty() => {
            Some(if month.0.0 > day.0.0 { month } else { day })
        }
        (Some(month), Some(day)) if !swapped.is_empty() => match locale {
            Some(locale) => Some(if locale.is_day_first { day } else { month }),
            None if swapped.iter().all(|shape| shape.ends_with('a')) => Some(month),
            None => {
                let mend = format!(
                    "set format.date_format to \"{}\" or \"{}\"",
                    shapes[0], swapped[0]
                );
                notes.push(format!(
                    "`{}` stays a string, as {:?} may have the day or the month first; {mend}",
                    field.name, values[0]
                ));
                None
            }
        },
        (month, day) => month.or(day),
    };
    chosen
        .map(|((_, kind), pattern)| (field.kind, field.date_format) = (kind, pattern))
        .is_some()
}
