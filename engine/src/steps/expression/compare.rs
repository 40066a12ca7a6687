//! The comparisons, `IS NULL`, `IN` and `BETWEEN`.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::DataType;

use super::arrays::{self, index_of};
use super::cast::{convert, unify};
use super::evaluation::Needed;
use super::kind::Kind;
use super::logic;
use super::mistake::Mistake;
use super::node::Node;
use super::outcome::NoValue;
use super::row::Operand;
use super::row_wise::RowWise;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn apply(self, left: Node, right: Node) -> Result<Node, Mistake> {
        let place = left.place;
        let operands = comparable(vec![left, right])?;
        Ok(Node::strict(
            Kind::Boolean,
            place,
            operands,
            move |values, _, needed| {
                let bits = self.of_arrays(&values[0], &values[1], needed.len());
                Ok(arrays::of_bits(bits, needed))
            },
        ))
    }

    /// Nulls are not looked at. No value is NaN, so each comparison is one of two, perhaps negated.
    fn of_arrays(self, left: &ArrayRef, right: &ArrayRef, rows: usize) -> BooleanBuffer {
        match self {
            Self::Equal => are_equal(left, right, rows),
            Self::NotEqual => !&are_equal(left, right, rows),
            Self::Less => test_all::<Less>(left, right, rows),
            Self::GreaterOrEqual => !&test_all::<Less>(left, right, rows),
            Self::Greater => test_all::<Less>(right, left, rows),
            Self::LessOrEqual => !&test_all::<Less>(right, left, rows),
        }
    }
}

trait Test {
    fn holds<T: PartialOrd>(left: T, right: T) -> bool;
}

struct Equal;
struct Less;

impl Test for Equal {
    fn holds<T: PartialOrd>(left: T, right: T) -> bool {
        left == right
    }
}

impl Test for Less {
    fn holds<T: PartialOrd>(left: T, right: T) -> bool {
        left < right
    }
}

fn are_equal(left: &ArrayRef, right: &ArrayRef, rows: usize) -> BooleanBuffer {
    match (left.as_string_opt::<i32>(), right.as_string_opt::<i32>()) {
        (Some(column), Some(constant)) if column.len() == rows && constant.len() == 1 => {
            equal_to(column, constant.value(0).as_bytes())
        }
        _ => test_all::<Equal>(left, right, rows),
    }
}

/// Compares all lengths at once, and then the texts of the right length.
fn equal_to(column: &StringArray, wanted: &[u8]) -> BooleanBuffer {
    let offsets = column.value_offsets();
    let wanted_len = wanted.len() as i32;
    let bounds = offsets.iter().zip(&offsets[1..]);
    let mut is_equal: Vec<_> = bounds
        .map(|(start, end)| end - start == wanted_len)
        .collect();
    let bytes = column.value_data();
    let prefix = Prefix::new(wanted);
    for row in arrays::pack(&is_equal).set_indices() {
        is_equal[row] = prefix.starts(&bytes[offsets[row] as usize..]);
    }
    arrays::pack(&is_equal)
}

/// A short one is compared without a branch, since no CPU can guess which texts will be equal.
struct Prefix<'a> {
    bytes: &'a [u8],
    block: u128,
    mask: u128,
}

impl<'a> Prefix<'a> {
    const BLOCK: usize = size_of::<u128>();

    fn new(bytes: &'a [u8]) -> Self {
        let mut block = [0; size_of::<u128>()];
        let mut mask = [0; size_of::<u128>()];
        for (index, &byte) in bytes.iter().take(Self::BLOCK).enumerate() {
            block[index] = byte;
            mask[index] = 0xFF;
        }
        Self {
            bytes,
            block: u128::from_ne_bytes(block),
            mask: u128::from_ne_bytes(mask),
        }
    }

    #[inline]
    fn starts(&self, text: &[u8]) -> bool {
        match text.first_chunk() {
            Some(&first) if self.bytes.len() <= Self::BLOCK => {
                u128::from_ne_bytes(first) & self.mask == self.block
            }
            _ => text.starts_with(self.bytes),
        }
    }
}

fn test_all<T: Test>(left: &ArrayRef, right: &ArrayRef, rows: usize) -> BooleanBuffer {
    match left.data_type() {
        DataType::Float64 => test_numbers::<T, f64>(left, right),
        DataType::Int64 | DataType::Timestamp(..) => test_numbers::<T, i64>(left, right),
        DataType::Utf8 => {
            let left = BinaryArray::from(left.as_string::<i32>().clone());
            let right = BinaryArray::from(right.as_string::<i32>().clone());
            BooleanBuffer::collect_bool(rows, |row| {
                T::holds(
                    left.value(index_of(left.len(), row)),
                    right.value(index_of(right.len(), row)),
                )
            })
        }
        _ => {
            let left = Operand::new(left);
            let right = Operand::new(right);
            BooleanBuffer::collect_bool(rows, |row| T::holds(left.scalar(row), right.scalar(row)))
        }
    }
}

fn test_numbers<T: Test, N: ArrowNativeType>(left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    let results: Vec<_> = match (
        &arrays::numbers::<N>(left)[..],
        &arrays::numbers::<N>(right)[..],
    ) {
        (&[a], right) => right.iter().map(|&b| T::holds(a, b)).collect(),
        (left, &[b]) => left.iter().map(|&a| T::holds(a, b)).collect(),
        (left, right) => left
            .iter()
            .zip(right)
            .map(|(&a, &b)| T::holds(a, b))
            .collect(),
    };
    arrays::pack(&results)
}

