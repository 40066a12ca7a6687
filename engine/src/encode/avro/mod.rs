//! Writes events as Avro records.
//!
//! The `planner` matches the columns to the schema once, and the resulting `plan` writes each row.
//!
//! No value changes on its way out. A column whose type can never fit the schema's is refused when
//! the plan is made, and a single value that does not fit is a reject. In a union, each value takes
//! the closest branch that can hold it.

mod number;
mod plan;
mod planner;
mod scalar;
mod schema;

use geosluice_parse::avro::{ByteReader, Node, Schema};
use geosluice_parse::{Cause, Fault, Zone};

use self::plan::WritePlan;
use self::planner::WritePlanner;
pub use self::schema::schema_for;
use super::Column;

pub struct Encoder {
    plan: WritePlan,
    /// Whether the whole schema is just `bytes`.
    is_bytes_schema: bool,
}

impl Encoder {
    /// Matches the schema's fields to columns by name. The error says what does not fit.
    ///
    /// `zone` is the time zone in which the schema's local timestamps are written.
    pub fn new(schema: &Schema, column: &Column, zone: &Zone) -> Result<Self, String> {
        let candidate = WritePlanner::new(schema, zone).plan(schema.root, column)?;
        Ok(Self {
            plan: candidate.plan,
            is_bytes_schema: matches!(schema.nodes[schema.root], Node::Bytes(_)),
        })
    }

    /// Appends one row. After a fault, `out` ends in an incomplete row, which the caller must
    /// remove.
    pub fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.plan.write(column, row, out).map_err(|error| {
            let reason = format!("{} the sink's Avro schema", error.reason);
            Fault::new(Cause::Sink, reason).in_field(error.field)
        })
    }

    /// Appends one row as Confluent's serializers do. They differ from plain Avro in one case: if
    /// the whole schema is `bytes`, they leave out the length before the bytes.
    pub fn write_for_registry(
        &self,
        column: &Column,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let start = out.len();
        self.write(column, row, out)?;
        if self.is_bytes_schema {
            let len = ByteReader(&out[start..])
                .long()
                .expect("bytes have a length");
            out.drain(start..out.len() - len as usize);
        }
        Ok(())
    }
}
