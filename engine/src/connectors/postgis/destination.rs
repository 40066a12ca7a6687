//! Makes a `Database` the destination of a `postgis` sink.
//!
//! Opening a lane's writer creates or alters the tables. Asking for the identity or the stored positions changes
//! nothing.

use std::time::Duration;

use postgres::Client;

use super::database::{Database, LOCK_FOR_DDL};
use super::session::{CALL_TIMEOUT, Session};
use super::writer::TableWriter;
use super::{ddl, privileges};
use crate::connectors::sink::{Destination, StoredPositions};
use crate::error::Result;
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::retry::retry_briefly;

/// Adding a column may build an index on a large table, and widening one rewrites the table.
const PREPARE_TIMEOUT: Duration = Duration::from_secs(3600);

impl Destination for Database {
    fn open(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(retry_briefly(|| prepare(self))?))
    }

    fn check(&self) -> Result<()> {
        ask(self, privileges::check)?;
        self.stored_positions().map(drop)
    }

    /// Unlike a server's identifier, the time of its start is never hidden, or shared with a clone.
    fn place(&self) -> Result<Option<String>> {
        let database: String = ask(self, |_, client| {
            let query = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()";
            Ok(client.query_one(query, &[])?.get(0))
        })?;
        Ok(Some(format!(
            "postgis {database} {}\n",
            self.table.sql_name()
        )))
    }

    fn identity(&self) -> Result<String> {
        let server: String = ask(self, |_, client| {
            // Some hosted servers hide the identifier that tells them from others.
            let may_ask = "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')";
            let query = if client.query_one(may_ask, &[])?.get(0) {
                "SELECT system_identifier || ' ' || current_database() FROM pg_control_system()"
            } else {
                "SELECT current_database()::text"
            };
            Ok(client.query_one(query, &[])?.get(0))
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
        ask(self, |database, client| {
            database.positions().read(client).map(Some)
        })
    }
}

/// Runs a query on a connection of its own.
fn ask<T: Send + 'static>(
    database: &Database,
    query: impl FnOnce(&Database, &mut Client) -> Result<T> + Send + 'static,
) -> Result<T> {
    let database = database.clone();
    Session::new(&database.server, CALL_TIMEOUT)
        .commit_after(move |client| query(&database, client))
}

/// Creates or alters the tables, and returns a writer for them.
fn prepare(database: &Database) -> Result<TableWriter> {
    let database = database.clone();
    Session::new(&database.server, PREPARE_TIMEOUT).commit_after(move |client| {
        client.batch_execute(LOCK_FOR_DDL)?;
        database.positions().prepare(client)?;
        ddl::prepare(&database.table, &database.feed, client)?;
        let layout = database.table.lock_layout(client)?;
        Ok(TableWriter::new(database, layout))
    })
}
