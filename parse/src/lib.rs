//! Bytes and a definition in, Arrow batches and rejects out. No I/O, threads, clock or Kafka.

mod column;
mod decoder;
mod definition;
mod format;
pub mod geometry;
mod kernel;
mod reject;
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

pub use decoder::{Decoded, Decoder};
pub use definition::{Definition, Field, Tag, Type, UnknownFields};
pub use kernel::Kernel;
pub use reject::{Cause, Extent, Fault, Reject};
pub use settings::{Format, FormatType, GeometrySettings, Limits, SettingError, Settings};
pub use slab::Slab;
pub use stream::Stream;
pub use table::{Origin, Skipped};
pub use value::civil;
