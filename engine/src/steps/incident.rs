//! The step `incident`: it raises an alert once a condition has held for a while, and another when that is over.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};
use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::evaluator::Evaluator;
use super::expression::{self, Expression};
use super::settings::{StepContext, StepSettings};
use super::tracks::{
    Alert, AlertKind, Fix, Needs, Raiser, Reader, Remembered, Rule, Sighting, Stamp, Tracker,
    Writer,
};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Events;
use crate::runtime::state::Stateful;
use crate::runtime::step::{Applied, Step};
use crate::settings::{Period, Section};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct IncidentSettings {
    open: String,
    close: Option<String>,
    hold: Option<Period>,
}

impl StepSettings for IncidentSettings {
    fn check(&self, section: &Section) -> Result<()> {
        if self.open.trim().is_empty() {
            let message = "say what starts an incident, such as open = \"speed > 30\"";
            return Err(section.error("open", message));
        }
        expression::check_syntax(&self.open).map_err(|why| section.error("open", why))?;
        let checked = self
            .close
            .as_deref()
            .map_or(Ok(()), expression::check_syntax);
        checked.map_err(|why| section.error("close", why))
    }

    fn has_tracks(&self) -> bool {
        true
    }

    fn raises_alerts(&self) -> bool {
        true
    }

    fn build(&self, context: &StepContext, schema: &SchemaRef) -> Result<Box<dyn Step>> {
        let evaluator = Evaluator::new(context, schema)?;
        let compile = |key: &str, text: &str| {
            let compiled = evaluator.compiler.truth(text, context.name);
            compiled.map_err(|why| context.section.error(key, why))
        };
        let rule = IncidentRule {
            hold: self.hold.map_or(0, Period::micros),
        };
        let needs = Needs {
            geometry: false,
            alerts: true,
        };
        Ok(Box::new(IncidentStep {
            schema: Arc::clone(schema),
            open: compile("open", &self.open)?,
            close: self
                .close
                .as_ref()
                .map(|text| compile("close", text))
                .transpose()?,
            tracker: Tracker::new(rule, context, schema, needs)?,
            evaluator,
        }))
    }
}

/// Most tracks have none, so they take only a pointer's room.
#[derive(Clone, Default)]
struct MaybeIncident(Option<Box<Incident>>);

#[derive(Clone)]
struct Incident {
    /// Whether its `incident_start` has been raised. Until then, `open` has not held long enough.
    has_started: bool,
    /// When it started, or else since when `open` has held.
    since: i64,
    last: Sighting,
}

impl Remembered for MaybeIncident {
    fn write(&self, out: &mut Writer) {
        out.flag(self.0.is_some());
        if let Some(incident) = &self.0 {
            out.flag(incident.has_started);
            out.integer(incident.since);
            incident.last.write(out);
        }
    }

    fn read(input: &mut Reader) -> Option<Self> {
        if !input.flag()? {
            return Some(Self(None));
        }
        Some(Self(Some(Box::new(Incident {
            has_started: input.flag()?,
            since: input.integer()?,
            last: Sighting::read(input)?,
        }))))
    }

    fn drop_fields(&mut self) {
        if let Some(incident) = &mut self.0 {
            incident.last.drop_fields();
        }
    }
}

impl Incident {
    fn raise(&self, kind: AlertKind, stamp: Stamp, alerts: &mut Raiser) {
        alerts.raise(Alert {
            kind,
            stamp,
            fence: None,
            since: Some(self.since).filter(|_| kind == AlertKind::IncidentEnd),
            sighting: &self.last,
        });
    }
}

/// What the conditions say of one event. `None` is null.
#[derive(Clone, Copy)]
struct Verdict {
    open: Option<bool>,
    close: Option<bool>,
}

struct IncidentRule {
    /// In microseconds.
    hold: i64,
}

impl Rule for IncidentRule {
    type State = MaybeIncident;

    const TYPE: &str = "incident";

    fn end(&self, state: &MaybeIncident, last: Stamp, alerts: &mut Raiser) {
        if let Some(incident) = state.0.as_ref().filter(|incident| incident.has_started) {
            incident.raise(AlertKind::IncidentEnd, last, alerts);
        }
    }
}

impl IncidentRule {
    #[inline]
    fn take(
        &self,
        stamp: Stamp,
        verdict: Verdict,
        sighting: impl FnOnce() -> Sighting,
        state: &mut MaybeIncident,
        alerts: &mut Raiser,
    ) {
        if let Some(incident) = state.0.as_mut().filter(|incident| incident.has_started) {
            incident.last = sighting();
            if verdict.close == Some(true) {
                self.end(&std::mem::take(state), stamp, alerts);
            }
            return;
        }
        match verdict.open {
            None => {}
            Some(false) => state.0 = None,
            Some(true) => {
                let incident = state.0.get_or_insert_with(|| {
                    Box::new(Incident {
                        has_started: false,
                        since: stamp.time,
                        last: Sighting::Nothing,
                    })
                });
                if stamp.time - incident.since >= self.hold {
                    incident.has_started = true;
                    incident.since = stamp.time;
                    incident.last = sighting();
                    incident.raise(AlertKind::IncidentStart, stamp, alerts);
                }
            }
        }
    }
}

struct IncidentStep {
    schema: SchemaRef,
    evaluator: Evaluator,
    open: Expression,
    close: Option<Expression>,
    tracker: Tracker<IncidentRule>,
}

fn truth(column: &BooleanArray, row: usize) -> Option<bool> {
    Some(column.value(row)).filter(|_| column.is_valid(row))
}

impl Step for IncidentStep {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.evaluator.begin_parcel(envelopes)
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let evaluated = self.evaluator.evaluate(events, |evaluation| {
            let open = self.open.evaluate(evaluation)?;
            let close = self.close.as_mut().map(|close| close.evaluate(evaluation));
            Ok((open, close.transpose()?))
        });
        let Ok(((open, close), refusals)) = evaluated else {
            return Ok(Applied::TooLarge);
        };
        let open = open.as_boolean();
        let close = close.as_ref().map(AsArray::as_boolean);
        let mut is_sound = vec![true; events.len()];
        for (row, _) in &refusals {
            is_sound[*row] = false;
        }

        let columns = self.tracker.columns(events.columns());
        let take =
            |rule: &IncidentRule, fix: Fix, state: &mut MaybeIncident, alerts: &mut Raiser| {
                let open = truth(open, fix.row);
                let close = match close {
                    Some(close) => truth(close, fix.row),
                    None => open.map(|is_open| !is_open),
                };
                let sighting = || columns.sighting(fix.row);
                rule.take(fix.stamp, Verdict { open, close }, sighting, state, alerts);
            };
        self.tracker
            .for_each_fix(events, &columns, |row| is_sound[row], take)?;
        events.refuse(refusals);
        Ok(Applied::Done)
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        Some(&mut self.tracker)
    }
}
