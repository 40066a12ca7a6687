//! The twin's reading of one message of delimited UTF-8 text: its titles, its header and its
//! records.

use super::split::{TextField, TextRecord, split};
use super::value::{convert, trimmed};
use crate::definition::fold;
use crate::format::delimited::{Dialect, layout};
use crate::transcode::BYTE_ORDER_MARK;
use crate::value::time::TimeReader;
use crate::{Field, Settings, Type};

/// What became of one record.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub message: usize,
    /// The record's number in its message, from 1.
    pub record: u64,
    /// The values of an event as text, or else the bytes of a reject.
    pub result: Result<Vec<Option<String>>, Vec<u8>>,
}

fn is_empty(field: &TextField) -> bool {
    trimmed(&field.value).is_empty()
}

fn is_blank(record: &TextRecord) -> bool {
    match record.fields.as_deref() {
        None => false,
        Some([only]) if only.is_quoted => false,
        Some(fields) => fields.iter().all(is_empty),
    }
}

/// The fields as names in lower case, without the empty ones at the end.
fn names_in(record: &TextRecord) -> Vec<String> {
    let fields = record.fields.as_deref().unwrap_or_default();
    let last_name = fields.iter().rposition(|field| !is_empty(field));
    let len = last_name.map_or(0, |last| last + 1);
    fields[..len]
        .iter()
        .map(|field| fold(&layout::name(&field.value)))
        .collect()
}

/// Whether the header has each of the `declared` names once, and no carriage return inside an
/// unquoted name.
fn is_usable_header(header: &TextRecord, declared: &[String]) -> bool {
    let has_return =
        |field: &TextField| !field.is_quoted && field.value.trim_ascii().contains(&b'\r');
    let names = names_in(header);
    let occurs_once = |wanted: &String| names.iter().filter(|name| *name == wanted).count() == 1;
    !header.fields.iter().flatten().any(has_return) && declared.iter().all(occurs_once)
}

/// The message without a byte order mark at its start, or NUL bytes at its end.
pub(super) fn text_of(message: &[u8]) -> &[u8] {
    let mut text = message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message);
    while let [rest @ .., 0] = text {
        text = rest;
    }
    text
}

/// Returns the outcome of each record that is not skipped. `index` is the message's index in its
/// slab.
pub(super) fn read_message(index: usize, message: &[u8], settings: &Settings) -> Vec<Outcome> {
    let format = &settings.format;
    let message = text_of(message);
    let reject_message = || {
        vec![Outcome {
            message: index,
            record: 1,
            result: Err(message.to_vec()),
        }]
    };
    let dialect = Dialect::new(format).expect("a valid dialect");
    let records = split(message, &dialect, settings.limits.record_bytes);

    let titles = format.skip_rows.unwrap_or(0) as usize;
    let mut numbered: Vec<_> = (1..)
        .zip(&records)
        .skip(titles)
        .filter(|(_, record)| !is_blank(record))
        .collect();
    let has_only_titles = numbered.is_empty() && !records.iter().all(is_blank);
    if has_only_titles {
        return reject_message();
    }

    let fields = &settings.definition.fields;
    let declared: Vec<_> = fields
        .iter()
        .map(|field| field.name.to_lowercase())
        .collect();
    let mut columns = declared.clone();
    let mut is_usable = true;
    if format.header == Some(true)
        && let Some(&(_, first)) = numbered.first()
        && names_in(first).iter().any(|name| declared.contains(name))
    {
        numbered.remove(0);
        columns = names_in(first);
        is_usable = is_usable_header(first, &declared);
        if !is_usable && numbered.is_empty() {
            return reject_message();
        }
    }

    let mut times =
        TimeReader::new(&Field::new("", Type::Timestamp), "", settings).expect("a valid zone");
    let mut outcomes = Vec::new();
    for (number, record) in numbered {
        let names = names_in(record);
        let is_repeated_header = names == columns || names == declared;
        if is_repeated_header {
            continue;
        }
        let values = if is_usable {
            read_values(record, &columns, settings, &mut times)
        } else {
            None
        };
        outcomes.push(Outcome {
            message: index,
            record: number,
            result: values.ok_or_else(|| record.raw.clone()),
        });
    }
    outcomes
}

/// Returns the value of each field of the definition, or `None` if the record is a reject.
fn read_values(
    record: &TextRecord,
    columns: &[String],
    settings: &Settings,
    times: &mut TimeReader,
) -> Option<Vec<Option<String>>> {
    let cells = record.fields.as_ref()?;
    let extra_cells = cells.get(columns.len()..)?;
    if str::from_utf8(&record.raw).is_err() || !extra_cells.iter().all(is_empty) {
        return None;
    }
    let mut values = Vec::new();
    for field in &settings.definition.fields {
        let name = field.name.to_lowercase();
        let column = columns.iter().position(|column| *column == name)?;
        values.push(convert(&cells[column], field, &settings.format, times).ok()?);
    }
    Some(values)
}
