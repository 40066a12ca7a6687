//! Applies the schema in Kafka Connect's envelope to the payload beside it.
//!
//! The payload is read as any JSON is. Only Connect's decimals and times mean something else than
//! they seem to. So each schema is resolved once into a list of the columns that take those, and the
//! cells that a record has added there are then rewritten.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::avro::decimal;
use crate::column::row::{Row, RowBuilder};
use crate::connect::{ConnectSchema, Meaning, precision_and_scale};
use crate::definition::names::{FieldNames, Match};
use crate::definition::{Field, Type};
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::Settings;
use crate::slab::Cell;
use crate::value::number::Number;
use crate::value::typed::{Time, Value};

/// The members of the envelope.
pub(crate) const SCHEMA: &str = "schema";
pub(crate) const PAYLOAD: &str = "payload";

/// When more schemas than this have been resolved, they are dropped and resolved again as needed.
const SCHEMAS_KEPT_MAX: usize = 32;

/// A column whose cells need rewriting.
struct Conversion {
    /// The column's index at each level of nesting.
    path: Vec<usize>,
    meaning: Meaning,
    /// That of a decimal, if the schema states one that can be used.
    scale: Option<u16>,
    is_string: bool,
}

pub(super) struct Converter {
    settings: Settings,
    resolved: HashMap<Vec<u8>, Arc<[Conversion]>>,
    /// Those of the current envelope.
    conversions: Arc<[Conversion]>,
    /// How many pending cells each of their columns had before the current record.
    cell_counts: Vec<usize>,
}

