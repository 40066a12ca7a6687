//! Follows a plan through one record.

use std::sync::Arc;

use super::plan::{Action, Planner, Source, Step, no_branch};
use super::target::Scope;
use crate::avro::{Halt, Input, Node, Schema};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder, TooManyValues};
use crate::definition::ReaderType;
use crate::reject::{Cause, Fault};
use crate::value::typed::Value;

impl From<TooManyValues> for Halt {
    fn from(_: TooManyValues) -> Self {
        Self::TooManyValues
    }
}

pub(super) struct Filler<'f, 'a> {
    pub schema: &'f Schema,
    pub input: Input<'a>,
    pub builder: &'f mut RowBuilder,
    /// For the text of a value that has none in the message.
    pub buffer: &'f mut Vec<u8>,
    /// The record turned out to be null.
    pub is_blank: bool,
}

impl Filler<'_, '_> {
    #[inline]
    pub fn record(&mut self, actions: &[Action], row: &mut Row) -> Result<(), Halt> {
        self.members(actions, row)?;
        if !self.is_blank {
            self.builder.close_record(row)?;
        }
        Ok(())
    }

    fn members(&mut self, actions: &[Action], row: &mut Row) -> Result<(), Halt> {
        for action in actions {
            match action {
                Action::Fill {
                    step, found, name, ..
                } if self.builder.claim(row, *found, name) => {
                    self.value(step, &mut row.columns[found.field])?
                }
                other => self.other_member(other, row)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub fn other_member(&mut self, action: &Action, row: &mut Row) -> Result<(), Halt> {
        self.input.spend(1)?;
        match action {
            // Another member has taken its field.
            Action::Fill { source, .. } => _ = self.skip(*source)?,
            Action::Skip(source, name) => {
                let has_value = self.skip(*source)?;
                if has_value && let Some(name) = name {
                    self.builder.pass_over(name);
                }
            }
            Action::Choice(branches) => {
                let actions = self.input.choice(branches)?;
                self.members(actions, row)?;
            }
            Action::Entries(source, prefix, scope) => self.entries(*source, prefix, scope, row)?,
            Action::Refuse(source, fault) => {
                self.skip(*source)?;
                self.builder.note(|| Fault::clone(fault));
            }
            Action::Blank => self.is_blank = true,
            Action::Halt(halt) => return Err(*halt),
        }
        Ok(())
    }

    fn skip(&mut self, source: Source) -> Result<bool, Halt> {
        self.input.skip(self.schema, source.node, source.depth)
    }

    /// The keys of a map are not in its schema, so each entry is planned as it comes.
    fn entries(
        &mut self,
        source: Source,
        prefix: &str,
        scope: &Arc<Scope>,
        row: &mut Row,
    ) -> Result<(), Halt> {
        while let count @ 1.. = self.input.block()? {
            for _ in 0..count {
                let key = String::from_utf8_lossy(self.input.string()?);
                let mut planner = Planner::new(self.schema);
                let actions = planner.member(&format!("{prefix}{key}"), source, scope);
                self.input.spend(planner.steps)?;
                self.members(&actions, row)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, mut step: &Step, column: &mut Column) -> Result<(), Halt> {
        if let Step::Union(branches) = step {
            step = self.input.choice(branches)?;
        }
        let Step::Scalar(scalar) = step else {
            return self.other_value(step, column);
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
    fn other_value(&mut self, step: &Step, column: &mut Column) -> Result<(), Halt> {
        match step {
            Step::Scalar(_) | Step::Union(_) => self.inner_value(step, column)?,
            Step::Null => self.builder.push_null(column),
            Step::BytesAsText(size) => self.bytes_as_text(*size, column)?,
            Step::Enum(node, reader_type) => self.symbol(*node, reader_type.as_deref(), column)?,
            Step::Struct(actions) => {
                self.members(actions, &mut Row::of_struct(column))?;
                self.builder.close_struct(column)?;
            }
            Step::List(item) => self.list(item, column)?,
            Step::Map(value) => self.map(value, column)?,
            Step::RecordAsMap(entries) => {
                for (key, step) in entries {
                    self.input.spend(key.len())?;
                    self.entry(key.as_bytes(), step, column)?;
                }
                let keys = entries.iter().map(|(key, _)| key).collect();
                self.builder.close_map(column, keys);
            }
            Step::Json(source, style) => {
                self.input
                    .json(self.schema, source.node, source.depth, *style, self.buffer)?;
                self.builder.push(column, &Value::Text(self.buffer));
            }
            Step::Misfit(source) => {
                self.skip(*source)?;
                let what = format!("Avro's `{:.200}`", self.schema.labels[source.node]);
                self.builder.push_misfit(column, &what);
            }
            Step::NoBranch(source) => {
                self.skip(*source)?;
                self.refuse(column, Cause::Schema, no_branch(self.schema, *source));
            }
            Step::Halt(halt) => return Err(*halt),
        }
        Ok(())
    }

    /// `value`, where it is not worth a copy of its code.
    #[inline(never)]
    pub fn inner_value(&mut self, step: &Step, column: &mut Column) -> Result<(), Halt> {
        self.value(step, column)
    }

    fn refuse(&mut self, column: &mut Column, cause: Cause, reason: String) {
        self.builder
            .note(|| Fault::new(cause, reason).in_field(&column.name));
        self.builder.push_null(column);
    }

    fn bytes_as_text(&mut self, size: Option<usize>, column: &mut Column) -> Result<(), Halt> {
        let bytes = self.input.bytes(size)?;
        if simdutf8::basic::from_utf8(bytes).is_ok() {
            self.builder.push(column, &Value::Text(bytes));
        } else {
            let reason = "the bytes are not UTF-8; give the field the type binary";
            self.refuse(column, Cause::Value, reason.to_owned());
        }
        Ok(())
    }

    fn symbol(
        &mut self,
        node: usize,
        reader_type: Option<&ReaderType>,
        column: &mut Column,
    ) -> Result<(), Halt> {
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

    fn list(&mut self, item: &Step, column: &mut Column) -> Result<(), Halt> {
        while let count @ 1.. = self.input.block()? {
            for _ in 0..count {
                self.builder.count_item()?;
                self.value(item, &mut column.inner()[0])?;
            }
        }
        column.close_nested();
        Ok(())
    }

    fn map(&mut self, value: &Step, column: &mut Column) -> Result<(), Halt> {
        let mut keys = Vec::new();
        while let count @ 1.. = self.input.block()? {
            for _ in 0..count {
                let key = self.input.string()?;
                self.entry(key, value, column)?;
                keys.push(key);
            }
        }
        self.builder.close_map(column, keys);
        Ok(())
    }

    fn entry(&mut self, key: &[u8], value: &Step, column: &mut Column) -> Result<(), Halt> {
        self.builder.count_item()?;
        self.builder.push(&mut column.inner()[0], &Value::Text(key));
        self.inner_value(value, &mut column.inner()[1])
    }
}
