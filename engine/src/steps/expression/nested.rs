//! Makes structs, and reads the parts of structs, arrays and maps: `a.b`, `a[0]` and `m['k']`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, StructArray};
use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::arrangement::{ColumnSource, find_field};
use super::cast::convert;
use super::kind::Kind;
use super::mistake::{Mistake, Place, unknown_name};
use super::node::Node;
use super::outcome::{NoValue, Outcome, fault};
use super::row::{Row, item_range};
use super::row_wise::RowWise;
use super::{arrays, literal};

/// Writers recurse for each level. It leaves room around the deepest type that a definition may have.
const TYPE_DEPTH_MAX: usize = 50;

pub fn members_of(field: &Field) -> Option<&Fields> {
    match field.data_type() {
        DataType::Struct(members) => Some(members),
        _ => None,
    }
}

pub fn item_of(field: &Field) -> Option<&FieldRef> {
    match field.data_type() {
        DataType::List(item) | DataType::Map(item, _) => Some(item),
        _ => None,
    }
}

/// The fields directly within a field.
pub fn children(field: &Field) -> &[FieldRef] {
    match item_of(field) {
        Some(item) => std::slice::from_ref(item),
        None => members_of(field).map_or(&[], |members| members),
    }
}

pub fn has_nested_geometry(field: &Field) -> bool {
    let holds_one =
        |child: &FieldRef| Kind::of(child) == Kind::Geometry || has_nested_geometry(child);
    children(field).iter().any(holds_one)
}

fn depth(field: &Field) -> usize {
    1 + children(field)
        .iter()
        .map(|child| depth(child))
        .max()
        .unwrap_or(0)
}

/// Each member is named as its node's field is.
pub fn new_struct(members: Vec<Node>, place: Place) -> Result<Node, Mistake> {
    let fields: Fields = members
        .iter()
        .map(|member| member.field().clone())
        .collect();
    let field = Field::new("struct", DataType::Struct(fields.clone()), true);
    if members.is_empty() || depth(&field) > TYPE_DEPTH_MAX {
        let message = format!(
            "a struct needs at least one member, and can be nested at most {TYPE_DEPTH_MAX} \
             levels deep"
        );
        return Err(Mistake::new(place, message));
    }
    let sources: Option<Vec<_>> = members
        .iter()
        .map(|member| member.as_column().cloned())
        .collect();
    if let Some(sources) = sources {
        return Ok(Node::column(
            &field,
            place,
            ColumnSource::Struct(fields, sources),
        ));
    }
    Ok(Node::taking_nulls(
        &field,
        place,
        members,
        move |values, evaluation, needed| {
            let mut columns = Vec::new();
            for value in values {
                columns.push(arrays::column(
                    Arc::clone(value),
                    needed.len(),
                    &mut evaluation.budget,
                )?);
            }
            Ok(Arc::new(StructArray::new(fields.clone(), columns, None)))
        },
    ))
}

/// `parent.name`. `place` is that of the name.
pub fn member(parent: Node, name: &str, place: Place) -> Result<Node, Mistake> {
    if parent.kind() == Kind::Map {
        return by_key(parent, literal::text(name, place));
    }
    let holder = item_of(parent.field()).map_or(parent.field(), |item| item);
    let Some(members) = members_of(holder) else {
        return Err(Mistake::new(
            place,
            format!("{} has no members", parent.kind()),
        ));
    };
    let Some(index) = find_field(members, name) else {
        let known: Vec<_> = members
            .iter()
            .map(|member| member.name().as_str())
            .collect();
        return Err(Mistake::new(place, unknown_name("member", name, &known)));
    };
    let member = Arc::clone(&members[index]);
    if parent.kind() == Kind::Array {
        return Ok(member_of_each(parent, &member, index));
    }
    Ok(member_at(parent, &member, index))
}

pub fn member_at(parent: Node, member: &Field, index: usize) -> Node {
    match parent.as_column() {
        Some(source) => Node::column(member, parent.place, source.member(index)),
        None => Node::strict(member, parent.place, vec![parent], move |values, _, _| {
            Ok(arrays::member(&values[0], index))
        }),
    }
}

fn member_of_each(array: Node, member: &Field, index: usize) -> Node {
    let item = Arc::new(member.clone().with_name("element").with_nullable(true));
    let field = Field::new(member.name(), DataType::List(Arc::clone(&item)), true);
    Node::strict(&field, array.place, vec![array], move |values, _, _| {
        let (_, offsets, items, nulls) = values[0].as_list::<i32>().clone().into_parts();
        let items = arrays::member(&items, index);
        Ok(Arc::new(ListArray::new(
            Arc::clone(&item),
            offsets,
            items,
            nulls,
        )))
    })
}

