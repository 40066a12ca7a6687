//! Where a feed's definition comes from: its own fields, a file, or inference.

use std::io::ErrorKind;
use std::path::PathBuf;

use geosluice_parse::infer::{self, Inferred};
use geosluice_parse::{Definition, Field, Format, UnknownFields};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Document, Feed};
use crate::error::{Doing, Result};
use crate::support::durable;

/// Version 2 adds numbers in `null_values`, and aliases within a struct.
const VERSION: u32 = 2;

/// The `[definition]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    pub fields: Vec<Field>,
    pub unknown_fields: Option<UnknownFields>,
    pub file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DefinitionFile {
    #[serde(rename = "version")]
    _version: u32,
    fields: Vec<Field>,
    unknown_fields: UnknownFields,
    /// What inference found. The feed's own keys win.
    format: Format,
}

pub fn to_table(value: &impl Serialize) -> Table {
    Table::try_from(value).expect("settings are tables")
}

/// The keys `unknown_fields` and `fields`, with one field a line.
pub fn definition_keys(definition: &Definition) -> String {
    let lines: String = definition
        .fields
        .iter()
        .map(|field| format!("  {},\n", Value::Table(to_table(field))))
        .collect();
    let drift = if definition.unknown_fields == UnknownFields::Reject {
        "unknown_fields = \"reject\"\n"
    } else {
        ""
    };
    format!("{drift}fields = [\n{lines}]\n")
}

pub fn definition_file(definition: &Definition, format: &Format) -> String {
    let format = Some(to_table(format))
        .filter(|keys| !keys.is_empty())
        .map(|keys| format!("\n[format]\n{keys}"));
    format!(
        "version = {VERSION}\n{}{}",
        definition_keys(definition),
        format.unwrap_or_default()
    )
}

impl Feed {
    pub fn has_definition(&self) -> bool {
        !self.definition.fields.is_empty()
    }

    pub fn definition_path(&self) -> Option<PathBuf> {
        let named = self
            .definition
            .file
            .as_ref()
            .map(|file| self.document.resolve(file));
        named.or_else(|| {
            self.require_name()
                .ok()
                .map(|()| self.state_file("definition.toml"))
        })
    }

    /// Takes the fields that the feed file states, or that its format has anyway.
    pub(super) fn settle_fields(&mut self) -> Result<()> {
        if self.has_definition() && self.definition.file.is_some() {
            return Err(self
                .document
                .error("definition.file", "use either fields or file"));
        } else if !self.has_definition() && self.definition.file.is_none() {
            let fields = infer::built_in_fields(&self.format)
                .map_err(|why| self.document.error("format.schema", why))?;
            self.definition.fields = fields.unwrap_or_default();
        } else if self.format.schema.is_some() && !self.format.kind().is_avro() {
            return Err(self
                .document
                .error("format.schema", "use either this or [definition]"));
        }
        Ok(())
    }

    /// Reads the definition's file, unless it has yet to be inferred.
    pub(super) fn load_definition(&mut self) -> Result<()> {
        let is_open = !self.has_definition()
            && (self.format.subject.is_none() || self.definition.file.is_some());
        match self
            .definition_path()
            .filter(|path| is_open && path.try_exists().unwrap_or(true))
        {
            Some(path) => self.read_definition(Document::read(&path)?),
            None => Ok(()),
        }
    }

    fn read_definition(&mut self, mut document: Document) -> Result<()> {
        // The table may have been copied from a feed file with its heading.
        if let Some(Value::Table(keys)) = document.table.remove("definition") {
            document.table.extend(keys);
        }
        if document
            .table
            .get("version")
            .and_then(Value::as_integer)
            .is_some_and(|version| version > VERSION.into())
        {
            return Err(document.error("version", "a later release of geosluice wrote this file"));
        }
        let DefinitionFile {
            fields,
            unknown_fields,
            format,
            ..
        } = document.deserialize()?;
        if fields.is_empty() {
            return Err(document.error(
                "fields",
                "name at least one field, or delete the file to have them inferred",
            ));
        }
        self.adopt(
            Definition {
                fields,
                unknown_fields,
            },
            &format,
        );
        self.definition_document = Some(document);
        Ok(())
    }

    /// Takes a definition, and those keys of `format` that the feed leaves unset.
    pub fn adopt(&mut self, definition: Definition, format: &Format) {
        let mut keys = to_table(format);
        keys.extend(to_table(&self.format));
        self.format = keys.try_into().expect("the keys are a format's");
        self.definition.fields = definition.fields;
        self.definition
            .unknown_fields
            .get_or_insert(definition.unknown_fields);
    }

    /// If another node has saved one meanwhile, that one holds.
    pub fn save_definition(&mut self, inferred: &Inferred) -> Result<PathBuf> {
        let path = self.definition_path().expect("a feed that runs has a name");
        match durable::create(
            &path,
            definition_file(&inferred.definition, &inferred.format).as_bytes(),
        ) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            other => other.or_config(format_args!(
                "cannot save {} (see --state-dir)",
                path.display()
            ))?,
        }
        self.read_definition(Document::read(&path)?)?;
        Ok(path)
    }
}
