//! Finds a definition, and the format keys that a feed leaves unset, from a sample of its messages.

mod delimited;
mod kinds;
mod propose;
mod times;

pub use self::propose::propose;
use crate::definition::{Definition, Field, Type, UnknownFields};
use crate::format::BYTE_ORDER_MARK;
use crate::settings::{Format, FormatType, SettingError, Settings};
use crate::transcode::Charset;

/// How many records inference looks at.
pub const SAMPLE_RECORDS: usize = 1000;

pub struct Sampled {
    pub bytes: Vec<u8>,
    /// It is the first of its file or partition, where a header may stand.
    pub is_first: bool,
    /// Only its start is here.
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Sample {
    pub messages: Vec<Sampled>,
    /// More records of the same kind will follow, as on a topic.
    pub is_stream: bool,
}

pub struct Inferred {
    pub definition: Definition,
    /// Only the keys that were found.
    pub format: Format,
    /// What the user should know, such as what was ambiguous.
    pub notes: Vec<String>,
}

/// One column's name and sampled values.
struct Texts {
    name: String,
    values: Vec<String>,
}

impl Sampled {
    fn text(&self, charset: Charset) -> Vec<u8> {
        let mut text = Vec::new();
        charset.of(&self.bytes).decode(&self.bytes, !self.is_cut, &mut text);
        text.drain(..if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        text
    }
}

/// The fields of a format that has them without any sample.
pub fn built_in_fields(format: &Format) -> Option<Vec<Field>> {
    match format.kind.unwrap_or_default() {
        FormatType::Text => Some(vec![Field::new("value", Type::String)]),
        FormatType::Binary => Some(vec![Field::new("value", Type::Binary)]),
        FormatType::Delimited => None,
    }
}

/// Returns `None` if the sample holds no record.
pub fn infer(settings: &Settings, sample: &Sample) -> Result<Option<Inferred>, SettingError> {
    settings.limits.check()?;
    let mut found = Inferred {
        definition: Definition { fields: Vec::new(), unknown_fields: UnknownFields::Reject },
        format: Format::default(),
        notes: Vec::new(),
    };
    if let Some(fields) = built_in_fields(&settings.format) {
        found.definition.fields = fields;
        return Ok(Some(found));
    }
    let mut judge = kinds::Judge::new(settings)?;
    let columns = delimited::columns(settings, sample, &mut judge, &mut found)?;
    let is_thin = sample.is_stream && columns.iter().all(|column| column.values.len() < 100);
    found.definition.fields = judge.fields(&columns, is_thin, &mut found);
    Ok((!columns.is_empty()).then_some(found))
}
