//! Reads one Protobuf record into a row, by following its plan.
//!
//! The members are taken in the order of their numbers, in which nearly every writer puts them. If a
//! record turns out to be otherwise, it is read again with each of its messages put in order first.

use super::plan::{Action, ColumnPlan, MemberPlan, MessagePlan, ValuePlan};
use crate::column::Column;
use crate::column::row::{Row, RowBuilder};
use crate::protobuf::{Budget, JsonWriter, Wire, WireError, WireField, WireType, put_in_order};
use crate::value::typed::Value;

pub(super) struct RecordFiller<'a> {
    pub builder: &'a mut RowBuilder,
    pub budget: Budget,
    /// A reusable buffer for values that become text.
    pub buffer: &'a mut Vec<u8>,
    /// How many more messages may open.
    pub depth_left: usize,
    pub puts_in_order: bool,
    /// Whether a member on the root path turned out to be missing.
    pub is_blank: bool,
}

/// One message, as far as it has been read.
pub(super) struct Reading<'a> {
    pub wire: Wire<'a>,
    /// The bit of each `oneof` that has had a member.
    oneofs: u64,
}

impl<'a> Reading<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self {
            wire: Wire(message),
            oneofs: 0,
        }
    }

    /// Skips unknown fields up to `member`, and returns whether the message has that.
    #[inline]
    fn seek(&mut self, member: &MemberPlan, is_ordered: bool) -> Result<bool, WireError> {
        let number = self.skip_unknown(member.previous_number, member.number.into())?;
        if number != Some(member.number.into()) {
            return Ok(false);
        }
        if self.oneofs & member.oneof_bit != 0 && !is_ordered {
            return Err(WireError::OutOfOrder);
        }
        self.oneofs |= member.oneof_bit;
        Ok(true)
    }

    /// Skips the fields whose numbers are between the two, and returns the number of the next.
    #[inline]
    fn skip_unknown(&mut self, above: u32, below: u64) -> Result<Option<u64>, WireError> {
        loop {
            match self.wire.next_number()? {
                Some(number) if number <= above.into() => return Err(WireError::OutOfOrder),
                Some(number) if number < below => self.wire.field()?,
                other => return Ok(other),
            };
        }
    }

    /// Checks that nothing is left but fields that the type does not know.
    #[inline]
    pub fn finish(&mut self, plan: &MessagePlan) -> Result<(), WireError> {
        let last_number = plan.members.last().map_or(0, |member| member.number);
        self.skip_unknown(last_number, u64::MAX)?;
        Ok(())
    }

    /// Takes the field that `seek` has found.
    #[inline]
    fn take(&mut self, member: &MemberPlan) -> Result<WireField<'a>, WireError> {
        match self.wire.field()? {
            Some(field) if field.wire_type == member.wire_type => Ok(field),
            _ => Err(WireError::WrongWireType(member.number)),
        }
    }

    fn skip(&mut self, member: &MemberPlan) -> Result<(), WireError> {
        while self.wire.field_numbered(member.number)?.is_some() {}
        Ok(())
    }
}

