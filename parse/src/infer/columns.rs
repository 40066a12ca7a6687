//! Gives each column of delimited text its type, from its sampled values.
//!
//! A column gets the first of these that fits nearly all of its values: geometry, boolean, the
//! feed's `date_format`, a number, any other time. Otherwise it stays a string. The style of
//! numbers is chosen for all columns together, since `1,234` alone can be read in two ways.

use super::classifier::{Classifier, is_boolean};
use super::numbers::{PLAIN, STYLE_LOCALES, StyleFit};
use super::sample::SampledColumn;
use super::share::is_nearly_all;
use super::{Inferred, null_words, times};
use crate::definition::{Field, Type};
use crate::reject::excerpt;

/// Returns a field for each column, and sets the format's `locale` and `null_values`.
pub(super) fn infer_fields(
    columns: &[SampledColumn],
    is_small_sample: bool,
    classifier: &mut Classifier,
    inferred: &mut Inferred,
) -> Vec<Field> {
    let profiles: Vec<_> = columns
        .iter()
        .map(|column| ColumnProfile::new(column, classifier))
        .collect();
    let feed_style = FeedStyle::of(&profiles);
    inferred.format.locale = STYLE_LOCALES[feed_style.style].map(str::to_owned);

    let mut chooser = TypeChooser {
        classifier,
        feed_style,
        is_small_sample,
        notes: &mut inferred.notes,
    };
    let mut fields: Vec<_> = profiles
        .iter()
        .map(|profile| chooser.field(profile))
        .collect();
    if classifier.settings.format.null_values.is_none() {
        null_words::set_null_values(columns, &mut fields, &mut inferred.format);
    }
    fields
}

/// What is known of a column before its type is chosen.
struct ColumnProfile<'a> {
    name: &'a str,
    /// The values that are neither empty nor a word for null.
    values: Vec<&'a str>,
    is_coordinate: bool,
    numbers: StyleFit,
}

impl<'a> ColumnProfile<'a> {
    fn new(column: &'a SampledColumn, classifier: &mut Classifier) -> Self {
        let values: Vec<_> = column
            .values
            .iter()
            .map(String::as_str)
            .filter(|value| classifier.is_value(value))
            .collect();
        let is_coordinate = classifier.is_coordinate_field(&column.name);
        Self {
            name: &column.name,
            numbers: classifier.numbers.fit(&values, is_coordinate),
            values,
            is_coordinate,
        }
    }

    fn nearly_all(&self, fits: impl Fn(&str) -> bool) -> bool {
        let fitting = self.values.iter().filter(|value| fits(value)).count();
        is_nearly_all(fitting, self.values.len())
    }
}

/// The style of numbers that becomes the feed's `locale`.
struct FeedStyle {
    style: usize,
    /// Some columns need a decimal comma and others a decimal point, so the feed's style says
    /// nothing about a column that could have either.
    is_mixed: bool,
}

impl FeedStyle {
    fn of(columns: &[ColumnProfile]) -> Self {
        let fits = || columns.iter().map(|column| &column.numbers);
        let with_comma = fits().find(|fit| fit.needs_decimal_comma());
        let has_point = fits().any(StyleFit::needs_decimal_point);
        let style = match with_comma {
            Some(fit) if !has_point => fit.styles[0],
            _ => PLAIN,
        };
        Self {
            style,
            is_mixed: with_comma.is_some() && has_point,
        }
    }

    /// The style in which to read a numeric column, unless that is ambiguous.
    fn style_for(&self, fit: &StyleFit) -> Option<usize> {
        if fit.styles.contains(&self.style) && (fit.is_unambiguous || !self.is_mixed) {
            Some(self.style)
        } else if fit.is_unambiguous {
            fit.styles.first().copied()
        } else {
            None
        }
    }
}

struct TypeChooser<'a, 'settings> {
    classifier: &'a mut Classifier<'settings>,
    feed_style: FeedStyle,
    is_small_sample: bool,
    notes: &'a mut Vec<String>,
}

