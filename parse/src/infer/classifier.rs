//! Says what a single sampled value or column name could be, under the feed's settings.

use super::numbers::NumberStyles;
use super::{null_words, times};
use crate::definition::{Field, Type, fold};
use crate::geometry::{ShapeReader, ShapeRules};
use crate::settings::{SettingError, Settings};
use crate::value::locale::Locale;
use crate::value::time::TimeReader;

pub(super) struct Classifier<'a> {
    pub settings: &'a Settings,
    pub numbers: NumberStyles,
    times: TimeReader,
}

impl<'a> Classifier<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self, SettingError> {
        // A field with no settings of its own gets those of the feed.
        let field = Field::new("", Type::Timestamp);
        Ok(Self {
            settings,
            numbers: NumberStyles::new(Locale::of(&field, "", settings)?),
            times: TimeReader::new(&field, "", settings)?,
        })
    }

    pub fn is_null_word(&self, value: &str) -> bool {
        match &self.settings.format.null_values {
            Some(words) => words.iter().any(|word| word.word() == value),
            None => null_words::is_common_null_word(value),
        }
    }

    /// Whether trimmed text is neither empty nor a word for null.
    pub fn is_value(&self, text: &str) -> bool {
        !text.is_empty() && !self.is_null_word(text)
    }

    /// Whether no type but a string could hold the value.
    pub fn is_text(&mut self, value: &str) -> bool {
        let has_other_type = is_boolean(value)
            || self.numbers.is_number(value)
            || self.times.timestamp(value.as_bytes()).is_ok()
            || times::guess_pattern(value).is_some()
            || self.is_geometry(value);
        !has_other_type
    }

    pub fn is_geometry(&self, value: &str) -> bool {
        let reader = ShapeReader {
            is_y_first: false,
            rules: ShapeRules {
                drops_m: true,
                nesting: self.settings.limits.nesting,
            },
        };
        reader.recognises(value)
    }

    /// Whether `geometry.x`, `geometry.y` or `geometry.z` names this field.
    pub fn is_coordinate_field(&self, name: &str) -> bool {
        let geometry = &self.settings.geometry;
        [&geometry.x, &geometry.y, &geometry.z]
            .into_iter()
            .flatten()
            .any(|axis| fold(axis) == fold(name))
    }

    /// Whether `geometry.field` names this field.
    pub fn is_geometry_field(&self, name: &str) -> bool {
        match &self.settings.geometry.field {
            Some(field) => fold(field) == fold(name),
            None => false,
        }
    }
}

/// Words such as `y` and `1` are booleans too, but they do not show that a column holds booleans.
pub(super) fn is_boolean(value: &str) -> bool {
    value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false")
}
