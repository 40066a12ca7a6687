//! Writes one GeoParquet 1.1 file.
//!
//! Geometry columns are converted from extended WKB to ISO WKB. The primary one also gets a column
//! of bounding boxes, its *covering*, by which readers can skip row groups. The `geo` metadata
//! describes all that the file holds, so it is added last.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, Float32Array, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use geosluice_parse::geometry::{GeometryType, Position, wkb};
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
const EDGE_NAMES: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];
/// The union of this and any other box is that other box.
const EMPTY_BBOX: Bbox = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];

/// The byte order and the type with which a point starts in ISO WKB: 1, or 1001 if it has a z.
const ISO_POINT_HEADER: [u8; 5] = [1, 1, 0, 0, 0];
const ISO_POINT_Z_HEADER: [u8; 5] = [1, 0xE9, 3, 0, 0];

/// A bounding box, with its edges in the order of `EDGE_NAMES`.
type Bbox = [f64; 4];

/// What all files of a feed have in common.
pub struct FileLayout {
    /// The events' columns, and then the bounding boxes if there is a primary geometry.
    schema: SchemaRef,
    geometry_columns: Vec<GeometryColumn>,
    /// The index in `schema` of the primary geometry.
    primary: Option<usize>,
}

struct GeometryColumn {
    /// Its index in the schema.
    index: usize,
    /// Its spatial reference, as PROJJSON.
    crs: Value,
}

fn edge_fields() -> Fields {
    EDGE_NAMES
        .map(|name| Field::new(name, DataType::Float32, true))
        .into_iter()
        .collect()
}

fn has_geometry_member(field: &Field) -> bool {
    let DataType::Struct(members) = field.data_type() else {
        return false;
    };
    members
        .iter()
        .any(|member| schema::reference(member).is_some())
}

/// `bbox`, with as many underscores after it as make it differ from every column of the events.
fn bbox_column_name(events: &Schema) -> String {
    let is_taken = |name: &str| {
        let mut fields = events.fields().iter();
        fields.any(|field| field.name().eq_ignore_ascii_case(name))
    };
    let mut name = String::from("bbox");
    while is_taken(&name) {
        name.push('_');
    }
    name
}

fn geometry_columns(events: &Schema) -> std::result::Result<Vec<GeometryColumn>, String> {
    let mut columns = Vec::new();
    for (index, field) in events.fields().iter().enumerate() {
        if let Some(reference) = schema::reference(field) {
            let projjson = reference.projjson()?;
            let crs = serde_json::from_str(&projjson).map_err(|error| error.to_string())?;
            columns.push(GeometryColumn { index, crs });
        }
    }
    Ok(columns)
}

impl FileLayout {
    pub fn new(events: &Schema) -> std::result::Result<Self, String> {
        let mut fields = events.fields().to_vec();
        let primary = schema::primary_geometry(events);
        if primary.is_some() {
            let name = bbox_column_name(events);
            fields.push(Field::new(name, DataType::Struct(edge_fields()), true).into());
        } else if fields.iter().any(|field| has_geometry_member(field)) {
            return Err("GeoParquet needs it as a column of its own; add value.geometry or value.* to select".into());
        }
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            geometry_columns: geometry_columns(events)?,
            primary,
        })
    }

    fn writer_properties(&self) -> WriterProperties {
        let mut builder = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
        let fields = self.schema.fields();
        let track_id = schema::tagged(&self.schema, Tag::TrackId).map(|index| &fields[index]);
        for field in fields {
            let path = ColumnPath::new(vec![field.name().clone()]);
            builder = match field.data_type() {
                // A dictionary pays only for a few values that repeat, and track ids are many.
                DataType::Utf8 if Some(field) != track_id => {
                    builder.set_column_dictionary_enabled(path, true)
                }
                DataType::Binary => {
                    builder.set_column_statistics_enabled(path, EnabledStatistics::None)
                }
                DataType::Timestamp(..) | DataType::Int64 => {
                    builder.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
                }
                _ => builder,
            };
        }
        builder.build()
    }
}

/// A summary of the values that one geometry column of a file has held, for the `geo` metadata.
#[derive(Clone)]
struct GeometryStatistics {
    bbox: Bbox,
    /// The lowest and the highest z, if any value has one.
    z_range: Option<[f64; 2]>,
    /// The `type_bit` of each geometry type that has occurred.
    types: u16,
}

