//! A select list that only chooses, renames and nests columns. It copies no values, and no row can fail in it.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use super::arrays;
use super::mistake::unknown_name;

/// Where a column comes from.
#[derive(Clone)]
pub enum ColumnSource {
    /// The index of a field, then that of a member on each level below it.
    Path(Vec<usize>),
    /// A new struct, with the source of each of its fields.
    Struct(Fields, Vec<ColumnSource>),
}

impl ColumnSource {
    /// The source of one member, if this is that of a struct.
    pub fn member(&self, index: usize) -> Self {
        match self {
            Self::Path(path) => Self::Path([&path[..], &[index]].concat()),
            Self::Struct(_, sources) => sources[index].clone(),
        }
    }

    pub fn array(&self, columns: &[ArrayRef]) -> ArrayRef {
        match self {
            Self::Path(path) => {
                let mut array = Arc::clone(&columns[path[0]]);
                for &index in &path[1..] {
                    array = arrays::member(&array, index);
                }
                array
            }
            Self::Struct(fields, sources) => {
                let members = sources.iter().map(|source| source.array(columns));
                Arc::new(StructArray::new(fields.clone(), members.collect(), None))
            }
        }
    }
}

/// The index of the field of exactly this name, or else of the first that differs only in case.
pub fn find_field(fields: &[FieldRef], name: &str) -> Option<usize> {
    if let Some(index) = fields.iter().position(|field| field.name() == name) {
        return Some(index);
    }
    let lowercase = name.to_lowercase();
    fields
        .iter()
        .position(|field| field.name().to_lowercase() == lowercase)
}

#[derive(Clone)]
pub struct Arrangement {
    pub schema: SchemaRef,
    /// One for each field of `schema`.
    sources: Vec<ColumnSource>,
}

impl Arrangement {
    pub fn new(fields: Fields, sources: Vec<ColumnSource>) -> Self {
        Self {
            schema: Arc::new(Schema::new(fields)),
            sources,
        }
    }

    /// If it is one struct and nothing else, the arrangement of that struct's members.
    pub fn unwrapped(&self) -> Option<Self> {
        let [source] = &self.sources[..] else {
            return None;
        };
        let DataType::Struct(members) = self.schema.field(0).data_type() else {
            return None;
        };
        let sources = (0..members.len()).map(|index| source.member(index));
        Some(Self::new(members.clone(), sources.collect()))
    }

    /// Keeps only the `wanted` columns, in that order and spelling.
    ///
    /// Each must have the wanted type, except that any number passes for a number, and any nested
    /// type for a nested one. No column is converted.
    pub fn narrowed(&self, wanted: &[geosluice_parse::Field]) -> Result<Self, String> {
        let fields = self.schema.fields();
        let mut kept = Vec::new();
        let mut sources = Vec::new();
        for wanted in wanted {
            let name = &wanted.name;
            let Some(index) = find_field(fields, name) else {
                let known: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
                return Err(unknown_name("column", name, &known));
            };
            let kind = geosluice_parse::schema::kind(&fields[index]);
            let are_numbers = kind.is_number() && wanted.kind.is_number();
            let are_nested = kind.is_nested() && wanted.kind.is_nested();
            let is_compatible = kind == wanted.kind || are_numbers || are_nested;
            if !is_compatible {
                return Err(format!("`{name}` is a {kind}, not a {}", wanted.kind));
            }
            kept.push(Field::clone(&fields[index]).with_name(name));
            sources.push(self.sources[index].clone());
        }
        Ok(Self::new(kept.into(), sources))
    }

    pub fn apply(&self, batch: &RecordBatch) -> RecordBatch {
        let columns = self
            .sources
            .iter()
            .map(|source| source.array(batch.columns()));
        RecordBatch::try_new(Arc::clone(&self.schema), columns.collect())
            .expect("each source has the type of its field")
    }
}
