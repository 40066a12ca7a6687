//! Bytes and a definition in, Arrow batches and rejects out. No I/O, threads, clock or Kafka.

pub mod avro;
mod column;
pub mod ddl;
mod decoded;
mod decoder;
mod definition;
mod embedded;
mod format;
pub mod geometry;
pub mod infer;

mod kernel;
pub mod kura;
mod names;
mod needs;
mod reject;
mod row;
mod scan;
pub mod schema;
mod settings;
mod slab;
mod stream;
mod table;
mod transcode;
#[cfg(feature = "twin")]
pub mod twin;
mod value;

pub use decoded::Decoded;
pub use decoder::Decoder;
pub use definition::{Definition, Field, NullValue, ReaderType, Tag, Type, UnknownFields};
pub use kernel::Kernel;
pub use needs::Need;
pub use reject::{Cause, Extent, Fault, Reject};
pub use scan::unescape;
pub use settings::{
    AxisOrder, Format, FormatType, GeometrySettings, Limits, SettingError, Settings,
};
pub use slab::Slab;
pub use stream::Stream;
pub use table::{Origin, Skipped};
pub use transcode::reassemble;
pub use value::civil;
pub use value::standard::standard_time;
pub use value::zone::Zone;
