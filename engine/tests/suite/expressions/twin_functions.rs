//! What the twin's operators, casts and functions give for operands that are not null.

use std::cmp::Ordering;

use jiff::civil::{DateTime, datetime};
use jiff::{SignedDuration, Span, ToSpan};

use super::tree::Value::{self, *};
use super::tree::decimal_text;
use super::twin::{Fault, Outcome};

pub const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
/// No test allows a value this long, so the twin need not make it.
const PADDED_LEN_MAX: i64 = 2000;

pub fn apply(form: &str, values: &[Value]) -> Outcome {
    if let Some((_, to)) = form.split_once("CAST({} AS ") {
        return cast(&values[0], &to[..to.len() - 1]);
    }
    let holds = |test: fn(Ordering) -> bool| Ok(Boolean(test(compare(&values[0], &values[1]))));
    match (form, values) {
        ("{} = {}", _) => holds(Ordering::is_eq),
        ("{} <> {}", _) => holds(Ordering::is_ne),
        ("{} < {}", _) => holds(Ordering::is_lt),
        ("{} <= {}", _) => holds(Ordering::is_le),
        ("{} > {}", _) => holds(Ordering::is_gt),
        ("{} >= {}", _) => holds(Ordering::is_ge),
        ("NOT {}", [Boolean(value)]) => Ok(Boolean(!value)),
        ("{} || {}" | "{} || {} || {}" | "concat", _) => {
            Ok(Text(values.iter().map(text).collect()))
        }
        ("timestamp_seconds", [Long(count)]) => moved(EPOCH, Span::new().try_seconds(*count)),
        ("timestamp_millis", [Long(count)]) => moved(EPOCH, Span::new().try_milliseconds(*count)),
        (_, [Text(first), rest @ ..]) => of_text(form, first, rest),
        (_, [Timestamp(_) | Date(_), ..]) => of_time(form, &values[0], &values[1..]),
        (_, [Array(_) | Map(_) | Struct(_), ..]) => of_nested(form, values),
        (_, [number]) => of_one_number(form, number),
        (_, [one, other]) => of_two_numbers(form, one, other),
        _ => unreachable!("{form} of {values:?}"),
    }
}

pub fn compare(one: &Value, other: &Value) -> Ordering {
    match (one, other) {
        (Boolean(one), Boolean(other)) => one.cmp(other),
        (Text(one), Text(other)) => one.cmp(other),
        (Timestamp(_) | Date(_), _) => time(one).cmp(&time(other)),
        (Double(_), _) | (_, Double(_)) => double(one).partial_cmp(&double(other)).unwrap(),
        _ => whole_and_fraction(one).cmp(&whole_and_fraction(other)),
    }
}

fn whole_and_fraction(value: &Value) -> (i128, i128) {
    let (digits, scale) = exact(value);
    let one = 10i128.pow(scale);
    (digits / one, digits % one * 10i128.pow(4 - scale))
}

fn exact(value: &Value) -> (i128, u32) {
    match value {
        Long(value) => ((*value).into(), 0),
        Decimal(digits, scale) => (*digits, *scale),
        _ => unreachable!("{value:?} is not exact"),
    }
}

fn double(value: &Value) -> f64 {
    match value {
        Double(value) => *value,
        _ => text(value).parse().unwrap(),
    }
}

fn time(value: &Value) -> DateTime {
    match value {
        Timestamp(time) => *time,
        Date(date) => (*date).into(),
        _ => unreachable!("{value:?} is no time"),
    }
}

pub fn micros(time: DateTime) -> i64 {
    time.duration_since(EPOCH).as_micros() as i64
}

pub fn text(value: &Value) -> String {
    match value {
        Boolean(value) => value.to_string(),
        Long(value) => value.to_string(),
        Double(value) if *value == 0.0 || (0.001..1e7).contains(&value.abs()) => {
            format!("{value:?}")
        }
        Double(value) if format!("{value:E}").contains('.') => format!("{value:E}"),
        Double(value) => format!("{value:.1E}"),
        Decimal(digits, scale) => decimal_text(*digits, *scale),
        Text(text) => text.clone(),
        Timestamp(time) => time.to_string().replace('T', " "),
        Date(date) => date.to_string(),
        _ => unreachable!("{value:?} has no text"),
    }
}

fn finite(value: f64) -> Outcome {
    if value.is_finite() {
        Ok(Double(value))
    } else {
        Err(Fault)
    }
}

fn long(value: i128) -> Outcome {
    value.try_into().map(Long).or(Err(Fault))
}

fn decimal(digits: Option<i128>, precision: u32, scale: u32) -> Outcome {
    let digits = digits.filter(|digits| digits.unsigned_abs() < 10u128.pow(precision));
    Ok(Decimal(digits.ok_or(Fault)?, scale))
}

