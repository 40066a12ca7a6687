//! The schema that is made from the columns, for a sink that names none.

use std::collections::HashSet;

use arrow_schema::FieldRef;
use geosluice_parse::{Field, Type, schema};
use serde_json::{Value, json};

/// Avro's names hold only ASCII letters, digits and `_`.
pub(super) fn legal_name(name: &str) -> String {
    let legal = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        legal
    } else {
        format!("_{legal}")
    }
}

/// The schema of a record of these columns, or of the one alone. A geometry is WKT.
pub fn schema_for(fields: &[FieldRef], is_record: bool, name: &str) -> Result<String, String> {
    let kind = if is_record {
        let member = |field: &FieldRef| Field::new(field.name(), schema::kind(field));
        Type::Struct(fields.iter().map(member).collect())
    } else {
        schema::kind(&fields[0])
    };
    Ok(type_for(&kind, name)?.to_string())
}

fn type_for(kind: &Type, path: &str) -> Result<Value, String> {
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
        Type::Struct(members) => record_for(members, path)?,
        other => other.to_string().into(),
    })
}

fn nullable(kind: &Type, path: &str) -> Result<Value, String> {
    Ok(json!(["null", type_for(kind, path)?]))
}

fn record_for(members: &[Field], path: &str) -> Result<Value, String> {
    let mut fields = Vec::new();
    let mut names = HashSet::new();
    for member in members {
        let name = legal_name(&member.name);
        let kind = nullable(&member.kind, &format!("{path}.{name}"))?;
        fields.push(json!({ "name": name, "type": kind, "default": null }));
        if !names.insert(name) {
            return Err(format!(
                "`{}` and another column have one name in Avro; rename it with AS",
                member.name
            ));
        }
    }
    Ok(json!({ "type": "record", "name": format!("{path}.Record"), "fields": fields }))
}
