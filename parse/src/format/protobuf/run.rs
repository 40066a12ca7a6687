//! Reads a run of Protobuf records together: the first member of every record, then the second, and so
//! on. Each column is then filled by a loop that knows its type and its tag.

use super::fill::{Reading, RecordFiller};
use super::plan::{Action, ColumnPlan, MemberPlan, MessagePlan, ValuePlan};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder};
use crate::protobuf::{Scalar, WellKnown, Wire, WireError};

impl RecordFiller<'_> {
    /// Reads `records` into the rows from `row` on. The plan must have no root.
    ///
    /// The records share the limits of one record, so an error does not prove that any of them is
    /// faulty.
    pub fn read_run(
        &mut self,
        plan: &MessagePlan,
        records: &mut [Reading],
        row: &mut Row,
    ) -> Result<(), WireError> {
        self.depth_left -= 1;
        for member in &plan.members {
            // The arms look the same, but each inlines a copy of the loop that is specialized for its type.
            match quick_plan(member) {
                Some(&ValuePlan::Scalar(scalar)) => match scalar {
                    Scalar::Double => self.read_scalars(Scalar::Double, member, records, row),
                    Scalar::Float => self.read_scalars(Scalar::Float, member, records, row),
                    Scalar::Int32 => self.read_scalars(Scalar::Int32, member, records, row),
                    Scalar::Int64 => self.read_scalars(Scalar::Int64, member, records, row),
                    Scalar::Bool => self.read_scalars(Scalar::Bool, member, records, row),
                    Scalar::String => self.read_scalars(Scalar::String, member, records, row),
                    other => self.read_scalars(other, member, records, row),
                }?,
                Some(ValuePlan::WellKnown(WellKnown::Timestamp)) => {
                    self.read_times(member, records, row)?
                }
                _ => {
                    for reading in &mut *records {
                        self.read_member(member, reading, row)?;
                    }
                }
            }
        }
        for reading in &mut *records {
            reading.finish(plan)?;
        }
        Ok(self.builder.end_run(row, records.len())?)
    }

    #[inline(always)]
    fn read_scalars(
        &mut self,
        scalar: Scalar,
        member: &MemberPlan,
        records: &mut [Reading],
        row: &mut Row,
    ) -> Result<(), WireError> {
        self.read_tagged(
            member,
            records,
            row,
            #[inline(always)]
            |wire, builder, column| {
                scalar.read(
                    wire,
                    #[inline(always)]
                    |value| builder.push(column, value),
                )
            },
        )
    }

    fn read_times(
        &mut self,
        member: &MemberPlan,
        records: &mut [Reading],
        row: &mut Row,
    ) -> Result<(), WireError> {
        self.read_tagged(
            member,
            records,
            row,
            #[inline(always)]
            |wire, builder, column| {
                WellKnown::Timestamp.read(
                    wire.sized()?,
                    &mut Vec::new(),
                    #[inline(always)]
                    |value| builder.push(column, value),
                )
            },
        )
    }

    /// `read` takes a value where the member's tag comes next. Any other record goes the general way.
    #[inline(always)]
    fn read_tagged(
        &mut self,
        member: &MemberPlan,
        records: &mut [Reading],
        row: &mut Row,
        read: impl Fn(&mut Wire, &mut RowBuilder, &mut Column) -> Result<(), WireError>,
    ) -> Result<(), WireError> {
        let Action::Fill(found, _) = member.action else {
            unreachable!("the member has a quick plan")
        };
        row.columns[found.field].claimed_by = Some(found.closeness);
        let tag = member.wire_type.tag(member.number);
        for reading in records {
            // A local copy can stay in registers.
            let mut wire = reading.wire;
            if wire.varint() == Ok(tag) {
                read(&mut wire, self.builder, &mut row.columns[found.field])?;
                reading.wire = wire;
            } else {
                self.read_member(member, reading, row)?;
            }
        }
        Ok(())
    }
}

/// The plan of a member that has one value, whatever other members the message has.
fn quick_plan(member: &MemberPlan) -> Option<&ValuePlan> {
    match &member.action {
        Action::Fill(_, ColumnPlan::Single(plan)) if member.oneof_bit == 0 => Some(plan),
        _ => None,
    }
}
