//! Counts the *outstanding* rejects: those that some sink still needs, because no replay has delivered them and the
//! feed has not read their records again. `status` and `replay` both report them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::runtime::rejects::RejectRecord;

/// Why a record was rejected.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cause {
    pub cause: String,
    pub field: Option<String>,
}

impl Cause {
    pub fn of(reject: &RejectRecord) -> Self {
        Self {
            cause: reject.cause.clone(),
            field: reject.field.clone(),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct CauseCount {
    #[serde(flatten)]
    pub cause: Cause,
    pub count: usize,
}

/// A record counts once, however often it was stored and however many sinks need it.
#[derive(Debug, Default)]
pub struct Outstanding {
    /// By the record's identity. The latest cause wins.
    causes: HashMap<String, Cause>,
}

impl Outstanding {
    pub fn add(&mut self, identity: String, cause: Cause) {
        self.causes.insert(identity, cause);
    }

    pub fn add_stored(&mut self, reject: &RejectRecord) {
        self.add(reject.identity(), Cause::of(reject));
    }

    /// Moves all records of `other` to this one.
    pub fn append(&mut self, other: &mut Self) {
        self.causes.extend(other.causes.drain());
    }

    /// The most frequent cause comes first.
    pub fn by_cause(&self) -> Vec<CauseCount> {
        let mut totals = BTreeMap::new();
        for cause in self.causes.values() {
            *totals.entry(cause).or_insert(0) += 1;
        }
        let mut counts = Vec::new();
        for (cause, count) in totals {
            let cause = cause.clone();
            counts.push(CauseCount { cause, count });
        }
        counts.sort_by_key(|cause| Reverse(cause.count));
        counts
    }
}
