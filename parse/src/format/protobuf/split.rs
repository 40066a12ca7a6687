//! Splits a message whose root path leads through repeated members into messages of one record each.
//!
//! Each has the same type, and holds only its record and what that inherits. So it is read as any
//! message is, and a reject can be read again alone.

use super::plan::{Action, MemberPlan, MessagePlan};
use crate::protobuf::{Wire, WireError, write_nested};
use crate::slab::Slab;

/// What each part costs beyond its bytes. It bounds the number of parts that are empty.
const PART_OVERHEAD_BYTES: usize = 16;

/// A message around the record.
struct Level<'a> {
    /// The member that leads on to the record.
    leading: &'a MemberPlan,
    inherited: Vec<u8>,
}

pub(super) struct Splitter<'a> {
    /// What stands before every message, such as a registry's schema id.
    prefix: &'a [u8],
    levels: Vec<Level<'a>>,
    parts: &'a mut Slab,
    bytes_left: usize,
}

impl<'a> Splitter<'a> {
    /// The parts together may take `bytes_max`.
    pub fn new(prefix: &'a [u8], parts: &'a mut Slab, bytes_max: usize) -> Self {
        Self {
            prefix,
            levels: Vec::new(),
            parts,
            bytes_left: bytes_max,
        }
    }

    pub fn split(&mut self, plan: &'a MessagePlan, message: &[u8]) -> Result<(), WireError> {
        let root = plan.root().filter(|_| plan.has_many_records());
        let Some((leading, inner)) = root else {
            return self.add_part(message);
        };
        let mut inherited = Vec::new();
        let mut merged = Vec::new();
        let mut wire = Wire(message);
        while let Some(field) = wire.field()? {
            match plan
                .member(field.number.into())
                .map(|member| &member.action)
            {
                Some(Action::Fill(..) | Action::Flatten(_)) => {
                    inherited.extend_from_slice(field.whole)
                }
                Some(Action::Root(_)) if field.wire_type != leading.wire_type => {
                    return Err(WireError::WrongWireType(field.number));
                }
                // Messages that are put end to end are read as their merger.
                Some(Action::Root(_)) if !leading.is_repeated => {
                    merged.extend_from_slice(field.content)
                }
                _ => {}
            }
        }

        self.levels.push(Level { leading, inherited });
        if leading.is_repeated {
            let mut wire = Wire(message);
            while let Some(field) = wire.field()? {
                if field.number == leading.number {
                    self.split(inner, field.content)?;
                }
            }
        } else {
            self.split(inner, &merged)?;
        }
        self.levels.pop();
        Ok(())
    }

    fn add_part(&mut self, innermost: &[u8]) -> Result<(), WireError> {
        let mut message = innermost.to_vec();
        for Level { leading, inherited } in self.levels.iter().rev() {
            let mut outer =
                Vec::with_capacity(inherited.len() + message.len() + PART_OVERHEAD_BYTES);
            // A part with its fields in order is read at the first try.
            let is_inherited_first = Wire(inherited).next_number()? < Some(leading.number.into());
            if is_inherited_first {
                outer.extend_from_slice(inherited);
            }
            write_nested(leading.number, leading.wire_type, &message, &mut outer);
            if !is_inherited_first {
                outer.extend_from_slice(inherited);
            }
            message = outer;
        }
        let cost = self.prefix.len() + message.len() + PART_OVERHEAD_BYTES;
        self.bytes_left = self
            .bytes_left
            .checked_sub(cost)
            .ok_or(WireError::TooLarge)?;
        self.parts.push_with(|bytes| {
            bytes.extend_from_slice(self.prefix);
            bytes.extend_from_slice(&message);
        });
        Ok(())
    }
}
