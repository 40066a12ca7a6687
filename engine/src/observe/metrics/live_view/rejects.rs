//! Keeps the latest rejects of each cause, so that a flood of one cause hides no other.

use std::collections::VecDeque;
use std::ops::Range;

use geosluice_parse::Cause;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::runtime::rejects::RejectRecord;

const REJECTS_OF_A_CAUSE: usize = 10;
/// Of a longer record, the part around its bad value is kept.
const RAW_BYTES_MAX: usize = 1000;

#[derive(Default)]
pub struct LatestRejects {
    by_cause: [VecDeque<KeptReject>; Cause::ALL.len()],
    count: u64,
}

#[derive(Clone)]
pub struct KeptReject {
    record: RejectRecord,
    number: u64,
    rejected_at: Timestamp,
    /// What is left out of the record.
    bytes_before: usize,
    bytes_after: usize,
}

impl LatestRejects {
    pub fn push(&mut self, record: RejectRecord, cause: Cause) {
        self.count += 1;
        let mut kept = KeptReject {
            record,
            number: self.count,
            rejected_at: Timestamp::now(),
            bytes_before: 0,
            bytes_after: 0,
        };
        kept.shorten();
        let latest = &mut self.by_cause[cause as usize];
        latest.truncate(REJECTS_OF_A_CAUSE - 1);
        latest.push_front(kept);
    }

    pub fn newest_first(&self) -> Vec<KeptReject> {
        let mut all: Vec<_> = self.by_cause.iter().flatten().cloned().collect();
        all.sort_by_key(|kept| std::cmp::Reverse(kept.number));
        all
    }
}

impl KeptReject {
    fn shorten(&mut self) {
        let record = &mut self.record;
        record.key = None;
        record.key_base64 = None;
        record.headers = Vec::new();
        record.header_row = None;
        record.header_row_base64 = None;
        if let Some(raw) = record.raw.take_if(|raw| raw.len() > RAW_BYTES_MAX) {
            let spot = find_bad_value(&raw, &record.reason, record.field.as_deref());
            let start = spot.map_or(0, |spot| spot.start.saturating_sub(RAW_BYTES_MAX / 2));
            let start = boundary_before(&raw, start.min(raw.len() - RAW_BYTES_MAX));
            let end = boundary_before(&raw, start + RAW_BYTES_MAX);
            self.bytes_before = start;
            self.bytes_after = raw.len() - end;
            record.raw = Some(raw[start..end].to_owned());
        }
        if let Some(raw) = record.raw_base64.take_if(|raw| raw.len() > RAW_BYTES_MAX) {
            self.bytes_after = raw[RAW_BYTES_MAX..].trim_end_matches('=').len() * 3 / 4;
            record.raw_base64 = Some(raw[..RAW_BYTES_MAX].to_owned());
        }
    }

    pub fn to_json(&self) -> Value {
        let mut shown = self.record.cut_to(RAW_BYTES_MAX);
        if self.bytes_before + self.bytes_after == 0 {
            shown.extent.clone_from(&self.record.extent);
        }
        let mut object = json!(shown);
        object["rejected_at"] = self.rejected_at.as_millisecond().into();
        object["bytes_before"] = self.bytes_before.into();
        object["bytes_after"] = self.bytes_after.into();
        if let Some(raw) = &shown.raw
            && let Some(spot) = find_bad_value(raw, &self.record.reason, shown.field.as_deref())
        {
            object["raw_parts"] = json!([&raw[..spot.start], &raw[spot.clone()], &raw[spot.end..]]);
        }
        object
    }
}

fn boundary_before(text: &str, at: usize) -> usize {
    (0..=at).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// Where the value stands that the reason quotes, or else the name of the field. If either stands in several places,
/// the value is the one right after the name; otherwise nothing is marked, since a wrong mark would mislead.
fn find_bad_value(raw: &str, reason: &str, field: Option<&str>) -> Option<Range<usize>> {
    let name = field.and_then(|field| field.rsplit('.').next());
    let name_spot = name.and_then(|name| only(spots(raw, &format!("\"{name}\""))));
    let value = named_value(reason);
    if value.is_empty() {
        return name_spot;
    }
    let Some(name_spot) = name_spot else {
        return only(spots(raw, value));
    };
    let after_name = spots(raw, value).find(|spot| spot.start >= name_spot.end);
    after_name.or(Some(name_spot))
}

/// The start of the value that a reason names: in quotes, or as the number of a coordinate that is out of range.
fn named_value(reason: &str) -> &str {
    if let Some(quoted) = reason.split('"').nth(1) {
        // The reason has escapes where the value has quotes or control characters.
        return quoted.split('\\').next().unwrap_or_default();
    }
    let (_, rest) = reason
        .split_once("latitude ")
        .or(reason.split_once("longitude "))
        .unwrap_or_default();
    let number = rest.split(' ').next().unwrap_or_default();
    number.strip_suffix(".0").unwrap_or(number)
}

/// The places where `word` stands and does not continue another word.
fn spots<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let starts = text.match_indices(word).map(|(start, _)| start);
    starts
        .filter(|&start| !text[..start].ends_with(char::is_alphanumeric))
        .map(|start| start..start + word.len())
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reject(raw: &str, field: &str, reason: &str) -> RejectRecord {
        RejectRecord {
            raw: Some(raw.into()),
            field: Some(field.into()),
            reason: reason.into(),
            ..RejectRecord::default()
        }
    }

    fn shown(record: RejectRecord) -> Value {
        let mut latest = LatestRejects::default();
        latest.push(record, Cause::Value);
        latest.newest_first()[0].to_json()
    }

    #[test]
    fn a_long_record_is_cut_around_its_bad_value() {
        let raw = format!("{0},east,{0}", "é".repeat(5000));
        let shown = shown(reject(&raw, "x", "\"east\" is not a number"));
        assert_eq!(shown["raw_parts"][1], "east");
        let cut = shown["bytes_before"].as_u64().unwrap() + shown["bytes_after"].as_u64().unwrap();
        assert_eq!(
            cut as usize + shown["raw"].as_str().unwrap().len(),
            raw.len()
        );
    }

    #[test]
    fn a_value_that_stands_twice_is_marked_only_beside_its_name() {
        let reason = "\"n/a\" is not a number";
        assert!(shown(reject("n/a,n/a", "x", reason))["raw_parts"].is_null());
        let parts = &shown(reject(r#"{"a":"n/a","x":"n/a"}"#, "x", reason))["raw_parts"];
        assert_eq!(*parts, json!([r#"{"a":"n/a","x":""#, "n/a", r#""}"#]));
    }

    #[test]
    fn a_coordinate_out_of_range_is_marked() {
        let reason = "the latitude 91.0 is outside -90 to 90";
        let parts = &shown(reject("191,91,5", "lat", reason))["raw_parts"];
        assert_eq!(*parts, json!(["191,", "91", ",5"]));
    }

    #[test]
    fn a_flood_keeps_its_newest_and_hides_no_other_cause() {
        let mut latest = LatestRejects::default();
        latest.push(reject("rare", "", ""), Cause::Geometry);
        for number in 0..1000 {
            latest.push(reject(&number.to_string(), "", ""), Cause::Value);
        }
        let all = latest.newest_first();
        let raw = |at: usize| all[at].record.raw.as_deref();
        assert_eq!(
            (raw(0), raw(REJECTS_OF_A_CAUSE)),
            (Some("999"), Some("rare"))
        );
    }
}
