//! The keys of a `geofence` step.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use serde::Deserialize;
use serde_json::Value;

use super::logged::LoggedFences;
use super::rule::VisitRule;
use super::step::{Geofence, Memory};
use crate::error::Result;
use crate::runtime::step::Step;
use crate::settings::{Auth, Period, Secret, Section, TimeSpan, values};
use crate::steps::expression::find_field;
use crate::steps::fences::{FenceCache, FenceSettings, Holdings, Radius};
use crate::steps::settings::{StepContext, StepSettings};
use crate::steps::table::TableSettings;
use crate::steps::tracks::{AlertKind, Needs, Tracker};

/// In metres.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Margin(f64);

impl TryFrom<Value> for Margin {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let metres = value.as_f64().filter(|metres| (0.0..=1e6).contains(metres));
        metres.map(Self).ok_or(
            "expected metres from 0 to 1000000, with no quotes and no unit, such as margin = 30",
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeofenceSettings {
    file: Option<String>,
    url: Option<Secret>,
    query: Option<String>,
    auth: Auth,
    id: Option<String>,
    radius: Option<Radius>,
    #[serde(deserialize_with = "values::optional_scalar")]
    spatial_reference: Option<String>,
    refresh: Option<TimeSpan>,
    alerts: Vec<AlertKind>,
    dwell: Option<Period>,
    margin: Option<Margin>,
    enter_on_first_fix: Option<bool>,
    #[serde(skip)]
    cache: FenceCache,
}

impl StepSettings for GeofenceSettings {
    fn check(&self, section: &Section) -> Result<()> {
        self.fences().check(section)?;
        self.check_alerts(section)
    }

    fn has_tracks(&self) -> bool {
        !self.alerts.is_empty()
    }

    fn raises_alerts(&self) -> bool {
        self.has_tracks()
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
        let schema = Arc::new(Schema::new(fields));
        let fences = self.cache.open(&self.fences(), context, events)?;
        let mut memory = Memory::Nothing;
        if self.has_tracks() {
            let rule = VisitRule {
                live: Arc::clone(&fences.live),
                kinds: self.alerts.clone(),
                dwell: self.dwell.map(Period::micros),
                margin: self.margin.map_or(0.0, |Margin(metres)| metres),
                enters_on_first_fix: self.enter_on_first_fix != Some(false),
            };
            let needs = Needs {
                geometry: true,
                alerts: true,
            };
            memory = Memory::Tracks(Box::new(Tracker::new(rule, context, &schema, needs)?));
        } else if context.precedes_tracks {
            memory = Memory::Fences(LoggedFences::new(name, &fences.live));
        }
        Ok(Box::new(Geofence {
            schema,
            fences,
            memory,
        }))
    }
}

impl GeofenceSettings {
    /// Refuses keys that would do nothing, since the user expects something of them.
    fn check_alerts(&self, section: &Section) -> Result<()> {
        let has_dwell_alert = self.alerts.contains(&AlertKind::Dwell);
        if has_dwell_alert && self.dwell.is_none() {
            let message =
                "say how long a visit lasts before its dwell alert, such as dwell = \"10m\"";
            return Err(section.error("alerts", message));
        }
        if !has_dwell_alert && self.dwell.is_some() {
            return Err(section.error("dwell", "add \"dwell\" to alerts, or leave this key out"));
        }
        let stated = [
            ("margin", self.margin.is_some()),
            ("enter_on_first_fix", self.enter_on_first_fix.is_some()),
        ];
        for (key, is_stated) in stated {
            if is_stated && self.alerts.is_empty() {
                let message =
                    "this key is for alerts; add alerts = [\"enter\", \"exit\"], or leave it out";
                return Err(section.error(key, message));
            }
        }
        Ok(())
    }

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
            spatial_reference: self.spatial_reference.as_deref(),
        }
    }
}
