//! Events as Avro records.
//!
//! No value changes on its way out. A column whose type can never fit the schema's is refused when the plan is made, and
//! a value that does not fit is a reject. In a union, each value takes the closest branch that holds it.

mod number;
mod plan;
mod planner;
mod scalar;
mod schema;

use geosluice_parse::avro::{Bytes, Node, Schema};
use geosluice_parse::{Cause, Fault, Zone};

use self::plan::Plan;
use self::planner::Planner;
pub use self::schema::schema_for;
use super::Column;

pub struct Encoder {
    plan: Plan,
    /// The schema is `bytes` and nothing else.
    is_bytes: bool,
}

impl Encoder {
    /// Matches fields to columns by name, and says what does not fit. Local timestamps show the clock of `zone`.
    pub fn new(schema: &Schema, column: &Column, zone: &Zone) -> Result<Self, String> {
        let fit = Planner::new(schema, zone).fit(schema.root, column)?;
        Ok(Self {
            plan: fit.plan,
            is_bytes: matches!(schema.nodes[schema.root], Node::Bytes(_)),
        })
    }

    /// After a fault, `out` ends in part of the row.
    pub fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.plan.write(column, row, out).map_err(|misfit| {
            let reason = format!("{} the sink's Avro schema", misfit.reason);
            Fault::new(Cause::Sink, reason).in_field(misfit.field)
        })
    }

    /// As Confluent's serializers write it: where the schema is `bytes`, the end of the message stands for their length.
    pub fn write_for_registry(
        &self,
        column: &Column,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let start = out.len();
        self.write(column, row, out)?;
        if self.is_bytes {
            let len = Bytes(&out[start..]).long().expect("bytes have a length");
            out.drain(start..out.len() - len as usize);
        }
        Ok(())
    }
}
