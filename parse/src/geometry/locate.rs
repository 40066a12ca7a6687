//! Gives each event its geometry.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::{Position, Reference, wkb};
use crate::definition::Tag;
use crate::reject::{Cause, Fault};
use crate::schema;
use crate::settings::{SettingError, Settings};

pub(crate) struct Locate {
    /// The columns of x, y and perhaps z; none if no point is built.
    axes: Vec<usize>,
    names: Vec<String>,
    reference: Reference,
}

impl Locate {
    /// Adds the built point to `fields`.
    pub fn new(settings: &Settings, fields: &mut Vec<Field>) -> Result<Self, SettingError> {
        let geometry = &settings.geometry;
        let error = |key: &str, message: String| SettingError::new(format!("geometry.{key}"), message);
        let reference = geometry.spatial_reference.as_deref().map_or(Ok(Reference::WGS84), Reference::parse);
        let reference = reference.map_err(|message| error("spatial_reference", message))?;
        let mut locate = Self { axes: Vec::new(), names: Vec::new(), reference };
        if [&geometry.x, &geometry.y, &geometry.z].iter().all(|axis| axis.is_none()) {
            return Ok(locate);
        }
        for (key, name) in [("x", &geometry.x), ("y", &geometry.y), ("z", &geometry.z)] {
            let Some(name) = name else {
                if key == "z" {
                    break;
                }
                return Err(error(key, "a point needs both x and y".into()));
            };
            let column = settings.definition.position(name);
            let column = column.ok_or_else(|| error(key, format!("the definition has no field `{name}`")))?;
            let field = &settings.definition.fields[column];
            if !field.kind.is_number() {
                return Err(error(key, format!("`{name}` is a {}; give it the type double", field.kind)));
            }
            locate.axes.push(column);
            locate.names.push(field.name.clone());
        }
        if fields.iter().any(|field| field.name() == "geometry") {
            return Err(error("x", "the point is named `geometry`, and so is a field; rename the field".into()));
        }
        fields.push(schema::with_tag(schema::geometry_field("geometry", reference), Some(Tag::Geometry)));
        Ok(locate)
    }

    pub fn apply(&mut self, columns: &mut Vec<ArrayRef>, faults: &mut Vec<(usize, Fault)>) {
        if self.axes.is_empty() {
            return;
        }
        let axes: Vec<_> = self.axes.iter().map(|&column| doubles(&columns[column])).collect();
        let nulls = NullBuffer::union(axes[0].nulls(), axes[1].nulls());
        let (rows, heights) = (axes[0].len(), axes.get(2));
        let (mut bytes, mut offsets) = (vec![0; rows * wkb::POINT_BYTES_MAX], vec![0; rows + 1]);
        let mut len = 0;
        for (row, ((&x, &y), end)) in axes[0].values().iter().zip(axes[1].values()).zip(&mut offsets[1..]).enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let position = [x, y, heights.filter(|z| z.is_valid(row)).map_or(f64::NAN, |z| z.value(row))];
                if let Some((axis, fault)) = range_fault(position, self.reference) {
                    faults.push((row, fault.in_field(&self.names[axis])));
                }
                len += wkb::put_point(
                    bytes[len..].first_chunk_mut().expect("room for each row"),
                    position,
                    self.reference,
                );
            }
            *end = len as i32;
        }
        bytes.truncate(len);
        columns.push(Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)));
    }
}

/// The axis that is off the globe, if one is.
#[inline]
fn range_fault([x, y, _]: Position, reference: Reference) -> Option<(usize, Fault)> {
    #[cold]
    fn fault(what: &str, value: f64, range: &str) -> Fault {
        let mend = "check that x and y are not swapped, or set geometry.spatial_reference";
        Fault::new(Cause::Geometry, format!("the {what} {value:?} is outside {range}; {mend}"))
    }
    match reference == Reference::WGS84 {
        true if y.abs() > 90.0 => Some((1, fault("latitude", y, "-90 to 90"))),
        true if !(-180.0..=360.0).contains(&x) => Some((0, fault("longitude", x, "-180 to 360"))),
        _ => None,
    }
}

fn doubles(column: &ArrayRef) -> Float64Array {
    match column.data_type() {
        DataType::Int16 => column.as_primitive::<Int16Type>().unary(f64::from),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => column.as_primitive::<Int64Type>().unary(|value| value as f64),
        // Through its shortest decimal, so that 5.1 stays 5.1.
        DataType::Float32 => column.as_primitive::<Float32Type>().unary(|value| {
            lexical_core::parse(lexical_core::write(value, &mut [0; lexical_core::BUFFER_SIZE])).unwrap_or(f64::NAN)
        }),
        _ => column.as_primitive::<Float64Type>().clone(),
    }
}
