//! The type of each column, from its texts.

use super::{Inferred, Texts, times};
use crate::definition::{Field, NullValue, Type, fold};
use crate::geometry::ShapeReader;
use crate::reject::excerpt;
use crate::settings::{SettingError, Settings};
use crate::value::locale::Locale;
use crate::value::localized::NumberReader;
use crate::value::number::Number;
use crate::value::time::TimeReader;

/// These mean none in every column, once a typed column has one.
const NULL_WORDS: [&str; 7] = ["NULL", "null", "Null", "N/A", "n/a", "#N/A", "\\N"];
/// These are also ordinary text, so they mean none only in the typed column that has them.
const OWN_NULL_WORDS: [&str; 6] = ["NA", "NaN", "nan", "None", "none", "-"];
/// The ways of writing numbers that inference tells apart: plain, decimal commas, and grouped with a decimal point.
const STYLES: [Option<&str>; 5] = [
    None,
    Some("de-DE"),
    Some("fr-FR"),
    Some("en-US"),
    Some("de-CH"),
];

/// A few bad values do not make a column text.
pub(super) fn is_enough(fitting: usize, all: usize) -> bool {
    fitting > 0 && (all - fitting) * 100 < all
}

pub(super) struct Judge<'a> {
    settings: &'a Settings,
    /// The feed's own locale alone, or else one reader for each style.
    numbers: Vec<NumberReader>,
    times: TimeReader,
}

/// The styles that read a column, and whether they read the same values.
struct Numeric {
    styles: Vec<usize>,
    is_clear: bool,
}

