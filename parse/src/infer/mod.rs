//! Infers a definition, and the format keys that a feed leaves unset, from a sample of messages.
//!
//! The fields come from the schemas where messages have any, and in JSON and XML from the values of each member. Delimited text
//! is first split into columns by `delimited`, and `columns` then gives each a type. Whatever is
//! inferred must be a definition that the decoder accepts. A column that could be read in two ways
//! stays a string, with a note that says how to settle it.
//!
//! `whole` does the same for a file that is read as a table, whose types must fit every record.

mod classifier;
mod columns;
mod delimited;
mod forms;
mod json;
mod month_names;
mod null_words;
mod numbers;
mod recognise;
mod sample;
mod schemas;
mod share;
mod times;
mod whole;

use self::classifier::Classifier;
pub use self::recognise::detect_format;
pub use self::sample::{SAMPLE_RECORDS, Sample, SampledMessage};
pub use self::schemas::built_in_fields;
pub use self::whole::{InferredTable, infer_table, table_settings, with_type};
use crate::definition::{Definition, UnknownFields};
use crate::settings::{Format, FormatType, SettingError, Settings};

#[derive(Default)]
pub struct Inferred {
    pub definition: Definition,
    /// Only the keys that were inferred are set.
    pub format: Format,
    /// What the user should know, such as what was ambiguous.
    pub notes: Vec<String>,
    /// The unit of each field, if a row below the header states them.
    pub units: Vec<String>,
}

/// Returns `None` if the sample holds no record.
pub fn infer(settings: &Settings, sample: &Sample) -> Result<Option<Inferred>, SettingError> {
    settings.limits.check()?;
    let mut inferred = Inferred {
        definition: Definition {
            fields: Vec::new(),
            unknown_fields: UnknownFields::Reject,
        },
        ..Inferred::default()
    };
    let sample = &sample.unwrapped(settings);
    let format_type = settings.format.kind();
    let fields = if format_type.has_own_schema_language() || format_type.is_from_registry() {
        schemas::written_fields(&settings.format, sample)?
    } else if format_type == FormatType::ConnectJson
        && let fields = schemas::connect_fields(settings, sample)?
        && !fields.is_empty()
    {
        fields
    } else if format_type.has_members() {
        json::infer_fields(settings, sample, &mut inferred.notes)?
    } else {
        recognise::check_is_delimited(settings, sample)?;
        let mut classifier = Classifier::new(settings)?;
        let columns = delimited::split_columns(settings, sample, &mut classifier, &mut inferred)?;
        let is_small_sample = columns
            .iter()
            .all(|column| sample.is_small(column.values.len()));
        columns::infer_fields(&columns, is_small_sample, &mut classifier, &mut inferred)
    };
    if fields.is_empty() {
        return Ok(None);
    }
    inferred.definition.fields = fields;
    Ok(Some(inferred))
}
