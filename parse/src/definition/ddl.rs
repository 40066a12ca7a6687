//! Reads and writes types and lists of fields in Spark's DDL, such as
//! `id BIGINT, tags ARRAY<STRING>`.
//!
//! A [`Type`] is written in the same notation, so what it displays can be read back.

mod tokens;
mod write;

use std::collections::HashSet;

use serde_json::Value;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use self::tokens::{Parsed, read_value, read_word};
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
        let message =
            "this JSON is not a Spark schema; if it is an Avro schema, set the type to avro";
        return read_all(&json_to_ddl(&json).ok_or(message)?, read_schema);
    }
    read_all(text, read_schema)
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        read_all(&text, |parser| read_type(parser, 0))
    }
}

/// Runs `read`, which must use up the text.
fn read_all<T>(text: &str, read: fn(&mut Parser) -> Parsed<T>) -> Result<T, String> {
    let result = tokens::parser(text).and_then(|mut parser| {
        let value = read(&mut parser)?;
        if !parser.consume_token(&Token::EOF) {
            return parser.expected("a comma", parser.peek_token());
        }
        Ok(value)
    });
    result.map_err(|error| match error {
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => message,
        other => other.to_string(),
    })
}

fn refuse<T>(message: impl Into<String>) -> Parsed<T> {
    Err(ParserError::ParserError(message.into()))
}

fn read_schema(parser: &mut Parser) -> Parsed<Vec<Field>> {
    // A field may be named `struct`, so only the bracket shows that this is one whole type.
    if parser.peek_nth_token_ref(1).token != Token::Lt {
        return read_fields(parser, 0);
    }
    let record = match read_type(parser, 0)? {
        Type::List(item) => *item,
        other => other,
    };
    match record {
        Type::Struct(fields) => Ok(fields),
        _ => refuse("expected a list of fields, a struct or an array of structs"),
    }
}

/// Reads one or more fields with commas between them. `depth` is the number of types around them.
fn read_fields(parser: &mut Parser, depth: usize) -> Parsed<Vec<Field>> {
    let fields = parser.parse_comma_separated(|parser| read_field(parser, depth))?;
    let mut names = HashSet::new();
    if let Some(field) = fields.iter().find(|field| !names.insert(&field.name)) {
        return refuse(format!("two fields are named `{}`", field.name));
    }
    Ok(fields)
}

/// Reads a name, a type and the clauses after them. `COLLATE`, `NOT NULL` and `COMMENT` have no
/// effect.
fn read_field(parser: &mut Parser, depth: usize) -> Parsed<Field> {
    let name = read_name(parser)?;
    let _ = parser.consume_token(&Token::Colon);
    let mut field = Field::new(name, read_type(parser, depth)?);
    if parser.parse_keyword(Keyword::COLLATE) {
        read_name(parser)?;
    }
    let _ = parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
    if parser.parse_keyword(Keyword::DEFAULT) {
        field.default = read_value(parser)?;
    }
    // Spark has no such clause, but a saved definition must keep the aliases of nested members.
    let next = parser.peek_token_ref().to_string();
    if next.eq_ignore_ascii_case("aliases") {
        parser.advance_token();
        field.aliases = Some(read_list(parser, read_name)?);
    }
    if parser.parse_keyword(Keyword::COMMENT) {
        read_value(parser)?;
    }
    Ok(field)
}

fn read_name(parser: &mut Parser) -> Parsed<String> {
    read_word(parser, "a name, or one in `backticks`")
}

fn read_number(parser: &mut Parser) -> Parsed<u32> {
    let token = parser.peek_token();
    let number = read_word(parser, "a number")?.parse();
    number.or_else(|_| parser.expected("a number", token))
}

/// Reads `(a, b)`.
fn read_list<T>(parser: &mut Parser, read_item: fn(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    parser.parse_parenthesized(|parser| parser.parse_comma_separated(read_item))
}

/// `Parser::parse_data_type` does not fit: it knows no defaults or aliases on a struct's members.
fn read_type(parser: &mut Parser, depth: usize) -> Parsed<Type> {
    let name = read_word(parser, "a type")?.to_lowercase();
    let mut parameters = Vec::new();
    if parser.peek_token_ref().token == Token::LParen {
        parameters = read_list(parser, read_number)?;
    }
    match name.as_str() {
        "decimal" | "dec" | "numeric" => {
            let precision = parameters.first().copied().unwrap_or(10);
            let scale = parameters.get(1).copied().unwrap_or(0);
            match Type::decimal(precision.into(), scale.into()) {
                Some(kind) => Ok(kind),
                None => refuse(
                    "a decimal's precision must be 1 to 38, and its scale at most the precision",
                ),
            }
        }
        "struct" | "array" | "list" | "map" => read_nested_type(parser, &name, depth),
        _ => simple_type(&name),
    }
}

/// Reads the `<...>` that follows the `name` of a struct, a list or a map.
fn read_nested_type(parser: &mut Parser, name: &str, depth: usize) -> Parsed<Type> {
    if depth == TYPE_DEPTH_MAX {
        return refuse(format!(
            "types can be nested at most {TYPE_DEPTH_MAX} levels deep"
        ));
    }
    parser.expect_token(&Token::Lt)?;
    let kind = match name {
        "struct" => Type::Struct(read_fields(parser, depth + 1)?),
        "map" => {
            if read_type(parser, depth + 1)? != Type::String {
                return refuse("a map's keys must be strings");
            }
            parser.expect_token(&Token::Comma)?;
            Type::Map(Box::new(read_type(parser, depth + 1)?))
        }
        _ => Type::List(Box::new(read_type(parser, depth + 1)?)),
    };
    parser.expect_token(&Token::Gt)?;
    Ok(kind)
}

fn simple_type(name: &str) -> Parsed<Type> {
    let mut types = TYPE_NAMES.into_iter().chain(TYPE_SYNONYMS);
    if let Some((_, kind)) = types.find(|(known, _)| *known == name) {
        return Ok(kind);
    }
    let names = TYPE_NAMES.map(|(name, _)| name).join(", ");
    refuse(format!(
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
