//! The `geoparquet` sink writes to a folder of GeoParquet files, which lanes, feeds and nodes share.
//!
//! A writer stages one file at a time. Its commit links an entry with that file and the new positions into the
//! folder's log, and only then brings the file into view.
//!
//! This file has the settings. `folder` is what the lanes share, `writer` is one lane's part in filling it, and
//! `destination` opens those writers.

mod destination;
mod file;
mod folder;
mod log;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use self::folder::Folder;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext};
use crate::error::Result;
use crate::observe::log::warn_once;
use crate::settings::Size;
use crate::support::stop::Stop;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeoparquetSettings {
    path: Option<PathBuf>,
    file_size: Option<Size>,
}

impl SinkConnector for GeoparquetSettings {
    fn target(&self) -> String {
        self.path.clone().unwrap_or_default().display().to_string()
    }

    fn address(&self, context: &SinkContext) -> Result<Option<String>> {
        let path = context
            .section
            .resolve(self.path.clone().unwrap_or_default());
        let path = std::path::absolute(&path).unwrap_or(path);
        Ok(Some(format!("geoparquet:{}", path.display())))
    }

    fn stores_positions(&self) -> bool {
        true
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        let folder = Folder::new(self, context, schema)?;
        if context.feed.source.is_mqtt {
            warn_once(format!(
                "{}: MQTT waits for each acknowledgement, so the files will be small; go through Kafka",
                context.feed.name
            ));
        }
        Ok(Arc::new(folder))
    }
}
