//! Infers the settings that read a whole file as a table.
//!
//! A feed's types need to fit only nearly all of a sample, since the rest become rejects. A table has no rejects, so
//! every record is looked at, and a column that has a value of another type becomes a string. Only a geometry keeps its
//! type, because a broken shape is a mistake to report.

use std::convert::Infallible;

use arrow_array::cast::AsArray;

use super::classifier::Classifier;
use super::forms::Forms;
use super::recognise::{detect_format, json_format_of_table};
use super::sample::{Sample, SampledColumn, SampledMessage};
use super::{Inferred, columns, delimited, json, null_words};
use crate::decoded::Decoded;
use crate::decoder::Decoder;
use crate::definition::{Definition, Field, NullValue, Type};
use crate::reject::Cause;
use crate::settings::{Format, FormatType, GeometrySettings, SettingError, Settings};
use crate::stream::Stream;

/// The format and the separators are found from this much of the file.
const HEAD_BYTES: usize = 4 << 20;

pub struct InferredTable {
    /// Their definition has no fields if the file has no columns.
    pub settings: Settings,
    /// The records are features with an id beside their properties, which a field `id` would take.
    pub has_feature_ids: bool,
}

/// Reads JSON of any kind, or else delimited text whose first row is its header. Of the `feed`'s settings only the
/// limits and the rules for shapes apply, since the others describe its messages.
pub fn infer_table(feed: &Settings, file: &[u8]) -> Result<InferredTable, SettingError> {
    let head = Sample {
        messages: vec![SampledMessage {
            bytes: file[..file.len().min(HEAD_BYTES)].to_vec(),
            is_first: true,
            is_truncated: file.len() > HEAD_BYTES,
            ..SampledMessage::default()
        }],
        ..Sample::default()
    };
    let kind = match detect_format(&head, &table_settings(feed, FormatType::Json)) {
        Some(FormatType::Json) => json_format_of_table(file),
        other => other.unwrap_or_default(),
    };
    let mut table = InferredTable {
        settings: table_settings(feed, kind),
        has_feature_ids: false,
    };
    if kind.is_json() {
        let members = json::infer_all_fields(&table.settings, file)?;
        table.settings.definition.fields = members.fields;
        table.has_feature_ids = members.has_feature_ids;
    } else if kind != FormatType::Delimited {
        let message = "a table must be CSV, JSON, GeoJSON or Esri JSON";
        return Err(SettingError::new("format.type", message));
    } else if file.trim_ascii() != b"[]" {
        infer_columns(&mut table.settings, &head, file)?;
    }
    while make_misfits_strings(&mut table.settings, file)? {}
    Ok(table)
}

/// The settings for a table of this format, before anything is inferred.
pub fn table_settings(feed: &Settings, kind: FormatType) -> Settings {
    Settings {
        format: Format {
            kind: Some(kind),
            ..Format::default()
        },
        geometry: GeometrySettings {
            drop_m: feed.geometry.drop_m,
            skip_datum_shift: feed.geometry.skip_datum_shift,
            ..GeometrySettings::default()
        },
        limits: feed.limits,
        now: feed.now,
        takes_any_record: true,
        ..Settings::default()
    }
}

/// Sets the format and the definition of delimited text.
fn infer_columns(settings: &mut Settings, head: &Sample, file: &[u8]) -> Result<(), SettingError> {
    settings.format.header = Some(true);
    settings.format.skip_rows = Some(0);
    settings.format.trim = Some(true);
    // No row of a table may be taken for anything but data.
    settings.format.skip_after_header = Some(0);
    settings.format.comment = Some(String::new());
    settings.format.escape = Some(String::new());
    if let Some(separator) = stated_separator(file) {
        settings.format.skip_rows = Some(1);
        settings.format.field_separator = Some(separator.into());
    }
    let stated = settings.clone();
    let mut classifier = Classifier::new(&stated)?;
    let mut inferred = Inferred::default();
    let mut columns = delimited::split_columns(&stated, head, &mut classifier, &mut inferred)?;
    if columns.is_empty() {
        return Ok(());
    }
    settings.format.field_separator = stated
        .format
        .field_separator
        .clone()
        .or(inferred.format.field_separator.take());
    settings.format.record_separator = inferred.format.record_separator.take();
    collect_telling_values(settings, file, &mut columns)?;

    let mut fields = columns::infer_fields(&columns, false, &mut classifier, &mut inferred);
    if settings.format.field_separator.as_deref() == Some(";") && inferred.format.locale.is_none() {
        keep_possible_thousands(&columns, &mut fields, &mut classifier);
    }
    for field in &mut fields {
        // The file may be loaded again with these types, and may then have words that it lacks now.
        if field.kind != Type::String {
            field.null_values = Some(null_words::all_common());
        }
    }
    let mut null_values = inferred.format.null_values.unwrap_or_default();
    null_values.push(NullValue::from(""));
    settings.format.null_values = Some(null_values);
    settings.format.locale = inferred.format.locale;
    settings.definition.fields = fields;
    Ok(())
}

