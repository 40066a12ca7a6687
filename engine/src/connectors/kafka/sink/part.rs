//! The key or the value of the messages that the sink writes.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use geosluice_parse::avro::Schema;
use geosluice_parse::{Fault, Limits, Tag, Zone, schema};

use super::everyware;
use crate::config::{Converter, Feed, OutputFormat, SourceType};
use crate::decode::registry::Registry;
use crate::encode::{Column, Notation, Rows, Values, avro, json};
use crate::error::{Error, Result};
use crate::sink::Batch;
use crate::steps::select::list::Selection;
use crate::support::retry::retry_briefly;

pub enum Part {
    Nothing,
    SourceKey,
    SourceTopic,
    SourceValue,
    KuraAsJson(Limits),
    /// With whether the columns are a record, and not one value.
    Columns(Selection, bool, Encoding),
}

pub enum Encoding {
    Bare,
    Text(Notation),
    Avro(Box<Avro>),
}

pub struct Avro {
    encoder: avro::Encoder,
    /// Confluent's framing, once the registry has given the schema's id.
    prefix: OnceLock<Vec<u8>>,
    /// The registry, subject and text of a schema that has yet to be registered.
    unregistered: Option<(Registry, String, String)>,
}

/// The keys of `[sink]` for one part.
struct Keys<'a> {
    /// `key_` or nothing.
    prefix: &'static str,
    name: &'static str,
    list: &'a str,
    format: Option<OutputFormat>,
    schema: &'a Option<String>,
    subject: &'a Option<String>,
}

fn column<'a>(events: &'a RecordBatch, is_record: bool) -> Column<'a> {
    if is_record {
        Column::record(events)
    } else {
        Column::all(events).remove(0)
    }
}

impl Part {
    pub fn key(feed: &Feed, events: &SchemaRef) -> Result<Self> {
        let sink = &feed.sink;
        let track = schema::tagged(events, Tag::TrackId)
            .map(|at| format!("`{}`", events.field(at).name().replace('`', "``")));
        match sink.key.as_ref().or(track.as_ref()).map(|list| list.trim()) {
            _ if sink.key_format == Some(OutputFormat::Original) => Ok(Self::SourceKey),
            Some("") => Ok(Self::Nothing),
            Some(list) => Self::of_columns(
                feed,
                events,
                Keys {
                    prefix: "key_",
                    name: "key",
                    list,
                    format: sink.key_format,
                    schema: &sink.key_schema,
                    subject: &sink.key_subject,
                },
            ),
            None if feed.source.kind == SourceType::Mqtt || feed.is_route() => {
                Ok(Self::SourceTopic)
            }
            None => Ok(Self::SourceKey),
        }
    }

    pub fn value(feed: &Feed, events: &SchemaRef) -> Result<Self> {
        let sink = &feed.sink;
        match sink.converter {
            Some(Converter::Json) => Ok(Self::KuraAsJson(feed.limits)),
            _ if feed.is_route() || sink.format == Some(OutputFormat::Original) => {
                Ok(Self::SourceValue)
            }
            _ => {
                let list = sink.value.as_deref().unwrap_or(
                    if sink.format == Some(OutputFormat::String) && events.fields().len() == 1 {
                        "*"
                    } else {
                        "struct(*)"
                    },
                );
                Self::of_columns(
                    feed,
                    events,
                    Keys {
                        prefix: "",
                        name: "value",
                        list,
                        format: sink.format,
                        schema: &sink.schema,
                        subject: &sink.subject,
                    },
                )
            }
        }
    }

    fn of_columns(feed: &Feed, events: &SchemaRef, keys: Keys) -> Result<Self> {
        let refuse = |key: &str, why: &str| feed.document.error(&format!("sink.{key}"), why);
        let selection = Selection::new(keys.list, events.fields(), None)
            .map_err(|why| refuse(keys.name, &why))?;
        let (mut selection, mut is_record) = selection.unwrapped().map_or_else(
            || (selection.clone(), selection.schema.fields().len() > 1),
            |members| (members, true),
        );
        let encoding = match keys.format.unwrap_or(if is_record {
            OutputFormat::Json
        } else {
            OutputFormat::String
        }) {
            OutputFormat::String if !is_record => Encoding::Bare,
            OutputFormat::Avro | OutputFormat::AvroFromRegistry => Encoding::Avro(Box::new(
                Avro::new(feed, &keys, &selection.schema, &mut is_record)?,
            )),
            format => {
                let notation = format.notation(feed.sink.guard_formulas == Some(true));
                // DataForge describes its JSON in DDL, which here chooses the members.
                if let Some(ddl) = keys.schema {
                    let key = format!("{}schema", keys.prefix);
                    selection = selection
                        .narrowed(
                            &geosluice_parse::ddl::fields(ddl).map_err(|why| refuse(&key, &why))?,
                        )
                        .map_err(|why| refuse(&key, &why))?;
                }
                let mend = format!(
                    "several columns are no string; name one as sink.{}, or choose json",
                    keys.name
                );
                Encoding::Text(
                    notation.ok_or_else(|| refuse(&format!("{}format", keys.prefix), &mend))?,
                )
            }
        };
        Ok(Self::Columns(selection, is_record, encoding))
    }

    /// Registers its schema, if it has one to register.
    pub fn register(&self) -> Result<()> {
        if let Self::Columns(_, _, Encoding::Avro(avro)) = self
            && let (None, Some((registry, subject, text))) = (avro.prefix.get(), &avro.unregistered)
        {
            let id = retry_briefly(|| registry.register(subject, text))?;
            avro.prefix.get_or_init(|| framing(id));
        }
        Ok(())
    }

