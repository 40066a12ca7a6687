//! Parses a select list, such as `a, b.c AS d, e.*, struct(f, g) AS h`, and applies it to columns.
//!
//! The names are resolved once, against the *scope*: the fields of the input. Applying a selection
//! then only rearranges arrays, and copies no values.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use geosluice_parse::ddl::Tokenizer;

/// How deep `struct(...)` may be nested. The parser recurses.
const DEPTH_MAX: usize = 16;
/// How many names the error for an unknown column lists.
const KNOWN_NAMES_SHOWN_MAX: usize = 40;

/// Where an output column comes from.
#[derive(Clone)]
enum ColumnSource {
    /// The index of a column in the scope, then that of a member on each level below it.
    Path(Vec<usize>),
    /// A new struct, with the source of each of its fields.
    Struct(Fields, Vec<ColumnSource>),
}

/// A select list that has been resolved against its scope.
#[derive(Clone)]
pub struct Selection {
    pub schema: SchemaRef,
    /// One for each field of `schema`.
    sources: Vec<ColumnSource>,
}

/// One output column.
struct SelectItem {
    field: Field,
    source: ColumnSource,
}

impl SelectItem {
    fn from_path(field: &Field, path: Vec<usize>) -> Self {
        Self {
            field: field.clone(),
            source: ColumnSource::Path(path),
        }
    }
}

struct SelectParser<'a> {
    words: Tokenizer<'a>,
    scope: &'a Fields,
    /// The index in `scope` of the struct whose members may be named without a prefix.
    implied_struct: Option<usize>,
}

fn struct_members(field: &Field) -> Option<&Fields> {
    if let DataType::Struct(members) = field.data_type() {
        Some(members)
    } else {
        None
    }
}

/// The index of the field of exactly this name, or else of the first that differs only in case.
fn find_field(fields: &Fields, name: &str) -> Option<usize> {
    if let Some(index) = fields.iter().position(|field| field.name() == name) {
        return Some(index);
    }
    let lowercase = name.to_lowercase();
    fields
        .iter()
        .position(|field| field.name().to_lowercase() == lowercase)
}

/// What `*` stands for: an item for each of `fields`, which lie below `parent_path`.
fn expand_wildcard(fields: &Fields, parent_path: &[usize]) -> Vec<SelectItem> {
    let mut items = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let path = [parent_path, &[index]].concat();
        items.push(SelectItem::from_path(field, path));
    }
    items
}

