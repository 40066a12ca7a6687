//! Finds out whether a column holds times, and by which pattern.
//!
//! Patterns are guessed from the first values, each with the day first and with the month first,
//! and are then tried on all values. If both orders fit and nothing else decides between them, the
//! column stays a string.

use super::month_names::{self, is_am_or_pm};
use super::share::is_nearly_all;
use crate::definition::{Field, Type};
use crate::settings::Settings;
use crate::value::locale::Locale;
use crate::value::number::Number;
use crate::value::time::TimeReader;

/// Whether a `date_format` is set to a pattern, and not to a unit such as `epoch_millis`.
pub(super) fn is_pattern(date_format: Option<&str>) -> bool {
    date_format.is_some_and(|text| !text.starts_with("epoch"))
}

/// If the values are times, sets the field's type and `date_format`, and returns true.
pub(super) fn try_time_type(
    field: &mut Field,
    values: &[&str],
    settings: &Settings,
    notes: &mut Vec<String>,
) -> bool {
    let Some(fit) = choose_format(field, values, settings, notes) else {
        return false;
    };
    field.kind = fit.kind;
    field.date_format = fit.pattern;
    true
}

fn choose_format(
    field: &Field,
    values: &[&str],
    settings: &Settings,
    notes: &mut Vec<String>,
) -> Option<FormatFit> {
    if settings.format.date_format.is_some()
        && let Some(fit) = best_fit([None], values, settings)
    {
        return Some(fit);
    }

    let guessed = guess_patterns(values);
    let swapped: Vec<_> = guessed
        .iter()
        .filter_map(|pattern| with_month_first(pattern))
        .collect();
    // The forms that need no pattern put the month first too.
    let month_first_patterns = [None].into_iter().chain(swapped.iter().map(Some));
    let month_first = best_fit(month_first_patterns, values, settings);
    let day_first = best_fit(guessed.iter().map(Some), values, settings);
    let (month_first, day_first) = match (month_first, day_first) {
        (Some(month_first), Some(day_first)) if !swapped.is_empty() => (month_first, day_first),
        (month_first, day_first) => return month_first.or(day_first),
    };

    let is_day_first = if day_first.read_count != month_first.read_count {
        day_first.read_count > month_first.read_count
    } else if let Ok(Some(locale)) = Locale::of(field, "", settings) {
        locale.is_day_first
    } else if swapped.iter().all(|pattern| pattern.ends_with('a')) {
        // AM and PM point to the American order.
        false
    } else {
        notes.push(format!(
            "`{}` stays a string, because {:?} may have the day or the month first; set \
             format.date_format to \"{}\" or \"{}\"",
            field.name, values[0], guessed[0], swapped[0]
        ));
        return None;
    };
    Some(if is_day_first { day_first } else { month_first })
}

/// How well one `date_format` reads a column.
struct FormatFit {
    /// `None` stands for the feed's `date_format`, or for the forms that need none.
    pattern: Option<String>,
    read_count: usize,
    /// A date or a timestamp.
    kind: Type,
}

/// The first of the patterns that read the most values, if that is nearly all of them.
fn best_fit<'a>(
    patterns: impl IntoIterator<Item = Option<&'a String>>,
    values: &[&str],
    settings: &Settings,
) -> Option<FormatFit> {
    let mut best: Option<FormatFit> = None;
    for pattern in patterns {
        let Some(fit) = try_pattern(pattern, values, settings) else {
            continue;
        };
        let best_count = best.as_ref().map_or(0, |best| best.read_count);
        if fit.read_count > best_count && is_nearly_all(fit.read_count, values.len()) {
            best = Some(fit);
        }
    }
    best
}

/// Returns `None` if the pattern is not valid.
fn try_pattern(
    pattern: Option<&String>,
    values: &[&str],
    settings: &Settings,
) -> Option<FormatFit> {
    let field = Field {
        date_format: pattern.cloned(),
        ..Field::new("", Type::Timestamp)
    };
    let mut reader = TimeReader::new(&field, "", settings).ok()?;
    // Extra digits are for the user to decide on, and no reason to make text of a time.
    reader.truncate_nanos = true;
    let date_format = pattern
        .or(settings.format.date_format.as_ref())
        .map(String::as_str);

    let mut times = Vec::new();
    for value in values {
        // A bare number could be a count since 1970, but is more likely just a number.
        let is_bare_number = !is_pattern(date_format) && f64::parse(value.as_bytes()).is_ok();
        if !is_bare_number && reader.timestamp(value.as_bytes()).is_ok() {
            times.push(value);
        }
    }
    let has_hour = date_format.is_some_and(|text| text.contains(['H', 'h', 'k', 'K']));
    // A midnight that is written with its time, or as .NET's `/Date(0)/`, is still a timestamp.
    let are_dates = !has_hour
        && times
            .iter()
            .all(|time| !time.contains([':', '(']) && reader.date(time.as_bytes()).is_ok());
    let kind = if are_dates {
        Type::Date
    } else {
        Type::Timestamp
    };
    Some(FormatFit {
        pattern: field.date_format,
        read_count: times.len(),
        kind,
    })
}

