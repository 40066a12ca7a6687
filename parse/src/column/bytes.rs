use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Builder, misread, take};
use crate::definition::{Field, fold};
use crate::geometry::ShapeReader;
use crate::reject::{Cause, Fault, excerpt};
use crate::settings::{AxisOrder, FormatType, Settings};
use crate::slab::Cell;
use crate::value::trim;
use crate::value::typed::Value;

/// Appends the bytes that a text stands for, and says whether it stands for any.
pub trait Convert: FnMut(&[u8], &mut Vec<u8>) -> Result<bool, Fault> + Send {}
impl<T: FnMut(&[u8], &mut Vec<u8>) -> Result<bool, Fault> + Send> Convert for T {}

pub struct Bytes<F> {
    convert: F,
    /// Bytes that come as bytes are converted too, as WKB is.
    converts_bytes: bool,
    offsets: Vec<i32>,
    bytes: Vec<u8>,
    /// The faults of declined rows, in order.
    faults: std::collections::VecDeque<Fault>,
    empty_rows: Vec<u32>,
}

fn bytes(converts_bytes: bool, convert: impl Convert) -> Bytes<impl Convert> {
    Bytes {
        convert,
        converts_bytes,
        offsets: vec![0],
        bytes: Vec::new(),
        faults: Default::default(),
        empty_rows: Vec::new(),
    }
}

/// In text, bytes are written as Base64.
pub fn binaries(settings: &Settings) -> Bytes<impl Convert + use<>> {
    let is_raw = settings.format.kind == Some(FormatType::Binary);
    bytes(false, move |text: &[u8], out: &mut Vec<u8>| {
        match is_raw {
            true => out.extend_from_slice(text),
            false => BASE64_STANDARD
                .decode_vec(trim(text), out)
                .map_err(|_| misread(text, "is not Base64"))?,
        }
        Ok(true)
    })
}

pub fn geometries(field: &Field, settings: &Settings) -> Bytes<impl Convert + use<>> {
    let geometry = &settings.geometry;
    let is_meant = geometry
        .field
        .as_ref()
        .is_none_or(|name| fold(name) == fold(&field.name));
    let reader = ShapeReader {
        is_y_first: is_meant && geometry.order == Some(AxisOrder::Yx),
        drops_m: geometry.drop_m == Some(true),
        nesting: settings.limits.nesting,
    };
    bytes(true, move |text: &[u8], out: &mut Vec<u8>| {
        reader
            .read(text, out)
            .map_err(|why| Fault::new(Cause::Geometry, format!("{} {why}", excerpt(trim(text)))))
    })
}

impl<F: Convert> Builder for Bytes<F> {
    fn extend(&mut self, text: &[u8], cells: &[Cell], declined: &mut Vec<u32>) {
        for (at, cell) in cells.iter().enumerate() {
            let row = self.offsets.len() - 1;
            let len = self.bytes.len();
            match cell
                .get(text)
                .map_or(Ok(false), |value| (self.convert)(value, &mut self.bytes))
            {
                Ok(true) => {}
                Ok(false) => self.empty_rows.push(row as u32),
                Err(fault) => {
                    self.bytes.truncate(len);
                    self.faults.push_back(fault);
                    declined.push(at as u32);
                }
            }
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    fn mend(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
        self.faults.pop_front().map_or(Ok(()), Err)
    }

    fn push(&mut self, _: &Value) -> bool {
        false
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let row = self.offsets.len() - 1;
        if self.converts_bytes {
            match (self.convert)(bytes, &mut self.bytes) {
                Ok(true) => {}
                Ok(false) => self.empty_rows.push(row as u32),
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
        super::forget_from(len, &mut self.empty_rows);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let nulls = NullBuffer::union(
            nulls.as_ref(),
            super::nulls(self.offsets.len() - 1, &mut self.empty_rows).as_ref(),
        );
        let offsets = OffsetBuffer::new(take(&mut self.offsets).into());
        self.offsets.push(0);
        Arc::new(BinaryArray::new(
            offsets,
            take(&mut self.bytes).into(),
            nulls,
        ))
    }
}
