//! A PostGIS table. The positions stand beside it, and move in the transaction that adds the rows.

mod connect;
mod conninfo;
mod copy;
mod endpoint;
mod environment;
mod parameters;
mod ssl;
mod table;

use std::io::Write;

use arrow_schema::SchemaRef;
use postgres::{Client, GenericClient};

use self::connect::{Server, begin, quoted};
use self::table::Table;
use super::{Batch, Checkpoint, Destination, Keeper, Refused, Sink};
use crate::config::Feed;
use crate::encode::Column;
use crate::error::{Doing, Error, Result};
use crate::kafka::patiently;
use crate::position::{Partition, Position, Positions};

const VERSION: i32 = 1;
/// Rows wait here until their commit, so that no transaction stays open while the topic is quiet.
const DUE_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Database {
    feed: String,
    server: Server,
    table: Table,
}

impl Database {
    pub fn new(feed: &Feed, events: &SchemaRef) -> Result<Self> {
        let (server, mut table) = (Server::new(feed)?, Table::new(feed, events)?);
        let mut client = patiently(|| server.connect())?;
        let compared = table
            .locate(&mut client)
            .and_then(|()| table.compare(&mut client));
        compared.map_err(|error| {
            if let Error::Config(why) = error {
                feed.document.error("sink.table", why)
            } else {
                error
            }
        })?;
        Ok(Self {
            feed: feed.name.clone(),
            server,
            table,
        })
    }

    fn positions_table(&self) -> String {
        format!("{}.geosluice_positions", quoted(&self.table.schema))
    }

    fn has_positions(&self, client: &mut impl GenericClient) -> Result<bool> {
        Ok(client
            .query_one(
                "SELECT to_regclass($1) IS NOT NULL",
                &[&self.positions_table()],
            )?
            .get(0))
    }

    fn read_positions(&self, client: &mut Client) -> Result<Positions> {
        let query = format!(
            "SELECT topic, partition, next, topic_id, version FROM {} WHERE target = $1 AND feed = $2",
            self.positions_table()
        );
        let position = |row: postgres::Row| match row.get(4) {
            ..=VERSION => Ok((
                Partition::new(row.get::<_, &str>(0), row.get(1)),
                Position {
                    next: row.get(2),
                    topic_id: row.get(3),
                },
            )),
            _ => Err(Error::Config(
                "a later release wrote the positions in geosluice_positions".into(),
            )),
        };
        client
            .query(&query, &[&self.table.name, &self.feed])?
            .into_iter()
            .map(position)
            .collect()
    }

    fn prepare(&mut self) -> Result<Client> {
        let mut client = self.server.connect()?;
        let mut transaction = begin(&mut client)?;
        transaction.batch_execute("SELECT pg_advisory_xact_lock(hashtext('geosluice'))")?;
        self.table.prepare(&mut transaction)?;
        if !self.has_positions(&mut transaction)? {
            let columns = "target text, feed text, topic text, partition integer, next bigint NOT NULL, topic_id text NOT NULL, \
                           version integer NOT NULL, PRIMARY KEY (target, feed, topic, partition)";
            transaction.batch_execute(&format!(
                "CREATE TABLE {} ({columns})",
                self.positions_table()
            ))?;
        }
        transaction.commit()?;
        Ok(client)
    }
}

impl Destination for Database {
    fn open(&self) -> Result<Box<dyn Sink>> {
        let mut database = self.clone();
        let client = Some(patiently(|| database.prepare())?);
        Ok(Box::new(Writer {
            database,
            client,
            rows: Vec::new(),
        }))
    }

    fn keeper(&self) -> Keeper {
        Keeper::Sink
    }

    fn positions(&self) -> Result<Positions> {
        let mut client = self.server.connect()?;
        if self.has_positions(&mut client)? {
            self.read_positions(&mut client)
        } else {
            Ok(Positions::new())
        }
    }
}

struct Writer {
    database: Database,
    /// Dropped by any failure.
    client: Option<Client>,
    rows: Vec<u8>,
}

impl Writer {
    fn take_client(&mut self) -> Result<Client> {
        self.client
            .take()
            .map_or_else(|| self.database.server.connect(), Ok)
    }

    fn store_rows(&self, transaction: &mut postgres::Transaction) -> Result<()> {
        let table = &self.database.table;
        let names: Vec<_> = (0..table.events.fields().len())
            .map(|at| table.column(at))
            .collect();
        let (name, columns) = (table.sql_name(), names.join(", "));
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
            .chain(self.rows.chunks(64 << 10))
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

    fn move_positions(
        &self,
        transaction: &mut postgres::Transaction,
        checkpoint: &Checkpoint,
    ) -> Result<()> {
        let statement = format!(
            "WITH moves AS (SELECT * FROM unnest($3::text[], $4::int[], $5::bigint[], $6::bigint[], $7::text[]) AS m(topic, partition, first, next, topic_id)), \
             moved AS (UPDATE {0} p SET next = m.next, topic_id = m.topic_id FROM moves m \
               WHERE (p.target, p.feed, p.topic, p.partition, p.next) = ($1, $2, m.topic, m.partition, m.first) RETURNING 1), \
             added AS (INSERT INTO {0} SELECT $1, $2, topic, partition, next, topic_id, {VERSION} FROM moves WHERE first IS NULL ON CONFLICT DO NOTHING RETURNING 1) \
             SELECT (SELECT count(*) FROM moved) + (SELECT count(*) FROM added)",
            self.database.positions_table()
        );
        let (topics, partitions, from, next, ids): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            checkpoint
                .moves
                .iter()
                .map(|step| {
                    (
                        &*step.partition.topic,
                        step.partition.index,
                        step.from,
                        step.next,
                        checkpoint.topic_id(&step.partition),
                    )
                })
                .collect();
        let count: i64 = transaction
            .query_one(
                &statement,
                &[
                    &self.database.table.name,
                    &self.database.feed,
                    &topics,
                    &partitions,
                    &from,
                    &next,
                    &ids,
                ],
            )?
            .get(0);
        (count as usize == checkpoint.moves.len())
            .then_some(())
            .ok_or_else(Error::fenced)
    }
}

impl Sink for Writer {
    fn claim(&mut self, _: &[Partition]) -> Result<Positions> {
        let mut client = self.take_client()?;
        self.database
            .read_positions(&mut client)
            .inspect(|_| self.client = Some(client))
    }

    fn write(&mut self, batch: &Batch) -> Result<Refused> {
        let (columns, mut refused) = (Column::all(batch.events), Refused::new());
        for row in 0..batch.events.num_rows() {
            let start = self.rows.len();
            if let Err(fault) = copy::row(&self.database.table, &columns, row, &mut self.rows) {
                self.rows.truncate(start);
                refused.push((row, fault));
            }
        }
        Ok(refused)
    }

    fn is_due(&self) -> bool {
        self.rows.len() >= DUE_BYTES
    }

    /// The positions move last, so that a writer that freezes within its COPY holds nobody up.
    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let mut client = self.take_client()?;
        let mut transaction = begin(&mut client)?;
        if !self.rows.is_empty() {
            self.store_rows(&mut transaction)?;
        }
        self.move_positions(&mut transaction, checkpoint)?;
        transaction.commit()?;
        self.rows.clear();
        self.client = Some(client);
        Ok(())
    }

    fn abort(&mut self) {
        self.rows.clear();
    }
}
