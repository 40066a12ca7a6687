//! The fleet's reports as messages in Confluent's framing, and the time that it takes to decode them.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use geosluice_parse::{Decoder, FormatType, Settings, Slab, WriterSchema, Writers};

use crate::Result;
use crate::fleet::{Dialect, Fleet, Report};
use crate::parse::{self, SLAB_BYTES};

pub const SCHEMA_ID: u32 = 7;

pub struct Messages {
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
    prefix_len: usize,
}

impl Messages {
    /// `indexes` stand between the schema's id and each record.
    pub fn generate(count: usize, indexes: &[u8], write_record: fn(&Report, &mut Vec<u8>)) -> Self {
        let prefix = [&[0], &SCHEMA_ID.to_be_bytes()[..], indexes].concat();
        let mut fleet = Fleet::reference();
        let mut bytes = Vec::new();
        let mut ends = Vec::new();
        for _ in 0..count {
            bytes.extend(&prefix);
            write_record(&fleet.next_report(), &mut bytes);
            ends.push(bytes.len());
        }
        Self {
            bytes,
            ends,
            prefix_len: prefix.len(),
        }
    }

    pub fn measure(&self, kind: FormatType, schema: WriterSchema) -> Result<serde_json::Value> {
        let mut settings: Settings = toml::from_str(&Dialect::Plain.feed())?;
        settings.format.kind = Some(kind);
        let mut decoder = Decoder::new(&settings)?;
        let schemas = HashMap::from([(SCHEMA_ID, schema)]);
        self.best_pass(|each| decode(&mut decoder, &schemas, self, each))
    }

    pub fn best_pass(
        &self,
        pass: impl FnMut(&mut dyn FnMut(&RecordBatch)) -> Result,
    ) -> Result<serde_json::Value> {
        let mut result = parse::best_pass(pass)?;
        result["bytes"] = self.bytes.len().into();
        Ok(result)
    }
}

/// The copy into the slab and the lookup of each message's schema are part of the cost, as they are in a feed.
fn decode(
    decoder: &mut Decoder,
    schemas: &HashMap<u32, WriterSchema>,
    messages: &Messages,
    each: &mut dyn FnMut(&RecordBatch),
) -> Result {
    let mut slab = Slab::with_capacity(SLAB_BYTES);
    let mut writers = Writers::default();
    let mut last_id = None;
    let mut start = 0;
    for &end in &messages.ends {
        let message = &messages.bytes[start..end];
        start = end;
        slab.push(message);
        let id = u32::from_be_bytes(message[1..5].try_into()?);
        if last_id == Some(id) {
            writers.repeat_last();
        } else {
            writers.push(Ok((schemas[&id].clone(), messages.prefix_len)));
            last_id = Some(id);
        }
        if slab.byte_len() >= SLAB_BYTES || end == messages.bytes.len() {
            decoder.decode_with(&mut slab, &writers, |decoded| parse::take(&decoded, each))?;
            slab.clear();
            writers = Writers::default();
            last_id = None;
        }
    }
    Ok(())
}
