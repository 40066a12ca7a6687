//! What all files of a sink have in common: their columns, and how each is encoded.
//!
//! The primary geometry gets a column of bounding boxes, its *covering*, by which readers can skip row groups.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use geosluice_parse::schema;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, TypePtr};
use serde_json::Value;

use super::geometry::edge_fields;
use super::row_groups::ROWS_MAX;

/// An encoder looks at the size of its page after so many rows.
const WRITE_BATCH_ROWS: usize = 8192;

pub struct FileLayout {
    /// The events' columns, and then the bounding boxes if there is a primary geometry.
    pub schema: SchemaRef,
    pub parquet_schema: TypePtr,
    pub properties: Arc<WriterProperties>,
    /// One for each column.
    pub encoder_factories: Vec<ArrowRowGroupWriterFactory>,
    pub geometry_columns: Vec<GeometryColumn>,
    /// The index in `schema` of the primary geometry.
    pub primary: Option<usize>,
}

pub struct GeometryColumn {
    /// Its index in the schema.
    pub index: usize,
    /// Its spatial reference, as PROJJSON.
    pub crs: Value,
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

fn geometry_columns(events: &Schema) -> Result<Vec<GeometryColumn>, String> {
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
    pub fn new(events: &Schema) -> Result<Self, String> {
        let mut fields = events.fields().to_vec();
        let primary = schema::primary_geometry(events);
        if primary.is_some() {
            let name = bbox_column_name(events);
            fields.push(Field::new(name, DataType::Struct(edge_fields()), true).into());
        } else if fields.iter().any(|field| has_geometry_member(field)) {
            return Err("GeoParquet needs the geometry as a top-level column; add value.geometry or value.* to select".into());
        }
        let schema = Schema::new(fields);
        let properties = Arc::new(writer_properties(&schema));
        let factories = schema
            .fields()
            .iter()
            .map(|field| encoder_factory(field, &properties));
        let factories = factories.collect::<Result<_, _>>();
        Ok(Self {
            parquet_schema: parquet_schema(&schema).map_err(|error| error.to_string())?,
            encoder_factories: factories.map_err(|error| error.to_string())?,
            properties,
            schema: Arc::new(schema),
            geometry_columns: geometry_columns(events)?,
            primary,
        })
    }
}

fn parquet_schema(columns: &Schema) -> Result<TypePtr, ParquetError> {
    Ok(ArrowSchemaConverter::new()
        .convert(columns)?
        .root_schema_ptr())
}

/// The library makes encoders only for all columns of a file at once, so it is shown a file of this one.
fn encoder_factory(
    field: &FieldRef,
    properties: &Arc<WriterProperties>,
) -> Result<ArrowRowGroupWriterFactory, ParquetError> {
    let alone = Schema::new([Arc::clone(field)]);
    let file = SerializedFileWriter::new(
        std::io::sink(),
        parquet_schema(&alone)?,
        Arc::clone(properties),
    )?;
    Ok(ArrowRowGroupWriterFactory::new(&file, Arc::new(alone)))
}

fn writer_properties(columns: &Schema) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        // Readers skip whole row groups, and zstd is faster on larger pages.
        .set_data_page_row_count_limit(ROWS_MAX)
        .set_write_batch_size(WRITE_BATCH_ROWS);
    for field in columns.fields() {
        let path = ColumnPath::new(vec![field.name().clone()]);
        builder = match field.data_type() {
            DataType::Utf8 => builder.set_column_dictionary_enabled(path, true),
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
