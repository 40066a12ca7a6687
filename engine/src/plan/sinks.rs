//! Reads `[sink]` or the tables `[sinks.NAME]`, and gives each sink its name and its id.

use std::sync::Arc;

use geosluice_parse::FormatType;
use toml::Table;

use super::step_types::NO_ALERTS;
use super::tables::{FeedFile, SinkKeys, keys_of};
use super::{Document, Plan, connectors};
use crate::connectors::null::NullSink;
use crate::connectors::sink::{SinkConnector, SinkContext, SinkInspection};
use crate::connectors::stdout::StdoutSettings;
use crate::error::{Error, Result};
use crate::runtime::position::SinkId;
use crate::runtime::sink::{SINKS_MAX, SinkIndex, SinkLabel, Stream};
use crate::settings::{Connection, FeedContext, OutputFormat, Section};
use crate::steps::{filter, select};

const NAME_CHARS_MAX: usize = 64;

#[derive(Clone)]
pub struct SinkPlan {
    pub label: SinkLabel,
    pub connector: Arc<dyn SinkConnector>,
    /// Its table in the feed file.
    pub(super) section: Section,
    pub(super) keys: SinkKeys,
    /// See [`SinkConnector::is_route`].
    is_route: bool,
}

impl SinkPlan {
    pub(super) fn kafka_connection(&self) -> Option<Connection> {
        self.connector.kafka_connection(&self.section)
    }

    /// Whether it passes messages on as they are, even empty ones.
    pub(super) fn keeps_empty(&self) -> bool {
        self.is_route || self.keys.format == Some(OutputFormat::Original)
    }
}

pub(super) fn read_all(
    document: &Document,
    context: &FeedContext,
    file: &FeedFile,
) -> Result<Vec<SinkPlan>> {
    let root = &context.file;
    let mut tables = Vec::new();
    match (&file.sink, &file.sinks) {
        (Some(_), Some(_)) => {
            let message = "use either [sink] or [sinks.NAME], not both; a sink keeps its stored \
                           position when you move it from one to the other";
            return Err(root.error("sink", message));
        }
        (Some(table), None) => {
            // Apart from a client's properties, no table within a sink has a `type`.
            let is_sink = |(key, value): &(&String, &toml::Value)| {
                *key != "properties" && value.get("type").is_some()
            };
            if let Some((name, _)) = table.iter().find(is_sink) {
                let message = format!("to configure several sinks, write [sinks.{name}]");
                return Err(root.table("sink").error(name, message));
            }
            tables.push((None, table.clone()));
        }
        (None, None) => tables.push((None, Table::new())),
        (None, Some(named)) => {
            if !(1..=SINKS_MAX).contains(&named.len()) {
                let message = format!(
                    "expected 1 to {SINKS_MAX} sinks, each in a table such as [sinks.archive]"
                );
                return Err(root.error("sinks", message));
            }
            for (name, value) in named {
                tables.push((Some(name.as_str()), named_table(root, name, value)?));
            }
        }
    }

    // An MQTT feed that says nothing of its messages passes them on.
    let routes_by_default = context.source.is_mqtt
        && matches!(file.format.kind, None | Some(FormatType::Binary))
        && file.definition.fields.len() <= 1;
    let is_only = tables.len() == 1;
    let mut sinks = Vec::new();
    for (name, table) in tables {
        let mut sink = read_one(document, context, name, &table)?;
        sink.label.is_only = is_only;
        let takes_alerts = sink.label.stream == Stream::Alerts;
        let is_default = routes_by_default && sink.keys.format.is_none() && !takes_alerts;
        sink.is_route = sink.connector.is_route(is_default);
        if takes_alerts && sink.keeps_empty() {
            let message =
                "an alert has no original message to forward; choose a format such as json";
            return Err(sink.section.error("stream", message));
        }
        sinks.push(sink);
    }
    tell_twins_apart(&mut sinks)?;
    Ok(sinks)
}

fn named_table(root: &Section, name: &str, value: &toml::Value) -> Result<Table> {
    let section = root.table("sinks");
    let Some(table) = value.as_table() else {
        return Err(section.error(
            name,
            "put the keys of each sink in a table of its own, such as [sinks.archive]",
        ));
    };
    // The name goes into metric labels, rejects and advised commands.
    let is_allowed = |c: char| c.is_alphanumeric() || "-_".contains(c);
    if !(1..=NAME_CHARS_MAX).contains(&name.chars().count()) || !name.chars().all(is_allowed) {
        let message =
            format!("give the sink a name of up to {NAME_CHARS_MAX} letters, digits, `-` and `_`");
        return Err(section.error(name, message));
    }
    Ok(table.clone())
}

