//! Reads one Avro record into a row, by following its plan.
//!
//! The common case, a scalar member that fills a field, is inlined into one loop. Everything else
//! is kept out of line, so that the loop stays small.

use std::sync::Arc;

use super::plan::{MemberPlan, Planner, ValuePlan, WriterType, missing_branch_reason};
use super::target::TargetFields;
use crate::avro::{DecodeError, Input, Node, Schema};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::ReaderType;
use crate::reject::{Cause, Fault};
use crate::value::typed::Value;

impl From<TooManyValues> for DecodeError {
    fn from(_: TooManyValues) -> Self {
        Self::TooManyValues
    }
}

pub(super) struct RecordFiller<'f, 'a> {
    pub schema: &'f Schema,
    pub input: Input<'a>,
    pub builder: &'f mut RowBuilder,
    /// A reusable buffer for values that become text, such as UUIDs and JSON.
    pub buffer: &'f mut Vec<u8>,
    /// Whether the record turned out to be null.
    pub is_blank: bool,
}

impl RecordFiller<'_, '_> {
    #[inline]
    pub fn read_record(&mut self, plans: &[MemberPlan], row: &mut Row) -> Result<(), DecodeError> {
        self.read_members(plans, row)?;
        if !self.is_blank {
            self.builder.end_record(row)?;
        }
        Ok(())
    }

