//! How a source, a sink or the rejects reach their server.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Value;

use super::{Document, Secret, foreign};
use crate::error::Result;

/// An `auth` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub mechanism: Option<String>,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    pub tls: Option<bool>,
    pub ca: Option<String>,
    pub ca_password: Option<Secret>,
    pub keystore: Option<String>,
    pub keystore_password: Option<Secret>,
    /// A PEM key, where `keystore` holds the certificate alone.
    pub key: Option<String>,
    pub key_password: Option<Secret>,
    pub principal: Option<String>,
    pub keytab: Option<String>,
    pub service_name: Option<String>,
}

impl Auth {
    pub fn is_stated(&self) -> bool {
        let names = [
            &self.mechanism,
            &self.ca,
            &self.keystore,
            &self.principal,
            &self.keytab,
        ];
        self.tls.is_some()
            || self.username.is_some()
            || self.password.is_some()
            || names.iter().any(|name| name.is_some())
    }

    /// Its keys as Kafka's properties. `table` is where it stands.
    pub fn properties(&self, document: &Document, table: &str) -> Result<Vec<(String, String)>> {
        let text = |text: &Option<String>| text.clone().map(Secret::Text);
        let keys = [
            ("mechanism", "sasl.mechanism", text(&self.mechanism)),
            ("username", "sasl.username", self.username.clone()),
            ("password", "sasl.password", self.password.clone()),
            ("ca", "ssl.truststore.location", text(&self.ca)),
            (
                "ca_password",
                "ssl.truststore.password",
                self.ca_password.clone(),
            ),
            ("keystore", "ssl.keystore.location", text(&self.keystore)),
            (
                "keystore_password",
                "ssl.keystore.password",
                self.keystore_password.clone(),
            ),
            ("key", "ssl.key.location", text(&self.key)),
            (
                "key_password",
                "ssl.key.password",
                self.key_password.clone(),
            ),
            (
                "principal",
                "sasl.kerberos.principal",
                text(&self.principal),
            ),
            ("keytab", "sasl.kerberos.keytab", text(&self.keytab)),
            (
                "service_name",
                "sasl.kerberos.service.name",
                text(&self.service_name),
            ),
        ];
        let set = keys
            .into_iter()
            .filter_map(|(key, name, value)| Some((key, name, value?)));
        set.map(|(key, name, value)| {
            Ok((
                name.into(),
                value.reveal(document, &format!("{table}.{key}"))?,
            ))
        })
        .collect()
    }
}

/// A client's properties, in the order written. One with no name is a text that holds several.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Properties(Vec<(String, Secret)>);

impl TryFrom<Value> for Properties {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let mut properties = Self::default();
        properties.add(String::new(), value).map(|()| properties)
    }
}

impl Properties {
    /// An unquoted `a.b = 1` is a table to TOML, and a name to its writer.
    fn add(&mut self, name: String, value: Value) -> Result<(), &'static str> {
        match (Secret::try_from(value.clone()), value) {
            (Ok(secret), _) => self.0.push((name, secret)),
            (_, Value::Table(table)) => {
                for (part, inner) in table {
                    self.add(
                        if name.is_empty() {
                            part
                        } else {
                            format!("{name}.{part}")
                        },
                        inner,
                    )?;
                }
            }
            (_, Value::Array(texts)) if name.is_empty() => {
                texts
                    .into_iter()
                    .try_for_each(|text| self.add(String::new(), text))?;
            }
            _ => return Err("expected a table of names and single values"),
        }
        Ok(())
    }

    pub fn read(&self, document: &Document, key: &str) -> Result<Vec<(String, String)>> {
        let mut all = Vec::new();
        for (name, value) in &self.0 {
            match value.reveal(document, key)? {
                text if name.is_empty() => all.extend(
                    foreign::read(text.as_bytes()).map_err(|why| document.error(key, why))?,
                ),
                text => all.push((name.clone(), text)),
            }
        }
        Ok(all)
    }
}

/// The keys that `[source]`, `[sink]` and `[rejects]` share.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub table: &'static str,
    pub brokers: &'a [String],
    pub properties_file: &'a Option<PathBuf>,
    pub properties: &'a Properties,
    pub auth: &'a Auth,
}

impl Connection<'_> {
    /// Those of the file, then those of the table. Later ones win.
    pub fn properties(&self, document: &Document) -> Result<Vec<(String, String)>> {
        let mut all = Vec::new();
        if let Some(path) = self
            .properties_file
            .as_ref()
            .map(|path| document.resolve(path))
        {
            let read = std::fs::read(&path)
                .map_err(|error| error.to_string())
                .and_then(|bytes| foreign::read(&bytes));
            let key = format!("{}.properties_file", self.table);
            all = read
                .map_err(|why| document.error(&key, format_args!("{}: {why}", path.display())))?;
        }
        all.extend(
            self.properties
                .read(document, &format!("{}.properties", self.table))?,
        );
        Ok(all
            .into_iter()
            .map(|(name, value)| {
                (
                    foreign::plain_name(&name).to_owned(),
                    value.trim().to_owned(),
                )
            })
            .collect())
    }
}

/// Gives a table with those keys the method `connection`.
macro_rules! has_connection {
    ($type:ty, $table:literal) => {
        impl $type {
            pub fn connection(&self) -> $crate::config::Connection<'_> {
                let Self {
                    brokers,
                    properties_file,
                    properties,
                    auth,
                    ..
                } = self;
                $crate::config::Connection {
                    table: $table,
                    brokers,
                    properties_file,
                    properties,
                    auth,
                }
            }
        }
    };
}

pub(super) use has_connection;
