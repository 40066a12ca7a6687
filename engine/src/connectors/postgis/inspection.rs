//! Reads a table's positions and replay journal for `geosluice status`. It takes no lock that a writer would wait for.

use std::sync::Arc;

use arrow_schema::Schema;

use super::connect::Server;
use super::positions::PositionsTable;
use super::session::{CALL_TIMEOUT, Session};
use super::table::TargetTable;
use super::{PostgisSettings, journal};
use crate::connectors::sink::{SinkContext, SinkInspection};
use crate::error::Result;

pub fn inspect(settings: &PostgisSettings, context: &SinkContext) -> Result<SinkInspection> {
    let server = Server::new(&settings.access(context))?;
    // Only the table's name matters here, and the other keys could not be checked without the events' columns.
    let name_only = PostgisSettings {
        table: settings.table.clone(),
        ..PostgisSettings::default()
    };
    let mut table = TargetTable::new(&name_only, context, &Arc::new(Schema::empty()))?;
    let feed = context.feed.name.clone();
    Session::new(&server, CALL_TIMEOUT).commit_after(move |client| {
        table.resolve_name(client)?;
        let positions = PositionsTable {
            table: &table,
            feed: &feed,
        };
        Ok(SinkInspection {
            stored: Some(positions.read(client)?),
            journal: journal::read_if_present(&table, client).map(Some),
        })
    })
}
