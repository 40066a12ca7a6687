//! A TOML file with its overrides, and errors that say where in it the fault stands.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::error::{Doing, Error, Result};

#[derive(Clone, Default)]
pub struct Document {
    pub path: Option<PathBuf>,
    text: String,
    pub table: Table,
    /// Each `--set` key, with its value as it was typed.
    overrides: Vec<(String, String)>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(read_text(path)?, Some(path))
    }

    pub fn parse(text: String, path: Option<&Path>) -> Result<Self> {
        let mut document = Self {
            path: path.map(Path::to_owned),
            text,
            ..Self::default()
        };
        // The library's own rendering shows the line, which may hold a password.
        document.table = document.text.parse().map_err(|error: toml::de::Error| {
            let is_escape =
                error.message().contains("escape") || error.message().contains("unicode");
            let mend = if is_escape {
                "; put text with backslashes in 'single quotes'"
            } else {
                ""
            };
            Error::Config(format!(
                "{}: {}{mend}",
                document.place(error.span().map(|span| span.start)),
                error.message()
            ))
        })?;
        Ok(document)
    }

    /// Applies `table.key=value`. The value is TOML, or else a string.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let wrong =
            || Error::Config("--set takes table.key=value, such as source.consumers=2".into());
        let (key, text) = assignment.split_once('=').ok_or_else(wrong)?;
        self.insert(
            key.trim(),
            text.parse().unwrap_or_else(|_| Value::from(text)),
        )?;
        self.overrides
            .push((key.trim().to_owned(), text.to_owned()));
        Ok(())
    }

    /// The keys and values of `--set`, as they were typed.
    pub fn overrides(&self) -> &[(String, String)] {
        &self.overrides
    }

    pub fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        // A client property's name has dots of its own.
        let depth = key
            .split('.')
            .position(|part| part == "properties")
            .map_or(usize::MAX, |at| at + 2);
        let mut parts: Vec<_> = key
            .splitn(depth, '.')
            .map(|part| part.trim_matches('"'))
            .collect();
        let last = parts.pop().unwrap_or_default();
        let mut table = &mut self.table;
        for part in parts {
            let inner = table
                .entry(part)
                .or_insert_with(|| Table::new().into())
                .as_table_mut();
            table = inner
                .ok_or_else(|| Error::Config(format!("--set {key}: `{part}` is not a table")))?;
        }
        table.remove(last);
        table.insert(last.to_owned(), value);
        Ok(())
    }

    pub fn deserialize<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            let error = match serde_path_to_error::deserialize(self.table.clone()) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let part = |segment: &Segment| match segment {
                Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            };
            let key = error.path().iter().map(part).collect::<Vec<_>>().join(".");
            // `--set name=7` means the text 7.
            let typed = self
                .overrides
                .iter()
                .rfind(|(set, _)| *set == key)
                .map(|(_, text)| text.clone());
            match typed.filter(|_| {
                error.inner().message().contains("expected a string") && !self.is_string(&key)
            }) {
                Some(text) => self.insert(&key, text.into())?,
                None => {
                    return Err(
                        self.error(&key, with_nearest(&without_value(error.inner().message())))
                    );
                }
            }
        }
    }

    fn is_string(&self, key: &str) -> bool {
        let mut parts = key.split('.');
        let first = parts.next().and_then(|part| self.table.get(part));
        parts
            .fold(first, |value, part| value?.get(part))
            .is_none_or(Value::is_str)
    }

    pub fn is_overridden(&self, key: &str) -> bool {
        self.overrides
            .iter()
            .any(|(set, _)| format!("{set}.").starts_with(&format!("{key}.")))
    }

    /// A schema may stand in a file of its own: `schema = { file = "position.avsc" }`.
    pub(super) fn read_schema_files(&mut self) -> Result<()> {
        for (table, key) in [
            ("format", "schema"),
            ("key", "schema"),
            ("sink", "schema"),
            ("sink", "key_schema"),
        ] {
            if let Some(path) = self
                .table
                .get(table)
                .and_then(|keys| keys.get(key)?.get("file")?.as_str())
            {
                self.table[table][key] = read_text(&self.resolve(path))?.into();
            }
        }
        Ok(())
    }

    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> Error {
        let place = if self.is_overridden(key) {
            "--set".into()
        } else {
            self.place(self.offset_of(key))
        };
        Error::Config(if key.is_empty() {
            format!("{place}: {message}")
        } else {
            format!("{place}: {key}: {message}")
        })
    }

    fn place(&self, offset: Option<usize>) -> String {
        let name = self
            .path
            .as_deref()
            .map_or("the feed".into(), Path::to_string_lossy);
        let line = |offset| {
            self.text
                .bytes()
                .take(offset)
                .filter(|&byte| byte == b'\n')
                .count()
                + 1
        };
        offset.map_or_else(
            || name.to_string(),
            |offset| format!("{name}, line {}", line(offset)),
        )
    }

    /// Where the key stands, or else the innermost table that should hold it.
    fn offset_of(&self, key: &str) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let mut value = &root;
        let mut offset = None;
        for part in key.split('.') {
            let Some(inner) = part
                .parse::<usize>()
                .ok()
                .and_then(|index| value.get(index))
                .or_else(|| value.get(part))
            else {
                break;
            };
            (value, offset) = (inner.get_ref(), Some(inner.span().start));
        }
        offset
    }

    /// A path as the file means it: relative to its own folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .join(path)
    }
}

/// A text file as editors save it: UTF-8, or UTF-16 with its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).or_config(format_args!("cannot read {}", path.display()))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::Config(format!(
            "{} is not valid text; save it as UTF-8",
            path.display()
        ))),
    }
}

/// Text in the wrong place may be a URL with its password.
fn without_value(message: &str) -> String {
    match message
        .strip_prefix("invalid type: string")
        .and_then(|rest| rest.rsplit_once(", expected "))
    {
        Some((_, wanted)) => {
            format!(
                "expected {}, not text",
                if wanted.starts_with("struct") {
                    "a table"
                } else {
                    wanted
                }
            )
        }
        None => message.to_owned(),
    }
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" to lead with the likely mend.
fn with_nearest(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let is_unknown = message.starts_with("unknown field") || message.starts_with("unknown variant");
    let Some(unknown) = names.next().filter(|_| is_unknown) else {
        return message.to_owned();
    };
    let what = if message.starts_with("unknown field") {
        "key"
    } else {
        "value"
    };
    let known: Vec<_> = names.collect();
    match nearest(unknown, known.iter().copied()) {
        Some(name) => format!(
            "unknown {what} `{unknown}`; did you mean `{name}`? Known here: {}",
            known.join(", ")
        ),
        None => format!("unknown {what} `{unknown}`"),
    }
}

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&word.to_lowercase(), name);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
