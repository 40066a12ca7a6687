//! Makes a `Database` the destination of a `postgis` sink.
//!
//! Opening a lane's writer creates or alters the tables. Asking for the identity or the stored positions changes
//! nothing.

use std::time::Duration;

use super::database::{Database, LOCK_FOR_DDL, transact};
use super::writer::TableWriter;
use crate::connectors::sink::{Destination, StoredPositions};
use crate::error::Result;
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::retry::retry_briefly;

/// Adding a column may build an index on a large table.
const PREPARE_TIMEOUT: Duration = Duration::from_secs(3600);

impl Destination for Database {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(retry_briefly(|| prepare(self))?))
    }

    /// Unlike a server's identifier, the time of its start is never hidden, or shared with a clone.
    fn place(&self) -> Result<Option<String>> {
        let database: String = unprepared_writer(self).transact(|_, transaction| {
            let query = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()";
            Ok(transaction.query_one(query, &[])?.get(0))
        })?;
        Ok(Some(format!(
            "postgis {database} {}\n",
            self.table.sql_name()
        )))
    }

    fn identity(&self) -> Result<String> {
        let server: String = unprepared_writer(self).transact(|_, transaction| {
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
        unprepared_writer(self)
            .transact(|database, transaction| database.positions().read(transaction).map(Some))
    }
}

/// A writer that connects on first use, and creates no tables.
fn unprepared_writer(database: &Database) -> TableWriter {
    TableWriter::new(database.clone(), None)
}

/// Creates or alters the tables, and returns a writer for them.
fn prepare(database: &Database) -> Result<TableWriter> {
    let mut database = database.clone();
    let client = database.server.connect()?;
    let (client, database) = transact(client, PREPARE_TIMEOUT, move |transaction| {
        transaction.batch_execute(LOCK_FOR_DDL)?;
        database.positions().prepare(transaction)?;
        database.table.prepare(transaction)?;
        Ok(database)
    })?;
    Ok(TableWriter::new(database, Some(client)))
}
