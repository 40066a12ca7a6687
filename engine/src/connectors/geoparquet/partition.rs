//! Divides rows among folders by their time, with the names that Hive gave them and that readers know.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{Array, TimestampMicrosecondArray};
use arrow_schema::Schema;
use geosluice_parse::{Tag, civil, schema};
use serde::Deserialize;

use crate::encode::scalar;

const HOUR: i64 = civil::DAY / 24;
/// Readers take a folder with this value for a null.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartitionBy {
    Day,
    Hour,
}

/// A column of times or dates, in microseconds since the Unix epoch.
pub fn times_of(column: &dyn Array) -> TimestampMicrosecondArray {
    match column.as_primitive_opt::<Date32Type>() {
        Some(days) => days.unary(|day| i64::from(day).saturating_mul(civil::DAY)),
        None => column.as_primitive::<TimestampMicrosecondType>().clone(),
    }
}

impl PartitionBy {
    /// The columns that readers make of the folders' names.
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Day => &["date"],
            Self::Hour => &["date", "hour"],
        }
    }

    pub fn check(self, events: &Schema) -> Result<(), String> {
        if schema::tagged(events, Tag::TimeStart).is_none() {
            return Err("this needs a field with the tag time_start. Tag one in the definition, and keep it in any select".into());
        }
        for field in events.fields() {
            let name = field.name();
            if self.keys().iter().any(|key| key.eq_ignore_ascii_case(name)) {
                return Err(format!(
                    "readers would replace the field `{name}` with the value in its folder's name; rename it with select"
                ));
            }
        }
        Ok(())
    }

    /// The rows of each folder, in their order. A folder's name ends in a slash.
    pub fn divide(self, times: &TimestampMicrosecondArray) -> Vec<(String, Vec<u32>)> {
        let period_of = |time: i64| match self {
            Self::Day => time.div_euclid(civil::DAY) * civil::DAY,
            Self::Hour => time.div_euclid(HOUR) * HOUR,
        };
        let mut periods = BTreeMap::<_, Vec<u32>>::new();
        for (row, time) in (0..).zip(times) {
            periods.entry(time.map(period_of)).or_default().push(row);
        }
        let named = periods
            .into_iter()
            .map(|(start, rows)| (self.folder(start), rows));
        named.collect()
    }

    fn folder(self, start: Option<i64>) -> String {
        let Some(start) = start else {
            return self
                .keys()
                .iter()
                .map(|key| format!("{key}={NULL_VALUE}/"))
                .collect();
        };
        let mut date = Vec::new();
        scalar::date(start.div_euclid(civil::DAY), &mut date);
        let date = String::from_utf8_lossy(&date);
        match self {
            Self::Day => format!("date={date}/"),
            Self::Hour => format!(
                "date={date}/hour={:02}/",
                start.rem_euclid(civil::DAY) / HOUR
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_before_1970_is_in_the_hour_that_it_falls_in() {
        let times = TimestampMicrosecondArray::from(vec![Some(0), Some(-1), None, Some(HOUR - 1)]);
        let no_time = format!("date={NULL_VALUE}/hour={NULL_VALUE}/");
        let expected = [
            (no_time, vec![2]),
            ("date=1969-12-31/hour=23/".into(), vec![1]),
            ("date=1970-01-01/hour=00/".into(), vec![0, 3]),
        ];
        assert_eq!(PartitionBy::Hour.divide(&times), expected);
    }
}
