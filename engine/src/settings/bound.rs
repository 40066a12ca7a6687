//! One end of the range that a feed reads: its `start` or `end`, or the target of a `seek`.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::values;
use crate::runtime::position::{Offsets, Partition};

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

    /// Reads a feed's `start`. That may also be DataForge's `deltas`, which means what the default does: to go on from
    /// the last run, or else from the earliest.
    pub fn deserialize_start<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Self>, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if value
            .as_str()
            .is_some_and(|text| text.trim().eq_ignore_ascii_case("deltas"))
        {
            return Ok(None);
        }
        value.try_into().map(Some).map_err(D::Error::custom)
    }

    fn from_json(text: &str) -> Result<Self, String> {
        const EXAMPLE: &str = r#"offsets are written as {"topic":{"0":23,"1":-2}}, where -2 is earliest and -1 latest"#;
        let topics: BTreeMap<String, BTreeMap<u16, i64>> =
            serde_json::from_str(text).map_err(|why| format!("{EXAMPLE}: {why}"))?;
        let mut offsets = Offsets::new();
        for (topic, partitions) in topics {
            for (index, offset) in partitions {
                if offset < Self::EARLIEST {
                    return Err(EXAMPLE.into());
                }
                offsets.insert(Partition::new(&*topic, index.into()), offset);
            }
        }
        Ok(Self::Offsets(offsets))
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
        const EXPECTED: &str = r#"expected earliest, latest, a time such as 2025-01-31T12:00:00Z, or {"topic":{"0":23}}"#;
        match &*text.trim().to_ascii_lowercase() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            json if json.starts_with('{') => Self::from_json(text),
            _ => Self::from_time(text.trim()).ok_or(EXPECTED.into()),
        }
    }
}

impl TryFrom<Value> for Bound {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if value.is_object() {
            return Self::from_json(&value.to_string());
        }
        values::scalar(value).unwrap_or_default().parse()
    }
}
