//! How a source, a sink or the rejects reach their server: the keys `brokers`, `properties` and `auth`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::auth::PropertyPairs;
use super::{Auth, Secret, Section, foreign};
use crate::error::Result;

/// A client's properties as the feed file has them. An entry with no name is a text that holds several.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct PropertyList(Vec<(String, Secret)>);

impl TryFrom<Value> for PropertyList {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let mut list = Self::default();
        list.add(String::new(), value)?;
        Ok(list)
    }
}

impl PropertyList {
    fn add(&mut self, name: String, value: Value) -> Result<(), &'static str> {
        if let Ok(secret) = Secret::try_from(value.clone()) {
            self.0.push((name, secret));
            return Ok(());
        }
        match value {
            // An unquoted `a.b = 1` arrives as a table within a table, though its writer meant one name.
            Value::Object(table) => {
                for (part, inner) in table {
                    let longer_name = if name.is_empty() {
                        part
                    } else {
                        format!("{name}.{part}")
                    };
                    self.add(longer_name, inner)?;
                }
            }
            Value::Array(texts) if name.is_empty() => {
                for text in texts {
                    self.add(String::new(), text)?;
                }
            }
            _ => return Err("expected a table of names and single values"),
        }
        Ok(())
    }

    pub fn has_file(&self) -> bool {
        self.0.iter().any(|(_, value)| value.is_file())
    }

    /// `section` is the table that has it as its key `properties`.
    pub fn read(&self, section: &Section) -> Result<PropertyPairs> {
        let mut pairs = PropertyPairs::new();
        for (name, value) in &self.0 {
            let text = value.reveal(section, "properties")?;
            if name.is_empty() {
                let several = foreign::read(text.as_bytes());
                pairs.extend(several.map_err(|why| section.error("properties", why))?);
            } else {
                pairs.push((name.clone(), text));
            }
        }
        Ok(pairs)
    }
}

/// The keys by which one table reaches its brokers.
#[derive(Clone)]
pub struct Connection {
    /// The table that has them.
    pub section: Section,
    pub brokers: Vec<String>,
    pub properties_file: Option<PathBuf>,
    pub properties: PropertyList,
    pub auth: Auth,
}

impl Connection {
    pub fn empty(section: &Section) -> Self {
        Self {
            section: section.clone(),
            brokers: Vec::new(),
            properties_file: None,
            properties: PropertyList::default(),
            auth: Auth::default(),
        }
    }

    /// Whether the login may be in a file, and so can change while the feed runs.
    pub fn has_login_file(&self) -> bool {
        self.properties_file.is_some() || self.properties.has_file() || self.auth.has_login_file()
    }

    /// The properties of the file, then those of the table.
    pub fn read_properties(&self) -> Result<PropertyPairs> {
        let mut pairs = self.read_properties_file()?;
        pairs.extend(self.properties.read(&self.section)?);
        for (name, value) in &mut pairs {
            *name = foreign::plain_name(name).to_owned();
            *value = value.trim().to_owned();
        }
        Ok(pairs)
    }

    fn read_properties_file(&self) -> Result<PropertyPairs> {
        let Some(path) = &self.properties_file else {
            return Ok(PropertyPairs::new());
        };
        let mut path = self.section.resolve(path);
        // GeoEvent has the file named without its extension.
        let mut with_extension = path.clone().into_os_string();
        with_extension.push(".properties");
        if !path.is_file() && Path::new(&with_extension).is_file() {
            path = with_extension.into();
        }
        let refuse = |why: String| {
            let message = format!("{}: {why}", path.display());
            self.section.error("properties_file", message)
        };
        let bytes = std::fs::read(&path).map_err(|error| refuse(error.to_string()))?;
        foreign::read(&bytes).map_err(refuse)
    }
}
