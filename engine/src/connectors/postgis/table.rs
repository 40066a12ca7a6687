//! The table that a `postgis` sink writes to.
//!
//! Its columns are compared with the events' fields. A missing table is created and missing columns
//! are added, but an existing column is never changed: any other difference is an error.

use arrow_schema::{Field, SchemaRef};
use geosluice_parse::{Tag, Type, schema};
use postgres::GenericClient;

use super::connect::quoted;
use super::{PostgisSettings, WriteMode};
use crate::connectors::columns::{self, Columns};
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
    /// Set if only the latest row of each track is kept.
    pub latest: Option<TrackColumns>,
    /// For each column, the geometry type that its type modifier limits it to, such as `PointZ`.
    pub geometry_types: Vec<Option<String>>,
    /// The indexes of the columns that are NOT NULL.
    pub required: Vec<usize>,
    /// What an error advises for filling another table in its place.
    refill_command: String,
}

/// The indexes of the columns that say which track a row is of, and how recent it is.
#[derive(Clone, Copy)]
pub struct TrackColumns {
    pub track_id: usize,
    pub time: usize,
}

fn srid(field: &Field) -> Option<u32> {
    schema::reference(field)?.wkid()
}

/// A field's type as PostgreSQL names it. That of a geometry is not SQL, and serves only to compare SRIDs.
fn type_name(field: &Field) -> String {
    match schema::kind(field) {
        Type::String => "text".into(),
        Type::Short => "smallint".into(),
        Type::Long => "bigint".into(),
        Type::Float => "real".into(),
        Type::Double => "double precision".into(),
        Type::Timestamp => "timestamp with time zone".into(),
        Type::Binary => "bytea".into(),
        Type::Decimal(precision, scale) => format!("numeric({precision},{scale})"),
        Type::Geometry => format!("geometry with SRID {}", srid(field).unwrap_or(0)),
        kind if kind.is_nested() => "jsonb".into(),
        kind => kind.to_string(),
    }
}

/// A column's definition in SQL.
///
/// A type modifier such as `geometry(Point, 4326)` fixes the number of dimensions. Where that may differ
/// from row to row, CHECK constraints state the SRID instead, and PostGIS reads those too.
fn declaration(field: &Field) -> String {
    let name = quoted(field.name());
    match (srid(field), schema::point_axes(field)) {
        (Some(srid), Some(2)) => format!("{name} geometry(Point, {srid})"),
        (Some(srid), Some(_)) => {
            format!(
                "{name} geometry CHECK (ST_SRID({name}) = {srid}) CHECK (GeometryType({name}) = 'POINT')"
            )
        }
        (Some(srid), None) => format!("{name} geometry CHECK (ST_SRID({name}) = {srid})"),
        _ => format!("{name} {}", type_name(field)),
    }
}

fn check_field(field: &Field, context: &SinkContext) -> Result<()> {
    let name = field.name().as_str();
    if name.len() > NAME_BYTES_MAX || name.contains('\0') || SYSTEM_COLUMNS.contains(&name) {
        let why = format!(
            "PostgreSQL cannot have a column `{name}`; rename it with select = \"... AS name\""
        );
        return Err(context.section.error("table", why));
    }
    if schema::reference(field).is_some() && srid(field).is_none() {
        let why = "PostGIS needs a reference that has a WKID; set one here";
        return Err(context.transform_section.error("transform_to", why));
    }
    Ok(())
}

fn track_columns(events: &SchemaRef, context: &SinkContext) -> Result<TrackColumns> {
    if let Some(track_id) = schema::tagged(events, Tag::TrackId)
        && let Some(time) = schema::tagged(events, Tag::TimeStart)
    {
        return Ok(TrackColumns { track_id, time });
    }
    let why = "this needs a field with the tag track_id, and one with time_start. Tag them in the definition, \
               as `geosluice infer` does, and keep them in any select";
    Err(context.section.error("mode", why))
}

