//! The table that a `postgis` sink writes to: its name, and whether it can take the events.

use arrow_schema::{Field, SchemaRef};
use geosluice_parse::schema;
use postgres::Client;

use super::PostgisSettings;
use super::catalog::StoredTable;
use super::conflict::ConflictRule;
use super::connect::quoted;
use super::layout::{Layout, TargetColumn, match_columns, srid};
use crate::connectors::sink::SinkContext;
use crate::error::{Error, Result};

/// PostgreSQL truncates a longer identifier.
const NAME_BYTES_MAX: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"];

#[derive(Clone)]
pub struct TargetTable {
    pub schema: String,
    pub name: String,
    pub events: SchemaRef,
    pub conflicts: ConflictRule,
    /// What an error advises for filling another table in its place.
    refill_command: String,
}

/// How a table that exists suits the events.
pub struct Comparison {
    /// For each field, its column, if the table has one.
    pub columns: Vec<Option<TargetColumn>>,
    pub may_be_widened: bool,
}

fn check_field(field: &Field, context: &SinkContext) -> Result<()> {
    let name = field.name().as_str();
    if name.len() > NAME_BYTES_MAX || name.contains('\0') || SYSTEM_COLUMNS.contains(&name) {
        let why = format!(
            "`{name}` is not a valid column name in PostgreSQL; rename the field with \
             select = \"... AS name\""
        );
        return Err(context.section.error("table", why));
    }
    if schema::reference(field).is_some() && srid(field).is_none() {
        let why =
            "PostGIS needs a spatial reference that has a WKID; set this key to one, such as 4326";
        return Err(context.transform_section.error("transform_to", why));
    }
    Ok(())
}

impl TargetTable {
    /// Checks all that can be checked without the database. Call `resolve_name` next.
    pub fn new(
        settings: &PostgisSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let name = settings.table.clone().unwrap_or_default();
        if name.is_empty() {
            return Err(context
                .section
                .error("table", "set this key to the name of the table"));
        }
        for field in events.fields() {
            check_field(field, context)?;
        }
        Ok(Self {
            schema: String::new(),
            name,
            events: events.clone(),
            conflicts: ConflictRule::new(settings, context, events)?,
            refill_command: context.feed.refill_command(context.label),
        })
    }

    /// Finds the table's schema, and checks the database's encoding.
    ///
    /// `a.b` is the table `b` of the schema `a`, if there is such a schema. Any other name is looked up in
    /// the search path, and a new table goes into the current schema.
    pub fn resolve_name(&mut self, client: &mut Client) -> Result<()> {
        let (prefix, rest) = self.name.split_once('.').unwrap_or_default();
        if self.name.contains('\0') {
            return Err(Error::Config(
                "the table name contains a NUL character".into(),
            ));
        }
        let query = "SELECT (SELECT nspname::text FROM pg_namespace WHERE nspname::text = $1), \
                     coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid WHERE c.oid = to_regclass($2)), current_schema())::text, \
                     current_setting('server_encoding')";
        let row = client.query_one(query, &[&prefix, &quoted(&self.name)])?;
        let named_schema: Option<String> = row.get(0);
        let default_schema: Option<String> = row.get(1);
        let encoding: &str = row.get(2);
        if let Some(schema) = named_schema {
            self.schema = schema;
            self.name = rest.to_owned();
        } else if let Some(schema) = default_schema {
            self.schema = schema;
        } else {
            return Err(Error::Config(
                "the role's search_path has no schema to create the table in; write the table \
                 name as schema.table"
                    .into(),
            ));
        }
        if self.name.len() > NAME_BYTES_MAX {
            return Err(Error::Config(format!(
                "the table name is longer than {NAME_BYTES_MAX} bytes"
            )));
        }
        match encoding {
            "UTF8" | "SQL_ASCII" => Ok(()),
            other => Err(Error::Config(format!(
                "the database's encoding is {other}, which cannot store all characters; use a \
                 database with the encoding UTF8"
            ))),
        }
    }

    pub fn sql_name(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    /// `None` if the table does not exist. It fails if the table cannot take the events, even with added columns.
    pub fn compare(&self, client: &mut Client) -> Result<Option<Comparison>> {
        let has_postgis = self.check_references(client)?;
        let Some(stored) = StoredTable::read(client, &self.sql_name())? else {
            return Ok(None);
        };
        let columns = match_columns(&self.events, &stored).map_err(|why| self.refusal(why))?;
        for (field, column) in self.events.fields().iter().zip(&columns) {
            if let Some(column) = column
                && let Some(srid) = srid(field).filter(|_| has_postgis)
            {
                self.check_srid_constraint(client, &column.name, srid)?;
            }
        }
        Ok(Some(Comparison {
            columns,
            may_be_widened: stored.may_be_widened,
        }))
    }

    /// Says why the table cannot take the events, and what to do.
    pub fn refusal(&self, why: String) -> Error {
        Error::Config(format!(
            "{why}. Alter the table, or name a new one and backfill it with {} (do not replay \
             the rejects into it)",
            self.refill_command
        ))
    }

    /// A column of plain `geometry` may state its SRID in a CHECK constraint, which PostGIS's view shows.
    fn check_srid_constraint(&self, client: &mut Client, column: &str, wanted: u32) -> Result<()> {
        let query = "SELECT srid FROM geometry_columns \
                     WHERE f_table_schema::text = $1 AND f_table_name::text = $2 AND f_geometry_column::text = $3";
        let row = client.query_opt(query, &[&self.schema, &self.name, &column])?;
        let stored: i32 = row.map_or(0, |row| row.get(0));
        if stored != 0 && stored != wanted as i32 {
            return Err(self.refusal(format!(
                "`{column}` is stored with SRID {stored}, but the feed has SRID {wanted}"
            )));
        }
        Ok(())
    }

    /// Reads the table as it is now, and keeps it from being altered until the transaction ends.
    pub fn lock_layout(&self, client: &mut Client) -> Result<Layout> {
        let name = self.sql_name();
        // Preparing takes the lock. Unlike LOCK TABLE it needs no privilege, and suits every kind of table.
        client.prepare(&format!("SELECT FROM {name}"))?;
        let stored = StoredTable::read(client, &name)?;
        let stored = stored.ok_or_else(|| Error::Failed(format!("there is no table {name}")))?;
        Layout::new(&self.events, &stored)
            .map_err(|why| Error::Failed(format!("the table {name} has been altered: {why}")))
    }

    /// Returns whether the database has PostGIS. If it has, it must know the SRID of every field.
    pub fn check_references(&self, client: &mut Client) -> Result<bool> {
        let has_postgis: bool = client
            .query_one("SELECT to_regclass('spatial_ref_sys') IS NOT NULL", &[])?
            .get(0);
        if !has_postgis {
            return Ok(false);
        }
        for field in self.events.fields() {
            let Some(srid) = srid(field) else {
                continue;
            };
            let query = "SELECT FROM spatial_ref_sys WHERE srid = $1";
            if client.query_opt(query, &[&(srid as i32)])?.is_none() {
                return Err(Error::Config(format!(
                    "spatial_ref_sys has no SRID {srid}; add it, or set geometry.transform_to"
                )));
            }
        }
        Ok(true)
    }
}