#[inline]
fn type_bit(kind: GeometryType, has_z: bool) -> u16 {
    1 << (kind as u8 + 8 * u8::from(has_z))
}

#[inline]
fn point_bbox(position: &Position) -> Bbox {
    [position[0], position[1], position[0], position[1]]
}

/// No edge is NaN, so plain comparisons do, which are faster than `f64::min` and `f64::max`.
#[inline]
fn bbox_union(a: Bbox, b: Bbox) -> Bbox {
    [
        if a[0] < b[0] { a[0] } else { b[0] },
        if a[1] < b[1] { a[1] } else { b[1] },
        if a[2] < b[2] { b[2] } else { a[2] },
        if a[3] < b[3] { b[3] } else { a[3] },
    ]
}

/// Rounds each edge outwards, so that the box still contains its geometry.
#[inline]
fn bbox_to_f32(bbox: Bbox) -> [f32; 4] {
    let margin = |edge: f64| edge.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
    let [xmin, ymin, xmax, ymax] = bbox;
    [
        (xmin - margin(xmin)) as f32,
        (ymin - margin(ymin)) as f32,
        (xmax + margin(xmax)) as f32,
        (ymax + margin(ymax)) as f32,
    ]
}

impl GeometryStatistics {
    const EMPTY: Self = Self {
        bbox: EMPTY_BBOX,
        z_range: None,
        types: 0,
    };

    #[inline]
    fn add_height(&mut self, z: f64) {
        if !z.is_nan() {
            let [low, high] = self.z_range.unwrap_or([z, z]);
            self.z_range = Some([low.min(z), high.max(z)]);
        }
    }

    /// Adds `values` to the statistics. Returns them as ISO WKB, and their bounding boxes.
    fn convert(&mut self, values: &BinaryArray) -> (ArrayRef, ArrayRef) {
        let mut bytes = Vec::with_capacity(values.values().len());
        let mut offsets = Vec::with_capacity(values.len() + 1);
        let mut edge_columns: [_; 4] = std::array::from_fn(|_| Vec::with_capacity(values.len()));
        offsets.push(0);
        for value in values {
            let bbox = match value {
                Some(value) => self.convert_value(value, &mut bytes),
                None => EMPTY_BBOX,
            };
            offsets.push(bytes.len() as i32);
            self.bbox = bbox_union(self.bbox, bbox);
            for (column, edge) in edge_columns.iter_mut().zip(bbox_to_f32(bbox)) {
                column.push(edge);
            }
        }
        let nulls = values.nulls().cloned();
        let offsets = OffsetBuffer::new(offsets.into());
        let geometries = BinaryArray::new(offsets, bytes.into(), nulls.clone());
        let edge_arrays = edge_columns
            .map(|edges| Arc::new(Float32Array::new(edges.into(), nulls.clone())) as ArrayRef);
        let boxes = StructArray::new(edge_fields(), edge_arrays.into(), nulls);
        (Arc::new(geometries), Arc::new(boxes))
    }

    /// Appends one value as ISO WKB, notes its type and heights, and returns its bounding box.
    #[inline]
    fn convert_value(&mut self, value: &[u8], out: &mut Vec<u8>) -> Bbox {
        if let Some((position, _)) = wkb::as_point(value) {
            let has_z = !position[2].is_nan();
            out.extend_from_slice(if has_z {
                &ISO_POINT_Z_HEADER
            } else {
                &ISO_POINT_HEADER
            });
            // The coordinates follow a header of nine bytes. x and y are copied apart from any z,
            // since a copy of a fixed length is faster.
            out.extend_from_slice(&value[9..25]);
            out.extend(&value[25..]);
            self.types |= type_bit(GeometryType::Point, has_z);
            self.add_height(position[2]);
            return point_bbox(&position);
        }
        let (mut shape, _) = wkb::read(value);
        wkb::write(&shape, None, out);
        self.types |= type_bit(shape.kind, shape.has_z());
        let mut bbox = EMPTY_BBOX;
        let Ok(()) = shape.try_each::<std::convert::Infallible>(&mut |position| {
            bbox = bbox_union(bbox, point_bbox(position));
            self.add_height(position[2]);
            Ok(())
        });
        bbox
    }

