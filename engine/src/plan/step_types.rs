//! Reads the tables `[[steps]]`, each as the settings of its type.

use std::sync::Arc;

use toml::Table;

use super::tables::{StepKeys, keys_of};
use super::{Document, connectors};
use crate::error::Result;
use crate::settings::Section;
use crate::steps::settings::StepSettings;

pub(super) const NO_ALERTS: &str =
    "no step raises alerts; add a gap or incident step, or set `alerts` in a geofence step";

#[derive(Clone)]
pub struct StepPlan {
    /// It defaults to the type.
    pub name: String,
    /// Its table in the feed file.
    pub section: Section,
    pub settings: Arc<dyn StepSettings>,
}

pub fn read_all(document: &Document, root: &Section, tables: &[Table]) -> Result<Vec<StepPlan>> {
    let catalog = connectors::steps();
    let mut steps = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        let section = root.table("steps").table(&index.to_string());
        let place = section.key("");
        let keys: StepKeys = document.deserialize(&place, table.clone())?;
        let Some(kind) = &keys.kind else {
            let message = format!("give the step a type: {}", catalog.names().join(", "));
            return Err(section.error("type", message));
        };
        let (type_name, settings) =
            catalog.read(document, &place, table, Some(kind), keys_of::<StepKeys>())?;
        settings.check(&section)?;
        steps.push(StepPlan {
            name: keys.name.unwrap_or_else(|| type_name.to_owned()),
            section,
            settings,
        });
    }
    Ok(steps)
}
