//! Finds the words, such as `N/A`, that delimited text writes in place of a missing value.
//!
//! Only a column with a type other than string counts as evidence, since in a string column such a
//! word may be a value.

use super::sample::SampledColumn;
use crate::definition::{Field, NullValue, Type};
use crate::settings::Format;

/// These mean null in every column, once any column that is not a string has one.
const FEED_WIDE_WORDS: [&str; 7] = ["NULL", "null", "Null", "N/A", "n/a", "#N/A", "\\N"];
/// These are also ordinary text, so they mean null only in the typed column that has them.
const PER_FIELD_WORDS: [&str; 6] = ["NA", "NaN", "nan", "None", "none", "-"];

/// Whether inference takes it for a missing value, where the user has listed no `null_values`.
pub(super) fn is_common_null_word(value: &str) -> bool {
    FEED_WIDE_WORDS.contains(&value) || PER_FIELD_WORDS.contains(&value)
}

pub(super) fn all_common() -> Vec<NullValue> {
    let words = FEED_WIDE_WORDS.into_iter().chain(PER_FIELD_WORDS);
    words.map(NullValue::from).collect()
}

/// Sets `null_values` in the format, and in each field that has words of its own.
pub(super) fn set_null_values(
    columns: &[SampledColumn],
    fields: &mut [Field],
    format: &mut Format,
) {
    let mut typed_columns: Vec<_> = columns
        .iter()
        .zip(fields)
        .filter(|(_, field)| field.kind != Type::String)
        .collect();

    let mut feed_wide = Vec::new();
    for word in FEED_WIDE_WORDS {
        if typed_columns
            .iter()
            .any(|(column, _)| has_word(column, word))
        {
            feed_wide.push(NullValue::from(word));
        }
    }
    for (column, field) in &mut typed_columns {
        let own: Vec<_> = PER_FIELD_WORDS
            .into_iter()
            .filter(|word| has_word(column, word))
            .map(NullValue::from)
            .collect();
        if !own.is_empty() {
            // A field's list replaces the format's, so it repeats those words.
            field.null_values = Some([own, feed_wide.clone()].concat());
        }
    }
    if !feed_wide.is_empty() {
        format.null_values = Some(feed_wide);
    }
}

fn has_word(column: &SampledColumn, word: &str) -> bool {
    column.values.iter().any(|value| value == word)
}
