//! What a feed remembers in its state folder, because neither its group nor its sink can.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

use crate::config::Feed;
use crate::durable;
use crate::error::{Doing, Error, Result};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    version: u32,
    /// The id of each topic that was read, by cluster, group and name. Kafka deletes positions with their topic.
    pub topics: BTreeMap<String, String>,
    /// How many records of each file were delivered to a sink that keeps no positions.
    pub files: BTreeMap<String, i64>,
}

impl State {
    pub fn read(feed: &Feed) -> Result<Self> {
        let path = feed.state_file("state.json");
        let doing = format!("cannot read {}", path.display());
        let state: Self = match std::fs::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Self::default()
            }
            bytes => serde_json::from_slice(&bytes.or_config(&doing)?).or_config(&doing)?,
        };
        (state.version <= VERSION)
            .then_some(state)
            .ok_or_else(|| Error::Config(format!("{doing}: a later release wrote it")))
    }

    pub fn update(feed: &Feed, change: impl FnOnce(&mut Self)) -> Result<()> {
        let (before, path) = (Self::read(feed)?, feed.state_file("state.json"));
        let mut state = before.clone();
        change(&mut state);
        if state == before {
            return Ok(());
        }
        let text = serde_json::to_vec_pretty(&Self {
            version: VERSION,
            ..state
        })
        .expect("maps of text are JSON");
        durable::replace(&path, &text).or_config(format_args!(
            "cannot write {} (see --state-dir)",
            path.display()
        ))
    }
}
