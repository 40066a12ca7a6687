//! The step `gap`: it raises an alert when a track falls silent, and another when it returns.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::settings::{StepContext, StepSettings};
use super::tracks::{
    Alert, AlertKind, EventColumns, Fix, Needs, Raiser, Reader, Remembered, Rule, Sighting, Stamp,
    Tracker, Writer,
};
use crate::error::Result;
use crate::runtime::events::Events;
use crate::runtime::state::Stateful;
use crate::runtime::step::{Applied, Step};
use crate::settings::{Period, Section};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GapSettings {
    after: Option<Period>,
}

impl GapSettings {
    fn after(&self, section: &Section) -> Result<Period> {
        let message =
            "set how long a track must be silent before a gap starts, such as after = \"10m\"";
        let after = self.after.filter(|after| after.millis() > 0);
        after.ok_or_else(|| section.error("after", message))
    }
}

impl StepSettings for GapSettings {
    fn check(&self, section: &Section) -> Result<()> {
        self.after(section).map(drop)
    }

    fn has_tracks(&self) -> bool {
        true
    }

    fn raises_alerts(&self) -> bool {
        true
    }

    fn build(&self, context: &StepContext, schema: &SchemaRef) -> Result<Box<dyn Step>> {
        let after = self.after(context.section)?;
        if after.0 >= context.tracking.forget.0 {
            let message = "a track would be forgotten before its gap starts; make tracks.forget longer than this";
            return Err(context.section.error("after", message));
        }
        let needs = Needs {
            geometry: false,
            alerts: true,
        };
        Ok(Box::new(Gap {
            schema: Arc::clone(schema),
            tracker: Tracker::new(GapRule { after }, context, schema, needs)?,
        }))
    }
}

#[derive(Clone, Default)]
struct Presence {
    last: Sighting,
    /// Whether its `gap_start` has been raised.
    is_in_gap: bool,
}

impl Remembered for Presence {
    fn write(&self, out: &mut Writer) {
        self.last.write(out);
        out.flag(self.is_in_gap);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        Some(Self {
            last: Sighting::read(input)?,
            is_in_gap: input.flag()?,
        })
    }

    fn drop_fields(&mut self) {
        self.last.drop_fields();
    }
}

struct GapRule {
    after: Period,
}

impl Rule for GapRule {
    type State = Presence;

    const TYPE: &str = "gap";

    #[inline]
    fn timeout(&self, presence: &Presence) -> Option<i64> {
        Some(self.after.millis()).filter(|_| !presence.is_in_gap)
    }

    fn time_out(&self, presence: &mut Presence, last: Stamp, alerts: &mut Raiser) {
        presence.is_in_gap = true;
        alerts.raise(Alert {
            kind: AlertKind::GapStart,
            stamp: Stamp {
                time: last.time + self.after.micros(),
                ..last
            },
            fence: None,
            since: None,
            sighting: &presence.last,
        });
    }
}

impl GapRule {
    #[inline]
    fn take(&self, fix: Fix, columns: &EventColumns, presence: &mut Presence, alerts: &mut Raiser) {
        if let Some(previous) = fix.previous {
            if !presence.is_in_gap && fix.stamp.time - previous.time > self.after.micros() {
                self.time_out(presence, previous, alerts);
            }
            if presence.is_in_gap {
                alerts.raise(Alert {
                    kind: AlertKind::GapEnd,
                    stamp: fix.stamp,
                    fence: None,
                    since: Some(previous.time),
                    sighting: &columns.sighting(fix.row),
                });
            }
        }
        presence.is_in_gap = false;
        columns.update(&mut presence.last, fix.row);
    }
}

struct Gap {
    schema: SchemaRef,
    tracker: Tracker<GapRule>,
}

impl Step for Gap {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn apply(&mut self, events: &mut Events) -> Result<Applied> {
        let columns = self.tracker.columns(events.columns());
        let take = |rule: &GapRule, fix: Fix, presence: &mut Presence, alerts: &mut Raiser| {
            rule.take(fix, &columns, presence, alerts);
        };
        self.tracker
            .for_each_fix(events, &columns, |_| true, take)?;
        Ok(Applied::Done)
    }

    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        Some(&mut self.tracker)
    }
}
