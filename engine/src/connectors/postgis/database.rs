//! Where a `postgis` sink writes: one table on one server, which all lanes of a feed share.
//!
//! Connecting only checks the table. Nothing is created or altered until a writer is opened.

use std::time::Duration;

use arrow_schema::SchemaRef;
use postgres::{Client, Transaction};

use super::PostgisSettings;
use super::connect::{Server, begin};
use super::positions::PositionsTable;
use super::table::TargetTable;
use crate::connectors::sink::SinkContext;
use crate::error::{Error, Result};
use crate::runtime::position::Positions;
use crate::support::deadline;
use crate::support::retry::retry_briefly;

pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);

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

/// Runs `work` in a transaction, and gives the connection back if that commits within `timeout`.
///
/// Otherwise the connection is abandoned, and only the stored positions tell whether it committed.
pub fn transact<T: Send + 'static>(
    mut client: Client,
    timeout: Duration,
    work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
) -> Result<(Client, T)> {
    deadline::within(timeout, "PostgreSQL", move || {
        let mut transaction = begin(&mut client)?;
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok((client, result))
    })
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
            let compared = transact(server.connect()?, TRANSACTION_TIMEOUT, move |transaction| {
                table.resolve_name(transaction)?;
                table.compare(transaction)?;
                Ok(table)
            });
            match compared {
                Ok((_, table)) => Ok(table),
                Err(Error::Config(why)) => Err(context.section.error("table", why)),
                Err(error) => Err(error),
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
    pub fn own_positions(&self, transaction: &mut Transaction) -> Result<Positions> {
        let stored = self.positions().read(transaction)?;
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
