//! Finds the fields of a record within those of the message that holds it.

use super::{Field, Type};

/// The members of what `root` leads to, through structs and arrays of them, and then those on the
/// way that `inherited` names.
pub(crate) fn fields_at(
    mut fields: Vec<Field>,
    root: &[String],
    inherited: &[String],
) -> Result<Vec<Field>, String> {
    let mut above = Vec::new();
    for name in root {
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
        fields.retain(|field| inherited.contains(&field.name));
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
