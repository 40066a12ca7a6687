//! Reads and updates `geosluice_positions`, the table of offsets in the schema of the target table.
//!
//! Each row names its target table twice: `target` by name, and `table_oid` by identity. They differ once
//! that table has been dropped and recreated. Restoring a dump gives every table a new oid. That shows in
//! `positions_oid`, the oid that this table had when the row was written, and then the name alone counts.

use postgres::Client;
use postgres::types::ToSql;

use super::catalog::exists;
use super::connect::quoted;
use super::ddl::{allow_widening, change_schema};
use super::table::TargetTable;
use crate::connectors::sink::StoredPositions;
use crate::error::{Error, Result};
use crate::runtime::position::{Partition, Position, Positions, VERSION_1_REPLAY_MARK};
use crate::runtime::sink::PositionUpdate;

const VERSION: i32 = 2;
const VERSION_1_COLUMNS: &str = "target text, feed text, topic text, partition integer, next bigint NOT NULL, \
    topic_id text NOT NULL, version integer NOT NULL, PRIMARY KEY (target, feed, topic, partition)";
const VERSION_2_COLUMNS: [&str; 5] = [
    "table_oid oid",
    "positions_oid oid",
    "leader_epoch integer",
    "passes text",
    "tick bigint",
];

/// One feed's rows for one table.
pub struct PositionsTable<'a> {
    pub table: &'a TargetTable,
    pub feed: &'a str,
}

