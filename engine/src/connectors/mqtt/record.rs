//! Saves what a feed knows of its session, because MQTT 3.1.1 has no way to ask the broker.
//!
//! Each client id has a file of its own, so that nodes can share a state folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error, Result};
use crate::settings::FeedContext;
use crate::support::durable;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The broker may or may not have a session.
    #[default]
    New,
    /// The broker must have the session.
    Established,
    /// The broker has lost it, and nobody has accepted that yet.
    Lost,
}

/// The record of one session, as it is saved in the state folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionFile {
    pub client_id: String,
    /// The feed file named no `client_id`.
    pub has_default_id: bool,
    pub status: Status,
    /// A CONNECT may have been sent, and its answer is not recorded here.
    pub is_connecting: bool,
    /// The session is older than this record, so it may have filters that `filters` lacks.
    pub is_inherited: bool,
    /// Every filter that was ever sent to the session. Each is saved before it is sent.
    pub filters: BTreeSet<String>,
    /// The filters that are subscribed, and whose retained messages can no longer be lost.
    pub settled: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    session: T,
}

impl SessionFile {
    /// A client id can hold any character, so the file is named after its checksum.
    pub fn path(feed: &FeedContext, client_id: &str) -> PathBuf {
        let mut checksum = flate2::Crc::new();
        checksum.update(client_id.as_bytes());
        feed.state_file(&format!("mqtt-{:08x}.json", checksum.sum()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let doing = format!("cannot read {}", path.display());
        let Some(bytes) = durable::read_if_present(path).or_config(&doing)? else {
            return Ok(Self::default());
        };
        let file: Versioned<serde_json::Value> =
            serde_json::from_slice(&bytes).or_config(&doing)?;
        if file.version > VERSION {
            return Err(Error::Config(format!(
                "{doing}: a later release of geosluice wrote it"
            )));
        }
        serde_json::from_value(file.session).or_config(&doing)
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let file = Versioned {
            version: VERSION,
            session: self,
        };
        durable::replace(path, &serde_json::to_vec_pretty(&file)?)
    }
}
