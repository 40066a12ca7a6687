//! A decoder, with the registry that its messages may need.

use std::sync::Arc;

use geosluice_parse::avro::{Schema, Writers};
use geosluice_parse::{Decoded, Decoder, FormatType, Slab};

use crate::config::Feed;
use crate::decode::registry::{Registry, Subjects};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;

pub struct Reading {
    pub decoder: Decoder,
    registry: Option<(Registry, Subjects)>,
    /// The schema of the Avro container that the messages are from.
    container: Option<Arc<Schema>>,
}

impl Reading {
    pub fn of_values(feed: &Feed) -> Result<Self> {
        Self::new(
            feed,
            feed.decoder()?,
            feed.format.kind(),
            Subjects::of_values(feed),
        )
    }

    pub fn new(
        feed: &Feed,
        decoder: Decoder,
        kind: FormatType,
        subjects: Subjects,
    ) -> Result<Self> {
        let registry = (kind == FormatType::AvroFromRegistry)
            .then(|| Registry::for_source(feed))
            .transpose()?;
        Ok(Self {
            decoder,
            registry: registry.map(|registry| (registry, subjects)),
            container: None,
        })
    }

    /// Has the next messages read as the records of a container with this schema, or else as the feed says.
    pub fn set_container(&mut self, schema: Option<&Arc<Schema>>) {
        self.container = schema.cloned();
    }

    /// If the registry fails, nothing is decoded.
    pub fn decode(
        &mut self,
        slab: &mut Slab,
        envelopes: &Envelopes,
        emit: impl FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        let writers = self.writers(slab, envelopes)?;
        self.decoder.decode_with(slab, &writers, emit)
    }

    /// Each message's own schema, if it has one. Only with that is a message of no bytes a record, and not a blank.
    fn writers(&mut self, slab: &Slab, envelopes: &Envelopes) -> Result<Writers> {
        if let Some(schema) = &self.container {
            return Ok(Writers::all_alike(Ok((Arc::clone(schema), 0)), slab.len()));
        }
        let Some((registry, subjects)) = &mut self.registry else {
            return Ok(Writers::default());
        };
        let messages = (0..slab.len()).map(|index| (slab.message(index), envelopes.get(index)));
        registry.writers(subjects, messages)
    }
}
