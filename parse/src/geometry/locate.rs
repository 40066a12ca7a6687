//! Gives each event its geometry.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::place::Placer;
use super::{Reference, geometry_field, wkb};
use crate::definition::{Tag, Type};
use crate::kernel;
use crate::metadata;
use crate::reject::{Cause, Fault};
use crate::settings::{SettingError, Settings};

type Faults = Vec<(usize, Fault)>;
/// A column and its name.
type Named = (usize, String);
type Nested = (Vec<usize>, String);

pub(crate) struct Locate {
    /// The columns of x, y and perhaps z, which may stand in structs; none if no point is built.
    axes: Vec<Nested>,
    shapes: Vec<Named>,
    reference: Reference,
    reference_column: Option<Nested>,
    placer: Placer,
}

fn error(key: &str, message: impl Into<String>) -> SettingError {
    SettingError::new(format!("geometry.{key}"), message)
}

/// The field that `key` names, which must be of a type that `suits`.
fn column(
    settings: &Settings,
    key: &str,
    name: &str,
    suits: fn(&Type) -> bool,
    mend: &str,
) -> Result<Nested, SettingError> {
    let fields = &settings.definition.fields;
    let Some((path, field)) = settings.definition.find(name) else {
        let known: Vec<_> = fields.iter().take(30).map(|field| &*field.name).collect();
        return Err(error(
            key,
            format!(
                "the definition has no field `{name}`; it has {}",
                known.join(", ")
            ),
        ));
    };
    match suits(&field.kind) {
        true => Ok((
            path.clone(),
            if path.len() == 1 {
                field.name.clone()
            } else {
                name.to_owned()
            },
        )),
        false => Err(error(
            key,
            format!("`{name}` is a {}; give it the type {mend}", field.kind),
        )),
    }
}

fn axes(settings: &Settings) -> Result<Vec<Nested>, SettingError> {
    let geometry = &settings.geometry;
    let keys = [("x", &geometry.x), ("y", &geometry.y), ("z", &geometry.z)];
    let named: Vec<_> = keys
        .iter()
        .filter_map(|(key, name)| Some((*key, name.as_ref()?)))
        .collect();
    if named.is_empty() {
        return Ok(Vec::new());
    } else if geometry.x.is_none() || geometry.y.is_none() {
        return Err(error(
            if geometry.x.is_none() { "x" } else { "y" },
            "a point needs both x and y",
        ));
    } else if geometry.field.is_some() {
        return Err(error("field", "use either x and y, or field"));
    } else if geometry.order.is_some() {
        return Err(error(
            "order",
            "this is for a pair in one field; with x and y, name the longitude as x",
        ));
    }
    named
        .into_iter()
        .map(|(key, name)| column(settings, key, name, Type::is_number, "double"))
        .collect()
}

