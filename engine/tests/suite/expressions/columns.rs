//! Random rows of plain values, and the way between those and Arrow's columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array,
    ListArray, StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields};
use fastrand::Rng;
use jiff::SignedDuration;

use super::tree::{Type, Value};
use super::twin_functions::{EPOCH, micros};

pub type Row = BTreeMap<&'static str, Value>;

/// `k` is stored in 32 bits.
pub const COLUMNS: [(&str, Type); 17] = [
    ("b", Type::Boolean),
    ("i", Type::Long),
    ("j", Type::Long),
    ("k", Type::Long),
    ("x", Type::Double),
    ("y", Type::Double),
    ("d", Type::Decimal(2)),
    ("fine", Type::Decimal(4)),
    ("s", Type::Text),
    ("u", Type::Text),
    ("w", Type::TimeText),
    ("t", Type::Timestamp),
    ("day", Type::Date),
    ("a", Type::Longs),
    ("names", Type::Texts),
    ("m", Type::Map),
    ("p", Type::Struct),
];

const LONGS: [i64; 8] = [
    i64::MIN,
    i64::MAX,
    1 << 31,
    -1 << 31,
    1 << 53,
    64,
    25,
    86_400,
];
const DOUBLES: [f64; 9] = [0.0, -0.0, 1.005, -2.675, 1e-5, 1e7, 1e19, 1e300, -1.7e308];
const TEXTS: &str = "|a|b|k|,|a,b,,c| a |12| -7 |1.5|1e3|true|N|São Tomé|🚢ß|it's|a%|_|%b%|\
                     9223372036854775808|a text of some thirty letters";
const TIMES: [&str; 6] = [
    "0001-01-01T00:00:00",
    "1969-12-31T23:59:59.999999",
    "2000-02-29T12:00:00",
    "2024-01-31T10:20:30.5",
    "2024-03-31T01:00:00",
    "9999-12-31T23:59:59",
];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn random_row(rng: &mut Rng) -> Row {
    let mut row = Row::new();
    for (name, of_type) in COLUMNS {
        let value = match random_value(rng, of_type) {
            Value::Long(value) if name == "k" => Value::Long((value as i32).into()),
            value => value,
        };
        row.insert(name, value);
    }
    row
}

pub fn random_value(rng: &mut Rng, of_type: Type) -> Value {
    if rng.u8(..10) == 0 {
        return Value::Null;
    }
    let is_edge = rng.u8(..5) == 0;
    match of_type {
        Type::Boolean => Value::Boolean(rng.bool()),
        Type::Long if is_edge => Value::Long(pick(rng, &LONGS)),
        Type::Long => Value::Long(rng.i64(-3..6)),
        Type::Double if is_edge => Value::Double(pick(rng, &DOUBLES)),
        Type::Double => Value::Double(f64::from(rng.i32(-20..40)) / 8.0),
        Type::Decimal(scale) if is_edge => Value::Decimal(pick(rng, &[0, 999_999_999_999]), scale),
        Type::Decimal(scale) => Value::Decimal(rng.i128(-20..40) * 25, scale),
        Type::Text => Value::Text(pick(rng, &TEXTS.split('|').collect::<Vec<_>>()).into()),
        Type::TimeText if is_edge => Value::Text(pick(rng, &["", "soon", "2023-02-29"]).into()),
        Type::TimeText => Value::Text(pick(rng, &TIMES).into()),
        Type::Timestamp => Value::Timestamp(pick(rng, &TIMES).parse().unwrap()),
        Type::Date => Value::Date(pick(rng, &TIMES).parse().unwrap()),
        Type::Longs => Value::Array(random_items(rng, Type::Long)),
        Type::Texts => Value::Array(random_items(rng, Type::Text)),
        Type::Map => {
            let keys = ["k", "a", "", "12"].map(String::from).into_iter();
            Value::Map(keys.zip(random_items(rng, Type::Long)).collect())
        }
        Type::Struct => {
            let members = [Type::Long, Type::Text].map(|member| random_value(rng, member));
            Value::Struct(members.into())
        }
    }
}

fn random_items(rng: &mut Rng, of_type: Type) -> Vec<Value> {
    let len = rng.usize(..5);
    (0..len).map(|_| random_value(rng, of_type)).collect()
}

/// A column for each of [`COLUMNS`].
pub fn to_arrow(rows: &[Row]) -> (Fields, Vec<ArrayRef>) {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (name, of_type) in COLUMNS {
        let values: Vec<_> = rows.iter().map(|row| row[name].clone()).collect();
        let mut column = array(&values, of_type);
        if name == "k" {
            let longs = column.as_primitive::<Int64Type>();
            column = Arc::new(longs.unary::<_, Int32Type>(|value| value as i32));
        }
        fields.push(field(name, &column));
        columns.push(column);
    }
    (fields.into(), columns)
}

