//! Makes a node of a function that computes one value from one row. The loop over the rows is here.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{DataType, Field};
use geosluice_parse::civil;

use super::arrays;
use super::evaluation::{Budget, Evaluated, Evaluation, Needed, TooLarge};
use super::kind::Kind;
use super::mistake::Place;
use super::node::{Node, ValueType};
use super::outcome::{NOT_FINITE, NoValue, OUT_OF_CALENDAR, Outcome, fault};
use super::row::{Operand, Row};
use super::text_out::{TextOut, filled};

/// No value is longer than this, whatever `limits.record_bytes` is, since Arrow counts a column's bytes in 32 bits.
const VALUE_BYTES_MAX: usize = 1 << 30;

/// The operands of a function, which have their final types.
pub struct RowWise {
    place: Place,
    operands: Vec<Node>,
    /// The function's own faults give null, as in `TRY_CAST`.
    is_forgiving: bool,
    /// The function also sees the rows in which an operand is null.
    takes_nulls: bool,
    value_bytes_max: usize,
}

/// Calls a function for each needed row.
struct RowLoop<'a, 'b> {
    values: &'a [ArrayRef],
    evaluation: &'a mut Evaluation<'b>,
    needed: &'a Needed,
    is_forgiving: bool,
}

impl RowLoop<'_, '_> {
    /// Returns which rows have got a value.
    #[inline]
    fn run(
        self,
        mut compute: impl FnMut(&Row, &mut Budget) -> Result<Outcome, TooLarge>,
    ) -> Result<BooleanBuffer, TooLarge> {
        let operands: Vec<_> = self.values.iter().map(Operand::new).collect();
        let mut valid = BooleanBufferBuilder::new(self.needed.len());
        valid.append_buffer(self.needed);
        for (start, end) in self.needed.set_slices() {
            for number in start..end {
                let row = Row {
                    operands: &operands,
                    number,
                };
                let Err(no_value) = compute(&row, &mut self.evaluation.budget)? else {
                    continue;
                };
                valid.set_bit(number, false);
                if let NoValue::Fault(fault) = no_value
                    && !self.is_forgiving
                {
                    self.evaluation.fail(number, *fault);
                }
            }
        }
        Ok(valid.finish())
    }
}

impl RowWise {
    pub fn new(place: Place, operands: Vec<Node>) -> Self {
        Self {
            place,
            operands,
            is_forgiving: false,
            takes_nulls: false,
            value_bytes_max: VALUE_BYTES_MAX,
        }
    }

    pub fn forgiving(mut self, is_forgiving: bool) -> Self {
        self.is_forgiving = is_forgiving;
        self
    }

    pub fn taking_nulls(mut self) -> Self {
        self.takes_nulls = true;
        self
    }

    pub fn limited_to(mut self, record_bytes: usize) -> Self {
        self.value_bytes_max = record_bytes.min(VALUE_BYTES_MAX);
        self
    }

    fn node(
        self,
        value_type: impl Into<ValueType>,
        mut build: impl FnMut(RowLoop) -> Evaluated + Send + 'static,
    ) -> Node {
        let is_forgiving = self.is_forgiving;
        let compute = move |values: &[ArrayRef], evaluation: &mut Evaluation, needed: &Needed| {
            build(RowLoop {
                values,
                evaluation,
                needed,
                is_forgiving,
            })
        };
        if self.takes_nulls {
            Node::taking_nulls(value_type, self.place, self.operands, compute)
        } else {
            Node::strict(value_type, self.place, self.operands, compute)
        }
    }

    /// `N` is what `kind` is stored as.
    pub fn number<N: ArrowNativeType>(
        self,
        kind: Kind,
        mut compute: impl FnMut(&Row) -> Outcome<N> + Send + 'static,
    ) -> Node {
        let data_type = kind.data_type();
        self.node(kind, move |rows| {
            let mut values = vec![N::default(); rows.needed.len()];
            let valid =
                rows.run(|row, _| Ok(compute(row).map(|value| values[row.number] = value)))?;
            Ok(arrays::of_numbers(
                &data_type,
                values,
                arrays::nulls_unless(&valid),
            ))
        })
    }

    /// For a function of one number, which is stored as `N`.
    ///
    /// `quick` is called for every row, in a loop that can use vectors. `exact` gets the rows that it declines.
    pub fn of_number<N: ArrowNativeType, R: ArrowNativeType>(
        self,
        kind: Kind,
        quick: impl Fn(N) -> Option<R> + Send + 'static,
        exact: impl Fn(N) -> R + Send + 'static,
    ) -> Node {
        let data_type = kind.data_type();
        self.node(kind, move |rows| {
            let numbers = arrays::numbers::<N>(&rows.values[0]);
            let (mut values, has_declined) =
                arrays::collect_all(numbers.iter().map(|&number| quick(number)));
            if has_declined {
                for row in rows.needed.set_indices() {
                    values[row] = quick(numbers[row]).unwrap_or_else(|| exact(numbers[row]));
                }
            }
            Ok(arrays::of_numbers(
                &data_type,
                values,
                arrays::nulls_unless(rows.needed),
            ))
        })
    }

