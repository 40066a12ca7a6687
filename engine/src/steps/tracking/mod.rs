//! The tables `[tracks]` and `[alerts]`, and what the lanes of a feed share for its steps that remember tracks.

mod watch;

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::fast::RandomState;
use serde::Deserialize;

pub use self::watch::{Observation, Watch};
use crate::error::Result;
use crate::observe::metrics::TrackSteps;
use crate::settings::{Period, Section, values};

const FORGET: Period = Period(Duration::from_secs(7 * 86_400));
const LIMIT: u32 = 10_000_000;
/// Slots are numbered in 32 bits, and a batch may go past the limit.
const LIMIT_MAX: u32 = 2_000_000_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TracksKeys {
    forget: Option<Period>,
    limit: Option<NonZero<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertsKeys {
    #[serde(deserialize_with = "values::list")]
    fields: Vec<String>,
}

/// Clones share the counts and the watches.
#[derive(Clone)]
pub struct Tracking {
    pub forget: Period,
    pub limit: usize,
    pub alert_fields: Vec<String>,
    /// A feed that would key the topic by track, up to the value of its sink's `key`.
    pub rekeying_feed: String,
    pub counts: TrackSteps,
    /// All lanes hash alike, so that they watch the same tracks.
    pub hasher: RandomState,
    /// By the name of their step.
    watches: Arc<Mutex<HashMap<String, Arc<Watch>>>>,
}

impl Tracking {
    pub fn new(
        root: &Section,
        tracks: TracksKeys,
        alerts: AlertsKeys,
        rekeying_feed: String,
    ) -> Result<Self> {
        let forget = tracks.forget.unwrap_or(FORGET);
        if forget.0 < Duration::from_secs(1) {
            return Err(root.error("tracks.forget", "must be at least a second"));
        }
        let limit = tracks.limit.map_or(LIMIT, NonZero::get);
        if limit > LIMIT_MAX {
            return Err(root.error("tracks.limit", format_args!("must be at most {LIMIT_MAX}")));
        }
        Ok(Self {
            forget,
            limit: limit as usize,
            alert_fields: alerts.fields,
            rekeying_feed,
            counts: TrackSteps::default(),
            hasher: RandomState::default(),
            watches: Arc::default(),
        })
    }

    pub fn watch(&self, step: &str) -> Arc<Watch> {
        let mut watches = self.watches.lock().unwrap();
        Arc::clone(watches.entry(step.to_owned()).or_default())
    }
}
