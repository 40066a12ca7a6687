//! GeoJSON collections and Esri feature sets, and the members that give their geometries a meaning.
//!
//! Such a member may stand after the features, so a collection is read ahead to its end before its first feature.

use super::scanner::{Halt, Scanner, Step};
use super::{Frame, Json};
use crate::column::row::RowBuilder;
use crate::column::table::Table;
use crate::format::Cursor;
use crate::geometry::{FEATURE_SET, Quantization, Reference};
use crate::reject::{Cause, Fault};
use crate::slab::Cell;

/// What a collection or a feature says about its geometries, as the JSON text of each member.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Members<'a> {
    reference: Option<&'a [u8]>,
    transform: Option<&'a [u8]>,
    has_z: bool,
    has_m: bool,
}

impl<'a> Members<'a> {
    /// Takes note of a member, if it is one of these. Of two that say the same thing, the first counts.
    pub fn note(&mut self, name: &[u8], value: &'a [u8]) {
        match name {
            _ if value == b"null" => {}
            b"crs" | b"spatialReference" => self.reference = self.reference.or(Some(value)),
            b"transform" => self.transform = self.transform.or(Some(value)),
            b"hasZ" => self.has_z |= value == b"true",
            b"hasM" => self.has_m |= value == b"true",
            _ => {}
        }
    }

    /// Passes over the features, where the scanner stands, and notes the members after them.
    fn read_ahead(&mut self, scanner: &mut Scanner<'a>) -> Step {
        scanner.brackets()?;
        while scanner.more(b'}')? {
            let name = scanner.name()?;
            let value = scanner.value()?;
            self.note(name.as_bytes(), &scanner.text[value]);
        }
        Ok(())
    }

