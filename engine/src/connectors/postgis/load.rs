//! Sends encoded rows to the table, within a transaction that goes on if the table refuses some.
//!
//! One refused row fails its whole statement. So rows are first tried all at once, and if that fails they are *sifted*:
//! the server halves them until it has found the refused ones. Doing that there keeps the round trips few, however many
//! rows are bad, and keeps those rows out of the server's log.

use std::io::Write;

use bytes::BytesMut;
use geosluice_parse::{Cause, Fault};
use postgres::types::{IsNull, ToSql, Type as SqlType, to_sql_checked};
use postgres::{Client, SimpleQueryMessage};

use super::conflict::ConflictAction;
use super::connect::literal;
use super::copy;
use super::insert::{Inserts, join};
use super::layout::Layout;
use super::table::TargetTable;
use crate::error::{Doing, Result};
use crate::runtime::events::Refusals;

const COPY_CHUNK_BYTES: usize = 64 << 10;

/// The SQLSTATE classes of errors that one row can cause.
const ROW_FAULT_CLASSES: [&str; 7] = [
    "21", // two rows with keys that only the column's type makes equal
    "22", // data exception
    "23", // integrity constraint violation
    "44", // a view's check option
    "54", // too large for a page or an index
    "P0", // raised by a trigger
    "XX", // raised by PostGIS, as for an edge between antipodes
];

/// A deferred constraint would fail the commit, where no row can be blamed. So it is checked after each statement, once
/// the triggers have run.
const CHECK_DEFERRED: &str = "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED";

/// Stores the rows that the cursor `geosluice_rows` has as arrays, and opens `geosluice_refused` on those that fail.
///
/// The rows up to `suspect_end` include a refused one, so they are halved. After those, the steps grow again. Some errors
/// are the table's fault: a missing partition, which is a check violation with no constraint, an exhausted sequence, and
/// corrupt data.
const SIFT: &str = "
    #variable_conflict use_column
    DECLARE
        source refcursor := 'geosluice_rows';
        refused refcursor := 'geosluice_refused';
        batch record;
        low integer := 1;
        high integer;
        suspect_end integer;
        step integer := 1;
        failed_constraint text;
        failed_table text;
        places integer[] := '{}';
        reasons text[] := '{}';
    BEGIN
        FETCH source INTO batch;
        suspect_end := cardinality(batch.c0);
        WHILE low <= cardinality(batch.c0) LOOP
            high := CASE WHEN low <= suspect_end THEN (low + suspect_end) / 2 ELSE least(low + step - 1, cardinality(batch.c0)) END;
            BEGIN
                {statements};
                step := 2 * (high - low + 1);
                low := high + 1;
            EXCEPTION WHEN {row_faults} THEN
                GET STACKED DIAGNOSTICS failed_constraint = CONSTRAINT_NAME, failed_table = TABLE_NAME;
                IF (SQLSTATE = '23514' AND failed_constraint = '' AND failed_table <> '') OR SQLSTATE IN ('2200H', 'XX001', 'XX002') THEN
                    RAISE;
                END IF;
                suspect_end := high;
                IF low = high THEN
                    places := places || low;
                    reasons := reasons || SQLERRM;
                    low := low + 1;
                END IF;
            END;
        END LOOP;
        OPEN refused FOR SELECT * FROM unnest(places, reasons);
    END";

pub struct Load<'a> {
    pub table: &'a TargetTable,
    pub layout: &'a Layout,
    /// As `COPY` takes them.
    pub rows: &'a [u8],
}

/// A value that is in its binary form already.
#[derive(Debug)]
struct Encoded<'a>(&'a [u8]);

type Array<'a> = Vec<Option<Encoded<'a>>>;

impl ToSql for Encoded<'_> {
    fn to_sql(
        &self,
        _: &SqlType,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &SqlType) -> bool {
        true
    }

    to_sql_checked!();
}

fn may_be_row_fault(error: &postgres::Error) -> bool {
    let class = error.code().and_then(|code| code.code().get(..2));
    class.is_some_and(|class| ROW_FAULT_CLASSES.contains(&class))
}