    fn read_members(&mut self, plans: &[MemberPlan], row: &mut Row) -> Result<(), DecodeError> {
        for plan in plans {
            match plan {
                MemberPlan::Fill {
                    plan, found, name, ..
                } if self.builder.claim(row, *found, name) => {
                    self.read_value(plan, &mut row.columns[found.field])?
                }
                other => self.read_other_member(other, row)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub fn read_other_member(
        &mut self,
        plan: &MemberPlan,
        row: &mut Row,
    ) -> Result<(), DecodeError> {
        self.input.spend(1)?;
        match plan {
            // This is reached only if another member has claimed the field.
            MemberPlan::Fill { written, .. } => {
                self.skip(*written)?;
            }
            MemberPlan::Skip(written, name) => {
                let has_value = self.skip(*written)?;
                if has_value && let Some(name) = name {
                    self.builder.note_unknown_member(name);
                }
            }
            MemberPlan::Union(branches) => {
                let plans = self.input.choice(branches)?;
                self.read_members(plans, row)?;
            }
            MemberPlan::MapEntries {
                value,
                prefix,
                fields,
            } => self.read_entries(*value, prefix, fields, row)?,
            MemberPlan::Reject(written, fault) => {
                self.skip(*written)?;
                self.builder.note_fault(|| Fault::clone(fault));
            }
            MemberPlan::NullRecord => self.is_blank = true,
            MemberPlan::Fail(error) => return Err(*error),
        }
        Ok(())
    }

    fn skip(&mut self, written: WriterType) -> Result<bool, DecodeError> {
        self.input
            .skip(self.schema, written.node, written.depth_left)
    }

    /// Reads the entries of a map as members. Its keys are not in the schema, so each is planned as
    /// it comes.
    fn read_entries(
        &mut self,
        written: WriterType,
        prefix: &str,
        fields: &Arc<TargetFields>,
        row: &mut Row,
    ) -> Result<(), DecodeError> {
        while let count @ 1.. = self.input.block_count()? {
            for _ in 0..count {
                let key = String::from_utf8_lossy(self.input.string()?);
                let mut planner = Planner::new(self.schema);
                let plans = planner.plan_member(&format!("{prefix}{key}"), written, fields);
                self.input.spend(planner.steps)?;
                self.read_members(&plans, row)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read_value(&mut self, mut plan: &ValuePlan, column: &mut Column) -> Result<(), DecodeError> {
        if let ValuePlan::Union(branches) = plan {
            plan = self.input.choice(branches)?;
        }
        let ValuePlan::Scalar(scalar) = plan else {
            return self.read_other_value(plan, column);
        };
        let builder = &mut *self.builder;
        scalar.read(
            &mut self.input,
            self.buffer,
            #[inline(always)]
            |value| builder.push(column, value),
        )
    }

    #[inline(never)]
    fn read_other_value(
        &mut self,
        plan: &ValuePlan,
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        match plan {
            ValuePlan::Scalar(_) | ValuePlan::Union(_) => {
                self.read_value_out_of_line(plan, column)?
            }
            ValuePlan::Null => self.builder.push_null(column),
            ValuePlan::BytesAsText(size) => self.read_bytes_as_text(*size, column)?,
            ValuePlan::Enum(node, reader_type) => {
                self.read_symbol(*node, reader_type.as_deref(), column)?
            }
            ValuePlan::Struct(plans) => {
                self.read_members(plans, &mut Row::of_struct(column))?;
                self.builder.end_struct(column)?;
            }
            ValuePlan::List(item) => self.read_list(item, column)?,
            ValuePlan::Map(value) => self.read_map(value, column)?,
            ValuePlan::RecordAsMap(entries) => {
                for (key, plan) in entries {
                    self.input.spend(key.len())?;
                    self.read_entry(key.as_bytes(), plan, column)?;
                }
                let keys = entries.iter().map(|(key, _)| key).collect();
                self.builder.end_map(column, keys);
            }
            ValuePlan::Json(written, style) => {
                self.input.json(
                    self.schema,
                    written.node,
                    written.depth_left,
                    *style,
                    self.buffer,
                )?;
                self.builder.push(column, &Value::Text(self.buffer));
            }
            ValuePlan::WrongType(written) => {
                self.skip(*written)?;
                let what = format!("the Avro type `{:.200}`", self.schema.labels[written.node]);
                self.builder.push_wrong_type(column, &what);
            }
            ValuePlan::MissingBranch(written) => {
                self.skip(*written)?;
                self.reject(
                    column,
                    Cause::Schema,
                    missing_branch_reason(self.schema, *written),
                );
            }
            ValuePlan::Fail(error) => return Err(*error),
        }
        Ok(())
    }

    /// `read_value` for rare callers, which are not worth an inlined copy of it.
    #[inline(never)]
    pub fn read_value_out_of_line(
        &mut self,
        plan: &ValuePlan,
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        self.read_value(plan, column)
    }

    fn reject(&mut self, column: &mut Column, cause: Cause, reason: String) {
        self.builder
            .note_fault(|| Fault::new(cause, reason).in_field(&column.name));
        self.builder.push_null(column);
    }

    fn read_bytes_as_text(
        &mut self,
        size: Option<usize>,
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        let bytes = self.input.bytes(size)?;
        if simdutf8::basic::from_utf8(bytes).is_ok() {
            self.builder.push(column, &Value::Text(bytes));
        } else {
            let reason = "the bytes are not UTF-8; give the field the type binary";
            self.reject(column, Cause::Value, reason.to_owned());
        }
        Ok(())
    }

    fn read_symbol(
        &mut self,
        node: usize,
        reader_type: Option<&ReaderType>,
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        let Node::Enum(symbols) = &self.schema.nodes[node] else {
            unreachable!("the plan follows the schema")
        };
        let mut symbol = self.input.choice(symbols)?.as_str();
        if let Some(ReaderType::Enum { symbols, default }) = reader_type
            && !symbols.contains(symbol)
        {
            symbol = default;
        }
        self.input.spend(symbol.len())?;
        self.builder.push(column, &Value::Text(symbol.as_bytes()));
        Ok(())
    }

    fn read_list(&mut self, item: &ValuePlan, column: &mut Column) -> Result<(), DecodeError> {
        while let count @ 1.. = self.input.block_count()? {
            for _ in 0..count {
                self.builder.count_item()?;
                self.read_value(item, &mut column.children()[0])?;
            }
        }
        column.end_nested();
        Ok(())
    }

    fn read_map(&mut self, value: &ValuePlan, column: &mut Column) -> Result<(), DecodeError> {
        let mut keys = Vec::new();
        while let count @ 1.. = self.input.block_count()? {
            for _ in 0..count {
                let key = self.input.string()?;
                self.read_entry(key, value, column)?;
                keys.push(key);
            }
        }
        self.builder.end_map(column, keys);
        Ok(())
    }

    fn read_entry(
        &mut self,
        key: &[u8],
        value: &ValuePlan,
        column: &mut Column,
    ) -> Result<(), DecodeError> {
        self.builder.count_item()?;
        self.builder
            .push(&mut column.children()[0], &Value::Text(key));
        self.read_value_out_of_line(value, &mut column.children()[1])
    }
}
