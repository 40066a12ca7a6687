//! Where settings came from, so that an error can give its key and line, and a path can be relative to its file.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Doing, Error, Result};

pub trait SettingsFile: Send + Sync {
    /// An error that says where the dotted `key` stands.
    fn error(&self, key: &str, message: &dyn Display) -> Error;

    /// A path as the file means it: relative to its own folder.
    fn resolve(&self, path: &Path) -> PathBuf;
}

/// One table of a settings file, such as `sinks.archive`, or the whole file.
#[derive(Clone)]
pub struct Section {
    file: Arc<dyn SettingsFile>,
    /// It is empty for the whole file.
    dotted_name: String,
}

impl Section {
    pub fn whole(file: Arc<dyn SettingsFile>) -> Self {
        Self {
            file,
            dotted_name: String::new(),
        }
    }

    /// The whole of the file that this table stands in.
    pub fn root(&self) -> Self {
        Self::whole(Arc::clone(&self.file))
    }

    /// The table `name` within this one.
    pub fn table(&self, name: &str) -> Self {
        Self {
            file: Arc::clone(&self.file),
            dotted_name: self.key(name),
        }
    }

    /// The dotted name of one of its keys. An empty `key` means the table itself.
    pub fn key(&self, key: &str) -> String {
        if self.dotted_name.is_empty() || key.is_empty() {
            return format!("{}{key}", self.dotted_name);
        }
        format!("{}.{key}", self.dotted_name)
    }

    pub fn error(&self, key: &str, message: impl Display) -> Error {
        self.file.error(&self.key(key), &message)
    }

    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.resolve(path.as_ref())
    }
}

/// A text file as editors save it: UTF-8, or UTF-16 with its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).or_config(format_args!("cannot read {}", path.display()))?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        return Err(Error::Config(format!(
            "{} is not valid text; save it as UTF-8",
            path.display()
        )));
    }
    Ok(text.into_owned())
}