/// The digits of a number as it is written, up to so many places. A half is rounded away from zero.
fn rounded_digits(number: &Value, places: usize) -> Option<i128> {
    let written = match number {
        Double(value) => value.to_string(),
        _ => text(number),
    };
    let (whole, fraction) = written.split_once('.').unwrap_or((&written, ""));
    let fraction = format!("{fraction}00000");
    let kept: i128 = format!("{whole}{}", &fraction[..places]).parse().ok()?;
    let away = if written.starts_with('-') { -1 } else { 1 };
    Some(if &fraction[places..] >= "5" {
        kept + away
    } else {
        kept
    })
}

fn cast(value: &Value, to: &str) -> Outcome {
    match (value, to) {
        (_, "string") => Ok(Text(text(value))),
        (_, "int") => match cast(value, "long")? {
            Long(value) if i32::try_from(value).is_ok() => Ok(Long(value)),
            _ => Err(Fault),
        },
        (Text(text), _) => read(&text.trim().to_lowercase(), to).ok_or(Fault),
        (Boolean(value), "long") => Ok(Long((*value).into())),
        (Timestamp(time), "long") => Ok(Long(micros(*time).div_euclid(1_000_000))),
        // The largest long is rounded up as a double, and Spark takes it back.
        (Double(value), "long") if *value == i64::MAX as f64 => Ok(Long(i64::MAX)),
        (Double(value), "long") => long(*value as i128),
        (_, "long") => long(whole_and_fraction(value).0),
        (_, "double") => Ok(Double(double(value))),
        (_, "decimal(12,2)") => decimal(rounded_digits(value, 2), 12, 2),
        (_, "timestamp") => Ok(Timestamp(time(value))),
        _ => Ok(Date(time(value).date())),
    }
}

fn read(text: &str, to: &str) -> Option<Value> {
    match (to, text) {
        ("boolean", "true" | "t" | "yes" | "y" | "1") => Some(Boolean(true)),
        ("boolean", "false" | "f" | "no" | "n" | "0") => Some(Boolean(false)),
        ("long", _) => text.parse().ok().map(Long),
        ("double", _) => finite(text.strip_suffix(['d', 'f']).unwrap_or(text).parse().ok()?).ok(),
        ("timestamp", _) => text.parse().ok().map(Timestamp),
        ("date", _) => text.parse().ok().map(Date),
        _ => None,
    }
}

fn of_one_number(form: &str, number: &Value) -> Outcome {
    let x = double(number);
    match (form, number) {
        ("- {}", _) => of_two_numbers("{} * {}", number, &Long(-1)),
        ("~ {}", Long(value)) => Ok(Long(!value)),
        ("abs", _) if x.is_sign_negative() => of_one_number("- {}", number),
        ("abs", _) => Ok(number.clone()),
        ("floor", _) => cast(&Double(x.floor()), "long"),
        ("ceil", _) => cast(&Double(x.ceil()), "long"),
        ("round", _) => finite(x.round() + 0.0),
        ("round({}, 2)", Decimal(..)) => decimal(rounded_digits(number, 2), 38, 2),
        ("round({}, 2)", _) => {
            let digits = rounded_digits(number, 2);
            finite(digits.map_or(x, |digits| double(&Decimal(digits, 2))))
        }
        ("ln", _) if x <= 0.0 => Ok(Null),
        ("ln", _) => finite(x.ln()),
        ("sqrt", _) => finite(x.sqrt()),
        ("exp", _) => finite(x.exp()),
        ("sin", _) => finite(x.sin()),
        ("cos", _) => finite(x.cos()),
        ("asin", _) => finite(x.asin()),
        ("radians", _) => finite(x.to_radians()),
        ("degrees", _) => finite(x.to_degrees()),
        _ => unreachable!("{form} of {number:?}"),
    }
}

fn of_two_numbers(form: &str, one: &Value, other: &Value) -> Outcome {
    match (one, other) {
        (Double(_), _) | (_, Double(_)) => of_doubles(form, double(one), double(other)),
        _ if form == "{} / {}" => of_doubles(form, double(one), double(other)),
        (Long(one), Long(other)) => of_longs(form, (*one).into(), (*other).into()),
        _ => {
            let (a, a_scale) = exact(one);
            let (b, b_scale) = exact(other);
            if form == "{} * {}" {
                return decimal(a.checked_mul(b), 38, a_scale + b_scale);
            }
            let b = b * 10i128.pow(a_scale - b_scale);
            let digits = match form {
                "{} + {}" => a.checked_add(b),
                "{} - {}" => a.checked_sub(b),
                _ => a.checked_rem(b),
            };
            decimal(digits, 38, a_scale)
        }
    }
}