/// `name` is `None` for `[sink]`.
fn read_one(
    document: &Document,
    context: &FeedContext,
    name: Option<&str>,
    table: &Table,
) -> Result<SinkPlan> {
    let section = match name {
        Some(name) => context.file.table("sinks").table(name),
        None => context.file.table("sink"),
    };
    let place = section.key("");
    let keys: SinkKeys = document.deserialize(&place, table.clone())?;
    let (type_name, mut connector) = connectors::sinks().read(
        document,
        &place,
        table,
        keys.kind.as_deref(),
        keys_of::<SinkKeys>(),
    )?;
    filter::check(&section, keys.condition.as_deref())?;
    select::check(&section, keys.select.as_deref())?;
    if type_name == "stdout" {
        connector = printer(keys.format);
    }
    if context.source.is_mqtt && keys.commit_interval.is_some() {
        let message =
            "this key is for the kafka and file sources; set source.type, or leave it out";
        return Err(section.error("commit_interval", message));
    }
    if keys.format == Some(OutputFormat::Geojson) && keys.transform_to.is_some() {
        return Err(section.error(
            "transform_to",
            "GeoJSON is always in WGS 84; remove this key, or use the format json",
        ));
    }
    Ok(SinkPlan {
        label: SinkLabel {
            name: name.unwrap_or(type_name).to_owned(),
            id: SinkId::of(&format!("{type_name} {}", connector.target())),
            is_named: name.is_some(),
            is_only: true,
            stream: keys.stream,
        },
        connector,
        section,
        keys,
        is_route: false,
    })
}

/// Standard output, or nothing for the format `null`.
fn printer(format: Option<OutputFormat>) -> Arc<dyn SinkConnector> {
    match format {
        Some(OutputFormat::Null) => Arc::new(NullSink::default()),
        _ => Arc::new(StdoutSettings::default()),
    }
}

/// Gives each of the sinks that share a type and a target, such as two `null` sinks, an id from its name.
///
/// No sink may ever take over the id of another, since it would skip the records that the other has had.
fn tell_twins_apart(sinks: &mut [SinkPlan]) -> Result<()> {
    let plain_ids: Vec<_> = sinks.iter().map(|sink| sink.label.id.clone()).collect();
    for (sink, plain_id) in sinks.iter_mut().zip(&plain_ids) {
        if plain_ids.iter().filter(|id| *id == plain_id).count() == 1 {
            continue;
        }
        // A Kafka sink's position is found by its id alone, so that must not depend on a name.
        if sink.kafka_connection().is_some() {
            let message = "another sink has the same `brokers`, and either has the same `topic` \
                           or also uses `topic_rules`; merge the two sinks, or set the brokers \
                           of each";
            return Err(sink.section.error("", message));
        }
        sink.label.id = SinkId::of(&format!("{plain_id} {}", sink.label.name));
    }
    Ok(())
}

/// Whether all sinks pass whole messages on, so that the feed needs no format. It fails if only some do, since the
/// user must then choose the format.
pub(super) fn are_all_routes(sinks: &[SinkPlan]) -> Result<bool> {
    let Some(route) = sinks.iter().find(|sink| sink.is_route) else {
        return Ok(false);
    };
    if sinks.iter().all(|sink| sink.is_route) {
        return Ok(true);
    }
    Err(route.section.error(
        "",
        "this sink forwards whole messages, but another sink receives decoded events; set \
         format.type to say how messages are read, such as \"binary\" for whole messages",
    ))
}

impl Plan {
    /// Replaces the sinks with standard output, as `parse` needs.
    ///
    /// The rows take the steps of the sink `like`, or of the only sink if that takes this `stream`. With neither, they
    /// take the feed's alone.
    pub fn print_only(
        &mut self,
        format: OutputFormat,
        like: Option<SinkIndex>,
        stream: Stream,
    ) -> Result<()> {
        if stream == Stream::Alerts && !self.raises_alerts() {
            return Err(Error::Config(format!("--stream: {NO_ALERTS}")));
        }
        if stream == Stream::Alerts && format == OutputFormat::Original {
            return Err(Error::Config("--to: an alert has no original bytes".into()));
        }
        let is_model = |sink: &&SinkPlan| sink.label.is_only && sink.label.stream == stream;
        let model = match like {
            Some(sink) => Some(&self.sinks[sink]),
            None => self.sinks.first().filter(is_model),
        };
        let mut section = self.context().file.table("sink");
        let mut keys = SinkKeys::default();
        if let Some(model) = model {
            section = model.section.clone();
            keys = model.keys.clone();
        }
        keys.format = Some(format);
        self.sinks = vec![SinkPlan {
            label: SinkLabel {
                name: "stdout".into(),
                id: SinkId::of("stdout "),
                is_named: false,
                is_only: true,
                stream,
            },
            connector: printer(keys.format),
            section,
            keys,
            is_route: false,
        }];
        self.fit_decoder_to_sinks();
        Ok(())
    }

    /// The plan with nothing but its decoder, whose events go to one sink as they are.
    pub fn bare(&self) -> Self {
        let mut plan = self.clone();
        plan.steps.clear();
        plan.select = None;
        plan.sinks.clear();
        plan.decoding.context.has_tracks = false;
        plan.transform_to = None;
        plan.print_only(OutputFormat::default(), None, Stream::Events)
            .expect("events can always be printed");
        plan
    }

    /// For `status`: reads what a sink holds beside its rows, and changes nothing.
    pub fn inspect_sink(&self, sink: SinkIndex) -> Result<SinkInspection> {
        let sink = &self.sinks[sink];
        sink.connector.inspect(&self.sink_context(sink))
    }

    pub(super) fn sink_context<'a>(&'a self, sink: &'a SinkPlan) -> SinkContext<'a> {
        SinkContext {
            feed: self.context(),
            decoding: &self.decoding,
            label: &sink.label,
            section: sink.section.clone(),
            transform_section: self.transform_of(sink).section,
            format: sink.keys.format,
            guard_formulas: sink.keys.guard_formulas,
            is_route: sink.is_route,
            memory: self.lane_memory / self.sinks.len(),
        }
    }
}
