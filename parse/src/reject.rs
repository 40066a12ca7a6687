//! Describes a record that did not become an event.
//!
//! Bad input is never an error of the decoder. It gives a [`Fault`], which says what is wrong, and
//! the decoder hands that back in a [`Reject`] together with the record's original bytes.

use std::sync::Arc;

/// The kind of fault, from a small fixed set so that it can label counters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    Framing,
    FieldCount,
    Header,
    Encoding,
    Value,
    Geometry,
    Limit,
    Schema,
    Sink,
}

impl Cause {
    pub const ALL: [Self; 9] = [
        Self::Framing,
        Self::FieldCount,
        Self::Header,
        Self::Encoding,
        Self::Value,
        Self::Geometry,
        Self::Limit,
        Self::Schema,
        Self::Sink,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Framing => "framing",
            Self::FieldCount => "field_count",
            Self::Header => "header",
            Self::Encoding => "encoding",
            Self::Value => "value",
            Self::Geometry => "geometry",
            Self::Limit => "limit",
            Self::Schema => "schema",
            Self::Sink => "sink",
        }
    }
}

/// What is wrong with a record.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub cause: Cause,
    /// The field that has the fault, if it is in one field.
    pub field: Option<String>,
    /// A message for the user, with a remedy where there is one.
    pub reason: String,
}

impl Fault {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self {
            cause,
            field: None,
            reason: reason.into(),
        }
    }

    pub fn in_field(self, name: &str) -> Self {
        Self {
            field: Some(name.to_owned()),
            ..self
        }
    }

    /// Says that `what` exceeds the setting `limits.<key>`.
    pub(crate) fn past_limit(what: &str, key: &str, limit: usize) -> Self {
        Self::new(
            Cause::Limit,
            format!("{what} exceeds limits.{key} ({limit})"),
        )
    }

    pub(crate) fn unknown_field(name: &str) -> Self {
        let name: String = name.chars().take(200).collect();
        let advice =
            "add the field to the definition, or set definition.unknown_fields = \"ignore\"";
        Self::new(
            Cause::Schema,
            format!("the definition has no field `{name}`; {advice}"),
        )
        .in_field(&name)
    }

    pub(crate) fn invalid_text() -> Self {
        Self::new(
            Cause::Encoding,
            "the bytes are not valid text in this encoding; set format.encoding",
        )
    }
}

/// A rejected record, with all that is needed to decode it again.
#[derive(Debug, Clone, PartialEq)]
pub struct Reject {
    /// The message's index in its slab.
    pub message: usize,
    /// The record's number in its message, from 1.
    pub record: u64,
    pub fault: Fault,
    /// The bytes as they arrived.
    pub raw: Vec<u8>,
    /// The text that must come before `raw` to read it again, such as the header row.
    pub header: Arc<[u8]>,
    /// The text that must come after it, such as the brackets that `header` opened.
    pub trailer: Vec<u8>,
    pub extent: Extent,
    /// Whether `raw` is from within the message's prefix and compression.
    pub is_unwrapped: bool,
}

/// Which part of the message a reject's bytes are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Record,
    Message,
    /// The start of a file, or of its record, that is too long to hold.
    Truncated,
}

/// Quotes a value for use in a reason, and cuts it if it is long.
pub(crate) fn excerpt(value: &[u8]) -> String {
    const SHOWN_BYTES_MAX: usize = 60;
    let ellipsis = if value.len() > SHOWN_BYTES_MAX {
        "…"
    } else {
        ""
    };
    format!(
        "{:?}{ellipsis}",
        String::from_utf8_lossy(&value[..value.len().min(SHOWN_BYTES_MAX)])
    )
}