impl PositionsTable<'_> {
    pub fn sql_name(&self) -> String {
        format!("{}.geosluice_positions", quoted(&self.table.schema))
    }

    /// Creates or upgrades the table. Call this before the target table is created, or a dropped one would go unnoticed.
    pub fn prepare(&self, client: &mut Client) -> Result<()> {
        let name = self.sql_name();
        if !exists(client, &name)? {
            let columns = format!("{VERSION_1_COLUMNS}, {}", VERSION_2_COLUMNS.join(", "));
            change_schema(client, &format!("CREATE TABLE {name} ({columns})"))?;
        }
        let find_last_column =
            "SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = 'tick'";
        if client.query_opt(find_last_column, &[&name])?.is_none() {
            let upgrade = format!(
                "ALTER TABLE {name} ADD IF NOT EXISTS {}",
                VERSION_2_COLUMNS.join(", ADD IF NOT EXISTS ")
            );
            change_schema(client, &upgrade)?;
        }
        // With version 1, each column had just the type of its field, so a wider field is one that has been widened.
        let find_version_1 =
            format!("SELECT FROM {name} WHERE target = $1 AND positions_oid IS NULL LIMIT 1");
        if client
            .query_opt(&find_version_1, &[&self.table.name])?
            .is_some()
        {
            allow_widening(self.table, client)?;
        }
        // Rows from version 1, or from a restored dump, are tied to the table that now has their name.
        let identify = format!(
            "UPDATE {name} SET table_oid = coalesce(to_regclass($2)::oid, 0), positions_oid = tableoid \
             WHERE target = $1 AND positions_oid IS DISTINCT FROM tableoid"
        );
        client.execute(&identify, &[&self.table.name, &self.table.sql_name()])?;
        Ok(())
    }

    pub fn read(&self, client: &mut Client) -> Result<StoredPositions> {
        let mut stored = StoredPositions::default();
        if !exists(client, &self.sql_name())? {
            return Ok(stored);
        }
        // Through JSON, the columns that version 1 lacks are null.
        let query = format!(
            "SELECT feed, topic, partition, next, topic_id, version, (added ->> 'leader_epoch')::int AS leader_epoch, \
               coalesce(added ->> 'passes', '') AS passes, coalesce((added ->> 'tick')::bigint, 0) AS tick, \
               to_regclass($2) IS NOT NULL AND ((added ->> 'positions_oid')::oid IS DISTINCT FROM p.tableoid \
                 OR (added ->> 'table_oid')::oid = to_regclass($2)::oid) AS is_current \
             FROM {} AS p, to_jsonb(p) AS added WHERE target = $1",
            self.sql_name()
        );
        for row in client.query(&query, &[&self.table.name, &self.table.sql_name()])? {
            if row.get::<_, i32>("version") > VERSION {
                return Err(Error::Config(
                    "a later release of geosluice wrote the offsets in geosluice_positions".into(),
                ));
            }
            let feed: String = row.get("feed");
            let is_current: bool = row.get("is_current");
            let partition = Partition::new(row.get::<_, &str>("topic"), row.get("partition"));
            let position = Position {
                next: row.get("next"),
                tick: row.get("tick"),
                topic_id: row.get("topic_id"),
                leader_epoch: row.get("leader_epoch"),
                passes: row.get::<_, String>("passes").into(),
            };
            if feed == self.feed {
                let is_replay_mark = *partition.topic == *VERSION_1_REPLAY_MARK;
                if !is_current && !is_replay_mark {
                    stored.is_replaced = true;
                }
                stored.own.insert(partition, position);
            } else if is_current {
                stored
                    .others
                    .entry(feed)
                    .or_default()
                    .insert(partition, position);
            }
        }
        Ok(stored)
    }

    /// Moves the positions. It fails if another writer has moved one, or if the target table has been recreated.
    pub fn update(&self, client: &mut Client, updates: &[PositionUpdate]) -> Result<()> {
        let statement = format!(
            "WITH updates AS (SELECT * FROM unnest($4::text[], $5::int[], $6::bigint[], $7::bigint[], $8::text[], $9::int[], $10::text[], \
               $12::bigint[], $13::bigint[]) AS u(topic, partition, old, next, topic_id, leader_epoch, passes, old_tick, tick)), \
             moved AS (UPDATE {0} AS p \
               SET next = u.next, tick = u.tick, topic_id = u.topic_id, leader_epoch = u.leader_epoch, passes = u.passes, version = {VERSION} \
               FROM updates AS u WHERE (p.target, p.feed, p.topic, p.partition, p.next) = ($1, $2, u.topic, u.partition, u.old) \
               AND coalesce(p.tick, 0) = u.old_tick \
               AND (p.positions_oid IS DISTINCT FROM p.tableoid OR p.table_oid = to_regclass($3)::oid) RETURNING 1), \
             added AS (INSERT INTO {0} \
               (target, feed, table_oid, positions_oid, version, topic, partition, next, tick, topic_id, leader_epoch, passes) \
               SELECT $1, $2, to_regclass($3), to_regclass($11), {VERSION}, topic, partition, next, tick, topic_id, leader_epoch, passes \
               FROM updates WHERE old IS NULL ON CONFLICT DO NOTHING RETURNING 1) \
             SELECT (SELECT count(*) FROM moved) + (SELECT count(*) FROM added)",
            self.sql_name()
        );
        let parameters: [&(dyn ToSql + Sync); _] = [
            &self.table.name,
            &self.feed,
            &self.table.sql_name(),
            &column(updates, |update| &*update.partition.topic),
            &column(updates, |update| update.partition.index),
            &column(updates, |update| update.from.map(|old| old.next)),
            &column(updates, |update| update.to.next),
            &column(updates, |update| &update.to.topic_id),
            &column(updates, |update| update.to.leader_epoch),
            &column(updates, |update| update.to.passes.to_string()),
            &self.sql_name(),
            &column(updates, |update| update.from.map(|old| old.tick)),
            &column(updates, |update| update.to.tick),
        ];
        let count: i64 = client.query_one(&statement, &parameters)?.get(0);
        if count as usize != updates.len() {
            return Err(Error::fenced());
        }
        Ok(())
    }

    /// Sets these positions, and forgets those that were for a table which has been dropped.
    pub fn overwrite(&self, client: &mut Client, positions: &Positions) -> Result<()> {
        let updates: Vec<_> = positions
            .iter()
            .map(|(partition, position)| PositionUpdate {
                partition: partition.clone(),
                from: None,
                to: position.clone(),
            })
            .collect();
        let delete = format!(
            "DELETE FROM {} WHERE target = $1 AND feed = $2 \
             AND (table_oid <> to_regclass($3)::oid OR (topic, partition) IN (SELECT * FROM unnest($4::text[], $5::int[])))",
            self.sql_name()
        );
        let topics = column(&updates, |update| &*update.partition.topic);
        let indexes = column(&updates, |update| update.partition.index);
        client.execute(
            &delete,
            &[
                &self.table.name,
                &self.feed,
                &self.table.sql_name(),
                &topics,
                &indexes,
            ],
        )?;
        self.update(client, &updates)
    }
}

/// One value of each update, as an array for `unnest`.
fn column<'a, T>(updates: &'a [PositionUpdate], value: impl Fn(&'a PositionUpdate) -> T) -> Vec<T> {
    updates.iter().map(value).collect()
}