/// How the items of an array are counted.
#[derive(Clone, Copy)]
pub enum Counting {
    FromZero,
    /// A negative index counts from the end.
    FromOne,
}

/// `parent[index]` and `element_at`. With `is_forgiving`, an index past the end gives null.
pub fn element(
    parent: Node,
    index: Node,
    counting: Counting,
    is_forgiving: bool,
) -> Result<Node, Mistake> {
    let is_text = index.kind() == Kind::Text;
    match parent.kind() {
        Kind::Map => by_key(parent, index),
        Kind::Array if is_text && is_keyed(parent.field()) => by_key(parent, index),
        Kind::Array if index.kind().is_integer() || index.kind() == Kind::Null => {
            let item = Arc::clone(&children(parent.field())[0]);
            let rows = RowWise::new(parent.place, vec![parent, convert(index, Kind::Long)?]);
            Ok(rows.item(&item, items, move |row| {
                at_index(row, counting, is_forgiving)
            }))
        }
        Kind::Array => Err(index.mistake(format!(
            "an index must be a whole number, not {}",
            index.kind()
        ))),
        Kind::Struct => match index
            .as_constant()
            .filter(|name| is_text && name.is_valid(0))
        {
            Some(name) => member(parent, name.as_string::<i32>().value(0), index.place),
            None => Err(index.mistake("name a member of the struct, as in a.b")),
        },
        other => Err(parent.mistake(format!("{other} has no elements"))),
    }
}

/// Whether it is an array of pairs whose first member is text, as Kafka's headers are.
pub fn is_keyed(field: &Field) -> bool {
    let members = item_of(field).and_then(|item| members_of(item));
    members.is_some_and(|members| members.len() == 2 && Kind::of(&members[0]) == Kind::Text)
}

/// The items of an array's whole column, or the entries of a map's.
pub fn items(column: &ArrayRef) -> ArrayRef {
    match column.as_map_opt() {
        Some(maps) => Arc::new(maps.entries().clone()),
        None => Arc::clone(column.as_list::<i32>().values()),
    }
}

/// Where the items of the first operand, an array or a map, are among its [`items`].
pub fn items_in(row: &Row) -> std::ops::Range<usize> {
    let operand = &row.operands[0];
    let offsets = match operand.array.as_map_opt() {
        Some(maps) => maps.value_offsets(),
        None => operand.array.as_list::<i32>().value_offsets(),
    };
    item_range(offsets, operand.index(row.number))
}

fn at_index(row: &Row, counting: Counting, is_forgiving: bool) -> Outcome<usize> {
    let mut range = items_in(row);
    let count = range.len();
    let index = row.long(1);
    let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
    let found = match counting {
        Counting::FromZero if index >= 0 => range.nth(distance),
        Counting::FromOne if index > 0 => range.nth(distance - 1),
        Counting::FromOne if index < 0 => range.nth_back(distance - 1),
        Counting::FromOne => {
            return Err(fault(
                "the index of element_at starts at 1, and cannot be 0",
            ));
        }
        Counting::FromZero => None,
    };
    found.ok_or_else(|| {
        if is_forgiving {
            return NoValue::Null;
        }
        fault(format!(
            "there is no element {index} in an array of length {count}; try_element_at, whose \
             index starts at 1, returns null instead"
        ))
    })
}

/// Of several entries with the key, the last counts, as it does for Kafka's headers.
fn by_key(parent: Node, key: Node) -> Result<Node, Mistake> {
    if !matches!(key.kind(), Kind::Text | Kind::Null) {
        let message = format!("a map key must be text, not {}; CAST it", key.kind());
        return Err(key.mistake(message));
    }
    let value = Arc::clone(&children(&children(parent.field())[0])[1]);
    let values = |column: &ArrayRef| arrays::member(&items(column), 1);
    let rows = RowWise::new(parent.place, vec![parent, convert(key, Kind::Text)?]);
    Ok(rows.item(&value, values, |row| {
        let column = row.operands[0].array;
        let keys = match column.as_map_opt() {
            Some(maps) => maps.keys(),
            None => column.as_list::<i32>().values().as_struct().column(0),
        };
        let keys = keys.as_string::<i32>();
        let is_wanted = |&entry: &usize| keys.is_valid(entry) && keys.value(entry) == row.text(1);
        items_in(row).rfind(is_wanted).ok_or(NoValue::Null)
    }))
}
