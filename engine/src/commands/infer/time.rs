//! Finds the times among the fields of a sample, and the one at which an event happened.

use geosluice_parse::Type;

use super::choice::{Choice, choose};
use super::leaf::Leaf;
use super::position::ELSEWHERE;
use super::words::Words;

const TIME_WORDS: &str = "time timestamp ts tst t dt date datetime epoch utc unix at on when stamp seen created updated \
                          modified received reported recorded eta zeit";
/// They count milliseconds too, and may be as large.
const SPANS: &str = "uptime runtime lifetime duration elapsed up run id";

/// A time that is to come, or that belongs to something else.
const OTHER: &str = "eta etd ata atd estimated estimate expected planned scheduled aimed arrival departure expires expiry \
                     expiration until due next end stale deadline birth previous prev before old gateway gateways \
                     installed built registered boot";
/// A time at which something began that the record is part of.
const BEGUN: &str = "first start begin registration manufactured purchase";
/// A time at which a system handled the record.
const HANDLED: &str = "server received receive recv rx ingest ingested ingestion inserted insert processed created creation \
                       updated update modified enqueued sent published upload uploaded stored logged load loaded kafka \
                       response header source";
/// A time at which the thing was where it was.
const FIXED: &str = "fix gps gnss position pos location measured measurement observed observation recorded reported \
                     report captured event sample sampled seen";
/// A name of only these is the record's own time.
const PLAIN: &str =
    "time timestamp ts tst t dt date datetime epoch utc unix stamp ms millis s device base";

/// How a time is written as a number: as a count of some unit since 1970, or as the digits of a date.
#[derive(Clone, Copy, PartialEq)]
pub struct Epoch {
    /// As `date_format` has it.
    pub name: &'static str,
    /// It is 0 for digits that spell the date.
    per_second: f64,
}

const EPOCHS: [Epoch; 4] = [
    Epoch {
        name: "epoch_seconds",
        per_second: 1.0,
    },
    Epoch {
        name: "epoch_millis",
        per_second: 1e3,
    },
    Epoch {
        name: "epoch_micros",
        per_second: 1e6,
    },
    Epoch {
        name: "epoch_nanos",
        per_second: 1e9,
    },
];

impl Epoch {
    /// The unit of a leaf that is named like a time, and whose numbers are in the years 1990 to 2099. Zero stands for none.
    pub fn of(leaf: &Leaf) -> Option<Self> {
        const SECONDS: std::ops::Range<f64> = 631_152_000.0..4_102_444_800.0;
        let words = leaf.own_words();
        let has_time_suffix = |word: &str| {
            ["time", "timestamp", "date"]
                .iter()
                .any(|suffix| word.ends_with(suffix))
        };
        if !(words.has_any(TIME_WORDS) || words.iter().any(has_time_suffix)) || words.has_any(SPANS)
        {
            return None;
        }
        let mut counts = leaf.numbers()?;
        counts.retain(|&count| count != 0.0);
        let written = |pattern: &'static str| Self {
            name: pattern,
            per_second: 0.0,
        };
        for pattern in ["yyyyMMddHHmmss", "yyyyMMddHHmm"] {
            if leaf.mostly(|text| text.len() == pattern.len() && looks_like_date(text)) {
                return Some(written(pattern));
            }
        }
        // Ten digits may be an hour as well as a count, as 2024030510 is.
        let is_written_date = |text: &str| text.len() == 10 && looks_like_date(text);
        if counts.is_empty() || leaf.texts().all(is_written_date) {
            return None;
        }
        let fits = |epoch: &Self| {
            let fitting = counts
                .iter()
                .filter(|&count| SECONDS.contains(&(count / epoch.per_second)));
            10 * fitting.count() >= 9 * counts.len()
        };
        EPOCHS.into_iter().find(fits)
    }

    /// Whether a time field reads it with no `date_format`.
    pub fn is_read_by_default(self) -> bool {
        (1.0..=1e3).contains(&self.per_second)
    }

    /// The expression of the leaf as a time.
    pub fn expression(self, leaf: &Leaf) -> String {
        if self.per_second == 0.0 {
            return format!(
                "to_timestamp(CAST({} AS STRING), '{}')",
                leaf.sql(),
                self.name
            );
        }
        let count = format!("nullif({}, 0)", leaf.sql_number());
        if self.per_second == 1.0 {
            return format!("timestamp_seconds({count})");
        }
        format!(
            "timestamp_millis(CAST({count} / {} AS BIGINT))",
            self.per_second / 1e3
        )
    }
}

