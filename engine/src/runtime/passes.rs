//! Records which reading of each offset was the last to be committed, so that `replay` can skip stale rejects.
//!
//! Rejects are written before the commit, and an offset can be read again, so a stored reject may be of a record that
//! has reached the sink since. Each reject names its *pass*: a lane's reading, from a start or a failure to the next.
//! Each position lists the passes that read the offsets before it. A reject stands only if its pass is the one listed.
//!
//! As text this is a list such as `0-40@1a2b3c4d,40-90`, in which a span with no pass had no rejects.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The list goes into an offset's metadata, which Kafka limits to 4 KiB and stores with every commit.
pub const SPANS_MAX: usize = 32;
const REUSED: &str = "reused";

/// The id of one lane's reading, from a start or a failure to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Pass(u32);

impl Pass {
    pub fn random() -> Self {
        Self(fastrand::u32(..))
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl From<Pass> for String {
    fn from(pass: Pass) -> Self {
        pass.to_string()
    }
}

impl TryFrom<String> for Pass {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u32::from_str_radix(&text, 16).map(Self)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Span {
    offsets: Range<i64>,
    /// `None` if no record here was rejected.
    pass: Option<Pass>,
}

/// Which pass last read each range of a partition's offsets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Passes {
    /// In order, and not overlapping.
    spans: Vec<Span>,
    /// Offsets that have held two different records, as after a truncation.
    reused: Option<Range<i64>>,
}

/// What has become of a rejected record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    /// It was rejected when it was last read.
    Stands,
    /// It has been read again, and is an event or another reject.
    Superseded,
    /// The feed has not committed it, and will read it again.
    Pending,
    /// The position does not tell.
    Unknown,
}

impl Passes {
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.reused.is_none()
    }

    /// Notes that `pass` has read the `offsets`.
    pub fn record(&mut self, offsets: Range<i64>, pass: Pass, has_rejects: bool) {
        if offsets.is_empty() {
            return;
        }
        self.forget(&offsets);
        let index = self
            .spans
            .partition_point(|span| span.offsets.end <= offsets.start);
        let label = if has_rejects { Some(pass) } else { None };
        if let Some(previous) = self.spans[..index].last_mut()
            && previous.offsets.end == offsets.start
            && previous.pass.is_none_or(|own| own == pass)
        {
            previous.offsets.end = offsets.end;
            previous.pass = previous.pass.or(label);
        } else {
            let span = Span {
                offsets: offsets.clone(),
                pass: label,
            };
            self.spans.insert(index, span);
        }
        self.drop_excess_spans(offsets.end);
    }

    /// Drops the spans from `next` on first, since after a seek those are about to be read again, and then the oldest.
    fn drop_excess_spans(&mut self, next: i64) {
        while self.spans.len() > SPANS_MAX {
            if self
                .spans
                .last()
                .is_some_and(|last| last.offsets.start >= next)
            {
                self.spans.pop();
            } else {
                self.spans.remove(0);
            }
        }
    }

    /// Forgets all but the last `spans`, to take less room. The verdict on the others' rejects is then `Unknown`.
    pub fn keep_last(&mut self, spans: usize) {
        let excess = self.spans.len().saturating_sub(spans);
        self.spans.drain(..excess);
    }

    /// Notes that other records have taken the `offsets`. Reading those does not supersede the rejects of the old ones.
    pub fn reuse(&mut self, offsets: Range<i64>) {
        if offsets.is_empty() {
            return;
        }
        self.forget(&offsets);
        let old = self.reused.take().unwrap_or(offsets.clone());
        self.reused = Some(old.start.min(offsets.start)..old.end.max(offsets.end));
    }

    /// Cuts these offsets out of the spans.
    fn forget(&mut self, gone: &Range<i64>) {
        for Span { offsets, pass } in std::mem::take(&mut self.spans) {
            let before = offsets.start..offsets.end.min(gone.start);
            let after = offsets.start.max(gone.end)..offsets.end;
            for offsets in [before, after] {
                if !offsets.is_empty() {
                    self.spans.push(Span { offsets, pass });
                }
            }
        }
    }

    /// Judges a reject that `pass` made at `offset`. `next` is the offset of the position that holds these passes.
    pub fn judge(&self, offset: i64, pass: Option<Pass>, next: i64) -> Verdict {
        let span = self
            .spans
            .iter()
            .find(|span| span.offsets.contains(&offset));
        let is_of_listed_pass = pass.is_some() && span.is_some_and(|span| span.pass == pass);
        let is_reused = self
            .reused
            .as_ref()
            .is_some_and(|reused| reused.contains(&offset));
        if offset < next && is_of_listed_pass {
            Verdict::Stands
        } else if is_reused {
            Verdict::Unknown
        } else if offset >= next {
            Verdict::Pending
        } else if span.is_some() {
            Verdict::Superseded
        } else {
            Verdict::Unknown
        }
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items = Vec::new();
        for Span { offsets, pass } in &self.spans {
            let label = pass.map_or(String::new(), |pass| format!("@{pass}"));
            items.push(format!("{}-{}{label}", offsets.start, offsets.end));
        }
        if let Some(offsets) = &self.reused {
            items.push(format!("{}-{}@{REUSED}", offsets.start, offsets.end));
        }
        f.write_str(&items.join(","))
    }
}

impl From<Passes> for String {
    fn from(passes: Passes) -> Self {
        passes.to_string()
    }
}

/// A list that cannot be read is taken as empty, so that no reject is wrongly skipped as stale.
impl From<String> for Passes {
    fn from(text: String) -> Self {
        parse(&text).unwrap_or_default()
    }
}

fn parse(text: &str) -> Option<Passes> {
    let mut passes = Passes::default();
    for item in text.split(',') {
        let (range, label) = item.split_once('@').unwrap_or((item, ""));
        let (start, end) = range.split_once('-')?;
        let offsets = start.parse().ok()?..end.parse().ok()?;
        match label {
            REUSED => passes.reused = Some(offsets),
            "" => passes.spans.push(Span {
                offsets,
                pass: None,
            }),
            _ => passes.spans.push(Span {
                offsets,
                pass: Some(label.to_owned().try_into().ok()?),
            }),
        }
    }
    Some(passes)
}