impl TypeChooser<'_, '_> {
    fn field(&mut self, column: &ColumnProfile) -> Field {
        let mut field = Field::new(column.name, Type::String);
        // The feed's pattern is tried before numbers, since its times may be all digits.
        let is_time = self.try_feed_pattern(&mut field, column);
        let is_geometry = self.classifier.is_geometry_field(column.name)
            || column.nearly_all(|value| self.classifier.is_geometry(value));
        if is_geometry {
            field.kind = Type::Geometry;
        } else if column.nearly_all(is_boolean) {
            field.kind = Type::Boolean;
        } else if !is_time || column.is_coordinate {
            if column.numbers.styles.is_empty() {
                self.try_time(&mut field, column);
            } else {
                self.try_number(&mut field, column);
            }
        }
        if field.kind == Type::String {
            self.note_stray_text(column);
        }
        field
    }

    /// If the feed has a date pattern and the column holds times, gives the field a time type.
    fn try_feed_pattern(&self, field: &mut Field, column: &ColumnProfile) -> bool {
        let settings = self.classifier.settings;
        if !times::is_pattern(settings.format.date_format.as_deref()) {
            return false;
        }
        // `try_time` makes the same notes, if it comes to that.
        let mut ignored_notes = Vec::new();
        times::try_time_type(field, &column.values, settings, &mut ignored_notes)
    }

    fn try_number(&mut self, field: &mut Field, column: &ColumnProfile) {
        if !column.is_coordinate
            && let Some(code) = self
                .classifier
                .numbers
                .find_code(&column.values, &column.values)
        {
            let advice = "if it is a number, set its type in the definition";
            self.notes.push(format!(
                "`{}` stays a string, because {code:?} may be a code; {advice}",
                column.name
            ));
            return;
        }
        let Some(style) = self.feed_style.style_for(&column.numbers) else {
            let advice = "set format.locale, such as \"de-DE\" or \"en-US\"";
            self.notes.push(format!(
                "`{}` stays a string, because {:?} is a different number in different locales; \
                 {advice}",
                column.name, column.values[0]
            ));
            return;
        };
        field.kind = if column.is_coordinate {
            Type::Double
        } else {
            let numbers = &mut self.classifier.numbers;
            numbers.number_type(&column.values, style, self.is_small_sample)
        };
        if style != self.feed_style.style {
            field.locale = Some(STYLE_LOCALES[style].unwrap_or("en-US").to_owned());
        }
    }

    fn try_time(&mut self, field: &mut Field, column: &ColumnProfile) {
        let settings = self.classifier.settings;
        if !times::try_time_type(field, &column.values, settings, self.notes) {
            return;
        }
        // A locale that was inferred for the numbers would misread slashes, names, AM and PM.
        let has_inferred_locale = self.feed_style.style != PLAIN;
        let has_month_name = field
            .date_format
            .as_ref()
            .is_some_and(|pattern| pattern.contains("MMM"));
        let depends_on_locale =
            |value: &&str| value.contains('/') || value.ends_with(['M', 'm']) || has_month_name;
        if has_inferred_locale && column.values.iter().any(depends_on_locale) {
            field.locale = Some("en-US".into());
        }
    }

    /// Tells the user of a column that only a fifth of its values, or fewer, keep from a type.
    fn note_stray_text(&mut self, column: &ColumnProfile) {
        let first_values = &column.values[..column.values.len().min(200)];
        let is_wide_digit = |character| ('０'..='９').contains(&character);
        let is_wide_number = |value: &&&str| {
            value.contains(is_wide_digit)
                && value
                    .chars()
                    .all(|c| is_wide_digit(c) || "0123456789.,+-．，＋－".contains(c))
        };
        if let Some(value) = first_values.iter().find(is_wide_number) {
            self.notes.push(format!(
                "`{}` stays a string, because {} has full-width digits, which cannot be read as \
                 a number",
                column.name,
                excerpt(value.as_bytes())
            ));
            return;
        }
        let texts: Vec<_> = first_values
            .iter()
            .filter(|value| self.classifier.is_text(value))
            .collect();
        if texts.is_empty() || 5 * texts.len() > first_values.len() {
            return;
        }
        let advice = "if you set its type in the definition, records with such values are rejected";
        self.notes.push(format!(
            "`{}` stays a string because of values such as {}; {advice}",
            column.name,
            excerpt(texts[0].as_bytes())
        ));
    }
}
