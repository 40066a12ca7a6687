//! Finds the records in sampled JSON messages.
//!
//! A real decoder does that, so that inference sees the same records as the feed will, whether
//! they stand in arrays, under `format.root` or in feature collections.

use crate::column::table::Context;
use crate::decoded::Decoded;
use crate::decoder::Decoder;
use crate::definition::{Definition, Field, Type};
use crate::format::json::scanner::{ScanError, ScanResult};
use crate::infer::sample::SAMPLE_RECORDS;
use crate::settings::{Format, SettingError, Settings};
use crate::slab::Slab;
use crate::stream::Stream;

/// Text in UTF-8, and how much of it is looked at.
#[derive(Clone, Copy)]
pub(super) enum Texts<'a> {
    /// The first records of these messages.
    Sample(&'a [Vec<u8>]),
    /// Every record of one file.
    Whole(&'a [u8]),
}

impl<'a> Texts<'a> {
    /// The first message, which is empty if there is none.
    pub fn first(self) -> &'a [u8] {
        match self {
            Self::Sample(messages) => messages.first().map_or(&[], Vec::as_slice),
            Self::Whole(text) => text,
        }
    }
}

pub(super) struct FoundRecord<'a> {
    pub text: &'a [u8],
    /// The JSON around it.
    pub context: &'a Context,
}

/// Calls `visit` with each record, and returns how many there were.
pub(super) fn visit_records(
    settings: &Settings,
    texts: Texts,
    mut visit: impl FnMut(FoundRecord) -> ScanResult,
) -> Result<usize, SettingError> {
    let mut decoder = decoder_for_any_record(settings)?;
    let records_max = match texts {
        Texts::Sample(_) => SAMPLE_RECORDS,
        Texts::Whole(_) => usize::MAX,
    };
    let mut record_count = 0;
    let mut first_reject = None;
    let visit_batch = |decoded: Decoded| {
        if first_reject.is_none() {
            first_reject = decoded.rejects().next();
        }
        for &origin in decoded.origins.iter().take(records_max - record_count) {
            visit(FoundRecord {
                text: decoded.text_of(origin),
                context: &decoded.contexts[origin.context as usize],
            })?;
            record_count += 1;
        }
        if record_count == records_max {
            // An error is the only way to stop the decoder early. It is ignored below.
            return Err(ScanError::RanOut);
        }
        Ok(())
    };
    let outcome = match texts {
        Texts::Whole(text) => Stream::read_all(&mut decoder, text, visit_batch),
        Texts::Sample(messages) => {
            let mut slab = Slab::default();
            for text in messages {
                slab.push(&text[..text.len().min(settings.limits.message_bytes)]);
            }
            decoder.decode(&mut slab, visit_batch)
        }
    };

    if outcome == Err(ScanError::TooManyValues) {
        let message = "the number of members in the records exceeds this limit";
        return Err(SettingError::new("limits.fields", message));
    }
    if record_count == 0
        && let Some(reject) = first_reject
    {
        let message = format!("no record can be read: {}", reject.fault.reason);
        return Err(SettingError::new("format", message));
    }
    Ok(record_count)
}

fn decoder_for_any_record(settings: &Settings) -> Result<Decoder, SettingError> {
    let format = Format {
        kind: settings.format.kind,
        // The sample has been converted, whatever an XML declaration in it says.
        encoding: Some("utf-8".into()),
        root: settings.format.root.clone(),
        inherit: settings.format.inherit.clone(),
        keep: settings.format.keep.clone(),
        ..Format::default()
    };
    // A string holds any value, and under this name it keeps a feature's shape from being checked.
    let definition = Definition {
        fields: vec![Field::new("geometry", Type::String)],
        ..Definition::default()
    };
    Decoder::new(&Settings {
        format,
        definition,
        limits: settings.limits,
        takes_any_record: true,
        ..Settings::default()
    })
}
