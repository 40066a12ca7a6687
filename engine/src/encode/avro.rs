//! Events as Avro records.

use arrow_schema::FieldRef;
use geosluice_parse::avro::{Logical, Node, Schema, write_block, write_bytes, write_long};
use geosluice_parse::{Cause, Fault, Type, schema};
use serde_json::{Value, json};

use super::{Column, Values, json};

/// Avro's names hold only ASCII letters, digits and `_`.
fn legal(name: &str) -> String {
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        ""
    } else {
        "_"
    };
    lead.to_owned() + &name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The schema of a record of these columns, or of the one alone. A geometry is WKT.
pub fn schema_for(fields: &[FieldRef], is_record: bool, name: &str) -> Result<String, String> {
    let members = fields
        .iter()
        .map(|field| geosluice_parse::Field::new(field.name(), schema::kind(field)))
        .collect();
    type_for(
        &if is_record {
            Type::Struct(members)
        } else {
            schema::kind(&fields[0])
        },
        name,
    )
    .map(|schema| schema.to_string())
}

fn type_for(kind: &Type, path: &str) -> Result<Value, String> {
    let nullable = |kind, path: &str| type_for(kind, path).map(|inner| json!(["null", inner]));
    Ok(match kind {
        Type::String | Type::Geometry => "string".into(),
        Type::Short | Type::Integer => "int".into(),
        Type::Binary => "bytes".into(),
        Type::Timestamp => json!({ "type": "long", "logicalType": "timestamp-micros" }),
        Type::Date => json!({ "type": "int", "logicalType": "date" }),
        Type::Decimal(precision, scale) => {
            json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
        }
        Type::List(item) => json!({ "type": "array", "items": nullable(item, path)? }),
        Type::Map(value) => json!({ "type": "map", "values": nullable(value, path)? }),
        Type::Struct(members) => {
            let mut fields = Vec::new();
            let mut names = std::collections::HashSet::new();
            for (member, name) in members.iter().map(|member| (member, legal(&member.name))) {
                fields.push(json!({ "name": name, "type": nullable(&member.kind, &format!("{path}.{name}"))?, "default": null }));
                if !names.insert(name) {
                    return Err(format!(
                        "`{}` and another column have one name in Avro; rename it with AS",
                        member.name
                    ));
                }
            }
            json!({ "type": "record", "name": format!("{path}.Record"), "fields": fields })
        }
        other => other.to_string().into(),
    })
}

/// How one column is written as one node.
pub struct Plan {
    node: usize,
    /// Its branch and that of null, if it stands in a union.
    union: Option<(usize, Option<usize>)>,
    /// For a list's or map's items, or for each member of a record.
    inner: Vec<Part>,
}

enum Part {
    Column(usize, Plan),
    Default(Vec<u8>),
}

impl Plan {
    /// Matches members to columns by name, and says what does not fit.
    pub fn new(schema: &Schema, node: usize, column: &Column) -> Result<Self, String> {
        let items =
            |item, column| Self::new(schema, item, column).map(|plan| vec![Part::Column(0, plan)]);
        let inner = match (&schema.nodes[node], &column.values) {
            (Node::Union(branches), _) => {
                let null = branches
                    .iter()
                    .position(|&branch| matches!(schema.nodes[branch], Node::Null));
                let plans = branches
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| Some(*at) != null)
                    .map(|(at, &branch)| {
                        Ok(Self {
                            union: Some((at, null)),
                            ..Self::new(schema, branch, column)?
                        })
                    });
                // Anything can be written as a string, so that comes last.
                let rank = |plan: &Result<Self, String>| {
                    plan.as_ref().map_or(2, |plan| {
                        u8::from(matches!(schema.nodes[plan.node], Node::String))
                    })
                };
                return plans.min_by_key(rank).unwrap_or_else(|| {
                    Err(format!("the schema has no place for `{}`", column.name))
                });
            }
            (Node::Record(members), Values::Struct(columns)) => {
                let part = |member: &geosluice_parse::avro::Member| {
                    let exact = columns.iter().position(|column| column.name == member.name);
                    if let Some(at) = exact.or_else(|| {
                        columns.iter().position(|column| {
                            legal(column.name).eq_ignore_ascii_case(&member.name)
                        })
                    }) {
                        return Ok(Part::Column(
                            at,
                            Self::new(schema, member.node, &columns[at])?,
                        ));
                    }
                    let mut bytes = Vec::new();
                    let written = member
                        .default
                        .as_ref()
                        .and_then(|default| schema.write_default(member.node, default, &mut bytes));
                    written.map(|()| Part::Default(bytes)).ok_or_else(|| {
                        format!(
                            "the schema's field `{}` has no column and no default",
                            member.name
                        )
                    })
                };
                members.iter().map(part).collect::<Result<_, _>>()?
            }
            (Node::Array(item), Values::List(_, column))
            | (Node::Map(item), Values::Map(_, _, column)) => items(*item, column)?,
            (Node::String, _)
            | (Node::Boolean, Values::Boolean(_))
            | (Node::Enum(_), Values::String(_))
            | (
                Node::Int(Logical::Plain) | Node::Long(Logical::Plain) | Node::Float | Node::Double,
                Values::Short(_) | Values::Integer(_) | Values::Long(_),
            )
            | (Node::Float | Node::Double, Values::Float(_) | Values::Double(_))
            | (Node::Int(Logical::Date), Values::Date(_))
            | (Node::Long(Logical::Timestamp { .. }), Values::Timestamp(_))
            | (
                Node::Bytes(Logical::Decimal { .. }) | Node::Fixed(_, Logical::Decimal { .. }),
                Values::Decimal(..),
            )
            | (
                Node::Bytes(Logical::Plain) | Node::Fixed(_, Logical::Plain),
                Values::Binary(_) | Values::String(_),
            ) => Vec::new(),
            _ => {
                return Err(format!(
                    "the type of `{}` does not fit the schema's",
                    column.name
                ));
            }
        };
        Ok(Self {
            node,
            union: None,
            inner,
        })
    }

    pub fn write(
        &self,
        schema: &Schema,
        column: &Column,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let misfit = |what: &str| {
            Fault::new(Cause::Sink, format!("{what} the sink's Avro schema")).in_field(column.name)
        };
        match (self.union, column.is_null(row)) {
            (Some((_, Some(null))), true) => {
                write_long(null as i64, out);
                return Ok(());
            }
            (_, true) => return Err(misfit("a null has no place in")),
            (Some((branch, _)), _) => write_long(branch as i64, out),
            _ => {}
        }
        let mut fault = None;
        let mut part = |part: &Part, columns: &[Column], row, out: &mut Vec<u8>| match part {
            Part::Column(at, plan) => plan
                .write(schema, &columns[*at], row, out)
                .map_err(|inner| fault = Some(inner))
                .ok(),
            Part::Default(bytes) => std::io::Write::write_all(out, bytes).ok(),
        };
        let written = match (&schema.nodes[self.node], &column.values) {
            (Node::Record(_), Values::Struct(columns)) => self
                .inner
                .iter()
                .try_for_each(|member| part(member, columns, row, out)),
            (Node::Array(_), Values::List(offsets, items)) => {
                write_block(offsets.of(row), out, |item, out| {
                    part(&self.inner[0], std::slice::from_ref(items), item, out)
                })
            }
            (Node::Map(_), Values::Map(offsets, keys, values)) => {
                write_block(offsets.of(row), out, |entry, out| {
                    write_bytes(keys.value(entry).as_bytes(), out);
                    part(&self.inner[0], std::slice::from_ref(values), entry, out)
                })
            }
            (node, _) => scalar(node, column, row, out),
        };
        written.ok_or_else(|| {
            fault.unwrap_or_else(|| misfit("the value would lose digits, or has no place, in"))
        })
    }
}

