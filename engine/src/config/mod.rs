//! The feed file.

mod bound;
mod connection;
pub mod definition;
pub mod document;
pub mod foreign;
mod keys;
mod registry;
pub mod secret;
mod sink;
mod source;
mod values;

use std::path::{Path, PathBuf};

use geosluice_parse::{
    Decoder, Definition, Format, FormatType, GeometrySettings, Limits, SettingError, Settings,
};
use serde::Deserialize;

pub use self::bound::Bound;
pub use self::connection::{Auth, Connection, Properties};
pub use self::document::Document;
pub use self::registry::Registry;
pub use self::secret::Secret;
pub use self::sink::{Converter, Mode, OutputFormat, Rejects, Sink, SinkType};
pub use self::source::{Pin, Source, SourceType};
pub use self::values::{Size, Span};
use crate::error::{Error, Result};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Feed {
    pub name: String,
    pub select: Option<String>,
    pub source: Source,
    pub format: Format,
    pub key: Option<Format>,
    pub registry: Option<Registry>,
    pub definition: definition::Declared,
    pub geometry: GeometrySettings,
    pub sink: Sink,
    pub rejects: Rejects,
    pub limits: Limits,
    #[serde(skip)]
    pub document: Document,
    #[serde(skip)]
    definition_document: Option<Document>,
    #[serde(skip)]
    pub state_dir: PathBuf,
}

/// What the command line says about every feed.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Overrides {
    /// Override a key of the feed file, such as source.consumers=2
    #[arg(long, global = true, value_name = "TABLE.KEY=VALUE")]
    pub set: Vec<String>,
    /// The folder for inferred definitions and rejects [default: the feed file's]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl Feed {
    pub fn load(path: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        Self::new(
            path.map_or_else(|| Ok(Document::default()), Document::read)?,
            overrides,
        )
    }

    pub fn new(document: Document, overrides: &Overrides) -> Result<Self> {
        let mut feed = Self::without_saved_definition(document, overrides)?;
        feed.load_definition()?;
        Ok(feed)
    }

    pub fn without_saved_definition(mut document: Document, overrides: &Overrides) -> Result<Self> {
        overrides
            .set
            .iter()
            .try_for_each(|assignment| document.set(assignment))?;
        let stated = document.table.clone();
        document.read_schema_files()?;
        let mut feed: Self = document.deserialize()?;
        document.table = stated;
        if feed.is_route() {
            feed.format.kind.get_or_insert(FormatType::Binary);
        }
        feed.state_dir = overrides
            .state_dir
            .clone()
            .unwrap_or_else(|| document.resolve("."));
        feed.document = document;
        feed.settle_fields()?;
        feed.check_keys()?;
        Ok(feed)
    }

    /// The name goes into file names and the group's, so it is kept to what both allow.
    pub fn require_name(&self) -> Result<()> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
        if self.name.is_empty()
            || self.name.starts_with('.')
            || self.name.len() > 200
            || !self.name.chars().all(is_allowed)
        {
            let message = "give the feed a name of letters, digits, spaces, `-`, `_` and `.`, such as name = \"vehicles\"";
            return Err(self.document.error("name", message));
        }
        Ok(())
    }

    /// Whether it passes messages on by their topics, as Everyware's route does.
    pub fn is_route(&self) -> bool {
        let is_plain = self.source.kind == SourceType::Mqtt
            && self
                .format
                .kind
                .is_none_or(|kind| kind == FormatType::Binary)
            && self.definition.fields.len() <= 1;
        self.sink.kind == SinkType::Kafka
            && (self.sink.converter.is_some() || is_plain && self.sink.format.is_none())
    }

    pub fn is_bounded(&self) -> bool {
        self.source.end.is_some() || self.source.kind == SourceType::File
    }

    pub fn group_id(&self) -> String {
        self.source
            .group_id
            .clone()
            .unwrap_or_else(|| format!("geosluice-{}", self.name))
    }

    /// The `seek` command for this feed as a shell takes it, up to the value of `--to`.
    pub fn seek_command(&self) -> String {
        let path = self
            .document
            .path
            .as_ref()
            .map_or("FEED.toml".into(), |path| path.to_string_lossy());
        let mut words = vec![path.into_owned()];
        // Without these it would move another feed's position.
        let keys = "name source.type source.brokers source.topics source.paths source.group_id \
                sink.type sink.brokers sink.topic sink.path sink.table";
        for (key, value) in self.document.overrides() {
            if keys.split(' ').any(|placing| placing == key) {
                words.push(format!("--set={key}={value}"));
            } else if key == "sink.url" {
                // It may hold a password.
                words.push("--set=sink.url=YOUR_URL".into());
            }
        }
        if self.state_dir != self.document.resolve(".") {
            words.push(format!("--state-dir={}", self.state_dir.display()));
        }
        let words: Vec<_> = words
            .iter()
            .map(|word| crate::support::text::shell_word(word))
            .collect();
        format!("geosluice seek {} --to", words.join(" "))
    }

    /// A file of this feed's in the state folder.
    pub fn state_file(&self, suffix: &str) -> PathBuf {
        self.state_dir.join(format!("{}.{suffix}", self.name))
    }

    pub fn settings(&self) -> Settings {
        let mut geometry = self.geometry.clone();
        if self.sink.format == Some(OutputFormat::Geojson) {
            geometry.transform_to = Some("4326".into());
        }
        let unknown_fields = self.definition.unknown_fields.unwrap_or_default();
        Settings {
            format: self.format.clone(),
            definition: Definition {
                fields: self.definition.fields.clone(),
                unknown_fields,
            },
            geometry,
            limits: self.limits,
            now: jiff::Timestamp::now().as_second(),
            keeps_empty: self.is_route() || self.sink.format == Some(OutputFormat::Original),
            takes_any_record: false,
        }
    }

    pub fn decoder(&self) -> Result<Decoder> {
        Decoder::new(&self.settings()).map_err(|error| self.explain(error))
    }

    /// Points into the file that holds the faulty key.
    pub fn explain(&self, error: SettingError) -> Error {
        match (
            &self.definition_document,
            error.key.strip_prefix("definition."),
        ) {
            (Some(document), Some(key)) => document.error(key, error.message),
            _ => self.document.error(&error.key, error.message),
        }
    }
}
