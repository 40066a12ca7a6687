//! The rules for a feed whose steps remember tracks and raise alerts.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, FieldRef, SchemaRef};
use geosluice_parse::schema;
use toml::{Table, Value};

use super::step_types::{NO_ALERTS, StepPlan};
use super::{Document, Plan, SinkPlan};
use crate::encode::{Column, json};
use crate::error::{Error, Result};
use crate::runtime::alerts::AlertLayout;
use crate::runtime::sink::Stream;
use crate::runtime::state::{Keeper, Scoping, StateStore};
use crate::runtime::step::Step;
use crate::settings::{FeedContext, Section};
use crate::steps::expression::find_field;
use crate::steps::tracks::alert_schema;

/// A step's name is in the ids of its alerts, and names its state.
pub(super) fn check_names_differ(steps: &[StepPlan]) -> Result<()> {
    let mut names = Vec::new();
    for step in steps.iter().filter(|step| step.settings.has_tracks()) {
        if names.contains(&&step.name) {
            let message = format!(
                "another stateful step is named `{}`; give each step its own name",
                step.name
            );
            return Err(step.section.error("name", message));
        }
        names.push(&step.name);
    }
    Ok(())
}

/// A feed file that copies the topic with other keys, up to the value of its sink's `key`. It holds no secret.
pub(super) fn rekeying_feed(document: &Document, feed: &FeedContext) -> String {
    let mut source = Table::new();
    source.insert(
        "brokers".into(),
        feed.source.connection.brokers.clone().into(),
    );
    source.insert("topics".into(), feed.source.topics.clone().into());
    let mut file = Table::new();
    file.insert("name".into(), format!("{}-rekey", feed.name).into());
    file.insert("source".into(), source.into());
    for name in ["format", "definition"] {
        file.extend(
            document
                .get(name)
                .map(|table| (name.to_owned(), table.clone())),
        );
    }
    // A record that needs the rest of its message cannot be passed on as it is.
    let needs_message = |key| {
        document
            .get(key)
            .is_some_and(|value| *value != Value::Boolean(false))
    };
    let format = if ["format.header", "format.root", "format.skip_rows"]
        .into_iter()
        .any(needs_message)
    {
        "json"
    } else {
        "original"
    };
    let topic = feed.source.topics.first().map_or("", String::as_str);
    format!(
        "# Add this feed's login and registry, and any step that computes the track's id.\n{file}\n\
         [sink]\ntype = \"kafka\"\ntopic = \"{topic}-by-track\"\nformat = \"{format}\"\nkey = "
    )
}

fn alert_text(alerts: &RecordBatch, row: usize) -> Vec<u8> {
    let mut text = Vec::new();
    json::object(&Column::all(alerts), row, &mut text);
    text
}

impl Plan {
    pub(super) fn raises_alerts(&self) -> bool {
        self.steps.iter().any(|step| step.settings.raises_alerts())
    }

    /// Finds the keys about alerts that would do nothing.
    pub(super) fn check_alerts_are_raised(&self) -> Result<()> {
        if self.raises_alerts() {
            return Ok(());
        }
        if let Some(sink) = self
            .sinks
            .iter()
            .find(|sink| sink.label.stream == Stream::Alerts)
        {
            return Err(sink.section.error("stream", NO_ALERTS));
        }
        if !self.tracking.alert_fields.is_empty() {
            return Err(self.context().file.error("alerts.fields", NO_ALERTS));
        }
        Ok(())
    }

    /// A feed that runs must not drop its alerts.
    pub fn check_alerts_are_taken(&self) -> Result<()> {
        let is_taken = self
            .sinks
            .iter()
            .any(|sink| sink.label.stream == Stream::Alerts);
        match self.steps.iter().find(|step| step.settings.raises_alerts()) {
            Some(step) if !is_taken => Err(step.section.error(
                "",
                "no sink receives this step's alerts; add one such as [sinks.alerts] with \
                 stream = \"alerts\"",
            )),
            _ => Ok(()),
        }
    }

    /// A mistake in a sink's `where` or `select` often comes from thinking of the other stream.
    pub(super) fn with_stream_advice(&self, sink: &SinkPlan, error: Error) -> Error {
        let advice = match sink.label.stream {
            _ if !self.raises_alerts() => return error,
            Stream::Events => {
                "This sink receives events. To send it alerts, set stream = \"alerts\"."
            }
            Stream::Alerts => {
                "This sink receives alerts, which include only the event fields listed in \
                 alerts.fields."
            }
        };
        Error::Config(format!("{error}\n    {advice}"))
    }

    pub(super) fn keeper(&self, store: Option<Box<dyn StateStore>>) -> Keeper {
        let source = &self.context().source;
        let scoping = if source.is_kafka {
            Scoping::Partition
        } else if source.is_mqtt {
            Scoping::Session
        } else {
            Scoping::Feed
        };
        Keeper::new(
            store,
            scoping,
            Box::new(|| jiff::Timestamp::now().as_millisecond()),
        )
    }

    /// The columns that the alerts of all `steps` have together, if they raise any. The steps are those of `[[steps]]`.
    pub(super) fn alert_layout(&self, steps: &mut [Box<dyn Step>]) -> Result<Option<AlertLayout>> {
        let mut raising = Vec::new();
        for (step, plan) in steps.iter_mut().zip(&self.steps) {
            if let Some(schema) = step
                .stateful()
                .and_then(|step| step.alert_schema().cloned())
            {
                raising.push((schema, &plan.section));
            }
        }
        let Some((last, _)) = raising.last() else {
            return Ok(None);
        };
        let column = |name| last.field_with_name(name).expect("every alert has it");
        let bare = alert_schema(column("track_id"), Some(column("geometry")), &[]);
        let mut fields = Vec::new();
        for name in &self.tracking.alert_fields {
            let field = self.alert_field(name, &bare, &raising)?;
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        let schema = alert_schema(column("track_id"), Some(column("geometry")), &fields);
        for (own, section) in &raising {
            check_types_agree(own, &schema, section)?;
        }
        Ok(Some(AlertLayout {
            schema,
            to_text: alert_text,
        }))
    }

    /// `bare` has the columns that every alert has.
    fn alert_field(
        &self,
        name: &str,
        bare: &SchemaRef,
        raising: &[(SchemaRef, &Section)],
    ) -> Result<FieldRef> {
        let refuse = |message: String| self.context().file.error("alerts.fields", message);
        if find_field(bare.fields(), name).is_some() {
            return Err(refuse(format!(
                "alerts already have a built-in column `{name}`; copy the field to another name \
                 in a compute step, and list that name"
            )));
        }
        let find = |(own, _): &(SchemaRef, _)| {
            Some(Arc::clone(&own.fields()[find_field(own.fields(), name)?]))
        };
        raising.iter().find_map(find).ok_or_else(|| {
            refuse(format!(
                "no step that raises alerts has a field `{name}` in its input; check the \
                 spelling, or add the field before such a step"
            ))
        })
    }
}

fn check_types_agree(own: &SchemaRef, all: &SchemaRef, section: &Section) -> Result<()> {
    for field in own.fields() {
        let other: &Field = all.field_with_name(field.name()).unwrap_or(field);
        if other.data_type() != field.data_type() || schema::kind(other) != schema::kind(field) {
            let message = format!(
                "`{}` has the type {} in this step's alerts, but the type {} in another step's \
                 alerts",
                field.name(),
                schema::kind(field),
                schema::kind(other)
            );
            return Err(section.error("", message));
        }
    }
    Ok(())
}
