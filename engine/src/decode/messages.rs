//! Decodes whole messages, after it has found the schema that each was written with.

use std::sync::Arc;

use geosluice_parse::{
    Decoded, Decoder, FormatType, Slab, Stream, Wrapping, WriterSchema, Writers,
};

use super::Decoding;
use super::registry::{Framing, Registry, Subjects};
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::parcel::{Manifest, Parcel, ParcelDecoder};

pub struct MessageDecoder {
    pub parser: Decoder,
    schemas: SchemaFinder,
}

struct SchemaFinder {
    /// Only the formats from a registry have one.
    registry: Option<Registry>,
    subjects: Subjects,
    kind: FormatType,
    wrapping: Wrapping,
}

impl SchemaFinder {
    fn writers(&mut self, slab: &Slab, envelopes: &Envelopes) -> Result<Writers> {
        // A record of JSON that was taken out of its message has left the framing behind.
        let is_bare_json = slab.is_unwrapped && self.kind.is_json();
        let Some(registry) = self.registry.as_mut().filter(|_| !is_bare_json) else {
            return Ok(Writers::default());
        };
        let is_wrapped = !self.wrapping.is_none() && !slab.is_unwrapped;
        let framing_of = |index| {
            let envelope = envelopes.get(index);
            let message = slab.message(index);
            let framing = if is_wrapped {
                let start = self.wrapping.start_of(message, Framing::BYTES_MAX);
                self.subjects.framing(&start, envelope, self.kind)
            } else {
                self.subjects.framing(message, envelope, self.kind)
            };
            Some((framing?, self.subjects.topic(envelope)))
        };
        registry.writers(&self.subjects, self.kind, (0..slab.len()).map(framing_of))
    }
}

impl MessageDecoder {
    /// `kind` is the format that `parser` reads.
    pub fn new(
        decoding: &Decoding,
        parser: Decoder,
        kind: FormatType,
        subjects: Subjects,
    ) -> Result<Self> {
        let registry = kind.is_from_registry().then(|| decoding.open_registry());
        let schemas = SchemaFinder {
            registry: registry.transpose()?,
            subjects,
            kind,
            wrapping: parser.wrapping(),
        };
        Ok(Self { parser, schemas })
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
        let writers = self.schemas.writers(slab, envelopes)?;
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
            None => {
                let writers = |slab: &Slab| self.schemas.writers(slab, &parcel.manifest.envelopes);
                stream.push_with(&mut self.parser, piece, writers, take)
            }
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
        let schema = WriterSchema::Avro(Arc::clone(schema));
        let writers = Writers::all_alike(Ok((schema, 0)), parcel.values.len());
        self.parser.decode_with(&mut parcel.values, &writers, take)
    }
}