fn scalar(node: &Node, column: &Column, row: usize, out: &mut Vec<u8>) -> Option<()> {
    let whole = || match column.values {
        Values::Short(values) => Some(i64::from(values[row])),
        Values::Integer(values) | Values::Date(values) => Some(values[row].into()),
        Values::Long(values) | Values::Timestamp(values) => Some(values[row]),
        _ => None,
    };
    let real = || match column.values {
        Values::Float(values) => values[row].to_string().parse().ok(),
        Values::Double(values) => Some(values[row]),
        _ => whole()
            .filter(|whole| whole.unsigned_abs() <= 1 << 53)
            .map(|whole| whole as f64),
    };
    match (node, &column.values) {
        (Node::Boolean, Values::Boolean(values)) => out.push(values.value(row).into()),
        (Node::Enum(symbols), Values::String(values)) => write_long(
            symbols
                .iter()
                .position(|symbol| symbol == values.value(row))? as i64,
            out,
        ),
        (Node::Int(_), _) => write_long(i32::try_from(whole()?).ok()?.into(), out),
        (Node::Long(Logical::Timestamp { nanos_per_unit, .. }), _) => {
            let nanos = i128::from(whole()?) * 1000;
            let unit = i128::from(*nanos_per_unit);
            write_long(
                (nanos % unit == 0)
                    .then_some(nanos / unit)?
                    .try_into()
                    .ok()?,
                out,
            );
        }
        (Node::Long(_), _) => write_long(whole()?, out),
        (Node::Float, _) => out.extend(
            Some(real()? as f32)
                .filter(|float| float.is_finite())?
                .to_le_bytes(),
        ),
        (Node::Double, _) => out.extend(real()?.to_le_bytes()),
        (Node::Bytes(logical), _) => write_bytes(&bytes(*logical, None, column, row)?, out),
        (Node::Fixed(size, logical), _) => out.extend(
            bytes(*logical, Some(*size), column, row).filter(|bytes| bytes.len() == *size)?,
        ),
        (_, Values::String(values)) => write_bytes(values.value(row).as_bytes(), out),
        _ => {
            let mut text = Vec::new();
            json::text(column, row, &mut text);
            write_bytes(&text, out);
        }
    }
    Some(())
}

fn bytes(logical: Logical, size: Option<usize>, column: &Column, row: usize) -> Option<Vec<u8>> {
    match (logical, &column.values) {
        (Logical::Decimal { precision, scale }, Values::Decimal(values, own_scale)) => {
            let factor = 10i128.checked_pow(scale.abs_diff((*own_scale).into()) as u32)?;
            let value = if scale >= (*own_scale).into() {
                values[row].checked_mul(factor)?
            } else {
                (values[row] % factor == 0).then_some(values[row] / factor)?
            };
            let needed = (128 - (value ^ value >> 127).leading_zeros() as usize) / 8 + 1;
            let len = size.unwrap_or(needed).clamp(needed, 1000);
            let padded = std::iter::repeat_n((value >> 127) as u8, len.saturating_sub(16)).chain(
                value
                    .to_be_bytes()
                    .into_iter()
                    .skip(16usize.saturating_sub(len)),
            );
            10u128
                .checked_pow(precision as u32)
                .is_none_or(|limit| value.unsigned_abs() < limit)
                .then(|| padded.collect())
        }
        (_, Values::Binary(values)) => Some(values.value(row).into()),
        (_, Values::String(values)) => Some(values.value(row).into()),
        _ => None,
    }
}