impl SelectParser<'_> {
    /// Parses items with commas between them.
    fn parse_list(&mut self, depth: usize) -> Result<Selection, String> {
        let mut items = self.parse_item(depth)?;
        while self.words.eat(',') {
            items.extend(self.parse_item(depth)?);
        }
        let mut names = HashSet::new();
        for item in &items {
            let name = item.field.name();
            if !names.insert(name) {
                return Err(format!(
                    "two columns are named `{name}`; rename one with AS"
                ));
            }
        }
        Ok(Selection::from_items(items))
    }

    /// Parses one item, which gives several columns if it ends in `*`.
    fn parse_item(&mut self, depth: usize) -> Result<Vec<SelectItem>, String> {
        if self.words.eat('*') {
            return Ok(expand_wildcard(self.scope, &[]));
        }
        let name = self.words.name()?;
        let may_open_struct = name.eq_ignore_ascii_case("struct") && depth < DEPTH_MAX;
        if may_open_struct && self.words.eat('(') {
            let item = self.parse_struct(depth)?;
            return Ok(vec![self.parse_alias(item)?]);
        }
        self.parse_path(&name)
    }

    /// Parses what follows `struct(`.
    fn parse_struct(&mut self, depth: usize) -> Result<SelectItem, String> {
        let members = self.parse_list(depth + 1)?;
        self.words.expect(')')?;
        let fields = members.schema.fields();
        Ok(SelectItem {
            field: Field::new("struct", DataType::Struct(fields.clone()), true),
            source: ColumnSource::Struct(fields.clone(), members.sources),
        })
    }

    /// Parses what follows the first name of `a.b.c AS d` or `a.b.*`.
    fn parse_path(&mut self, first_name: &str) -> Result<Vec<SelectItem>, String> {
        let (mut field, mut path) = self.resolve_first_name(first_name)?;
        while self.words.eat('.') {
            if self.words.eat('*') {
                return Ok(match struct_members(&field) {
                    Some(members) => expand_wildcard(members, &path),
                    None => vec![SelectItem::from_path(&field, path)],
                });
            }
            let name = self.words.name()?;
            let members = struct_members(&field).cloned().unwrap_or_default();
            let index =
                find_field(&members, &name).ok_or_else(|| unknown_column(&name, &members))?;
            path.push(index);
            field = Field::clone(&members[index]);
        }
        let item = SelectItem::from_path(&field, path);
        Ok(vec![self.parse_alias(item)?])
    }

    /// Renames `item` if `AS name` follows.
    fn parse_alias(&mut self, mut item: SelectItem) -> Result<SelectItem, String> {
        if self.words.keyword("as") {
            item.field.set_name(self.words.name()?);
        }
        Ok(item)
    }

    /// The field that a name with no prefix stands for, and its path.
    ///
    /// An exact match beats one that differs in case. Between equals, a column of the scope beats a
    /// member of the implied struct.
    fn resolve_first_name(&self, name: &str) -> Result<(Field, Vec<usize>), String> {
        let implied_members = self
            .implied_struct
            .and_then(|index| struct_members(&self.scope[index]))
            .cloned()
            .unwrap_or_default();
        if let Some(index) = find_field(self.scope, name) {
            let is_exact = self.scope[index].name() == name;
            let has_exact_member = implied_members.find(name).is_some();
            if is_exact || !has_exact_member {
                return Ok((Field::clone(&self.scope[index]), vec![index]));
            }
        }
        if let Some(parent) = self.implied_struct
            && let Some(index) = find_field(&implied_members, name)
        {
            return Ok((Field::clone(&implied_members[index]), vec![parent, index]));
        }
        let known = self.scope.iter().chain(&implied_members).cloned().collect();
        Err(unknown_column(name, &known))
    }
}

fn unknown_column(name: &str, fields: &Fields) -> String {
    let known: Vec<_> = fields
        .iter()
        .take(KNOWN_NAMES_SHOWN_MAX)
        .map(|field| field.name().as_str())
        .collect();
    format!(
        "there is no column `{name}`; known here: {}",
        known.join(", ")
    )
}

impl Selection {
    /// Parses `text` against the fields of `scope`. The members of the struct at the index
    /// `implied_struct` may be named without a prefix.
    pub fn new(text: &str, scope: &Fields, implied_struct: Option<usize>) -> Result<Self, String> {
        let mut parser = SelectParser {
            words: Tokenizer(text),
            scope,
            implied_struct,
        };
        let selection = parser.parse_list(0)?;
        parser.words.finish()?;
        Ok(selection)
    }

    fn from_items(items: Vec<SelectItem>) -> Self {
        let mut fields = Vec::new();
        let mut sources = Vec::new();
        for item in items {
            fields.push(item.field);
            sources.push(item.source);
        }
        Self {
            schema: Arc::new(Schema::new(fields)),
            sources,
        }
    }

    /// If the selection is one struct and nothing else, the selection of that struct's members.
    pub fn unwrapped(&self) -> Option<Self> {
        match &self.sources[..] {
            [ColumnSource::Struct(fields, sources)] => Some(Self {
                schema: Arc::new(Schema::new(fields.clone())),
                sources: sources.clone(),
            }),
            [ColumnSource::Path(path)] => {
                let members = struct_members(self.schema.field(0))?;
                Some(Self::from_items(expand_wildcard(members, path)))
            }
            _ => None,
        }
    }