impl<'a> Judge<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self, SettingError> {
        let plain = Field::new("", Type::Timestamp);
        let numbers = match Locale::of(&plain, "", settings)? {
            Some(locale) => vec![NumberReader::new(Some(locale))],
            None => STYLES
                .iter()
                .map(|style| NumberReader::new(style.and_then(Locale::find)))
                .collect(),
        };
        Ok(Self {
            settings,
            numbers,
            times: TimeReader::new(&plain, "", settings)?,
        })
    }

    pub fn is_null_word(&self, value: &str) -> bool {
        match &self.settings.format.null_values {
            Some(words) => words.iter().any(|word| word.word() == value),
            None => NULL_WORDS.contains(&value) || OWN_NULL_WORDS.contains(&value),
        }
    }

    /// Whether no type but a string could hold the value.
    pub fn is_text(&mut self, value: &str) -> bool {
        !(is_boolean(value)
            || self
                .numbers
                .iter_mut()
                .any(|style| style.read(value.as_bytes(), f64::parse).is_ok())
            || self.times.timestamp(value.as_bytes()).is_ok()
            || times::shape(value).is_some()
            || self.is_geometry(value))
    }

    pub fn is_geometry(&self, value: &str) -> bool {
        let reader = ShapeReader {
            is_y_first: false,
            drops_m: true,
            nesting: self.settings.limits.nesting,
        };
        reader.recognises(value)
    }

    pub fn is_axis(&self, name: &str) -> bool {
        let geometry = &self.settings.geometry;
        [&geometry.x, &geometry.y, &geometry.z]
            .into_iter()
            .flatten()
            .any(|axis| fold(axis) == fold(name))
    }

    pub fn is_shape(&self, name: &str) -> bool {
        self.settings
            .geometry
            .field
            .as_ref()
            .is_some_and(|field| fold(field) == fold(name))
    }

    pub fn is_named_by_geometry(&self, name: &str) -> bool {
        self.is_axis(name) || self.is_shape(name)
    }

    fn numeric(&mut self, values: &[&str], is_axis: bool) -> Numeric {
        let read = |style: &mut NumberReader| {
            values
                .iter()
                .map(|value| style.read(value.as_bytes(), f64::parse).ok())
                .collect()
        };
        let readings: Vec<Vec<_>> = self.numbers.iter_mut().map(read).collect();
        let fitting = |style: usize| readings[style].iter().flatten().count();
        let most = (0..readings.len())
            .map(fitting)
            .max()
            .filter(|&most| is_axis || is_enough(most, values.len()));
        let styles: Vec<_> = (0..readings.len())
            .filter(|&style| Some(fitting(style)) == most)
            .collect();
        Numeric {
            is_clear: styles
                .iter()
                .all(|&style| readings[style] == readings[styles[0]]),
            styles,
        }
    }

    /// With `is_thin`, the sample is too small to show that short numbers are always whole.
    pub fn fields(&mut self, columns: &[Texts], is_thin: bool, found: &mut Inferred) -> Vec<Field> {
        let is_value = |value: &&str| !value.is_empty() && !self.is_null_word(value);
        let values: Vec<Vec<_>> = columns
            .iter()
            .map(|column| {
                column
                    .values
                    .iter()
                    .map(String::as_str)
                    .filter(is_value)
                    .collect()
            })
            .collect();
        let numerics: Vec<_> = columns
            .iter()
            .zip(&values)
            .map(|(column, values)| self.numeric(values, self.is_axis(&column.name)))
            .collect();
        let only = |wanted: &[usize]| {
            numerics.iter().find(|numeric| {
                !numeric.styles.is_empty()
                    && numeric.styles.iter().all(|style| wanted.contains(style))
            })
        };
        let commas = only(&[1, 2]).map(|numeric| numeric.styles[0]);
        let has_points = only(&[0, 3, 4]).is_some();
        let usual = commas.filter(|_| !has_points).unwrap_or(0);
        found.format.locale = STYLES[usual].map(str::to_owned);
        let mut fields = Vec::new();
        for ((column, values), numeric) in columns.iter().zip(&values).zip(&numerics) {
            let mut field = Field::new(&column.name, Type::String);
            let is_mostly = |fits: &dyn Fn(&str) -> bool| {
                is_enough(
                    values.iter().filter(|value| fits(value)).count(),
                    values.len(),
                )
            };
            let is_axis = self.is_axis(&column.name);
            let is_time = self
                .settings
                .format
                .date_format
                .as_ref()
                .is_some_and(|pattern| !pattern.starts_with("epoch"))
                && times::settle(&mut field, values, self.settings, &mut Vec::new());
            if self.is_shape(&column.name) || is_mostly(&|value| self.is_geometry(value)) {
                field.kind = Type::Geometry;
            } else if is_mostly(&is_boolean) {
                field.kind = Type::Boolean;
            } else if is_time && !is_axis {
                // The feed's own pattern fits, even if it is all digits.
            } else if let Some(&first) = numeric.styles.first() {
                let is_settled = numeric.styles.contains(&usual)
                    && (numeric.is_clear || commas.is_none() || !has_points);
                let style = if is_settled { usual } else { first };
                if is_settled || numeric.is_clear {
                    field.kind = if is_axis {
                        Type::Double
                    } else {
                        self.number_type(values, style, is_thin)
                    };
                    field.locale =
                        (style != usual).then(|| STYLES[style].unwrap_or("en-US").to_owned());
                } else {
                    let mend = "set format.locale, such as \"de-DE\" or \"en-US\"";
                    found.notes.push(format!(
                        "`{}` stays a string, as {:?} can be read in two ways; {mend}",
                        column.name, values[0]
                    ));
                }
            } else if times::settle(&mut field, values, self.settings, &mut found.notes)
                && usual != 0
            {
                // The locale was found for the numbers alone.
                field.locale = values
                    .iter()
                    .any(|value| value.contains('/') || value.ends_with(['M', 'm']))
                    .then(|| "en-US".into());
            }
            if field.kind == Type::String {
                let others: Vec<_> = values
                    .iter()
                    .take(200)
                    .filter(|value| self.is_text(value))
                    .collect();
                if let Some(odd) = others
                    .first()
                    .filter(|_| 5 * others.len() <= values.len().min(200))
                {
                    let mend = "give it its type in the definition, and such values become rejects";
                    found.notes.push(format!(
                        "`{}` stays a string because of values such as {}; {mend}",
                        column.name,
                        excerpt(odd.as_bytes())
                    ));
                }
            }
            fields.push(field);
        }
        self.find_null_words(columns, &mut fields, found);
        fields
    }

    pub fn number_type(&mut self, values: &[&str], style: usize, is_thin: bool) -> Type {
        const EXACT_IN_A_DOUBLE: u64 = 1 << 53;
        let mut has_fraction = false;
        let mut largest = 0;
        for value in values {
            let is_whole = |plain: &[u8]| {
                let digits = plain
                    .strip_prefix(b"-")
                    .or(plain.strip_prefix(b"+"))
                    .unwrap_or(plain);
                let is_code = digits.len() > 1 && digits[0] == b'0';
                f64::parse(plain).map(|_| {
                    digits
                        .iter()
                        .all(u8::is_ascii_digit)
                        .then(|| i64::parse(plain).ok().filter(|_| !is_code))
                })
            };
            match self.numbers[style].read(value.as_bytes(), is_whole) {
                Ok(Some(Some(whole))) => largest = largest.max(whole.unsigned_abs()),
                Ok(Some(None)) => return Type::String,
                Ok(None) => has_fraction = true,
                Err(_) => {}
            }
        }
        match has_fraction || is_thin && largest < 1_000_000 {
            true if largest > EXACT_IN_A_DOUBLE => Type::String,
            true => Type::Double,
            false => Type::Long,
        }
    }

    fn find_null_words(&self, columns: &[Texts], fields: &mut [Field], found: &mut Inferred) {
        if self.settings.format.null_values.is_some() {
            return;
        }
        let has = |column: &Texts, word: &str| column.values.iter().any(|value| value == word);
        let is_typed = |field: &Field| field.kind != Type::String;
        let is_used = |word: &&str| {
            columns
                .iter()
                .zip(&*fields)
                .any(|(column, field)| is_typed(field) && has(column, word))
        };
        let shared: Vec<_> = NULL_WORDS
            .into_iter()
            .filter(is_used)
            .map(NullValue::from)
            .collect();
        for (column, field) in columns
            .iter()
            .zip(fields)
            .filter(|(_, field)| is_typed(field))
        {
            let own: Vec<_> = OWN_NULL_WORDS
                .into_iter()
                .filter(|word| has(column, word))
                .map(NullValue::from)
                .collect();
            field.null_values = (!own.is_empty()).then(|| [own, shared.clone()].concat());
        }
        found.format.null_values = (!shared.is_empty()).then_some(shared);
    }
}

fn is_boolean(value: &str) -> bool {
    value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false")
}
