//! Reads a feed file into a plan, and finds every fault that needs no server and no definition.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::{Definition, Format, FormatType, Settings};

use super::definition::DefinitionOrigin;
use super::tables::{FeedFile, SourceKeys, keys_of};
use super::{Document, Plan, RejectsPlan, connectors, sinks, step_types, tracks};
use crate::decode::Decoding;
use crate::error::Result;
use crate::observe::metrics::Tables;
use crate::settings::{FeedContext, Section};
use crate::steps::select;
use crate::steps::tracking::Tracking;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub fn compile(document: Arc<Document>, state_dir: Option<PathBuf>) -> Result<Plan> {
    let root = Section::whole(document.clone());
    let mut file: FeedFile = document.deserialize("", document.with_schema_files()?)?;

    let has_source_table = file.source.is_some();
    let source_table = file.source.take().unwrap_or_default();
    let source_keys: SourceKeys = document.deserialize("source", source_table.clone())?;
    let (_, source) = connectors::sources().read(
        &document,
        "source",
        &source_table,
        source_keys.kind.as_deref(),
        keys_of::<SourceKeys>(),
    )?;
    let state_dir = state_dir.unwrap_or_else(|| root.resolve("."));
    let steps = step_types::read_all(&document, &root, &file.steps)?;
    tracks::check_names_differ(&steps)?;
    let context = FeedContext {
        name: file.name.clone(),
        arguments: command_arguments(&document, &state_dir),
        state_dir,
        drain_timeout: source_keys
            .drain_timeout
            .map_or(DRAIN_TIMEOUT, |span| span.0),
        source: source.facts(&root.table("source")),
        file: root.clone(),
        has_tracks: steps.iter().any(|step| step.settings.has_tracks()),
    };

    select::check(&root, file.select.as_deref())?;
    let sinks = sinks::read_all(&document, &context, &file)?;
    if file.format.kind.is_none() && sinks::are_all_routes(&sinks)? {
        file.format.kind = Some(FormatType::Binary);
    }
    check_format_keys(&document, &file.format)?;

    let rekeying_feed = tracks::rekeying_feed(&document, &context);
    let mut plan = Plan {
        source,
        transform_to: file.geometry.transform_to.clone(),
        steps,
        tables: Tables::default(),
        tracking: Tracking::new(&root, file.tracks, file.alerts, rekeying_feed)?,
        select: file.select,
        sinks,
        stops_at_reject: file.rejects.stop,
        rejects: RejectsPlan::new(file.rejects, &context)?,
        definition: DefinitionOrigin {
            file: file.definition.file.map(|path| root.resolve(path)),
            unknown_fields: file.definition.unknown_fields,
        },
        has_source_table,
        watched: document.watched.clone(),
        lane_memory: usize::MAX,
        decoding: Decoding {
            settings: Settings {
                format: file.format,
                definition: Definition {
                    fields: file.definition.fields,
                    unknown_fields: file.definition.unknown_fields.unwrap_or_default(),
                },
                geometry: file.geometry,
                limits: file.limits,
                now: jiff::Timestamp::now().as_second(),
                ..Settings::default()
            },
            key_format: file.key,
            registry: file.registry,
            definition_file: None,
            transform_section: root.table("geometry"),
            context,
        },
    };
    plan.check_alerts_are_raised()?;
    plan.fit_decoder_to_sinks();
    plan.take_built_in_fields()?;
    Ok(plan)
}

/// Refuses keys that would do nothing for this format, since the user expects something of them.
fn check_format_keys(document: &Document, format: &Format) -> Result<()> {
    let kind = format.kind();
    let is_delimited = kind == FormatType::Delimited;
    let has_root = kind.is_json() || kind == FormatType::Xml || kind.has_own_schema_language();
    let rules = [
        ("root", has_root, "JSON, XML, Avro and Protobuf"),
        (
            "flatten",
            has_root || kind.is_typed(),
            "JSON, XML, Avro, Protobuf and Kura",
        ),
        (
            "inherit",
            has_root && !kind.is_avro(),
            "JSON, XML and Protobuf",
        ),
        ("keep", !kind.is_typed(), "text formats and binary"),
        ("escape", is_delimited, "delimited text"),
        ("comment", is_delimited, "delimited text"),
        ("skip_after_header", is_delimited, "delimited text"),
        ("message", kind.is_protobuf(), "Protobuf"),
        (
            "subject",
            kind.is_from_registry(),
            "formats that use a schema registry",
        ),
    ];
    for (name, applies, owner) in rules {
        let key = format!("format.{name}");
        if !applies && document.get(&key).is_some() {
            let message = format!("this key is for {owner}; set format.type, or leave it out");
            return Err(document.error(&key, message));
        }
    }
    Ok(())
}

/// The arguments that name this very feed, for the commands that errors suggest.
fn command_arguments(document: &Document, state_dir: &Path) -> Vec<String> {
    let mut arguments = vec![match &document.path {
        Some(path) => path.to_string_lossy().into_owned(),
        None => "FEED.toml".into(),
    }];
    for (key, value) in document.overrides() {
        let parts: Vec<_> = key.split('.').collect();
        match parts[..] {
            // Without these, the command would move another feed's position.
            ["name"]
            | [
                "source",
                "type" | "brokers" | "topics" | "paths" | "group_id",
            ]
            | ["sink", "type" | "brokers" | "topic" | "path" | "table"]
            | ["sinks", _, "type" | "brokers" | "topic" | "path" | "table"] => {
                arguments.push(format!("--set={key}={value}"));
            }
            // It may hold a password.
            ["sink", "url"] | ["sinks", _, "url"] => {
                arguments.push(format!("--set={key}=YOUR_URL"))
            }
            _ => {}
        }
    }
    if *state_dir != document.resolve(".") {
        arguments.push(format!("--state-dir={}", state_dir.display()));
    }
    arguments
}
