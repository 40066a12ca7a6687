//! Reads and writes types and lists of fields in Spark's DDL, such as
//! `id BIGINT, tags ARRAY<STRING>`.
//!
//! A [`Type`] is written in the same notation, so what it displays can be read back.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

pub use super::words::Tokenizer;
use super::words::is_word_character;
use super::{Field, Type};

/// How deeply types may nest. Arrow's and Parquet's writers recurse for each level, as do most
/// readers.
pub(crate) const TYPE_DEPTH_MAX: usize = 32;

/// The names that this program writes for the types without parameters.
const TYPE_NAMES: [(&str, Type); 11] = [
    ("string", Type::String),
    ("boolean", Type::Boolean),
    ("short", Type::Short),
    ("integer", Type::Integer),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("timestamp", Type::Timestamp),
    ("date", Type::Date),
    ("geometry", Type::Geometry),
    ("binary", Type::Binary),
];

/// Other names that Spark has, which are read but never written.
const TYPE_SYNONYMS: [(&str, Type); 13] = [
    ("varchar", Type::String),
    ("char", Type::String),
    ("variant", Type::String),
    ("byte", Type::Short),
    ("tinyint", Type::Short),
    ("smallint", Type::Short),
    ("int", Type::Integer),
    ("bigint", Type::Long),
    ("real", Type::Float),
    ("timestamp_ltz", Type::Timestamp),
    ("timestamp_ntz", Type::Timestamp),
    ("bool", Type::Boolean),
    ("void", Type::String),
];

/// Reads a list of fields: `a INT, b STRING`, the same as one `STRUCT<...>`, or Spark's JSON form
/// of a schema.
pub fn fields(text: &str) -> Result<Vec<Field>, String> {
    let text = text.trim_start_matches('\u{FEFF}');
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(text) {
        let ddl = json_to_ddl(&json)
            .ok_or("this JSON is no Spark schema; for Avro's, set the type to avro")?;
        return fields(&ddl);
    }
    match Type::try_from(text.to_owned()) {
        Ok(Type::Struct(fields)) => Ok(fields),
        Ok(Type::List(item)) if matches!(*item, Type::Struct(_)) => fields(&item.to_string()),
        _ => {
            let mut words = Tokenizer(text);
            let fields = read_fields(&mut words, 0)?;
            words.finish()?;
            Ok(fields)
        }
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = Tokenizer(&text);
        let kind = read_type(&mut words, 0)?;
        words.finish()?;
        Ok(kind)
    }
}

/// Reads one or more fields with commas between them. `depth` is the number of types around them.
fn read_fields(words: &mut Tokenizer, depth: usize) -> Result<Vec<Field>, String> {
    let mut fields = Vec::new();
    let mut names = HashSet::new();
    loop {
        let field = read_field(words, depth)?;
        if !names.insert(field.name.clone()) {
            return Err(words.expected("a name that is not taken"));
        }
        fields.push(field);
        if !words.eat(',') {
            return Ok(fields);
        }
    }
}

/// Reads a name, a type and the clauses after them. `COLLATE`, `NOT NULL` and `COMMENT` have no
/// effect.
fn read_field(words: &mut Tokenizer, depth: usize) -> Result<Field, String> {
    let name = words.name()?;
    words.eat(':');
    let mut field = Field::new(name, read_type(words, depth)?);
    if words.keyword("collate") {
        let _collation = words.name();
    }
    if words.keyword("not") {
        words.keyword("null");
    }
    if words.keyword("default") {
        field.default = words.literal()?;
    }
    if words.keyword("aliases") {
        field.aliases = Some(read_aliases(words)?);
    }
    if words.keyword("comment") {
        words.literal()?;
    }
    Ok(field)
}

/// Reads `(a, b)`. Spark has no such clause, but a saved definition must keep the aliases of nested
/// members.
fn read_aliases(words: &mut Tokenizer) -> Result<Vec<String>, String> {
    words.expect('(')?;
    let mut aliases = vec![words.name()?];
    while words.eat(',') {
        aliases.push(words.name()?);
    }
    words.expect(')')?;
    Ok(aliases)
}

