//! What the names in an expression stand for: the events' fields, and the columns of their messages.
//!
//! `value` is the event as a struct. A column of the message can always be named with the prefix `kafka_`.

use std::cell::RefCell;
use std::collections::HashSet;

use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::arrangement::{ColumnSource, find_field};
use super::mistake::{Mistake, Place, unknown_name};
use super::node::Node;

pub const MESSAGE_PREFIX: &str = "kafka_";
const VALUE: &str = "value";

pub struct Scope {
    fields: Vec<FieldRef>,
    /// The key, the value and the rest, in Spark's order. It is empty if there are only the fields.
    message: Vec<FieldRef>,
    used_of_message: RefCell<HashSet<usize>>,
    /// The format gives a whole message as the field `value`. Steps may have added others.
    pub has_bare_value: bool,
    passed_over: RefCell<Vec<String>>,
}

/// Which wins, where a field and a column of the message have one name.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Field,
    Message,
}

impl Scope {
    /// The type of a message column named `value` is not looked at.
    pub fn new(fields: &Fields, message: &[FieldRef]) -> Self {
        Self {
            fields: fields.to_vec(),
            message: message.to_vec(),
            used_of_message: RefCell::default(),
            has_bare_value: is_bare_value(fields),
            passed_over: RefCell::default(),
        }
    }

    pub fn fields(&self) -> &[FieldRef] {
        &self.fields
    }

    /// For the expressions that are compiled from now on.
    pub fn set_fields(&mut self, fields: Vec<FieldRef>) {
        self.fields = fields;
    }

    /// Whether any expression so far needs the message's column of this index.
    pub fn uses(&self, message_column: usize) -> bool {
        self.used_of_message.borrow().contains(&message_column)
    }

    /// What a name means that is a whole item of a select list.
    pub fn preference_of_item(&self, name: &str) -> Preference {
        if self.has_bare_value && name.eq_ignore_ascii_case(VALUE) {
            return Preference::Field;
        }
        if self.hides_field(name) {
            self.passed_over.borrow_mut().push(name.to_lowercase());
        }
        Preference::Message
    }

    /// The items of select lists so far that mean a column of the message, though there is such a field too.
    pub fn passed_over(&self) -> Vec<String> {
        self.passed_over.borrow().clone()
    }

    /// Whether a column of the message is as good a match as a field. An exact name beats one that differs in case.
    fn hides_field(&self, name: &str) -> bool {
        match find_field(&self.fields, name).zip(find_field(&self.message, name)) {
            Some((field, column)) => {
                self.message[column].name() == name || self.fields[field].name() != name
            }
            None => false,
        }
    }

    pub fn find(&self, name: &str, place: Place, preference: Preference) -> Option<Node> {
        let prefers_message = preference == Preference::Message && self.hides_field(name);
        if let Some(index) = find_field(&self.fields, name).filter(|_| !prefers_message) {
            return Some(self.field(index, place));
        }
        if let Some(index) = find_field(&self.message, name) {
            return Some(self.message_column(index, place));
        }
        let unprefixed = name.to_lowercase().strip_prefix(MESSAGE_PREFIX)?.to_owned();
        let column = self.message_column(find_field(&self.message, &unprefixed)?, place);
        Some(column.named(&format!("{MESSAGE_PREFIX}{unprefixed}")))
    }

    pub fn unknown(&self, name: &str, place: Place) -> Mistake {
        let all = self.fields.iter().chain(&self.message);
        let mut seen = HashSet::new();
        let names = all.map(|field| field.name().as_str());
        let known: Vec<_> = names.filter(|name| seen.insert(*name)).collect();
        Mistake::new(place, unknown_name("column", name, &known))
    }

    pub fn has_message(&self) -> bool {
        !self.message.is_empty()
    }

    /// What `*` stands for. As in Spark, those are the message's columns if there is a message.
    pub fn all(&self, place: Place) -> Vec<Node> {
        if self.has_message() {
            return (0..self.message.len())
                .map(|index| self.message_column(index, place))
                .collect();
        }
        (0..self.fields.len())
            .map(|index| self.field(index, place))
            .collect()
    }

    fn field(&self, index: usize, place: Place) -> Node {
        Node::column(&self.fields[index], place, ColumnSource::Path(vec![index]))
    }

    fn message_column(&self, index: usize, place: Place) -> Node {
        if self.message[index].name() == VALUE {
            return self.value(place);
        }
        self.used_of_message.borrow_mut().insert(index);
        Node::computed(&*self.message[index], place, move |evaluation, needed| {
            evaluation.message_column(index, needed)
        })
    }

    fn value(&self, place: Place) -> Node {
        if is_bare_value(&self.fields) {
            return self.field(0, place);
        }
        let fields = Fields::from(&self.fields[..]);
        let sources = (0..fields.len())
            .map(|index| ColumnSource::Path(vec![index]))
            .collect();
        let field = Field::new(VALUE, DataType::Struct(fields.clone()), true);
        Node::column(&field, place, ColumnSource::Struct(fields, sources))
    }
}

/// Whether a format gives a whole message as its one field, `value`.
pub fn is_bare_value(fields: &[FieldRef]) -> bool {
    matches!(fields, [only] if only.name() == VALUE)
}
