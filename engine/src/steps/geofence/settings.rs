//! The keys of a `geofence` step.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use serde::Deserialize;

use super::step::Geofence;
use crate::error::Result;
use crate::runtime::step::Step;
use crate::settings::{Auth, Secret, Section, TimeSpan};
use crate::steps::expression::find_field;
use crate::steps::fences::{FenceCache, FenceSettings, Holdings, Radius};
use crate::steps::settings::{StepContext, StepSettings};
use crate::steps::table::TableSettings;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeofenceSettings {
    file: Option<String>,
    url: Option<Secret>,
    query: Option<String>,
    auth: Auth,
    id: Option<String>,
    radius: Option<Radius>,
    refresh: Option<TimeSpan>,
    #[serde(skip)]
    cache: FenceCache,
}

impl StepSettings for GeofenceSettings {
    fn check(&self, section: &Section) -> Result<()> {
        self.fences().check(section)
    }

    fn build(&self, context: &StepContext, events: &SchemaRef) -> Result<Box<dyn Step>> {
        let name = context.name;
        if find_field(events.fields(), name).is_some() {
            let message =
                format!("the events already have a field `{name}`; give the step another name");
            return Err(context.section.error("name", message));
        }
        let mut fields = events.fields().to_vec();
        fields.push(Arc::new(Holdings::field(name)));
        Ok(Box::new(Geofence {
            schema: Arc::new(Schema::new(fields)),
            fences: self.cache.open(&self.fences(), context, events)?,
        }))
    }
}

impl GeofenceSettings {
    fn fences(&self) -> FenceSettings<'_> {
        FenceSettings {
            table: TableSettings {
                file: self.file.as_deref(),
                url: self.url.as_ref(),
                query: self.query.as_deref(),
                auth: &self.auth,
                refresh: self.refresh,
            },
            id: self.id.as_deref(),
            radius: self.radius.as_ref(),
        }
    }
}
