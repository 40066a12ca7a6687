//! How one column is written as one type of a schema, and the writing of a row by that.

use std::ops::Range;

use geosluice_parse::avro::{write_bytes, write_long};

use super::number::Number;
use super::scalar::Scalar;
use crate::encode::{Column, Values};

const NULL: &str = "a null has no place in";
const CHANGE: &str = "the value would change, or has no place, in";
const LEFT_OUT: &str = "no one record holds this value and the others in a union of";
const SEVERAL: &str = "several members have a value, but only one can be written to a union of";

pub(super) enum Plan {
    Scalar(Scalar),
    /// One for each of the record's fields.
    Record(Vec<Source>),
    Array(Box<Plan>),
    Map(Box<Plan>),
    /// The members that hold the months, the days and the milliseconds.
    Duration(Vec<usize>),
    /// The branches that the column may take, closest first.
    Union {
        null: Option<usize>,
        branches: Vec<Branch>,
    },
    /// A struct with a member for each branch, as a union is read. Each member has the branches that it may take.
    Variants {
        null: Option<usize>,
        members: Vec<Vec<Branch>>,
    },
}

/// Where a record's field comes from.
pub(super) enum Source {
    Member(usize, Plan),
    /// In Avro's encoding.
    Default(Vec<u8>),
}

pub(super) struct Branch {
    pub index: usize,
    pub plan: Plan,
    /// The struct's members that another record of the union holds and this one lacks. It takes only rows without them.
    pub lacking: Vec<usize>,
}

/// Why a value was not written. It allocates nothing, as a union may try several branches for each value.
pub(super) struct Misfit<'a> {
    pub field: &'a str,
    /// It goes before "the sink's Avro schema".
    pub reason: &'static str,
}

type Written<'a> = Result<(), Misfit<'a>>;

impl<'a> Misfit<'a> {
    fn new(column: &Column<'a>, reason: &'static str) -> Self {
        Self {
            field: column.name,
            reason,
        }
    }
}

impl Plan {
    /// The struct's members that it writes, if it is a record.
    pub fn members(&self) -> Option<Vec<usize>> {
        let Self::Record(sources) = self else {
            return None;
        };
        let member = |source: &Source| match source {
            Source::Member(at, _) => Some(*at),
            Source::Default(_) => None,
        };
        Some(sources.iter().filter_map(member).collect())
    }

    pub fn write<'a>(&self, column: &Column<'a>, row: usize, out: &mut Vec<u8>) -> Written<'a> {
        if column.is_null(row) {
            return self.write_null(out).ok_or(Misfit::new(column, NULL));
        }
        // Items and variants have no names that the user chose.
        let in_column = |inner: Misfit| Misfit::new(column, inner.reason);
        match (self, &column.values) {
            (Self::Scalar(scalar), _) => scalar
                .write(column, row, out)
                .ok_or(Misfit::new(column, CHANGE)),
            (Self::Union { branches, .. }, _) => write_union(branches, column, row, out),
            (Self::Record(sources), Values::Struct(members)) => {
                write_record(sources, members, row, out)
            }
            (Self::Array(plan), Values::List(offsets, items)) => {
                write_items(offsets.of(row), out, |item, out| {
                    plan.write(items, item, out).map_err(in_column)
                })
            }
            (Self::Map(plan), Values::Map(offsets, keys, values)) => {
                write_items(offsets.of(row), out, |entry, out| {
                    write_bytes(keys.value(entry).as_bytes(), out);
                    plan.write(values, entry, out).map_err(in_column)
                })
            }
            (Self::Duration(order), Values::Struct(members)) => {
                write_duration(order, members, row, out).ok_or(Misfit::new(column, CHANGE))
            }
            (Self::Variants { members, .. }, Values::Struct(columns)) => {
                let mut filled = (0..columns.len()).filter(|&at| !columns[at].is_null(row));
                match (filled.next(), filled.next()) {
                    (None, _) => self.write_null(out).ok_or(Misfit::new(column, NULL)),
                    (Some(at), None) => {
                        write_union(&members[at], &columns[at], row, out).map_err(in_column)
                    }
                    _ => Err(Misfit::new(column, SEVERAL)),
                }
            }
            _ => unreachable!("the plan was made for this column"),
        }
    }

    fn write_null(&self, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Union { null, .. } | Self::Variants { null, .. } => {
                write_long((*null)? as i64, out);
                Some(())
            }
            Self::Scalar(Scalar::Null) => Some(()),
            _ => None,
        }
    }
}

impl Branch {
    fn write<'a>(&self, column: &Column<'a>, row: usize, out: &mut Vec<u8>) -> Written<'a> {
        if let Values::Struct(members) = &column.values
            && let Some(&at) = self.lacking.iter().find(|&&at| !members[at].is_null(row))
        {
            return Err(Misfit::new(&members[at], LEFT_OUT));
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
) -> Written<'a> {
    let start = out.len();
    let mut first_misfit = None;
    for branch in branches {
        let Err(misfit) = branch.write(column, row, out) else {
            return Ok(());
        };
        first_misfit.get_or_insert(misfit);
        out.truncate(start);
    }
    Err(first_misfit.unwrap_or(Misfit::new(column, CHANGE)))
}

fn write_record<'a>(
    sources: &[Source],
    members: &[Column<'a>],
    row: usize,
    out: &mut Vec<u8>,
) -> Written<'a> {
    for source in sources {
        match source {
            Source::Member(at, plan) => plan.write(&members[*at], row, out)?,
            Source::Default(bytes) => out.extend_from_slice(bytes),
        }
    }
    Ok(())
}

/// The items of an array or a map, as one block.
fn write_items<'a>(
    rows: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>) -> Written<'a>,
) -> Written<'a> {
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
    for &at in order {
        if members[at].is_null(row) {
            return None;
        }
        let count = Number::at(&members[at].values, row)?.whole()?;
        out.extend(u32::try_from(count).ok()?.to_le_bytes());
    }
    Some(())
}
