//! Converts values to another type, as `CAST` does and as operators do without being asked.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, BinaryArray, ListArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, FieldRef};
use geosluice_parse::civil::{DAY, SECOND};
use geosluice_parse::schema;

use super::arrangement::ColumnSource;
use super::evaluation::{Evaluation, Needed};
use super::kind::Kind;
use super::mistake::{Mistake, shortened};
use super::node::{Node, ValueType};
use super::outcome::{NoValue, Outcome, fault};
use super::row::Row;
use super::row_wise::RowWise;
use super::{arrays, decimal, spelling};

/// `CAST`, or with `is_forgiving` `TRY_CAST`.
pub fn cast(node: Node, to: Kind, is_forgiving: bool) -> Result<Node, Mistake> {
    let from = node.kind();
    if from == to {
        return Ok(node);
    }
    if !can_cast(from, to) {
        let advice = match from {
            _ if from.is_interval() => "; subtract the unix_seconds of two times instead",
            Kind::Array if to == Kind::Text => "; use array_join",
            _ => "",
        };
        return Err(node.mistake(format!("{from} cannot be cast to {to}{advice}")));
    }
    Ok(Cast { is_forgiving }.apply(node, to))
}

/// A cast that the text does not ask for. It fails at once for a constant that it cannot convert.
pub fn convert(node: Node, to: Kind) -> Result<Node, Mistake> {
    let is_constant = node.as_constant().is_some();
    let converted = cast(node, to, false)?;
    if is_constant {
        return converted.refusing_a_certain_fault();
    }
    Ok(converted)
}

/// Converts the items of an array, by a cast that no item can fail.
pub fn convert_items(array: Node, to: Kind) -> Result<Node, Mistake> {
    let DataType::List(item) = array.field().data_type() else {
        unreachable!("the caller has checked that it is an array");
    };
    let new_item = item_of_kind(to);
    if *item == new_item {
        return Ok(array);
    }
    let mut cast = convert(
        Node::column(item, array.place, ColumnSource::Path(vec![0])),
        to,
    )?;
    Ok(Node::strict(
        array_of_kind(to),
        array.place,
        vec![array],
        move |values, _, _| {
            let (_, offsets, items, nulls) = values[0].as_list::<i32>().clone().into_parts();
            let count = items.len();
            let mut of_items = Evaluation::new(count, vec![items]).unbounded();
            let items = cast.evaluate(&mut of_items, &Needed::new_set(count))?;
            let items = arrays::column(items, count, &mut of_items.budget)?;
            Ok(Arc::new(ListArray::new(
                Arc::clone(&new_item),
                offsets,
                items,
                nulls,
            )))
        },
    ))
}

fn item_of_kind(kind: Kind) -> FieldRef {
    Arc::new(Field::new("element", kind.data_type(), true))
}

fn array_of_kind(item: Kind) -> ValueType {
    ValueType::from(&Field::new("", DataType::List(item_of_kind(item)), true))
}

/// The kind of an array's items, if they are numbers.
fn numbers_in(field: &Field) -> Option<Kind> {
    match field.data_type() {
        DataType::List(item) => Some(Kind::of(item)).filter(|kind| kind.is_number()),
        _ => None,
    }
}

/// Converts all nodes to the one type that can hold each, which it also returns.
pub fn unify(nodes: Vec<Node>) -> Result<(Vec<Node>, ValueType), Mistake> {
    let mut common = ValueType::from(Kind::Null);
    for node in &nodes {
        common = common_type(common, node)?;
    }
    let mut unified = Vec::new();
    for node in nodes {
        unified.push(match (node.kind(), numbers_in(&common.field)) {
            (Kind::Null, _) => Node::null(common.clone(), node.place),
            (_, Some(item)) if node.field().data_type() != common.field.data_type() => {
                convert_items(node, item)?
            }
            _ => convert(node, common.kind)?,
        });
    }
    Ok((unified, common))
}

fn common_type(so_far: ValueType, node: &Node) -> Result<ValueType, Mistake> {
    let one = so_far.kind;
    let other = node.kind();
    let Some(kind) = one.common(other) else {
        let advice = if one.is_plain() && other.is_plain() {
            "; CAST one of them"
        } else {
            ""
        };
        return Err(node.mistake(format!("{one} and {other} have no common type{advice}")));
    };
    if kind.is_plain() {
        return Ok(kind.into());
    }
    if one == Kind::Null {
        return Ok(node.value_type.clone());
    }
    if other == Kind::Null {
        return Ok(so_far);
    }
    if schema::reference(&so_far.field) != schema::reference(node.field()) {
        let message =
            "these geometries are in different spatial references; set geometry.transform_to";
        return Err(node.mistake(message));
    }
    if so_far.field.data_type() != node.field().data_type() {
        let items = numbers_in(&so_far.field).zip(numbers_in(node.field()));
        if let Some(item) = items.and_then(|(one, other)| one.common(other)) {
            return Ok(array_of_kind(item));
        }
        let one = schema::kind(&so_far.field);
        let other = schema::kind(node.field());
        return Err(node.mistake(format!("{one} and {other} have no common type")));
    }
    // The type that promises less about its points must stand for both.
    let axes = |field| schema::point_axes(field).unwrap_or(usize::MAX);
    if axes(node.field()) > axes(&so_far.field) {
        return Ok(node.value_type.clone());
    }
    Ok(so_far)
}

