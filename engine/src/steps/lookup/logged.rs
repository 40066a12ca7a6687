//! Has the state log say which version of a table held for which records, since a later step's tracks may depend on it.

use std::any::Any;
use std::sync::Arc;

use super::columns::Added;
use super::version::{Version, read_rows};
use crate::error::Result;
use crate::runtime::state::{Scope, Stateful, StepTable};
use crate::steps::table::Live;
use crate::steps::tracks::Reader;

pub struct LoggedVersions {
    key: String,
    live: Arc<Live<Version>>,
    added: Vec<Added>,
    pub in_effect: Option<Arc<Version>>,
}

impl LoggedVersions {
    pub fn new(live: &Arc<Live<Version>>, added: &[Added]) -> Self {
        // Lookups may share a name, but not a field.
        let names: Vec<_> = added.iter().map(|field| field.name.as_str()).collect();
        Self {
            key: format!("lookup {}", names.join(",")),
            live: Arc::clone(live),
            added: added.to_vec(),
            in_effect: None,
        }
    }
}

impl Stateful for LoggedVersions {
    fn key(&self) -> &str {
        &self.key
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        Some(self.live.current())
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        let rows = read_rows(&self.live.current().schema, &mut Reader(bytes));
        let version = rows.and_then(|rows| Version::new(&rows, &self.added, true).ok());
        Ok(version.map(|version| Arc::new(version) as Arc<dyn StepTable>))
    }

    fn set_scope(&mut self, scope: Scope) {
        let table = scope.table.map(|table| table as Arc<dyn Any + Send + Sync>);
        self.in_effect = table.map(|table| table.downcast().expect("a step gets its own tables"));
    }
}
