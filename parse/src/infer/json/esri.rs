//! Reads the types that an Esri feature set declares in its `fields` member.
//!
//! The values alone do not show them: a date is written as a number, and a double may look whole.

use std::collections::HashMap;

use serde_json::Value;

use crate::definition::Type;
use crate::format::json::scanner::{ScanResult, Scanner};

/// The declared type of each date and number field, by its name.
pub(super) fn declared_types(feature_set: &[u8]) -> HashMap<String, Type> {
    let mut declarations = Value::Null;
    // The sample may be cut short or faulty. What comes before that still counts.
    let _ = read_fields_member(feature_set, &mut declarations);

    let mut types = HashMap::new();
    for declaration in declarations.as_array().into_iter().flatten() {
        if let Some(name) = declaration["name"].as_str()
            && let Some(kind) = declaration["type"].as_str().and_then(type_named)
        {
            types.insert(name.to_owned(), kind);
        }
    }
    types
}

fn read_fields_member(text: &[u8], declarations: &mut Value) -> ScanResult {
    let mut scanner = Scanner {
        text,
        padded: &[],
        position: 0,
        depth_left: 128,
    };
    scanner.peek()?;
    scanner.each(b'}', |scanner| {
        let name = scanner.name()?;
        let value = scanner.value()?;
        if name == "fields" {
            *declarations = serde_json::from_slice(&text[value]).unwrap_or_default();
        }
        Ok(())
    })
}

fn type_named(name: &str) -> Option<Type> {
    match name.strip_prefix("esriFieldType")? {
        "Date" => Some(Type::Timestamp),
        "Double" | "Single" => Some(Type::Double),
        "OID" | "Integer" | "SmallInteger" | "BigInteger" => Some(Type::Long),
        _ => None,
    }
}