fn field(name: &str, column: &ArrayRef) -> Field {
    Field::new(name, column.data_type().clone(), true)
}

fn array(values: &[Value], of_type: Type) -> ArrayRef {
    /// The contents of the values of one variant, and `None` for the nulls.
    macro_rules! each {
        ($variant:pat => $content:expr) => {
            values.iter().map(|value| match value.clone() {
                $variant => Some($content),
                _ => None,
            })
        };
    }

    let nulls = Some(values.iter().map(|value| *value != Value::Null).collect());
    match of_type {
        Type::Boolean => Arc::new(BooleanArray::from_iter(each!(Value::Boolean(b) => b))),
        Type::Long => Arc::new(Int64Array::from_iter(each!(Value::Long(n) => n))),
        Type::Double => Arc::new(Float64Array::from_iter(each!(Value::Double(x) => x))),
        Type::Decimal(scale) => {
            let digits = Decimal128Array::from_iter(each!(Value::Decimal(digits, _) => digits));
            Arc::new(digits.with_precision_and_scale(12, scale as i8).unwrap())
        }
        Type::Text | Type::TimeText => Arc::new(StringArray::from_iter(each!(Value::Text(s) => s))),
        Type::Timestamp => {
            let times = each!(Value::Timestamp(time) => micros(time));
            Arc::new(TimestampMicrosecondArray::from_iter(times).with_timezone("UTC"))
        }
        Type::Date => {
            let days = each!(Value::Date(date) => (date - EPOCH.date()).get_days());
            Arc::new(Date32Array::from_iter(days))
        }
        Type::Longs | Type::Texts => {
            let item_type = if of_type == Type::Longs {
                Type::Long
            } else {
                Type::Text
            };
            let lists: Vec<_> = each!(Value::Array(items) => items)
                .map(Option::unwrap_or_default)
                .collect();
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            let items = array(&lists.concat(), item_type);
            Arc::new(ListArray::new(
                field("element", &items).into(),
                offsets,
                items,
                nulls,
            ))
        }
        Type::Map => {
            let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
            for entries in each!(Value::Map(entries) => entries) {
                for (key, value) in entries.iter().flatten() {
                    maps.keys().append_value(key);
                    match value {
                        Value::Long(value) => maps.values().append_value(*value),
                        _ => maps.values().append_null(),
                    }
                }
                maps.append(entries.is_some()).unwrap();
            }
            Arc::new(maps.finish())
        }
        Type::Struct => {
            // The members of a null struct are not null, as Arrow allows.
            let member = |index: usize, hidden: Value| -> Vec<_> {
                let members = each!(Value::Struct(members) => members[index].clone());
                members
                    .map(|member| member.unwrap_or(hidden.clone()))
                    .collect()
            };
            let ids = array(&member(0, Value::Long(0)), Type::Long);
            let names = array(&member(1, Value::Text("hidden".into())), Type::Text);
            let fields = vec![field("id", &ids), field("name", &names)];
            Arc::new(StructArray::new(fields.into(), vec![ids, names], nulls))
        }
    }
}

pub fn value_at(column: &dyn Array, row: usize) -> Value {
    if column.is_null(row) {
        return Value::Null;
    }
    let all = |items: &dyn Array| -> Vec<_> {
        (0..items.len()).map(|item| value_at(items, item)).collect()
    };
    match column.data_type() {
        DataType::Boolean => Value::Boolean(column.as_boolean().value(row)),
        DataType::Int32 => Value::Long(column.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Value::Long(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => Value::Double(column.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(_, scale) => Value::Decimal(
            column.as_primitive::<Decimal128Type>().value(row),
            *scale as u32,
        ),
        DataType::Utf8 => Value::Text(column.as_string::<i32>().value(row).into()),
        DataType::Timestamp(..) => {
            let micros = column.as_primitive::<TimestampMicrosecondType>().value(row);
            Value::Timestamp(EPOCH + SignedDuration::from_micros(micros))
        }
        DataType::Date32 => {
            let days = column.as_primitive::<Date32Type>().value(row);
            Value::Date(EPOCH.date() + SignedDuration::from_hours(24 * i64::from(days)))
        }
        DataType::List(_) => Value::Array(all(&column.as_list::<i32>().value(row))),
        DataType::Map(..) => {
            let entries = column.as_map().value(row);
            let keys = entries.column(0).as_string::<i32>().iter().flatten();
            Value::Map(keys.map(String::from).zip(all(entries.column(1))).collect())
        }
        _ => {
            let members = column.as_struct().columns().iter();
            Value::Struct(members.map(|member| value_at(member, row)).collect())
        }
    }
}
