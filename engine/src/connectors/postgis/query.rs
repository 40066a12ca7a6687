//! Runs the query that gives a step its table.
//!
//! The server turns each value into text that the decoder reads, so no type's binary form needs to be known here. Each
//! run has a connection of its own, since runs are rare and an idle connection would only go stale.

use std::time::Duration;

use geosluice_parse::{Field, NullValue, Type};
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type as SqlType;
use postgres::{Client, Column, Row, Statement};

use super::access::Access;
use super::catalog::numeric_limits;
use super::connect::Server;
use crate::encode::json_syntax;
use crate::error::{Error, Result};
use crate::steps::query::{Answer, Query, QuerySettings};
use crate::steps::table::too_large;
use crate::support::deadline;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The server gives up before our deadline, so that an abandoned query does not go on. With the extra digits, a float
/// is written exactly.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL statement_timeout = '55s'; SET LOCAL lock_timeout = '20s'; \
    SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL extra_float_digits = 3";

/// What PostgreSQL's numbers and times can be, and no field can hold.
const NOT_FINITE: [&str; 5] = ["NaN", "Infinity", "-Infinity", "infinity", "-infinity"];

struct PostgisQuery {
    server: Server,
    sql: String,
}

pub fn open_query(settings: &QuerySettings) -> Result<Box<dyn Query>> {
    let server = Server::new(&Access {
        url: Some(settings.url),
        auth: settings.auth,
        section: settings.section,
        feed_name: settings.feed_name,
    })?;
    let is_closing = |character: char| character == ';' || character.is_whitespace();
    let sql = settings.sql.trim_end_matches(is_closing).to_owned();
    Ok(Box::new(PostgisQuery { server, sql }))
}

impl Query for PostgisQuery {
    fn run(&self, bytes_max: usize) -> Result<Answer> {
        let mut client = self.server.connect()?;
        let sql = self.sql.clone();
        deadline::within(TIMEOUT, "PostgreSQL", move || {
            // Once the login has worked, an error that will not go away is one of the query.
            read(&mut client, &sql, bytes_max).map_err(|error| match error {
                Error::Failed(why) => Error::Config(why),
                other => other,
            })
        })
    }
}

/// The transaction is left open, and ends with the connection. A pooler then closes its own connection too, on which
/// the client library has left the statements that it prepares to look up types such as `geometry`.
fn read(client: &mut Client, sql: &str, bytes_max: usize) -> Result<Answer> {
    client.batch_execute(BEGIN)?;
    let statement = client.prepare(sql)?;
    let fields = describe(&statement)?;
    let sql = as_text(sql, statement.columns());
    let mut answer = client.query_raw(&sql, [0_i32; 0]).map_err(run_error)?;
    let mut rows = Vec::new();
    while let Some(row) = answer.next().map_err(run_error)? {
        write_row(&row, &fields, &mut rows)?;
        if rows.len() > bytes_max {
            return Err(Error::Config(too_large()));
        }
    }
    Ok(Answer { fields, rows })
}

/// A sink that may not write has met a standby, and tries again. A query that may not write is wrong.
fn run_error(error: postgres::Error) -> Error {
    let would_write = error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION);
    match error.into() {
        Error::Transient(why) if would_write => Error::Config(why),
        other => other,
    }
}

fn describe(statement: &Statement) -> Result<Vec<Field>> {
    if statement.columns().is_empty() || !statement.params().is_empty() {
        let message = "it must be one SELECT that gives columns and has no parameters";
        return Err(Error::Config(message.into()));
    }
    let mut fields: Vec<Field> = Vec::new();
    for column in statement.columns() {
        if fields.iter().any(|field| field.name == column.name()) {
            let message = format!(
                "two columns are named `{}`; rename one with AS",
                column.name()
            );
            return Err(Error::Config(message));
        }
        fields.push(field_of(column));
    }
    Ok(fields)
}

fn field_of(column: &Column) -> Field {
    let kind = match *column.type_() {
        SqlType::BOOL => Type::Boolean,
        SqlType::INT2 => Type::Short,
        SqlType::INT4 => Type::Integer,
        SqlType::INT8 | SqlType::OID => Type::Long,
        SqlType::FLOAT4 => Type::Float,
        SqlType::FLOAT8 => Type::Double,
        SqlType::NUMERIC => numeric_type(column.type_modifier()),
        SqlType::DATE => Type::Date,
        SqlType::TIMESTAMP | SqlType::TIMESTAMPTZ => Type::Timestamp,
        SqlType::BYTEA => Type::Binary,
        ref other if ["geometry", "geography"].contains(&other.name()) => Type::Geometry,
        _ => Type::String,
    };
    let mut field = Field::new(column.name(), kind);
    if field.kind.is_number() || matches!(field.kind, Type::Date | Type::Timestamp) {
        field.null_values = Some(NOT_FINITE.map(NullValue::from).into());
    }
    field
}

/// A `numeric` is a decimal if it states a precision and a scale that one can have.
fn numeric_type(modifier: i32) -> Type {
    match numeric_limits(modifier) {
        Some((precision @ 1..=38, scale)) if (0..=precision).contains(&scale) => {
            Type::Decimal(precision as u8, scale as u8)
        }
        _ => Type::Double,
    }
}

/// A query for the same rows, with each value as text.
fn as_text(sql: &str, columns: &[Column]) -> String {
    let names: Vec<_> = (0..columns.len())
        .map(|index| format!("c{index}"))
        .collect();
    let text_of = |(column, name): (&Column, &String)| match *column.type_() {
        // JSON has ISO 8601, whatever the session's DateStyle is.
        SqlType::DATE | SqlType::TIMESTAMP => format!("to_json({name}) #>> '{{}}'"),
        SqlType::TIMESTAMPTZ => format!("to_json({name} AT TIME ZONE 'UTC') #>> '{{}}'"),
        SqlType::BYTEA => format!("translate(encode({name}, 'base64'), chr(10), '')"),
        _ => format!("{name}::text"),
    };
    let texts: Vec<_> = columns.iter().zip(&names).map(text_of).collect();
    // The line end closes a comment that the query may end in.
    format!(
        "SELECT {} FROM ({sql}\n) AS answer({})",
        texts.join(", "),
        names.join(", ")
    )
}

fn write_row(row: &Row, fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
    for (index, field) in fields.iter().enumerate() {
        out.push(if index == 0 { b'{' } else { b',' });
        json_syntax::string(&field.name, out);
        out.push(b':');
        match row.try_get(index)? {
            Some(text) => json_syntax::string(text, out),
            None => out.extend_from_slice(b"null"),
        }
    }
    out.extend_from_slice(b"}\n");
    Ok(())
}
