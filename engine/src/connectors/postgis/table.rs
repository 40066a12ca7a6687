//! The table that takes the events: what it must look like, and how it is made and widened.

use arrow_schema::{Field, SchemaRef};
use geosluice_parse::{Tag, Type, schema};
use postgres::GenericClient;

use super::connect::quoted;
use super::{Mode, PostgisSettings};
use crate::connectors::columns::{self, Columns};
use crate::connectors::sink::SinkContext;
use crate::error::{Error, Result};

/// PostgreSQL cuts a longer name short.
const NAME_BYTES_MAX: usize = 63;

#[derive(Clone)]
pub struct Table {
    pub schema: String,
    pub name: String,
    pub events: SchemaRef,
    /// The columns of the track id and the time, if only the latest row of each track is kept.
    pub latest: Option<(usize, usize)>,
    /// For each column, the one kind of geometry that it takes, such as `PointZ`.
    pub kinds: Vec<Option<String>>,
    /// The columns that are NOT NULL.
    pub required: Vec<usize>,
}

fn srid(field: &Field) -> Option<u32> {
    schema::reference(field)?.wkid()
}

/// As PostgreSQL names it. A geometry is compared by its SRID.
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

/// A type modifier fixes the number of axes, which may differ from row to row. PostGIS also reads constraints.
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

impl Table {
    /// Finds the faults that need no database.
    pub fn new(
        settings: &PostgisSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let section = &context.section;
        let name = settings
            .table
            .clone()
            .filter(|name| !name.is_empty())
            .ok_or_else(|| section.error("table", "name the table"))?;
        for field in events.fields() {
            if field.name().len() > NAME_BYTES_MAX
                || field.name().contains('\0')
                || ["tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"].contains(&&**field.name())
            {
                let why = format!(
                    "PostgreSQL cannot have a column `{}`; rename it with select = \"... AS name\"",
                    field.name()
                );
                return Err(section.error("table", why));
            } else if schema::reference(field).is_some() && srid(field).is_none() {
                return Err(context.transform_section.error(
                    "transform_to",
                    "PostGIS needs a reference that has a WKID; set one here",
                ));
            }
        }
        let tags = schema::tagged(events, Tag::TrackId).zip(schema::tagged(events, Tag::TimeStart));
        let untagged = || {
            section.error(
                "mode",
                "this needs a field with the tag track_id, and one with time_start",
            )
        };
        let latest = (settings.mode == Mode::Latest)
            .then(|| tags.ok_or_else(untagged))
            .transpose()?;
        Ok(Self {
            schema: String::new(),
            name,
            events: events.clone(),
            latest,
            required: Vec::new(),
            kinds: vec![None; events.fields().len()],
        })
    }

    /// `a.b` is the table `b` of the schema `a`, if there is such a schema.
    pub fn locate(&mut self, client: &mut impl GenericClient) -> Result<()> {
        let (prefix, rest) = self.name.split_once('.').unwrap_or_default();
        if self.name.contains('\0') {
            return Err(Error::Config("its name holds a NUL".into()));
        }
        let query = "SELECT (SELECT nspname::text FROM pg_namespace WHERE nspname::text = $1), \
                     coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid WHERE c.oid = to_regclass($2)), current_schema())::text, \
                     current_setting('server_encoding')";
        let row = client.query_one(query, &[&prefix, &quoted(&self.name)])?;
        (self.schema, self.name) = match (row.get(0), row.get(1)) {
            (Some(schema), _) => (schema, rest.to_owned()),
            (_, Some(schema)) => (schema, self.name.clone()),
            _ => {
                return Err(Error::Config(
                    "the login has no schema to make it in; name one, as schema.table".into(),
                ));
            }
        };
        match row.get(2) {
            _ if self.name.len() > NAME_BYTES_MAX => Err(Error::Config(format!(
                "its name has over {NAME_BYTES_MAX} bytes"
            ))),
            "UTF8" | "SQL_ASCII" => Ok(()),
            other => Err(Error::Config(format!(
                "the database is in {other}, which cannot hold all text; use one in UTF8"
            ))),
        }
    }

