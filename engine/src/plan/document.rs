//! A TOML file with its overrides, and errors that say where in it the fault stands.
//!
//! No error shows a value or a line of the file, since either may hold a password.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::watched::WatchedFiles;
use crate::decode::read_proto_file;
use crate::error::{Error, Result};
use crate::settings::{SettingsFile, read_text};

#[derive(Clone, Default)]
pub struct Document {
    pub path: Option<PathBuf>,
    text: String,
    /// With the overrides.
    pub table: Table,
    /// Each `--set` key, with its value as it was typed.
    overrides: Vec<(String, String)>,
    /// This file, and each that it names.
    pub(super) watched: WatchedFiles,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let watched = WatchedFiles::default();
        watched.watch(path);
        let document = Self::parse(read_text(path)?, Some(path))?;
        Ok(Self {
            watched,
            ..document
        })
    }

    pub fn read_or_empty(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => Self::read(path),
            None => Ok(Self::default()),
        }
    }

    pub fn parse(text: String, path: Option<&Path>) -> Result<Self> {
        let mut document = Self {
            path: path.map(Path::to_owned),
            text,
            ..Self::default()
        };
        match document.text.parse() {
            Ok(table) => document.table = table,
            Err(error) => return Err(document.syntax_error(&error)),
        }
        Ok(document)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let place = self.place(error.span().map(|span| span.start));
        let mut message = format!("{place}: {}", error.message());
        if error.message().contains("escape") || error.message().contains("unicode") {
            message += "; put text with backslashes in 'single quotes'";
        }
        Error::Config(message)
    }

    /// Applies each `table.key=value`. A value is TOML, or else a string.
    pub fn set_all(&mut self, assignments: &[String]) -> Result<()> {
        for assignment in assignments {
            let Some((key, text)) = assignment.split_once('=') else {
                return Err(Error::Config(
                    "--set expects table.key=value, such as source.consumers=2".into(),
                ));
            };
            let key = key.trim();
            self.insert(key, text.parse().unwrap_or_else(|_| Value::from(text)))?;
            self.overrides.push((key.to_owned(), text.to_owned()));
        }
        Ok(())
    }

    /// The keys and values of `--set`, as they were typed.
    pub fn overrides(&self) -> &[(String, String)] {
        &self.overrides
    }

    /// Whether `--set` has set the dotted `key`, or a key within it.
    pub fn is_overridden(&self, key: &str) -> bool {
        let prefix = format!("{key}.");
        let mut keys = self.overrides.iter().map(|(set, _)| set);
        keys.any(|set| set == key || set.starts_with(&prefix))
    }

    pub fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        insert(&mut self.table, key, value)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        get(&self.table, key)
    }

    /// The table, with the text of each schema that stands in a file: `schema = { file = "position.avsc" }`.
    pub(super) fn with_schema_files(&self) -> Result<Table> {
        let mut table = self.table.clone();
        for (name, value) in &mut table {
            match (name.as_str(), value) {
                ("format" | "key" | "sink", value) => self.read_schema_files(value)?,
                ("sinks", Value::Table(sinks)) => {
                    for (_, sink) in sinks {
                        self.read_schema_files(sink)?;
                    }
                }
                _ => {}
            }
        }
        Ok(table)
    }

    fn read_schema_files(&self, table: &mut Value) -> Result<()> {
        let kind = table.get("type").and_then(Value::as_str);
        let is_protobuf = kind.is_some_and(|kind| kind.starts_with("protobuf"));
        for key in ["schema", "key_schema"] {
            if let Some(schema) = table.get_mut(key)
                && let Some(path) = schema.get("file").and_then(Value::as_str)
            {
                let read = if is_protobuf {
                    read_proto_file
                } else {
                    read_text
                };
                *schema = read(&self.resolve(path))?.into();
            }
        }
        Ok(())
    }

    /// Reads `table`, which stands at the dotted `place` in this document. An empty `place` is the top.
    pub fn deserialize<T: DeserializeOwned>(&self, place: &str, mut table: Table) -> Result<T> {
        loop {
            let error = match serde_path_to_error::deserialize(table.clone()) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let inner_key = dotted(error.path());
            let key = [place, &inner_key].join(".").trim_matches('.').to_owned();
            let message = error.inner().message();
            // `--set name=7` means the text 7, so it is tried again as that.
            let wants_text = message.contains("expected a string")
                && get(&table, &inner_key).is_some_and(|value| !value.is_str());
            match self.overrides.iter().rfind(|(set, _)| *set == key) {
                Some((_, text)) if wants_text => {
                    insert(&mut table, &inner_key, text.as_str().into())?
                }
                _ => return Err(self.error(&key, plain_message(message))),
            }
        }
    }

    pub fn error(&self, key: &str, message: impl Display) -> Error {
        let place = if self.is_overridden(key) {
            "--set".into()
        } else {
            self.place(self.offset_of(key))
        };
        if key.is_empty() {
            return Error::Config(format!("{place}: {message}"));
        }
        Error::Config(format!("{place}: {key}: {message}"))
    }

    /// The file's name, and the line of a byte offset.
    fn place(&self, offset: Option<usize>) -> String {
        let name = match &self.path {
            Some(path) => path.to_string_lossy(),
            None => "the feed".into(),
        };
        let Some(offset) = offset else {
            return name.into_owned();
        };
        let line_ends = self.text.bytes().take(offset).filter(|&byte| byte == b'\n');
        format!("{name}, line {}", line_ends.count() + 1)
    }

    /// Where the key stands, or else the innermost table that should hold it.
    fn offset_of(&self, key: &str) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let mut value = &root;
        let mut offset = None;
        for part in key.split('.') {
            let by_index = part
                .parse::<usize>()
                .ok()
                .and_then(|index| value.get(index));
            let Some(inner) = by_index.or_else(|| value.get(part)) else {
                break;
            };
            value = inner.get_ref();
            offset = Some(inner.span().start);
        }
        offset
    }

    /// A path as the file means it: relative to its own folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let folder = self.path.as_deref().and_then(Path::parent);
        let resolved = folder.unwrap_or(Path::new("")).join(path);
        self.watched.watch(&resolved);
        resolved
    }
}

