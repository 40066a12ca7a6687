//! Types and field lists as Spark's DDL writes them.

use std::fmt;

use serde_json::Value;

use crate::definition::{Field, Type};

/// Arrow's and Parquet's writers recurse, and so do most readers.
pub(crate) const TYPE_DEPTH_MAX: usize = 32;

/// Ours first, then Spark's other names.
const NAMES: [(&str, Type); 24] = [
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

/// Steps through DDL or a select list.
pub struct Words<'a>(pub &'a str);

impl Words<'_> {
    pub fn eat(&mut self, mark: char) -> bool {
        self.0
            .trim_start()
            .strip_prefix(mark)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    pub fn expected(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest:.30}`"),
        }
    }

    pub fn expect(&mut self, mark: char) -> Result<(), String> {
        if !self.eat(mark) {
            return Err(self.expected(&format!("`{mark}`")));
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), String> {
        if !self.0.trim().is_empty() {
            return Err(self.expected("a comma"));
        }
        Ok(())
    }

    fn bare(&self) -> (&str, usize) {
        let text = self.0.trim_start();
        let len = text
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(text.len());
        (&text[..len], self.0.len() - text.len() + len)
    }

    pub fn keyword(&mut self, word: &str) -> bool {
        let (found, len) = self.bare();
        let is_found = found.eq_ignore_ascii_case(word);
        self.0 = &self.0[if is_found { len } else { 0 }..];
        is_found
    }

    /// Within quotes, two stand for one.
    fn quoted(&mut self, quote: char) -> Result<String, String> {
        self.expect(quote)?;
        let mut text = String::new();
        loop {
            let (part, rest) = self
                .0
                .split_once(quote)
                .ok_or_else(|| format!("a {quote} is never closed"))?;
            text += part;
            self.0 = rest.strip_prefix(quote).unwrap_or(rest);
            if !rest.starts_with(quote) {
                return Ok(text);
            }
            text.push(quote);
        }
    }

    /// Quoted text, in which a backslash or a second quote escapes, or else one word. `None` is NULL.
    fn literal(&mut self) -> Result<Option<String>, String> {
        let mut characters = self.0.trim_start().chars();
        let mut text = String::new();
        let Some(quote @ ('\'' | '"')) = characters.next() else {
            let rest = self.0.trim_start();
            let word;
            (word, self.0) = rest.split_at(rest.find([',', '>', ' ', '\n']).unwrap_or(rest.len()));
            return Ok((!word.eq_ignore_ascii_case("null")).then(|| word.to_owned()));
        };
        while let Some(character) = characters.next() {
            if character == quote && !characters.as_str().starts_with(quote) {
                self.0 = characters.as_str();
                return Ok(Some(text));
            }
            text.extend(if character == quote || character == '\\' {
                characters.next()
            } else {
                Some(character)
            });
        }
        Err(format!("a {quote} is never closed"))
    }

    pub fn name(&mut self) -> Result<String, String> {
        if self.0.trim_start().starts_with('`') {
            return self.quoted('`');
        }
        let (name, len) = self.bare();
        let name = (!name.is_empty())
            .then(|| name.to_owned())
            .ok_or_else(|| self.expected("a name, or one in `backticks`"));
        self.0 = &self.0[len..];
        name
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>, String> {
        let mut fields = Vec::new();
        let mut names = std::collections::HashSet::new();
        while fields.is_empty() || self.eat(',') {
            let name = self.name()?;
            self.eat(':');
            let mut field = Field::new(&name, self.kind(depth)?);
            _ = self.keyword("collate") && self.name().is_ok();
            _ = self.keyword("not") && self.keyword("null");
            field.default = self
                .keyword("default")
                .then(|| self.literal())
                .transpose()?
                .flatten();
            if self.keyword("aliases") {
                field.aliases = Some(self.aliases()?);
            }
            self.keyword("comment")
                .then(|| self.literal())
                .transpose()?;
            fields.push(
                names
                    .insert(name)
                    .then_some(field)
                    .ok_or_else(|| self.expected("a name that is not taken"))?,
            );
        }
        Ok(fields)
    }

    /// `(a, b)`. Spark has no such clause, but a saved definition must keep the aliases of nested members.
    fn aliases(&mut self) -> Result<Vec<String>, String> {
        self.expect('(')?;
        let mut aliases = vec![self.name()?];
        while self.eat(',') {
            aliases.push(self.name()?);
        }
        self.expect(')')?;
        Ok(aliases)
    }

    fn sizes(&mut self) -> Result<Vec<u32>, String> {
        let mut sizes = Vec::new();
        while self.eat(if sizes.is_empty() { '(' } else { ',' }) {
            sizes.push(
                self.name()?
                    .parse()
                    .map_err(|_| self.expected("a number"))?,
            );
        }
        if sizes.is_empty() {
            Ok(sizes)
        } else {
            self.expect(')').map(|()| sizes)
        }
    }

    fn kind(&mut self, depth: usize) -> Result<Type, String> {
        let name = self
            .name()
            .map_err(|_| self.expected("a type"))?
            .to_lowercase();
        let sizes = self.sizes()?;
        if ["decimal", "dec", "numeric"].contains(&&*name) {
            let precision = sizes.first().copied().unwrap_or(10);
            let scale = sizes.get(1).copied().unwrap_or(0);
            return Type::decimal(precision.into(), scale.into())
                .ok_or("a decimal has 1 to 38 digits, its scale among them".into());
        } else if !["struct", "array", "list", "map"].contains(&&*name) {
            let names = NAMES[..11]
                .iter()
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
                .join(", ");
            let unknown = format!(
                "unknown type `{name}`; use one of {names}, decimal(p,s), struct<a: T>, array<T>, map<string, T>"
            );
            return NAMES
                .into_iter()
                .find(|(known, _)| *known == name)
                .map(|(_, kind)| kind)
                .ok_or(unknown);
        } else if depth == TYPE_DEPTH_MAX {
            return Err(format!("types nest at most {TYPE_DEPTH_MAX} deep"));
        }
        self.expect('<')?;
        let kind = match &*name {
            "struct" => Type::Struct(self.fields(depth + 1)?),
            "map" if self.kind(depth + 1)? != Type::String => {
                return Err("a map's keys are strings".into());
            }
            "map" => Type::Map(Box::new(
                self.expect(',').and_then(|()| self.kind(depth + 1))?,
            )),
            _ => Type::List(Box::new(self.kind(depth + 1)?)),
        };
        self.expect('>').map(|()| kind)
    }
}