impl Converter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            resolved: HashMap::new(),
            conversions: Arc::new([]),
            cell_counts: Vec::new(),
        }
    }

    /// Takes the text of an envelope's schema.
    pub fn start_envelope(&mut self, schema: &[u8]) -> Result<(), Fault> {
        if !self.resolved.contains_key(schema) {
            if self.resolved.len() == SCHEMAS_KEPT_MAX {
                self.resolved.clear();
            }
            let parsed =
                ConnectSchema::parse(schema).map_err(|why| Fault::new(Cause::Schema, why))?;
            let conversions = resolve(&parsed.unwrap_or_default(), &self.settings);
            self.resolved.insert(schema.to_vec(), conversions.into());
        }
        self.conversions = Arc::clone(&self.resolved[schema]);
        Ok(())
    }

    pub fn start_record(&mut self, row: &mut Row) {
        self.cell_counts.clear();
        for conversion in self.conversions.iter() {
            self.cell_counts
                .push(row.descendant(&conversion.path).pending.len());
        }
    }

    /// Rewrites the record's cells, which point into `text` or the builder's own buffer.
    pub fn end_record(&self, text: &[u8], builder: &mut RowBuilder, row: &mut Row) {
        for (conversion, &first) in self.conversions.iter().zip(&self.cell_counts) {
            let column = row.descendant(&conversion.path);
            for cell in &mut column.pending[first..] {
                if let Err(fault) = conversion.rewrite(cell, text, builder) {
                    builder.note_fault(|| fault.in_field(&column.name));
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct VariableDecimal {
    scale: u16,
    value: String,
}

impl Conversion {
    /// A value in another form than Connect's, such as a decimal that is a number, stays as it is.
    fn rewrite(&self, cell: &mut Cell, text: &[u8], builder: &mut RowBuilder) -> Result<(), Fault> {
        let Some((written, is_quoted)) = builder.cell_text(*cell, text) else {
            return Ok(());
        };
        let invalid = || {
            let reason = format!(
                "{} does not match its type in the Kafka Connect schema",
                excerpt(written)
            );
            Fault::new(Cause::Value, reason)
        };
        let count = || i64::parse(written).map_err(|_| invalid());
        let mut digits = Vec::new();
        let value = match self.meaning {
            Meaning::Decimal if is_quoted => {
                from_base64(written, self.scale, &mut digits).ok_or_else(invalid)?
            }
            Meaning::VariableDecimal if written.starts_with(b"{") => {
                let parts: VariableDecimal =
                    serde_json::from_slice(written).map_err(|_| invalid())?;
                from_base64(parts.value.as_bytes(), Some(parts.scale), &mut digits)
                    .ok_or_else(invalid)?
            }
            Meaning::Date if !is_quoted && self.is_string => {
                Value::Date(count()?.try_into().map_err(|_| invalid())?)
            }
            // With a time of day, it is read under any `date_format`.
            Meaning::Date if !is_quoted => Value::Time(Time {
                count: count()?,
                nanos_per_unit: 86_400_000_000_000,
                is_local: true,
            }),
            Meaning::Timestamp {
                nanos_per_unit,
                is_local,
            } if !is_quoted => Value::Time(Time {
                count: count()?,
                nanos_per_unit,
                is_local,
            }),
            _ => return Ok(()),
        };
        *cell = builder.value_cell(&value);
        Ok(())
    }
}

fn from_base64<'a>(text: &[u8], scale: Option<u16>, digits: &'a mut Vec<u8>) -> Option<Value<'a>> {
    decimal(&BASE64_STANDARD.decode(text).ok()?, scale?, digits)
}

/// Follows `format.root` through the payload's schema, and matches the members to the fields.
fn resolve(payload: &ConnectSchema, settings: &Settings) -> Vec<Conversion> {
    let format = &settings.format;
    let mut record = payload;
    // The nearest come first.
    let mut members = Vec::new();
    for name in format.root_path() {
        let is_inherited = |member: &&ConnectSchema| format.inherits(&member.field);
        members.splice(..0, record.fields.iter().filter(is_inherited));
        let Some(inner) = record.fields.iter().find(|member| member.field == name) else {
            return Vec::new();
        };
        record = inner;
        while let Some(items) = &record.items {
            record = items;
        }
    }
    members.splice(..0, &record.fields);
    let mut conversions = Vec::new();
    let flattens = format.flatten == Some(true);
    add_members(
        members,
        &settings.definition.fields,
        flattens,
        &[],
        &mut conversions,
    );
    conversions
}

fn add_members<'a>(
    members: impl IntoIterator<Item = &'a ConnectSchema>,
    fields: &[Field],
    flattens: bool,
    path: &[usize],
    conversions: &mut Vec<Conversion>,
) {
    let names = FieldNames::new(fields, None);
    let mut closest = BTreeMap::new();
    for member in members {
        match_member(member, &member.field, &names, flattens, &mut closest);
    }
    for (field, (_, member)) in closest {
        add_value(
            member,
            &fields[field].kind,
            [path, &[field]].concat(),
            conversions,
        );
    }
}

/// Enters the member, or else those that are flattened out of it, under the field that it fills.
fn match_member<'a>(
    member: &'a ConnectSchema,
    name: &str,
    names: &FieldNames,
    flattens: bool,
    closest: &mut BTreeMap<usize, (Match, &'a ConnectSchema)>,
) {
    if let Some(found) = names.find(name) {
        let known = closest.entry(found.field).or_insert((found, member));
        if found.closeness > known.0.closeness {
            *known = (found, member);
        }
    } else if names.takes(name, flattens) {
        for inner in &member.fields {
            match_member(
                inner,
                &format!("{name}_{}", inner.field),
                names,
                flattens,
                closest,
            );
        }
    }
}

fn add_value(
    schema: &ConnectSchema,
    kind: &Type,
    mut path: Vec<usize>,
    conversions: &mut Vec<Conversion>,
) {
    match (kind, &schema.items, &schema.values) {
        (Type::Struct(fields), ..) => {
            add_members(&schema.fields, fields, false, &path, conversions)
        }
        (Type::List(item), Some(items), _) => {
            path.push(0);
            add_value(items, item, path, conversions);
        }
        (Type::Map(value), _, Some(values)) => {
            path.push(1);
            add_value(values, value, path, conversions);
        }
        // These take the value as it is written.
        (Type::List(_) | Type::Map(_) | Type::Binary, ..) => {}
        _ => {
            let Some(meaning) = schema.meaning() else {
                return;
            };
            // As in Avro, a number field takes a time's count.
            if kind.is_number() && matches!(meaning, Meaning::Date | Meaning::Timestamp { .. }) {
                return;
            }
            let scale = precision_and_scale(&schema.parameters).map(|(_, scale)| scale);
            conversions.push(Conversion {
                path,
                meaning,
                scale: scale.and_then(|scale| scale.try_into().ok()),
                is_string: *kind == Type::String,
            });
        }
    }
}
