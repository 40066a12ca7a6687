//! Sets up the parser for a feed, and gives it what it cannot fetch itself: the schemas of a Schema Registry.

pub mod inference;
mod messages;
mod proto_file;
pub mod registry;

use geosluice_parse::{Decoder, Format, SettingError, Settings};

pub use self::messages::MessageDecoder;
pub use self::proto_file::read_proto_file;
use self::registry::{Registry, Subjects};
use crate::error::{Error, Result};
use crate::settings::{FeedContext, RegistrySettings, Section};

/// How a feed's bytes become events.
#[derive(Clone)]
pub struct Decoding {
    pub context: FeedContext,
    /// The definition in these has no fields until it has been inferred.
    pub settings: Settings,
    /// The format of the messages' keys, if the feed states one.
    pub key_format: Option<Format>,
    pub registry: RegistrySettings,
    /// The file that the definition came from, if not the feed file.
    pub definition_file: Option<Section>,
    /// The table whose `transform_to` the decoder carries out: `geometry`, or that of a sink.
    pub transform_section: Section,
}

impl Decoding {
    pub fn has_definition(&self) -> bool {
        !self.settings.definition.fields.is_empty()
    }

    pub fn format(&self) -> &Format {
        &self.settings.format
    }

    pub fn decoder(&self) -> Result<Decoder> {
        Decoder::new(&self.settings).map_err(|error| self.explain(error))
    }

    /// A decoder for the values of messages.
    pub fn message_decoder(&self) -> Result<MessageDecoder> {
        let kind = self.format().kind();
        MessageDecoder::new(self, self.decoder()?, kind, Subjects::of_values(self))
    }

    /// The source's Schema Registry.
    pub fn open_registry(&self) -> Result<Registry> {
        let section = self.context.file.table("registry");
        Registry::new(&section, &self.registry, &self.context.source.connection)
    }

    /// Whether the feed names a registry.
    pub fn has_registry(&self) -> Result<bool> {
        match self.open_registry() {
            Ok(_) => Ok(true),
            Err(_) if self.registry.url.is_empty() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Turns the parser's error into one that points into the file which holds the faulty key.
    pub fn explain(&self, error: SettingError) -> Error {
        if let Some(file) = &self.definition_file
            && let Some(key) = error.key.strip_prefix("definition.")
        {
            return file.error(key, error.message);
        }
        if error.key == "geometry.transform_to" {
            return self.transform_section.error("transform_to", error.message);
        }
        self.context.file.error(&error.key, error.message)
    }
}
