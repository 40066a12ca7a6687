//! The destination of a `postgis` sink: one table on one server, which all lanes of a feed share.
//!
//! Connecting only checks the table. Nothing is created or altered until a writer is opened.

use std::time::Duration;

use arrow_schema::SchemaRef;
use postgres::{Client, Transaction};

use super::PostgisSettings;
use super::connect::{Server, begin};
use super::positions::PositionsTable;
use super::table::TargetTable;
use super::writer::TableWriter;
use crate::connectors::sink::{Destination, SinkContext, StoredPositions};
use crate::error::{Error, Result};
use crate::runtime::position::Positions;
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::deadline;
use crate::support::retry::retry_briefly;

pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
/// Adding a column may build an index on a large table.
const PREPARE_TIMEOUT: Duration = Duration::from_secs(3600);

/// Keeps other nodes from creating the same tables at the same time.
pub const LOCK_FOR_DDL: &str =
    "SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('geosluice'))";

#[derive(Clone)]
pub struct Database {
    feed: String,
    pub server: Server,
    pub table: TargetTable,
    /// The table's name as the feed file has it.
    stated_table: String,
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
        let server = Server::new(settings, context)?;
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

    /// A writer that connects on first use, and creates no tables.
    fn unprepared_writer(&self) -> TableWriter {
        TableWriter::new(self.clone(), None)
    }

    /// Creates or alters the tables, and returns a writer for them.
    fn prepare(&self) -> Result<TableWriter> {
        let mut database = self.clone();
        let client = self.server.connect()?;
        let (client, database) = transact(client, PREPARE_TIMEOUT, move |transaction| {
            transaction.batch_execute(LOCK_FOR_DDL)?;
            database.positions().prepare(transaction)?;
            database.table.prepare(transaction)?;
            Ok(database)
        })?;
        Ok(TableWriter::new(database, Some(client)))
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

impl Destination for Database {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(retry_briefly(|| self.prepare())?))
    }

    /// Unlike a server's identifier, the time of its start is never hidden, or shared with a clone.
    fn place(&self) -> Result<Option<String>> {
        let database: String = self.unprepared_writer().transact(|_, transaction| {
            let query = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()";
            Ok(transaction.query_one(query, &[])?.get(0))
        })?;
        Ok(Some(format!(
            "postgis {database} {}\n",
            self.table.sql_name()
        )))
    }

    fn identity(&self) -> Result<String> {
        let server: String = self.unprepared_writer().transact(|_, transaction| {
            // Some hosted servers hide the identifier that tells them from others.
            let may_ask = "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')";
            let query = if transaction.query_one(may_ask, &[])?.get(0) {
                "SELECT system_identifier || ' ' || current_database() FROM pg_control_system()"
            } else {
                "SELECT current_database()::text"
            };
            Ok(transaction.query_one(query, &[])?.get(0))
        })?;
        Ok(format!(
            "postgis {server} {} {}",
            self.table.sql_name(),
            self.feed
        ))
    }

    fn description(&self) -> String {
        format!("table `{}`", self.stated_table)
    }

    fn position_store(&self) -> PositionStore {
        PositionStore::Sink
    }

    fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        self.unprepared_writer()
            .transact(|database, transaction| database.positions().read(transaction).map(Some))
    }
}
