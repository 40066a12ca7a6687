//! One lane's writer for a `postgis` sink.
//!
//! Rows are buffered in the binary format of `COPY`, and are sent only at a commit. So no
//! transaction stays open while the source is quiet.

use std::io::{self, Write};
use std::sync::Arc;

use postgres::{Client, Transaction};

use super::database::{Database, LOCK_FOR_DDL, TRANSACTION_TIMEOUT, transact};
use super::table::{TargetTable, TrackColumns};
use super::{copy, journal};
use crate::encode::Column;
use crate::error::{Doing, Error, Result};
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, Sink};

/// With this much in its buffer, a writer asks for a commit.
const DUE_BYTES: usize = 8 << 20;
const COPY_CHUNK_BYTES: usize = 64 << 10;

pub struct TableWriter {
    database: Arc<Database>,
    /// Any failure drops the connection, and the next transaction opens a new one.
    client: Option<Client>,
    /// The uncommitted rows, as `COPY` takes them.
    rows: Vec<u8>,
}

impl TableWriter {
    pub fn new(database: Database, client: Option<Client>) -> Self {
        Self {
            database: Arc::new(database),
            client,
            rows: Vec::new(),
        }
    }

    pub fn transact<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Database, &mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = Arc::clone(&self.database);
        let client = match self.client.take() {
            Some(client) => client,
            None => database.server.connect()?,
        };
        let (client, result) = transact(client, TRANSACTION_TIMEOUT, move |transaction| {
            work(&database, transaction)
        })?;
        self.client = Some(client);
        Ok(result)
    }
}

impl Sink for TableWriter {
    fn claim(&mut self) -> Result<Positions> {
        self.transact(Database::own_positions)
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let columns = Column::all(events.columns());
        let mut refusals = Refusals::new();
        for row in 0..events.len() {
            let start = self.rows.len();
            if let Err(fault) = copy::row(&self.database.table, &columns, row, &mut self.rows) {
                self.rows.truncate(start);
                refusals.push((row, fault));
            }
        }
        Ok(refusals)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        let len = self.rows.len();
        let refusals = self.write(events);
        self.rows.truncate(len);
        refusals
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        self.transact(|database, transaction| {
            transaction.batch_execute(LOCK_FOR_DDL)?;
            journal::read(&database.table, transaction).map(Some)
        })
    }

    fn is_due(&self) -> bool {
        self.rows.len() >= DUE_BYTES
    }

    /// The positions are updated last, so that a writer that freezes within its COPY holds no lock on them.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        let mut rows = std::mem::take(&mut self.rows);
        let updates = checkpoint.updates.clone();
        let replayed = checkpoint.replayed.clone();
        let committed = self.transact(move |database, transaction| {
            if !rows.is_empty() {
                store_rows(&database.table, &rows, transaction)?;
            }
            journal::append(&database.table, transaction, &replayed)?;
            database.positions().update(transaction, &updates)?;
            rows.clear();
            Ok(rows)
        });
        match committed {
            Ok(buffer) => self.rows = buffer,
            // A dropped table may be the cause, and `claim` has the better message for that.
            Err(Error::Failed(why)) => match self.claim() {
                Err(gone @ Error::Failed(_)) => return Err(gone),
                _ => return Err(Error::Failed(why)),
            },
            Err(error) => return Err(error),
        }
        Ok(Commit::Done)
    }

    fn abort(&mut self) {
        self.rows.clear();
    }

    fn seek(&mut self, positions: &Positions) -> Result<()> {
        let positions = positions.clone();
        self.transact(move |database, transaction| {
            database.positions().overwrite(transaction, &positions)
        })
    }
}

fn store_rows(table: &TargetTable, rows: &[u8], transaction: &mut Transaction) -> Result<()> {
    match table.latest {
        Some(track_columns) => upsert_rows(table, track_columns, rows, transaction),
        None => {
            let columns = table.quoted_columns().join(", ");
            copy_rows(&table.sql_name(), &columns, rows, transaction)
        }
    }
}

/// Keeps the latest row of each track. `COPY` cannot update, so the rows go through a temporary table.
fn upsert_rows(
    table: &TargetTable,
    track_columns: TrackColumns,
    rows: &[u8],
    transaction: &mut Transaction,
) -> Result<()> {
    const INCOMING: &str = "pg_temp.geosluice_incoming";
    let name = table.sql_name();
    let column_names = table.quoted_columns();
    let columns = column_names.join(", ");
    transaction.batch_execute(&format!(
        "CREATE TEMP TABLE IF NOT EXISTS geosluice_incoming ON COMMIT DELETE ROWS AS SELECT {columns} FROM {name} WITH NO DATA"
    ))?;
    copy_rows(INCOMING, &columns, rows, transaction)?;

    let track = &column_names[track_columns.track_id];
    let time = &column_names[track_columns.time];
    let assignments: Vec<_> = column_names
        .iter()
        .map(|column| format!("{column} = excluded.{column}"))
        .collect();
    let assignments = assignments.join(", ");
    // Of two rows with the same time, the one that was written later wins.
    transaction.batch_execute(&format!(
        "INSERT INTO {name} AS stored ({columns}) SELECT DISTINCT ON ({track}) {columns} FROM {INCOMING} ORDER BY {track}, {time} DESC, ctid DESC \
         ON CONFLICT ({track}) DO UPDATE SET {assignments} WHERE stored.{time} IS NULL OR stored.{time} <= excluded.{time}"
    ))?;
    Ok(())
}

fn copy_rows(
    target: &str,
    columns: &str,
    rows: &[u8],
    transaction: &mut Transaction,
) -> Result<()> {
    let statement = format!("COPY {target} ({columns}) FROM STDIN (FORMAT binary)");
    let mut stream = transaction.copy_in(&statement)?;
    let written = write_copy_data(&mut stream, rows);
    // The server's error comes first, since it says why a write failed.
    stream.finish()?;
    written.or_retry("PostgreSQL")
}

fn write_copy_data(stream: &mut impl Write, rows: &[u8]) -> io::Result<()> {
    stream.write_all(copy::HEADER)?;
    for chunk in rows.chunks(COPY_CHUNK_BYTES) {
        stream.write_all(chunk)?;
    }
    stream.write_all(copy::TRAILER)
}
