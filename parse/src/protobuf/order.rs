//! Rewrites a message as nearly every writer makes it: with its fields in the order of their numbers,
//! and only repeated ones more than once.
//!
//! The wire format allows any order. Of a field that stands twice the last value counts, unless it is
//! a message, whose parts are merged. Of the members of a `oneof`, only the last counts.

use std::collections::HashMap;

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::wire::{Budget, Wire, WireError, WireField, WireType, write_nested};

/// Fields that the type does not know are left out. Nested messages stay as they are.
pub(crate) fn put_in_order(
    descriptor: &MessageDescriptor,
    message: &[u8],
    budget: &mut Budget,
) -> Result<Vec<u8>, WireError> {
    budget.spend(message.len())?;
    // Each is a field's number, and its start.
    let mut places = Vec::new();
    // For each `oneof`, the number of its last member, and the start of that member's last run.
    let mut chosen = HashMap::new();
    let mut wire = Wire(message);
    while let Some(field) = wire.field()? {
        let Some(member) = descriptor.get_field(field.number) else {
            continue;
        };
        let place = (
            field.number,
            (message.len() - wire.0.len() - field.whole.len()) as u32,
        );
        budget.spend(size_of_val(&place))?;
        places.push(place);
        if let Some(oneof) = member.field_descriptor_proto().oneof_index {
            let last = chosen.entry(oneof).or_insert(place);
            if last.0 != field.number {
                *last = place;
            }
        }
    }
    places.sort_unstable();

    let mut ordered = Vec::with_capacity(message.len());
    for run in places.chunk_by(|one, other| one.0 == other.0) {
        let member = descriptor.get_field(run[0].0).expect("it was found above");
        let oneof = member.field_descriptor_proto().oneof_index;
        let (number, first_start) = oneof.map_or(run[0], |oneof| chosen[&oneof]);
        if number == member.number() {
            let starts = run
                .iter()
                .map(|&(_, start)| start)
                .filter(|&start| start >= first_start);
            let fields =
                starts.filter_map(|start| Wire(&message[start as usize..]).field().ok()?);
            write_member(&member, fields, &mut ordered)?;
        }
    }
    Ok(ordered)
}

fn write_member<'a>(
    member: &FieldDescriptor,
    fields: impl Iterator<Item = WireField<'a>> + Clone,
    out: &mut Vec<u8>,
) -> Result<(), WireError> {
    if member.is_list() || member.is_map() {
        out.extend(fields.flat_map(|field| field.whole));
        return Ok(());
    }
    let Some(last) = fields.clone().last() else {
        return Ok(());
    };
    if fields
        .clone()
        .any(|field| field.wire_type != last.wire_type)
    {
        return Err(WireError::WrongWireType(last.number));
    }
    let is_nested = matches!(last.wire_type, WireType::Sized | WireType::Group);
    if !is_nested || !matches!(member.kind(), Kind::Message(_)) {
        out.extend_from_slice(last.whole);
        return Ok(());
    }
    // Messages that are put end to end are read as their merger.
    let merged: Vec<u8> = fields.flat_map(|field| field.content).copied().collect();
    write_nested(last.number, last.wire_type, &merged, out);
    Ok(())
}
