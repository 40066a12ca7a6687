//! Infers a definition, the names and types of the events' fields, from a sample of a source or from the schemas that
//! the sample names in a registry.

use std::collections::HashSet;
use std::sync::Arc;

use geosluice_parse::avro::Schema;
use geosluice_parse::infer::{self, Inferred, Sample, SampledMessage};
use geosluice_parse::{Field, FormatType};

use super::Decoding;
use super::registry::{SchemaId, Subjects};
use crate::error::Result;
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::support::retry::retry_briefly;

/// A schema's id, with the subject in whose context it counts.
type QualifiedId = (SchemaId, Option<String>);

impl Decoding {
    /// A parcel's messages as a sample. The first message of each partition leads, since it may be a header.
    pub fn sample_of(&self, parcel: &Parcel) -> Result<Sample> {
        let envelopes = &parcel.manifest.envelopes;
        let mut sample = Sample {
            is_stream: true,
            ..Sample::default()
        };
        let mut partitions = HashSet::new();
        for (index, envelope) in envelopes.iter().enumerate() {
            sample.messages.push(SampledMessage {
                bytes: parcel.values.message(index).to_vec(),
                is_first: partitions.insert((envelope.topic(), envelope.partition())),
                is_truncated: false,
            });
        }
        // The schemas are fetched here, since a sample no longer knows each message's topic and headers.
        if self.is_from_registry() && !self.has_definition() {
            let subjects = Subjects::of_values(self);
            let mut ids = Vec::new();
            for (message, envelope) in sample.messages.iter().zip(envelopes.iter()) {
                if let Some((id, _)) = subjects.framing(&message.bytes, envelope) {
                    ids.push((id, subjects.of(subjects.topic(envelope))));
                }
            }
            sample.schemas = self.fetch_schemas(&sample, ids)?;
        }
        sample.messages.sort_by_key(|message| !message.is_first);
        Ok(sample)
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
        let inferred = if self.is_from_registry() {
            infer::infer(&self.settings, &self.schemas_alone(sample)?)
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
        let root = self.format().root_path();
        retry_briefly(|| registry.fields(&section, subject, &root)).map(Some)
    }

    fn is_from_registry(&self) -> bool {
        self.format().kind() == FormatType::AvroFromRegistry
    }

    /// Of a registry's messages only the schemas count. A sample of files comes without them.
    fn schemas_alone(&self, sample: &Sample) -> Result<Sample> {
        let mut schemas = sample.schemas.clone();
        if schemas.is_empty() {
            let subjects = Subjects::of_values(self);
            let subject = subjects.of(subjects.first_topic());
            let mut ids = Vec::new();
            for message in &sample.messages {
                if let Some((id, _)) = SchemaId::read(&message.bytes) {
                    ids.push((id, subject.clone()));
                }
            }
            schemas = self.fetch_schemas(sample, ids)?;
        }
        Ok(Sample {
            schemas,
            ..Sample::default()
        })
    }

    /// The schemas that a sample's `ids` name, oldest first.
    fn fetch_schemas(
        &self,
        sample: &Sample,
        mut ids: Vec<QualifiedId>,
    ) -> Result<Vec<Arc<Schema>>> {
        let mut registry = self.open_registry()?;
        // A number tells a schema's age. For a GUID, only its place in the topic does.
        ids.sort_by_key(|(id, _)| match id {
            SchemaId::Number(number) => *number,
            SchemaId::Guid(_) => u32::MAX,
        });
        let mut seen = HashSet::new();
        let mut schemas = Vec::new();
        for (id, subject) in &ids {
            if seen.insert((id, subject))
                && let Ok(schema) = retry_briefly(|| registry.schema(*id, subject.clone()))?
            {
                schemas.push(schema);
            }
        }
        let has_bytes = |message: &SampledMessage| !message.bytes.is_empty();
        if schemas.is_empty() && sample.messages.iter().any(has_bytes) {
            return Err(self.context.file.error(
                "format.type",
                "no sampled message names a schema that the registry has; set format.subject, or check this key",
            ));
        }
        Ok(schemas)
    }
}