impl RecordFiller<'_> {
    pub fn read_message(
        &mut self,
        plan: &MessagePlan,
        message: &[u8],
        row: &mut Row,
    ) -> Result<(), WireError> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(WireError::TooDeep)?;
        let ordered;
        let mut reading = Reading::new(message);
        if self.puts_in_order {
            ordered = put_in_order(&plan.descriptor, message, &mut self.budget)?;
            reading = Reading::new(&ordered);
        }
        for member in &plan.members {
            self.read_member(member, &mut reading, row)?;
        }
        self.depth_left += 1;
        reading.finish(plan)
    }

    /// Pushes one value to each column that the member fills, whether the message has it or not.
    #[inline(never)]
    pub fn read_member(
        &mut self,
        member: &MemberPlan,
        reading: &mut Reading,
        row: &mut Row,
    ) -> Result<(), WireError> {
        let is_present = reading.seek(member, self.puts_in_order)?;
        match &member.action {
            Action::Fill(found, plan) => {
                let column = &mut row.columns[found.field];
                column.claimed_by = Some(found.closeness);
                if is_present {
                    self.read_column(member, plan, reading, column)?;
                } else {
                    self.push_absent(member, plan, column)?;
                }
            }
            Action::Root(plan) if is_present => {
                let content = reading.take(member)?.content;
                // A message on the way may hold only what this schema leaves out, such as another kind of entity.
                if plan.root().is_none() {
                    check_has_known_field(plan, content)?;
                }
                self.read_message(plan, content, row)?;
            }
            Action::Flatten(plan) if is_present => {
                self.read_message(plan, reading.take(member)?.content, row)?;
            }
            Action::Flatten(plan) => self.push_defaults(plan, row)?,
            Action::Root(_) => self.is_blank = true,
            Action::Unknown if is_present => {
                self.builder.note_unknown_member(&member.name);
                reading.skip(member)?;
            }
            Action::Unknown | Action::Skip => reading.skip(member)?,
        }
        Ok(())
    }

    /// Fills the fields of a flattened message that is missing.
    fn push_defaults(&mut self, plan: &MessagePlan, row: &mut Row) -> Result<(), WireError> {
        for member in &plan.members {
            match &member.action {
                Action::Fill(found, _) => {
                    self.builder.push_default(&mut row.columns[found.field])?
                }
                Action::Flatten(inner) => self.push_defaults(inner, row)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn push_absent(
        &mut self,
        member: &MemberPlan,
        plan: &ColumnPlan,
        column: &mut Column,
    ) -> Result<(), WireError> {
        match (plan, &member.absent) {
            (ColumnPlan::Single(plan), Some(bytes)) => {
                self.budget.spend(bytes.len())?;
                self.read_value(member, plan, &mut Wire(bytes), &[], column)?;
            }
            (ColumnPlan::List(_) | ColumnPlan::Map(_), _) => column.end_nested(),
            _ => self.builder.push_default(column)?,
        }
        Ok(())
    }

    fn read_column(
        &mut self,
        member: &MemberPlan,
        plan: &ColumnPlan,
        reading: &mut Reading,
        column: &mut Column,
    ) -> Result<(), WireError> {
        match plan {
            ColumnPlan::Single(plan) => {
                let field = reading.take(member)?;
                self.read_value(member, plan, &mut Wire(field.value), field.content, column)?;
            }
            ColumnPlan::List(item) => {
                while let Some(field) = reading.wire.field_numbered(member.number)? {
                    self.read_items(member, item, field, &mut column.children()[0])?;
                }
                column.end_nested();
            }
            ColumnPlan::Map(entry) => self.read_map(member, entry, reading, column)?,
            ColumnPlan::Json => {
                self.push_json(column, |writer| {
                    writer.member(&member.member, &mut reading.wire)
                })?;
            }
            ColumnPlan::WrongType => {
                reading.skip(member)?;
                self.push_wrong_type(member, column);
            }
        }
        Ok(())
    }

    /// Reads one item of a list, or the many that are packed into one field.
    fn read_items(
        &mut self,
        member: &MemberPlan,
        plan: &ValuePlan,
        field: WireField,
        column: &mut Column,
    ) -> Result<(), WireError> {
        if field.wire_type == member.wire_type {
            self.builder.count_item()?;
            return self.read_value(member, plan, &mut Wire(field.value), field.content, column);
        }
        if field.wire_type != WireType::Sized || !member.wire_type.is_packable() {
            return Err(WireError::WrongWireType(member.number));
        }
        let mut packed = Wire(field.content);
        // An item of the wrong type is not read, and its record is a reject anyway.
        while !packed.0.is_empty() && !self.builder.has_fault() {
            self.builder.count_item()?;
            self.read_value(member, plan, &mut packed, &[], column)?;
        }
        Ok(())
    }

    fn read_map(
        &mut self,
        member: &MemberPlan,
        entry: &MessagePlan,
        reading: &mut Reading,
        column: &mut Column,
    ) -> Result<(), WireError> {
        let mut keys = Vec::new();
        while reading.wire.next_number()? == Some(member.number.into()) {
            let content = reading.take(member)?.content;
            self.builder.count_item()?;
            self.budget.spend(size_of::<&[u8]>())?;
            keys.push(key_of(content)?);
            self.read_message(entry, content, &mut Row::of_entry(column))?;
        }
        self.builder.end_map(column, keys);
        Ok(())
    }

    /// A scalar is read from `wire`, and a message from `content`.
    fn read_value(
        &mut self,
        member: &MemberPlan,
        plan: &ValuePlan,
        wire: &mut Wire,
        content: &[u8],
        column: &mut Column,
    ) -> Result<(), WireError> {
        let builder = &mut *self.builder;
        match plan {
            ValuePlan::Scalar(scalar) => scalar.read(wire, |value| builder.push(column, value))?,
            ValuePlan::Symbol(names) => {
                let number = wire.varint()? as i32;
                match names.get(&number) {
                    Some(name) => {
                        self.budget.spend(name.len())?;
                        builder.push(column, &Value::Text(name.as_bytes()));
                    }
                    None => builder.push(column, &Value::Integer(number.into())),
                }
            }
            ValuePlan::WellKnown(known) => {
                known.read(content, self.buffer, |value| builder.push(column, value))?
            }
            ValuePlan::Struct(plan) => {
                self.read_message(plan, content, &mut Row::of_struct(column))?;
                self.builder.end_struct(column)?;
            }
            ValuePlan::Json(descriptor) => {
                self.push_json(column, |writer| writer.message(descriptor, content))?
            }
            ValuePlan::WrongType => self.push_wrong_type(member, column),
        }
        Ok(())
    }

    fn push_json(
        &mut self,
        column: &mut Column,
        write: impl FnOnce(&mut JsonWriter) -> Result<(), WireError>,
    ) -> Result<(), WireError> {
        let mut writer = JsonWriter {
            out: Vec::new(),
            budget: &mut self.budget,
            depth_left: self.depth_left,
        };
        write(&mut writer)?;
        self.builder.push(column, &Value::Text(&writer.out));
        Ok(())
    }

    fn push_wrong_type(&mut self, member: &MemberPlan, column: &mut Column) {
        let what = format!("the Protobuf type `{:.200}`", member.member.full_name());
        self.builder.push_wrong_type(column, &what);
    }
}

/// The bytes of a map entry's key, by which two equal keys are known.
fn key_of(entry: &[u8]) -> Result<&[u8], WireError> {
    let mut key: &[u8] = &[];
    let mut wire = Wire(entry);
    while let Some(field) = wire.field()? {
        if field.number == 1 {
            key = field.content;
        }
    }
    Ok(key)
}

/// Nearly any bytes are a message of unknown fields. Read as this type, they would be one of zeros.
#[inline]
pub(super) fn check_has_known_field(plan: &MessagePlan, message: &[u8]) -> Result<(), WireError> {
    let mut wire = Wire(message);
    while let Some(number) = wire.next_number()? {
        let is_first = plan
            .members
            .first()
            .is_some_and(|first| number == u64::from(first.number));
        if is_first || plan.member(number).is_some() {
            return Ok(());
        }
        wire.field()?;
    }
    if message.is_empty() {
        return Ok(());
    }
    Err(WireError::Malformed)
}