fn of_longs(form: &str, a: i128, b: i128) -> Outcome {
    long(match form {
        "{} + {}" => a + b,
        "{} - {}" => a - b,
        "{} * {}" => a * b,
        "{} & {}" => a & b,
        "{} | {}" => a | b,
        "{} ^ {}" => a ^ b,
        "shiftleft" => ((a << (b & 63)) as i64).into(),
        "shiftright" => a >> (b & 63),
        _ if b == 0 => return Err(Fault),
        "{} DIV {}" => a / b,
        "pmod" if a % b + b < i64::MIN.into() => return Err(Fault),
        "pmod" if a % b < 0 => (a % b + b) % b,
        _ => a % b,
    })
}

fn of_doubles(form: &str, a: f64, b: f64) -> Outcome {
    finite(match form {
        "{} + {}" => a + b,
        "{} - {}" => a - b,
        "{} * {}" => a * b,
        "{} / {}" => a / b,
        "{} % {}" => a % b,
        "pow" => a.powf(b),
        // Spark knows no negative zero here.
        _ => (a + 0.0).atan2(b + 0.0),
    })
}

fn of_text(form: &str, s: &str, rest: &[Value]) -> Outcome {
    let len = s.chars().count() as i64;
    let between = |start: i64, end: i64| -> String {
        let places = (0..).zip(s.chars());
        places
            .filter(|(place, _)| (start..end).contains(place))
            .map(|(_, c)| c)
            .collect()
    };
    let start_of = |position: i64| match position {
        0 => 0,
        1.. => position - 1,
        _ => len + position,
    };
    Ok(match (form, rest) {
        ("length", _) => Long(len),
        ("upper", _) => Text(s.to_uppercase()),
        ("lower", _) => Text(s.to_lowercase()),
        ("trim", _) => Text(s.trim().into()),
        ("ltrim", _) => Text(s.trim_start().into()),
        ("rtrim", _) => Text(s.trim_end().into()),
        ("left", [Long(count)]) => Text(between(0, *count)),
        ("right", [Long(count)]) => Text(between(len - count.max(&0), len)),
        ("substring", [Long(position)]) => Text(between(start_of(*position), len)),
        ("substring", [Long(position), Long(count)]) => {
            let start = start_of(*position);
            Text(between(start, start.saturating_add(*count)))
        }
        ("lpad" | "rpad", [Long(wanted), Text(filler)]) => {
            let missing = (*wanted).clamp(len, PADDED_LEN_MAX.max(len)) - len;
            let padding: String = filler.chars().cycle().take(missing as usize).collect();
            let kept = between(0, *wanted);
            Text(if form == "lpad" {
                padding + &kept
            } else {
                kept + &padding
            })
        }
        ("startswith", [Text(part)]) => Boolean(s.starts_with(part)),
        ("endswith", [Text(part)]) => Boolean(s.ends_with(part)),
        ("contains", [Text(part)]) => Boolean(s.contains(part)),
        ("instr", [Text(part)]) => Long(
            s.find(part)
                .map_or(0, |at| s[..at].chars().count() as i64 + 1),
        ),
        ("replace", [Text(old), _]) if old.is_empty() => Text(s.into()),
        ("replace", [Text(old), Text(new)]) => Text(s.replace(old, new)),
        ("split({}, ',')", _) => Array(split(s, ",")),
        ("split_part", [_, Long(0)]) => return Err(Fault),
        ("split_part", [Text(separator), Long(number)]) => {
            from_one(&split(s, separator), *number).unwrap_or(Text(String::new()))
        }
        ("{} LIKE {}", [Text(pattern)]) => Boolean(is_like(s, pattern)),
        ("{} ILIKE {}", [Text(pattern)]) => {
            Boolean(is_like(&s.to_lowercase(), &pattern.to_lowercase()))
        }
        ("{} RLIKE '[0-9]'", _) => Boolean(s.chars().any(|c| c.is_ascii_digit())),
        ("regexp_extract({}, '([0-9]+)')", _) => {
            let from_digit = s.chars().skip_while(|c| !c.is_ascii_digit());
            Text(from_digit.take_while(char::is_ascii_digit).collect())
        }
        ("regexp_replace({}, '[a-c]', '<$0>')", _) => Text(
            s.replace('a', "<a>")
                .replace('b', "<b>")
                .replace('c', "<c>"),
        ),
        _ => unreachable!("{form} of text and {rest:?}"),
    })
}

fn split(text: &str, separator: &str) -> Vec<Value> {
    if separator.is_empty() {
        return vec![Text(text.into())];
    }
    text.split(separator)
        .map(|part| Text(part.into()))
        .collect()
}