/// The DDL of a type as Spark's `json()` writes it.
fn from_json(kind: &Value) -> Option<String> {
    let member = |field: &Value| {
        Some(format!(
            "`{}`: {}",
            field["name"].as_str()?.replace('`', "``"),
            from_json(&field["type"])?
        ))
    };
    Some(match kind["type"].as_str() {
        Some("struct") => {
            format!(
                "struct<{}>",
                kind["fields"]
                    .as_array()?
                    .iter()
                    .map(member)
                    .collect::<Option<Vec<_>>>()?
                    .join(",")
            )
        }
        Some("array") => format!("array<{}>", from_json(&kind["elementType"])?),
        Some("map") => format!(
            "map<{},{}>",
            from_json(&kind["keyType"])?,
            from_json(&kind["valueType"])?
        ),
        _ => kind.as_str()?.to_owned(),
    })
}

/// `a INT, b STRING`, or the same as one `STRUCT<...>` or as JSON.
pub fn fields(text: &str) -> Result<Vec<Field>, String> {
    let text = text.trim_start_matches('\u{FEFF}');
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(text) {
        return fields(
            &from_json(&json)
                .ok_or("this JSON is no Spark schema; for Avro's, set the type to avro")?,
        );
    }
    match Type::try_from(text.to_owned()) {
        Ok(Type::Struct(fields)) => Ok(fields),
        Ok(Type::List(item)) if matches!(*item, Type::Struct(_)) => fields(&item.to_string()),
        _ => {
            let mut words = Words(text);
            words
                .fields(0)
                .and_then(|fields| words.finish().map(|()| fields))
        }
    }
}

impl Type {
    pub(crate) fn decimal(precision: u64, scale: u64) -> Option<Self> {
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal(precision as u8, scale as u8))
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = Words(&text);
        words.kind(0).and_then(|kind| words.finish().map(|()| kind))
    }
}

impl From<Type> for String {
    fn from(kind: Type) -> Self {
        kind.to_string()
    }
}

fn quoted_name(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_bare {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

/// A member of a struct.
fn member(field: &Field) -> String {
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
            Self::Struct(fields) => write!(
                f,
                "struct<{}>",
                fields.iter().map(member).collect::<Vec<_>>().join(", ")
            ),
            Self::List(item) => write!(f, "array<{item}>"),
            Self::Map(value) => write!(f, "map<string, {value}>"),
            _ => f.write_str(
                NAMES
                    .iter()
                    .find(|(_, kind)| kind == self)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}