    /// Keeps only the `wanted` columns, in that order and spelling.
    ///
    /// Each must have the wanted type, except that any number passes for a number, and any nested
    /// type for a nested one. No column is converted.
    pub fn narrowed(&self, wanted: &[geosluice_parse::Field]) -> Result<Self, String> {
        let fields = self.schema.fields();
        let mut items = Vec::new();
        for wanted in wanted {
            let name = &wanted.name;
            let index = find_field(fields, name).ok_or_else(|| unknown_column(name, fields))?;
            let kind = geosluice_parse::schema::kind(&fields[index]);
            let are_numbers = kind.is_number() && wanted.kind.is_number();
            let are_nested = kind.is_nested() && wanted.kind.is_nested();
            let is_compatible = kind == wanted.kind || are_numbers || are_nested;
            if !is_compatible {
                return Err(format!("`{name}` is a {kind}, not a {}", wanted.kind));
            }
            items.push(SelectItem {
                field: Field::clone(&fields[index]).with_name(name),
                source: self.sources[index].clone(),
            });
        }
        Ok(Self::from_items(items))
    }

    /// Whether any output comes from the scope's column at this index.
    pub fn uses(&self, column: usize) -> bool {
        self.sources.iter().any(|source| source.uses(column))
    }

    /// `scope_column` returns the scope's column at an index. It is called only for those in use.
    pub fn apply(&self, scope_column: &dyn Fn(usize) -> ArrayRef) -> RecordBatch {
        RecordBatch::try_new(
            Arc::clone(&self.schema),
            arrays(&self.sources, scope_column),
        )
        .expect("each source has the type of its field")
    }
}

impl ColumnSource {
    fn uses(&self, column: usize) -> bool {
        match self {
            Self::Path(path) => path[0] == column,
            Self::Struct(_, sources) => sources.iter().any(|source| source.uses(column)),
        }
    }

    fn array(&self, scope_column: &dyn Fn(usize) -> ArrayRef) -> ArrayRef {
        match self {
            Self::Path(path) => {
                let mut array = scope_column(path[0]);
                for &index in &path[1..] {
                    array = Arc::clone(array.as_struct().column(index));
                }
                array
            }
            Self::Struct(fields, sources) => {
                let members = arrays(sources, scope_column);
                Arc::new(StructArray::new(fields.clone(), members, None))
            }
        }
    }
}

fn arrays(sources: &[ColumnSource], scope_column: &dyn Fn(usize) -> ArrayRef) -> Vec<ArrayRef> {
    sources
        .iter()
        .map(|source| source.array(scope_column))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Selects from `key` and the implied struct `value`, which has the members `Key` and `speed`.
    fn select(text: &str) -> Result<Selection, String> {
        let number = |name: &str| Field::new(name, DataType::Int32, true);
        let members = Fields::from(vec![number("Key"), number("speed")]);
        let value = Field::new("value", DataType::Struct(members), true);
        Selection::new(text, &Fields::from(vec![number("key"), value]), Some(1))
    }

    fn names(selection: &Selection) -> Vec<&str> {
        let fields = selection.schema.fields();
        fields.iter().map(|field| field.name().as_str()).collect()
    }

    #[test]
    fn an_exact_name_wins_and_otherwise_the_scope_does() {
        assert!(select("key").unwrap().uses(0));
        assert!(!select("Key").unwrap().uses(0));
        assert!(select("KEY").unwrap().uses(0));
    }

    #[test]
    fn wildcards_structs_and_aliases_name_the_output() {
        let selection = select("value.*, struct(key, speed AS v) AS s").unwrap();
        assert_eq!(names(&selection), ["Key", "speed", "s"]);

        let members = select("struct(key, speed AS v)")
            .unwrap()
            .unwrapped()
            .unwrap();
        assert_eq!(names(&members), ["key", "v"]);
    }

    #[test]
    fn two_columns_of_one_name_are_refused() {
        let error = select("speed, value.speed").err().unwrap();
        assert_eq!(error, "two columns are named `speed`; rename one with AS");
    }
}
