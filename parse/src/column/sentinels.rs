//! A field's `null_values`: the words and numbers that stand for no value.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::definition::NullValue;
use crate::value::localized::NumberReader;
use crate::value::number::{Number, scaled};
use crate::value::standard::standard_time;
use crate::value::typed::{Value, midnight};
use crate::value::{Misfit, trim};

#[derive(Default)]
pub(super) struct Sentinels {
    words: Vec<Vec<u8>>,
    /// Those that are numbers, in their plain form. Only a number field has any.
    numbers: Vec<Vec<u8>>,
    doubles: Vec<f64>,
    /// Those that are whole numbers or times, for times that come as a count.
    counts: Vec<i64>,
    instants: Vec<i64>,
    reader: NumberReader,
    is_any: bool,
    is_of_times: bool,
}

fn plain_form(text: &[u8]) -> Result<Vec<u8>, Misfit> {
    f64::parse(text).map(|_| text.to_vec())
}

impl Sentinels {
    pub fn of_words(values: &[NullValue]) -> Self {
        let words: Vec<_> = values.iter().map(NullValue::word).collect();
        Self {
            counts: words.iter().flat_map(|word| word.parse()).collect(),
            instants: words.iter().flat_map(|word| standard_time(word)).collect(),
            words: words.into_iter().map(String::into_bytes).collect(),
            is_any: !values.is_empty(),
            ..Self::default()
        }
    }

    pub fn of_times(values: &[NullValue]) -> Self {
        Self {
            is_of_times: true,
            ..Self::of_words(values)
        }
    }

    /// A word is read in the field's locale if it can be. A number in the feed file is in no locale.
    pub fn of_numbers(values: &[NullValue], mut reader: NumberReader) -> Self {
        let mut words = Vec::new();
        let mut numbers = Vec::new();
        for value in values {
            let word = value.word().into_bytes();
            let plain = plain_form(&word);
            if plain.is_ok() && !matches!(value, NullValue::Word(_)) {
                numbers.extend(plain);
            } else {
                let number = reader.read(&word, plain_form).or(plain);
                // The German `1.000` is not the JSON number 1.000.
                if number.as_ref().is_ok_and(|number| *number == word) || number.is_err() {
                    words.push(word);
                }
                numbers.extend(number);
            }
        }
        Self {
            doubles: numbers.iter().flat_map(|text| f64::parse(text)).collect(),
            words,
            numbers,
            reader,
            is_any: !values.is_empty(),
            ..Self::default()
        }
    }

    /// The numbers that a column's type can hold.
    pub fn numbers<T>(&self, parse: impl Fn(&[u8]) -> Result<T, Misfit>) -> Vec<T> {
        self.numbers.iter().flat_map(|text| parse(text)).collect()
    }

    #[inline]
    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    #[inline]
    pub fn has_word(&self, text: &[u8]) -> bool {
        let text = trim(text);
        self.words.iter().any(|word| word == text) || self.is_of_times && self.has_count(text)
    }

    /// An epoch count may be written with a fraction, as `0.0`.
    fn has_count(&self, text: &[u8]) -> bool {
        !self.counts.is_empty()
            && text.ends_with(b"0")
            && scaled(text, 0)
                .is_ok_and(|count| self.counts.iter().any(|&known| count == known.into()))
    }

    /// For a text that did not fit its column, as 99999.0 does not fit a short.
    pub fn has_number(&mut self, text: &[u8], is_bare: bool) -> bool {
        let number = if is_bare {
            f64::parse(text)
        } else {
            self.reader.read(text, f64::parse)
        };
        number.is_ok_and(|number| self.doubles.contains(&number))
    }

    /// Other numbers are found by `without_sentinels`, once they have the column's type.
    #[inline(always)]
    pub fn may_have(&self, value: &Value) -> bool {
        !matches!(value, Value::Integer(_) | Value::Double(_)) && self.is_any
    }

    pub fn has(&self, value: &Value) -> bool {
        if !self.may_have(value) {
            return false;
        }
        let has_time = |count: i64, micros: Option<i64>| {
            self.counts.contains(&count) || micros.is_some_and(|at| self.instants.contains(&at))
        };
        match *value {
            Value::Text(text) => self.has_word(text),
            Value::Bytes(bytes) => self.words.iter().any(|word| word == bytes),
            Value::Boolean(true) => self.has_word(b"true"),
            Value::Boolean(false) => self.has_word(b"false"),
            // As a double, the float -999.9 is -999.900024.
            Value::Float(float) => self.doubles.iter().any(|&number| number as f32 == float),
            Value::Date(days) => has_time(days.into(), midnight(days)),
            Value::Time(time) => has_time(time.count, time.micros().map(|(micros, _)| micros)),
            _ => false,
        }
    }
}

/// The validity of `values`, with each sentinel among them null too.
pub(super) fn without_sentinels<T: PartialEq>(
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
