//! Follows a plan through many records at once, a member at a time. That finds each member's step only once.

use super::fill::Filler;
use super::plan::{Action, Step};
use crate::avro::{Bytes, Halt, Input, Scalar};
use crate::column::Column;
use crate::column::row::Row;

/// Whether every record that is read by these actions fills the same fields.
pub(super) fn is_uniform(actions: &[Action]) -> bool {
    let is_fixed = |action: &Action| matches!(action, Action::Fill { .. } | Action::Skip(..));
    actions.iter().all(is_fixed)
}

impl<'a> Filler<'_, 'a> {
    /// `rests` has what is left of each record, and `row` is the first one's. The actions are uniform.
    ///
    /// The records share one record's limits, so an error may be none of theirs.
    pub fn run(
        &mut self,
        actions: &[Action],
        rests: &mut [&'a [u8]],
        row: &mut Row,
    ) -> Result<(), Halt> {
        for action in actions {
            match action {
                Action::Fill {
                    step, found, name, ..
                } if self.builder.claim(row, *found, name) => {
                    self.values(step, rests, &mut row.columns[found.field])?;
                }
                other => self.for_each(rests, |filler| filler.other_member(other, row))?,
            }
        }
        if (0..row.columns.len()).all(|field| row.is_filled(field)) {
            return Ok(());
        }
        for _ in rests {
            self.builder.close_record(row)?;
            row.number += 1;
        }
        Ok(())
    }

    fn for_each(
        &mut self,
        rests: &mut [&'a [u8]],
        mut read: impl FnMut(&mut Self) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        for rest in rests {
            self.input.bytes = Bytes(rest);
            read(self)?;
            *rest = self.input.bytes.0;
        }
        Ok(())
    }

    fn values(
        &mut self,
        step: &Step,
        rests: &mut [&'a [u8]],
        column: &mut Column,
    ) -> Result<(), Halt> {
        let (scalar, union) = match step {
            Step::Scalar(scalar) => (Some(*scalar), None),
            Step::Union(branches) => match branches.as_slice() {
                [Step::Null, Step::Scalar(scalar)] | [Step::Scalar(scalar), Step::Null] => {
                    (Some(*scalar), Some(branches.as_slice()))
                }
                _ => (None, None),
            },
            _ => (None, None),
        };
        // Each arm becomes a loop that knows its type.
        match scalar {
            Some(known @ Scalar::Boolean) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::Int) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::Long) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::Float) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::Double) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::String) => self.scalars(known, union, rests, column),
            Some(known @ Scalar::Timestamp { .. }) => self.scalars(known, union, rests, column),
            _ => self.for_each(rests, |filler| filler.inner_value(step, column)),
        }
    }

    /// `union` has the branches, if the writer's type is a union of null and `scalar`.
    #[inline(always)]
    fn scalars(
        &mut self,
        scalar: Scalar,
        union: Option<&[Step]>,
        rests: &mut [&'a [u8]],
        column: &mut Column,
    ) -> Result<(), Halt> {
        let builder = &mut *self.builder;
        for rest in rests {
            // A scalar spends nothing, and an input of its own stays in registers.
            let mut input = Input {
                bytes: Bytes(rest),
                budget: 0,
            };
            if let Some(branches) = union
                && let Step::Null = input.choice(branches)?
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
