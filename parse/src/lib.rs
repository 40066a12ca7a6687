//! Decodes delimited text, JSON, XML, Avro, Protobuf and Kura payloads into typed, located Arrow batches.
//!
//! The caller puts messages into a [`Slab`] and hands it to a [`Decoder`], which gives back batches
//! of events and the records that it rejected. The crate has no threads, clock or Kafka client, and
//! does no I/O but PROJ's reading of grids.
//!
//! Imports go one way. A module may import only those that come before it in this table, and
//! `tests/suite/imports.rs` checks that.
//!
//! | Module | Job |
//! |---|---|
//! | `slab` | Holds many messages in one buffer |
//! | `reject` | Says why a record did not become an event |
//! | `definition` | The names, types and tags of the fields |
//! | `settings` | The parts of a feed file that concern decoding |
//! | `derive` | What deriving a definition from any schema needs |
//! | `metadata` | Marks Arrow fields with tags and spatial references |
//! | `transcode` | Converts other encodings to UTF-8 |
//! | `wrapping` | Strips a message's prefix, and decompresses it |
//! | `kernel` | The SIMD routines |
//! | `value` | Reads one number or time from its text |
//! | `geometry` | Reads, checks and transforms shapes |
//! | `schema` | Finds tags and geometries in an Arrow schema |
//! | `column` | Builds Arrow arrays from values |
//! | `connect` | Kafka Connect's schemas and type names |
//! | `avro` | Avro's schemas and binary encoding |
//! | `protobuf` | Protobuf's schemas and wire format |
//! | `json_schema` | The fields that a JSON Schema describes |
//! | `writers` | The schema that each message was written with |
//! | `format` | Finds each format's records and fields, and fills the columns |
//! | `needs` | Lists the fields that the geometry and the tags depend on |
//! | `prepare` | Makes messages into the text that a reader understands |
//! | `decoded` | One batch of results |
//! | `decoder` | Decodes a slab of whole messages |
//! | `stream` | Decodes one long message piece by piece |
//! | `infer` | Proposes settings from a sample |
//! | `twin` | Slow reference parsers for tests and fuzzers |

pub mod avro;
mod column;
mod connect;
mod decoded;
mod decoder;
mod definition;
mod derive;
mod format;
pub mod geometry;
pub mod infer;
mod json_schema;
mod kernel;
mod metadata;
mod needs;
mod prepare;
pub mod protobuf;
mod reject;
pub mod schema;
mod settings;
mod slab;
mod stream;
mod transcode;
#[cfg(feature = "twin")]
pub mod twin;
mod value;
mod wrapping;
mod writers;

pub use column::table::{Origin, Skipped};
pub use decoded::Decoded;
pub use decoder::Decoder;
pub use definition::{Definition, Field, NullValue, ReaderType, Tag, Type, UnknownFields, ddl};
pub use format::delimited::unescape;
pub use format::kura;
pub use json_schema::JsonSchema;
pub use kernel::{Kernel, RowFilter};
pub use needs::RequiredField;
pub use reject::{Cause, Extent, Fault, Reject};
pub use settings::{
    AxisOrder, Compression, Format, FormatType, GeometrySettings, Limits, SettingError, Settings,
};
pub use slab::Slab;
pub use stream::Stream;
pub use transcode::reassemble;
pub use value::civil;
pub use value::standard::standard_time;
pub use value::time::TimePattern;
pub use value::zone::Zone;
pub use wrapping::Wrapping;
pub use writers::{Writer, WriterSchema, Writers, lacks_schema};