    /// The column's entry in the `geo` metadata.
    fn column_metadata(&self, crs: &Value) -> Value {
        let mut types = BTreeSet::new();
        for kind in GeometryType::ALL {
            if self.types & type_bit(kind, false) != 0 {
                types.insert(kind.name().to_owned());
            }
            if self.types & type_bit(kind, true) != 0 {
                types.insert(format!("{} Z", kind.name()));
            }
        }
        let mut column = json!({ "encoding": "WKB", "geometry_types": types, "crs": crs });
        let [xmin, ymin, xmax, ymax] = self.bbox;
        if let Some([zmin, zmax]) = self.z_range {
            column["bbox"] = json!([xmin, ymin, zmin, xmax, ymax, zmax]);
        } else if self.types != 0 {
            column["bbox"] = json!(self.bbox);
        }
        column
    }
}

/// A file that is being written. It cannot be read until `finish` has written its footer.
pub struct GeoParquetWriter {
    writer: ArrowWriter<File>,
    layout: Arc<FileLayout>,
    /// One for each of the layout's geometry columns.
    statistics: Vec<GeometryStatistics>,
}

impl GeoParquetWriter {
    pub fn new(file: File, layout: &Arc<FileLayout>) -> Result<Self> {
        let options = ArrowWriterOptions::new()
            .with_properties(layout.writer_properties())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(file, Arc::clone(&layout.schema), options)?;
        Ok(Self {
            writer,
            layout: Arc::clone(layout),
            statistics: vec![GeometryStatistics::EMPTY; layout.geometry_columns.len()],
        })
    }

    pub fn write(&mut self, events: &RecordBatch) -> Result<()> {
        let mut columns = events.columns().to_vec();
        let geometry_columns = &self.layout.geometry_columns;
        for (column, statistics) in geometry_columns.iter().zip(&mut self.statistics) {
            let (geometries, boxes) = statistics.convert(columns[column.index].as_binary());
            columns[column.index] = geometries;
            if self.layout.primary == Some(column.index) {
                columns.push(boxes);
            }
        }
        let batch = RecordBatch::try_new(Arc::clone(&self.layout.schema), columns)?;
        self.writer.write(&batch)?;
        if self.writer.memory_size() > ROW_GROUP_BYTES {
            self.writer.flush()?;
        }
        Ok(())
    }

    /// The size of the file so far, with an estimate for the row group that is still in memory.
    pub fn byte_len(&self) -> usize {
        self.writer.bytes_written() + self.writer.in_progress_size()
    }

    /// Writes the footer, and syncs the file to disk.
    pub fn finish(mut self) -> Result<()> {
        if let Some(primary) = self.layout.primary {
            let geo = self.geo_metadata(primary).to_string();
            self.writer
                .append_key_value_metadata(KeyValue::new("geo".into(), geo));
        }
        let file = self.writer.into_inner()?;
        file.sync_all()?;
        Ok(())
    }

    fn geo_metadata(&self, primary: usize) -> Value {
        let schema = &self.layout.schema;
        let mut columns = serde_json::Map::new();
        for (column, statistics) in self.layout.geometry_columns.iter().zip(&self.statistics) {
            let name = schema.field(column.index).name();
            columns.insert(name.clone(), statistics.column_metadata(&column.crs));
        }
        let primary_name = schema.field(primary).name();
        let bbox_name = schema.field(schema.fields().len() - 1).name();
        let edge_paths = Value::from_iter(EDGE_NAMES.map(|edge| (edge, json!([bbox_name, edge]))));
        columns[primary_name]["covering"] = json!({ "bbox": edge_paths });
        json!({ "version": "1.1.0", "primary_column": primary_name, "columns": columns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_takes_the_outer_edges() {
        let bbox = [1.0, -4.0, 3.0, 2.0];
        assert_eq!(bbox_union(EMPTY_BBOX, bbox), bbox);
        assert_eq!(
            bbox_union(bbox, [0.0, 0.0, 2.0, 5.0]),
            [0.0, -4.0, 3.0, 5.0]
        );
    }

    #[test]
    fn a_rounded_box_still_contains_its_point() {
        for coordinate in [0.0, 0.1, -47.123456789, 20_037_508.34] {
            let [xmin, ymin, xmax, ymax] = bbox_to_f32([coordinate; 4]).map(f64::from);
            assert!(xmin <= coordinate && coordinate <= xmax);
            assert!(ymin <= coordinate && coordinate <= ymax);
        }
    }
}