fn can_cast(from: Kind, to: Kind) -> bool {
    use Kind::{Boolean, Date, Days, Micros, Null, Text, Timestamp};

    match (from, to) {
        _ if !from.is_plain() || !to.is_plain() => false,
        (Null, _) | (Days, Micros) => true,
        _ if from.is_interval() || to.is_interval() => false,
        (Text, _) | (_, Text) | (Date, Timestamp) | (Timestamp, Date) => true,
        (Boolean | Timestamp, number) | (number, Boolean | Timestamp) => number.is_number(),
        _ => from.is_number() && to.is_number(),
    }
}

#[derive(Clone, Copy)]
struct Cast {
    is_forgiving: bool,
}

impl Cast {
    /// [`can_cast`] is true of the node's kind and `to`. Many casts go by way of a long or a double.
    fn apply(self, node: Node, to: Kind) -> Node {
        use Kind::{
            Binary, Boolean, Date, Decimal, Double, Float, Integer, Long, Short, Text, Timestamp,
        };

        let via = |node, between| self.apply(self.apply(node, between), to);
        match (node.kind(), to) {
            (from, _) if from == to => node,
            (Kind::Null, _) => Node::null(to, node.place),
            (Kind::Days, _) => Node::strict(to, node.place, vec![node], |values, _, _| {
                Ok(Arc::clone(&values[0]))
            }),
            (Short, Long) => widen(node, to, |value: i16| i64::from(value)),
            (Integer, Long) => widen(node, to, |value: i32| i64::from(value)),
            (Integer, Double) => widen(node, to, |value: i32| f64::from(value)),
            (Long, Double) => widen(node, to, |value: i64| value as f64),
            (Float, Double) => widen(node, to, |value: f32| f64::from(value)),
            (Short | Integer, _) => via(node, Long),
            (Text, Binary) => Node::strict(to, node.place, vec![node], |values, _, _| {
                Ok(Arc::new(BinaryArray::from(
                    values[0].as_string::<i32>().clone(),
                )))
            }),
            (_, Text) => self.to_text(node),
            (Boolean, Long) => self.rows(node).long(|row| Ok(row.long(0))),
            (Boolean, _) => via(node, Long),
            (Long, Short) => self
                .rows(node)
                .number(to, move |row| narrow::<i16>(row, to)),
            (Long, Integer) => self
                .rows(node)
                .number(to, move |row| narrow::<i32>(row, to)),
            (_, Short | Integer) => via(node, Long),
            (Double, Float) => self
                .rows(node)
                .number(to, move |row| match row.double(0) as f32 {
                    value if value.is_finite() => Ok(value),
                    _ => Err(too_large(spelling::float(row.double(0)), to)),
                }),
            (_, Float) | (Float, _) => via(node, Double),
            (Text, _) => self.of_text(node, to),
            (Long | Decimal(..), Boolean) => via(node, Double),
            (Double, Boolean) => self.rows(node).boolean(|row| Ok(row.double(0) != 0.0)),
            (Date, _) => self.rows(node).timestamp(|row| Ok(row.long(0) * DAY)),
            (Timestamp, Date) => self.rows(node).date(|row| Ok(row.long(0))),
            (Timestamp, Long) => self
                .rows(node)
                .long(|row| Ok(row.long(0).div_euclid(SECOND))),
            (Double, Long) => self.rows(node).long(|row| whole(row.double(0))),
            (Double, Timestamp) => self
                .rows(node)
                .timestamp(|row| Ok((row.double(0) * 1e6).round() as i64)),
            (Double, _) => via(node, Text),
            (Decimal(_, scale), _) => self.of_digits(node, scale, to),
            (Timestamp, _) => self.of_digits(node, 6, to),
            _ => self.of_digits(node, 0, to),
        }
    }

    fn rows(self, node: Node) -> RowWise {
        RowWise::new(node.place, vec![node]).forgiving(self.is_forgiving)
    }

