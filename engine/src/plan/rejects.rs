//! Chooses where a feed's rejects, or dead letters, go: to a file, to a topic, or only to the log.

use std::path::PathBuf;

use super::tables::RejectsKeys;
use super::{Plan, SinkPlan};
use crate::connectors::file::rejects::RejectFile;
use crate::connectors::kafka::client::{ClientSettings, Cluster};
use crate::connectors::kafka::rejects::RejectTopic;
use crate::error::{Doing, Result};
use crate::runtime::rejects::{Discard, RejectStore};
use crate::settings::{Connection, FeedContext};
use crate::support::durable;

#[derive(Clone)]
pub enum RejectsPlan {
    File(PathBuf),
    Topic(String, Box<Connection>),
    /// They are only logged.
    Nowhere,
}

impl RejectsPlan {
    pub(super) fn new(keys: RejectsKeys, context: &FeedContext) -> Result<Self> {
        let section = context.file.table("rejects");
        match (keys.path, keys.topic, keys.stop) {
            (None, None, false) => Ok(Self::File(context.state_file("rejects.jsonl"))),
            (Some(path), None, false) => Ok(Self::File(section.resolve(path))),
            (None, None, true) => Ok(Self::Nowhere),
            (None, Some(topic), false) if !context.source.topics.contains(&topic) => {
                let connection = Connection {
                    section,
                    brokers: keys.brokers,
                    properties_file: keys.properties_file,
                    properties: keys.properties,
                    auth: keys.auth,
                };
                Ok(Self::Topic(topic, Box::new(connection)))
            }
            _ => Err(section.error(
                "",
                "set only one of path, topic and stop; the topic must not be one that the feed reads",
            )),
        }
    }
}

impl Plan {
    /// The topic of the rejects with its client's settings, if they go to one.
    ///
    /// Where the source is not Kafka, the default brokers are those of the first Kafka sink.
    pub fn rejects_topic(&self) -> Result<Option<(&str, ClientSettings)>> {
        let RejectsPlan::Topic(topic, own) = &self.rejects else {
            return Ok(None);
        };
        let of_sink = self.sinks.iter().find_map(SinkPlan::kafka_connection);
        let client = ClientSettings::for_output(self.context(), own, of_sink.as_ref())?;
        Ok(Some((topic, client)))
    }

    pub(super) fn open_rejects(&self) -> Result<Box<dyn RejectStore>> {
        if let Some((topic, client)) = self.rejects_topic()? {
            return Ok(Box::new(RejectTopic::open(
                topic,
                client,
                &self.context().name,
            )?));
        }
        match &self.rejects {
            RejectsPlan::File(path) => Ok(Box::new(RejectFile::append_to(path)?)),
            _ => Ok(Box::new(Discard)),
        }
    }

    /// For `check`: tries whether rejects could be written, and changes nothing.
    pub fn try_rejects(&self) -> Result<()> {
        if let Some((_, client)) = self.rejects_topic()? {
            Cluster::connect(&client)?;
        }
        if let RejectsPlan::File(path) = &self.rejects {
            durable::may_write(path).or_config(format_args!(
                "cannot write rejects to {} (see --state-dir and [rejects])",
                path.display()
            ))?;
        }
        Ok(())
    }
}