impl Load<'_> {
    /// Stores all of the rows, or returns false and stores none.
    pub fn try_all(&self, client: &mut Client) -> Result<bool> {
        client.batch_execute("SAVEPOINT attempt")?;
        let resolves_conflicts = !matches!(self.table.conflicts.action, ConflictAction::Reject);
        let outcome = if self.layout.takes_copy && !resolves_conflicts {
            self.copy(client)?
        } else {
            self.insert(client)
        };
        let outcome = outcome
            .and_then(|()| client.batch_execute(&format!("{CHECK_DEFERRED}; RELEASE attempt")));
        if outcome.as_ref().is_err_and(may_be_row_fault) {
            client.batch_execute("ROLLBACK TO attempt; RELEASE attempt")?;
            return Ok(false);
        }
        outcome?;
        Ok(true)
    }

    /// Stores the rows that the table takes, and returns the others in order.
    pub fn sift(&self, client: &mut Client) -> Result<Refusals> {
        let arrays = self.arrays();
        let named = join((0..arrays.len()).map(|field| format!("${} AS c{field}", field + 1)));
        let declaration = format!("DECLARE geosluice_rows CURSOR FOR SELECT {named}");
        client.execute_typed(&declaration, &self.parameters(&arrays))?;

        let inserts = Inserts::new(self.table, self.layout, |field| {
            format!("batch.c{field}[low:high]")
        });
        let mut statements = inserts.statements(self.are_all_located(&arrays));
        statements.push(CHECK_DEFERRED.into());
        let row_faults = ROW_FAULT_CLASSES.map(|class| format!("SQLSTATE '{class}000'"));
        // The statements go in last, since the names in them may be any text.
        let block = SIFT
            .replace("{row_faults}", &row_faults.join(" OR "))
            .replace("{statements}", &statements.join("; "));
        let answers = client.simple_query(&format!(
            "DO {}; FETCH ALL FROM geosluice_refused; CLOSE geosluice_refused; CLOSE geosluice_rows",
            literal(&block)
        ))?;

        let mut refusals = Refusals::new();
        for answer in answers {
            if let SimpleQueryMessage::Row(row) = answer {
                let place = row.get(0).unwrap_or_default().parse::<usize>();
                let reason = format!("PostgreSQL: {:.1000}", row.get(1).unwrap_or_default());
                refusals.push((
                    place.or_fail("PostgreSQL")? - 1,
                    Fault::new(Cause::Sink, reason),
                ));
            }
        }
        Ok(refusals)
    }

    /// The inner error is the server's.
    fn copy(&self, client: &mut Client) -> Result<Result<(), postgres::Error>> {
        let columns = self.layout.sql_list(0..self.layout.columns.len());
        let statement = format!(
            "COPY {} ({columns}) FROM STDIN (FORMAT binary)",
            self.table.sql_name()
        );
        // It is kept until the COPY is over, since PgBouncer logs a warning if it is closed within that.
        let statement = client.prepare(&statement)?;
        let mut stream = client.copy_in(&statement)?;
        let chunks = self.rows.chunks(COPY_CHUNK_BYTES);
        let mut pieces = [copy::HEADER]
            .into_iter()
            .chain(chunks)
            .chain([copy::TRAILER]);
        let written = pieces.try_for_each(|piece| stream.write_all(piece));
        // The server's error comes first, since it says why a write failed.
        if let Err(error) = stream.finish() {
            return Ok(Err(error));
        }
        written.or_retry("PostgreSQL").map(Ok)
    }

    fn insert(&self, client: &mut Client) -> Result<(), postgres::Error> {
        let arrays = self.arrays();
        let inserts = Inserts::new(self.table, self.layout, |field| format!("${}", field + 1));
        for statement in inserts.statements(self.are_all_located(&arrays)) {
            client.execute_typed(&statement, &self.parameters(&arrays))?;
        }
        Ok(())
    }

    fn arrays(&self) -> Vec<Array<'_>> {
        let mut arrays = Vec::new();
        for values in copy::columns_of(self.rows, self.layout.columns.len()) {
            arrays.push(values.into_iter().map(|value| value.map(Encoded)).collect());
        }
        arrays
    }

    fn parameters<'a>(&self, arrays: &'a [Array]) -> Vec<(&'a (dyn ToSql + Sync), SqlType)> {
        let columns = arrays.iter().zip(&self.layout.columns);
        columns
            .map(|(array, column)| (array as _, column.storage.array_type()))
            .collect()
    }

    fn are_all_located(&self, arrays: &[Array]) -> bool {
        let latest = self.table.conflicts.latest();
        let geometry = latest.and_then(|latest| latest.position.first());
        geometry.is_none_or(|&geometry| arrays[geometry].iter().all(Option::is_some))
    }
}
