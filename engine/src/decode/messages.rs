//! Decodes whole messages, after it has found the Avro schema that each was written with.

use std::sync::Arc;

use geosluice_parse::avro::Writers;
use geosluice_parse::{Decoded, Decoder, FormatType, Slab, Stream};

use super::Decoding;
use super::registry::{Registry, Subjects};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::parcel::{Manifest, Parcel, ParcelDecoder};

pub struct MessageDecoder {
    pub parser: Decoder,
    /// Only the format `avro_from_registry` has one.
    registry: Option<Registry>,
    subjects: Subjects,
}

impl MessageDecoder {
    /// `kind` is the format that `parser` reads.
    pub fn new(
        decoding: &Decoding,
        parser: Decoder,
        kind: FormatType,
        subjects: Subjects,
    ) -> Result<Self> {
        let registry = match kind {
            FormatType::AvroFromRegistry => Some(decoding.open_registry()?),
            _ => None,
        };
        Ok(Self {
            parser,
            registry,
            subjects,
        })
    }

    /// Decodes a slab that has one envelope for each message. If the registry fails, nothing is decoded.
    pub fn decode_slab(
        &mut self,
        slab: &mut Slab,
        envelopes: &Envelopes,
        take: impl FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        if self.parser.keeps_empty() {
            let is_tombstone = |&index: &usize| envelopes.get(index).is_tombstone();
            slab.set_tombstones((0..slab.len()).filter(is_tombstone));
        }
        let writers = match &mut self.registry {
            Some(registry) => {
                let indexes = 0..slab.len();
                let messages = indexes.map(|index| (slab.message(index), envelopes.get(index)));
                registry.writers(&self.subjects, messages)?
            }
            None => Writers::default(),
        };
        self.parser.decode_with(slab, &writers, take)
    }

    /// Gives `stream` the piece of a file that the parcel holds.
    pub fn decode_piece(
        &mut self,
        stream: &mut Stream,
        parcel: &Parcel,
        take: impl FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        let piece = parcel.values.message(0);
        match &parcel.file_fault {
            Some(fault) => stream.reject(&mut self.parser, piece, fault.clone(), take),
            None => stream.push(&mut self.parser, piece, take),
        }
    }
}

impl ParcelDecoder for MessageDecoder {
    fn decode(
        &mut self,
        parcel: &mut Parcel,
        take: &mut dyn FnMut(&Decoded, &Manifest) -> Result<()>,
    ) -> Result<()> {
        let manifest = &parcel.manifest;
        let take = |decoded: Decoded| take(&decoded, manifest);
        let Some(schema) = &parcel.container_schema else {
            return self.decode_slab(&mut parcel.values, &manifest.envelopes, take);
        };
        parcel.values.is_unwrapped = true;
        let writers = Writers::all_alike(Ok((Arc::clone(schema), 0)), parcel.values.len());
        self.parser.decode_with(&mut parcel.values, &writers, take)
    }
}
