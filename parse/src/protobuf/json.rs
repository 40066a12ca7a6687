//! Converts a Protobuf value to JSON text, which is how a message, list or map is read into a string or
//! geometry field.
//!
//! Members have the names of the `.proto` file, and those that the message lacks are left out.
//! Google's `Struct`, `Value` and `ListValue` become the JSON that they stand for.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::order::put_in_order;
use super::scalar::{Scalar, WellKnown, absent_value};
use super::wire::{Budget, Wire, WireError, WireType};
use crate::value::typed::Value;

pub(crate) struct JsonWriter<'a> {
    pub out: Vec<u8>,
    pub budget: &'a mut Budget,
    /// How many more messages may open.
    pub depth_left: usize,
}

/// Whether the type only wraps its one member, or one of them, and adds nothing to the JSON.
pub(super) fn is_json_itself(message: &MessageDescriptor) -> bool {
    message.package_name() == "google.protobuf"
        && matches!(message.name(), "Struct" | "Value" | "ListValue")
}

impl JsonWriter<'_> {
    pub fn message(
        &mut self,
        descriptor: &MessageDescriptor,
        message: &[u8],
    ) -> Result<(), WireError> {
        if let Some(known) = WellKnown::of(descriptor) {
            let start = self.out.len();
            known.read(message, &mut Vec::new(), |value| {
                value.write_json(&mut self.out)
            })?;
            return self.budget.spend(self.out.len() - start);
        }
        self.depth_left = self.depth_left.checked_sub(1).ok_or(WireError::TooDeep)?;
        let ordered = put_in_order(descriptor, message, self.budget)?;
        let mut wire = Wire(&ordered);
        let next_member = |wire: Wire| descriptor.get_field(wire.next_number().ok()?? as u32);
        if !is_json_itself(descriptor) {
            self.out.push(b'{');
            while let Some(member) = next_member(wire) {
                self.text(member.name())?;
                self.out.push(b':');
                self.member(&member, &mut wire)?;
                self.out.push(b',');
            }
            self.close(b'}');
        } else if let Some(member) = next_member(wire).or(descriptor.get_field(1)) {
            self.member(&member, &mut wire)?;
        }
        self.depth_left += 1;
        Ok(())
    }

    /// Takes the fields of `member`, which must be next in `wire` unless it has none.
    pub fn member(&mut self, member: &FieldDescriptor, wire: &mut Wire) -> Result<(), WireError> {
        let kind = member.kind();
        let wire_type = WireType::of(member);
        let is_repeated = member.is_list() || member.is_map();
        let start = self.out.len();
        if is_repeated {
            self.out.push(if member.is_map() { b'{' } else { b'[' });
        }
        while let Some(field) = wire.field_numbered(member.number())? {
            let is_packed =
                is_repeated && wire_type.is_packable() && field.wire_type == WireType::Sized;
            if field.wire_type != wire_type && !is_packed {
                return Err(WireError::WrongWireType(field.number));
            }
            let mut values = Wire(if is_packed {
                field.content
            } else {
                field.value
            });
            while !values.0.is_empty() {
                match &kind {
                    Kind::Message(entry) if member.is_map() => self.entry(entry, field.content)?,
                    Kind::Message(inner) => self.message(inner, field.content)?,
                    _ => self.scalar(&kind, &mut values)?,
                }
                self.out.push(b',');
                if !is_packed {
                    break;
                }
            }
        }
        if is_repeated {
            self.close(if member.is_map() { b'}' } else { b']' });
        } else if self.out.len() > start {
            self.out.pop();
        } else {
            self.absent(member)?;
        }
        Ok(())
    }

    fn absent(&mut self, member: &FieldDescriptor) -> Result<(), WireError> {
        match (member.kind(), absent_value(member)) {
            (Kind::Message(inner), Some(_)) => self.message(&inner, &[]),
            (kind, Some(bytes)) => self.scalar(&kind, &mut Wire(&bytes)),
            (_, None) => {
                self.out.extend_from_slice(b"null");
                Ok(())
            }
        }
    }

    fn entry(&mut self, descriptor: &MessageDescriptor, entry: &[u8]) -> Result<(), WireError> {
        let ordered = put_in_order(descriptor, entry, self.budget)?;
        let mut wire = Wire(&ordered);
        let key_start = self.out.len();
        self.member(&descriptor.map_entry_key_field(), &mut wire)?;
        if self.out[key_start] != b'"' {
            self.out.insert(key_start, b'"');
            self.out.push(b'"');
        }
        self.out.push(b':');
        self.member(&descriptor.map_entry_value_field(), &mut wire)
    }

    fn scalar(&mut self, kind: &Kind, wire: &mut Wire) -> Result<(), WireError> {
        if let Kind::Enum(symbols) = kind {
            let mut ahead = *wire;
            let symbol = symbols.get_value(ahead.varint()? as i32);
            if symbols.full_name() == "google.protobuf.NullValue" {
                *wire = ahead;
                self.out.extend_from_slice(b"null");
                return Ok(());
            }
            if let Some(symbol) = symbol {
                *wire = ahead;
                return self.text(symbol.name());
            }
        }
        let start = self.out.len();
        let scalar = Scalar::of(kind).expect("it is no message");
        scalar.read(wire, |value| value.write_json(&mut self.out))?;
        self.budget.spend(self.out.len() - start)
    }

    fn text(&mut self, text: &str) -> Result<(), WireError> {
        Value::Text(text.as_bytes()).write_json(&mut self.out);
        self.budget.spend(text.len())
    }

    /// Closes an object or an array whose every item was followed by a comma.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}
