//! Makes the table ready for the events. It creates the table, or adds and widens columns, and indexes the key.
//!
//! Only a table that bears the [`WIDENING_MARK`] has a column's type changed, since that rewrites the whole table.

use arrow_schema::Field;
use geosluice_parse::{Type, schema};
use postgres::Client;
use postgres::error::SqlState;

use super::catalog::WIDENING_MARK;
use super::connect::quoted;
use super::layout::{Layout, TargetColumn, srid};
use super::table::{Comparison, TargetTable};
use crate::connectors::columns::{Widening, widening};
use crate::error::{Error, Result};
use crate::observe::log;

/// From here on, a `bigint` rounds to a double that no `bigint` can hold.
const BIGINT_ROUNDING_OVER: i64 = i64::MAX - 511;

/// Runs a statement that the feed's role may lack the right to.
pub fn change_schema(client: &mut Client, statement: &str) -> Result<()> {
    match client.batch_execute(statement) {
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            Err(Error::Config(format!(
                "{}. Run the following statement as an owner, and grant the feed's role read \
                 and write privileges on that table: {statement}",
                Error::from(error)
            )))
        }
        other => Ok(other?),
    }
}

/// The caller holds the lock that keeps other nodes from doing the same.
pub fn prepare(table: &TargetTable, feed: &str, client: &mut Client) -> Result<()> {
    if schema::primary_geometry(&table.events).is_some() && !table.check_references(client)? {
        client.batch_execute("CREATE EXTENSION IF NOT EXISTS postgis")?;
    }
    match table.compare(client)? {
        Some(comparison) => alter(table, feed, &comparison, client)?,
        None => {
            create(table, client)?;
            log::info(format_args!(
                "{feed}: creating the table {}",
                table.sql_name()
            ));
        }
    }
    if !table.conflicts.key.is_empty() {
        let layout = table.lock_layout(client)?;
        index_key(table, &layout, client)?;
    }
    Ok(())
}

/// Gives the table the mark, if the feed's role owns it and it has no comment.
pub fn allow_widening(table: &TargetTable, client: &mut Client) -> Result<()> {
    let name = table.sql_name();
    let query = "SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p') \
                 AND pg_has_role(relowner, 'USAGE') AND obj_description(oid, 'pg_class') IS NULL";
    if client.query_opt(query, &[&name])?.is_some() {
        client.batch_execute(&format!("COMMENT ON TABLE {name} IS '{WIDENING_MARK}'"))?;
    }
    Ok(())
}

fn create(table: &TargetTable, client: &mut Client) -> Result<()> {
    let fields = table.events.fields();
    let declarations: Vec<_> = fields.iter().map(|field| declaration(field)).collect();
    let columns = declarations.join(", ");
    client.batch_execute(&format!("CREATE TABLE {} ({columns})", table.sql_name()))?;
    for field in fields {
        index_geometry(table, field, client)?;
    }
    allow_widening(table, client)
}

fn alter(
    table: &TargetTable,
    feed: &str,
    comparison: &Comparison,
    client: &mut Client,
) -> Result<()> {
    let name = table.sql_name();
    let mut changes = Vec::new();
    let mut new_fields = Vec::new();
    for (field, column) in table.events.fields().iter().zip(&comparison.columns) {
        let Some(column) = column else {
            changes.push(format!("ADD {}", declaration(field)));
            new_fields.push(field);
            continue;
        };
        let kind = schema::kind(field);
        let stored_kind = column.storage.number_type();
        let Some(widening) = stored_kind.and_then(|stored| widening(&stored, &kind)) else {
            continue;
        };
        let change = format!("ALTER {} TYPE {}", column.sql_name(), type_name(&kind));
        if !comparison.may_be_widened {
            log::info_once(format!(
                "{feed}: `{}` is stored as {}, but the feed has {kind}, so values that do not \
                 fit are rejected. To accept all values, run: ALTER TABLE {name} {change}",
                column.name, column.declared_type
            ));
            continue;
        }
        if widening == Widening::LongToDouble {
            check_fits_double(table, column, client)?;
        }
        changes.push(change);
    }
    if changes.is_empty() {
        return Ok(());
    }
    let statement = format!("ALTER TABLE {name} {}", changes.join(", "));
    log::info(format_args!("{feed}: {statement}"));
    change_schema(client, &statement).map_err(|error| match error {
        Error::Failed(why) => table.refusal(format!(
            "{why}. If a view depends on a column that must be widened, drop the view first and \
             recreate it afterwards"
        )),
        other => other,
    })?;
    for field in new_fields {
        index_geometry(table, field, client)?;
    }
    Ok(())
}

/// The lock keeps other writers from adding a value between this check and the change.
fn check_fits_double(
    table: &TargetTable,
    column: &TargetColumn,
    client: &mut Client,
) -> Result<()> {
    let name = table.sql_name();
    let value = column.sql_name();
    change_schema(client, &format!("LOCK TABLE {name}"))?;
    let query = format!(
        "SELECT {value}::bigint FROM {name} \
         WHERE CASE WHEN {value} >= {BIGINT_ROUNDING_OVER} THEN true ELSE {value}::float8::bigint <> {value} END LIMIT 1"
    );
    let Some(row) = client.query_opt(&query, &[])? else {
        return Ok(());
    };
    Err(table.refusal(format!(
        "`{}` cannot be widened to double, because that would change the stored value {}",
        column.name,
        row.get::<_, i64>(0)
    )))
}

fn index_geometry(table: &TargetTable, field: &Field, client: &mut Client) -> Result<()> {
    if srid(field).is_some() {
        let name = table.sql_name();
        let column = quoted(field.name());
        client.batch_execute(&format!("CREATE INDEX ON {name} USING gist ({column})"))?;
    }
    Ok(())
}

/// `ON CONFLICT` needs a unique index on just the key's columns, in any order.
fn index_key(table: &TargetTable, layout: &Layout, client: &mut Client) -> Result<()> {
    let name = table.sql_name();
    let key = &table.conflicts.key;
    let key_names: Vec<_> = key
        .iter()
        .map(|&field| &layout.columns[field].name)
        .collect();
    let query = "SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL \
                 AND indnkeyatts = cardinality($2::text[]) AND $2 <@ ARRAY(SELECT attname::text FROM pg_attribute \
                   WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))";
    if !client.query(query, &[&name, &key_names])?.is_empty() {
        return Ok(());
    }
    let columns = layout.sql_list(key.iter().copied());
    match change_schema(
        client,
        &format!("CREATE UNIQUE INDEX ON {name} ({columns})"),
    ) {
        Err(Error::Failed(why)) => Err(Error::Config(format!(
            "keeping one row for each ({columns}) needs a unique index, which cannot be created \
             on the table {name}: {why}"
        ))),
        other => other,
    }
}

/// The type of the column that is made for a field other than a geometry.
fn type_name(kind: &Type) -> String {
    match kind {
        Type::String => "text".into(),
        Type::Short => "smallint".into(),
        Type::Long => "bigint".into(),
        Type::Float => "real".into(),
        Type::Double => "double precision".into(),
        Type::Timestamp => "timestamp with time zone".into(),
        Type::Binary => "bytea".into(),
        Type::Decimal(precision, scale) => format!("numeric({precision},{scale})"),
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
        _ => format!("{name} {}", type_name(&schema::kind(field))),
    }
}
