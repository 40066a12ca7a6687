//! Avro's schemas and its binary encoding, as the Avro specification defines them.
//!
//! This module knows nothing of columns or batches; `format::avro` uses it to read records into
//! those.

mod container;
mod fields;
mod input;
mod json;
mod scalar;
mod schema;
mod schema_parser;
mod write;

pub use self::container::{CONTAINER_MAGIC, ContainerHeader};
pub use self::input::ByteReader;
pub(crate) use self::input::{DecodeError, Input, is_utf8};
pub(crate) use self::json::JsonStyle;
pub(crate) use self::scalar::{Scalar, decimal};
pub(crate) use self::schema::short_name;
pub use self::schema::{Logical, Member, Node, Schema};
pub use self::write::{write_block, write_bytes, write_long};
