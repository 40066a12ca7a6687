//! A field's `null_values`: the words and numbers that stand for null in the input, such as `N/A`
//! or -999.
//!
//! Words are compared with a value's text before it is converted. Numbers are compared by value, so
//! that -999 also matches `-999.0`; that happens after conversion, in [`nulls_with_sentinels`].

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::definition::NullValue;
use crate::value::localized::NumberReader;
use crate::value::number::{Number, scaled};
use crate::value::standard::standard_time;
use crate::value::typed::{Value, midnight};
use crate::value::{ValueError, trim};

#[derive(Default)]
pub(super) struct Sentinels {
    words: Vec<Vec<u8>>,
    /// The sentinels that are numbers, as text with no locale. Only a number field has any.
    numbers: Vec<Vec<u8>>,
    /// The same numbers, parsed.
    doubles: Vec<f64>,
    /// The sentinels that are whole numbers, to compare with times that come as a count.
    epoch_counts: Vec<i64>,
    /// The sentinels that are times, in microseconds, to compare with typed times.
    instants: Vec<i64>,
    reader: NumberReader,
    has_any: bool,
    is_time_field: bool,
}

/// Returns the text if it is a number in no locale.
fn plain_form(text: &[u8]) -> Result<Vec<u8>, ValueError> {
    f64::parse(text).map(|_| text.to_vec())
}

impl Sentinels {
    pub fn of_words(values: &[NullValue]) -> Self {
        let words: Vec<_> = values.iter().map(NullValue::word).collect();
        Self {
            epoch_counts: words.iter().flat_map(|word| word.parse()).collect(),
            instants: words.iter().flat_map(|word| standard_time(word)).collect(),
            words: words.into_iter().map(String::into_bytes).collect(),
            has_any: !values.is_empty(),
            ..Self::default()
        }
    }

    pub fn of_times(values: &[NullValue]) -> Self {
        Self {
            is_time_field: true,
            ..Self::of_words(values)
        }
    }

    /// A sentinel that the feed file gives as a string is read in the field's locale if it can be.
    /// One that it gives as a number is in no locale.
    pub fn of_numbers(values: &[NullValue], mut reader: NumberReader) -> Self {
        let mut words = Vec::new();
        let mut numbers = Vec::new();
        for value in values {
            let word = value.word().into_bytes();
            let plain = plain_form(&word);
            let is_string = matches!(value, NullValue::Word(_));
            if !is_string && let Ok(number) = plain {
                numbers.push(number);
                continue;
            }
            let Ok(number) = reader.read(&word, plain_form).or(plain) else {
                words.push(word);
                continue;
            };
            // A localized number must not match as a word: the German `1.000` is not JSON's 1.000.
            if number == word {
                words.push(word);
            }
            numbers.push(number);
        }
        Self {
            doubles: numbers.iter().flat_map(|text| f64::parse(text)).collect(),
            words,
            numbers,
            reader,
            has_any: !values.is_empty(),
            ..Self::default()
        }
    }

    /// The sentinels that are numbers of a column's type, which `parse` reads.
    pub fn numbers<T>(&self, parse: impl Fn(&[u8]) -> Result<T, ValueError>) -> Vec<T> {
        self.numbers.iter().flat_map(|text| parse(text)).collect()
    }

    #[inline]
    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    #[inline]
    pub fn matches_word(&self, text: &[u8]) -> bool {
        let text = trim(text);
        self.words.iter().any(|word| word == text)
            || (self.is_time_field && self.matches_epoch_count(text))
    }

    /// An epoch count may be written with a fraction, as `0.0`.
    fn matches_epoch_count(&self, text: &[u8]) -> bool {
        if self.epoch_counts.is_empty() || !text.ends_with(b"0") {
            return false;
        }
        let Ok(count) = scaled(text, 0) else {
            return false;
        };
        self.epoch_counts.iter().any(|&known| count == known.into())
    }

    /// Whether a text that could not be converted is a sentinel all the same, as 99999.0 may be in
    /// a column of shorts.
    pub fn matches_number(&mut self, text: &[u8], is_unquoted: bool) -> bool {
        let number = if is_unquoted {
            f64::parse(text)
        } else {
            self.reader.read(text, f64::parse)
        };
        number.is_ok_and(|number| self.doubles.contains(&number))
    }

    /// Whether `matches` must look at this value. Integers and doubles are left to
    /// `nulls_with_sentinels`.
    #[inline(always)]
    pub fn may_match(&self, value: &Value) -> bool {
        !matches!(value, Value::Integer(_) | Value::Double(_)) && self.has_any
    }

    pub fn matches(&self, value: &Value) -> bool {
        if !self.may_match(value) {
            return false;
        }
        let matches_time = |count: i64, micros: Option<i64>| {
            self.epoch_counts.contains(&count)
                || micros.is_some_and(|micros| self.instants.contains(&micros))
        };
        match *value {
            Value::Text(text) => self.matches_word(text),
            Value::Bytes(bytes) => self.words.iter().any(|word| word == bytes),
            Value::Boolean(true) => self.matches_word(b"true"),
            Value::Boolean(false) => self.matches_word(b"false"),
            // They are compared as floats, because the float -999.9 widens to the double
            // -999.900024.
            Value::Float(float) => self.doubles.iter().any(|&number| number as f32 == float),
            Value::Date(days) => matches_time(days.into(), midnight(days)),
            Value::Time(time) => matches_time(time.count, time.micros().map(|(micros, _)| micros)),
            _ => false,
        }
    }
}

/// Returns `nulls` with every row added whose value is a sentinel.
pub(super) fn nulls_with_sentinels<T: PartialEq>(
    values: &[T],
    sentinels: &[T],
    nulls: Option<NullBuffer>,
) -> Option<NullBuffer> {
    if sentinels.is_empty() {
        return nulls;
    }
    let valid = BooleanBuffer::collect_bool(values.len(), |row| !sentinels.contains(&values[row]));
    NullBuffer::union(nulls.as_ref(), Some(&NullBuffer::new(valid)))
}
