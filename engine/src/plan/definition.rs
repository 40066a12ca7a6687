//! Finds a feed's *definition*, the names and types of its events' fields. It comes from the feed file, the format, a
//! registry, a file of its own, or inference.
//!
//! A definition file has the keys `version`, `unknown_fields` and `fields`, and may have a `[format]` table with what
//! inference found of the format.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use geosluice_parse::infer::{self, Inferred};
use geosluice_parse::{Definition, Field, Format, UnknownFields};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Document, Plan};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::settings::Section;
use crate::support::durable;

/// Version 2 adds numbers in `null_values`, and aliases within a struct.
const VERSION: u32 = 2;

/// What the feed file says of a definition that stands elsewhere.
#[derive(Clone)]
pub(super) struct DefinitionOrigin {
    pub file: Option<PathBuf>,
    /// It wins over what the definition's file says.
    pub unknown_fields: Option<UnknownFields>,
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
    let mut text = String::new();
    if definition.unknown_fields == UnknownFields::Reject {
        text += "unknown_fields = \"reject\"\n";
    }
    text + &field_list(&definition.fields)
}

/// The key `fields`, with one field a line.
pub fn field_list(fields: &[impl Serialize]) -> String {
    let mut text = "fields = [\n".to_owned();
    for field in fields {
        text += &format!("  {},\n", Value::Table(to_table(field)));
    }
    text + "]\n"
}

/// The text of a definition file.
pub fn definition_file(definition: &Definition, format: &Format) -> String {
    let mut text = format!("version = {VERSION}\n{}", definition_keys(definition));
    let format_keys = to_table(format);
    if !format_keys.is_empty() {
        text += &format!("\n[format]\n{format_keys}");
    }
    text
}

impl Plan {
    /// Takes a definition, and those keys of `format` that the feed leaves unset.
    pub fn adopt(&mut self, definition: Definition, format: &Format) {
        let settings = &mut self.decoding.settings;
        let mut keys = to_table(format);
        keys.extend(to_table(&settings.format));
        settings.format = keys.try_into().expect("the keys are a format's");
        settings.definition = Definition {
            fields: definition.fields,
            unknown_fields: self
                .definition
                .unknown_fields
                .unwrap_or(definition.unknown_fields),
        };
    }

    /// Takes the fields of `format.subject` from the registry. They are not saved, so it is asked at each start.
    pub fn adopt_subject(&mut self) -> Result<()> {
        if !self.decoding.has_definition()
            && let Some(fields) = self.decoding.fields_of_subject()?
        {
            self.decoding.settings.definition.fields = fields;
        }
        Ok(())
    }

    /// Takes the fields that the format has anyway, such as those of its schema, unless the feed has a definition.
    pub(super) fn take_built_in_fields(&mut self) -> Result<()> {
        let file = &self.decoding.context.file;
        let format = self.decoding.format();
        let has_fields = self.decoding.has_definition();
        let names_file = self.definition.file.is_some();
        if has_fields && names_file {
            return Err(file.error(
                "definition.file",
                "set either definition.fields or definition.file, not both",
            ));
        }
        if has_fields || names_file {
            if format.schema.is_some() && !format.kind().has_own_schema_language() {
                return Err(file.error(
                    "format.schema",
                    "set either format.schema or [definition], not both",
                ));
            }
            return Ok(());
        }
        let fields =
            infer::built_in_fields(format).map_err(|error| self.decoding.explain(error))?;
        self.decoding.settings.definition.fields = fields.unwrap_or_default();
        Ok(())
    }

    /// Reads the definition's file, unless it has yet to be inferred.
    pub(super) fn load_definition(&mut self) -> Result<()> {
        let comes_from_subject =
            self.decoding.format().subject.is_some() && self.definition.file.is_none();
        if self.decoding.has_definition() || comes_from_subject {
            return Ok(());
        }
        self.watch_definition();
        match self.definition_path() {
            // If that cannot be told, reading the file gives the reason.
            Some(path) if path.try_exists().unwrap_or(true) => {
                self.read_definition(Document::read(&path)?)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_definition_can_be_saved(&self) -> Result<()> {
        let path = self.definition_path().expect("a feed that runs has a name");
        durable::try_writing_beside(&path).or_config(format_args!(
            "cannot save {} (see --state-dir)",
            path.display()
        ))
    }

    /// Saves and adopts it. If another node has saved one meanwhile, that one holds.
    pub(super) fn save_definition(&mut self, inferred: &Inferred) -> Result<()> {
        // A definition that the feed cannot run with must not outlive this start.
        let mut trial = self.clone();
        trial.adopt(inferred.definition.clone(), &inferred.format);
        trial.build_steps()?;

        let path = self.definition_path().expect("a feed that runs has a name");
        let text = definition_file(&inferred.definition, &inferred.format);
        match durable::create(&path, text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            other => other.or_config(format_args!(
                "cannot save {} (see --state-dir)",
                path.display()
            ))?,
        }
        self.watched.forget(&path);
        self.watch_definition();
        self.read_definition(Document::read(&path)?)?;
        log::info(format_args!(
            "{}: saved the inferred definition as {}; edit it, or delete it to infer again",
            self.context().name,
            path.display()
        ));
        Ok(())
    }

    fn watch_definition(&self) {
        if let Some(path) = self.definition_path() {
            self.watched.watch(&path);
        }
    }

    /// `None` for a feed that names no file and has no usable name.
    fn definition_path(&self) -> Option<PathBuf> {
        if self.definition.file.is_some() {
            return self.definition.file.clone();
        }
        self.require_name().ok()?;
        Some(self.context().state_file("definition.toml"))
    }

    fn read_definition(&mut self, document: Document) -> Result<()> {
        let mut table = document.table.clone();
        // The keys may have been copied from a feed file with their heading.
        if let Some(Value::Table(keys)) = table.remove("definition") {
            table.extend(keys);
        }
        let version = table.get("version").and_then(Value::as_integer);
        if version.is_some_and(|version| version > VERSION.into()) {
            return Err(document.error("version", "a later release of geosluice wrote this file"));
        }
        let file: DefinitionFile = document.deserialize("", table)?;
        if file.fields.is_empty() {
            let message = "list at least one field, or delete the file to have the fields inferred";
            return Err(document.error("fields", message));
        }
        let definition = Definition {
            fields: file.fields,
            unknown_fields: file.unknown_fields,
        };
        self.adopt(definition, &file.format);
        self.decoding.definition_file = Some(Section::whole(Arc::new(document)));
        Ok(())
    }
}
