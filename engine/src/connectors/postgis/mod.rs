//! The `postgis` sink writes to a table. The positions stand beside it, and move in the transaction that adds the rows.

mod connect;
mod conninfo;
mod copy;
mod endpoint;
mod environment;
mod journal;
mod parameters;
mod positions;
mod ssl;
mod table;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use arrow_schema::SchemaRef;
use postgres::{Client, Transaction};
use serde::Deserialize;

use self::connect::{Server, begin};
use self::positions::PositionsTable;
use self::table::Table;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext, StoredPositions};
use crate::encode::Column;
use crate::error::{Doing, Error, Result};
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, PositionStore, Sink};
use crate::settings::{Auth, Secret};
use crate::support::deadline;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

/// Rows wait here until their commit, so that no transaction stays open while the topic is quiet.
const DUE_BYTES: usize = 8 << 20;
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
/// Adding a column may build an index on a large table.
const PREPARE_TIMEOUT: Duration = Duration::from_secs(3600);

/// Keeps other nodes from making the same tables at the same time.
const LOCK_FOR_DDL: &str =
    "SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('geosluice'))";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PostgisSettings {
    url: Option<Secret>,
    table: Option<String>,
    mode: Mode,
    auth: Auth,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Append,
    /// One row for each track.
    Latest,
}

impl SinkConnector for PostgisSettings {
    fn target(&self) -> String {
        let server = match &self.url {
            Some(Secret::Variable(name) | Secret::File(name)) => name.clone(),
            Some(Secret::Text(url)) => connect::server_name(url),
            None => String::new(),
        };
        format!("{server} {}", self.table.as_deref().unwrap_or_default())
    }

    fn address(&self, context: &SinkContext) -> Result<Option<String>> {
        Ok(Some(format!(
            "postgis:{}",
            connect::address(self, context)?
        )))
    }

    fn stores_positions(&self) -> bool {
        true
    }

    /// The database gives each connection one core.
    fn is_mostly_waited_for(&self) -> bool {
        true
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        Ok(Arc::new(Database::new(self, context, schema)?))
    }
}

#[derive(Clone)]
struct Database {
    feed: String,
    server: Server,
    table: Table,
    /// Its name as the feed file has it.
    stated_table: String,
    seek_command: String,
}

/// Commits `work`, or abandons the connection. Whether abandoned work was committed is told by the positions.
fn transact<T: Send + 'static>(
    mut client: Client,
    limit: Duration,
    work: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
) -> Result<(Client, T)> {
    deadline::within(limit, "PostgreSQL", move || {
        let mut transaction = begin(&mut client)?;
        let result = work(&mut transaction)?;
        transaction.commit()?;
        Ok((client, result))
    })
}

impl Database {
    fn new(settings: &PostgisSettings, context: &SinkContext, events: &SchemaRef) -> Result<Self> {
        let server = Server::new(settings, context)?;
        let unplaced = Table::new(settings, context, events)?;
        let table = retry_briefly(|| {
            let mut table = unplaced.clone();
            let compared = transact(server.connect()?, TRANSACTION_TIMEOUT, move |transaction| {
                table.locate(transaction)?;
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

    fn positions(&self) -> PositionsTable<'_> {
        PositionsTable {
            table: &self.table,
            feed: &self.feed,
        }
    }

    /// A writer that has yet to connect, and has made nothing.
    fn writer(&self) -> TableWriter {
        TableWriter {
            database: Arc::new(self.clone()),
            client: None,
            rows: Vec::new(),
        }
    }

    fn prepare(&self) -> Result<TableWriter> {
        let mut database = self.clone();
        let (client, database) = transact(
            self.server.connect()?,
            PREPARE_TIMEOUT,
            move |transaction| {
                transaction.batch_execute(LOCK_FOR_DDL)?;
                database.positions().prepare(transaction)?;
                database.table.prepare(transaction)?;
                Ok(database)
            },
        )?;
        Ok(TableWriter {
            client: Some(client),
            ..database.writer()
        })
    }

    /// Fails if the feed's positions are for a table that has gone.
    fn own_positions(&self, transaction: &mut Transaction) -> Result<Positions> {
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

    fn identity(&self) -> Result<String> {
        let server: String = self.writer().transact(|_, transaction| {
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
        self.writer()
            .transact(|database, transaction| database.positions().read(transaction).map(Some))
    }
}

struct TableWriter {
    database: Arc<Database>,
    /// Dropped by any failure.
    client: Option<Client>,
    rows: Vec<u8>,
}

impl TableWriter {
    fn transact<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Database, &mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = Arc::clone(&self.database);
        let client = self
            .client
            .take()
            .map_or_else(|| database.server.connect(), Ok)?;
        let (client, result) = transact(client, TRANSACTION_TIMEOUT, move |transaction| {
            work(&database, transaction)
        })?;
        self.client = Some(client);
        Ok(result)
    }
}

fn store_rows(table: &Table, rows: &[u8], transaction: &mut Transaction) -> Result<()> {
    let names: Vec<_> = (0..table.events.fields().len())
        .map(|at| table.column(at))
        .collect();
    let name = table.sql_name();
    let columns = names.join(", ");
    if table.latest.is_some() {
        let create = format!(
            "CREATE TEMP TABLE IF NOT EXISTS geosluice_incoming ON COMMIT DELETE ROWS AS SELECT {columns} FROM {name} WITH NO DATA"
        );
        transaction.batch_execute(&create)?;
    }
    let target = if table.latest.is_some() {
        "pg_temp.geosluice_incoming"
    } else {
        &name
    };
    let mut copy = transaction.copy_in(&format!(
        "COPY {target} ({columns}) FROM STDIN (FORMAT binary)"
    ))?;
    let mut pieces = [copy::HEADER]
        .into_iter()
        .chain(rows.chunks(64 << 10))
        .chain([copy::TRAILER]);
    let written = pieces.try_for_each(|piece| copy.write_all(piece));
    copy.finish()?;
    written.or_retry("PostgreSQL")?;
    if let Some((track, time)) = table
        .latest
        .map(|(track, time)| (&names[track], &names[time]))
    {
        let changes = names
            .iter()
            .map(|name| format!("{name} = excluded.{name}"))
            .collect::<Vec<_>>()
            .join(", ");
        // Of two rows with one time, the later wins.
        transaction.batch_execute(&format!(
                "INSERT INTO {name} AS stored ({columns}) SELECT DISTINCT ON ({track}) {columns} FROM {target} ORDER BY {track}, {time} DESC, ctid DESC \
                 ON CONFLICT ({track}) DO UPDATE SET {changes} WHERE stored.{time} IS NULL OR stored.{time} <= excluded.{time}"
            ))?;
    }
    Ok(())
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

    /// The positions move last, so that a writer that freezes within its COPY holds nobody up.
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
            // If the table has gone, that is the better message.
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
