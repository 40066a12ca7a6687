//! Writes a message's key or value as Avro, bare or in the framing of a Schema Registry.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use geosluice_parse::avro::Schema;
use geosluice_parse::{Fault, Zone};

use super::field::{FieldSettings, as_column};
use super::settings::KafkaSinkSettings;
use crate::connectors::sink::SinkContext;
use crate::decode::registry::Registry;
use crate::encode::{Column, avro};
use crate::error::Result;
use crate::settings::OutputFormat;
use crate::support::retry::retry_briefly;

pub struct AvroEncoding {
    encoder: avro::Encoder,
    /// Whether the schema takes the columns as a record, and not as one value.
    pub is_record: bool,
    /// What stands before each datum, once the registry has given the schema's id.
    framing: OnceLock<Vec<u8>>,
    registration: Option<Registration>,
}

/// A schema that is to be registered when the sink is opened.
struct Registration {
    registry: Registry,
    subject: String,
    schema_text: String,
}

impl AvroEncoding {
    /// The sink's own schema wins, then the newest of a subject that it names, then one made from the columns.
    pub fn new(
        settings: &KafkaSinkSettings,
        context: &SinkContext,
        field: &FieldSettings,
        columns: &SchemaRef,
        is_record: bool,
    ) -> Result<Self> {
        let refuse = |why: String| {
            context
                .section
                .error(&format!("{}schema", field.prefix), why)
        };
        let decoding = context.decoding;
        let zone = Zone::of(decoding.format()).map_err(|error| decoding.explain(error))?;
        let own_schema_text = || match field.schema {
            Some(text) => Ok(text.clone()),
            None => {
                let name = format!("geosluice.{}", field.name);
                avro::schema_for(columns.fields(), is_record, &name).map_err(refuse)
            }
        };
        let with_text = |text: &str| {
            let schema = Schema::parse(text, &[]).map_err(refuse)?;
            Self::with_schema(&schema, columns, &zone, is_record).map_err(refuse)
        };
        if field.format != Some(OutputFormat::AvroFromRegistry) {
            return with_text(&own_schema_text()?);
        }

        let registry = open_registry(settings, context)?;
        let subject = subject(settings, context, field)?;
        // It is asked in any case, so that a wrong address or login shows at the start.
        let latest = retry_briefly(|| registry.latest_avro(&subject))?;
        if let Some((id, schema)) = latest
            && field.subject.is_some()
            && field.schema.is_none()
        {
            let encoding = Self::with_schema(&schema, columns, &zone, is_record).map_err(refuse)?;
            encoding.framing.get_or_init(|| framing(id));
            return Ok(encoding);
        }
        let schema_text = own_schema_text()?;
        let mut encoding = with_text(&schema_text)?;
        encoding.registration = Some(Registration {
            registry,
            subject,
            schema_text,
        });
        Ok(encoding)
    }

    /// One column may be written as itself or as a record's one field, whichever the schema takes.
    fn with_schema(
        schema: &Schema,
        columns: &SchemaRef,
        zone: &Zone,
        mut is_record: bool,
    ) -> Result<Self, String> {
        let no_rows = RecordBatch::new_empty(Arc::clone(columns));
        let encoding = |is_record| {
            Ok(Self {
                encoder: avro::Encoder::new(schema, &as_column(&no_rows, is_record), zone)?,
                is_record,
                framing: OnceLock::new(),
                registration: None,
            })
        };
        if schema.record(schema.root).is_some() {
            is_record = true;
        } else if matches!(&columns.fields()[..], [only] if only.name() == "value") {
            // A schema that is no record is read as this column, and a `string` in it would take the record as JSON.
            is_record = false;
        }
        let usual = encoding(is_record);
        if usual.is_err() && columns.fields().len() == 1 {
            return encoding(!is_record).or(usual);
        }
        usual
    }

    pub fn register(&self) -> Result<()> {
        if let Some(pending) = &self.registration
            && self.framing.get().is_none()
        {
            let register = || {
                pending
                    .registry
                    .register(&pending.subject, &pending.schema_text)
            };
            let id = retry_briefly(register)?;
            self.framing.get_or_init(|| framing(id));
        }
        Ok(())
    }

    pub fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        let Some(framing) = self.framing.get() else {
            return self.encoder.write(column, row, out);
        };
        out.extend_from_slice(framing);
        self.encoder.write_for_registry(column, row, out)
    }
}

/// Confluent's: a zero byte and the schema's id.
fn framing(id: u32) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes()].concat()
}

/// The sink's own `registry`, or one that its Kafka properties name, or else the source's.
fn open_registry(settings: &KafkaSinkSettings, context: &SinkContext) -> Result<Registry> {
    let own = Registry::new(
        &context.section.table("registry"),
        &settings.registry.clone().unwrap_or_default(),
        &settings.connection(&context.section),
    );
    if own.is_err() && settings.registry.is_none() {
        return context.decoding.open_registry();
    }
    own
}

fn subject(
    settings: &KafkaSinkSettings,
    context: &SinkContext,
    field: &FieldSettings,
) -> Result<String> {
    if let Some(subject) = field.subject {
        return Ok(subject.clone());
    }
    match &settings.topic {
        Some(topic) => Ok(format!("{topic}-{}", field.name)),
        None => {
            let key = format!("{}subject", field.prefix);
            Err(context.section.error(
                &key,
                "set the subject, because topic_rules gives no single topic to derive it from",
            ))
        }
    }
}