/// The kind in which all of these are compared.
pub fn comparable_kind<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Result<Kind, Mistake> {
    let mut common = Kind::Null;
    for node in nodes {
        let kind = node.kind();
        if !kind.is_plain() {
            return Err(node.mistake(format!(
                "{kind} cannot be compared; use IS NULL to test whether it is missing"
            )));
        }
        common = common.common(kind).ok_or_else(|| {
            node.mistake(format!(
                "{common} cannot be compared with {kind}; CAST one of them"
            ))
        })?;
    }
    Ok(if common == Kind::Null {
        Kind::Long
    } else {
        common.widened()
    })
}

pub fn comparable(nodes: Vec<Node>) -> Result<Vec<Node>, Mistake> {
    let kind = comparable_kind(&nodes)?;
    nodes.into_iter().map(|node| convert(node, kind)).collect()
}

/// `<=>`, for which null is a value like any other.
pub fn null_safe_equal(left: Node, right: Node) -> Result<Node, Mistake> {
    let place = left.place;
    let operands = comparable(vec![left, right])?;
    Ok(Node::taking_nulls(
        Kind::Boolean,
        place,
        operands,
        |values, _, needed| {
            let in_left = arrays::present(&values[0], needed);
            let in_right = arrays::present(&values[1], needed);
            let are_equal = Comparison::Equal.of_arrays(&values[0], &values[1], needed.len());
            let in_both = &in_left & &in_right;
            let in_neither = !&(&in_left | &in_right);
            Ok(arrays::of_bits(
                &(&are_equal & &in_both) | &in_neither,
                needed,
            ))
        },
    ))
}

pub fn is_null(node: Node) -> Node {
    Node::taking_nulls(
        Kind::Boolean,
        node.place,
        vec![node],
        |values, _, needed| {
            let all = Needed::new_set(needed.len());
            Ok(arrays::of_bits(!&arrays::present(&values[0], &all), &all))
        },
    )
}

pub fn between(value: Node, low: Node, high: Node) -> Result<Node, Mistake> {
    value.shared(|value| {
        let is_above = Comparison::GreaterOrEqual.apply(value(), low)?;
        let is_below = Comparison::LessOrEqual.apply(value(), high)?;
        logic::all(vec![is_above, is_below])
    })
}

pub fn is_in(value: Node, list: Vec<Node>) -> Result<Node, Mistake> {
    let mut list = comparable(std::iter::once(value).chain(list).collect())?;
    let value = list.remove(0);
    let constants: Option<Vec<_>> = list
        .iter()
        .map(|item| item.as_constant().cloned())
        .collect();
    if let Some(constants) = constants {
        return Ok(is_among(value, constants));
    }
    value.shared(|value| {
        let tests = list
            .into_iter()
            .map(|item| Comparison::Equal.apply(value(), item));
        logic::any(tests.collect::<Result<_, _>>()?)
    })
}

/// Searches a sorted list, so that a long one costs little more than a short one.
fn is_among(value: Node, mut constants: Vec<ArrayRef>) -> Node {
    let has_null = constants.iter().any(|constant| constant.is_null(0));
    constants.sort_by(|one, other| order(&Operand::new(one), 0, &Operand::new(other), 0));
    let present = constants.iter().filter(|constant| constant.is_valid(0));
    let present: Vec<_> = present.map(AsRef::as_ref).collect();
    let Ok(sorted) = arrow_select::concat::concat(&present) else {
        return RowWise::new(value.place, vec![value]).boolean(|_| Err(NoValue::Null));
    };
    let positions: Vec<_> = (0..sorted.len()).collect();
    Node::strict(
        Kind::Boolean,
        value.place,
        vec![value],
        move |values, _, needed| {
            let values = Operand::new(&values[0]);
            let sorted = Operand::new(&sorted);
            let is_found = BooleanBuffer::collect_bool(needed.len(), |row| {
                positions
                    .binary_search_by(|&position| order(&sorted, position, &values, row))
                    .is_ok()
            });
            // A null in the list might have been the value.
            let is_known = if has_null {
                needed & &is_found
            } else {
                needed.clone()
            };
            Ok(arrays::of_bits(is_found, &is_known))
        },
    )
}

fn order(one: &Operand, one_row: usize, other: &Operand, other_row: usize) -> Ordering {
    let order = one.scalar(one_row).partial_cmp(&other.scalar(other_row));
    order.unwrap_or(Ordering::Less)
}

/// The greatest or the least of the values that are not null.
pub fn extreme(nodes: Vec<Node>, wanted: Ordering) -> Result<Node, Mistake> {
    let place = nodes[0].place;
    let (nodes, value_type) = unify(comparable(nodes)?)?;
    Ok(Node::taking_nulls(
        value_type,
        place,
        nodes,
        move |values, evaluation, needed| {
            let operands: Vec<_> = values.iter().map(Operand::new).collect();
            let mut picks = vec![0; needed.len()];
            for (row, best) in picks.iter_mut().enumerate() {
                for (index, operand) in operands.iter().enumerate().skip(1) {
                    let so_far = &operands[*best];
                    if so_far.is_null(row)
                        || (!operand.is_null(row) && order(operand, row, so_far, row) == wanted)
                    {
                        *best = index;
                    }
                }
            }
            arrays::pick(values, &picks, &mut evaluation.budget)
        },
    ))
}
