//! The stored form of a set of fences. It has their shapes, and no index.
//!
//! ```text
//! set    version (u8, 1) | reference (text: EPSG:n, ESRI:n or WKT) | list of fences, in the order of their ids
//! fence  id (text) | list of parts
//! part   is a polygon (u8) | radius in metres (f64) | list of paths, each a list of x and y (f64)
//! ```
//!
//! Numbers are little-endian. A list starts with its length as a u32, and a text is a list of UTF-8 bytes.

use std::sync::Arc;

use geosluice_parse::geometry::Reference;

use super::part::{Fence, Part, blame};
use super::plane::Point;

const VERSION: u8 = 1;
const DAMAGED: &str = "the stored fences are corrupt";

pub fn write(reference: Reference, fences: &[Fence]) -> Vec<u8> {
    let mut out = vec![VERSION];
    write_text(&reference.to_string(), &mut out);
    write_list(fences, &mut out, |fence, out| {
        write_text(&fence.id, out);
        write_list(&fence.parts, out, write_part);
    });
    out
}

fn write_part(part: &Part, out: &mut Vec<u8>) {
    out.push(part.is_polygon.into());
    out.extend(part.radius.to_le_bytes());
    write_list(&part.paths, out, |path, out| {
        write_list(path, out, |[x, y], out| {
            out.extend(x.to_le_bytes());
            out.extend(y.to_le_bytes());
        });
    });
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    write_list(text.as_bytes(), out, |&byte, out| out.push(byte));
}

fn write_list<T>(items: &[T], out: &mut Vec<u8>, write_item: impl Fn(&T, &mut Vec<u8>)) {
    out.extend((items.len() as u32).to_le_bytes());
    for item in items {
        write_item(item, out);
    }
}

/// Polygons are not validated again. An invalid one would follow the even-odd rule, and harm no other.
pub fn read(bytes: &[u8]) -> Result<(Reference, Vec<Fence>), String> {
    let mut input = Input(bytes);
    let [version] = input.take().ok_or(DAMAGED)?;
    if version != VERSION {
        return Err(format!(
            "the stored fences have the version {version}, which this release cannot read"
        ));
    }
    let reference = Reference::parse(&input.text().ok_or(DAMAGED)?)?;
    let fences = input.list(Input::fence).ok_or(DAMAGED)?;
    if !input.0.is_empty() || !fences.is_sorted_by(|a, b| a.id < b.id) {
        return Err(DAMAGED.into());
    }
    let is_in_degrees = reference.is_in_degrees();
    for fence in &fences {
        for part in &fence.parts {
            let checked = part.check_numbers(is_in_degrees);
            checked.map_err(|why| format!("{DAMAGED}: {}", blame(&fence.id, &why)))?;
        }
    }
    Ok((reference, fences))
}

struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn fence(&mut self) -> Option<Fence> {
        Some(Fence {
            id: Arc::new(self.text()?),
            parts: self.list(Self::part)?,
        })
    }

    fn part(&mut self) -> Option<Part> {
        let [kind] = self.take()?;
        let part = Part {
            is_polygon: kind == 1,
            radius: self.number()?,
            paths: self.list(|input| input.list(Self::point))?,
        };
        let is_whole = |path: &Vec<Point>| {
            !path.is_empty() && (!part.is_polygon || path.first() == path.last())
        };
        if kind > 1 || part.paths.is_empty() || !part.paths.iter().all(is_whole) {
            return None;
        }
        Some(part)
    }

    fn point(&mut self) -> Option<Point> {
        Some([self.number()?, self.number()?])
    }

    fn number(&mut self) -> Option<f64> {
        self.take().map(f64::from_le_bytes)
    }

    fn text(&mut self) -> Option<String> {
        let bytes = self.list(|input| input.take().map(u8::from_le_bytes))?;
        String::from_utf8(bytes).ok()
    }

    /// Nothing is reserved ahead, since the length may be damaged.
    fn list<T>(&mut self, read_item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let len = u32::from_le_bytes(self.take()?);
        (0..len).map(|_| read_item(self)).collect()
    }

    fn take<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }
}