/// The type's name may be qualified by the schema that PostGIS is installed in.
fn is_geometry(column_type: &str) -> bool {
    let unqualified = column_type.rsplit('.').next().unwrap_or_default();
    unqualified.starts_with("geometry")
}

/// The `PointZ` of `geometry(PointZ,4326)`.
fn geometry_type_in(column_type: &str) -> Option<String> {
    column_type.split(['(', ',', ')']).nth(1).map(str::to_owned)
}

/// Whether a column of this geometry type takes points with 2 or 3 `axes`.
fn takes_points(geometry_type: &str, axes: usize) -> bool {
    if axes == 2 {
        matches!(geometry_type, "Point" | "Geometry")
    } else {
        matches!(geometry_type, "PointZ" | "GeometryZ")
    }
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
            return Err(context.section.error("table", "name the table"));
        }
        for field in events.fields() {
            check_field(field, context)?;
        }
        let latest = match settings.mode {
            WriteMode::Append => None,
            WriteMode::Latest => Some(track_columns(events, context)?),
        };
        Ok(Self {
            schema: String::new(),
            name,
            events: events.clone(),
            latest,
            required: Vec::new(),
            refill_command: context.feed.refill_command(context.label),
            geometry_types: vec![None; events.fields().len()],
        })
    }

    /// Finds the table's schema, and checks the database's encoding.
    ///
    /// `a.b` is the table `b` of the schema `a`, if there is such a schema. Any other name is looked up in
    /// the search path, and a new table goes into the current schema.
    pub fn resolve_name(&mut self, client: &mut impl GenericClient) -> Result<()> {
        let (prefix, rest) = self.name.split_once('.').unwrap_or_default();
        if self.name.contains('\0') {
            return Err(Error::Config("its name holds a NUL".into()));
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
                "the login has no schema to make it in; name one, as schema.table".into(),
            ));
        }
        if self.name.len() > NAME_BYTES_MAX {
            return Err(Error::Config(format!(
                "its name has over {NAME_BYTES_MAX} bytes"
            )));
        }
        match encoding {
            "UTF8" | "SQL_ASCII" => Ok(()),
            other => Err(Error::Config(format!(
                "the database is in {other}, which cannot hold all text; use one in UTF8"
            ))),
        }
    }

    pub fn sql_name(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    pub fn quoted_columns(&self) -> Vec<String> {
        let fields = self.events.fields().iter();
        fields.map(|field| quoted(field.name())).collect()
    }

    /// Returns the columns that the table lacks, or `None` if it does not exist. Any other difference is an error.
    ///
    /// It also fills in `required` and `geometry_types`.
    pub fn compare(&mut self, client: &mut impl GenericClient) -> Result<Option<Columns>> {
        let has_postgis = self.check_references(client)?;
        let query = "SELECT attname::text, format_type(atttypid, atttypmod), atthasdef OR attidentity <> '', attnotnull FROM pg_attribute \
                     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        let rows = client.query(query, &[&self.sql_name()])?;
        if rows.is_empty() {
            return Ok(None);
        }
        let mut stored = Columns::new();
        for row in &rows {
            let name: String = row.get(0);
            let mut column_type: String = row.get(1);
            let has_default: bool = row.get(2);
            let is_not_null: bool = row.get(3);
            if let Ok(index) = self.events.index_of(&name) {
                if is_not_null {
                    self.required.push(index);
                }
                if has_postgis && is_geometry(&column_type) {
                    self.geometry_types[index] = geometry_type_in(&column_type);
                    column_type = self.stored_geometry_type(client, index)?;
                }
            } else if has_default {
                // An extra column that fills itself, such as a serial id, does no harm.
                continue;
            }
            if column_type == "character varying" {
                column_type = "text".into();
            }
            stored.push((name, column_type));
        }
        let mut wanted = Columns::new();
        for field in self.events.fields() {
            wanted.push((field.name().clone(), type_name(field)));
        }
        let missing = columns::additions(&stored, &wanted).map_err(|why| {
            Error::Config(format!(
                "{why}. Alter the table, or name a new one and fill it with {} and no replay",
                self.refill_command
            ))
        })?;
        Ok(Some(missing))
    }

    /// Describes a geometry column. The text equals the `type_name` of its field only if the column can take that field.
    fn stored_geometry_type(
        &self,
        client: &mut impl GenericClient,
        index: usize,
    ) -> Result<String> {
        let field = self.events.field(index);
        let query = "SELECT srid, type::text FROM geometry_columns WHERE f_table_schema::text = $1 AND f_table_name::text = $2 AND f_geometry_column::text = $3";
        let row = client.query_opt(query, &[&self.schema, &self.name, field.name()])?;
        let stored_srid: i32 = row.as_ref().map_or(0, |row| row.get(0));
        let constrained_type: &str = row.as_ref().map_or("GEOMETRY", |row| row.get(1));
        if srid(field).is_none() {
            return Ok("geometry".into());
        }
        let type_modifier = self.geometry_types[index].as_deref();
        Ok(match (type_modifier, schema::point_axes(field)) {
            (Some(modifier), Some(axes)) if !takes_points(modifier, axes) => {
                format!("geometry({modifier})")
            }
            (None, None) if constrained_type != "GEOMETRY" => {
                format!("geometry({constrained_type})")
            }
            // A plain `geometry` column takes any SRID.
            (None, _) if stored_srid == 0 => type_name(field),
            _ => format!("geometry with SRID {stored_srid}"),
        })
    }

    /// Returns whether the database has PostGIS. If it has, it must know the SRID of every field.
    fn check_references(&self, client: &mut impl GenericClient) -> Result<bool> {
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

    /// Creates the table, or adds the columns that it lacks. The caller holds the lock that keeps other
    /// nodes from doing the same.
    pub fn prepare(&mut self, client: &mut impl GenericClient) -> Result<()> {
        let table = self.sql_name();
        if schema::primary_geometry(&self.events).is_some() && !self.check_references(client)? {
            client.batch_execute("CREATE EXTENSION IF NOT EXISTS postgis")?;
        }
        let missing = self.compare(client)?;
        let mut new_fields: Vec<_> = self.events.fields().iter().collect();
        if let Some(missing) = &missing {
            new_fields.retain(|field| missing.iter().any(|(name, _)| name == field.name()));
        }
        let declarations: Vec<_> = new_fields.iter().map(|field| declaration(field)).collect();
        if missing.is_none() {
            let columns = declarations.join(", ");
            client.batch_execute(&format!("CREATE TABLE {table} ({columns})"))?;
        } else if !new_fields.is_empty() {
            let columns = declarations.join(", ADD ");
            client.batch_execute(&format!("ALTER TABLE {table} ADD {columns}"))?;
        }
        for field in new_fields {
            if srid(field).is_some() {
                let column = quoted(field.name());
                client.batch_execute(&format!("CREATE INDEX ON {table} USING gist ({column})"))?;
            }
        }
        if let Some(latest) = self.latest {
            self.ensure_unique_index(client, latest.track_id)?;
        }
        Ok(())
    }

    /// `ON CONFLICT` needs a unique index on just that column.
    fn ensure_unique_index(&self, client: &mut impl GenericClient, index: usize) -> Result<()> {
        let table = self.sql_name();
        let name = self.events.field(index).name();
        let query = "SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] \
                     WHERE indrelid = to_regclass($1) AND attname::text = $2 AND indisunique AND indnkeyatts = 1 AND indpred IS NULL";
        if client.query(query, &[&table, name])?.is_empty() {
            let column = quoted(name);
            client.batch_execute(&format!("CREATE UNIQUE INDEX ON {table} ({column})"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_geometry_column_is_recognised_in_any_schema() {
        assert!(is_geometry("gis.geometry(PointZ,4326)"));
        assert!(!is_geometry("geography(Point,4326)"));
        assert_eq!(
            geometry_type_in("gis.geometry(PointZ,4326)").unwrap(),
            "PointZ"
        );
        assert_eq!(geometry_type_in("geometry"), None);
    }
}
