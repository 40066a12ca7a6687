//! `start` and `end`.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use toml::Value;

use super::values;
use crate::runtime::position::{Offsets, Partition};

/// One end of the range that a feed reads.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Bound {
    Earliest,
    Latest,
    /// Unix milliseconds.
    Time(i64),
    /// Each is an offset, `LATEST` or `EARLIEST`.
    Offsets(Offsets),
}

impl Bound {
    pub const LATEST: i64 = -1;
    pub const EARLIEST: i64 = -2;

    fn from_json(text: &str) -> Result<Self, String> {
        let example = r#"offsets are written as {"topic":{"0":23,"1":-2}}, where -2 is earliest and -1 latest"#;
        let topics: BTreeMap<String, BTreeMap<u16, i64>> =
            serde_json::from_str(text).map_err(|why| format!("{example}: {why}"))?;
        let entries = topics.iter().flat_map(|(topic, offsets)| {
            offsets
                .iter()
                .map(move |(&index, &offset)| (Partition::new(&**topic, index.into()), offset))
        });
        let offsets: Offsets = entries.collect();
        offsets
            .values()
            .all(|&offset| offset >= Self::EARLIEST)
            .then_some(Self::Offsets(offsets))
            .ok_or(example.into())
    }

    /// A time with no offset is in UTC. Kafka counts whole milliseconds, so a finer one is rounded up.
    fn from_time(text: &str) -> Option<Self> {
        let micros = geosluice_parse::standard_time(text)?;
        Some(Self::Time((micros.max(0) + 999) / 1000))
    }
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = r#"expected earliest, latest, a time such as 2025-01-31T12:00:00Z, or {"topic":{"0":23}}"#;
        match &*text.trim().to_ascii_lowercase() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            json if json.starts_with('{') => Self::from_json(text),
            _ => Self::from_time(text.trim()).ok_or(expected.into()),
        }
    }
}

impl TryFrom<Value> for Bound {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Table(table) => {
                Self::from_json(&serde_json::to_string(&table).unwrap_or_default())
            }
            other => values::scalar(other).unwrap_or_default().parse(),
        }
    }
}
