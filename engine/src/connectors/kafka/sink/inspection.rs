//! Reads the Kafka sink's replay journal for `geosluice status`. It makes no producer, so it creates no topic and
//! fences no replay.

use super::{KafkaSinkSettings, journal, source_group_on};
use crate::connectors::kafka::client::{ClientSettings, Cluster, topic_exists};
use crate::connectors::sink::SinkContext;
use crate::connectors::status::SinkInspection;
use crate::error::Result;

pub fn inspect(settings: &KafkaSinkSettings, context: &SinkContext) -> Result<SinkInspection> {
    let connection = settings.connection(&context.section);
    let client_settings = ClientSettings::for_output(context.feed, &connection, None)?;
    let cluster = Cluster::connect(&client_settings)?;
    Ok(SinkInspection {
        stored: None,
        journal: read_journal(settings, context, &cluster),
    })
}

/// `None` for a sink without transactions, whose journal is in the state folder.
fn read_journal(
    settings: &KafkaSinkSettings,
    context: &SinkContext,
    cluster: &Cluster,
) -> Result<Option<Vec<String>>> {
    if settings.transactions == Some(false) {
        return Ok(None);
    }
    let Some(group) = source_group_on(cluster, context, true)? else {
        return Ok(None);
    };
    let topic = journal::topic_of(settings.topic.as_ref().unwrap_or(&group));
    if !topic_exists(cluster, &topic)? {
        return Ok(Some(Vec::new()));
    }
    journal::read_entries(cluster, &topic).map(Some)
}
