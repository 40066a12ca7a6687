//! A decoder, with the registry that its messages may need.

use geosluice_parse::{Decoded, Decoder, FormatType, Slab};

use crate::config::Feed;
use crate::envelope::Envelopes;
use crate::error::Result;
use crate::registry::{Registry, Subjects};

pub struct Reading {
    pub decoder: Decoder,
    registry: Option<(Registry, Subjects)>,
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
        })
    }

    /// If the registry fails, nothing is decoded.
    pub fn decode(
        &mut self,
        slab: &mut Slab,
        envelopes: &Envelopes,
        emit: impl FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        let messages = (0..slab.len()).map(|index| (slab.message(index), envelopes.get(index)));
        let writers = self
            .registry
            .as_mut()
            .map(|(registry, subjects)| registry.writers(subjects, messages))
            .transpose()?;
        self.decoder
            .decode_with(slab, &writers.unwrap_or_default(), emit)
    }
}
