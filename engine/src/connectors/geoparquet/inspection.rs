//! Reads a lake's positions and replay journal for `geosluice status`. It publishes no file and prunes no entry.

use std::sync::Arc;

use super::GeoparquetSettings;
use super::log::CommitLog;
use super::store::{LocalStore, Store};
use crate::connectors::sink::{SinkContext, SinkInspection};
use crate::error::{Doing, Result};

pub fn inspect(settings: &GeoparquetSettings, context: &SinkContext) -> Result<SinkInspection> {
    let section = &context.section;
    let store: Arc<dyn Store> = match settings.cloud_location(section)? {
        Some(location) => Arc::new(location.open(section)?),
        None => Arc::new(LocalStore {
            root: settings.local_folder(section),
        }),
    };
    let path = settings.path.as_deref().unwrap_or_default();
    let doing = format!("cannot read {path}");
    let mut log = CommitLog::new(store);
    log.verify().or_fail(&doing)?;
    Ok(SinkInspection {
        journal: log.replay_journal().map(Some).or_fail(&doing),
        stored: Some(log.into_stored_positions(&context.feed.name)),
    })
}
