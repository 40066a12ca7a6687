//! The builder of binary columns, and of geometry columns, which hold extended WKB.
//!
//! Values of varying length cannot be replaced afterwards, so `extend` converts every cell itself.
//! It declines only those that fail, and `parse_declined` merely reports their faults.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::builder::{Builder, NullRows, invalid_value, take_and_reserve};
use crate::definition::{Field, fold};
use crate::geometry::{ShapeReader, ShapeRules};
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::{AxisOrder, FormatType, Settings};
use crate::slab::Cell;
use crate::value::trim;
use crate::value::typed::Value;

/// Appends the bytes that a text stands for. It returns false if the text stands for null.
pub trait Convert: FnMut(&[u8], &mut Vec<u8>) -> Result<bool, Fault> + Send {}
impl<T: FnMut(&[u8], &mut Vec<u8>) -> Result<bool, Fault> + Send> Convert for T {}

pub struct BinaryBuilder<F> {
    convert: F,
    /// Whether values that arrive as bytes go through `convert` too, as WKB must.
    converts_bytes: bool,
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    /// The faults of the declined cells, in order.
    faults: VecDeque<Fault>,
    /// Null cells and empty geometries, which are not declined, so the column does not know of
    /// them.
    null_rows: NullRows,
}

impl<F: Convert> BinaryBuilder<F> {
    fn new(convert: F) -> Self {
        Self {
            convert,
            converts_bytes: false,
            offsets: vec![0],
            bytes: Vec::new(),
            faults: VecDeque::new(),
            null_rows: NullRows::default(),
        }
    }
}

/// The builder of a binary field. Its cells are Base64, except in the `binary` format.
pub fn binary_builder(settings: &Settings) -> BinaryBuilder<impl Convert + use<>> {
    let is_raw = settings.format.kind == Some(FormatType::Binary);
    BinaryBuilder::new(move |text: &[u8], out: &mut Vec<u8>| {
        if is_raw {
            out.extend_from_slice(text);
        } else if BASE64_STANDARD.decode_vec(trim(text), out).is_err() {
            return Err(invalid_value(text, "is not Base64"));
        }
        Ok(true)
    })
}

pub fn geometry_builder(field: &Field, settings: &Settings) -> BinaryBuilder<impl Convert + use<>> {
    let geometry = &settings.geometry;
    // If `geometry.field` names a field, `geometry.order` applies to that one alone.
    let order_applies = geometry
        .field
        .as_ref()
        .is_none_or(|name| fold(name) == fold(&field.name));
    let reader = ShapeReader {
        is_y_first: order_applies && geometry.order == Some(AxisOrder::Yx),
        rules: ShapeRules {
            drops_m: geometry.drop_m == Some(true),
            nesting: settings.limits.nesting,
        },
    };
    let convert = move |text: &[u8], out: &mut Vec<u8>| {
        reader
            .read(text, out)
            .map_err(|why| Fault::new(Cause::Geometry, format!("{} {why}", excerpt(trim(text)))))
    };
    BinaryBuilder {
        converts_bytes: true,
        ..BinaryBuilder::new(convert)
    }
}

impl<F: Convert> Builder for BinaryBuilder<F> {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        for (index, cell) in cells.iter().enumerate() {
            let row = self.offsets.len() - 1;
            let len_before = self.bytes.len();
            let has_value = match cell.get(text) {
                Some(value) => (self.convert)(value, &mut self.bytes),
                None => Ok(false),
            };
            match has_value {
                Ok(true) => {}
                Ok(false) => self.null_rows.push(row),
                Err(fault) => {
                    self.bytes.truncate(len_before);
                    self.faults.push_back(fault);
                    declined.push(index as u32);
                }
            }
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    fn parse_declined(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
        match self.faults.pop_front() {
            Some(fault) => Err(fault),
            None => Ok(()),
        }
    }

    fn push(&mut self, _: &Value) -> bool {
        false
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let row = self.offsets.len() - 1;
        if self.converts_bytes {
            match (self.convert)(bytes, &mut self.bytes) {
                Ok(true) => {}
                Ok(false) => self.null_rows.push(row),
                Err(fault) => {
                    self.resize(row);
                    return Err(fault);
                }
            }
        } else {
            self.bytes.extend_from_slice(bytes);
        }
        self.offsets.push(self.bytes.len() as i32);
        Ok(())
    }

    fn resize(&mut self, len: usize) {
        self.offsets.resize(len + 1, self.bytes.len() as i32);
        self.bytes.truncate(self.offsets[len] as usize);
        self.null_rows.truncate(len);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let own_nulls = self.null_rows.finish(self.offsets.len() - 1);
        let nulls = NullBuffer::union(nulls.as_ref(), own_nulls.as_ref());
        let offsets = OffsetBuffer::new(take_and_reserve(&mut self.offsets).into());
        self.offsets.push(0);
        Arc::new(BinaryArray::new(
            offsets,
            take_and_reserve(&mut self.bytes).into(),
            nulls,
        ))
    }
}
