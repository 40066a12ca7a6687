//! Where a `postgis` sink writes: one table on one server, which all lanes of a feed share.
//!
//! Connecting only checks the table. Nothing is created or altered until a writer is opened.

use arrow_schema::SchemaRef;
use postgres::Client;

use super::PostgisSettings;
use super::connect::Server;
use super::positions::PositionsTable;
use super::session::{CALL_TIMEOUT, Session};
use super::table::TargetTable;
use crate::connectors::sink::SinkContext;
use crate::error::{Error, Result};
use crate::runtime::position::Positions;
use crate::support::retry::retry_briefly;

/// Keeps other nodes from creating the same tables at the same time.
pub const LOCK_FOR_DDL: &str =
    "SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('geosluice'))";

#[derive(Clone)]
pub struct Database {
    pub feed: String,
    pub server: Server,
    pub table: TargetTable,
    /// The table's name as the feed file has it.
    pub stated_table: String,
    /// The `geosluice seek` command for this sink, which error messages suggest.
    seek_command: String,
}

impl Database {
    pub fn new(
        settings: &PostgisSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let server = Server::new(&settings.access(context))?;
        let unresolved = TargetTable::new(settings, context, events)?;
        let table = retry_briefly(|| {
            let mut table = unresolved.clone();
            let compared = Session::new(&server, CALL_TIMEOUT).commit_after(move |client| {
                table.resolve_name(client)?;
                table.compare(client)?;
                Ok(table)
            });
            match compared {
                Err(Error::Config(why)) => Err(context.section.error("table", why)),
                other => other,
            }
        })?;
        Ok(Self {
            feed: context.feed.name.clone(),
            stated_table: settings.table.clone().unwrap_or_default(),
            server,
            table,
            seek_command: context.feed.seek_command(Some(context.label)),
        })
    }

    pub fn positions(&self) -> PositionsTable<'_> {
        PositionsTable {
            table: &self.table,
            feed: &self.feed,
        }
    }

    /// Fails if the feed's positions are for a table that has been dropped.
    pub fn own_positions(&self, client: &mut Client) -> Result<Positions> {
        let stored = self.positions().read(client)?;
        if stored.is_replaced {
            return Err(Error::Failed(format!(
                "the table {} has been dropped or replaced since this feed filled it. To fill it again, run `{} earliest`",
                self.table.sql_name(),
                self.seek_command
            )));
        }
        Ok(stored.own)
    }
}
