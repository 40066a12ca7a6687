//! Makes the key or the value of each message that the sink writes.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use geosluice_parse::{Fault, Limits, Tag, schema};

use super::avro::AvroEncoding;
use super::everyware;
use super::field::{FieldSettings, as_column};
use super::settings::{Converter, KafkaSinkSettings};
use crate::connectors::sink::SinkContext;
use crate::encode::{Notation, Rows, Values, json};
use crate::error::Result;
use crate::runtime::events::Events;
use crate::settings::OutputFormat;
use crate::steps::expression::{Arrangement, Compiler};

/// Where the bytes of a key or a value come from.
pub enum FieldEncoder {
    Null,
    SourceKey,
    SourceTopic,
    SourceValue,
    KuraAsJson(Limits),
    Columns(ColumnEncoder),
}

pub struct ColumnEncoder {
    selection: Arrangement,
    /// Whether the columns are written as a record, and not as one value.
    is_record: bool,
    encoding: Encoding,
}

enum Encoding {
    /// One value as its bytes or its text, with no quotes.
    Bare,
    Text(Notation),
    Avro(Box<AvroEncoding>),
}

/// Appends one row's bytes, and says whether it has any. If not, the key or value is null.
pub type RowWriter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<bool, Fault> + 'a>;

impl FieldEncoder {
    /// The key is what the sink's `key` says, or else the track id, or else the source's key.
    pub fn for_key(
        settings: &KafkaSinkSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        if settings.key_format == Some(OutputFormat::Original) {
            return Ok(Self::SourceKey);
        }
        let quoted_name = |column| format!("`{}`", events.field(column).name().replace('`', "``"));
        let track_id = schema::tagged(events, Tag::TrackId).map(quoted_name);
        let Some(list) = settings.key.as_ref().or(track_id.as_ref()) else {
            if context.feed.source.is_mqtt || context.is_route {
                return Ok(Self::SourceTopic);
            }
            return Ok(Self::SourceKey);
        };
        if list.trim().is_empty() {
            return Ok(Self::Null);
        }
        let field = FieldSettings {
            name: "key",
            prefix: "key_",
            list: list.trim(),
            format: settings.key_format,
            schema: settings.key_schema.as_ref(),
            subject: settings.key_subject.as_ref(),
        };
        ColumnEncoder::new(settings, context, events, &field).map(Self::Columns)
    }

    pub fn for_value(
        settings: &KafkaSinkSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        if settings.converter == Some(Converter::Json) {
            return Ok(Self::KuraAsJson(context.decoding.settings.limits));
        }
        if context.is_route || context.format == Some(OutputFormat::Original) {
            return Ok(Self::SourceValue);
        }
        let is_one_string =
            context.format == Some(OutputFormat::String) && events.fields().len() == 1;
        let all_columns = if is_one_string { "*" } else { "struct(*)" };
        let field = FieldSettings {
            name: "value",
            prefix: "",
            list: settings.value.as_deref().unwrap_or(all_columns),
            format: context.format,
            schema: settings.schema.as_ref(),
            subject: settings.subject.as_ref(),
        };
        ColumnEncoder::new(settings, context, events, &field).map(Self::Columns)
    }

    /// Registers its schema, if it has one to register.
    pub fn register(&self) -> Result<()> {
        match self {
            Self::Columns(ColumnEncoder {
                encoding: Encoding::Avro(avro),
                ..
            }) => avro.register(),
            _ => Ok(()),
        }
    }

    /// The columns that it writes.
    pub fn select(&self, columns: &RecordBatch) -> RecordBatch {
        match self {
            Self::Columns(encoder) => encoder.selection.apply(columns),
            _ => columns.clone(),
        }
    }

    /// `selected` is from [`Self::select`].
    pub fn row_writer<'a>(
        &'a self,
        events: &'a Events,
        selected: &'a RecordBatch,
    ) -> RowWriter<'a> {
        match self {
            Self::Null => Box::new(|_, _| Ok(false)),
            Self::SourceKey => Box::new(|row, out| {
                let key = events.envelope(row).key();
                out.extend_from_slice(key.unwrap_or_default());
                Ok(key.is_some())
            }),
            Self::SourceTopic => Box::new(|row, out| {
                out.extend_from_slice(events.envelope(row).topic().as_bytes());
                Ok(true)
            }),
            Self::SourceValue => Box::new(|row, out| {
                if events.envelope(row).is_tombstone() {
                    return Ok(false);
                }
                out.extend(events.raw(row));
                Ok(true)
            }),
            Self::KuraAsJson(limits) => Box::new(move |row, out| {
                let envelope = events.envelope(row);
                if envelope.is_tombstone() {
                    return Ok(false);
                }
                everyware::write_json(&events.raw(row), envelope, limits, out)?;
                Ok(true)
            }),
            Self::Columns(encoder) => encoder.row_writer(selected),
        }
    }
}

impl ColumnEncoder {
    fn new(
        settings: &KafkaSinkSettings,
        context: &SinkContext,
        events: &SchemaRef,
        field: &FieldSettings,
    ) -> Result<Self> {
        let section = &context.section;
        let mut selection = Compiler::arrangement(field.list, events.fields())
            .map_err(|why| section.error(field.name, why))?;
        let mut is_record = selection.schema.fields().len() > 1;
        if let Some(members) = selection.unwrapped() {
            selection = members;
            is_record = true;
        }
        let default_format = if is_record {
            OutputFormat::Json
        } else {
            OutputFormat::String
        };
        let encoding = match field.format.unwrap_or(default_format) {
            OutputFormat::String if !is_record => Encoding::Bare,
            OutputFormat::Avro | OutputFormat::AvroFromRegistry => {
                let avro =
                    AvroEncoding::new(settings, context, field, &selection.schema, is_record)?;
                is_record = avro.is_record;
                Encoding::Avro(Box::new(avro))
            }
            format => {
                // DataForge describes its JSON in DDL, which here chooses the members.
                if let Some(ddl) = field.schema {
                    let refuse = |why| section.error(&format!("{}schema", field.prefix), why);
                    let members = geosluice_parse::ddl::fields(ddl).map_err(refuse)?;
                    selection = selection.narrowed(&members).map_err(refuse)?;
                }
                let Some(notation) = format.notation(context.guard_formulas == Some(true)) else {
                    let message = format!(
                        "a string can hold only one column; select one with {}, or use json",
                        section.key(field.name)
                    );
                    return Err(section.error(&format!("{}format", field.prefix), message));
                };
                Encoding::Text(notation)
            }
        };
        Ok(Self {
            selection,
            is_record,
            encoding,
        })
    }

    fn row_writer<'a>(&'a self, selected: &'a RecordBatch) -> RowWriter<'a> {
        if let Encoding::Text(notation) = self.encoding {
            let rows = Rows::new(notation, selected);
            return Box::new(move |row, out| rows.write(row, out).map(|()| true));
        }
        let column = as_column(selected, self.is_record);
        Box::new(move |row, out| {
            if column.is_null(row) {
                return Ok(false);
            }
            if let Encoding::Avro(avro) = &self.encoding {
                avro.write(&column, row, out)?;
            } else if let Values::Binary(values) = &column.values {
                out.extend_from_slice(values.value(row));
            } else {
                json::text(&column, row, out);
            }
            Ok(true)
        })
    }
}