fn is_like(text: &str, pattern: &str) -> bool {
    let mut text_after = text.chars();
    let mut pattern_after = pattern.chars();
    match (text_after.next(), pattern_after.next()) {
        (first, Some('%')) => {
            is_like(text, pattern_after.as_str())
                || first.is_some() && is_like(text_after.as_str(), pattern)
        }
        (Some(first), Some(wanted)) if wanted == '_' || wanted == first => {
            is_like(text_after.as_str(), pattern_after.as_str())
        }
        firsts => firsts == (None, None),
    }
}

fn from_zero(items: &[Value], index: i64) -> Outcome {
    let index = usize::try_from(index).or(Err(Fault))?;
    items.get(index).cloned().ok_or(Fault)
}

/// A negative number counts from the end.
fn from_one(items: &[Value], number: i64) -> Outcome {
    from_zero(
        items,
        if number < 0 {
            items.len() as i64 + number
        } else {
            number - 1
        },
    )
}

fn of_nested(form: &str, values: &[Value]) -> Outcome {
    Ok(match (form, values) {
        ("{}.id", [Struct(members)]) => members[0].clone(),
        ("{}.name", [Struct(members)]) => members[1].clone(),
        ("size", [Map(entries)]) => Long(entries.len() as i64),
        ("size", [Array(items)]) => Long(items.len() as i64),
        (_, [Map(entries), Text(wanted)]) => {
            let entry = entries.iter().find(|(key, _)| key == wanted);
            entry.map_or(Null, |(_, value)| value.clone())
        }
        ("{}[{}]", [Array(items), Long(index)]) => from_zero(items, *index)?,
        ("array_contains", [Array(items), wanted]) if items.contains(wanted) => Boolean(true),
        ("array_contains", [Array(items), _]) if items.contains(&Null) => Null,
        ("array_contains", _) => Boolean(false),
        ("array_join", [Array(items), Text(separator)]) => {
            let present = items.iter().filter(|item| **item != Null);
            Text(present.map(text).collect::<Vec<_>>().join(separator))
        }
        (_, [Array(items), Long(number)]) => from_one(items, *number)?,
        _ => unreachable!("{form} of {values:?}"),
    })
}

/// A time outside the years 1 to 9999 is a fault.
fn moved(time: DateTime, span: Result<Span, jiff::Error>) -> Outcome {
    let moved = span.and_then(|span| time.checked_add(span)).ok();
    moved
        .filter(|time| time.year() >= 1)
        .map(Timestamp)
        .ok_or(Fault)
}

fn of_time(form: &str, value: &Value, rest: &[Value]) -> Outcome {
    let t = time(value);
    let plus = |span| match value {
        Date(_) => cast(&moved(t, span)?, "date"),
        _ => moved(t, span),
    };
    let weekday = t.weekday();
    Ok(match (form, rest) {
        ("{} + {}", [Long(days)]) => plus(Span::new().try_days(*days))?,
        ("{} - {}", [Long(days)]) => plus(Span::new().try_days(days.saturating_neg()))?,
        ("{} + INTERVAL 90 MINUTES", _) => plus(Ok(90.minutes()))?,
        ("{} - INTERVAL 1 DAY", _) => plus(Ok(-1.day()))?,
        ("{} + INTERVAL 1 MONTH", _) => plus(Ok(1.month()))?,
        ("from_utc_timestamp({}, '-03:30')", _) => moved(t, Ok(-210.minutes()))?,
        ("to_utc_timestamp({}, '-03:30')", _) => moved(t, Ok(210.minutes()))?,
        ("date_trunc('month', {})", _) => Timestamp(t.first_of_month().start_of_day()),
        ("date_trunc('week', {})", _) => {
            Timestamp(t.start_of_day() - weekday.to_monday_zero_offset().days())
        }
        ("date_trunc('hour', {})", _) => {
            Timestamp(t.start_of_day() + SignedDuration::from_hours(t.hour().into()))
        }
        ("datediff", [Date(start)]) => Long((t.date() - *start).get_days().into()),
        ("year", _) => Long(t.year().into()),
        ("month", _) => Long(t.month().into()),
        ("day", _) => Long(t.day().into()),
        ("hour", _) => Long(t.hour().into()),
        ("minute", _) => Long(t.minute().into()),
        ("second", _) => Long(t.second().into()),
        ("dayofweek", _) => Long(weekday.to_sunday_one_offset().into()),
        ("unix_seconds", _) => Long(micros(t).div_euclid(1_000_000)),
        ("unix_millis", _) => Long(micros(t).div_euclid(1000)),
        _ => unreachable!("{form} of a time and {rest:?}"),
    })
}
