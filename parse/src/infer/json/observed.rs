//! Collects the values that each member has in the sampled records.
//!
//! The result is a tree that has the shape of all records laid over each other.

use std::collections::{BTreeSet, HashMap};

use crate::format::json::scanner::{ScanError, ScanResult, Scanner};
use crate::infer::classifier::{Classifier, is_boolean};
use crate::infer::forms::Forms;
use crate::infer::numbers::is_code;
use crate::infer::sample::SAMPLE_RECORDS;
use crate::value::number::Number;

/// How many strings, and how many numbers, are kept of one member.
const KEPT_VALUES_MAX: usize = 10 * SAMPLE_RECORDS;

/// An object is taken for a geometry only if it has one of these keys. One with only x and y is
/// more often a position in some other sense.
const GEOMETRY_KEYS: [&str; 7] = [
    "\"coordinates\"",
    "\"geometries\"",
    "\"spatialReference\"",
    "\"paths\"",
    "\"rings\"",
    "\"wkb\"",
    "\"srid\"",
];

/// The values of one member, or of the items of one member's arrays. Nulls are left out.
#[derive(Default)]
pub(super) struct Observed {
    pub strings: Vec<String>,
    pub numbers: Vec<String>,
    string_forms: Forms,
    number_forms: Forms,
    /// Those of `NaN`, `Infinity` and `-Infinity` that it has had, as Python writes them.
    pub non_finite_words: BTreeSet<String>,
    pub boolean_count: usize,
    pub object_count: usize,
    /// How many of the objects are geometries.
    pub geometry_count: usize,
    /// The members of the objects, in the order in which they first appeared.
    pub members: Vec<ObservedMember>,
    member_indexes: HashMap<String, usize>,
    pub array_count: usize,
    /// The items of all the arrays together.
    pub items: Option<Box<Observed>>,
    /// Some XML element has had the member more than once, so the values are the items of a list.
    pub is_repeated: bool,
}

impl Observed {
    /// `non_finite_words`, with those of everything within it.
    pub fn all_non_finite_words(&self) -> BTreeSet<String> {
        let members = self.members.iter().map(|member| &member.values);
        let mut words = self.non_finite_words.clone();
        for inner in members.chain(self.items.as_deref()) {
            words.append(&mut inner.all_non_finite_words());
        }
        words
    }

    /// Adds text that is of whichever type it reads as.
    pub fn add_untyped(&mut self, text: &str) {
        let is_number = f64::parse(text.as_bytes()).is_ok() && !is_code(text);
        let kept = if is_number {
            &mut self.numbers
        } else {
            &mut self.strings
        };
        if is_boolean(text) {
            self.boolean_count += 1;
        } else if kept.len() < KEPT_VALUES_MAX {
            kept.push(text.to_owned());
        }
    }
}

pub(super) struct ObservedMember {
    pub name: String,
    pub values: Observed,
}

pub(super) struct Observer<'a> {
    classifier: &'a Classifier<'a>,
    /// How many different members it has met, at all levels. `limits.fields` bounds this.
    member_count: usize,
    /// It keeps the values that tell something new, in place of the first ones.
    keeps_telling: bool,
}

impl<'a> Observer<'a> {
    pub fn new(classifier: &'a Classifier<'a>, keeps_telling: bool) -> Self {
        Self {
            classifier,
            member_count: 0,
            keeps_telling,
        }
    }

    /// Reads the scanner's next value, and adds it to `observed`.
    pub fn add_value(&mut self, scanner: &mut Scanner, observed: &mut Observed) -> ScanResult {
        match scanner.peek()? {
            b'{' => self.add_object(scanner, observed)?,
            b'[' => {
                observed.array_count += 1;
                scanner.each(b']', |scanner| {
                    self.add_value(scanner, observed.items.get_or_insert_default())
                })?;
            }
            b'"' => {
                let quoted = scanner.string()?;
                let written = &scanner.text[quoted.range.clone()];
                if self.keeps(written, &observed.strings, &mut observed.string_forms)
                    && let Some(text) = scanner.text_of(&quoted)
                {
                    observed.strings.push(text);
                }
            }
            b't' | b'f' => {
                scanner.value()?;
                observed.boolean_count += 1;
            }
            _ => {
                let text = &scanner.text[scanner.value()?];
                if text.ends_with(b"NaN") || text.ends_with(b"Infinity") {
                    observed
                        .non_finite_words
                        .insert(String::from_utf8_lossy(text).into_owned());
                } else if f64::parse(text).is_ok()
                    && self.keeps(text, &observed.numbers, &mut observed.number_forms)
                {
                    let number = String::from_utf8_lossy(text).into_owned();
                    observed.numbers.push(number);
                }
            }
        }
        Ok(())
    }

    /// Adds the members that `format.inherit` names in `header`, the JSON that opens around a record.
    pub fn add_inherited(&mut self, header: &[u8], record: &mut Observed) -> ScanResult {
        let settings = self.classifier.settings;
        let mut scanner = Scanner::new(header, settings.limits.nesting);
        // Each object has its inherited members, and then the name under which the next stands.
        while let Ok(b'{' | b',') = scanner.peek() {
            scanner.position += 1;
            let name = scanner.name()?;
            let mut ahead = scanner;
            if ahead.value().is_err() {
                continue;
            }
            if settings.format.inherits(&name) {
                let index = self.member_index(name, record)?;
                self.add_value(&mut scanner, &mut record.members[index].values)?;
            }
            scanner = ahead;
        }
        Ok(())
    }

    fn keeps(&self, value: &[u8], kept: &[String], forms: &mut Forms) -> bool {
        if self.keeps_telling {
            forms.is_telling(value)
        } else {
            kept.len() < KEPT_VALUES_MAX
        }
    }

    fn add_object(&mut self, scanner: &mut Scanner, observed: &mut Observed) -> ScanResult {
        let mut lookahead = *scanner;
        let text = String::from_utf8_lossy(&scanner.text[lookahead.value()?]);
        let has_geometry_key = GEOMETRY_KEYS.iter().any(|key| text.contains(key));
        if has_geometry_key && self.classifier.is_geometry(&text) {
            observed.geometry_count += 1;
        }
        observed.object_count += 1;
        scanner.each(b'}', |scanner| {
            let index = self.member_index(scanner.name()?, observed)?;
            self.add_value(scanner, &mut observed.members[index].values)
        })
    }

    /// Adds the member if it is new.
    pub fn member_index(&mut self, name: String, object: &mut Observed) -> ScanResult<usize> {
        if let Some(&index) = object.member_indexes.get(&name) {
            return Ok(index);
        }
        if self.member_count >= self.classifier.settings.limits.fields {
            return Err(ScanError::TooManyValues);
        }
        self.member_count += 1;
        let index = object.members.len();
        object.member_indexes.insert(name.clone(), index);
        object.members.push(ObservedMember {
            name,
            values: Observed::default(),
        });
        Ok(index)
    }
}
