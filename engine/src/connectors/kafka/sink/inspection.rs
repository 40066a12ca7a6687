//! Reads the Kafka sink's replay journal for `geosluice status`. It makes no producer, so it creates no topic and
//! fences no replay.

use super::{journal, source_group_on};
use crate::connectors::kafka::client::{ClientSettings, Cluster, topic_exists};
use crate::connectors::sink::{SinkContext, SinkInspection};
use crate::error::Result;
use crate::settings::Connection;

/// `topic` is the sink's, unless it has rules.
pub fn inspect(
    connection: &Connection,
    topic: Option<&str>,
    allows_transactions: bool,
    context: &SinkContext,
) -> Result<SinkInspection> {
    let client_settings = ClientSettings::for_output(context.feed, connection, None)?;
    let cluster = Cluster::connect(&client_settings)?;
    let mut inspection = SinkInspection::empty();
    if allows_transactions {
        inspection.journal = read_journal(topic, context, &cluster);
    }
    Ok(inspection)
}

/// `None` for a sink without transactions, whose journal is in the state folder.
fn read_journal(
    topic: Option<&str>,
    context: &SinkContext,
    cluster: &Cluster,
) -> Result<Option<Vec<String>>> {
    let Some(group) = source_group_on(cluster, context, true)? else {
        return Ok(None);
    };
    let topic = journal::topic_of(topic.unwrap_or(&group));
    if !topic_exists(cluster, &topic)? {
        return Ok(Some(Vec::new()));
    }
    journal::read_entries(cluster, &topic).map(Some)
}
