//! One GeoParquet file while it is written.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, Float32Array, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use geosluice_parse::geometry::{Kind, wkb};
use geosluice_parse::{Tag, schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use serde_json::{Value, json};

const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 16 << 20;
const EDGES: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];
const NOWHERE: [f64; 4] = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];

/// What all files of a feed have in common.
pub struct Layout {
    schema: SchemaRef,
    /// The place and the PROJJSON of each geometry column.
    shapes: Vec<(usize, Value)>,
    /// The primary one, whose boxes are the last column.
    primary: Option<usize>,
}

fn edge_fields() -> Fields {
    EDGES
        .map(|name| Field::new(name, DataType::Float32, true))
        .into_iter()
        .collect()
}

impl Layout {
    pub fn new(events: &Schema) -> std::result::Result<Self, String> {
        let crs = |(at, field): (usize, &Arc<Field>)| {
            let projjson = schema::reference(field)?.projjson();
            Some(
                projjson
                    .and_then(|text| serde_json::from_str(&text).map_err(|error| error.to_string()))
                    .map(|crs| (at, crs)),
            )
        };
        let mut fields = events.fields().to_vec();
        let primary = schema::primary_geometry(events);
        let hides_shape = |field: &Arc<Field>| matches!(field.data_type(), DataType::Struct(members) if members.iter().any(|member| schema::reference(member).is_some()));
        if primary.is_none() && fields.iter().any(hides_shape) {
            return Err("GeoParquet needs it as a column of its own; add value.geometry or value.* to select".into());
        }
        let is_free = |name: &String| {
            events
                .fields()
                .iter()
                .all(|field| !field.name().eq_ignore_ascii_case(name))
        };
        let name = (0..)
            .map(|more| format!("bbox{}", "_".repeat(more)))
            .find(is_free)
            .unwrap_or_default();
        fields.extend(
            primary.map(|_| Field::new(name, DataType::Struct(edge_fields()), true).into()),
        );
        let shapes = events
            .fields()
            .iter()
            .enumerate()
            .filter_map(crs)
            .collect::<std::result::Result<_, _>>()?;
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            shapes,
            primary,
        })
    }

    /// A dictionary pays only for few values that repeat, and a fleet's ids are many.
    fn properties(&self) -> WriterProperties {
        let builder = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false);
        let builder = builder
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
        let track = schema::tagged(&self.schema, Tag::TrackId).map(|at| &self.schema.fields()[at]);
        let column = |builder: parquet::file::properties::WriterPropertiesBuilder,
                      field: &Arc<Field>| {
            let path = ColumnPath::new(vec![field.name().clone()]);
            match field.data_type() {
                DataType::Utf8 if Some(field) != track => {
                    builder.set_column_dictionary_enabled(path, true)
                }
                DataType::Binary => {
                    builder.set_column_statistics_enabled(path, EnabledStatistics::None)
                }
                DataType::Timestamp(..) | DataType::Int64 => {
                    builder.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
                }
                _ => builder,
            }
        };
        self.schema.fields().iter().fold(builder, column).build()
    }
}

/// What a geometry column has held.
#[derive(Clone)]
struct Extent {
    edges: [f64; 4],
    /// The lowest and the highest z, if any value has one.
    heights: Option<[f64; 2]>,
    /// One bit for each kind, and eight bits higher for each with heights.
    kinds: u16,
}

/// No position holds a NaN, so this need not be as careful as `min` and `max`.
#[inline]
fn joined(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
    std::array::from_fn(|side| {
        if (a[side] < b[side]) == (side < 2) {
            a[side]
        } else {
            b[side]
        }
    })
}

impl Extent {
    const EMPTY: Self = Self {
        edges: NOWHERE,
        heights: None,
        kinds: 0,
    };

    #[inline]
    fn add_height(&mut self, z: f64) {
        if !z.is_nan() {
            let [low, high] = self.heights.unwrap_or([z, z]);
            self.heights = Some([low.min(z), high.max(z)]);
        }
    }

