//! What a step needs of a database. A connector provides it, since steps know no client library.

use geosluice_parse::Field;

use crate::error::Result;
use crate::settings::{Auth, Secret, Section};

pub struct QuerySettings<'a> {
    pub url: &'a Secret,
    pub auth: &'a Auth,
    pub sql: &'a str,
    /// The table of the feed file that has these keys.
    pub section: &'a Section,
    pub feed_name: &'a str,
}

/// Checks the settings, and does not connect yet.
pub type OpenQuery = fn(&QuerySettings) -> Result<Box<dyn Query>>;

pub trait Query: Send + Sync {
    /// Fails with [`Error::Config`](crate::error::Error::Config) if the query is at fault, or if its rows would take
    /// more than `bytes_max`.
    fn run(&self, bytes_max: usize) -> Result<Answer>;
}

pub struct Answer {
    pub fields: Vec<Field>,
    /// A JSON object for each row. The decoder reads them, so a table from a query has the rules of one from a file.
    pub rows: Vec<u8>,
}