/// The different patterns of a column's first values.
fn guess_patterns(values: &[&str]) -> Vec<String> {
    let mut patterns: Vec<_> = values
        .iter()
        .take(20)
        .filter_map(|value| guess_pattern(value))
        .collect();
    patterns.sort();
    patterns.dedup();
    patterns
}

/// Turns a guess such as `dd/MM/yyyy` into `MM/dd/yyyy`.
fn with_month_first(pattern: &str) -> Option<String> {
    let (separator, rest) = pattern.strip_prefix("dd")?.split_once("MM")?;
    // Dates with dots put the day first wherever they are in use, and a name leaves no doubt.
    if separator == "." || rest.starts_with('M') {
        return None;
    }
    Some(format!("MM{separator}dd{rest}"))
}

/// The pattern of a date, with or without a time.
pub(super) fn guess_pattern(value: &str) -> Option<String> {
    guess_pattern_of_digits(value).or_else(|| month_names::guess_pattern(value))
}

/// The day is taken to come first, unless the year does.
fn guess_pattern_of_digits(value: &str) -> Option<String> {
    // Runs of digits take turns with the runs of other bytes that separate them.
    let runs: Vec<_> = value
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .take(16)
        .collect();
    let (date_runs, time_runs) = runs.split_first_chunk()?;
    Some(date_pattern(date_runs)? + &time_pattern(time_runs)?)
}

fn date_pattern(runs: &[&[u8]; 5]) -> Option<String> {
    let [first, separator, _, second_separator, last] = *runs;
    if !matches!(separator, b"/" | b"." | b"-") || separator != second_separator {
        return None;
    }
    let letters = match (first.len(), last.len()) {
        (4, 1 | 2) => ["yyyy", "MM", "dd"],
        (1 | 2, 4) => ["dd", "MM", "yyyy"],
        _ => return None,
    };
    Some(letters.join(str::from_utf8(separator).ok()?))
}

/// `runs` holds a separator and digits for each field of the time, and perhaps AM or PM at the end.
fn time_pattern(runs: &[&[u8]]) -> Option<String> {
    let (fields, suffix) = runs.as_chunks::<2>();
    let am_pm = match suffix {
        [] => "",
        [word] if !is_am_or_pm(str::from_utf8(word).ok()?.trim()) => return None,
        [word] if word.len() == "AM".len() => "a",
        _ => " a",
    };
    let hour = if am_pm.is_empty() { "HH" } else { "hh" };

    let mut pattern = String::new();
    for ([separator, _], letters) in fields.iter().zip([hour, "mm", "ss", "SSS"]) {
        let separator = str::from_utf8(separator).ok()?;
        if ![" ", ", ", ":", ".", ","].contains(&separator) {
            return None;
        }
        pattern += separator;
        pattern += letters;
    }
    Some(pattern + am_pm)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_guessed_from_the_separators_and_the_place_of_the_year() {
        assert_eq!(guess_pattern("2024/3/5").unwrap(), "yyyy/MM/dd");
        assert_eq!(guess_pattern("5.3.2024 9:30").unwrap(), "dd.MM.yyyy HH:mm");
        assert_eq!(
            guess_pattern("3/5/2024 9:30 pm").unwrap(),
            "dd/MM/yyyy hh:mm a"
        );
        assert_eq!(guess_pattern("5/3-2024"), None);
        assert_eq!(guess_pattern("5/3/24"), None);
    }

    #[test]
    fn a_date_with_dots_never_has_the_month_first() {
        assert_eq!(with_month_first("dd/MM/yyyy").unwrap(), "MM/dd/yyyy");
        assert_eq!(with_month_first("dd.MM.yyyy"), None);
    }
}
