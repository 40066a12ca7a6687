//! Derives an Avro schema from the columns, for a sink that is not given one.
//!
//! Every field and item is nullable, and a geometry is a string of WKT.

use std::collections::HashSet;

use arrow_schema::FieldRef;
use geosluice_parse::{Field, Type, schema};
use serde_json::{Value, json};

/// Turns a column's name into an Avro name, which holds only ASCII letters, digits and `_`, and
/// does not start with a digit.
pub(super) fn legal_name(name: &str) -> String {
    let legal = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        legal
    } else {
        format!("_{legal}")
    }
}

/// The schema, as JSON, of a record of all `fields` if `is_record`, or else of the first field
/// alone. `name` is the namespace of its records.
pub fn schema_for(fields: &[FieldRef], is_record: bool, name: &str) -> Result<String, String> {
    let kind = if is_record {
        let member = |field: &FieldRef| Field::new(field.name(), schema::kind(field));
        Type::Struct(fields.iter().map(member).collect())
    } else {
        schema::kind(&fields[0])
    };
    Ok(type_for(&kind, name)?.to_string())
}

/// `namespace` grows by a field's name on each level, which gives every record a full name of its
/// own.
fn type_for(kind: &Type, namespace: &str) -> Result<Value, String> {
    Ok(match kind {
        Type::String | Type::Geometry => "string".into(),
        Type::Short | Type::Integer => "int".into(),
        Type::Binary => "bytes".into(),
        Type::Timestamp => json!({ "type": "long", "logicalType": "timestamp-micros" }),
        Type::Date => json!({ "type": "int", "logicalType": "date" }),
        Type::Decimal(precision, scale) => {
            json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
        }
        Type::List(item) => json!({ "type": "array", "items": nullable(item, namespace)? }),
        Type::Map(value) => json!({ "type": "map", "values": nullable(value, namespace)? }),
        Type::Struct(members) => record_for(members, namespace)?,
        other => other.to_string().into(),
    })
}

fn nullable(kind: &Type, namespace: &str) -> Result<Value, String> {
    Ok(json!(["null", type_for(kind, namespace)?]))
}

fn record_for(members: &[Field], namespace: &str) -> Result<Value, String> {
    let mut fields = Vec::new();
    let mut names = HashSet::new();
    for member in members {
        let name = legal_name(&member.name);
        let kind = nullable(&member.kind, &format!("{namespace}.{name}"))?;
        fields.push(json!({ "name": name, "type": kind, "default": null }));
        if !names.insert(name) {
            return Err(format!(
                "`{}` and another column would have the same name in Avro; rename one with AS",
                member.name
            ));
        }
    }
    Ok(json!({ "type": "record", "name": format!("{namespace}.Record"), "fields": fields }))
}
