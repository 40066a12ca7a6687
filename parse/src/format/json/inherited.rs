//! The members of a collection or a feature that change the meaning of its geometries: the spatial
//! reference, Esri's quantization `transform`, `hasZ` and `hasM`.
//!
//! The geometry column sees one geometry's text at a time. So that text is rewritten to include
//! these members: the reference as a prefix `SRID=...;`, and the others as one more member of the
//! geometry's object.

use super::scanner::{ScanResult, Scanner};
use crate::column::row::RowBuilder;
use crate::geometry::{FEATURE_SET, Quantization, Reference};
use crate::slab::Cell;

/// What a collection or a feature says about its geometries, as the JSON text of each member.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct GeometryMembers<'a> {
    reference: Option<&'a [u8]>,
    transform: Option<&'a [u8]>,
    has_z: bool,
    has_m: bool,
}

impl<'a> GeometryMembers<'a> {
    /// Remembers a member if it is one of these. If one is given twice, the first counts.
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

    /// Skips the array of features at the scanner, and notes the members after it.
    pub fn read_ahead(&mut self, scanner: &mut Scanner<'a>) -> ScanResult {
        scanner.skip_by_brackets()?;
        while scanner.has_next(b'}')? {
            let name = scanner.name()?;
            let value = scanner.value()?;
            self.note(name.as_bytes(), &scanner.text[value]);
        }
        Ok(())
    }

    /// The start of a collection with these members, which lets a rejected feature be read again as
    /// it was.
    pub fn header(&self) -> Vec<u8> {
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
pub(super) struct InheritedMembers {
    /// A prefix such as `SRID=EPSG:3857;`. It is empty if no reference is stated.
    srid_prefix: String,
    /// Esri's quantization transform, as JSON.
    transform: Option<String>,
    has_z: bool,
    has_m: bool,
}

impl InheritedMembers {
    /// Returns these members, overridden by those of a collection or feature inside.
    pub fn with(&self, members: &GeometryMembers) -> Self {
        let srid_prefix = members.reference.and_then(stated_srid_prefix);
        let transform = members.transform.map(normalized_transform);
        Self {
            srid_prefix: srid_prefix.unwrap_or_else(|| self.srid_prefix.clone()),
            transform: transform.or_else(|| self.transform.clone()),
            has_z: self.has_z || members.has_z,
            has_m: self.has_m || members.has_m,
        }
    }

    /// Returns the cell of a copy of the geometry with all that it inherits, or `None` if it needs
    /// no change.
    pub fn rewrite(&self, geometry: &[u8], builder: &mut RowBuilder) -> Option<Cell> {
        let prefix = self.srid_prefix.as_bytes();
        if let Some(members) = geometry.strip_suffix(b"}")
            && members.trim_ascii_end() != b"{"
            && self.affects_positions(geometry)
        {
            let end = format!(
                r#","{FEATURE_SET}":{{"hasZ":{},"hasM":{},"transform":{}}}}}"#,
                self.has_z,
                self.has_m,
                self.transform.as_deref().unwrap_or("null"),
            );
            Some(builder.scratch_cell(&[prefix, members, end.as_bytes()]))
        } else if prefix.is_empty() {
            None
        } else {
            Some(builder.scratch_cell(&[prefix, geometry]))
        }
    }

    /// If `late` would have changed how the geometries were read with these members, returns advice
    /// for the user.
    pub fn advice_if_missed(
        &self,
        late: &GeometryMembers,
        default_srid_prefix: &str,
    ) -> Option<&'static str> {
        if self.srid_prefix.is_empty()
            && let Some(stated) = late.reference.and_then(stated_srid_prefix)
            && stated != default_srid_prefix
        {
            return Some("put that value in geometry.spatial_reference");
        }
        let missed_transform = late.transform.is_some() && self.transform.is_none();
        let read_m_as_z = late.has_m && !self.has_m && !self.has_z;
        let read_z_as_m = late.has_z && !self.has_z && self.has_m;
        if missed_transform || read_m_as_z || read_z_as_m {
            return Some("raise the limit, or have the producer write it before the features");
        }
        None
    }

    /// Whether these members change how the geometry's positions are read. A third number is a
    /// height by default, so `hasZ` matters only if the geometry itself says that it has measures.
    fn affects_positions(&self, geometry: &[u8]) -> bool {
        self.transform.is_some()
            || self.has_m
            || (self.has_z && memchr::memmem::find(geometry, b"hasM").is_some())
    }
}

/// The prefix for the reference that `json` states, if it states one. A reference that cannot be
/// read gives a prefix that rejects each geometry.
fn stated_srid_prefix(json: &[u8]) -> Option<String> {
    let value = serde_json::from_slice(json).ok();
    match value.as_ref().map(Reference::from_json) {
        Some(Ok(None)) => None,
        Some(Ok(Some(reference))) => Some(srid_prefix(reference)),
        _ => Some("SRID=unknown;".into()),
    }
}

pub(super) fn srid_prefix(reference: Reference) -> String {
    format!("SRID={reference};")
}

/// Rewrites a transform in its shortest form. Every geometry gets a copy, so a padded one could
/// multiply the memory that a message takes. An invalid one becomes `{}`, which is invalid too.
fn normalized_transform(json: &[u8]) -> String {
    let value = serde_json::from_slice(json).unwrap_or_default();
    match Quantization::from_json(&value) {
        Ok(quantization) => quantization.to_json().to_string(),
        Err(_) => "{}".into(),
    }
}
