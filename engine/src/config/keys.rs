//! Refuses keys that would do nothing, as their writer expects something of them.

use geosluice_parse::FormatType;

use super::{Feed, SinkType, SourceType};
use crate::error::Result;

impl Feed {
    pub(super) fn check_keys(&self) -> Result<()> {
        let source = self.source.kind;
        let sink = self.sink.kind;
        let format = self.format.kind();
        let kafka_sink = "topic topic_rules converter key value key_format schema key_schema subject key_subject registry transactions brokers properties properties_file";
        // `--set sink.type=...` tries a feed with another sink than its own.
        let is_tried = self.document.is_overridden("sink.type");
        let rules = [
            (
                "source",
                "start end properties properties_file",
                source != SourceType::Mqtt,
                "the kafka source",
            ),
            (
                "sink",
                "commit_interval",
                source != SourceType::Mqtt,
                "the kafka and file sources",
            ),
            (
                "source",
                "client_id",
                source == SourceType::Mqtt,
                "the mqtt source",
            ),
            (
                "source",
                "paths",
                source == SourceType::File || self.document.is_overridden("source.type"),
                "the file source",
            ),
            (
                "format",
                "root",
                format.is_json() || format.is_avro(),
                "JSON and Avro",
            ),
            (
                "format",
                "flatten",
                format.is_json() || format.is_typed(),
                "JSON, Avro and Kura",
            ),
            ("format", "strip_bytes", format == FormatType::Avro, "avro"),
            (
                "format",
                "subject",
                format == FormatType::AvroFromRegistry,
                "avro_from_registry",
            ),
            (
                "sink",
                kafka_sink,
                sink == SinkType::Kafka || is_tried,
                "the kafka sink",
            ),
            (
                "sink",
                "path file_size",
                sink == SinkType::Geoparquet || is_tried,
                "the geoparquet sink",
            ),
            (
                "sink",
                "url table mode",
                sink == SinkType::Postgis || is_tried,
                "the postgis sink",
            ),
        ];
        for (table, keys, _, owner) in rules.into_iter().filter(|(_, _, applies, _)| !applies) {
            if let Some(key) = keys.split(' ').find(|key| {
                self.document
                    .table
                    .get(table)
                    .is_some_and(|keys| keys.get(key).is_some())
            }) {
                return Err(self.document.error(
                    &format!("{table}.{key}"),
                    format_args!("this key is for {owner}; set {table}.type, or leave it out"),
                ));
            }
        }
        Ok(())
    }
}