fn looks_like_date(digits: &str) -> bool {
    let part = |start: usize| {
        digits
            .get(start..start + 2)
            .and_then(|part| part.parse::<u8>().ok())
    };
    matches!(
        (part(0), part(4), part(6), part(8)),
        (Some(19 | 20), Some(1..=12), Some(1..=31), Some(0..=23))
    )
}

pub enum Form<'a> {
    Timestamp,
    Count(Epoch),
    /// A date, with the leaf that has the time of day.
    Day(&'a Leaf),
}

pub struct Candidate<'a> {
    pub leaf: &'a Leaf,
    pub form: Form<'a>,
}

/// `position_parent` is the path of the struct that has the position, and `inherited` names the fields from above the root.
pub fn choose_time<'a>(
    leaves: &'a [Leaf],
    position_parent: &[String],
    inherited: &[String],
) -> Choice<Candidate<'a>> {
    let mut candidates = Vec::new();
    for leaf in leaves {
        let form = match leaf.kind {
            _ if leaf.words().has_any(OTHER) || Words::of(leaf.parent()).has_any(ELSEWHERE) => None,
            // A spreadsheet writes a date as its midnight.
            Type::Timestamp if leaf.mostly(|text| text.contains("T00:00:00")) => {
                Some(time_of_day(leaf, leaves).map_or(Form::Timestamp, Form::Day))
            }
            Type::Timestamp => Some(Form::Timestamp),
            Type::Date => time_of_day(leaf, leaves).map(Form::Day),
            _ => Epoch::of(leaf).map(Form::Count),
        };
        candidates.extend(form.map(|form| Candidate { leaf, form }));
    }
    let rank = |candidate: &Candidate| {
        let leaf = candidate.leaf;
        let is_beside_position = leaf.is_nested() && leaf.parent() == position_parent;
        let standing = match leaf.own_words() {
            words if words.has_any(BEGUN) => 0,
            _ if leaf.words().has_any(HANDLED) => 1,
            words if words.has_any(FIXED) => 5,
            words if words.are_all(PLAIN) => 3 + u8::from(is_beside_position),
            _ => 2,
        };
        let has_values = leaf.texts().next().is_some();
        let varies = leaf.texts().any(|text| Some(text) != leaf.texts().next());
        (
            has_values,
            standing,
            varies,
            !inherited.contains(&leaf.path[0]),
            std::cmp::Reverse(leaf.path.len()),
        )
    };
    choose(candidates, rank, |one, other| {
        one.leaf.values == other.leaf.values
    })
}

/// The leaf that is named as `date` is, but with "time", and that holds a time of day.
fn time_of_day<'a>(date: &Leaf, leaves: &'a [Leaf]) -> Option<&'a Leaf> {
    let others = date.words().without_one_of("date day datum", "")?;
    let is_clock = |text: &str| {
        let bytes = text.as_bytes();
        bytes.len() >= 5 && bytes[2] == b':' && !text.contains(char::is_alphabetic)
    };
    let is_its_time = |leaf: &&Leaf| {
        leaf.words()
            .without_one_of("time zeit uhrzeit", "")
            .as_ref()
            == Some(&others)
    };
    leaves
        .iter()
        .filter(is_its_time)
        .find(|leaf| leaf.mostly(is_clock))
}
