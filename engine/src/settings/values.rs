//! Lists, sizes and lengths of time, as users write them.

use std::str::FromStr;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A list of strings, or one.
pub fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let mut texts = Vec::new();
    for item in items(Value::deserialize(deserializer)?) {
        let Value::String(text) = item else {
            return Err(D::Error::custom("expected a string or a list of strings"));
        };
        texts.push(text);
    }
    Ok(texts)
}

pub(super) fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        single => vec![single],
    }
}

/// A list, or one string that commas or semicolons divide. What stands twice counts once.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let mut list = Vec::new();
    for text in one_or_more(deserializer)? {
        for item in text.split([',', ';']).map(str::trim) {
            if !item.is_empty() && !list.iter().any(|earlier| earlier == item) {
                list.push(item.to_owned());
            }
        }
    }
    Ok(list)
}

/// Text or a number, as text.
pub fn optional_scalar<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    match scalar(Value::deserialize(deserializer)?) {
        None => Err(D::Error::custom("expected text or a number")),
        text => Ok(text),
    }
}

/// Any single value as text.
pub fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A number of bytes, such as `256MiB`, `1G` or `65536`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a size such as 256MiB";
        let unit_start = text.find(char::is_alphabetic).unwrap_or(text.len());
        let (number, unit) = text.split_at(unit_start);
        let number: f64 = number.trim().parse().map_err(|_| EXPECTED)?;
        let factor = match &*unit.to_ascii_lowercase() {
            "" | "b" => 1.0,
            "k" | "ki" | "kib" => 1024.0,
            "m" | "mi" | "mib" => 1024.0 * 1024.0,
            "g" | "gi" | "gib" => 1024.0 * 1024.0 * 1024.0,
            "kb" => 1e3,
            "mb" => 1e6,
            "gb" => 1e9,
            _ => return Err(EXPECTED),
        };
        let bytes = number * factor;
        if !(1.0..1e15).contains(&bytes) {
            return Err(EXPECTED);
        }
        Ok(Self(bytes as usize))
    }
}

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        scalar(value).unwrap_or_default().parse()
    }
}

const DAY: Duration = Duration::from_secs(86_400);

/// A length of time, such as `500ms`, `30s` or `5m`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct TimeSpan(pub Duration);

impl TryFrom<Value> for TimeSpan {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let expected = "expected a duration of up to a week, such as \"500ms\", \"30s\" or \"5m\"";
        duration_up_to(7 * DAY, &value).map(Self).ok_or(expected)
    }
}

/// A length of time in the life of a track, such as `10m` or `30d`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Period(pub Duration);

impl TryFrom<Value> for Period {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let expected =
            "expected a duration of up to 36500d, such as \"30s\", \"10m\", \"2h\" or \"7d\"";
        duration_up_to(36_500 * DAY, &value)
            .map(Self)
            .ok_or(expected)
    }
}

impl Period {
    pub fn millis(self) -> i64 {
        self.0.as_millis() as i64
    }

    pub fn micros(self) -> i64 {
        self.0.as_micros() as i64
    }
}

fn duration_up_to(most: Duration, value: &Value) -> Option<Duration> {
    let span: jiff::Span = value.as_str()?.parse().ok()?;
    let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    let duration = Duration::try_from(signed.ok()?).ok()?;
    Some(duration).filter(|&duration| duration <= most)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_may_be_one_string_and_has_no_repeats() {
        assert_eq!(list(json!("a, b;a,")).unwrap(), ["a", "b"]);
        assert_eq!(list(json!(["a,b", "c"])).unwrap(), ["a", "b", "c"]);
        assert!(list(json!([1])).is_err());
    }

    #[test]
    fn sizes_and_spans_have_units_and_bounds() {
        assert_eq!("1.5 KiB".parse(), Ok(Size(1536)));
        assert_eq!("2MB".parse(), Ok(Size(2_000_000)));
        assert!("0".parse::<Size>().is_err());
        assert!("3 furlongs".parse::<Size>().is_err());

        assert_eq!(TimeSpan::try_from(json!("5m")).unwrap().0.as_secs(), 300);
        assert!(TimeSpan::try_from(json!("-1s")).is_err());
        assert!(TimeSpan::try_from(json!("200h")).is_err());
        assert_eq!(
            Period::try_from(json!("30d")).unwrap().millis(),
            2_592_000_000
        );
        assert!(Period::try_from(json!("1 month")).is_err());
    }
}
