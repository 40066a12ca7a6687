//! The `geoparquet` sink writes a *lake*: GeoParquet files in a folder or an object store, which lanes, feeds and nodes
//! share.
//!
//! A writer fills files on its own machine. Its commit adds an entry with those files and the new positions to the
//! lake's log, and only then brings the files into view.
//!
//! This file has the settings. `lake` is what the lanes share, and `writer` is one lane's part in filling it.
//! `commit_files` makes the files, `log` commits them, and `store` keeps them.

mod buffer;
mod columns;
mod commit_files;
mod destination;
mod drafts;
mod file;
mod geometry;
mod inspection;
mod lake;
mod layout;
mod log;
mod partition;
mod row_groups;
mod store;
mod stored_longs;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use self::lake::Lake;
use self::partition::PartitionBy;
use self::store::CloudLocation;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext, SinkInspection};
use crate::error::Result;
use crate::observe::log::warn_once;
use crate::settings::{Section, Size};
use crate::support::stop::Stop;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeoparquetSettings {
    path: Option<String>,
    endpoint: Option<String>,
    region: Option<String>,
    partition_by: Option<PartitionBy>,
    file_size: Option<Size>,
}

impl GeoparquetSettings {
    /// `None` if the lake is a folder.
    fn cloud_location(&self, section: &Section) -> Result<Option<CloudLocation<'_>>> {
        let Some(path) = &self.path else {
            return Err(section.error("path", "set the folder or URL to write the files to"));
        };
        let mut location = CloudLocation::parse(path).map_err(|why| section.error("path", why))?;
        if let Some(location) = &mut location {
            location.endpoint = self.endpoint.as_deref();
            location.region = self.region.as_deref();
        } else if self.endpoint.is_some() || self.region.is_some() {
            let why = "`endpoint` and `region` are for an object store, so write a URL such as s3://lake/ais";
            return Err(section.error("path", why));
        }
        Ok(location)
    }

    fn local_folder(&self, section: &Section) -> PathBuf {
        let path = section.resolve(self.path.as_deref().unwrap_or_default());
        std::path::absolute(&path).unwrap_or(path)
    }
}

impl SinkConnector for GeoparquetSettings {
    fn target(&self) -> String {
        let path = self.path.clone().unwrap_or_default();
        match &self.endpoint {
            Some(endpoint) => format!("{path} {endpoint}"),
            None => path,
        }
    }

    fn address(&self, context: &SinkContext) -> Result<Option<String>> {
        let place = match self.cloud_location(&context.section)? {
            Some(location) => location.canonical(),
            None => self.local_folder(&context.section).display().to_string(),
        };
        Ok(Some(format!("geoparquet:{place}")))
    }

    fn stores_positions(&self) -> bool {
        true
    }

    fn inspect(&self, context: &SinkContext) -> Result<SinkInspection> {
        inspection::inspect(self, context)
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        let lake = Lake::new(self, context, schema)?;
        if context.feed.source.is_mqtt {
            warn_once(format!(
                "{}: MQTT waits for each acknowledgement, so the files will be small; send the messages through Kafka to get larger ones",
                context.feed.name
            ));
        }
        Ok(Arc::new(lake))
    }
}
