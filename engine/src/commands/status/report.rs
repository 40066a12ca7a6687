//! The status of a feed. Its JSON form is documented in `docs/status.md`, and scripts rely on it.

use serde::Serialize;

use crate::connectors::replay::CauseCount;
use crate::connectors::status::{MemberStatus, PartitionProgress};

#[derive(Serialize)]
pub struct Report {
    pub feed: String,
    /// That of the slowest sink. `None` if that of any sink is unknown.
    pub lag: Option<i64>,
    pub source: SourceReport,
    pub group: Option<String>,
    pub members: Vec<MemberStatus>,
    pub sinks: Vec<SinkReport>,
    pub rejects: RejectsReport,
}

#[derive(Serialize)]
pub struct SourceReport {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct SinkReport {
    pub name: String,
    pub lag: Option<i64>,
    pub positions: Vec<PartitionProgress>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
}

#[derive(Default, Serialize)]
pub struct RejectsReport {
    pub file: Option<String>,
    pub topic: Option<String>,
    /// `None` if the rejects could not be read.
    pub outstanding: Option<usize>,
    pub uncommitted: usize,
    pub unreadable: u64,
    pub causes: Vec<CauseCount>,
    pub error: Option<String>,
}

impl Report {
    /// The parts that could not be read.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        if self.source.error.is_some() {
            failures.push("the source".to_owned());
        }
        for sink in &self.sinks {
            if sink.error.is_some() {
                failures.push(format!("the sink `{}`", sink.name));
            }
        }
        if self.rejects.outstanding.is_none() {
            failures.push("the rejects".to_owned());
        } else if self.rejects.error.is_some() {
            failures.push("a replay journal".to_owned());
        }
        failures
    }

    /// The text is printable ASCII, since a terminal acts on more characters than JSON has to escape.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("a report is JSON");
        let mut ascii = String::new();
        for unit in json.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') => ascii.push(byte.into()),
                _ => ascii += &format!("\\u{unit:04x}"),
            }
        }
        ascii
    }
}
