//! A plan says how one column is written as one type of an Avro schema, and writes rows
//! accordingly.
//!
//! It is a tree that follows the schema. It refers to a struct's members by index, so it must be
//! used only with columns of the type that it was made for.

use std::ops::Range;

use geosluice_parse::avro::{write_bytes, write_long};

use super::number::ExactNumber;
use super::scalar::ScalarType;
use crate::encode::{Column, Values};

// The reasons for a `Mismatch`. The encoder completes each with "the sink's Avro schema".
const NULL_NOT_ALLOWED: &str = "null is not allowed by";
const VALUE_DOES_NOT_FIT: &str = "the value cannot be stored exactly in the type given by";
const NO_RECORD_HOLDS_ALL: &str =
    "this value and the others do not all fit any one record of the union in";
const SEVERAL_VARIANTS_SET: &str =
    "several members have a value, but only one can be written to the union in";

pub(super) enum WritePlan {
    Scalar(ScalarType),
    /// The source of each of the record's fields, in the schema's order.
    Record(Vec<FieldSource>),
    Array(Box<WritePlan>),
    Map(Box<WritePlan>),
    /// The indexes of the struct's members that hold the months, the days and the milliseconds.
    Duration(Vec<usize>),
    Union {
        /// The index of the union's `null` branch, if it has one.
        null: Option<usize>,
        /// The branches that the column's values may take, closest first.
        branches: Vec<Branch>,
    },
    /// A union that is written from a struct with a member for each branch, of which each row sets
    /// at most one. The decoder reads a union of several types into such a struct.
    Variants {
        /// The index of the union's `null` branch, if it has one.
        null: Option<usize>,
        /// For each member, the branches that it may take, closest first.
        members: Vec<Vec<Branch>>,
    },
}

/// Where a record's field comes from.
pub(super) enum FieldSource {
    /// The struct's member at this index.
    Member(usize, WritePlan),
    /// The field's default value, already encoded.
    Default(Vec<u8>),
}

/// One branch of a union, and how to write a column as that branch.
pub(super) struct Branch {
    pub index: usize,
    pub plan: WritePlan,
    /// The struct's members that this branch does not write, although another record of the union
    /// does. The branch takes only rows in which they are all null, so that no value is lost.
    pub omitted_members: Vec<usize>,
}

/// Why a value was not written. It allocates nothing, as a union may try several branches for each
/// value.
pub(super) struct Mismatch<'a> {
    pub field: &'a str,
    /// The start of a sentence that ends in "the sink's Avro schema".
    pub reason: &'static str,
}

type WriteResult<'a> = Result<(), Mismatch<'a>>;

impl<'a> Mismatch<'a> {
    fn new(column: &Column<'a>, reason: &'static str) -> Self {
        Self {
            field: column.name,
            reason,
        }
    }
}

impl WritePlan {
    /// The indexes of the struct's members that this plan writes. `None` if it is not a record.
    pub fn written_members(&self) -> Option<Vec<usize>> {
        let Self::Record(sources) = self else {
            return None;
        };
        let member = |source: &FieldSource| match source {
            FieldSource::Member(index, _) => Some(*index),
            FieldSource::Default(_) => None,
        };
        Some(sources.iter().filter_map(member).collect())
    }

