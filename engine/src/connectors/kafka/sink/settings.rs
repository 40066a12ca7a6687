//! The keys of a `kafka` sink.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::KafkaDestination;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext, SinkInspection};
use crate::error::Result;
use crate::settings::{
    Auth, Connection, OutputFormat, PropertyList, RegistrySettings, Section, values,
};
use crate::support::stop::Stop;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct KafkaSinkSettings {
    pub topic: Option<String>,
    #[serde(deserialize_with = "values::one_or_more")]
    pub topic_rules: Vec<String>,
    pub converter: Option<Converter>,
    pub transactions: Option<bool>,

    pub value: Option<String>,
    pub schema: Option<String>,
    pub subject: Option<String>,
    pub key: Option<String>,
    pub key_format: Option<OutputFormat>,
    pub key_schema: Option<String>,
    pub key_subject: Option<String>,
    pub registry: Option<RegistrySettings>,

    #[serde(deserialize_with = "values::list")]
    brokers: Vec<String>,
    properties_file: Option<PathBuf>,
    properties: PropertyList,
    auth: Auth,
}

/// What a route makes of each message.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Converter {
    None,
    Json,
}

impl KafkaSinkSettings {
    pub(super) fn connection(&self, section: &Section) -> Connection {
        Connection {
            section: section.clone(),
            brokers: self.brokers.clone(),
            properties_file: self.properties_file.clone(),
            properties: self.properties.clone(),
            auth: self.auth.clone(),
        }
    }
}

impl SinkConnector for KafkaSinkSettings {
    /// A sink whose rules are edited is still the same sink.
    fn target(&self) -> String {
        let topic = self.topic.as_deref().unwrap_or_default();
        format!("{} {topic}", self.brokers.join(","))
    }

    fn address(&self, _: &SinkContext) -> Result<Option<String>> {
        let topics = match &self.topic {
            Some(topic) => topic.clone(),
            None => self.topic_rules.join("\n"),
        };
        Ok(Some(format!("kafka:{}/{topics}", self.brokers.join(","))))
    }

    fn is_route(&self, is_default: bool) -> bool {
        is_default || self.converter.is_some()
    }

    fn kafka_connection(&self, section: &Section) -> Option<Connection> {
        Some(self.connection(section))
    }

    fn inspect(&self, context: &SinkContext) -> Result<SinkInspection> {
        let connection = self.connection(&context.section);
        let allows_transactions = self.transactions != Some(false);
        super::inspection::inspect(
            &connection,
            self.topic.as_deref(),
            allows_transactions,
            context,
        )
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        Ok(Arc::new(KafkaDestination::connect(self, context, schema)?))
    }
}