    /// The start of a collection in which a rejected feature reads as it did in its own.
    fn header(&self) -> Vec<u8> {
        let mut header = b"{".to_vec();
        if self.has_z {
            header.extend_from_slice(br#""hasZ":true,"#);
        }
        if self.has_m {
            header.extend_from_slice(br#""hasM":true,"#);
        }
        if let Some(transform) = self.transform {
            header.extend_from_slice(br#""transform":"#);
            header.extend_from_slice(transform);
            header.push(b',');
        }
        header.extend_from_slice(br#""crs":"#);
        header.extend_from_slice(self.reference.unwrap_or(b"null"));
        header.extend_from_slice(br#","features":["#);
        header
    }
}

/// The same members, in the form in which they go to the column with each geometry.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    /// Such as `SRID=EPSG:3857;`, or empty.
    label: String,
    /// As JSON.
    transform: Option<String>,
    has_z: bool,
    has_m: bool,
}

impl Inherited {
    /// With what a collection or a feature within says itself.
    pub fn with(&self, members: &Members) -> Self {
        let label = members.reference.and_then(label);
        let transform = members.transform.map(short_transform);
        Self {
            label: label.unwrap_or_else(|| self.label.clone()),
            transform: transform.or_else(|| self.transform.clone()),
            has_z: self.has_z || members.has_z,
            has_m: self.has_m || members.has_m,
        }
    }

    /// A cell of the geometry with all that it inherits, unless that is nothing.
    pub fn cell(&self, geometry: &[u8], builder: &mut RowBuilder) -> Option<Cell> {
        let label = self.label.as_bytes();
        if let Some(members) = geometry.strip_suffix(b"}")
            && members.trim_ascii_end() != b"{"
            && self.changes_positions(geometry)
        {
            let end = format!(
                r#","{FEATURE_SET}":{{"hasZ":{},"hasM":{},"transform":{}}}}}"#,
                self.has_z,
                self.has_m,
                self.transform.as_deref().unwrap_or("null"),
            );
            Some(builder.keep(&[label, members, end.as_bytes()]))
        } else if label.is_empty() {
            None
        } else {
            Some(builder.keep(&[label, geometry]))
        }
    }

    /// A third number is a height anyway, unless something says that there are measures.
    fn changes_positions(&self, geometry: &[u8]) -> bool {
        self.transform.is_some()
            || self.has_m
            || self.has_z && memchr::memmem::find(geometry, b"hasM").is_some()
    }
}

/// What puts a geometry's text into the reference that `json` states, if it states one.
fn label(json: &[u8]) -> Option<String> {
    let value = serde_json::from_slice(json).ok();
    match value.as_ref().map(Reference::from_json) {
        Some(Ok(None)) => None,
        Some(Ok(Some(reference))) => Some(label_of(reference)),
        _ => Some("SRID=unknown;".into()),
    }
}

pub(super) fn label_of(reference: Reference) -> String {
    format!("SRID={reference};")
}

/// Each geometry gets a copy, so its length must not be the sender's to choose. A faulty one stays faulty.
fn short_transform(json: &[u8]) -> String {
    let value = serde_json::from_slice(json).unwrap_or_default();
    match Quantization::from_json(&value) {
        Ok(quantization) => quantization.to_json().to_string(),
        Err(_) => "{}".into(),
    }
}

impl Json {
    /// The scanner stands at the features. `text` is all of the message that has come, and may reach further.
    pub(super) fn enter_collection<'a>(
        &mut self,
        scanner: &mut Scanner,
        text: &'a [u8],
        is_unfinished: bool,
        mut members: Members<'a>,
    ) -> Step {
        let mut ahead = Scanner { text, ..*scanner };
        // Each collection that is cut short would otherwise have the rest of the message read again.
        if self.looked_ahead > 16 * text.len() {
            ahead.text = &[];
        }
        let outcome = members.read_ahead(&mut ahead);
        if is_unfinished {
            self.looked_ahead = 0;
        } else {
            self.looked_ahead += ahead.at - scanner.at;
        }
        // A file is read ahead as far as a message may be long.
        let may_wait = is_unfinished && text.len() - scanner.at < self.limits.message_bytes;
        if outcome == Err(Halt::RanOut) && may_wait {
            // An empty text tells `advance` to wait, however long this one is.
            scanner.text = &[];
            return Err(Halt::RanOut);
        }
        if let Some(features) = &mut self.features {
            features.inherited = Inherited::default().with(&members);
        }
        self.enter(Frame::Collection, &members.header(), b"]}");
        self.frames.push(Frame::Array);
        scanner.at += 1;
        Ok(())
    }

    pub(super) fn forget_collection(&mut self) {
        if let Some(features) = &mut self.features {
            features.inherited = Inherited::default();
        }
    }

    /// Passes over one of the collection's later members. One that its features were read without is a reject.
    pub(super) fn after_features(
        &mut self,
        scanner: &mut Scanner,
        at: &mut Cursor,
        table: &mut Table,
    ) -> Step {
        let start = scanner.at;
        let name = scanner.name()?;
        let value = scanner.value()?;
        let mut late = Members::default();
        late.note(name.as_bytes(), &scanner.text[value]);
        if let Some(advice) = self.advice_if_missed(&late) {
            let reason = format!(
                "the collection states `{name}` past limits.message_bytes or after damaged JSON, so its features \
                 were read without it; {advice}"
            );
            let fault = Fault::new(Cause::Limit, reason);
            self.refuse((start, scanner.at), fault, at, table);
        }
        Ok(())
    }

    fn advice_if_missed(&self, late: &Members) -> Option<&'static str> {
        let features = self.features.as_ref()?;
        let applied = &features.inherited;
        if applied.label.is_empty()
            && let Some(label) = late.reference.and_then(label)
            && label != features.feed_label
        {
            return Some("state it as geometry.spatial_reference");
        }
        let is_missed = late.transform.is_some() && applied.transform.is_none()
            || late.has_m && !applied.has_m && !applied.has_z
            || late.has_z && !applied.has_z && applied.has_m;
        if is_missed {
            return Some("raise the limit, or have the sender write it before the features");
        }
        None
    }
}
