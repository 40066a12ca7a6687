//! The `postgis` sink, which writes events to a PostgreSQL table.
//!
//! The feed's positions are kept in a second table, and are updated in the transaction that adds the
//! rows. So each event is stored exactly once.
//!
//! This file has the settings. `database` finds the table, `layout` matches its columns with the fields, `ddl` creates
//! or alters it, and `writer` fills it. `query` reads a table for a step, over the same kind of connection.

mod access;
mod catalog;
mod conflict;
mod connect;
mod conninfo;
mod copy;
mod database;
mod ddl;
mod destination;
mod endpoint;
mod environment;
mod insert;
mod inspection;
mod journal;
mod layout;
mod load;
mod login;
mod number;
mod parameters;
mod pending;
mod positions;
mod privileges;
mod query;
mod session;
mod ssl;
mod storage;
mod table;
mod writer;

use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use self::access::Access;
use self::conflict::OnConflict;
use self::database::Database;
pub use self::query::open_query;
use crate::connectors::sink::{Destination, SinkConnector, SinkContext, SinkInspection};
use crate::error::Result;
use crate::settings::{Auth, Secret, values};
use crate::support::stop::Stop;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PostgisSettings {
    url: Option<Secret>,
    table: Option<String>,
    mode: WriteMode,
    #[serde(deserialize_with = "values::list")]
    key: Vec<String>,
    on_conflict: Option<OnConflict>,
    auth: Auth,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WriteMode {
    #[default]
    Append,
    /// One row for each track.
    Latest,
}

impl PostgisSettings {
    fn access<'a>(&'a self, context: &'a SinkContext) -> Access<'a> {
        Access {
            url: self.url.as_ref(),
            auth: &self.auth,
            section: &context.section,
            feed_name: &context.feed.name,
        }
    }
}

impl SinkConnector for PostgisSettings {
    fn target(&self) -> String {
        let server = match &self.url {
            Some(Secret::Variable(name) | Secret::File(name)) => name.clone(),
            Some(Secret::Text(url)) => connect::server_name(url),
            None => String::new(),
        };
        format!("{server} {}", self.table.as_deref().unwrap_or_default())
    }

    fn address(&self, context: &SinkContext) -> Result<Option<String>> {
        let address = connect::address(
            &self.access(context),
            self.table.as_deref().unwrap_or_default(),
        )?;
        Ok(Some(format!("postgis:{address}")))
    }

    fn stores_positions(&self) -> bool {
        true
    }

    /// The database gives each connection one core.
    fn is_mostly_waited_for(&self) -> bool {
        true
    }

    fn inspect(&self, context: &SinkContext) -> Result<SinkInspection> {
        inspection::inspect(self, context)
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        Ok(Arc::new(Database::new(self, context, schema)?))
    }
}