/// Semicolons suggest a decimal comma. So `12.500` stays a string, unless some number shows that points are decimal.
fn keep_possible_thousands(
    columns: &[SampledColumn],
    fields: &mut [Field],
    classifier: &mut Classifier,
) {
    let mut doubtful = Vec::new();
    for (field, column) in fields.iter_mut().zip(columns) {
        if field.kind != Type::Double {
            continue;
        }
        let values = column.values.iter().map(String::as_str);
        let values: Vec<_> = values
            .filter(|value| !classifier.is_null_word(value))
            .collect();
        let fit = classifier.numbers.fit(&values, false);
        if fit.needs_decimal_point() {
            return;
        }
        if !fit.is_unambiguous {
            doubtful.push(field);
        }
    }
    doubtful.into_iter().for_each(make_string);
}

/// Excel writes a first line such as `sep=;` where it is asked to state the separator.
fn stated_separator(file: &[u8]) -> Option<char> {
    let text = file.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(file);
    match text.strip_prefix(b"sep=")? {
        [separator, b'\r' | b'\n', ..] => Some(char::from(*separator)),
        _ => None,
    }
}

/// Replaces each column's values with those of the whole file that decide its type.
fn collect_telling_values(
    settings: &Settings,
    file: &[u8],
    columns: &mut [SampledColumn],
) -> Result<(), SettingError> {
    let mut fields = Vec::new();
    let mut all_forms = Vec::new();
    for column in columns.iter_mut() {
        column.values.clear();
        fields.push(Field::new(&column.name, Type::String));
        all_forms.push(Forms::default());
    }
    visit_batches(settings, fields, file, |decoded| {
        for (index, column) in columns.iter_mut().enumerate() {
            let texts = decoded.events.column(index).as_string::<i32>();
            for text in texts.iter().flatten() {
                if all_forms[index].is_telling(text.as_bytes()) {
                    column.values.push(text.trim().to_owned());
                }
            }
        }
    })
}

/// Makes a string of each field that cannot hold one of its values. Returns whether there was any, since a record's
/// first fault hides its others.
fn make_misfits_strings(settings: &mut Settings, file: &[u8]) -> Result<bool, SettingError> {
    let mut fields = settings.definition.fields.clone();
    for field in &mut fields {
        if field.kind == Type::Geometry {
            make_string(field);
        }
    }
    if fields.iter().all(|field| field.kind == Type::String) {
        return Ok(false);
    }
    let mut is_misfit = vec![false; fields.len()];
    visit_batches(settings, fields.clone(), file, |decoded| {
        for refusal in &decoded.refusals {
            if refusal.fault.cause == Cause::Value
                && let Some(path) = &refusal.fault.field
                && let Some(index) = field_holding(&fields, path)
            {
                is_misfit[index] = fields[index].kind != Type::String;
            }
        }
    })?;
    for (field, &is_misfit) in settings.definition.fields.iter_mut().zip(&is_misfit) {
        if is_misfit {
            make_string(field);
        }
    }
    Ok(is_misfit.contains(&true))
}

/// A table's column, to be read as another type than was inferred.
pub fn with_type(mut field: Field, kind: Type) -> Field {
    if kind == Type::String {
        make_string(&mut field);
    } else {
        field.null_values = Some(null_words::all_common());
        field.kind = kind;
    }
    field
}

fn make_string(field: &mut Field) {
    *field = Field {
        aliases: field.aliases.take(),
        ..Field::new(&field.name, Type::String)
    };
}

/// The field that a fault's dotted path names, or leads into.
fn field_holding(fields: &[Field], path: &str) -> Option<usize> {
    let holds = |field: &Field| {
        let rest = path.strip_prefix(&field.name);
        field.kind.is_nested() && rest.is_some_and(|rest| rest.starts_with('.'))
    };
    let named = fields.iter().position(|field| field.name == path);
    named.or_else(|| fields.iter().position(holds))
}

fn visit_batches(
    settings: &Settings,
    fields: Vec<Field>,
    file: &[u8],
    mut visit: impl FnMut(Decoded),
) -> Result<(), SettingError> {
    let mut decoder = Decoder::new(&Settings {
        definition: Definition {
            fields,
            ..Definition::default()
        },
        ..settings.clone()
    })?;
    let Ok(()) = Stream::read_all(&mut decoder, file, |decoded| {
        visit(decoded);
        Ok::<_, Infallible>(())
    });
    Ok(())
}
