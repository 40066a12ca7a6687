//! Guesses the pattern of a date whose month is an English name, such as `15 Mar 2024 10:00:00`.

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// No such date is longer.
const BYTES_MAX: usize = 60;

pub(super) fn guess_pattern(value: &str) -> Option<String> {
    if value.len() > BYTES_MAX || !value.is_ascii() {
        return None;
    }
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let runs = value
        .as_bytes()
        .chunk_by(|one, other| class(one) == class(other));
    let runs: Vec<_> = runs.map(String::from_utf8_lossy).collect();
    let has_am_pm = runs.iter().any(|run| is_am_or_pm(run));
    let mut time_letters = [if has_am_pm { "hh" } else { "HH" }, "mm", "ss"].into_iter();

    let mut pattern = String::new();
    for (index, run) in runs.iter().enumerate() {
        let next = runs.get(index + 1).map_or("", |next| next);
        let has_time = pattern.contains("mm");
        let has_date = pattern.contains('d') && pattern.contains('y');
        pattern += match run.as_bytes()[0] {
            b'0'..=b'9' if pattern.ends_with("ss.") => "SSS",
            b'0'..=b'9' if pattern.ends_with(':') => time_letters.next()?,
            b'0'..=b'9' if next == ":" && run.len() <= 2 => time_letters.next()?,
            b'0'..=b'9' if run.len() == 4 => "yyyy",
            b'0'..=b'9' if run.len() <= 2 && !pattern.contains('d') => "dd",
            b'0'..=b'9' if run.len() == 2 => "yy",
            _ if is_name(run, &MONTHS) => "MMM",
            _ if is_name(run, &WEEKDAYS) => "EEE",
            _ if is_am_or_pm(run) => "a",
            _ if has_time && matches!(&**run, "GMT" | "UTC") && next.is_empty() => "z",
            // An offset is the last thing in a time.
            _ if has_time
                && run.trim_start().starts_with(['+', '-'])
                && index + 2 >= runs.len() =>
            {
                pattern += if run.starts_with(' ') { " Z" } else { "Z" };
                break;
            }
            // Apache's logs have a colon between the date and the time, which is no part of that.
            b':' if has_date && !pattern.contains(['H', 'h']) => "':'",
            _ if run.bytes().all(|byte| b" ,-/.:".contains(&byte)) => run,
            _ => return None,
        };
    }
    let has_once = |letters| pattern.matches(letters).count() == 1;
    let has_year = has_once("yyyy") || has_once("yy");
    (has_once("MMM") && has_once("dd") && has_year).then_some(pattern)
}

/// Whether the word is one of the names, or its first three letters.
fn is_name(word: &str, names: &[&str]) -> bool {
    let is_word =
        |name: &&str| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3]);
    names.iter().any(is_word)
}

pub(super) fn is_am_or_pm(word: &str) -> bool {
    word.eq_ignore_ascii_case("AM") || word.eq_ignore_ascii_case("PM")
}