    /// The values as ISO WKB, and their boxes.
    fn convert(&mut self, values: &BinaryArray) -> (ArrayRef, ArrayRef) {
        let mut bytes = Vec::with_capacity(values.values().len());
        let mut offsets = Vec::with_capacity(values.len() + 1);
        let mut boxes: [_; 4] = std::array::from_fn(|_| Vec::with_capacity(values.len()));
        offsets.push(0);
        for value in values {
            let mut edges = NOWHERE;
            if let Some((value, (position, _))) = value.zip(value.and_then(wkb::as_point)) {
                let has_z = !position[2].is_nan();
                bytes.extend_from_slice(if has_z {
                    &[1, 0xE9, 3, 0, 0]
                } else {
                    &[1, 1, 0, 0, 0]
                });
                bytes.extend_from_slice(&value[9..25]);
                bytes.extend(&value[25..]);
                self.kinds |= 1 << (Kind::Point as u8 + 8 * u8::from(has_z));
                edges = [position[0], position[1], position[0], position[1]];
                self.add_height(position[2]);
            } else if let Some((mut shape, _)) = value.map(wkb::read) {
                wkb::write(&shape, None, &mut bytes);
                self.kinds |= 1 << (shape.kind as u8 + 8 * u8::from(shape.has_z()));
                let Ok(()) = shape.try_each::<std::convert::Infallible>(&mut |position| {
                    edges = joined(edges, [position[0], position[1], position[0], position[1]]);
                    self.add_height(position[2]);
                    Ok(())
                });
            }
            offsets.push(bytes.len() as i32);
            self.edges = joined(self.edges, edges);
            for (side, (column, edge)) in boxes.iter_mut().zip(edges).enumerate() {
                // Rounded outwards, so that the box still holds its geometry.
                let margin = edge.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
                column.push(if side < 2 {
                    edge - margin
                } else {
                    edge + margin
                } as f32);
            }
        }
        let nulls = values.nulls().cloned();
        let boxes =
            boxes.map(|edges| Arc::new(Float32Array::new(edges.into(), nulls.clone())) as ArrayRef);
        (
            Arc::new(BinaryArray::new(
                OffsetBuffer::new(offsets.into()),
                bytes.into(),
                nulls.clone(),
            )),
            Arc::new(StructArray::new(edge_fields(), boxes.into(), nulls)),
        )
    }

    fn describe(&self, crs: &Value) -> Value {
        let names = Kind::ALL.into_iter().flat_map(|kind| {
            [
                (kind as u8, kind.name().to_owned()),
                (kind as u8 + 8, format!("{} Z", kind.name())),
            ]
        });
        let kinds: BTreeSet<_> = names
            .filter(|(bit, _)| self.kinds >> bit & 1 == 1)
            .map(|(_, name)| name)
            .collect();
        let mut column = json!({ "encoding": "WKB", "geometry_types": kinds, "crs": crs });
        let [west, south, east, north] = self.edges;
        if let Some([low, high]) = self.heights {
            column["bbox"] = json!([west, south, low, east, north, high]);
        } else if self.kinds != 0 {
            column["bbox"] = json!(self.edges);
        }
        column
    }
}

pub struct Part {
    writer: ArrowWriter<File>,
    layout: Arc<Layout>,
    extents: Vec<Extent>,
}

impl Part {
    pub fn new(file: File, layout: &Arc<Layout>) -> Result<Self> {
        let options = ArrowWriterOptions::new()
            .with_properties(layout.properties())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(file, Arc::clone(&layout.schema), options)?;
        Ok(Self {
            writer,
            layout: Arc::clone(layout),
            extents: vec![Extent::EMPTY; layout.shapes.len()],
        })
    }

    pub fn write(&mut self, events: &RecordBatch) -> Result<()> {
        let mut columns = events.columns().to_vec();
        for ((at, _), extent) in self.layout.shapes.iter().zip(&mut self.extents) {
            let (values, boxes) = extent.convert(columns[*at].as_binary());
            columns[*at] = values;
            columns.extend((self.layout.primary == Some(*at)).then_some(boxes));
        }
        self.writer.write(&RecordBatch::try_new(
            Arc::clone(&self.layout.schema),
            columns,
        )?)?;
        if self.writer.memory_size() > ROW_GROUP_BYTES {
            self.writer.flush()
        } else {
            Ok(())
        }
    }

    pub fn byte_len(&self) -> usize {
        self.writer.bytes_written() + self.writer.in_progress_size()
    }

    pub fn finish(mut self) -> Result<()> {
        let Layout {
            schema,
            shapes,
            primary,
        } = &*self.layout;
        if let Some(primary) = primary.map(|at| schema.field(at).name()) {
            let column = |((at, crs), extent): (&(usize, Value), &Extent)| {
                (schema.field(*at).name().clone(), extent.describe(crs))
            };
            let mut columns: serde_json::Map<_, _> =
                shapes.iter().zip(&self.extents).map(column).collect();
            let boxes = schema.field(schema.fields().len() - 1).name();
            columns[primary]["covering"] =
                json!({ "bbox": Value::from_iter(EDGES.map(|edge| (edge, json!([boxes, edge])))) });
            let geo = json!({ "version": "1.1.0", "primary_column": primary, "columns": columns });
            self.writer
                .append_key_value_metadata(KeyValue::new("geo".into(), geo.to_string()));
        }
        Ok(self.writer.into_inner()?.sync_all()?)
    }
}
