//! Decodes the keys of a parcel's messages, for an expression that names them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray, UInt32Array};
use arrow_schema::DataType;
use geosluice_parse::{
    Cause, Decoder, Definition, Fault, Field, Format, FormatType, Origin, SettingError, Settings,
    Slab, infer,
};

use crate::decode::registry::Subjects;
use crate::decode::{Decoding, MessageDecoder};
use crate::error::{Doing, Error, Result};
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::Refusals;
use crate::steps::expression::is_bare_value;
use crate::support::retry::retry_briefly;

pub struct KeyDecoder {
    decoder: MessageDecoder,
    slab: Slab,
    /// The decoded keys of the last parcel.
    values: ArrayRef,
    /// One for each of its messages.
    keys: Vec<Key>,
}

#[derive(Clone)]
enum Key {
    Null,
    /// An index into `KeyDecoder::values`.
    Row(u32),
    Faulty(Fault),
}

impl KeyDecoder {
    /// With no `[key]` table a key is text.
    pub fn new(decoding: &Decoding) -> Result<Self> {
        let format = decoding.key_format.clone().unwrap_or(Format {
            kind: Some(FormatType::Text),
            ..Format::default()
        });
        let kind = format.kind();
        let subjects = Subjects::of_keys(decoding);
        let settings = Settings {
            definition: Definition {
                fields: key_fields(decoding, &format, &subjects)?,
                ..Definition::default()
            },
            format,
            geometry: Default::default(),
            keeps_empty: true,
            ..decoding.settings.clone()
        };
        let parser = Decoder::new(&settings).map_err(|error| explain(decoding, error))?;
        Ok(Self {
            values: as_one_column(&RecordBatch::new_empty(Arc::clone(parser.schema()))),
            decoder: MessageDecoder::new(decoding, parser, kind, subjects)?,
            slab: Slab::default(),
            keys: Vec::new(),
        })
    }

    pub fn data_type(&self) -> &DataType {
        self.values.data_type()
    }

    pub fn decode(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.slab.clear();
        for envelope in envelopes.iter() {
            self.slab.push(envelope.key().unwrap_or_default());
        }
        self.keys = vec![Key::Null; self.slab.len()];
        let mut batches = Vec::new();
        let mut row = 0;
        self.decoder
            .decode_slab(&mut self.slab, envelopes, |decoded| {
                for origin in decoded.origins.iter() {
                    let key = &mut self.keys[origin.message as usize];
                    *key = match key {
                        Key::Null => Key::Row(row),
                        _ => faulty(
                            Cause::Framing,
                            "the message key contains several records; check [key]",
                        ),
                    };
                    row += 1;
                }
                for reject in decoded.rejects() {
                    let reason = reject.fault.reason.replace("format.", "key.");
                    let reason = format!("cannot decode the message key: {reason}; see [key]");
                    self.keys[reject.message] = faulty(reject.fault.cause, &reason);
                }
                batches.push(decoded.events);
                Ok(())
            })?;
        // A missing key was decoded as an empty one.
        for (envelope, key) in envelopes.iter().zip(&mut self.keys) {
            if envelope.key().is_none() {
                *key = Key::Null;
            }
        }
        let schema = self.decoder.parser.schema();
        let all = arrow_select::concat::concat_batches(schema, &batches)
            .or_fail("cannot decode the message keys")?;
        self.values = as_one_column(&all);
        Ok(())
    }

    /// The rows whose messages have keys that cannot be read.
    pub fn faults(&self, origins: &[Origin]) -> Refusals {
        let mut refusals = Refusals::new();
        for (row, origin) in origins.iter().enumerate() {
            if let Key::Faulty(fault) = &self.keys[origin.message as usize] {
                refusals.push((row, fault.clone()));
            }
        }
        refusals
    }

    /// The key of each row's message.
    pub fn column(&self, origins: &[Origin]) -> ArrayRef {
        if self.values.is_empty() {
            return arrow_array::new_null_array(self.data_type(), origins.len());
        }
        let row_of_key = |origin: &Origin| match self.keys[origin.message as usize] {
            Key::Row(row) => Some(row),
            Key::Null | Key::Faulty(_) => None,
        };
        let rows: UInt32Array = origins.iter().map(row_of_key).collect();
        arrow_select::take::take(&self.values, &rows, None).expect("the rows are among the keys")
    }
}

/// A bare value as it is, and any other batch as a struct.
fn as_one_column(batch: &RecordBatch) -> ArrayRef {
    if is_bare_value(batch.schema_ref().fields()) {
        return Arc::clone(batch.column(0));
    }
    Arc::new(StructArray::from(batch.clone()))
}

/// The parser names the keys of `[format]`, but these are those of `[key]`.
fn explain(decoding: &Decoding, error: SettingError) -> Error {
    let key = error.key.replace("format.", "key.");
    decoding.context.file.error(&key, error.message)
}

fn faulty(cause: Cause, reason: &str) -> Key {
    Key::Faulty(Fault::new(cause, reason).in_field("key"))
}

/// Keys are never inferred. Their fields come from their format, its schema or the registry.
fn key_fields(decoding: &Decoding, format: &Format, subjects: &Subjects) -> Result<Vec<Field>> {
    let section = decoding.context.file.table("key");
    let built_in = infer::built_in_fields(format).map_err(|error| explain(decoding, error))?;
    if let Some(fields) = built_in {
        return Ok(fields);
    }
    if !format.kind().is_from_registry() {
        return Err(section.error(
            "schema",
            "list the key's fields, such as schema = \"id STRING\", or set type = \"text\"",
        ));
    }
    let topics = &decoding.context.source.topics;
    let topic = topics.first().map_or("", String::as_str);
    let subject = subjects.of(Some(topic)).unwrap_or_default();
    let registry = decoding.open_registry()?;
    retry_briefly(|| registry.fields(&section, &subject, format))
}