impl SettingsFile for Document {
    fn error(&self, key: &str, message: &dyn Display) -> Error {
        Document::error(self, key, message)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        Document::resolve(self, path)
    }
}

fn get<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    let mut parts = key.split('.');
    let mut value = table.get(parts.next()?)?;
    for part in parts {
        let by_index = part.parse().ok().and_then(|index: usize| value.get(index));
        value = by_index.or_else(|| value.get(part))?;
    }
    Some(value)
}

/// Sets a dotted key, and makes the tables on the way to it. A number chooses a table of a list, as in `steps.0.where`.
fn insert(mut table: &mut Table, key: &str, value: Value) -> Result<()> {
    // A client property's name has dots of its own.
    let parts_max = match key.split('.').position(|part| part == "properties") {
        Some(index) => index + 2,
        None => usize::MAX,
    };
    let mut parts: Vec<_> = key
        .splitn(parts_max, '.')
        .map(|part| part.trim_matches('"'))
        .collect();
    let last = parts.pop().unwrap_or_default();
    let mut parts = parts.into_iter();
    while let Some(part) = parts.next() {
        let mut inner = table.entry(part).or_insert_with(|| Table::new().into());
        if let Value::Array(items) = inner {
            let index = parts.next().and_then(|index| index.parse::<usize>().ok());
            inner = index.and_then(|index| items.get_mut(index)).ok_or_else(|| {
                Error::Config(format!(
                    "--set {key}: `{part}` is a list; name one of its tables by its number from 0, and then a key"
                ))
            })?;
        }
        table = inner
            .as_table_mut()
            .ok_or_else(|| Error::Config(format!("--set {key}: `{part}` is not a table")))?;
    }
    // Later properties win, so the key moves to the end.
    table.remove(last);
    table.insert(last.to_owned(), value);
    Ok(())
}

fn dotted(path: &serde_path_to_error::Path) -> String {
    let part = |segment: &Segment| match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    };
    path.iter().map(part).collect::<Vec<_>>().join(".")
}

/// Rewrites one of serde's messages so that it shows no value, and leads with the likely fix.
fn plain_message(message: &str) -> String {
    // Text in the wrong place may be a URL with its password.
    if let Some(rest) = message.strip_prefix("invalid type: string")
        && let Some((_, wanted)) = rest.rsplit_once(", expected ")
    {
        let is_table = wanted.starts_with("struct") || wanted == "a map";
        return format!(
            "expected {}, not text",
            if is_table { "a table" } else { wanted }
        );
    }
    if message == "invalid type: sequence, expected a map" {
        return "expected a table, not a list; write its heading with single brackets".into();
    }
    if message == "invalid type: map, expected a sequence" {
        return "expected a list, not a table; write its heading with double brackets".into();
    }
    // Such as "unknown field `a`, expected one of `b`, `c`".
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((word, known)) if message.starts_with("unknown field") => {
            unknown_word("key", word, known)
        }
        Some((word, known)) if message.starts_with("unknown variant") => {
            unknown_word("value", word, known)
        }
        _ => message.to_owned(),
    }
}

/// Names the nearest of the `known` words. `what` is "key" or "value".
pub(super) fn unknown_word(what: &str, word: &str, known: &[&str]) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&word.to_lowercase(), name);
    match known
        .iter()
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
    {
        Some(nearest) => format!(
            "unknown {what} `{word}`; did you mean `{nearest}`? Known here: {}",
            known.join(", ")
        ),
        None => format!("unknown {what} `{word}`"),
    }
}