    /// Converts an exact number, which has `scale` digits after the point. A timestamp is one, of seconds.
    fn of_digits(self, node: Node, scale: u8, to: Kind) -> Node {
        let rows = self.rows(node);
        let refuse = move |row: &Row| too_large(decimal::to_text(row.digits(0), scale), to);
        let rescaled =
            move |row: &Row, to: u8| decimal::rescale(row.digits(0), scale.into(), to.into());
        match to {
            Kind::Double => {
                rows.double(move |row| Ok(decimal::to_double(row.digits(0), scale.into())))
            }
            Kind::Decimal(precision, to_scale) => rows.number(to, move |row| {
                let digits =
                    rescaled(row, to_scale).filter(|&digits| decimal::fits(digits, precision));
                digits.ok_or_else(|| refuse(row))
            }),
            Kind::Timestamp => rows.timestamp(move |row| {
                let micros = rescaled(row, 6).and_then(|micros| i64::try_from(micros).ok());
                Ok(micros.unwrap_or(i64::MAX))
            }),
            _ => rows.long(move |row| {
                i64::try_from(row.digits(0) / 10i128.pow(scale.into())).map_err(|_| refuse(row))
            }),
        }
    }

    fn of_text(self, node: Node, to: Kind) -> Node {
        fn read<T>(row: &Row, what: &str, read: impl Fn(&str) -> Option<T>) -> Outcome<T> {
            let text = row.text(0);
            read(spelling::trimmed(text))
                .ok_or_else(|| fault(format!("{:?} is not {what}", shortened(text))))
        }

        let rows = self.rows(node);
        match to {
            Kind::Boolean => rows.boolean(|row| read(row, "a boolean", spelling::read_boolean)),
            Kind::Long => rows.long(|row| read(row, "a whole number", |text| text.parse().ok())),
            Kind::Double => rows.double(|row| read(row, "a number", spelling::read_double)),
            Kind::Date => {
                rows.date(|row| read(row, "a date such as 2024-03-05", spelling::read_date))
            }
            Kind::Decimal(precision, scale) => {
                let what = to.to_string();
                rows.number(to, move |row| {
                    read(row, &what, |text| {
                        decimal::parse(text, scale.into())
                            .filter(|&digits| decimal::fits(digits, precision))
                    })
                })
            }
            _ => rows.timestamp(|row| {
                read(
                    row,
                    "a time such as 2024-03-05 10:20:30",
                    spelling::read_timestamp,
                )
            }),
        }
    }

    fn to_text(self, node: Node) -> Node {
        let from = node.kind();
        let rows = self.rows(node);
        match from {
            Kind::Boolean => {
                rows.text(|row, out| out.push(if row.long(0) == 1 { "true" } else { "false" }))
            }
            Kind::Long => rows.text(|row, out| {
                let mut buffer = [0; lexical_core::BUFFER_SIZE];
                let digits = lexical_core::write(row.long(0), &mut buffer);
                out.push(str::from_utf8(digits).expect("digits are text"))
            }),
            Kind::Float => rows.text(|row, out| {
                let floats = &row.operands[0];
                let value = floats
                    .array
                    .as_primitive::<Float32Type>()
                    .value(floats.index(row.number));
                out.push(&spelling::float(value))
            }),
            Kind::Double => rows.text(|row, out| out.push(&spelling::float(row.double(0)))),
            Kind::Decimal(_, scale) => {
                rows.text(move |row, out| out.push(&decimal::to_text(row.digits(0), scale)))
            }
            Kind::Date => rows.text(|row, out| out.push(&spelling::date(row.long(0)))),
            Kind::Timestamp => rows.text(|row, out| out.push(&spelling::timestamp(row.long(0)))),
            _ => rows.text(|row, out| {
                let text = str::from_utf8(row.bytes(0));
                out.push(text.map_err(|_| fault("the bytes are not valid UTF-8"))?)
            }),
        }
    }
}

/// A cast that cannot fail, of a whole column at once.
fn widen<From: ArrowNativeType, To: ArrowNativeType>(
    node: Node,
    to: Kind,
    convert: impl Fn(From) -> To + Send + 'static,
) -> Node {
    Node::strict(
        to,
        node.place,
        vec![node],
        move |values: &[ArrayRef], _, _| {
            let converted = arrays::numbers(&values[0])
                .iter()
                .map(|&value| convert(value))
                .collect();
            Ok(arrays::of_numbers(
                &to.data_type(),
                converted,
                values[0].nulls().cloned(),
            ))
        },
    )
}

fn narrow<N: TryFrom<i64>>(row: &Row, to: Kind) -> Outcome<N> {
    N::try_from(row.long(0)).map_err(|_| too_large(row.long(0).to_string(), to))
}

/// Drops the fraction.
#[inline]
pub fn whole(value: f64) -> Outcome<i64> {
    const LIMIT: f64 = -(i64::MIN as f64);
    // Spark takes the limit itself too, as that is what the largest long becomes as a double.
    if !(-LIMIT..=LIMIT).contains(&value) {
        return Err(too_large(spelling::float(value), Kind::Long));
    }
    Ok(value as i64)
}

fn too_large(value: String, to: Kind) -> NoValue {
    fault(format!("{value} is too large for {to}"))
}
