//! Decodes the keys of messages, for a feed that selects them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StructArray, UInt32Array, new_empty_array};
use arrow_schema::DataType;
use geosluice_parse::{
    Cause, Decoder, Definition, Fault, Format, FormatType, Origin, Settings, Slab, infer,
};

use super::Reading;
use crate::config::Feed;
use crate::decode::registry::{Registry, Subjects};
use crate::error::{Doing, Result};
use crate::runtime::envelope::Envelopes;
use crate::support::retry::retry_briefly;

pub struct Keys {
    reading: Reading,
    slab: Slab,
    /// Those of the last parcel, and each message's row among them.
    values: ArrayRef,
    rows: Vec<Result<Option<u32>, Fault>>,
}

/// A format's one `value` is the column itself.
pub fn as_column(batch: &RecordBatch) -> ArrayRef {
    match &batch.schema_ref().fields()[..] {
        [field] if field.name() == "value" => Arc::clone(batch.column(0)),
        _ => Arc::new(StructArray::from(batch.clone())),
    }
}

impl Keys {
    /// With no `[key]` table a key is text.
    pub fn new(feed: &Feed) -> Result<Self> {
        let format = feed.key.clone().unwrap_or(Format {
            kind: Some(FormatType::Text),
            ..Format::default()
        });
        let kind = format.kind();
        let document = &feed.document;
        let subjects = Subjects::of_keys(feed);
        let fields = match infer::built_in_fields(&format)
            .map_err(|why| document.error("key.schema", why))?
        {
            Some(fields) => fields,
            None if kind == FormatType::AvroFromRegistry => {
                let topic = feed.source.topics.first().map_or("", String::as_str);
                let subject = subjects.of(Some(topic)).unwrap_or_default();
                let registry = Registry::for_source(feed)?;
                let root = format.root_path();
                retry_briefly(|| registry.fields(feed, "key.subject", &subject, &root))?
            }
            None => {
                return Err(document.error(
                    "key.schema",
                    "name the key's fields, such as schema = \"id STRING\", or set type = \"text\"",
                ));
            }
        };
        let definition = Definition {
            fields,
            ..Definition::default()
        };
        let settings = Settings {
            format,
            definition,
            geometry: Default::default(),
            keeps_empty: true,
            ..feed.settings()
        };
        let decoder = Decoder::new(&settings).map_err(|error| {
            document.error(&error.key.replace("format.", "key."), error.message)
        })?;
        let values = as_column(&RecordBatch::new_empty(Arc::clone(decoder.schema())));
        Ok(Self {
            reading: Reading::new(feed, decoder, kind, subjects)?,
            slab: Slab::default(),
            values: new_empty_array(values.data_type()),
            rows: Vec::new(),
        })
    }

    pub fn data_type(&self) -> &DataType {
        self.values.data_type()
    }

    pub fn read(&mut self, envelopes: &Envelopes) -> Result<()> {
        self.slab.clear();
        envelopes
            .iter()
            .for_each(|envelope| self.slab.push(envelope.key().unwrap_or_default()));
        self.rows = vec![Ok(None); self.slab.len()];
        let mut batches = Vec::new();
        let mut count = 0;
        self.reading.decode(&mut self.slab, envelopes, |decoded| {
            for origin in decoded.origins.iter() {
                let row = &mut self.rows[origin.message as usize];
                *row = if *row == Ok(None) {
                    Ok(Some(count))
                } else {
                    Err(
                        Fault::new(Cause::Framing, "the key holds several records; check [key]")
                            .in_field("key"),
                    )
                };
                count += 1;
            }
            for reject in decoded.rejects() {
                let reason = format!(
                    "the key: {}; see [key]",
                    reject.fault.reason.replace("format.", "key.")
                );
                self.rows[reject.message] =
                    Err(Fault::new(reject.fault.cause, reason).in_field("key"));
            }
            batches.push(decoded.events);
            Ok(())
        })?;
        envelopes
            .iter()
            .zip(&mut self.rows)
            .filter(|(envelope, _)| envelope.key().is_none())
            .for_each(|(_, row)| *row = Ok(None));
        self.values = as_column(
            &arrow_select::concat::concat_batches(self.reading.decoder.schema(), &batches)
                .or_fail("the keys")?,
        );
        Ok(())
    }

    pub fn fault(&self, origin: &Origin) -> Option<Fault> {
        self.rows.get(origin.message as usize)?.clone().err()
    }

    pub fn column(&self, origins: &[Origin]) -> ArrayRef {
        let rows: UInt32Array = origins
            .iter()
            .map(|origin| *self.rows.get(origin.message as usize)?.as_ref().ok()?)
            .collect();
        if self.values.is_empty() {
            return arrow_array::new_null_array(self.data_type(), rows.len());
        }
        arrow_select::take::take(&self.values, &rows, None).expect("the rows are among the keys")
    }
}