    pub fn write<'a>(&self, column: &Column<'a>, row: usize, out: &mut Vec<u8>) -> WriteResult<'a> {
        if column.is_null(row) {
            return self
                .write_null(out)
                .ok_or(Mismatch::new(column, NULL_NOT_ALLOWED));
        }
        // Items and variants have no names that the user chose, so their errors name this column.
        let blame_column = |inner: Mismatch| Mismatch::new(column, inner.reason);
        match (self, &column.values) {
            (Self::Scalar(scalar), _) => scalar
                .write(column, row, out)
                .ok_or(Mismatch::new(column, VALUE_DOES_NOT_FIT)),
            (Self::Union { branches, .. }, _) => write_union(branches, column, row, out),
            (Self::Record(sources), Values::Struct(members)) => {
                write_record(sources, members, row, out)
            }
            (Self::Array(plan), Values::List(offsets, items)) => {
                write_items(offsets.of(row), out, |item, out| {
                    plan.write(items, item, out).map_err(blame_column)
                })
            }
            (Self::Map(plan), Values::Map(offsets, keys, values)) => {
                write_items(offsets.of(row), out, |entry, out| {
                    write_bytes(keys.value(entry).as_bytes(), out);
                    plan.write(values, entry, out).map_err(blame_column)
                })
            }
            (Self::Duration(order), Values::Struct(members)) => {
                write_duration(order, members, row, out)
                    .ok_or(Mismatch::new(column, VALUE_DOES_NOT_FIT))
            }
            (Self::Variants { members, .. }, Values::Struct(columns)) => {
                let mut non_null = (0..columns.len()).filter(|&index| !columns[index].is_null(row));
                let Some(index) = non_null.next() else {
                    return self
                        .write_null(out)
                        .ok_or(Mismatch::new(column, NULL_NOT_ALLOWED));
                };
                if non_null.next().is_some() {
                    return Err(Mismatch::new(column, SEVERAL_VARIANTS_SET));
                }
                write_union(&members[index], &columns[index], row, out).map_err(blame_column)
            }
            _ => unreachable!("the plan was made for this column"),
        }
    }

    /// `None` if the type does not allow a null.
    fn write_null(&self, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Union { null, .. } | Self::Variants { null, .. } => {
                write_long((*null)? as i64, out);
                Some(())
            }
            Self::Scalar(ScalarType::Null) => Some(()),
            _ => None,
        }
    }
}

impl Branch {
    fn write<'a>(&self, column: &Column<'a>, row: usize, out: &mut Vec<u8>) -> WriteResult<'a> {
        if let Values::Struct(members) = &column.values {
            for &index in &self.omitted_members {
                if !members[index].is_null(row) {
                    return Err(Mismatch::new(&members[index], NO_RECORD_HOLDS_ALL));
                }
            }
        }
        write_long(self.index as i64, out);
        self.plan.write(column, row, out)
    }
}

/// Takes the first branch that holds the value. If none does, the closest one's reason is given.
fn write_union<'a>(
    branches: &[Branch],
    column: &Column<'a>,
    row: usize,
    out: &mut Vec<u8>,
) -> WriteResult<'a> {
    let start = out.len();
    let mut first_mismatch = None;
    for branch in branches {
        let Err(mismatch) = branch.write(column, row, out) else {
            return Ok(());
        };
        first_mismatch.get_or_insert(mismatch);
        out.truncate(start);
    }
    Err(first_mismatch.unwrap_or(Mismatch::new(column, VALUE_DOES_NOT_FIT)))
}

fn write_record<'a>(
    sources: &[FieldSource],
    members: &[Column<'a>],
    row: usize,
    out: &mut Vec<u8>,
) -> WriteResult<'a> {
    for source in sources {
        match source {
            FieldSource::Member(index, plan) => plan.write(&members[*index], row, out)?,
            FieldSource::Default(bytes) => out.extend_from_slice(bytes),
        }
    }
    Ok(())
}

/// Writes the items of an array or a map as one block, followed by the empty block that ends them.
fn write_items<'a>(
    rows: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>) -> WriteResult<'a>,
) -> WriteResult<'a> {
    if !rows.is_empty() {
        write_long(rows.len() as i64, out);
    }
    for row in rows {
        write(row, out)?;
    }
    out.push(0);
    Ok(())
}

fn write_duration(
    order: &[usize],
    members: &[Column],
    row: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    for &index in order {
        if members[index].is_null(row) {
            return None;
        }
        let count = ExactNumber::from_row(&members[index].values, row)?.whole()?;
        out.extend(u32::try_from(count).ok()?.to_le_bytes());
    }
    Some(())
}