impl Locate {
    /// Marks the geometry columns in `fields`, and adds the built point.
    pub fn new(settings: &Settings, fields: &mut Vec<Field>) -> Result<Self, SettingError> {
        let geometry = &settings.geometry;
        let definition = &settings.definition;
        let mut reference = Reference::WGS84;
        let mut reference_column = None;
        if let Some(text) = &geometry.spatial_reference {
            match Reference::parse(text) {
                Ok(stated) => reference = stated,
                Err(_) if definition.find(text).is_some() => {
                    let suits = |kind: &Type| kind.is_number() || *kind == Type::String;
                    reference_column = Some(column(
                        settings,
                        "spatial_reference",
                        text,
                        suits,
                        "string",
                    )?);
                }
                Err(why) => {
                    return Err(error(
                        "spatial_reference",
                        format!("{why}, or the name of a field"),
                    ));
                }
            }
        }
        let target = geometry
            .transform_to
            .as_deref()
            .map(Reference::parse)
            .transpose();
        let target = target.map_err(|why| error("transform_to", why))?;
        let mut placer = Placer::new(target, geometry.skip_datum_shift == Some(true));
        if let Some(Err(why)) = placer.from(reference).route {
            return Err(error("transform_to", why));
        }
        let axes = axes(settings)?;
        let chosen = geometry.field.as_ref().map(|name| {
            column(
                settings,
                "field",
                name,
                |kind| *kind == Type::Geometry,
                "geometry",
            )
        });
        let chosen = chosen.transpose()?.map(|(path, _)| path[0]);
        let mut shapes = Vec::new();
        for (column, field) in definition
            .fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.kind == Type::Geometry)
        {
            let is_primary = axes.is_empty()
                && chosen.map_or(field.tag == Some(Tag::Geometry), |chosen| chosen == column);
            let tag = if is_primary {
                Some(Tag::Geometry)
            } else {
                field.tag.filter(|&tag| tag != Tag::Geometry)
            };
            fields[column] = metadata::with_tag(
                geometry_field(&field.name, target.unwrap_or(reference)),
                tag,
            );
            shapes.push((column, field.name.clone()));
        }
        if !axes.is_empty() {
            if fields.iter().any(|field| field.name() == "geometry") {
                return Err(error(
                    "x",
                    "the point is named `geometry`, and so is a field; rename the field",
                ));
            }
            let point = geometry_field("geometry", target.unwrap_or(reference));
            fields.push(metadata::with_tag(
                metadata::with_points(point, axes.len()),
                Some(Tag::Geometry),
            ));
        }
        Ok(Self {
            axes,
            shapes,
            reference,
            reference_column,
            placer,
        })
    }

    pub fn apply(&mut self, columns: &mut Vec<ArrayRef>, faults: &mut Faults) {
        let references = self
            .reference_column
            .as_ref()
            .map(|column| self.references(columns, column, faults));
        for shape in 0..self.shapes.len() {
            let column = self.shapes[shape].0;
            columns[column] = Arc::new(self.place_shapes(
                shape,
                columns[column].as_binary(),
                references.as_deref(),
                faults,
            ));
        }
        if !self.axes.is_empty() {
            let points = self.build_points(columns, references.as_deref(), faults);
            columns.push(Arc::new(points));
        }
    }

    /// Each row's reference. An empty field means the default, and so do the SRIDs that mean none.
    fn references(
        &self,
        columns: &[ArrayRef],
        (path, name): &Nested,
        faults: &mut Faults,
    ) -> Vec<Reference> {
        let column = at(columns, path);
        let texts = column.as_string_opt::<i32>();
        let numbers = texts.is_none().then(|| doubles(column));
        let parse = |text: &str| match text.trim() {
            "" | "0" | "-1" => Ok(self.reference),
            text => Reference::parse(text),
        };
        let reference = |row: usize| {
            let parsed = match (texts, &numbers) {
                (Some(texts), _) if column.is_valid(row) => parse(texts.value(row)),
                (_, Some(numbers)) if column.is_valid(row) => {
                    parse(&numbers.value(row).to_string())
                }
                _ => Ok(self.reference),
            };
            parsed.unwrap_or_else(|why| {
                faults.push((row, Fault::new(Cause::Geometry, why).in_field(name)));
                self.reference
            })
        };
        (0..column.len()).map(reference).collect()
    }

    fn place_shapes(
        &mut self,
        shape: usize,
        values: &BinaryArray,
        references: Option<&[Reference]>,
        faults: &mut Faults,
    ) -> BinaryArray {
        let mut bytes = Vec::with_capacity(values.values().len());
        let mut offsets = vec![0];
        for (row, value) in values.iter().enumerate() {
            if let Some(value) = value {
                let own = Some(wkb::reference(value)).filter(|&own| own != Reference::UNSET);
                let source = own.unwrap_or(references.map_or(self.reference, |all| all[row]));
                let result = self.placer.target.unwrap_or(source);
                let placed = if let Some((mut position, _)) = wkb::as_point(value) {
                    self.placer
                        .from(source)
                        .place(&mut position)
                        .map(|()| wkb::push_point(position, result, &mut bytes))
                        .map_err(|(_, fault)| fault)
                } else {
                    self.placer
                        .place_shape(source, value)
                        .map(|shape| wkb::write(&shape, Some(result), &mut bytes))
                };
                if let Err(fault) = placed {
                    faults.push((row, fault.in_field(&self.shapes[shape].1)));
                }
            }
            offsets.push(bytes.len() as i32);
        }
        BinaryArray::new(
            OffsetBuffer::new(offsets.into()),
            bytes.into(),
            values.nulls().cloned(),
        )
    }

    fn build_points(
        &mut self,
        columns: &[ArrayRef],
        references: Option<&[Reference]>,
        faults: &mut Faults,
    ) -> BinaryArray {
        let axes: Vec<_> = self
            .axes
            .iter()
            .map(|(path, _)| doubles(at(columns, path)))
            .collect();
        let nulls = NullBuffer::union(axes[0].nulls(), axes[1].nulls());
        let rows = axes[0].len();
        let heights = axes.get(2);
        let mut len = 0;
        let mut placing = self.placer.from(self.reference);
        let places = axes[0]
            .values()
            .iter()
            .copied()
            .zip(axes[1].values().iter().copied());
        if references.is_none() && heights.is_none() && placing.leaves_as_they_are(places.clone()) {
            let points: Vec<_> = places
                .map(|(x, y)| wkb::flat_point(x, y, placing.result))
                .collect();
            let offsets = (0..rows as i32 + 1)
                .map(|row| row * wkb::FLAT_POINT_BYTES as i32)
                .collect();
            return BinaryArray::new(
                kernel::offsets(offsets),
                points.into_flattened().into(),
                nulls,
            );
        }
        let mut bytes = vec![0; rows * wkb::POINT_BYTES_MAX];
        let mut offsets = vec![0; rows + 1];
        for (row, ((&x, &y), end)) in axes[0]
            .values()
            .iter()
            .zip(axes[1].values())
            .zip(&mut offsets[1..])
            .enumerate()
        {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let mut position = [
                    x,
                    y,
                    heights
                        .filter(|z| z.is_valid(row))
                        .map_or(f64::NAN, |z| z.value(row)),
                ];
                if let Some(references) = references {
                    placing = self.placer.from(references[row]);
                }
                if let Err((axis, fault)) = placing.place(&mut position) {
                    faults.push((row, fault.in_field(&self.axes[axis].1)));
                }
                len += wkb::put_point(
                    bytes[len..].first_chunk_mut().expect("room for each row"),
                    position,
                    placing.result,
                );
            }
            *end = len as i32;
        }
        bytes.truncate(len);
        BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)
    }
}

fn at<'a>(columns: &'a [ArrayRef], path: &[usize]) -> &'a ArrayRef {
    path[1..].iter().fold(&columns[path[0]], |outer, &member| {
        outer.as_struct().column(member)
    })
}

fn doubles(column: &ArrayRef) -> Float64Array {
    match column.data_type() {
        DataType::Int16 => column.as_primitive::<Int16Type>().unary(f64::from),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => column
            .as_primitive::<Int64Type>()
            .unary(|value| value as f64),
        // Through its shortest decimal, so that 5.1 stays 5.1.
        DataType::Float32 => column.as_primitive::<Float32Type>().unary(|value| {
            lexical_core::parse(lexical_core::write(
                value,
                &mut [0; lexical_core::BUFFER_SIZE],
            ))
            .unwrap_or(f64::NAN)
        }),
        DataType::Decimal128(_, scale) => column
            .as_primitive::<Decimal128Type>()
            .unary(|value| format!("{value}e-{scale}").parse().unwrap_or(f64::NAN)),
        _ => column.as_primitive::<Float64Type>().clone(),
    }
}
