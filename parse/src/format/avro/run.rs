//! Reads a run of Avro records together: the first member of every record, then the second, and so
//! on.
//!
//! The plan is then consulted once for each member and not once for each value, and each column is
//! filled by a loop that knows its type.

use super::fill::RecordFiller;
use super::plan::{MemberPlan, ValuePlan};
use crate::avro::{ByteReader, DecodeError, Input, Scalar};
use crate::column::Column;
use crate::column::row::Row;

/// Whether every record that is read by these plans fills the same fields.
pub(super) fn is_uniform(plans: &[MemberPlan]) -> bool {
    let is_fixed =
        |plan: &MemberPlan| matches!(plan, MemberPlan::Fill { .. } | MemberPlan::Skip(..));
    plans.iter().all(is_fixed)
}

/// The scalar that a plan reads, if it is one or a union of one and null.
fn nullable_scalar(plan: &ValuePlan) -> Option<Scalar> {
    match plan {
        ValuePlan::Scalar(scalar) => Some(*scalar),
        ValuePlan::Union(branches) => match branches.as_slice() {
            [ValuePlan::Null, ValuePlan::Scalar(scalar)]
            | [ValuePlan::Scalar(scalar), ValuePlan::Null] => Some(*scalar),
            _ => None,
        },
        _ => None,
    }
}

impl<'a> RecordFiller<'_, 'a> {
    /// Reads `records` into the rows from `row` on, and leaves in each slice the bytes that it did
    /// not read. The plans must be uniform.
    ///
    /// The records share the limits of one record, so an error does not prove that any of them is
    /// faulty.
    pub fn read_run(
        &mut self,
        plans: &[MemberPlan],
        records: &mut [&'a [u8]],
        row: &mut Row,
    ) -> Result<(), DecodeError> {
        for plan in plans {
            match plan {
                MemberPlan::Fill {
                    plan, found, name, ..
                } if self.builder.claim(row, *found, name) => {
                    self.read_column(plan, records, &mut row.columns[found.field])?;
                }
                other => {
                    self.for_each_record(records, |filler| filler.read_other_member(other, row))?
                }
            }
        }
        Ok(self.builder.end_run(row, records.len())?)
    }

    fn for_each_record(
        &mut self,
        records: &mut [&'a [u8]],
        mut read: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        for rest in records {
            self.input.bytes = ByteReader(rest);
            read(self)?;
            *rest = self.input.bytes.0;
        }
        Ok(())
    }

    fn read_column(
        &mut self,
        plan: &ValuePlan,
        records: &mut [&'a [u8]],
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        let union = match plan {
            ValuePlan::Union(branches) => Some(branches.as_slice()),
            _ => None,
        };
        // The arms look the same, but each inlines a copy of the loop that is specialized for its
        // type.
        match nullable_scalar(plan) {
            Some(known @ Scalar::Boolean) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::Int) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::Long) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::Float) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::Double) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::String) => self.read_scalars(known, union, records, column),
            Some(known @ Scalar::Timestamp { .. }) => {
                self.read_scalars(known, union, records, column)
            }
            _ => self.for_each_record(records, |filler| {
                filler.read_value_out_of_line(plan, column)
            }),
        }
    }

    /// `union` has the branches, if the writer's type is a union of null and `scalar`.
    #[inline(always)]
    fn read_scalars(
        &mut self,
        scalar: Scalar,
        union: Option<&[ValuePlan]>,
        records: &mut [&'a [u8]],
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        let builder = &mut *self.builder;
        for rest in records {
            // A local input can stay in registers, and a scalar needs no budget.
            let mut input = Input {
                bytes: ByteReader(rest),
                budget: 0,
            };
            if let Some(branches) = union
                && let ValuePlan::Null = input.choice(branches)?
            {
                builder.push_null(column);
            } else {
                scalar.read(
                    &mut input,
                    self.buffer,
                    #[inline(always)]
                    |value| builder.push(column, value),
                )?;
            }
            *rest = input.bytes.0;
        }
        Ok(())
    }
}