    pub fn select(&self, events: &RecordBatch) -> RecordBatch {
        match self {
            Self::Columns(selection, ..) => selection.apply(&|at| Arc::clone(events.column(at))),
            _ => events.clone(),
        }
    }

    /// Gives what appends a row's part, and says whether it has one. `chosen` is from `select`.
    pub fn writer<'a>(
        &'a self,
        batch: &'a Batch,
        chosen: &'a RecordBatch,
    ) -> impl Fn(usize, &mut Vec<u8>) -> Result<bool, Fault> + 'a {
        let (rows, column) = match self {
            Self::Columns(_, _, Encoding::Text(notation)) => {
                (Some(Rows::new(*notation, chosen)), None)
            }
            Self::Columns(_, is_record, _) => (None, Some(column(chosen, *is_record))),
            _ => (None, None),
        };
        move |row, out| {
            let origin = batch.decoded.origins[row];
            let envelope = batch.envelope(row);
            match (self, &rows, &column) {
                (_, Some(rows), _) => rows.write(row, out)?,
                (_, _, Some(column)) if column.is_null(row) => return Ok(false),
                (Self::Columns(_, _, Encoding::Avro(avro)), _, Some(column)) => {
                    avro.write(column, row, out)?;
                }
                (
                    _,
                    _,
                    Some(Column {
                        values: Values::Binary(values),
                        ..
                    }),
                ) => out.extend_from_slice(values.value(row)),
                (_, _, Some(column)) => json::text(column, row, out),
                (Self::SourceKey, ..) => {
                    return Ok(envelope
                        .key()
                        .inspect(|key| out.extend_from_slice(key))
                        .is_some());
                }
                (Self::SourceTopic, ..) => out.extend_from_slice(envelope.topic().as_bytes()),
                (Self::SourceValue | Self::KuraAsJson(_), ..) if envelope.is_tombstone() => {
                    return Ok(false);
                }
                (Self::SourceValue, ..) => out.extend(batch.decoded.raw(origin)),
                (Self::KuraAsJson(limits), ..) => {
                    everyware::write_json(&batch.decoded.raw(origin), envelope, limits, out)?
                }
                _ => return Ok(false),
            }
            Ok(true)
        }
    }
}

fn framing(id: u32) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes()].concat()
}

/// One column may be written as itself or as a record's one field, whichever the schema takes. `is_record` says which.
fn encoder_for(
    schema: &Schema,
    columns: &SchemaRef,
    zone: &Zone,
    is_record: &mut bool,
) -> Result<avro::Encoder, String> {
    let events = RecordBatch::new_empty(Arc::clone(columns));
    let encoder = |is_record| avro::Encoder::new(schema, &column(&events, is_record), zone);
    if schema.record(schema.root).is_some() {
        *is_record = true;
    } else if matches!(&columns.fields()[..], [only] if only.name() == "value") {
        // A schema that is no record is read as this column, and a `string` in it would take the record as JSON.
        *is_record = false;
    }
    let usual = encoder(*is_record);
    if usual.is_err()
        && columns.fields().len() == 1
        && let Ok(other) = encoder(!*is_record)
    {
        *is_record = !*is_record;
        return Ok(other);
    }
    usual
}

impl Avro {
    /// The feed's own schema wins, then the newest of a subject that it names, then one made from the columns.
    fn new(feed: &Feed, keys: &Keys, columns: &SchemaRef, is_record: &mut bool) -> Result<Self> {
        let refuse = |why: String| -> Error {
            feed.document
                .error(&format!("sink.{}schema", keys.prefix), why)
        };
        let zone = Zone::of(&feed.format).map_err(|error| feed.explain(error))?;
        let mut destination = None;
        if keys.format == Some(OutputFormat::AvroFromRegistry) {
            let registry = Registry::for_sink(feed)?;
            let subject = Self::subject(feed, keys)?;
            // It is asked in any case, so that a wrong address or login shows at the start.
            let latest = retry_briefly(|| registry.latest(&subject))?;
            if let (Some((id, schema)), Some(_), None) = (latest, keys.subject, keys.schema) {
                return Ok(Self {
                    encoder: encoder_for(&schema, columns, &zone, is_record).map_err(refuse)?,
                    prefix: framing(id).into(),
                    unregistered: None,
                });
            }
            destination = Some((registry, subject));
        }
        let name = format!("geosluice.{}", keys.name);
        let text = match keys.schema {
            Some(text) => text.clone(),
            None => avro::schema_for(columns.fields(), *is_record, &name).map_err(refuse)?,
        };
        let schema = Schema::parse(&text, &[]).map_err(refuse)?;
        Ok(Self {
            encoder: encoder_for(&schema, columns, &zone, is_record).map_err(refuse)?,
            prefix: OnceLock::new(),
            unregistered: destination.map(|(registry, subject)| (registry, subject, text)),
        })
    }

    fn write(&self, column: &Column, row: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        let Some(prefix) = self.prefix.get() else {
            return self.encoder.write(column, row, out);
        };
        out.extend_from_slice(prefix);
        self.encoder.write_for_registry(column, row, out)
    }

    fn subject(feed: &Feed, keys: &Keys) -> Result<String> {
        let usual = feed
            .sink
            .topic
            .as_ref()
            .map(|topic| format!("{topic}-{}", keys.name));
        keys.subject.clone().or(usual).ok_or_else(|| {
            feed.document.error(
                &format!("sink.{}subject", keys.prefix),
                "with topic_rules, name the subject",
            )
        })
    }
}
