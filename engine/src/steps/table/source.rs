//! The settings that say where a table is, and the fetching of its bytes from there.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use geosluice_parse::Field;

use super::{BYTES_MAX, file};
use crate::error::{Doing, Error, Result};
use crate::settings::{Auth, Secret, Section, TimeSpan};
use crate::steps::query::{Query, QuerySettings};
use crate::steps::settings::StepContext;
use crate::support::retry::retry_briefly;

/// The keys that every step with a table has.
pub struct TableSettings<'a> {
    pub file: Option<&'a str>,
    pub url: Option<&'a Secret>,
    pub query: Option<&'a str>,
    pub auth: &'a Auth,
    pub refresh: Option<TimeSpan>,
}

impl TableSettings<'_> {
    pub fn check(&self, section: &Section) -> Result<()> {
        if self.refresh.is_some_and(|span| span.0.is_zero()) {
            let message = "must be longer than zero; leave it out to load the table only once";
            return Err(section.error("refresh", message));
        }
        let has_database_keys = self.url.is_some() || self.query.is_some() || self.auth.is_stated();
        match (self.file, self.url, self.query) {
            (Some(_), ..) if has_database_keys => Err(section.error(
                "file",
                "set either file, or url with query and auth, not both",
            )),
            (None, None, None) => Err(section.error(
                "",
                "say where the table comes from: set file = \"vessels.csv\", or url and query",
            )),
            (None, None, Some(_)) => {
                Err(section.error("query", "a query needs a database; set url"))
            }
            (None, Some(_), None) => Err(section.error(
                "url",
                "add a query, such as \"SELECT mmsi, name FROM vessels\"",
            )),
            _ => Ok(()),
        }
    }
}

pub enum Source {
    File(PathBuf),
    Query(Box<dyn Query>),
}

/// A table as its source gives it.
pub struct Content {
    pub bytes: Vec<u8>,
    /// A query states its columns. Those of a file are inferred.
    pub fields: Option<Vec<Field>>,
}

pub type Digest = [u8; 32];

impl Content {
    pub fn digest(&self) -> Digest {
        openssl::sha::sha256(&self.bytes)
    }
}

impl Source {
    pub fn new(settings: &TableSettings, context: &StepContext) -> Result<Self> {
        let (Some(url), Some(sql)) = (settings.url, settings.query) else {
            let path = context.section.resolve(settings.file.unwrap_or_default());
            return Ok(Self::File(path));
        };
        let query = (context.open_query)(&QuerySettings {
            url,
            auth: settings.auth,
            sql,
            section: context.section,
            feed_name: &context.decoding.context.name,
        })?;
        Ok(Self::Query(query))
    }

    /// The key of the feed file that names it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Query(_) => "query",
        }
    }

    /// An error names the setting of `section` that is at fault.
    pub fn fetch_first(&self, section: &Section) -> Result<Content> {
        let content = retry_briefly(|| self.fetch(file::read));
        content.map_err(|error| match error {
            Error::Config(why) => section.error(self.key(), why),
            other => other.prefixed(section.key("url")),
        })
    }

    pub fn fetch_again(&self) -> Result<Content> {
        self.fetch(file::read_at_rest)
    }

    fn fetch(&self, read: fn(&Path) -> std::io::Result<Vec<u8>>) -> Result<Content> {
        match self {
            Self::File(path) => Ok(Content {
                bytes: read(path).or_config(format_args!("cannot read {self}"))?,
                fields: None,
            }),
            Self::Query(query) => {
                let answer = query.run(BYTES_MAX)?;
                Ok(Content {
                    bytes: answer.rows,
                    fields: Some(answer.fields),
                })
            }
        }
    }
}

impl Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Query(_) => formatter.write_str("the query's result"),
        }
    }
}
