//! Functions of arrays and maps.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ListArray};
use arrow_buffer::{BooleanBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::super::arrays::{index_of, of_bits, value_bytes};
use super::super::call::{Call, Checked, Parameter};
use super::super::cast::{convert, convert_items, unify};
use super::super::compare::comparable_kind;
use super::super::evaluation::TooLarge;
use super::super::kind::Kind;
use super::super::nested::{self, Counting};
use super::super::node::Node;
use super::super::outcome::past_limit;
use super::super::row::{Operand, item_range};
use super::text::Joiner;

pub fn array(call: Call) -> Checked {
    let call = call.expect_many(1, Parameter::Any)?;
    let record_bytes = call.options.record_bytes;
    let (items, item_type) = unify(call.arguments)?;
    let kind = item_type.kind;
    if !kind.is_plain() || kind.is_interval() || kind == Kind::Null {
        return Err(items[0].mistake(format!("{kind} cannot be an element of array()")));
    }
    // The limit is on the items themselves.
    let offset_bytes = match item_type.field.data_type() {
        DataType::Utf8 | DataType::Binary => size_of::<i32>(),
        _ => 0,
    };
    let item = Arc::new(item_type.field.with_name("element"));
    let field = Field::new("", DataType::List(Arc::clone(&item)), true);
    Ok(Node::taking_nulls(
        &field,
        call.place,
        items,
        move |values, evaluation, needed| {
            let mut picks = Vec::new();
            let mut lengths = vec![0; needed.len()];
            for row in needed.set_indices() {
                let of_row = values
                    .iter()
                    .map(|items| (items, index_of(items.len(), row)));
                let bytes: usize = of_row
                    .clone()
                    .filter(|(items, index)| items.is_valid(*index))
                    .map(|(items, index)| value_bytes(items, index) - offset_bytes)
                    .sum();
                if bytes > record_bytes {
                    evaluation.fail(row, past_limit(record_bytes));
                    continue;
                }
                evaluation.budget.spend(bytes + size_of_val(values))?;
                picks.extend(of_row.map(|(_, index)| index).enumerate());
                lengths[row] = values.len();
            }
            let sources: Vec<_> = values.iter().map(AsRef::as_ref).collect();
            let items =
                arrow_select::interleave::interleave(&sources, &picks).map_err(|_| TooLarge)?;
            let offsets = OffsetBuffer::from_lengths(lengths);
            Ok(Arc::new(ListArray::new(
                Arc::clone(&item),
                offsets,
                items,
                None,
            )))
        },
    ))
}

pub fn size(call: Call) -> Checked {
    let is_map = call.kind(0) == Some(Kind::Map);
    let rows = call
        .expect(&[if is_map {
            Parameter::Any
        } else {
            Parameter::Array
        }])?
        .rows();
    Ok(rows.long(|row| Ok(nested::items_in(row).len() as i64)))
}

pub fn element_at(call: Call) -> Checked {
    let is_forgiving = call.is_forgiving();
    let [parent, index] = call.exactly()?;
    nested::element(parent, index, Counting::FromOne, is_forgiving)
}

/// It is null if the value is not found, but an item is null.
pub fn array_contains(call: Call) -> Checked {
    let place = call.place;
    let [array, value] = call
        .expect(&[Parameter::Array, Parameter::Any])?
        .exactly()?;
    let item = Node::null(&*nested::children(array.field())[0], array.place);
    let kind = comparable_kind([&item, &value])?;
    let operands = vec![convert_items(array, kind)?, convert(value, kind)?];
    Ok(Node::strict(
        Kind::Boolean,
        place,
        operands,
        |values, _, needed| {
            let lists = values[0].as_list::<i32>();
            let items = Operand::new(lists.values());
            let wanted = Operand::new(&values[1]);
            let mut is_found = vec![false; needed.len()];
            let mut is_known = BooleanBufferBuilder::new(needed.len());
            is_known.append_buffer(needed);
            for row in needed.set_indices() {
                let mut range = item_range(lists.value_offsets(), index_of(lists.len(), row));
                let is_wanted =
                    |item| !items.is_null(item) && items.scalar(item) == wanted.scalar(row);
                is_found[row] = range.clone().any(is_wanted);
                is_known.set_bit(row, is_found[row] || !range.any(|item| items.is_null(item)));
            }
            Ok(of_bits(is_found.into(), &is_known.finish()))
        },
    ))
}

/// Null items are left out, unless a third argument stands in for them.
pub fn array_join(call: Call) -> Checked {
    let mut call =
        call.expect_optional(&[Parameter::Array, Parameter::Text], &[Parameter::Text])?;
    let array = convert_items(call.arguments.remove(0), Kind::Text)?;
    call.arguments.insert(0, array);
    Ok(call.rows().text(|row, out| {
        let for_null = if row.has(2) { Some(row.text(2)) } else { None };
        let mut joiner = Joiner::new(row.text(1));
        let mut items = row.texts(0).filter_map(|item| item.or(for_null));
        items.try_for_each(|item| joiner.push(item, out))
    }))
}