    pub fn long(self, compute: impl FnMut(&Row) -> Outcome<i64> + Send + 'static) -> Node {
        self.number(Kind::Long, compute)
    }

    pub fn double(self, mut compute: impl FnMut(&Row) -> Outcome<f64> + Send + 'static) -> Node {
        self.number(Kind::Double, move |row| match compute(row)? {
            value if value.is_finite() => Ok(value),
            _ => Err(fault(NOT_FINITE)),
        })
    }

    /// `compute` gives microseconds since 1970. They may saturate.
    pub fn timestamp(self, mut compute: impl FnMut(&Row) -> Outcome<i64> + Send + 'static) -> Node {
        self.number(Kind::Timestamp, move |row| in_calendar(compute(row)?))
    }

    /// As [`Self::timestamp`]. The time of day is dropped.
    pub fn date(self, mut compute: impl FnMut(&Row) -> Outcome<i64> + Send + 'static) -> Node {
        self.number(Kind::Date, move |row| {
            Ok(in_calendar(compute(row)?)?.div_euclid(civil::DAY) as i32)
        })
    }

    pub fn boolean(self, mut compute: impl FnMut(&Row) -> Outcome<bool> + Send + 'static) -> Node {
        self.node(Kind::Boolean, move |rows| {
            let mut values = vec![false; rows.needed.len()];
            let valid =
                rows.run(|row, _| Ok(compute(row).map(|value| values[row.number] = value)))?;
            Ok(arrays::of_bits(arrays::pack(&values), &valid))
        })
    }

    /// `compute` writes the value in any number of parts.
    pub fn text(
        self,
        mut compute: impl FnMut(&Row, &mut TextOut) -> Outcome + Send + 'static,
    ) -> Node {
        let value_bytes_max = self.value_bytes_max;
        self.node(Kind::Text, move |rows| {
            let mut out = TextOut::new(value_bytes_max);
            let mut offsets = vec![0; rows.needed.len() + 1];
            let valid = rows.run(|row, budget| {
                let outcome = out.write_value(budget, |out| compute(row, out))?;
                offsets[row.number + 1] = out.byte_len() as i32;
                Ok(outcome)
            })?;
            Ok(out.into_array(offsets, arrays::nulls_unless(&valid)))
        })
    }

    /// An array of text. `compute` calls [`TextOut::end_item`] after each item.
    pub fn texts(
        self,
        mut compute: impl FnMut(&Row, &mut TextOut) -> Outcome + Send + 'static,
    ) -> Node {
        let value_bytes_max = self.value_bytes_max;
        let item = Arc::new(Field::new("element", DataType::Utf8, true));
        let field = Field::new("", DataType::List(Arc::clone(&item)), true);
        self.node(&field, move |rows| {
            let mut out = TextOut::new(value_bytes_max);
            let mut offsets = vec![0; rows.needed.len() + 1];
            let valid = rows.run(|row, budget| {
                let outcome = out.write_value(budget, |out| compute(row, out))?;
                offsets[row.number + 1] = out.item_count() as i32;
                Ok(outcome)
            })?;
            Ok(Arc::new(ListArray::new(
                Arc::clone(&item),
                filled(offsets),
                out.into_items(),
                arrays::nulls_unless(&valid),
            )))
        })
    }

    /// One of the items that the first operand, an array or a map, holds in its whole column.
    ///
    /// `items_of` gives that column of items, and `compute` an index into it.
    pub fn item(
        self,
        item_type: &Field,
        items_of: fn(&ArrayRef) -> ArrayRef,
        mut compute: impl FnMut(&Row) -> Outcome<usize> + Send + 'static,
    ) -> Node {
        self.node(item_type, move |rows| {
            let items = items_of(&rows.values[0]);
            let is_repeated = rows.values[0].len() < rows.needed.len();
            let mut indices = vec![0; rows.needed.len()];
            let valid = rows.run(|row, budget| {
                let index = match compute(row) {
                    Ok(index) => index,
                    Err(no_value) => return Ok(Err(no_value)),
                };
                if is_repeated {
                    budget.spend(arrays::value_bytes(&items, index))?;
                }
                indices[row.number] = index as u32;
                Ok(Ok(()))
            })?;
            let indices =
                arrays::of_numbers(&DataType::UInt32, indices, arrays::nulls_unless(&valid));
            if items.is_empty() {
                return Ok(arrow_array::new_null_array(
                    items.data_type(),
                    indices.len(),
                ));
            }
            arrow_select::take::take(&items, &indices, None).map_err(|_| TooLarge)
        })
    }
}

fn in_calendar(micros: i64) -> Outcome<i64> {
    if !civil::RANGE.contains(&micros) {
        return Err(fault(OUT_OF_CALENDAR));
    }
    Ok(micros)
}
