//! Avro: its schemas, and its records rewritten as JSON for the JSON reader.

mod container;
mod fields;
mod read;
mod schema;
mod write;

use std::sync::Arc;

pub use self::container::{CONTAINER_MAGIC, Header};
pub use self::read::Bytes;
pub(crate) use self::read::Purpose;
pub use self::schema::{Logical, Member, Node, Schema};
pub use self::write::{write_block, write_bytes, write_long};
use crate::reject::Fault;

/// The schema that a message was written with and the length of its prefix, or why it has none.
pub type Writer = Result<(Arc<Schema>, usize), Fault>;
