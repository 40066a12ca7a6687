//! Infers a definition, the names and types of the events' fields, from a sample of a source or from the schemas that
//! the sample names in a registry.

use std::collections::HashSet;

use geosluice_parse::infer::{self, Inferred, Sample, SampledMessage};
use geosluice_parse::{Field, Wrapping, WriterSchema};

use super::Decoding;
use super::registry::{Framing, SchemaId, Subjects};
use crate::error::Result;
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::support::retry::retry_briefly;

impl Decoding {
    /// A parcel's messages as a sample. The first message of each partition leads, since it may be a header.
    pub fn sample_of(&self, parcel: &Parcel) -> Sample {
        let envelopes = &parcel.manifest.envelopes;
        let mut sample = Sample {
            is_stream: true,
            ..Sample::default()
        };
        let subjects = Subjects::of_values(self);
        let mut partitions = HashSet::new();
        for (index, envelope) in envelopes.iter().enumerate() {
            sample.messages.push(SampledMessage {
                bytes: parcel.values.message(index).to_vec(),
                is_first: partitions.insert((envelope.topic(), envelope.partition())),
                is_truncated: false,
                schema_header: subjects.header(envelope).map(<[u8]>::to_vec),
                subject: subjects.of(subjects.topic(envelope)),
            });
        }
        sample.messages.sort_by_key(|message| !message.is_first);
        sample
    }

    /// Returns `None` if the sample holds no record. It warns of what was ambiguous.
    pub fn infer(&self, sample: &Sample) -> Result<Option<Inferred>> {
        let inferred = self.infer_quietly(sample)?;
        if let Some(inferred) = &inferred {
            for note in &inferred.notes {
                log::warn(note);
            }
        }
        Ok(inferred)
    }

    pub fn infer_quietly(&self, sample: &Sample) -> Result<Option<Inferred>> {
        let inferred = if self.format().kind().is_from_registry() {
            // Of a registry's messages only the schemas count.
            let schemas_alone = Sample {
                schemas: self.schemas_of(sample)?,
                ..Sample::default()
            };
            infer::infer(&self.settings, &schemas_alone)
        } else {
            infer::infer(&self.settings, sample)
        };
        inferred.map_err(|error| self.explain(error))
    }

    /// Finds the faults in the settings of a feed that has no definition yet.
    pub fn check_inference(&self) -> Result<()> {
        self.infer(&Sample::default())?;
        Ok(())
    }

    /// The fields of `format.subject`, if the feed names one.
    pub fn fields_of_subject(&self) -> Result<Option<Vec<Field>>> {
        let Some(subject) = &self.format().subject else {
            return Ok(None);
        };
        let registry = self.open_registry()?;
        let section = self.context.file.table("format");
        retry_briefly(|| registry.fields(&section, subject, self.format())).map(Some)
    }

    /// The framing of each sampled message that has one, with the subject in whose context it counts.
    pub fn framings(&self, sample: &Sample) -> Vec<(Framing, Option<String>)> {
        let subjects = Subjects::of_values(self);
        let wrapping = Wrapping::new(&self.settings);
        let mut framings = Vec::new();
        for message in &sample.messages {
            let start = wrapping.start_of(&message.bytes, Framing::BYTES_MAX);
            let bytes = message.schema_header.as_ref().unwrap_or(&start);
            if let Some(framing) = Framing::read(bytes, self.format().kind()) {
                let subject = message
                    .subject
                    .clone()
                    .or_else(|| subjects.of(subjects.first_topic()));
                framings.push((framing, subject));
            }
        }
        framings
    }

    /// The schemas that the sample's messages name, oldest first.
    pub fn schemas_of(&self, sample: &Sample) -> Result<Vec<WriterSchema>> {
        let format = self.format();
        let mut registry = self.open_registry()?;
        let mut framings = self.framings(sample);
        // A number tells a schema's age. For a GUID, only its place in the topic does.
        framings.sort_by_key(|(framing, _)| match framing.id {
            SchemaId::Number(number) => number,
            SchemaId::Guid(_) => u32::MAX,
        });
        let mut seen = HashSet::new();
        let mut schemas = Vec::new();
        let mut last_fault = String::new();
        for (framing, subject) in &framings {
            if !seen.insert((framing, subject)) {
                continue;
            }
            match retry_briefly(|| registry.schema(framing, subject.clone(), format.kind()))? {
                Ok(schema) => schemas.push(schema),
                Err(fault) => last_fault = format!(" ({})", fault.reason),
            }
        }
        let has_bytes = |message: &SampledMessage| !message.bytes.is_empty();
        if schemas.is_empty() && sample.messages.iter().any(has_bytes) {
            let message = format!(
                "no sampled message refers to a schema in the registry{last_fault}; set \
                 format.subject, or check this key"
            );
            return Err(self.context.file.error("format.type", message));
        }
        if let Some(name) = &format.message
            && !schemas.is_empty()
        {
            schemas.retain(|schema| matches!(schema, WriterSchema::Protobuf(written) if written.is_named(name)));
            if schemas.is_empty() {
                let message = "no sampled message has this message type; check the name, or set \
                               format.subject";
                return Err(self.context.file.error("format.message", message));
            }
        }
        Ok(schemas)
    }
}
