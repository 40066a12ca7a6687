//! What it takes to derive a definition from a schema of any kind: a bound on its size, and the fields of
//! a record within those of the message that holds it.

use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, Type};
use crate::settings::Format;

/// A short schema can describe any number of columns, if each named type uses the one before it
/// twice.
pub(crate) const COLUMNS_MAX: usize = 100_000;

/// The types around the one that is being made into a struct.
pub(crate) struct SchemaDepth<Node> {
    ancestors: Vec<Node>,
    columns: usize,
}

impl<Node> Default for SchemaDepth<Node> {
    fn default() -> Self {
        Self {
            ancestors: Vec::new(),
            columns: 0,
        }
    }
}

impl<Node: PartialEq> SchemaDepth<Node> {
    /// The struct of what `members` gives. It is a string, for JSON text, if the type has none, stands
    /// within itself, or is one too many.
    pub fn struct_within(
        &mut self,
        node: Node,
        members: impl FnOnce(&mut Self) -> Vec<Field>,
    ) -> Type {
        // Each struct may stand in an array or a map, which is a level too.
        let is_too_deep = 2 * self.ancestors.len() >= TYPE_DEPTH_MAX;
        if is_too_deep || self.columns > COLUMNS_MAX || self.ancestors.contains(&node) {
            return Type::String;
        }
        self.ancestors.push(node);
        let fields = members(self);
        self.ancestors.pop();
        self.columns += fields.len();
        if fields.is_empty() {
            Type::String
        } else {
            Type::Struct(fields)
        }
    }
}

/// The members of what `format.root` leads to, through structs and arrays of them, and then those on the
/// way that `format.inherit` names.
pub(crate) fn fields_at(mut fields: Vec<Field>, format: &Format) -> Result<Vec<Field>, String> {
    let mut above = Vec::new();
    for name in &format.root_path() {
        let Some(index) = fields.iter().position(|field| field.name == *name) else {
            return Err(format!(
                "the schema has no member `{name}`; check format.root"
            ));
        };
        let mut kind = fields.remove(index).kind;
        while let Type::List(item) = kind {
            kind = *item;
        }
        let Type::Struct(members) = kind else {
            return Err(format!(
                "the schema's `{name}` has no members; check format.root"
            ));
        };
        fields.retain(|field| format.inherits(&field.name));
        // The nearest come first, and win.
        fields.append(&mut above);
        above = fields;
        fields = members;
    }
    for field in above {
        if !fields.iter().any(|own| own.name == field.name) {
            fields.push(field);
        }
    }
    for field in &mut fields {
        if field.kind.is_nested() {
            replace_geometries(&mut field.kind);
        }
    }
    Ok(fields)
}

/// Only a field can be a geometry. One that is nested is kept as its text.
fn replace_geometries(kind: &mut Type) {
    match kind {
        Type::Geometry => *kind = Type::String,
        Type::List(inner) | Type::Map(inner) => replace_geometries(inner),
        Type::Struct(members) => {
            for member in members {
                replace_geometries(&mut member.kind);
            }
        }
        _ => {}
    }
}
