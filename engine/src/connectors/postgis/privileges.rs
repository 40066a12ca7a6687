//! Finds the grants that a feed's role lacks, so that `check` can name them.

use postgres::Client;

use super::conflict::ConflictAction;
use super::connect::quoted;
use super::database::Database;
use crate::error::{Error, Result};

/// Fails unless the role may write the table and its positions, or make those that are missing.
pub fn check(database: &Database, client: &mut Client) -> Result<()> {
    let table = &database.table;
    let for_rows: &[&str] = match table.conflicts.action {
        ConflictAction::Reject => &["INSERT"],
        ConflictAction::Ignore => &["INSERT", "SELECT"],
        ConflictAction::Update | ConflictAction::KeepLatest(_) => &["INSERT", "SELECT", "UPDATE"],
    };
    let for_positions: &[&str] = &["INSERT", "SELECT", "UPDATE"];
    let query = "SELECT coalesce(has_any_column_privilege(to_regclass($1), $2), has_schema_privilege($3::text, 'CREATE')), \
                 to_regclass($1) IS NOT NULL";
    let mut missing = Vec::new();
    for (name, privileges) in [
        (table.sql_name(), for_rows),
        (database.positions().sql_name(), for_positions),
    ] {
        for privilege in privileges {
            let row = client.query_one(query, &[&name, privilege, &table.schema])?;
            let is_granted: bool = row.get(0);
            let table_exists: bool = row.get(1);
            let grant = if table_exists {
                format!("{privilege} ON {name}")
            } else {
                format!("CREATE ON SCHEMA {}", quoted(&table.schema))
            };
            if !is_granted && !missing.contains(&grant) {
                missing.push(grant);
            }
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "PostgreSQL: permission denied; grant the feed's role {}",
        missing.join(", and ")
    )))
}