    pub fn sql_name(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    pub fn column(&self, at: usize) -> String {
        quoted(self.events.field(at).name())
    }

    /// The columns that it lacks, or `None` if it does not exist. Any other difference is refused.
    pub fn compare(&mut self, client: &mut impl GenericClient) -> Result<Option<Columns>> {
        let has_postgis = self.check_references(client)?;
        let query = "SELECT attname::text, format_type(atttypid, atttypmod), atthasdef OR attidentity <> '', attnotnull FROM pg_attribute \
                     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        let rows = client.query(query, &[&self.sql_name()])?;
        let mut stored = Columns::new();
        for row in &rows {
            let name: String = row.get(0);
            let mut kind: String = row.get(1);
            let at = self.events.index_of(&name).ok();
            self.required.extend(at.filter(|_| row.get(3)));
            if let Some(at) = at.filter(|_| {
                has_postgis
                    && kind
                        .rsplit('.')
                        .next()
                        .is_some_and(|kind| kind.starts_with("geometry"))
            }) {
                self.kinds[at] = kind.split(['(', ',', ')']).nth(1).map(str::to_owned);
                kind = self.stored_geometry(client, at)?;
            }
            // A column that fills itself, such as a serial id, is the owner's business.
            if at.is_some() || !row.get::<_, bool>(2) {
                stored.push((
                    name,
                    if kind == "character varying" {
                        "text".into()
                    } else {
                        kind
                    },
                ));
            }
        }
        let wanted = self
            .events
            .fields()
            .iter()
            .map(|field| (field.name().clone(), type_name(field)))
            .collect();
        (!rows.is_empty())
            .then(|| columns::additions(&stored, &wanted).map_err(Error::Config))
            .transpose()
    }

    fn stored_geometry(&self, client: &mut impl GenericClient, at: usize) -> Result<String> {
        let field = self.events.field(at);
        let query = "SELECT srid, type::text FROM geometry_columns WHERE f_table_schema::text = $1 AND f_table_name::text = $2 AND f_geometry_column::text = $3";
        let row = client.query_opt(query, &[&self.schema, &self.name, field.name()])?;
        let (stated, kind): (i32, String) =
            row.map_or((0, "GEOMETRY".into()), |row| (row.get(0), row.get(1)));
        let fits_points = |axes: usize| {
            self.kinds[at].as_deref().is_none_or(|kind| {
                [["Point", "Geometry"], ["PointZ", "GeometryZ"]][axes - 2].contains(&kind)
            })
        };
        Ok(match schema::point_axes(field) {
            _ if srid(field).is_none() => "geometry".into(),
            Some(axes) if !fits_points(axes) => format!(
                "geometry({})",
                self.kinds[at].as_deref().unwrap_or_default()
            ),
            None if self.kinds[at].is_none() && kind != "GEOMETRY" => format!("geometry({kind})"),
            _ if stated == 0 && self.kinds[at].is_none() => type_name(field),
            _ => format!("geometry with SRID {stated}"),
        })
    }

    /// Returns whether the database has PostGIS.
    fn check_references(&self, client: &mut impl GenericClient) -> Result<bool> {
        let has_postgis = client
            .query_one("SELECT to_regclass('spatial_ref_sys') IS NOT NULL", &[])?
            .get(0);
        for srid in self
            .events
            .fields()
            .iter()
            .filter_map(|field| srid(field))
            .filter(|_| has_postgis)
        {
            if client
                .query_opt(
                    "SELECT FROM spatial_ref_sys WHERE srid = $1",
                    &[&(srid as i32)],
                )?
                .is_none()
            {
                return Err(Error::Config(format!(
                    "spatial_ref_sys has no SRID {srid}; add it, or set geometry.transform_to"
                )));
            }
        }
        Ok(has_postgis)
    }

    /// Makes or widens it. The caller holds the lock that keeps other nodes from doing the same.
    pub fn prepare(&mut self, client: &mut impl GenericClient) -> Result<()> {
        let table = self.sql_name();
        let events = self.events.clone();
        if schema::primary_geometry(&events).is_some() && !self.check_references(client)? {
            client.batch_execute("CREATE EXTENSION IF NOT EXISTS postgis")?;
        }
        let lacking = self.compare(client)?;
        let is_new = |field: &&arrow_schema::FieldRef| {
            lacking
                .as_ref()
                .is_none_or(|columns| columns.iter().any(|(name, _)| name == field.name()))
        };
        let new: Vec<_> = events.fields().iter().filter(is_new).collect();
        let declarations: Vec<_> = new.iter().map(|field| declaration(field)).collect();
        if lacking.is_none() {
            client.batch_execute(&format!(
                "CREATE TABLE {table} ({})",
                declarations.join(", ")
            ))?;
        } else if !new.is_empty() {
            client.batch_execute(&format!(
                "ALTER TABLE {table} ADD {}",
                declarations.join(", ADD ")
            ))?;
        }
        for field in new.iter().filter(|field| srid(field).is_some()) {
            client.batch_execute(&format!(
                "CREATE INDEX ON {table} USING gist ({})",
                quoted(field.name())
            ))?;
        }
        let unique = "SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] \
                      WHERE indrelid = to_regclass($1) AND attname::text = $2 AND indisunique AND indnkeyatts = 1 AND indpred IS NULL";
        if let Some((track, _)) = self.latest
            && client
                .query(unique, &[&table, events.field(track).name()])?
                .is_empty()
        {
            client.batch_execute(&format!(
                "CREATE UNIQUE INDEX ON {table} ({})",
                self.column(track)
            ))?;
        }
        Ok(())
    }
}
