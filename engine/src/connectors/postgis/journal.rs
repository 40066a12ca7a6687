//! The table `geosluice_replayed`, which lists the rejects that `replay` has delivered.
//!
//! An entry is added in the transaction that adds the replayed row, so no reject is delivered twice.

use postgres::Client;

use super::catalog::exists;
use super::connect::quoted;
use super::ddl::change_schema;
use super::table::TargetTable;
use crate::error::{Error, Result};

const VERSION: i32 = 1;
const COLUMNS: &str =
    "target text, entry text, version integer NOT NULL, PRIMARY KEY (target, entry)";

fn sql_name(table: &TargetTable) -> String {
    format!("{}.geosluice_replayed", quoted(&table.schema))
}

/// Returns the entries for `table`, and creates the journal if it is missing.
///
/// The caller holds the lock that keeps others from doing the same.
pub fn read(table: &TargetTable, client: &mut Client) -> Result<Vec<String>> {
    let name = sql_name(table);
    if !exists(client, &name)? {
        change_schema(client, &format!("CREATE TABLE {name} ({COLUMNS})"))?;
    }
    read_if_present(table, client)
}

/// Returns the entries for `table`, and changes nothing.
pub fn read_if_present(table: &TargetTable, client: &mut Client) -> Result<Vec<String>> {
    let name = sql_name(table);
    if !exists(client, &name)? {
        return Ok(Vec::new());
    }
    let query = format!("SELECT entry, version FROM {name} WHERE target = $1");
    let mut entries = Vec::new();
    for row in client.query(&query, &[&table.name])? {
        if row.get::<_, i32>("version") > VERSION {
            return Err(Error::Config(
                "a later release of geosluice wrote the table geosluice_replayed".into(),
            ));
        }
        entries.push(row.get("entry"));
    }
    Ok(entries)
}

/// Fails if another replay has added one of the `entries`.
pub fn append(table: &TargetTable, client: &mut Client, entries: &[String]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let statement = format!(
        "INSERT INTO {} SELECT $1::text, unnest($2::text[]), {VERSION} ON CONFLICT DO NOTHING",
        sql_name(table)
    );
    let inserted = client.execute(&statement, &[&table.name, &entries])?;
    if inserted != entries.len() as u64 {
        return Err(Error::replayed_meanwhile());
    }
    Ok(())
}
