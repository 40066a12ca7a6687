//! Writes a [`Type`] as DDL that reads back equal.

use std::fmt;

use super::TYPE_NAMES;
use super::tokens::is_word_character;
use crate::definition::{Field, Type};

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