fn read_type(words: &mut Tokenizer, depth: usize) -> Result<Type, String> {
    let name = words.name().map_err(|_| words.expected("a type"))?;
    let name = name.to_lowercase();
    let parameters = read_parameters(words)?;
    match name.as_str() {
        "decimal" | "dec" | "numeric" => {
            let precision = parameters.first().copied().unwrap_or(10);
            let scale = parameters.get(1).copied().unwrap_or(0);
            Type::decimal(precision.into(), scale.into())
                .ok_or("a decimal has 1 to 38 digits, its scale among them".into())
        }
        "struct" | "array" | "list" | "map" => read_nested_type(words, &name, depth),
        _ => simple_type(&name),
    }
}

/// Reads the numbers after a type's name, as in `decimal(10, 2)`, if there are any.
fn read_parameters(words: &mut Tokenizer) -> Result<Vec<u32>, String> {
    let mut parameters = Vec::new();
    if !words.eat('(') {
        return Ok(parameters);
    }
    loop {
        let digits = words.name()?;
        parameters.push(digits.parse().map_err(|_| words.expected("a number"))?);
        if !words.eat(',') {
            words.expect(')')?;
            return Ok(parameters);
        }
    }
}

/// Reads the `<...>` that follows the `name` of a struct, a list or a map.
fn read_nested_type(words: &mut Tokenizer, name: &str, depth: usize) -> Result<Type, String> {
    if depth == TYPE_DEPTH_MAX {
        return Err(format!("types nest at most {TYPE_DEPTH_MAX} deep"));
    }
    words.expect('<')?;
    let kind = match name {
        "struct" => Type::Struct(read_fields(words, depth + 1)?),
        "map" => {
            if read_type(words, depth + 1)? != Type::String {
                return Err("a map's keys are strings".into());
            }
            words.expect(',')?;
            Type::Map(Box::new(read_type(words, depth + 1)?))
        }
        _ => Type::List(Box::new(read_type(words, depth + 1)?)),
    };
    words.expect('>')?;
    Ok(kind)
}

fn simple_type(name: &str) -> Result<Type, String> {
    for (known, kind) in TYPE_NAMES.into_iter().chain(TYPE_SYNONYMS) {
        if known == name {
            return Ok(kind);
        }
    }
    let names = TYPE_NAMES.map(|(name, _)| name).join(", ");
    Err(format!(
        "unknown type `{name}`; use one of {names}, decimal(p,s), struct<a: T>, array<T>, map<string, T>"
    ))
}

/// Converts a type from the form that Spark's `json()` writes. Returns `None` for any other JSON.
fn json_to_ddl(json: &Value) -> Option<String> {
    match json["type"].as_str() {
        Some("struct") => {
            let mut members = Vec::new();
            for field in json["fields"].as_array()? {
                let name = field["name"].as_str()?.replace('`', "``");
                let kind = json_to_ddl(&field["type"])?;
                members.push(format!("`{name}`: {kind}"));
            }
            Some(format!("struct<{}>", members.join(",")))
        }
        Some("array") => Some(format!("array<{}>", json_to_ddl(&json["elementType"])?)),
        Some("map") => {
            let key = json_to_ddl(&json["keyType"])?;
            let value = json_to_ddl(&json["valueType"])?;
            Some(format!("map<{key},{value}>"))
        }
        _ => json.as_str().map(str::to_owned),
    }
}

impl From<Type> for String {
    fn from(kind: Type) -> Self {
        kind.to_string()
    }
}

/// Puts the name in backticks if it needs them.
fn quoted_name(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_word_character) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

/// Writes a member of a struct, with its default and aliases.
fn member_to_ddl(field: &Field) -> String {
    let mut text = format!("{}: {}", quoted_name(&field.name), field.kind);
    if let Some(default) = &field.default {
        let escaped = default.replace('\\', "\\\\").replace('\'', "''");
        text += &format!(" default '{escaped}'");
    }
    let aliases = field.aliases.iter().flatten();
    let aliases: Vec<_> = aliases.map(|alias| quoted_name(alias)).collect();
    if !aliases.is_empty() {
        text += &format!(" aliases ({})", aliases.join(", "));
    }
    text
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::Struct(fields) => {
                let members: Vec<_> = fields.iter().map(member_to_ddl).collect();
                write!(f, "struct<{}>", members.join(", "))
            }
            Self::List(item) => write!(f, "array<{item}>"),
            Self::Map(value) => write!(f, "map<string, {value}>"),
            simple => {
                let entry = TYPE_NAMES.iter().find(|(_, kind)| kind == simple);
                f.write_str(entry.map_or("", |(name, _)| name))
            }
        }
    }
}
