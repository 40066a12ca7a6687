//! Values that several tables of the feed file share.

use std::str::FromStr;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::Secret;

/// A list of strings, or one.
pub fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let items = items(Value::deserialize(deserializer)?);
    let texts: Option<_> = items
        .iter()
        .map(|item| item.as_str().map(str::to_owned))
        .collect();
    texts.ok_or_else(|| D::Error::custom("expected a string or a list of strings"))
}

/// A list of secrets, or one.
pub fn secrets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Secret>, D::Error> {
    items(Value::deserialize(deserializer)?)
        .into_iter()
        .map(|item| item.try_into().map_err(D::Error::custom))
        .collect()
}

fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value {
        items
    } else {
        vec![value]
    }
}

/// A list, or one string that commas or semicolons divide.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let mut list = Vec::new();
    for part in one_or_more(deserializer)?
        .iter()
        .flat_map(|text| text.split([',', ';']))
        .map(str::trim)
    {
        if !part.is_empty() && !list.iter().any(|earlier| earlier == part) {
            list.push(part.to_owned());
        }
    }
    Ok(list)
}

/// Any single value as text.
pub fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}

/// A number of bytes, such as `256MiB`, `1G` or `65536`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let factor = match &*unit.to_ascii_lowercase() {
            "" | "b" => 1.0,
            "k" | "ki" | "kib" => 1024.0,
            "m" | "mi" | "mib" => 1024.0 * 1024.0,
            "g" | "gi" | "gib" => 1024.0 * 1024.0 * 1024.0,
            "kb" => 1e3,
            "mb" => 1e6,
            "gb" => 1e9,
            _ => f64::NAN,
        };
        let bytes = number
            .trim()
            .parse::<f64>()
            .map(|number| number * factor)
            .ok()
            .filter(|bytes| (1.0..1e15).contains(bytes));
        bytes
            .map(|bytes| Self(bytes as usize))
            .ok_or("expected a size such as 256MiB")
    }
}

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        scalar(value).unwrap_or_default().parse()
    }
}

/// A length of time, such as `500ms`, `30s` or `5m`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(pub Duration);

impl TryFrom<Value> for Span {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        const WEEK: Duration = Duration::from_secs(7 * 86_400);
        let span = value
            .as_str()
            .and_then(|text| text.parse::<jiff::SignedDuration>().ok());
        let span = span
            .and_then(|span| span.try_into().ok())
            .filter(|span| *span <= WEEK);
        span.map(Self)
            .ok_or("expected a length of time up to a week, such as \"500ms\", \"30s\" or \"5m\"")
    }
}
