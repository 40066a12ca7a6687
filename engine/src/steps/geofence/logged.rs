//! Has the state log say which fences held for which records, so that records which are read again meet the same.

use std::any::Any;
use std::sync::Arc;

use crate::error::{Doing, Result};
use crate::runtime::state::{DAMAGED, Scope, Stateful, StepTable};
use crate::steps::fences::FenceSet;
use crate::steps::table::Live;

impl StepTable for FenceSet {
    fn digest(&self) -> &str {
        Self::digest(self)
    }

    fn to_bytes(&self) -> Vec<u8> {
        Self::to_bytes(self)
    }
}

pub fn read_fences(bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
    Ok(Some(Arc::new(
        FenceSet::from_bytes(bytes).or_fail(DAMAGED)?,
    )))
}

pub fn as_fences(table: Arc<dyn StepTable>) -> Arc<FenceSet> {
    let table: Arc<dyn Any + Send + Sync> = table;
    table.downcast().expect("a step gets its own tables")
}

/// For a step that has no tracks itself, and whose tags a later step's tracks may depend on.
pub struct LoggedFences {
    key: String,
    live: Arc<Live<FenceSet>>,
    pub in_effect: Option<Arc<dyn StepTable>>,
}

impl LoggedFences {
    pub fn new(step: &str, live: &Arc<Live<FenceSet>>) -> Self {
        Self {
            key: format!("fences {step}"),
            live: Arc::clone(live),
            in_effect: None,
        }
    }
}

impl Stateful for LoggedFences {
    fn key(&self) -> &str {
        &self.key
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        Some(self.live.current())
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        read_fences(bytes)
    }

    fn set_scope(&mut self, scope: Scope) {
        self.in_effect = scope.table;
    }
}
