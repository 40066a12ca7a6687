//! Gives each member of JSON records its type, from the values that it was seen to have.
//!
//! JSON has types of its own, so a string stays a string unless it is a time or a geometry, or
//! stands among numbers. A member of mixed types becomes a string, which holds its JSON text.

use super::observed::Observed;
use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Field, NullValue, Type};
use crate::infer::classifier::Classifier;
use crate::infer::numbers::PLAIN;
use crate::infer::share::is_nearly_all;
use crate::infer::times;
use crate::settings::Settings;
use crate::value::number::Number;

pub(super) struct MemberTyper<'a> {
    pub settings: &'a Settings,
    pub classifier: Classifier<'a>,
    pub is_small_sample: bool,
    pub notes: &'a mut Vec<String>,
}

impl MemberTyper<'_> {
    /// Adds a field for each member of `object`, with `prefix` before its name.
    pub fn add_fields(&mut self, prefix: &str, object: &Observed, fields: &mut Vec<Field>) {
        let flattens = self.settings.format.flatten == Some(true);
        for member in &object.members {
            let name = format!("{prefix}{}", member.name);
            let mut field = self.field(&name, &name, &member.values, 0);
            let words = member.values.all_non_finite_words();
            if !words.is_empty() && self.settings.format.null_values.is_none() {
                field.null_values = Some(words.into_iter().map(NullValue::Word).collect());
            }
            if flattens && matches!(field.kind, Type::Struct(_)) {
                self.add_fields(&format!("{name}_"), &member.values, fields);
            } else {
                fields.push(field);
            }
        }
    }

    /// `path` is the dotted name by which the `[geometry]` settings would refer to the field.
    fn field(&mut self, name: &str, path: &str, observed: &Observed, depth: usize) -> Field {
        if observed.is_repeated && depth < TYPE_DEPTH_MAX {
            let item = self.single_field(name, "", observed, depth + 1);
            return Field::new(name, Type::List(Box::new(item.kind)));
        }
        self.single_field(name, path, observed, depth)
    }

    fn single_field(&mut self, name: &str, path: &str, observed: &Observed, depth: usize) -> Field {
        let strings: Vec<_> = observed
            .strings
            .iter()
            .map(|text| text.trim())
            .filter(|text| !text.is_empty())
            .collect();
        let total = strings.len()
            + observed.numbers.len()
            + observed.boolean_count
            + observed.object_count
            + observed.array_count;

        if depth == 0 && self.is_geometry(name, observed, &strings, total) {
            return Field::new(name, Type::Geometry);
        }
        if self.classifier.is_coordinate_field(path) {
            return Field::new(name, Type::Double);
        }
        if depth == TYPE_DEPTH_MAX {
            return Field::new(name, Type::String);
        }
        let could_be_struct = !observed.members.is_empty() && observed.geometry_count == 0;
        if could_be_struct && is_nearly_all(observed.object_count, total) {
            return Field::new(name, self.struct_type(path, observed, depth));
        }
        if is_nearly_all(observed.array_count, total) {
            return Field::new(name, self.list_type(name, observed, depth));
        }
        if is_nearly_all(observed.boolean_count, total) {
            return Field::new(name, Type::Boolean);
        }
        // What is not finite is no whole number either, even if the others happen to be.
        if !observed.non_finite_words.is_empty() && observed.numbers.len() == total {
            return Field::new(name, Type::Double);
        }
        if let Some(kind) = self.number_type(observed, &strings, total) {
            return Field::new(name, kind);
        }
        if is_nearly_all(strings.len(), total) {
            return self.time_or_string_field(name, &strings, depth);
        }
        Field::new(name, Type::String)
    }

    fn is_geometry(&self, name: &str, observed: &Observed, strings: &[&str], total: usize) -> bool {
        let in_strings = strings
            .iter()
            .filter(|text| self.classifier.is_geometry(text))
            .count();
        self.classifier.is_geometry_field(name)
            || is_nearly_all(observed.geometry_count + in_strings, total)
    }

    fn struct_type(&mut self, path: &str, observed: &Observed, depth: usize) -> Type {
        let mut fields = Vec::new();
        for member in &observed.members {
            let member_path = format!("{path}.{}", member.name);
            fields.push(self.field(&member.name, &member_path, &member.values, depth + 1));
        }
        Type::Struct(fields)
    }

    fn list_type(&mut self, name: &str, observed: &Observed, depth: usize) -> Type {
        let item_type = match &observed.items {
            Some(items) => self.field(name, "", items, depth + 1).kind,
            None => Type::String,
        };
        Type::List(Box::new(item_type))
    }

    /// Numbers in quotes count too, but only if the member also has some without.
    fn number_type(&mut self, observed: &Observed, strings: &[&str], total: usize) -> Option<Type> {
        if observed.numbers.is_empty() {
            return None;
        }
        let mut values: Vec<_> = observed.numbers.iter().map(String::as_str).collect();
        let quoted = strings
            .iter()
            .filter(|text| f64::parse(text.as_bytes()).is_ok());
        values.extend(quoted);
        if self
            .classifier
            .numbers
            .find_code(strings, &values)
            .is_some()
        {
            return Some(Type::String);
        }
        if !is_nearly_all(values.len(), total) {
            return None;
        }
        let numbers = &mut self.classifier.numbers;
        Some(numbers.number_type(&values, PLAIN, self.is_small_sample))
    }

    fn time_or_string_field(&mut self, name: &str, strings: &[&str], depth: usize) -> Field {
        let mut field = Field::new(name, Type::String);
        times::try_time_type(&mut field, strings, self.settings, self.notes);
        // A definition cannot give a nested field a pattern of its own.
        if depth > 0 && field.date_format.is_some() {
            return Field::new(name, Type::String);
        }
        field
    }
}
